"""One sweep of coordinate descent over the chosen columns, for each way of holding them."""

from libc.math cimport copysign, fabs

from ..common.blas cimport axpy, dot
from ..common.buffer cimport fill
from ..common.narrow cimport eight_dots
from ..common.watch cimport SPARSE_COST, VECTOR_COST, boundary, parts_for, share, spend
from .blocked cimport subtract_columns
from .costs cimport COLUMN_OVERHEAD, RESIDUAL_STEP
from .products cimport column_at, step_and_dot
from .sparse cimport stored_dot, subtract_stored
from .state cimport SPARSE, Column, Solver, WorkingSet

cdef extern from "vector.h" nogil:
    void subtract_four(Py_ssize_t n, const double* a, const double** x, double* y)

# Columns step at once while |sum of their moves|^2 is within this share of the sum of the squares,
# which it would equal if they were orthogonal. Below 1, the objective falls.
cdef double OVERLAP = 0.6


cdef enum:
    GRAM_BLOCK = 32
    MAX_PARTS = 8


cdef struct Block:
    # The steps of one block of columns, and the gradients of the next, in parts by rows.
    Descent* descent
    Py_ssize_t parts, n_last, n_next
    const double* last[MAX_BLOCK]
    const double* next[MAX_BLOCK]
    double step[MAX_BLOCK]
    double shift  # sum(step mean)
    double square[MAX_PARTS]  # of the residual's move
    double dots[MAX_PARTS][MAX_BLOCK]


cdef int sweep(Solver* s, Descent* d, double* moves) except -1 nogil:
    if d.on_gram:
        return _sweep_gram(s, d, moves)
    if s.design.kind == SPARSE:
        return _sweep_sparse(s, d, moves)
    return _sweep_singly(s, d, _sweep_together(s, d, moves) if d.together else 0, moves)


cdef int _sweep_gram(Solver* s, Descent* d, double* moves) except -1 nogil:
    """Each step mends the gradient within its block. One product then mends all the rest."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t i, j, k, end, low, first = 0
    cdef const Py_ssize_t* chosen = s.chosen
    cdef const double* gram
    cdef double* steps = s.score
    cdef double gradient[GRAM_BLOCK]
    while first < d.count:
        end, low = min(first + GRAM_BLOCK, d.count), chosen[first]
        fill(chosen[end - 1] + 1 - low, 0, steps + low)
        for i in range(first, end):
            gradient[i - first] = d.state[chosen[i]]
        for i in range(first, end):
            k = chosen[i]
            steps[k] = _minimise(s, d, k, gradient[i - first])
            gram, moves[i] = w.gram.values + k * w.gram.stride, steps[k] * w.norm[k]
            for j in range(i + 1, end if steps[k] else 0):
                gradient[j - first] -= steps[k] * gram[chosen[j]]
        subtract_columns(d.length, chosen[end - 1] + 1 - low, w.gram.values + low * w.gram.stride,
                         w.gram.stride, steps + low, d.state, &s.watch)
        first = end
    return 0


cdef int _sweep_singly(Solver* s, Descent* d, Py_ssize_t first, double* moves) except -1 nogil:
    """Each step waits for the next column's product, to share its loop."""
    cdef Py_ssize_t i, k
    cdef double step = 0
    cdef Column x, last
    for i in range(first, d.count):
        k = s.chosen[i]
        x = column_at(s, k, i % 2)
        step = _minimise(s, d, k, step_and_dot(d.length, step, last if step else x, x, d.state))
        last, moves[i] = x, step * s.work.norm[k]
        spend(&s.watch, 2 * RESIDUAL_STEP * VECTOR_COST * d.length)
    if step != 0:
        step_and_dot(d.length, step, last, last, d.state)
    return 0


cdef Py_ssize_t _sweep_together(Solver* s, Descent* d, double* moves) except -1 nogil:
    """Step a block of columns from one residual, as in Shotgun (Bradley et al., 2011).

    Returns how many columns were swept. A block whose steps overlap is undone, and is the last.
    """
    cdef WorkingSet* w = &s.work
    cdef double work = 2 * RESIDUAL_STEP * VECTOR_COST * d.length * d.together, apart = 0
    cdef double former[MAX_BLOCK]
    cdef Py_ssize_t i, k, first = 0
    cdef Column x
    cdef Block b
    b.descent, b.parts, b.n_last, b.shift = d, parts_for(work, MAX_PARTS), 0, 0
    while True:
        b.n_next = min(d.together, (d.count - first) // 8 * 8)
        for i in range(b.n_next):
            b.next[i] = column_at(s, s.chosen[first + i], 0).values
        share(&s.watch, _step_block, &b, b.parts, work)
        spend(&s.watch, work)
        if apart > 0 and fabs(_total(b.square, b.parts, 1) - apart) > OVERLAP * apart:
            axpy(d.length, -1, d.trial, d.state)
            first, d.together = first - b.n_last, 0
            for i in range(b.n_last):
                w.coef[s.chosen[first + i]] = former[i]
            return first
        if b.n_next == 0:
            return first
        apart = b.shift = 0
        for i in range(b.n_next):
            k = s.chosen[first + i]
            x, former[i] = column_at(s, k, 0), w.coef[k]
            b.step[i] = _minimise(s, d, k, x.scale * _total(&b.dots[0][i], b.parts, MAX_BLOCK))
            moves[first + i] = b.step[i] * w.norm[k]
            apart += moves[first + i] ** 2
            b.last[i], b.step[i] = x.values, b.step[i] * x.scale
            b.shift += b.step[i] * x.mean
        b.n_last, first = b.n_next, first + b.n_next


cdef int _step_block(void* given, Py_ssize_t part, void* watch) except -1 nogil:
    """trial = -A_last step; state += trial; dots = A_next'state, for a state that sums to 0"""
    cdef Block* b = <Block*>given
    cdef Py_ssize_t i, j, row = boundary(b.descent.length, part, b.parts)
    cdef Py_ssize_t n = boundary(b.descent.length, part + 1, b.parts) - row
    cdef double* move = b.descent.trial + row
    cdef double* r = b.descent.state + row
    cdef const double* x[8]
    fill(n, b.shift, move)
    for i in range(0, b.n_last, 4):
        for j in range(4):
            x[j] = b.last[i + j] + row
        subtract_four(n, b.step + i, x, move)
    b.square[part] = dot(n, move, move)
    axpy(n, 1, move, r)
    for i in range(0, b.n_next, 8):
        for j in range(8):
            x[j] = b.next[i + j] + row
        eight_dots(n, x, r, &b.dots[part][i])
    return 0


cdef inline double _total(const double* sums, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(count):
        total += sums[i * stride]
    return total


cdef int _sweep_sparse(Solver* s, Descent* d, double* moves) except -1 nogil:
    """Until the sweep ends, the residual is state + shift root."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t i, k
    cdef double step, shift = 0, entries = 0
    for i in range(d.count):
        k = s.chosen[i]
        step = _minimise(s, d, k, stored_dot(w, k, d.state) + shift * s.design.weight * w.shift[k])
        if step != 0:
            subtract_stored(w, k, step, d.state)
            shift += step * w.shift[k]
        moves[i] = step * w.norm[k]
        entries += w.start[k + 1] - w.start[k] + COLUMN_OVERHEAD
    axpy(d.length, shift, s.design.root, d.state)
    return spend(&s.watch, 2 * SPARSE_COST * entries + 2.0 * VECTOR_COST * d.length)


cdef inline double _minimise(Solver* s, const Descent* d, Py_ssize_t k, double g) noexcept nogil:
    """coef_k = soft(g + |A_k|^2 coef_k, l1 factor_k) / (|A_k|^2 + l2 factor_k), and its change"""
    cdef WorkingSet* w = &s.work
    cdef double l1 = d.alpha * s.l1_ratio * w.factor[k], l2 = d.alpha * w.factor[k] - l1
    cdef double old = w.coef[k], square = w.norm[k] * w.norm[k], partial = square * old + g
    w.coef[k] = copysign(max(fabs(partial) - l1, 0.0), partial) / (square + l2)
    return w.coef[k] - old
