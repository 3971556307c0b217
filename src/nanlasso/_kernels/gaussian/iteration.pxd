# Conjugate gradients for a component whose whole factor would cost too much.
#
# The preconditioner is U D U' on the pattern of K_CC alone. `factor` then holds 1 / D, and after
# it U, in step with `entry`. Nearly collinear columns form cliques, on which this is exact.

from libc.float cimport DBL_EPSILON
from libc.stdlib cimport qsort

from .component cimport Component, inner


cdef inline int descending(const void* a, const void* b) noexcept nogil:
    return 1 if (<const Py_ssize_t*>a)[0] < (<const Py_ssize_t*>b)[0] else -1


cdef inline void sort_rows(Component* c) noexcept nogil:
    cdef Py_ssize_t h, edge
    for h in range(c.size):
        for edge in range(c.row[h], c.row[h + 1]):
            c.spare[c.column[edge]] = c.entry[edge]
        qsort(c.column + c.row[h], c.row[h + 1] - c.row[h], sizeof(Py_ssize_t), descending)
        for edge in range(c.row[h], c.row[h + 1]):
            c.entry[edge] = c.spare[c.column[edge]]


cdef inline bint factorize_incompletely(Component* c, double shift) noexcept nogil:
    """U D U' = K_CC + shift diag(K_CC) on the pattern. False if a pivot is not positive."""
    cdef Py_ssize_t h, t, edge, other
    cdef double pivot, value
    cdef double* U = c.factor + c.size
    cdef double* w = c.spare
    for h in range(c.size):
        w[h] = 0
    for h in reversed(range(c.size)):
        pivot = (1 + shift) * c.diagonal[h]
        for edge in range(c.row[h], c.row[h + 1]):
            t, value = c.column[edge], c.entry[edge]
            for other in range(c.row[t], c.row[t + 1]):
                value -= w[c.column[other]] * U[other]
            w[t], U[edge] = value, value * c.factor[t]
            pivot -= value * U[edge]
        for edge in range(c.row[h], c.row[h + 1]):
            w[c.column[edge]] = 0
        if not pivot > 1e-12 * c.diagonal[h]:
            return False
        c.factor[h] = 1 / pivot
    return True


cdef inline void precondition(const Component* c, const double* v, double* out) noexcept nogil:
    """out = (U D U')^-1 v"""
    cdef Py_ssize_t h, edge
    cdef const double* U = c.factor + c.size
    cdef double value
    for h in reversed(range(c.size)):
        value = v[h]
        for edge in range(c.row[h], c.row[h + 1]):
            value -= U[edge] * out[c.column[edge]]
        out[h] = value
    for h in range(c.size):
        out[h] *= c.factor[h]
    for h in range(c.size):
        value = out[h]
        for edge in range(c.row[h], c.row[h + 1]):
            out[c.column[edge]] -= U[edge] * value


cdef inline void multiply(const Component* c, const double* v, double* out) noexcept nogil:
    """out = K_CC v"""
    cdef Py_ssize_t h, edge
    cdef double total, value
    for h in reversed(range(c.size)):
        value = v[h]
        total = c.diagonal[h] * value
        for edge in range(c.row[h], c.row[h + 1]):
            total += c.entry[edge] * v[c.column[edge]]
            out[c.column[edge]] += c.entry[edge] * value
        out[h] = total


cdef inline bint iterate(Component* c, Py_ssize_t max_steps) noexcept nogil:
    """x = K_CC^-1 x, to 11 digits. `factor` needs room for the diagonal and the entries.

    False, with x as it was, if the steps run out or K_CC shows itself not positive definite.
    """
    cdef Py_ssize_t m = c.size, h, _
    cdef double* solution = c.spare
    cdef double* residual = c.spare + m
    cdef double* direction = c.spare + 2 * m
    cdef double* image = c.spare + 3 * m
    cdef double norm, previous, target, curvature, length, step, shift = 0
    sort_rows(c)
    while not factorize_incompletely(c, shift):
        if shift > m:  # by now any positive-definite matrix is diagonally dominant
            return False
        shift = max(8 * shift, 1e-5)

    for h in range(m):
        solution[h], residual[h] = 0, c.x[h]
    precondition(c, residual, direction)
    norm = inner(m, residual, direction)
    target = 1e-22 * norm
    for _ in range(max_steps):
        if norm <= target:
            for h in range(m):
                c.x[h] = solution[h]
            return True
        multiply(c, direction, image)
        curvature = inner(m, direction, image)
        length = 0
        for h in range(m):
            length += c.diagonal[h] * direction[h] * direction[h]
        if not curvature > 4 * DBL_EPSILON * length:
            break
        step = norm / curvature
        for h in range(m):
            solution[h] += step * direction[h]
            residual[h] -= step * image[h]
        precondition(c, residual, image)
        previous, norm = norm, inner(m, residual, image)
        step = norm / previous
        for h in range(m):
            direction[h] = image[h] + step * direction[h]
    return False
