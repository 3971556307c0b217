from .state cimport Column, Solver

cdef extern from "vector.h" nogil:
    double subtract_and_dot(
        Py_ssize_t, double, const double*, double, const double*, double, double*)

cdef int prepare_columns(Solver* s) except -1 nogil
cdef Column column_at(Solver* s, Py_ssize_t k, bint slot) noexcept nogil
cdef int complete_gram(Solver* s) except -1 nogil
cdef int gram_gradient(Solver* s, const double* coef, double* gradient) except -1 nogil
cdef int residual(Solver* s, const double* coef, double* out) except -1 nogil
cdef int residuals(Solver* s, const double** coefs, double* out) except -1 nogil
cdef int subtract_product(Solver* s, const double* coef, double* out) except -1 nogil
cdef int correlate_set(Solver* s, const double* r, double* out) except -1 nogil
cdef int reweigh(Solver* s, const double* root) except -1 nogil
cdef int weigh_set(Solver* s) except -1 nogil


cdef inline double step_and_dot(
    Py_ssize_t n, double a, Column x, Column y, double* r,
) noexcept nogil:
    """r -= a x, and then y'r"""
    return y.scale * subtract_and_dot(n, a * x.scale, x.values, x.mean, y.values, y.mean, r)
