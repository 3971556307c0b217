# Gaussian components side by side, one in each lane of a vector, in float32.
#
# Every component sees a row with the same missing entries M, so all lanes take the same steps.
# Inner products go four at a time, as one alone would wait on its own sum. So each array has
# `SPARE` rows or entries past its end, whose results are not used.

from libc.math cimport log

from ..gaussian.gaps cimport vectorised

cdef extern from "vector.h":
    ctypedef float pack "float_pack"
    enum:
        WIDTH "((int)(sizeof(float_pack) / sizeof(float)))"

cdef enum:
    SPARE = 4

cdef struct Row:
    Py_ssize_t p, m
    # The m missing columns, and then the observed ones.
    Py_ssize_t* index
    # z - mean, in the order of `index`, and then zeros.
    pack* d
    # K_MM = L D L', as rows of m: L below the diagonal, and 1 / D on it.
    pack* L
    # K_MM^-1, likewise.
    pack* C
    pack* work


cdef inline float* lanes(const pack* x) noexcept nogil:
    return <float*>x


cdef inline void read_row(Row* row, const double* z) noexcept nogil:
    cdef Py_ssize_t j, m = 0, last = row.p - 1
    for j in range(row.p):  # each column is written to both ends, and kept at one
        row.index[m] = j
        row.index[last] = j
        m += z[j] != z[j]
        last -= z[j] == z[j]
    row.m = m


cdef inline void subtract_dots(
    Py_ssize_t first, Py_ssize_t last, const pack* x, const pack* Y, Py_ssize_t stride, pack* sums,
) noexcept nogil:
    """sums[t] -= x[first:last]' Y[t, first:last], for four rows t"""
    cdef Py_ssize_t c, t
    for c in range(first, last):
        for t in range(4):
            sums[t] -= x[c] * Y[t * stride + c]


cdef inline void subtract_products(
    const Row* row, const pack* K, Py_ssize_t a, Py_ssize_t first, Py_ssize_t last, pack* sums,
) noexcept nogil:
    """sums[t] -= (K d)[a + t] over the entries from `first` to `last`, in the order of `index`"""
    cdef Py_ssize_t b, t
    cdef const pack* rows[4]
    for t in range(4):
        rows[t] = K + row.index[a + t] * row.p
    for b in range(first, last):
        for t in range(4):
            sums[t] -= rows[t][row.index[b]] * row.d[b]


cdef inline vectorised factorise(Row* row, const pack* K) noexcept nogil:
    """L D L' = K_MM, column by column. C holds L D meanwhile."""
    cdef Py_ssize_t a, b, t, lane, m = row.m
    cdef pack* L = row.L
    cdef pack* scaled = row.C
    cdef const pack* column
    cdef pack[4] sums
    cdef pack pivot
    for b in range(m):
        column = K + row.index[b] * row.p
        for a in range(b, m, 4):
            for t in range(4):
                sums[t] = column[row.index[a + t]]
            subtract_dots(0, b, scaled + b * m, L + a * m, m, sums)
            for t in range(4):
                scaled[(a + t) * m + b] = sums[t]
        for lane in range(WIDTH):
            lanes(&pivot)[lane] = 1 / lanes(&scaled[b * (m + 1)])[lane]
        L[b * (m + 1)] = pivot
        for a in range(b + 1, m):
            L[a * m + b] = scaled[a * m + b] * pivot


cdef inline vectorised forward(Row* row, pack* x) noexcept nogil:
    """x = L^-1 x"""
    cdef Py_ssize_t a, b
    cdef pack own
    for b in range(row.m):
        own = x[b]
        for a in range(b + 1, row.m):
            x[a] -= row.L[a * row.m + b] * own


cdef inline vectorised backward(Row* row, pack* x) noexcept nogil:
    """x = L'^-1 D^-1 x"""
    cdef Py_ssize_t a, b
    cdef pack own
    for a in range(row.m):
        x[a] = x[a] * row.L[a * (row.m + 1)]
    for a in range(row.m - 1, 0, -1):
        own = x[a]
        for b in range(a):
            x[b] -= row.L[a * row.m + b] * own


cdef inline vectorised begin(
    Row* row, const double* z, const pack* mean, const pack* K,
) noexcept nogil:
    """Read z and factorise, and set d_O = z_O - mean_O and d_M = -L^-1 K_MO d_O."""
    cdef Py_ssize_t a, t
    cdef pack[4] sums
    read_row(row, z)
    for a in range(row.m, row.p):
        row.d[a] = <float>z[row.index[a]] - mean[row.index[a]]
    for a in range(0, row.m, 4):
        for t in range(4):
            sums[t] = row.d[row.p]
        subtract_products(row, K, a, row.m, row.p, sums)
        for t in range(4):
            row.work[a + t] = sums[t]
    for a in range(row.m):
        row.d[a] = row.work[a]
    factorise(row, K)
    forward(row, row.d)


cdef inline vectorised condition(
    Row* row, const double* z, const pack* mean, const pack* K,
) noexcept nogil:
    """d = E[z | z_O] - mean, and C = Cov(z_M | z_O)"""
    begin(row, z, mean, K)
    backward(row, row.d)
    invert(row)


cdef inline vectorised deviance(Row* row, const pack* K, float* out, double* pivots) noexcept nogil:
    """After `begin`: d_O' (K_OO - K_OM K_MM^-1 K_MO) d_O + log det K_MM, as out - log(pivots)"""
    cdef Py_ssize_t a, t, lane, m = row.m
    cdef pack total = row.d[row.p]
    cdef pack[4] sums
    for a in range(m, row.p, 4):
        for t in range(4):
            sums[t] = row.d[row.p]
        subtract_products(row, K, a, m, a, sums)
        for t in range(4):
            sums[t] += sums[t]
        subtract_products(row, K, a, a, min(a + 4, row.p), sums)
        total -= (row.d[a] * sums[0] + row.d[a + 1] * sums[1]
                  + (row.d[a + 2] * sums[2] + row.d[a + 3] * sums[3]))
    for a in range(m):
        total -= row.d[a] * row.d[a] * row.L[a * (m + 1)]
    for lane in range(WIDTH):
        out[lane], pivots[lane] = lanes(&total)[lane], 1
    for a in range(m):
        for lane in range(WIDTH):
            pivots[lane] *= lanes(&row.L[a * (m + 1)])[lane]
        if a % 32 == 31:  # before the product can underflow
            for lane in range(WIDTH):
                out[lane], pivots[lane] = out[lane] - log(pivots[lane]), 1


cdef inline vectorised invert(Row* row) noexcept nogil:
    """C = K_MM^-1, by Takahashi's recurrence C = D^-1 L^-1 + (I - L') C"""
    cdef Py_ssize_t a, b, c, t, m = row.m
    cdef pack* C = row.C
    cdef pack* column = row.work
    cdef pack[4] sums
    cdef pack diagonal
    for a in range(m - 1, -1, -1):
        for c in range(a + 1, m):
            column[c] = row.L[c * m + a]
        for b in range(a + 1, m, 4):
            for t in range(4):
                sums[t] = row.d[row.p]
            subtract_dots(a + 1, m, column, C + b * m, m, sums)
            for t in range(4):
                C[(b + t) * m + a] = sums[t]
        diagonal = row.L[a * (m + 1)]
        for b in range(a + 1, m):
            C[a * m + b] = C[b * m + a]
            diagonal -= column[b] * C[b * m + a]
        C[a * (m + 1)] = diagonal
