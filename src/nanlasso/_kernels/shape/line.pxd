# A broken line through `size` values at the positions 0, 1, ..., which goes on past both ends.

cdef inline double line_at(const double* values, Py_ssize_t size, double t) noexcept nogil:
    cdef Py_ssize_t k = <Py_ssize_t>(0 if not t > 0 else t if t < size - 2 else size - 2)
    return values[k] + (t - k) * (values[k + 1] - values[k])
