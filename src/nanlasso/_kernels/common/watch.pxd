# Counts the work done, so that strategies can be compared and Ctrl-C answered.

from cpython.exc cimport PyErr_CheckSignals

# Work is counted in floating-point operations at the speed of a matrix product.
cdef enum:
    VECTOR_COST = 4  # of one operation in a vector or matrix-vector loop
    SPARSE_COST = 32  # of one stored entry, in a loop that gathers or scatters
    REPACK_COST = 14  # what BLAS spends on a matrix before a product, in columns of the result
    SHARED_WORK = 200000  # repays the hand-over to other threads
    POLL_WORK = 1000000000  # some tens of milliseconds

ctypedef int (*Task)(void* job, Py_ssize_t part, void* watch) except -1 nogil
ctypedef int (*Sharer)(
    Task task, void* job, Py_ssize_t parts, double work, void* watch) except -1 nogil

cdef struct Watch:
    double work
    double polled
    const unsigned char* stop  # set by another thread to end the work, or NULL
    Sharer crew  # runs the parts of a job on several threads, or NULL
    void* owner  # what `crew` needs


cdef inline int poll(Watch* watch) except -1 nogil:
    watch.polled = watch.work
    with gil:
        PyErr_CheckSignals()
        if watch.stop != NULL and watch.stop[0]:
            raise KeyboardInterrupt
    return 0


cdef inline int spend(Watch* watch, double work) except -1 nogil:
    watch.work += work
    return poll(watch) if watch.work - watch.polled > POLL_WORK else 0


cdef inline int share(
    Watch* watch, Task task, void* job, Py_ssize_t parts, double work,
) except -1 nogil:
    """Run each part of a job of about this much `work`. No part's result may depend on another."""
    cdef Py_ssize_t part
    if watch.crew != NULL and parts > 1 and work > SHARED_WORK:
        return watch.crew(task, job, parts, work, watch)
    for part in range(parts):
        task(job, part, watch)
    return 0


cdef inline Py_ssize_t parts_for(double work, Py_ssize_t most) noexcept nogil:
    """A power of two, up to 8 and to `most`. It follows the work, and never the threads."""
    cdef Py_ssize_t parts = 1
    while 2 * parts <= min(most, 8) and work > SHARED_WORK * (<double>parts) ** 5:
        parts *= 2
    return parts


cdef inline Py_ssize_t boundary(Py_ssize_t size, Py_ssize_t part, Py_ssize_t parts) noexcept nogil:
    """Where a part starts, on a multiple of 8"""
    return size if part == parts else size * part // parts // 8 * 8
