# The solutions of the last call, kept only for the columns that any of them uses.

from ..common.buffer cimport copy, fill, reserve
from ..common.watch cimport VECTOR_COST, boundary, parts_for, share
from .state cimport SQUARED, Record, Solver


cdef inline void start_record(Solver* s, Py_ssize_t length) noexcept nogil:
    cdef Record* r = &s.record
    cdef Py_ssize_t i
    for i in range(r.size):
        r.slot[r.column[i]] = -1
    r.size, r.length = 0, length


cdef inline double intercept(const Solver* s) noexcept nogil:
    """That of the present solution"""
    cdef double total = s.design.response_mean
    cdef Py_ssize_t k
    if s.family.kind != SQUARED:
        return s.newton.intercept if s.family.joins.size == 0 else 0
    for k in range(s.work.size):
        total -= s.work.coef[k] * s.design.mean[s.work.column[k]]
    return total


cdef inline int record(Solver* s, Py_ssize_t index, const double* coef) except -1 nogil:
    """Keep the working set's `coef` as solution `index`."""
    cdef Record* r = &s.record
    cdef Py_ssize_t j, k
    for k in range(s.work.size):
        if coef[k] == 0:
            continue
        j = s.work.column[k]
        if r.slot[j] < 0:
            if (r.size + 1) * r.length > r.coefs.capacity:
                reserve(&r.coefs, (2 * r.size + 32) * r.length)
            fill(r.length, 0, r.coefs.values + r.size * r.length)
            r.slot[j], r.column[r.size] = r.size, j
            r.size += 1
        r.coefs.values[r.slot[j] * r.length + index] = coef[k]
    return 0


cdef struct Spread:
    const Solver* s
    double* out
    Py_ssize_t parts


cdef inline int spread_record(Solver* s, double* out) except -1 nogil:
    """Write the solutions to the zeroed p x length array `out`, in C order.

    The time goes to the system's clearing of each page at its first use, which threads can share.
    """
    cdef double work = <double>VECTOR_COST * s.design.p * s.record.length
    cdef Spread job = Spread(s, out, parts_for(work / 100, s.design.p))
    return share(&s.watch, _spread_part, &job, job.parts, work)


cdef inline int _spread_part(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    cdef Spread* job = <Spread*>given
    cdef const Record* r = &job.s.record
    cdef Py_ssize_t j, p = job.s.design.p
    for j in range(boundary(p, part, job.parts), boundary(p, part + 1, job.parts)):
        if r.slot[j] >= 0:
            copy(r.length, r.coefs.values + r.slot[j] * r.length, job.out + j * r.length)
    return 0
