"""Conditional means under a sparse precision K, one component at a time.

K is symmetric, in CSR form, with a positive diagonal and no repeated entries.
"""

from .component cimport (
    LARGEST_FACTOR, OBSERVED, UNSEEN, Component, allocate, factorize_row, gather, mark, release,
    reserve_factor, substitute,
)
from .gaps cimport list_missing
from .iteration cimport iterate

cdef enum:
    # Iteration is tried first where a factor would cost more than this many of its steps.
    USUAL_STEPS = 15
    MOST_STEPS = 20000


cdef int check(int status) except -1 nogil:
    """Raise the error that a Status stands for, if any."""
    if status == OUT_OF_MEMORY:
        raise MemoryError("There is not enough memory to solve for a row's missing entries.")
    if status == NOT_POSITIVE_DEFINITE:
        raise ValueError("The precision is not positive definite, or is too nearly singular.")
    return 0


cdef int solve(Component* c) noexcept nogil:
    """x = K_CC^-1 x. Iteration gives way to the factor once it has cost as much."""
    cdef Py_ssize_t h, entries = c.row[c.size] + c.size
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
    for h in reversed(range(c.size)):
        if not factorize_row(c, h):
            return NOT_POSITIVE_DEFINITE
    substitute(c)
    return SOLVED


cdef int impute_row(Component* c, Py_ssize_t p, double* z) noexcept nogil:
    cdef Py_ssize_t* places = c.spare_indices
    cdef Py_ssize_t j, h, g, n_missing = list_missing(p, z, places)
    cdef int status
    for j in range(p):
        c.place[j] = OBSERVED
    for g in range(n_missing):
        c.place[places[g]], z[places[g]] = UNSEEN, 0
    if n_missing == p:
        return SOLVED
    for g in range(n_missing):
        if c.place[places[g]] == UNSEEN:
            gather(c, places[g], z)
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


cdef int solve_row(
    Component* c, Py_ssize_t p, const unsigned char* missing, const double* b, double* out,
) noexcept nogil:
    """out_M = K_MM^-1 b_M, on the components where b is not zero."""
    cdef Py_ssize_t j, h
    cdef int status
    mark(c, p, missing)
    for j in range(p):
        if b[j] != 0 and c.place[j] == UNSEEN:
            gather(c, j, b)
            for h in range(c.size):
                c.x[h] = b[c.node[h]]
            status = solve(c)
            if status != SOLVED:
                return status
            for h in range(c.size):
                out[c.node[h]] = c.x[h]
    return SOLVED


def fill(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices, const double[::1] values,
    double[:, ::1] Z,
):
    """`impute_rows`, for at least one row."""
    cdef int status
    with nogil:
        status = impute_rows(Z.shape[0], Z.shape[1], &indptr[0], &indices[0], &values[0], &Z[0, 0])
    check(status)


def solve_rows(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices, const double[::1] values,
    const unsigned char[:, ::1] missing, const double[:, ::1] B, double[:, ::1] out,
):
    """`solve_row` for each row."""
    cdef Component c
    cdef Py_ssize_t i, p = missing.shape[1]
    cdef int status
    with nogil:
        status = SOLVED if allocate(&c, p, &indptr[0], &indices[0], &values[0]) else OUT_OF_MEMORY
        for i in range(missing.shape[0]):
            if status == SOLVED:
                status = solve_row(&c, p, &missing[i, 0], &B[i, 0], &out[i, 0])
        release(&c)
    check(status)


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
