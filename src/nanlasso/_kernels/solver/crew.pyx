"""Hands the parts of a kernel's loop to other threads, in about a microsecond and without the GIL.

The threads are those of the public call. Once lent, they spin for parts, and go back when none has
come for a while. The owner takes parts too, so it never waits for a helper that has not started.

On busy cores, spinning takes time from the very thread that is waited for. The signs are a late
part, or a helper that finds none, and after either the short jobs stay with the owner for a while.
"""

from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock,
)
from cpython.time cimport monotonic

from ..common.watch cimport poll

cdef extern from "pythread.h" nogil:
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)

# Seconds of spinning, after which a thread sleeps. To wake it costs about a tenth of that.
cdef double PATIENCE = 1e-3
# A pause grows fourfold, up to this, while the signs come back within CALM seconds of its end.
cdef double LONGEST_PAUSE = 0.1
cdef double CALM = 0.01
# A solve calls for helpers only past this much work, which repays starting and joining a thread.
cdef double LEAST_WORK = 6e7
# A job this long outlasts many of the system's time slices, so it gains even on busy cores.
cdef double LONG_WORK = 1e9

cdef enum:
    NAP = 100  # microseconds
    TRIES = 200  # outlast any hold on the lock, unless the system has paused its holder


cdef class Crew:
    """`size` helpers. `lend(job, count)` must have `count` threads call `job`, and not wait."""

    def __cinit__(self, Py_ssize_t size, lend):
        self.absent, self.lend = size, lend
        self.lock, self.never = PyThread_allocate_lock(), PyThread_allocate_lock()
        if self.lock == NULL or self.never == NULL:
            raise MemoryError
        PyThread_acquire_lock(self.never, WAIT_LOCK)

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)
        if self.never != NULL:
            PyThread_release_lock(self.never)
            PyThread_free_lock(self.never)

    cdef void attach(self, Watch* watch) noexcept:
        watch.crew, watch.owner = _run, <void*>self

    cdef int run(self, Task task, void* job, Py_ssize_t parts, Watch* watch) except -1 nogil:
        cdef Py_ssize_t part
        cdef double start = monotonic()
        self._acquire()
        self.task, self.job, self.work, self.stop = task, job, 0, False
        self.wanted = start > self.resume
        self.first, self.end = 0, parts
        PyThread_release_lock(self.lock)
        try:
            watch.crew = NULL  # a part shares nothing further
            if self.absent > 0:
                self._recruit()
            part = self._take(False)
            while part >= 0:
                task(job, part, watch)
                part = self._take(False)
            self._wait(monotonic() - start, watch)
        finally:  # the job dies with its caller, so no helper may go on with it
            self.stop, watch.crew = True, _run
            while self._take(False) >= 0:
                pass
            self._wait(0, NULL)
        watch.work += self.work
        if self.error is not None:
            with gil:
                error, self.error = self.error, None
                raise error
        return 0

    cdef int _recruit(self) except -1 with gil:
        cdef Py_ssize_t count = self.absent
        self.absent = 0
        self.lend(self.serve, count)
        return 0

    def serve(self):
        """A helper's job. Its error goes to the owner."""
        try:
            with nogil:
                self._help()
        except BaseException as error:
            self.error = None if self.stop else error
            self._acquire()
            self.running -= 1
            PyThread_release_lock(self.lock)
        self.absent += 1

    cdef int _help(self) except -1 nogil:
        cdef double since = monotonic()
        cdef Py_ssize_t part
        cdef Watch watch
        while self.wanted or self.first < self.end:
            if monotonic() - since > PATIENCE:
                self._back_off(LEAST_WORK)
                break
            part =            part = self._take(True)
            if part >= 0:
                watch = Watch(0, 0, &self.stop, NULL, NULL)
                self.task(self.job, part, &watch)
                self._acquire()
                self.work += watch.work
                self.running -= 1
                PyThread_release_lock(self.lock)
                since = monotonic()
        return 0

    cdef Py_ssize_t _take(self, bint last) noexcept nogil:
        """A part, or -1. Helpers take the last, so threads mostly meet data in their own cache."""
        cdef Py_ssize_t part = -1
        if self.first >= self.end:
            return part
        self._acquire()
        if self.first < self.end:
            part = self.end - 1 if last else self.first
            self.first += not last
            self.end -= last
            self.running += last
        PyThread_release_lock(self.lock)
        return part

    cdef int _wait(self, double usual, Watch* watch) except -1 nogil:
        """Until no helper is at work, which is late past `usual` seconds. A `watch` is polled."""
        cdef double waited = 0, since = monotonic()
        while self.running > 0:
            waited = monotonic() - since
            if waited > PATIENCE / 4:
                PyThread_acquire_lock_timed(self.never, NAP, False)
                if watch != NULL and waited > 50 * PATIENCE:
                    poll(watch)
        if waited > usual + PATIENCE / 4:
            self._back_off(LONG_WORK)
        self._acquire()  # which makes their results visible
        PyThread_release_lock(self.lock)
        return 0

    cdef void _back_off(self, double bar) noexcept nogil:
        cdef double now = monotonic()
        self._acquire()
        if now > self.resume:
            self.pause = min(4 * self.pause, LONGEST_PAUSE) if now < self.resume + CALM else 0
            self.pause = max(self.pause, PATIENCE / 4)
            self.resume, self.wanted, self.bar = now + self.pause, False, 0
        self.bar = max(self.bar, bar)
        PyThread_release_lock(self.lock)

    cdef bint _is_barred(self, double work) noexcept nogil:
        return work < self.bar and monotonic() < self.resume

    cdef void _acquire(self) noexcept nogil:
        for _ in range(TRIES):
            if PyThread_acquire_lock(self.lock, NOWAIT_LOCK):
                return
        PyThread_acquire_lock(self.lock, WAIT_LOCK)


cdef int _run(Task task, void* job, Py_ssize_t parts, double work, void* given) except -1 nogil:
    cdef Watch* watch = <Watch*>given
    if watch.work + work > LEAST_WORK and not (<Crew>watch.owner)._is_barred(work):
        return (<Crew>watch.owner).run(task, job, parts, watch)
    for part in range(parts):
        task(job, part, watch)
    return 0
