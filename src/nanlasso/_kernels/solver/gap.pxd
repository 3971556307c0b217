from .state cimport Solver

cdef double rounding(const Solver* s) noexcept nogil
cdef double cancellation(Solver* s, const double* coef) noexcept nogil
cdef double residual_square(
    const Solver* s, const double* coef, const double* gradient) noexcept nogil
cdef double penalty(const Solver* s, const double* coef) noexcept nogil
cdef double feasible_scale(const Solver* s, double alpha) noexcept nogil
cdef double penalty_gap(const Solver* s, double alpha, double t) noexcept nogil
cdef double duality_gap(const Solver* s, double alpha) noexcept nogil
cdef double close_enough(const Solver* s, double alpha, double target) noexcept nogil
