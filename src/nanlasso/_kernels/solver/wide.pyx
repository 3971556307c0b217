"""The elastic net with more active columns than rows, by Newton's method on its n x n dual.

With l = alpha l1_ratio factor, m = alpha (1 - l1_ratio) factor and g = A'u, the dual minimises

    |u|^2 / 2 - b'u + sum(m coef^2) / 2,    where coef = soft(g, l) / m

whose slope is u - b + A coef and whose Hessian is I + A_S diag(1 / m) A_S', over the active columns
(Li, Sun and Toh, 2018). A column without a penalty gets a faint ridge about its
last value, which vanishes as the steps settle.
"""

from libc.math cimport INFINITY, copysign, fabs, log, sqrt

from ..common.blas cimport axpy, dot, syrk
from ..common.buffer cimport copy, fill, reserve
from ..common.watch cimport VECTOR_COST, spend
from .dense_set cimport pack
from .design cimport load
from .gap cimport duality_gap
from .products cimport correlate_set, residual
from .row_hessian cimport solve_hessian
from .state cimport Rows, Solver, WorkingSet

cdef enum:
    MAX_STEPS = 40  # past these the ridge is too faint for this form
    BLOCK = 128

# A free column's ridge, as a share of a penalised one's of the same norm.
cdef double FAINT = 1e-6


cdef double solve_by_rows(Solver* s, double alpha, double target) except -1 nogil:
    """Return a gap of at most `target`; or else infinity, with the working set as it was."""
    cdef WorkingSet* w = &s.work
    cdef Py_ssize_t n = s.design.n, size = w.size
    cdef double* u = reserve(&s.iterates, 3 * n + 6 * size)
    cdef double* r = u + n
    cdef double* move = r + n
    cdef double* g = move + n
    cdef double* change = g + size
    cdef double* ridge = change + size  # and after it, the faint ridges' centres
    cdef double* saved = ridge + 2 * size
    cdef double gap, length
    cdef Py_ssize_t i, changes
    copy(size, w.coef, saved)
    copy(size, w.gradient, saved + size)
    copy(size, w.coef, ridge + size)
    pack(s)
    _start(s, alpha, u, ridge)
    correlate_set(s, u, g)
    for step in range(MAX_STEPS):
        changes = _set_coefs(s, alpha, g, ridge)
        residual(s, w.coef, r)
        if changes == 0 and (step > 0 or target == INFINITY):
            correlate_set(s, r, w.gradient)
            gap = duality_gap(s, alpha)
            if gap <= target:
                _remember(&s.rows, n, alpha, u)
                return gap
        if step > 0 and _recentre(w, ridge + size):
            _set_coefs(s, alpha, g, ridge)
            residual(s, w.coef, r)
        if changes > 0 or step == 0:
            _update_product(s, ridge)
        for i in range(n):
            move[i] = r[i] - u[i]
        if not solve_hessian(s, 1 / (alpha * (1 - s.l1_ratio)), move):
            break
        correlate_set(s, move, change)
        length = _step_length(s, alpha, u, move, g, change, ridge)
        axpy(n, length, move, u)
        axpy(size, length, change, g)
        s.n_iter += 1
    s.rows.failed = alpha
    copy(size, saved, w.coef)
    copy(size, saved + size, w.gradient)
    return INFINITY


cdef int _start(Solver* s, double alpha, double* u, double* ridge) except -1 nogil:
    """Set `ridge` to each m / (alpha (1 - l1_ratio)), and follow u / alpha from the last solves."""
    cdef WorkingSet* w = &s.work
    cdef Rows* k = &s.rows
    cdef Py_ssize_t i, n = s.design.n
    cdef double faint = INFINITY, reach = 0
    if not k.valid:
        k.product = reserve(&k.memory, 2 * n * n + 2 * n + s.design.p)
        k.factor, k.last = k.product + n * n, k.product + 2 * n * n
        k.earlier, k.weight = k.last + n, k.last + 2 * n
        fill(k.memory.capacity, 0, k.product)
        k.valid, k.alpha, k.earlier_alpha, k.wasted = True, 0, 0, INFINITY
    for i in range(w.size):
        if w.factor[i] > 0 and w.norm[i] > 0:
            faint = min(faint, FAINT * w.factor[i] / (w.norm[i] * w.norm[i]))
    for i in range(w.size):
        ridge[i] = w.factor[i] if w.factor[i] > 0 or w.norm[i] == 0 else faint * w.norm[i] ** 2
    if k.alpha == 0:
        return residual(s, w.coef, u)
    if k.earlier_alpha > k.alpha > alpha:
        reach = min(log(alpha / k.alpha) / log(k.alpha / k.earlier_alpha), 1.0)
    for i in range(n):
        u[i] = alpha * (k.last[i] + reach * (k.last[i] - k.earlier[i]))
    return 0


cdef bint _recentre(const WorkingSet* w, double* centres) noexcept nogil:
    """Says whether there are any faint ridges."""
    cdef Py_ssize_t k
    copy(w.size, w.coef, centres)
    for k in range(w.size):
        if w.factor[k] == 0:
            return True
    return False


cdef void _remember(Rows* k, Py_ssize_t n, double alpha, const double* u) noexcept nogil:
    if alpha != k.alpha:
        copy(n, k.last, k.earlier)
        k.alpha, k.earlier_alpha = alpha, k.alpha
    fill(n, 0, k.last)
    axpy(n, 1 / alpha, u, k.last)


cdef inline double _coef(
    const Solver* s, Py_ssize_t k, double alpha, double g, const double* ridge,
) noexcept nogil:
    cdef double excess = fabs(g) - alpha * s.l1_ratio * s.work.factor[k]
    cdef double centre = ridge[s.work.size + k] if s.work.factor[k] == 0 else 0
    if excess <= 0 or s.work.norm[k] == 0:
        return centre
    return centre + copysign(excess, g) / (alpha * (1 - s.l1_ratio) * ridge[k])


cdef inline double _weight(const Solver* s, Py_ssize_t k, const double* ridge) noexcept nogil:
    """That of column k in A_S diag(1 / ridge) A_S'"""
    cdef bint active = s.work.coef[k] != 0 or s.work.factor[k] == 0
    return 1 / ridge[k] if active and s.work.norm[k] > 0 else 0


cdef Py_ssize_t _set_coefs(
    Solver* s, double alpha, const double* g, const double* ridge,
) noexcept nogil:
    """Returns how many columns the Hessian has wrong."""
    cdef Py_ssize_t k, changes = 0
    for k in range(s.work.size):
        s.work.coef[k] = _coef(s, k, alpha, g[k], ridge)
        changes += _weight(s, k, ridge) != s.rows.weight[s.work.column[k]]
    return changes


cdef int _update_product(Solver* s, const double* ridge) except -1 nogil:
    """Bring A_S diag(1 / ridge) A_S' up to date."""
    cdef Rows* k = &s.rows
    cdef Py_ssize_t i, j
    for j in range(s.design.p):
        i = s.work.position[j]
        s.spare[j] = (0 if i < 0 else _weight(s, i, ridge)) - k.weight[j]
    _add_columns(s, ridge, 1)
    return _add_columns(s, ridge, -1)


cdef int _add_columns(Solver* s, const double* ridge, double sign) except -1 nogil:
    """product += spare_j A_j A_j', for each spare_j of this sign"""
    cdef Py_ssize_t c, i, j, count = 0, n = s.design.n
    cdef Py_ssize_t columns[BLOCK]
    cdef double* A = reserve(&s.work.panel, n * BLOCK)
    cdef double root
    for j in range(s.design.p):
        columns[count] = j
        count += sign * s.spare[j] > 0
        if count == BLOCK or (count > 0 and j == s.design.p - 1):
            load(&s.design, 0, n, columns, count, A)
            for c in range(count):
                root = sqrt(fabs(s.spare[columns[c]]))
                for i in range(n):
                    A[c * n + i] *= root
            syrk(False, n, count, sign, A, n, 1, s.rows.product, n)
            for c in range(count):
                i = s.work.position[columns[c]]
                s.rows.weight[columns[c]] = 0 if i < 0 else _weight(s, i, ridge)
            spend(&s.watch, <double>n * count * (n + 8 * VECTOR_COST))
            count = 0
    return 0


cdef double _step_length(
    const Solver* s, double alpha, const double* u, const double* move, const double* g,
    const double* change, const double* ridge,
) noexcept nogil:
    """1, or less where the objective's slope along the move has turned up by then"""
    cdef Py_ssize_t k, n = s.design.n
    cdef double base = dot(n, move, u) - dot(n, move, s.design.response)
    cdef double square = dot(n, move, move), length = 0, first = 0, slope
    for _ in range(MAX_STEPS):
        slope = base + length * square
        for k in range(s.work.size):
            slope += change[k] * _coef(s, k, alpha, g[k] + length * change[k], ridge)
        if length == 0:
            first, length = slope, 1
        elif slope <= -first / 4 or not first < 0:
            break
        else:
            length *= max(first / (first - slope), 0.2)
    return length
