"""Conditional variances under a sparse precision K: diag(K_CC^-1) for each component C of M."""

from libc.math cimport NAN

import numpy as np

from ..common.watch cimport Watch, spend
from .component cimport (
    LARGEST_FACTOR, UNSEEN, Component, allocate, factorize_row, gather, inner, mark, release,
    reserve_factor,
)
from .precision cimport NOT_POSITIVE_DEFINITE, OUT_OF_MEMORY, check, solve

cdef enum:
    # The work that one scalar operation counts as.
    SCALAR_COST = 40
    # What it costs to hand a component over to iteration, in scalar operations.
    HANDOVER = 300000


cdef Py_ssize_t invert_column(Component* c, Py_ssize_t t, Py_ssize_t count) noexcept nogil:
    """With u the column t of U above the diagonal, S_ht = -S_h. u and S_tt = 1 / D_t - u' S_.t.

    `count` rows reached the last column. Returns how many reach this one.
    """
    cdef Py_ssize_t a, b, h, kept = 0
    cdef Py_ssize_t* rows = c.spare_indices
    cdef double* u = c.spare
    cdef double* S_t = c.spare + c.size
    cdef const double* S_h
    cdef double total
    for a in range(count):
        h = rows[a]
        if c.last[h] >= t:
            rows[kept], u[kept], S_t[kept] = h, c.factor[c.start[h] + t], 0
            kept += 1
    for a in range(kept):
        S_h = c.factor + c.start[rows[a]]
        total = S_t[a] - S_h[rows[a]] * u[a]
        for b in range(a + 1, kept):
            total -= S_h[rows[b]] * u[b]
            S_t[b] -= S_h[rows[b]] * u[a]
        c.factor[c.start[rows[a]] + t] = S_t[a] = total
    c.factor[c.start[t] + t] -= inner(kept, u, S_t)
    rows[kept] = t
    return kept + 1


cdef int by_factor(Component* c, Watch* watch, double* out) except -1 nogil:
    """Takahashi's recurrence overwrites the factor with the same entries of S = K_CC^-1."""
    cdef Py_ssize_t h, count = 0
    if not reserve_factor(c, c.factor_size):
        check(OUT_OF_MEMORY)
    for h in reversed(range(c.size)):
        if not factorize_row(c, h):
            check(NOT_POSITIVE_DEFINITE)
        spend(watch, SCALAR_COST * 0.5 * (c.last[h] - h + 1) * (c.last[h] - h + 1))
    for h in range(c.size):
        count = invert_column(c, h, count)
        out[c.node[h]] = c.factor[c.start[h] + h]
        spend(watch, SCALAR_COST * 1.0 * count * count)
    return 0


cdef int by_solves(Component* c, Watch* watch, double* out) except -1 nogil:
    """One solve for each missing entry, where the factor would not fit in memory."""
    cdef Py_ssize_t h, t
    for h in range(c.size):
        for t in range(c.size):
            c.x[t] = t == h
        check(solve(c))
        out[c.node[h]] = c.x[h]
        spend(watch, SCALAR_COST * 200.0 * (c.size + c.row[c.size]))
    return 0


cdef int row_variances(
    Component* c, Watch* watch, Py_ssize_t p, const unsigned char* missing, bint leave_wide,
    double* out,
) except -1 nogil:
    cdef Py_ssize_t j, h
    cdef bint fits
    cdef double iteration_cost
    mark(c, p, missing)
    for j in range(p):
        if c.place[j] != UNSEEN:
            continue
        gather(c, j, out)
        fits = c.factor_size <= LARGEST_FACTOR
        iteration_cost = HANDOVER + 0.3 * c.size * (c.row[c.size] + 5 * c.size)
        if leave_wide and (c.factor_cost > iteration_cost or not fits):
            for h in range(c.size):
                out[c.node[h]] = NAN
        elif fits:
            by_factor(c, watch, out)
        else:
            by_solves(c, watch, out)
    return spend(watch, SCALAR_COST * 1.0 * c.indptr[p])


def variances(
    const Py_ssize_t[::1] indptr, const Py_ssize_t[::1] indices, const double[::1] values,
    const unsigned char[:, ::1] missing, bint leave_wide, const unsigned char[::1] stop,
):
    """Each row's variances, with 0 where observed. Setting `stop[0]`, if given, ends the work.

    With `leave_wide`, a component gets NaN if iteration is likely to cost less than its factor.
    """
    cdef Py_ssize_t i, p = missing.shape[1]
    cdef double[:, ::1] out = np.zeros((missing.shape[0], p))
    cdef Watch watch = Watch(0, 0, NULL)
    cdef Component c
    if stop is not None:
        watch.stop = &stop[0]
    try:
        if not allocate(&c, p, &indptr[0], &indices[0], &values[0]):
            check(OUT_OF_MEMORY)
        with nogil:
            for i in range(missing.shape[0]):
                row_variances(&c, &watch, p, &missing[i, 0], leave_wide, &out[i, 0])
    finally:
        release(&c)
    return np.asarray(out)
