# The root of Cox's Hessian, which takes O(n) to apply, to transpose and to invert.
#
# A risk set is built by joining two sets of rows at a time: a tied death to those tied before it,
# and then that block, or a censored row, to all that outlived it. Its covariance is a sum over the
# joins. So the Hessian in eta is C' diag(curvature) C, where each entry of C x is a contrast: the
# risk-weighted mean of x in the set that joins, less its mean in the set that is joined.
#
# With the rows by falling time, join i closes a block that ends at row i, or else adds row i + 1.

from .state cimport Joins


cdef inline bint closes(const Joins* t, Py_ssize_t i) noexcept nogil:
    return t.terms[i] >= 0


cdef inline Py_ssize_t next_row(const Joins* t, Py_ssize_t i) noexcept nogil:
    """The row that is read after join i if it closes a block, and else before"""
    return t.order[i + 1 if i + 1 < t.size else 0]


cdef inline double contrast(
    const Joins* t, Py_ssize_t i, double x, double* block, double* earlier,
) noexcept nogil:
    """(C x)_i, from x at `next_row` and the two running means. Both start at x in the first row."""
    cdef double step
    if closes(t, i):
        step = block[0] - earlier[0]
        earlier[0] += t.share[i] * step
        block[0] = x
    else:
        step = x - block[0]
        block[0] += t.share[i] * step
    return step


cdef inline void contrasts(const Joins* t, const double* x, double* out) noexcept nogil:
    """out = C x"""
    cdef double block = x[t.order[0]], earlier = block
    cdef Py_ssize_t i
    for i in range(t.size):
        out[i] = contrast(t, i, x[next_row(t, i)], &block, &earlier)


cdef inline void from_contrasts(const Joins* t, const double* z, double* out) noexcept nogil:
    """An x with C x = z. Rows in no risk set are not written."""
    cdef double block = 0, earlier = 0
    cdef Py_ssize_t i, k, first = 0
    for i in range(t.size):
        if i == first:
            out[t.order[i]] = block = 0
        if closes(t, i):
            for k in range(first, i + 1):
                out[t.order[k]] += earlier + z[i] - block
            earlier += t.share[i] * z[i]
            first = i + 1
        else:
            out[t.order[i + 1]] = block + z[i]
            block += t.share[i] * z[i]


cdef inline void imbalances(
    const Joins* t, const double* r, double* out, double* totals,
) noexcept nogil:
    """The z with C'z = r, for an r that sums to 0: what each joining set has above its share.

    `totals` receives the sum of r over both sets.
    """
    cdef double block = r[t.order[0]], earlier = 0, x
    cdef Py_ssize_t i
    for i in range(t.size):
        x = r[next_row(t, i)]
        if closes(t, i):
            totals[i] = earlier = earlier + block
            out[i], block = block - t.share[i] * earlier, x
        else:
            totals[i] = block = block + x
            out[i] = x - t.share[i] * block


cdef inline void from_imbalances(const Joins* t, const double* z, double* out) noexcept nogil:
    """out = C'z. Rows in no risk set are not written."""
    cdef double block = 0, earlier = 0
    cdef Py_ssize_t i
    for i in range(t.size - 1, -1, -1):
        if closes(t, i):
            block = z[i] + t.share[i] * earlier
            earlier -= block
        else:
            out[t.order[i + 1]] = z[i] + t.share[i] * block
            block -= out[t.order[i + 1]]
        out[t.order[i]] = block
