from cpython.pythread cimport PyThread_type_lock

from ..common.watch cimport Task, Watch


cdef class Crew:
    cdef object lend, error
    cdef PyThread_type_lock lock, never
    # The job on offer, of which the parts from `first` to `end` are not yet taken.
    cdef Task task
    cdef void* job
    cdef volatile Py_ssize_t first, end, running
    cdef double work  # that helpers did on it
    cdef unsigned char stop
    cdef volatile Py_ssize_t absent  # helpers that are not waiting for parts
    cdef volatile bint wanted
    cdef double pause, resume  # the length of the last pause, and the time of its end

    cdef void attach(self, Watch* watch) noexcept
    cdef int run(self, Task task, void* job, Py_ssize_t parts, Watch* watch) except -1 nogil
    cdef int _recruit(self) except -1 with gil
    cdef int _help(self) except -1 nogil
    cdef Py_ssize_t _take(self, bint last) noexcept nogil
    cdef int _wait(self, Watch* watch) except -1 nogil
    cdef void _back_off(self) noexcept nogil
    cdef void _acquire(self) noexcept nogil
