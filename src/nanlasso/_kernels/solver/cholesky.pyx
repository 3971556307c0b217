"""The Cholesky factor of the active columns' Hessian, kept up as they come and go.

It factors H = G + ridge diag(factor) + DAMPING diag(G). The damping makes H positive definite for
duplicate columns and for more columns than rows. It slows a Newton step but does not move its goal.
"""

from libc.math cimport sqrt

from ..common.blas cimport dot, rot, syrk
from ..common.buffer cimport copy, grow, reserve
from ..common.watch cimport REPACK_COST, VECTOR_COST, parts_for, share, spend
from .blocked cimport solve_lower
from .state cimport Cholesky, Solver

cdef double DAMPING = 1e-12

cdef enum:
    BLOCK = 64


cdef int append(Solver* s, Py_ssize_t count) except -1 nogil:
    """Take in the `count` members that the caller has listed after the present ones."""
    cdef Cholesky* c = &s.cholesky
    cdef Py_ssize_t size = c.size + count
    grow(&c.lower, c.size, size, s.work.size)
    while c.size < size:
        _append_block(s, min(size - c.size, <Py_ssize_t>BLOCK))
    return 0


cdef int _append_block(Solver* s, Py_ssize_t count) except -1 nogil:
    """The new rows of L are [B' R'], with B = L^-1 H[old, new] and R'R = H[new, new] - B'B."""
    cdef Cholesky* c = &s.cholesky
    cdef Py_ssize_t i, j, k, old = c.size, size = c.size + count
    cdef double* B = reserve(&c.block, c.lower.stride * BLOCK)
    cdef const double* gram
    cdef double least[BLOCK]
    for j in range(count):
        k = c.member[old + j]
        gram = s.work.gram.values + k * s.work.gram.stride
        for i in range(old + j + 1):
            B[j * size + i] = gram[c.member[i]]
        least[j] = DAMPING * gram[k] + c.ridge * s.work.factor[k]
        B[j * size + old + j] += least[j]
    if old > 0:
        solve_lower(False, old, count, c.lower.values, c.lower.stride, B, size, &s.watch)
        syrk(True, count, old, -1, B, size, 1, B + old, size)
    _factor_corner(count, B + old, size, least)
    for i in range(size):
        for j in range(max(i - old, 0), count):
            c.lower.values[i * c.lower.stride + old + j] = B[j * size + i]
    c.size = size
    return spend(&s.watch, <double>size * size * min(count + REPACK_COST, VECTOR_COST * count))


cdef void _factor_corner(
    Py_ssize_t size, double* R, Py_ssize_t ld, const double* least,
) noexcept nogil:
    """Upper Cholesky in place. No pivot falls below `least`, its bound in exact arithmetic."""
    cdef Py_ssize_t i, j
    cdef double pivot
    for i in range(size):
        pivot = R[i * ld + i] = sqrt(max(R[i * ld + i] - dot(i, R + i * ld, R + i * ld), least[i]))
        for j in range(i + 1, size):
            R[j * ld + i] = (R[j * ld + i] - dot(i, R + i * ld, R + j * ld)) / pivot


cdef struct Deletion:
    Cholesky* c
    Py_ssize_t index, parts


cdef int remove(Solver* s, Py_ssize_t index) except -1 nogil:
    """Delete a member's row, and rotate L, and `forward` with it, back to a triangle."""
    cdef Cholesky* c = &s.cholesky
    cdef Py_ssize_t i, ld = c.lower.stride
    cdef double* L = c.lower.values
    cdef double* z = c.forward
    cdef double radius, cos, sin, work = <double>VECTOR_COST * (c.size - index) * (c.size + index)
    cdef Deletion job = Deletion(c, index, parts_for(work, c.size))
    c.size -= 1
    share(&s.watch, _close_row, &job, job.parts, work)
    for i in range(index, c.size):
        cos, sin = L[i * ld + i], L[(i + 1) * ld + i]
        radius = sqrt(cos * cos + sin * sin)
        cos, sin = cos / radius, sin / radius
        rot(c.size - i, L + i * ld + i, L + (i + 1) * ld + i, cos, sin)
        z[i], z[i + 1] = cos * z[i] + sin * z[i + 1], cos * z[i + 1] - sin * z[i]
        c.member[i], c.sign[i] = c.member[i + 1], c.sign[i + 1]
    return 0


cdef int _close_row(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    """Move the rows below the deleted one up."""
    cdef Deletion* job = <Deletion*>given
    cdef Py_ssize_t first, j = part
    cdef double* column
    while j <= job.c.size:
        first, column = max(job.index, j - 1), job.c.lower.values + j * job.c.lower.stride
        copy(job.c.size - first, column + first + 1, column + first)
        j += job.parts
    return 0


cdef int drop_zeros(Solver* s) except -1 nogil:
    """Remove the members whose coefficient is 0, or cut L short if refactoring is cheaper."""
    cdef Cholesky* c = &s.cholesky
    cdef Py_ssize_t i, first = c.size
    cdef double size = c.size, rotations = 0
    for i in range(c.size - 1, -1, -1):
        if s.work.coef[c.member[i]] == 0:
            first, size = i, size - 1
            rotations += 3 * VECTOR_COST * (size - i) * size / 2
    if rotations > (size * size * size - <double>first * first * first) / 2:
        c.size = first
        return 0
    for i in range(c.size - 1, first - 1, -1):
        if s.work.coef[c.member[i]] == 0:
            remove(s, i)
    return spend(&s.watch, rotations)
