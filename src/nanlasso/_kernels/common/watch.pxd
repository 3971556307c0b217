# Counts the work done, so that strategies can be compared and Ctrl-C answered.

from cpython.exc cimport PyErr_CheckSignals

# Work is counted in floating-point operations at the speed of a matrix product.
cdef enum:
    VECTOR_COST = 4  # of one operation in a vector or matrix-vector loop
    SPARSE_COST = 32  # of one stored entry, in a loop that gathers or scatters
    REPACK_COST = 14  # what BLAS spends on a matrix before a product, in columns of the result
    POLL_WORK = 1000000000  # some tens of milliseconds

cdef struct Watch:
    double work
    double polled
    const unsigned char* stop  # set by another thread to end the work, or NULL


cdef inline int spend(Watch* watch, double work) except -1 nogil:
    watch.work += work
    if watch.work - watch.polled > POLL_WORK:
        watch.polled = watch.work
        with gil:
            PyErr_CheckSignals()
            if watch.stop != NULL and watch.stop[0]:
                raise KeyboardInterrupt
    return 0
