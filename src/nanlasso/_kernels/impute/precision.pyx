"""Conditional means and variances under a sparse precision K, one component at a time.

K is symmetric, in CSR form, with a positive diagonal and no repeated entries.
"""

from .component cimport (
    OBSERVED, UNSEEN, Component, allocate, factorize, gather, invert, release, reserve_factor,
    substitute,
)
from .gaps cimport list_gaps
from .iteration cimport iterate

cdef enum:
    # Iteration is tried first where a factor would cost more than this many of its steps.
    USUAL_STEPS = 15
    MOST_STEPS = 20000
    LARGEST_FACTOR = 1 << 24
    # Where a factor costs more than this for each gap, variances come from the nearest gaps alone.
    EXACT_COST = 8000
    NEIGHBOURHOOD = 40
    HUB_DEGREE = 1000


cdef int solve(Component* c) noexcept nogil:
    """x = K_CC^-1 x. Iteration gives way to the factor once it has cost as much."""
    cdef Py_ssize_t entries = c.row[c.size] + c.size
    cdef double steps = c.factor_cost / (12 * (entries + c.size))
    cdef bint too_large = c.factor_size > max(LARGEST_FACTOR, 2 * entries)
    if c.size == 1:
        c.x[0] /= c.diagonal[0]
        return SOLVED
    if too_large or steps > USUAL_STEPS:
        if not reserve_factor(c, entries):
            return OUT_OF_MEMORY
        if iterate(c, MOST_STEPS if too_large else <Py_ssize_t>steps):
            return SOLVED
        if too_large:
            return NOT_POSITIVE_DEFINITE
    if not reserve_factor(c, c.factor_size):
        return OUT_OF_MEMORY
    if not factorize(c):
        return NOT_POSITIVE_DEFINITE
    substitute(c)
    return SOLVED


cdef int impute_row(Component* c, Py_ssize_t p, double* z) noexcept nogil:
    cdef Py_ssize_t* gaps = c.spare_indices
    cdef Py_ssize_t j, h, g, n_gaps = list_gaps(p, z, gaps)
    cdef int status
    for j in range(p):
        c.place[j] = OBSERVED
    for g in range(n_gaps):
        c.place[gaps[g]], z[gaps[g]] = UNSEEN, 0
    if n_gaps == p:
        return SOLVED
    for g in range(n_gaps):
        if c.place[gaps[g]] == UNSEEN:
            gather(c, gaps[g], p, z)
            status = solve(c)
            if status != SOLVED:
                return status
            for h in range(c.size):
                z[c.node[h]] = c.x[h]
    return SOLVED


cdef int impute_rows(
    Py_ssize_t n, Py_ssize_t p, const Py_ssize_t* indptr, const Py_ssize_t* indices,
    const double* values, double* Z,
) noexcept nogil:
    """Solve K_MM z_M = -K_MO z_O for the NaN in each row of the C-ordered Z. Returns a Status."""
    cdef Component c
    cdef Py_ssize_t i
    cdef int status = SOLVED if allocate(&c, p, indptr, indices, values) else OUT_OF_MEMORY
    for i in range(n):
        if status == SOLVED:
            status = impute_row(&c, p, Z + i * p)
    release(&c)
    return status


cdef void mark(Component* c, Py_ssize_t p, const unsigned char* missing) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(p):
        c.place[j] = UNSEEN if missing[j] else OBSERVED


cdef inline Py_ssize_t local_place(
    const Component* c, const unsigned char* missing, Py_ssize_t j,
) noexcept nogil:
    """A hub counts as known, which its many neighbours nearly make it, or each would scan it."""
    return UNSEEN if missing[j] and c.indptr[j + 1] - c.indptr[j] < HUB_DEGREE else OBSERVED


cdef int store_variances(Component* c, Py_ssize_t count, double* out) noexcept nogil:
    """out = diag(K_CC^-1) on the first `count` nodes of the component."""
    cdef Py_ssize_t h
    if not reserve_factor(c, c.factor_size):
        return OUT_OF_MEMORY
    if not factorize(c):
        return NOT_POSITIVE_DEFINITE
    if count > 1:  # the root goes last, so its 1 / D is its variance already
        invert(c)
    for h in range(count):
        out[c.node[h]] = c.factor[c.start[h] + h]
    return SOLVED


cdef int row_variances(
    Component* c, Py_ssize_t p, const unsigned char* missing, double* out,
) noexcept nogil:
    """diag(K_MM^-1) into `out`, which starts at zero."""
    cdef Py_ssize_t j, h
    cdef int status = SOLVED
    mark(c, p, missing)
    for j in range(p):
        if c.place[j] == UNSEEN and status == SOLVED:
            gather(c, j, p, out)
            if c.factor_size <= LARGEST_FACTOR and c.factor_cost <= c.size * EXACT_COST:
                status = store_variances(c, c.size, out)
    for j in range(p):
        c.place[j] = local_place(c, missing, j)
    for j in range(p):
        if missing[j] and out[j] == 0 and status == SOLVED:
            gather(c, j, NEIGHBOURHOOD, out)
            status = store_variances(c, 1, out)
            for h in range(c.size):
                c.place[c.node[h]] = local_place(c, missing, c.node[h])
    return status


cdef int row_contrast_variance(
    Component* c, Py_ssize_t p, const unsigned char* missing, const double* b, double* out,
) noexcept nogil:
    """out += b_M' K_MM^-1 b_M"""
    cdef Py_ssize_t j, h
    cdef int status
    mark(c, p, missing)
    for j in range(p):
        if b[j] != 0 and c.place[j] == UNSEEN:
            gather(c, j, p, b)
            for h in range(c.size):
                c.x[h] = b[c.node[h]]
            status = solve(c)
            if status != SOLVED:
                return status
            for h in range(c.size):
                out[0] += b[c.node[h]] * c.x[h]
    return SOLVED


def fill(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices, const double[::1] values,
    double[:, ::1] Z,
):
    """`impute_rows`, for at least one row."""
    cdef int status
    with nogil:
        status = impute_rows(Z.shape[0], Z.shape[1], &indptr[0], &indices[0], &values[0], &Z[0, 0])
    return status


def variances(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices, const double[::1] values,
    const unsigned char[::1] missing, double[::1] out,
):
    """`row_variances`"""
    cdef Component c
    cdef int status = OUT_OF_MEMORY
    with nogil:
        if allocate(&c, missing.shape[0], &indptr[0], &indices[0], &values[0]):
            status = row_variances(&c, missing.shape[0], &missing[0], &out[0])
        release(&c)
    return status


def contrast_variances(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices, const double[::1] values,
    const unsigned char[:, ::1] missing, const double[::1] b, double[::1] out,
):
    """`row_contrast_variance` for each row."""
    cdef Component c
    cdef Py_ssize_t i, p = missing.shape[1]
    cdef int status
    with nogil:
        status = SOLVED if allocate(&c, p, &indptr[0], &indices[0], &values[0]) else OUT_OF_MEMORY
        for i in range(missing.shape[0]):
            if status == SOLVED:
                status = row_contrast_variance(&c, p, &missing[i, 0], &b[0], &out[i])
        release(&c)
    return status


def multiply_entries(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices, const double[::1] values,
    const double[:, ::1] Z, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] columns,
    double[::1] out,
):
    """out = (Z K)[rows, columns]"""
    cdef Py_ssize_t k, edge
    cdef double total
    with nogil:
        for k in range(out.shape[0]):
            total = 0
            for edge in range(indptr[columns[k]], indptr[columns[k] + 1]):
                total += values[edge] * Z[rows[k], indices[edge]]
            out[k] = total
