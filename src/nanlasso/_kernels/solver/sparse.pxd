from ..common.watch cimport Watch
from .state cimport Design, Solver, WorkingSet

cdef extern from "vector.h" nogil:
    double sparse_dot(Py_ssize_t, const double*, const int*, const double*)

cdef int sparse_moments(Design* d, double* offset, Watch* watch) except -1 nogil
cdef int sparse_correlate(
    Design* d, const double* R, Py_ssize_t width, double* out, Watch* watch) except -1 nogil
cdef double sparse_column_dot(const Design* d, Py_ssize_t j, const double* r) noexcept nogil
cdef int sparse_pack(Solver* s) except -1 nogil
cdef int sparse_weigh(Solver* s) except -1 nogil
cdef int sparse_correlate_set(Solver* s, const double* r, double* out) except -1 nogil
cdef int sparse_subtract_product(Solver* s, const double* coef, double* out) except -1 nogil
cdef int sparse_gram(Solver* s, Py_ssize_t old) except -1 nogil


cdef inline double stored_dot(const WorkingSet* w, Py_ssize_t k, const double* r) noexcept nogil:
    """S_k'r"""
    cdef Py_ssize_t e = w.start[k]
    return sparse_dot(w.start[k + 1] - e, w.packed.values + e, w.rows + e, r)


cdef inline void subtract_stored(
    const WorkingSet* w, Py_ssize_t k, double a, double* r,
) noexcept nogil:
    """r -= a S_k"""
    cdef const double* values = w.packed.values
    cdef const int* rows = w.rows
    cdef Py_ssize_t e
    for e in range(w.start[k], w.start[k + 1]):
        r[rows[e]] -= a * values[e]
