"""Each column's monotone map, whose `values` lie at even latent steps from -reach to reach."""

from libc.math cimport NAN

from .line cimport line_at

# Latent values are capped here, so that their squares fit in float32.
cdef double LARGEST = 1e12


def original(const double[:, ::1] Z, const double[:, ::1] values, double reach, double[:, ::1] X):
    """x = g(z)"""
    cdef Py_ssize_t i, j, size = values.shape[1]
    cdef double gain = (size - 1) / (2 * reach)
    with nogil:
        for i in range(Z.shape[0]):
            for j in range(Z.shape[1]):
                X[i, j] = line_at(&values[j, 0], size, (Z[i, j] + reach) * gain)


def latent(const double[:, ::1] X, const double[:, ::1] values, double reach, double[:, ::1] Z):
    """z = g^-1(x), which is NaN where g is flat"""
    cdef Py_ssize_t i, j, k, left, half, size = values.shape[1]
    cdef double z, rise, step = 2 * reach / (size - 1)
    with nogil:
        for i in range(X.shape[0]):
            for j in range(X.shape[1]):
                k, left = 0, size - 1
                while left > 1:  # bisection, with no branch on the data
                    half = left >> 1
                    k += half * (values[j, k + half] <= X[i, j])
                    left -= half
                rise = values[j, k + 1] - values[j, k]
                z = (k + (X[i, j] - values[j, k]) / rise) * step - reach if rise > 0 else NAN
                Z[i, j] = LARGEST if z > LARGEST else -LARGEST if z < -LARGEST else z
