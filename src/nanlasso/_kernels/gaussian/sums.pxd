# Several sums over float32 columns in one pass, which loads less than a BLAS call for each.

from libc.string cimport memset

from .gaps cimport vectorised
from .lanes cimport FLOAT_PACKS, clear, float_pack

ctypedef float_pack[FLOAT_PACKS] Line

cdef enum:
    # Sums in float32 are kept to this many lines of 16 numbers, so that they hold seven digits.
    RUN = 128


cdef inline void add_up(Py_ssize_t count, Line* sums, double* out) noexcept nogil:
    """Add each line's total to `out`."""
    cdef Py_ssize_t k, lane
    for k in range(count):
        for lane in range(8):
            out[k] += (<float*>sums[k])[lane] + (<float*>sums[k])[lane + 8]


cdef inline vectorised four_dots(
    Py_ssize_t n, const float* z, const float** x, double* out,
) noexcept nogil:
    """out[k] = z'x[k]"""
    cdef Py_ssize_t run, i, h, k
    cdef Line[4] sums
    memset(out, 0, 4 * sizeof(double))
    for run in range(n // (16 * RUN) + 1):
        clear(sums, 4)
        for i in range(run * RUN, min((run + 1) * RUN, n // 16)):
            for k in range(4):
                for h in range(FLOAT_PACKS):
                    sums[k][h] += (<const Line*>z)[i][h] * (<const Line*>x[k])[i][h]
        add_up(4, sums, out)
    for i in range(n - n % 16, n):
        for k in range(4):
            out[k] += z[i] * x[k][i]


cdef inline vectorised three_sums(
    Py_ssize_t n, const float* w, const float* x, const float* y, double* out,
) noexcept nogil:
    """out = the sums of w x, w x x and w x y"""
    cdef Py_ssize_t run, i, h
    cdef Line[3] sums
    cdef float_pack wx
    memset(out, 0, 3 * sizeof(double))
    for run in range(n // (16 * RUN) + 1):
        clear(sums, 3)
        for i in range(run * RUN, min((run + 1) * RUN, n // 16)):
            for h in range(FLOAT_PACKS):
                wx = (<const Line*>w)[i][h] * (<const Line*>x)[i][h]
                sums[0][h] += wx
                sums[1][h] += wx * (<const Line*>x)[i][h]
                sums[2][h] += wx * (<const Line*>y)[i][h]
        add_up(3, sums, out)
    for i in range(n - n % 16, n):
        out[0] += w[i] * x[i]
        out[1] += w[i] * x[i] * x[i]
        out[2] += w[i] * x[i] * y[i]
