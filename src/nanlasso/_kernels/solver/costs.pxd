# The cost model: every choice between two ways to the same solution is made here.
#
# Costs are floating-point operations at the speed of a matrix product, as `Watch` counts them. They
# come from sizes and not from clocks, so results repeat. No choice here can change a certificate.
# The ratios were fitted on bench/solvers.py, and the time is flat around each of them.

from libc.math cimport INFINITY, fabs, sqrt

from ..common.watch cimport SPARSE_COST, VECTOR_COST
from .state cimport DENSE, GRAM, SPARSE, SQUARED, Design, Solver, WorkingSet
from .working_set cimport support_size

cdef extern from *:
    # A column is worth watching when its gradient is within this share of its bound.
    const double NEAR "0.9"
    # A column may leave when its entry is expected below this share of the last newcomer's.
    const double COLD "0.8"
    # A step of descent on the residual reads two columns, and on the Gram matrix only one.
    const double RESIDUAL_STEP "1.25"
    # A set, or a factor, counts as full when this share of it is in use.
    const double FULL "0.9"
    # A set holds about this many columns for each that is active, once the idle have left.
    const double SPARE "1.2"
    # Sweeps that each cut the moves to this share gain nothing from an extrapolation.
    const double BRISK "0.5"
    # A factor serves until the ridge falls to this share of its own: some 10 penalties of a path.
    const double STALE "0.6"
    # A path's working set stops growing at about this many columns for each row.
    const double COLUMNS_PER_ROW "1.3"
    # After a Newton step that gains this share of the null objective, the solution is still far.
    const double LARGE_PROGRESS "1e-3"

cdef enum:
    SWEEPS = 5  # in a cycle of descent, which ends with an extrapolation
    MAX_ENTRANTS = 64  # in a round of the active-set method; more are mostly turned away again
    LEAST_GROWTH = 32  # fewer newcomers would not repay the check that found them
    FORESIGHT = 15  # penalties whose entrants the gradient's trend can tell
    FEW = 24  # with no more columns in use, a solve costs so little that a batch may go past those
    LEAST_STALE = 100  # a smaller factor costs less to make than three more rounds
    MAX_BASIS = 128  # vectors for pure ridge, past which they cost more than the products they save
    DESCENT_REST = 7  # penalties after a loss, over which the problem hardly changes
    STRAY_COST = 16  # steps, to gather a column of row-major X that is past the cap on packed ones
    COLUMN_OVERHEAD = 8  # a visit to a sparse column costs as much as this many more entries
    EXPONENTIAL_COST = 64  # for each row, with the arithmetic around it
    CACHED_GRAM = 1000  # columns; a larger Gram matrix is slower to read than sparse columns are
    HESSIAN_LIFE = 16  # about this many penalties of a path share a frozen Hessian
    NEWTON_VECTORS = 24  # of one value a row, that a likelihood needs besides its batch


# What the steps cost

cdef inline double pass_cost(const Solver* s) noexcept nogil:
    """Of one product with all of X"""
    if s.data.kind == SPARSE:
        return SPARSE_COST * (s.design.start[s.design.p] + <double>COLUMN_OVERHEAD * s.design.p)
    return 2.0 * VECTOR_COST * s.design.n * s.design.p


cdef inline double column_length(const Solver* s) noexcept nogil:
    """That of a dense column which is as slow to read as the set's average one"""
    if s.design.kind != SPARSE:
        return s.design.n
    cdef double length = <double>s.work.entries / max(s.work.size, 1)
    return (length + COLUMN_OVERHEAD) * SPARSE_COST / VECTOR_COST


cdef inline double pair_cost(const Solver* s) noexcept nogil:
    """Of an entry of the Gram matrix. A sparse one sums the shared rows, in short loops."""
    if s.design.kind != SPARSE:
        return s.design.n
    cdef double length = <double>s.work.entries / max(s.work.size, 1)
    return 4 * SPARSE_COST * (1 + length * length / s.design.n)


cdef inline double gram_cost(const Solver* s, double size) noexcept nogil:
    """Of extending the Gram matrix to `size` columns"""
    return pair_cost(s) * max(size * size - <double>s.work.n_gram * s.work.n_gram, 0.0)


cdef inline double cycle_cost(const Solver* s, double active) noexcept nogil:
    """Of sweeps over the active columns, and then the gradient of all in the set"""
    cdef double length = s.work.size if descends_on_gram(s) else RESIDUAL_STEP * column_length(s)
    if s.design.kind == DENSE and s.design.row_stride != 1 and not descends_on_gram(s):
        length *= 1 + STRAY_COST * max(1 - s.work.max_packed / (s.work.size + 1.0), 0.0)
    return 2 * VECTOR_COST * length * (SWEEPS * active + s.work.size)


cdef inline double exact_cost(const Solver* s, double alpha, Py_ssize_t horizon) noexcept nogil:
    return min(columns_cost(s, alpha, horizon), rows_cost(s, alpha))


cdef inline double rows_cost(const Solver* s, double alpha) noexcept nogil:
    """Of an elastic net's n x n form: about three Newton steps. Infinite if ruled out."""
    cdef double n = s.design.n
    if s.l1_ratio == 1 or s.descent_only or s.design.kind != DENSE or alpha <= s.rows.failed:
        return INFINITY
    cdef double active = count_active(s, alpha)
    if n > s.work.max_gram or active < n:
        return INFINITY
    cdef double product = 0 if s.rows.valid else n * n * active / FORESIGHT
    cdef double solve = n * n * min(n / 2, LEAST_STALE)  # see row_hessian.pyx
    return product + 3 * (solve + 2 * VECTOR_COST * n * (s.work.size + active))


cdef inline double columns_cost(const Solver* s, double alpha, Py_ssize_t horizon) noexcept nogil:
    """Of the active-set method, if `horizon` solves share its set-up. Infinite if ruled out."""
    cdef const WorkingSet* w = &s.work
    cdef double active = count_active(s, alpha)
    # Idle columns count against the cap, unless they may leave or the Gram matrix was given.
    if s.descent_only or (active if w.n_gram == w.size or horizon == 1 else w.size) > w.max_gram:
        return INFINITY
    if s.l1_ratio == 1 and s.cholesky.size > FULL * s.design.rank:
        active = min(active, s.design.rank)  # a full factor only exchanges columns
    cdef double held = min(<double>s.cholesky.size, active)
    cdef double size = w.size if horizon > 1 else min(SPARE * active, w.size)
    cdef double rounds = 2 + (active - held) / MAX_ENTRANTS / horizon
    cdef double life = horizon  # the solves that share a factor
    if s.l1_ratio < 1:
        life = min(horizon, 10) if active >= LEAST_STALE else 1
        rounds += 2 * (life > 1)
    if not factor_serves(s, alpha * (1 - s.l1_ratio)):
        held = 0
    cdef double factor = (active**3 - held**3) / 2 / life
    # A round takes the gradient from the Gram matrix, and makes three triangular solves.
    cdef double each_round = VECTOR_COST * active * (2 * size + 3 * active)
    if s.design.kind == SPARSE:
        each_round *= 10  # the matrices leave the cache, where the packed columns stay
    return gram_cost(s, size) / horizon + factor + rounds * each_round


cdef inline bint factor_serves(const Solver* s, double ridge) noexcept nogil:
    cdef double own = s.cholesky.ridge
    return ridge == own or (s.cholesky.size >= LEAST_STALE and STALE * own < ridge < own)


cdef inline bint rows_need_factor(const Solver* s) noexcept nogil:
    """Even a good factor takes a few iterations a solve, so it is kept for four times its cost"""
    cdef double n = s.design.n
    return n < 3 * LEAST_STALE or s.rows.wasted > 2 * n * n * n


cdef inline Py_ssize_t count_active(const Solver* s, double alpha) noexcept nogil:
    """The columns that have a coefficient or ask for one"""
    cdef const WorkingSet* w = &s.work
    cdef Py_ssize_t k, count = 0
    for k in range(w.size):
        count += (w.coef[k] != 0) | (fabs(w.gradient[k]) > alpha * s.l1_ratio * w.factor[k])
    return count


cdef inline bint whole_x_is_quicker(const Solver* s) noexcept nogil:
    """Whether to multiply by all of X, which BLAS reads eight times as fast as panels are loaded"""
    return (
        s.design.direct and s.design.joins == NULL and not s.design.in_place
        and 8 * (s.work.size - s.work.n_packed) > s.design.p
    )


# Which method solves on the working set

cdef inline bint gram_is_shorter(const Solver* s) noexcept nogil:
    if s.design.kind == SPARSE and s.work.size > CACHED_GRAM:
        return False
    return s.design.kind == GRAM or s.work.size < RESIDUAL_STEP * column_length(s)


cdef inline bint descends_on_gram(const Solver* s) noexcept nogil:
    return s.work.n_gram == s.work.size and gram_is_shorter(s)


cdef inline bint gram_repays_descent(
    const Solver* s, double active, Py_ssize_t horizon,
) noexcept nogil:
    """Whether the Gram matrix costs less than the first cycle of each solve that will share it"""
    return (
        s.work.size <= s.work.max_gram and gram_is_shorter(s)
        and gram_cost(s, s.work.size) < horizon * cycle_cost(s, active)
    )


cdef inline bint sweeps_all(const Solver* s, Py_ssize_t movers) noexcept nogil:
    """Whether so few columns rest that to sweep them costs less than a cycle for a latecomer"""
    return s.design.kind != SPARSE and 5 * movers > 4 * s.work.size


cdef inline Py_ssize_t steps_together(const Solver* s) noexcept nogil:
    """How many columns descent may step at once: 0, or eights that fit the second-level cache"""
    cdef const Design* d = &s.design
    cdef bint readable = s.work.n_packed == s.work.size or (d.in_place and d.direct)
    if d.kind != DENSE or not readable or d.n < 700 or d.n * s.work.size < 1000000:
        return 0  # the blocks would be too small for threads, or the whole set is cached
    return 8 * max(6000 // d.n, 1)


cdef inline bint descent_may_win(
    const Solver* s, double alpha, double active, Py_ssize_t horizon, bint rough,
) noexcept nogil:
    """It needs about two cycles for a rough solve, and a little more for a close one"""
    cdef double exact = exact_cost(s, alpha, horizon)
    if s.descent_rests > 0 and not rough:
        return exact == INFINITY
    return exact > (2 if rough else 2.5) * cycle_cost(s, active)


cdef inline bint descent_has_lost(double spent, double ahead, double exact) noexcept nogil:
    """It may spend what the exact method would, and after a quarter of that must be on course"""
    return spent > exact or (spent > exact / 4 and ahead > exact)


cdef inline bint basis_may_win(const Solver* s) noexcept nogil:
    """Whether this is pure ridge on so many columns that a basis is far smaller"""
    return (
        s.l1_ratio == 0 and s.family.kind == SQUARED and s.design.p > MAX_BASIS
        and s.max_iter > MAX_BASIS and not (s.descent_only or s.basis.failed)
    )


cdef inline bint basis_has_lost(
    const Solver* s, double alpha, double spent, Py_ssize_t horizon,
) noexcept nogil:
    """Whether it is full, or one solve has cost twice what the exact method would for them all"""
    return s.basis.size >= s.basis.most or spent > 2 * horizon * exact_cost(s, alpha, horizon)


cdef inline bint gram_repays_basis(const Solver* s) noexcept nogil:
    """Whether the Gram matrix costs less than twice the products so far, which take two passes"""
    return (
        s.work.size <= s.work.max_gram and gram_is_shorter(s)
        and gram_cost(s, s.work.size) < 4 * s.basis.size * pass_cost(s)
    )


cdef inline bint eviction_pays(const Solver* s, double alpha) noexcept nogil:
    """Whether the idle newcomers' part of the Gram matrix costs more than half a check"""
    cdef double idle = gram_cost(s, s.work.size) - gram_cost(s, count_active(s, alpha))
    return s.work.size > s.work.max_gram or (s.may_evict and idle > pass_cost(s) / 2)


# How fast the working set grows

cdef inline Py_ssize_t growth(const Solver* s) noexcept nogil:
    """How many candidates to admit: two thirds of the set, or twice the set if that is full.

    A set near its cap grows by a tenth.
    """
    cdef Py_ssize_t size = s.work.size, room = s.work.max_gram - size
    cdef Py_ssize_t count = 2 * size if support_size(s) > FULL * size else 2 * size // 3
    if room >= 0:
        count = min(count, max(room, size // 10))
    return max(count, <Py_ssize_t>LEAST_GROWTH)


cdef inline Py_ssize_t sure_growth(const Solver* s, Py_ssize_t count) noexcept nogil:
    """How many of the `count` candidates in `s.score` score a third of the best at the start.

    If a tall problem's set has filled up and left those standing, they will enter too, and more
    stages would only add checks.
    """
    cdef Py_ssize_t i, sure = 0
    cdef double best = 0
    if s.family.kind != SQUARED or not support_size(s) > FULL * s.work.size:
        return 0
    for i in range(s.work.size):
        if s.work.factor[i] > 0:
            best = max(best, fabs(s.work.correlation[i]) / s.work.factor[i])
    for i in range(count):
        sure += 3 * s.score[i] > best > 0
    return min(sure, s.design.rank // 4, s.work.max_gram - s.work.size)


cdef inline Py_ssize_t cheap_growth(const Solver* s, bint batch) noexcept nogil:
    """How many newcomers add to the Gram matrix only a fraction of a check's cost.

    That many are admitted even on weak evidence, since a check that fails costs more: for a
    batch, about three passes.
    """
    cdef double size = s.work.size, entries = (3 if batch else 1) * s.design.p
    if s.design.kind == SPARSE:
        entries /= 30  # the columns that enter are far fuller than the average one
    cdef Py_ssize_t count = <Py_ssize_t>(sqrt(size * size + entries) - size)
    if batch and s.family.kind != SQUARED:  # each of whose steps reads the newcomers as well
        count = min(count, 2 + s.design.p // (2 * FORESIGHT))
    return max(min(count, 2 * s.design.rank, s.work.max_gram - s.work.size), 1)


cdef inline bint all_is_cheaper(
    const Solver* s, Py_ssize_t count, Py_ssize_t checks,
) noexcept nogil:
    """Whether the part of the Gram matrix that will not be needed costs less than the checks"""
    cdef double p = s.design.p, size = s.work.size + count, active = support_size(s)
    if basis_may_win(s):
        return True
    if s.family.kind != SQUARED or s.design.kind == SPARSE:
        return False  # each Newton step reads the whole set, and sparse checks are cheap
    if checks == 1 and 2 * s.work.n_gram < size and p < 1.3 * size and p <= s.work.max_packed:
        return True  # descent leads, and a few more columns cost it no more than checking them
    # For each row: two passes, and half an operation a penalty until the anchors spare the rest.
    cdef double check = 2 * p * (2 * VECTOR_COST + min(checks / 2.0, 16 + size))
    # A set that is well used goes on growing as it just did, about once in every dozen penalties.
    cdef double later = min(count, active) * max(checks - 10, 0) / 12
    size = max(size, min(size + later, COLUMNS_PER_ROW * s.design.rank))
    return p <= s.work.max_gram and p * p - size * size <= check


cdef inline bint is_far(const Solver* s) noexcept nogil:
    return s.newton.progress > LARGE_PROGRESS * s.at_zero


cdef inline bint is_unsettled(const Solver* s, Py_ssize_t before) noexcept nogil:
    """Whether a check costs less than a solve, and is likely to fail: the set has just doubled, or
    a likelihood's gradient is still moving.
    """
    if is_far(s) and s.work.size < s.design.p and pass_cost(s) < step_cost(s):
        return True
    return 2 * before < s.work.size < s.design.p < 5 * s.work.size


# How far one step along the path goes

cdef inline double next_level(const Solver* s, double alpha, double score) noexcept nogil:
    """The penalty to solve for next, while columns with |gradient| / factor = `score` wait.

    Where the working set can nearly fit y, a long jump takes in many wrong columns, so the penalty
    comes down by halves. With far more rows than columns, steps would be wasted.
    """
    if s.l1_ratio == 0:
        return alpha
    cdef double crowding = min(<double>s.work.size / s.design.rank, 1.0)
    return max(alpha, crowding * score / s.l1_ratio / 2)


cdef inline Py_ssize_t foreseen(
    const Solver* s, const double* alphas, Py_ssize_t count,
) noexcept nogil:
    """How many penalties lie near enough, within a factor of 3, for the trend to tell entrants"""
    cdef Py_ssize_t size = 1, most = FORESIGHT
    cdef double reach
    if s.family.kind != SQUARED:
        # A batch of m solves pays for one check, and for idle columns and lost solves, as m^2.
        # The trend of a sparse column tells less, so more of its solves are lost.
        reach = (6 if s.data.kind == SPARSE else 10) * sqrt(pass_cost(s) / max(s.solve_work, 1.0))
        most = min(most, 1 + <Py_ssize_t>reach)
    while size < min(count, s.span, most) and alphas[size] >= alphas[0] / 3:
        size += 1
    return size


cdef inline bint may_run_ahead(const Solver* s, double spent) noexcept nogil:
    """Whether a batch that has `spent` this much past the foreseen penalties still risks little"""
    if s.work.size == s.design.p:
        return True
    return support_size(s) <= min(FEW, s.work.size // 2) and spent <= pass_cost(s)


# When a likelihood's Hessian is made again: once the steps it might have spared cost half as much

cdef inline double loss_cost(const Solver* s) noexcept nogil:
    """Of the loss, or its derivatives. Cox's running sums cannot be vectorised."""
    return (4.0 if s.family.joins.size > 0 else 1.0) * EXPONENTIAL_COST * s.design.n


cdef inline double step_cost(const Solver* s) noexcept nogil:
    """Of a Newton step: two products with the set, the passes over rows, and a round or a cycle"""
    cdef double active = support_size(s), size = s.work.size
    cdef double products = 2 * VECTOR_COST * column_length(s) * (size + active) + 6 * loss_cost(s)
    if s.work.n_gram == 0:
        return products + cycle_cost(s, active)
    return products + VECTOR_COST * active * (4 * size + 3 * active)


cdef inline bint should_freeze(const Solver* s, Py_ssize_t step) noexcept nogil:
    cdef double size = s.work.n_gram, held = s.cholesky.size
    # Packed columns are scaled where they lie, but Cox's contrasts are gathered from X again.
    cdef double passes = 6 if s.design.joins == NULL else 40
    cdef double weighing = passes * VECTOR_COST * column_length(s) * s.work.size
    if step > 0 and s.work.n_gram < s.work.size:
        size = held = 0  # the last step did without the Gram matrix, so nothing is lost with it
    return 2 * s.newton.wasted > weighing + pair_cost(s) * size * size + held**3 / 2


cdef inline bint diagonal_is_too_slow(const Solver* s, Py_ssize_t steps) noexcept nogil:
    """Whether Cox's steps on sparse columns have cost more than a few on dense ones would"""
    return (
        s.design.kind == SPARSE and s.family.joins.size > 0 and steps >= 6
        and (steps >= 100 or steps * step_cost(s) > 16.0 * VECTOR_COST * s.design.n * s.work.size)
        and s.work.size <= s.work.max_packed
    )


cdef inline Py_ssize_t model_horizon(const Solver* s, Py_ssize_t penalties) noexcept nogil:
    """The solves that share a model's Gram matrix: about one a penalty"""
    return min(penalties, <Py_ssize_t>HESSIAN_LIFE) if s.may_evict else HESSIAN_LIFE


# How memory is shared

cdef inline void share_memory(Solver* s, double memory) noexcept nogil:
    """Set the caps. The Gram matrix and its factor get up to 65% of the bytes, and packed columns
    what they cannot use.
    """
    cdef double room = memory / sizeof(double), n = s.design.n
    cdef Py_ssize_t side = <Py_ssize_t>sqrt(0.65 * room / 2)
    s.basis.most = min(<Py_ssize_t>(0.25 * room / 2 / s.design.p), <Py_ssize_t>MAX_BASIS)
    if s.family.kind != SQUARED:
        s.max_span = max(min(<Py_ssize_t>(0.1 * room / n / 2), 2 * FORESIGHT), 1)
        room -= (NEWTON_VECTORS + 2 * s.max_span) * n
    room -= 2.0 * min(side, s.design.p) ** 2
    s.work.max_gram, s.work.max_packed = side, <Py_ssize_t>max(room / n, 0.0)
