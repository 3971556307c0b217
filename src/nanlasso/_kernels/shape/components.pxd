# Gaussian components side by side, one in each lane of a vector, in float32.
#
# Every component sees a row with the same missing entries M, so all lanes take the same steps.

from libc.math cimport log

from ..gaussian.gaps cimport vectorised

cdef extern from "vector.h":
    ctypedef float pack "float_pack"
    enum:
        WIDTH "((int)(sizeof(float_pack) / sizeof(float)))"

cdef struct Row:
    Py_ssize_t p, m
    # The m missing columns, and then the observed ones.
    Py_ssize_t* index
    # z - mean, in the order of `index`.
    pack* d
    # K_MM = L D L', as rows of p: L below the diagonal, and 1 / D on it.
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


cdef inline vectorised factorise(Row* row, const pack* K) noexcept nogil:
    """L D L' = K_MM"""
    cdef Py_ssize_t a, b, c, lane, p = row.p
    cdef pack* L = row.L
    cdef pack* scaled = row.work
    cdef pack total, pivot
    for a in range(row.m):
        pivot = K[row.index[a] * (p + 1)]
        for b in range(a):
            total = K[row.index[a] * p + row.index[b]]
            for c in range(b):
                total -= scaled[c] * L[b * p + c]
            scaled[b] = total
            L[a * p + b] = total * L[b * (p + 1)]
            pivot -= total * L[a * p + b]
        for lane in range(WIDTH):
            lanes(&L[a * (p + 1)])[lane] = 1 / lanes(&pivot)[lane]


cdef inline vectorised forward(Row* row, pack* x) noexcept nogil:
    """x = L^-1 x"""
    cdef Py_ssize_t a, b
    cdef pack total
    for a in range(row.m):
        total = x[a]
        for b in range(a):
            total -= row.L[a * row.p + b] * x[b]
        x[a] = total


cdef inline vectorised backward(Row* row, pack* x) noexcept nogil:
    """x = L'^-1 D^-1 x"""
    cdef Py_ssize_t a, b
    for a in range(row.m):
        x[a] = x[a] * row.L[a * (row.p + 1)]
    for a in range(row.m - 1, 0, -1):
        for b in range(a):
            x[b] -= row.L[a * row.p + b] * x[a]


cdef inline vectorised multiply(
    Row* row, const pack* K, Py_ssize_t start, Py_ssize_t stop, pack* out,
) noexcept nogil:
    """out = the sum of K[j] d over the observed columns from `start` to `stop`, for this K[j]"""
    cdef Py_ssize_t b
    cdef pack even = K[0] - K[0], odd = even  # two sums hide the latency
    for b in range(start, stop - 1, 2):
        even += K[row.index[b]] * row.d[b]
        odd += K[row.index[b + 1]] * row.d[b + 1]
    if (stop - start) % 2:
        even += K[row.index[stop - 1]] * row.d[stop - 1]
    out[0] = even + odd


cdef inline vectorised begin(
    Row* row, const double* z, const pack* mean, const pack* K,
) noexcept nogil:
    """Factorise, and set d_O = z_O - mean_O and d_M = -L^-1 K_MO d_O."""
    cdef Py_ssize_t a
    for a in range(row.m, row.p):
        row.d[a] = <float>z[row.index[a]] - mean[row.index[a]]
    for a in range(row.m):
        multiply(row, K + row.index[a] * row.p, row.m, row.p, &row.d[a])
        row.d[a] = -row.d[a]
    factorise(row, K)
    forward(row, row.d)


cdef inline vectorised deviance(Row* row, const pack* K, float* out) noexcept nogil:
    """After `begin`: d_O' (K_OO - K_OM K_MM^-1 K_MO) d_O + log det K_MM"""
    cdef Py_ssize_t a, lane, p = row.p
    cdef pack below, total = K[0] - K[0]
    cdef double product
    for a in range(row.m, p):
        multiply(row, K + row.index[a] * p, row.m, a, &below)
        total += row.d[a] * (below + below + K[row.index[a] * (p + 1)] * row.d[a])
    for a in range(row.m):
        total -= row.d[a] * row.d[a] * row.L[a * (p + 1)]
    for lane in range(WIDTH):
        out[lane], product = lanes(&total)[lane], 1
        for a in range(row.m):
            product *= lanes(&row.L[a * (p + 1)])[lane]
            if a % 32 == 31 or a == row.m - 1:  # before the product can underflow
                out[lane] -= log(product)
                product = 1


cdef inline vectorised invert(Row* row) noexcept nogil:
    """C = K_MM^-1, by Takahashi's recurrence C = D^-1 L^-1 + (I - L') C"""
    cdef Py_ssize_t a, b, c, m = row.m, p = row.p
    cdef pack* C = row.C
    cdef pack* column = row.work
    cdef pack total, diagonal
    for a in range(m - 1, -1, -1):
        for c in range(a + 1, m):
            column[c] = row.L[c * p + a]
        diagonal = row.L[a * (p + 1)]
        for b in range(a + 1, m):
            total = diagonal - diagonal
            for c in range(a + 1, m):
                total -= column[c] * C[b * p + c]
            C[b * p + a] = total
            C[a * p + b] = total
            diagonal -= column[b] * total
        C[a * (p + 1)] = diagonal
