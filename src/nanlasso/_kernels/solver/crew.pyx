"""Hands the parts of a kernel's loop to other threads, in about a microsecond and without the GIL.

The threads are those of the public call. Once lent, they spin for parts, and go back when none has
come for a while. The owner takes parts too, so it never waits for a helper that has not started.

A helper that shares its core with other work holds up the owner: two threads then take 1.7 times
as long as one. So whenever the system is seen to have stalled a helper, sharing pauses.
"""

from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock,
)
from cpython.time cimport monotonic

from ..common.watch cimport poll

cdef extern from "pythread.h" nogil:
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)

# In seconds. A helper that has had no part for this long leaves.
cdef double PATIENCE = 0.01
# A delay this long is the system's: its time slices are longer still.
cdef double STALL = 5e-4
# A pause grows fourfold, between these bounds, while stalls come back within CALM of its end.
cdef double SHORTEST_PAUSE = 0.002, LONGEST_PAUSE = 0.25, CALM = 0.03
# A solve calls for helpers once it promises this much work, some 15 ms: to start and join a thread
# can take a time slice. A job promises about ten like it.
cdef double LEAST_WORK = 6e8
# A job this long outlasts many time slices, and is shared even in a pause.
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
        cdef double own, start = monotonic()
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
            own = monotonic() - start
            self._wait(watch)
            if monotonic() - start > 2 * own + STALL:
                self._back_off()
        finally:  # the job dies with its caller, so no helper may go on with it
            self.stop, watch.crew = True, _run
            while self._take(False) >= 0:
                pass
            self._wait(NULL)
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
        cdef double before, now = monotonic(), since = now
        cdef Py_ssize_t part
        cdef Watch watch
        while (self.wanted and now - since < PATIENCE) or self.first < self.end:
            part = self._take(True)
            if part < 0:
                before, now = now, monotonic()
                if now - before > STALL:
                    self._back_off()
                continue
            watch = Watch(0, 0, &self.stop, NULL, NULL)
            self.task(self.job, part, &watch)
            self._acquire()
            self.work += watch.work
            self.running -= 1
            PyThread_release_lock(self.lock)
            since = now = monotonic()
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

    cdef int _wait(self, Watch* watch) except -1 nogil:
        """Until no helper is at work. With a `watch`, Ctrl-C ends the wait."""
        cdef double since = monotonic()
        while self.running > 0:
            if monotonic() - since > STALL:
                PyThread_acquire_lock_timed(self.never, NAP, False)
                if watch != NULL and monotonic() - since > PATIENCE:
                    poll(watch)
        self._acquire()  # which makes their results visible
        PyThread_release_lock(self.lock)
        return 0

    cdef void _back_off(self) noexcept nogil:
        cdef double now = monotonic()
        self._acquire()
        if now > self.resume:
            self.pause = 4 * self.pause if now < self.resume + CALM else 0
            self.pause = min(max(self.pause, SHORTEST_PAUSE), LONGEST_PAUSE)
            self.resume, self.wanted = now + self.pause, False
        PyThread_release_lock(self.lock)

    cdef void _acquire(self) noexcept nogil:
        for _ in range(TRIES):
            if PyThread_acquire_lock(self.lock, NOWAIT_LOCK):
                return
        PyThread_acquire_lock(self.lock, WAIT_LOCK)


cdef int _run(Task task, void* job, Py_ssize_t parts, double work, void* given) except -1 nogil:
    cdef Watch* watch = <Watch*>given
    cdef bint paused = work < LONG_WORK and monotonic() < (<Crew>watch.owner).resume
    if watch.work + 10 * work > LEAST_WORK and not paused:
        return (<Crew>watch.owner).run(task, job, parts, watch)
    for part in range(parts):
        task(job, part, watch)
    return 0
