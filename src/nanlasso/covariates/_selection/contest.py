"""`Auto`'s policy: which models are tried, and which is kept.

Models are fitted without some observed entries, and scored on those by Huber's loss. An error is
the root of that loss, as a fraction of mean fill's, so 1 - error^2 is the share that is explained.

1. Two pilots estimate the error of imputing from one partner column, and from the next columns.
2. `Factor` is tried, and `Dense` unless it is costly and the structure is not broad.
3. `AR1` and `Graph` are tried if their pilots come near the best error so far. `Graph` is not
   if a chain leaves nothing to explain, and `AR1` is not if `Graph` beats its pilot.
4. The lowest error wins, and in a near tie the simpler model. It must clearly beat mean fill.
5. It is averaged with a second model if that clearly helps (Bates and Granger 1969).
"""

from .._ar1 import AR1
from .._graph import Graph
from .._training.dense import DenseEM, suits_em
from .._training.dense_sweeps import DenseSweeps
from .._training.factor import FactorTrainer
from .._training.sample import Training
from .entries import Entry, average, best_share, in_order, mean_fill, trained
from .innovations import chain_suffices
from .pilots import chain_error, neighbour_correlation, partner_error

#: A more elaborate model must lower the error by this share, which 5,000 entries can just resolve.
BETTER = 0.004
#: An average takes twice as long to impute with, so it must lower the error by this share.
BETTER_AVERAGED = 0.01
#: The standard errors by which a model must beat mean fill, and by which a gain is clear.
LIKELY, CLEAR = 1.0, 2.0
#: With k observed entries for each coefficient, `Dense` errs by 1 / (2 k) more than the truth.
#: Nothing else is tried past the first k, or past the second if that would take seconds.
AMPLE, COSTLY_EM = (100, 20), 5e7
#: Below this much arithmetic in a cross product, `Dense` takes milliseconds and is always tried.
#: Above the next it takes seconds, and needs better prospects.
CHEAP_DENSE, COSTLY_DENSE = 3e8, 2e9
#: `Dense` gains on structure that is broad: a few factors must explain this share of what one
#: partner column does, or the second share if it is costly.
BROAD = 0.4, 0.9
#: A graph does up to a quarter better than one partner. It is learned if that comes within this
#: factor of the best error, and explains the next share of what the best does.
NEAR, NEAR_SHARE = 1.2, 0.3
#: `AR1` is tried if the next columns explain the first share of what the best model does, and more
#: than one partner. If it reaches the second, a graph may follow that structure further.
ORDERED, LOCAL = 0.4, 0.9
#: From fewer rows than this, such a graph gains nothing on the chain.
LOCAL_ROWS = 100
#: Learning a graph compares all pairs of columns.
MOST_GRAPH_COLUMNS = 30_000


def choose(training: Training) -> Entry:
    """The entry that `Auto` keeps."""
    best = baseline = mean_fill(training)
    if not training.truth.any():
        return best
    entries, general = _entries(training)
    for entry in entries:
        better = entry.error < (1 - BETTER) * best.error
        if better and training.advantage(entry.imputed, baseline.imputed) > LIKELY:
            best = entry

    if training.informative and general and general is not best:
        # Hidden entries lie where their columns are observed, so a model can fit them and yet
        # extrapolate wrongly to the missing ones. `Dense`, which assumes least, is the hedge.
        close = training.advantage(best.imputed, general.imputed) < CLEAR
        if close and training.entries_per_column > training.p:
            return average(training, best, general, 0.5)
    if best is baseline:
        return best
    averages = [
        average(training, best, entry, best_share(training, best, entry)) for entry in entries
    ]
    mixed = min(averages, key=lambda entry: entry.error)
    better = mixed.error < (1 - BETTER_AVERAGED) * best.error
    return mixed if better and training.advantage(mixed.imputed, best.imputed) > LIKELY else best


def _entries(training: Training) -> tuple[list[Entry], Entry | None]:
    """The models that are worth trying, the simplest first, and that of `Dense` by EM, if any."""
    general = None
    if suits_em(training):
        dense = DenseEM(training)
        dense.search()
        general = trained(dense)
        if training.entries_per_column > AMPLE[training.n * training.p**2 > COSTLY_EM] * training.p:
            # A chain is no more accurate here, but imputes a long table sooner.
            chain = chain_error(neighbour_correlation(training.visible, training.columns))
            if training.informative or chain >= general.error:
                return [general], general
            return [in_order(training, AR1(), training.in_given_order()), general], general
    partner = partner_error(training.visible, training.rate)
    broad = _broad_entries(training, general, partner)
    return _sparse_entries(training, partner, broad) + broad, general


def _broad_entries(training: Training, dense: Entry | None, partner: float) -> list[Entry]:
    """`Factor` and `Dense`. A short run of `Factor` is the start of the sweeps for `Dense`."""
    factor = FactorTrainer(training)
    factor.converge(max_sweeps=2)
    if not dense and _dense_is_promising(factor, partner):
        sweeps = DenseSweeps(training, factor)
        sweeps.search(rival=partner)
        dense = trained(sweeps)
        if factor.prospect > (1 + BETTER) * min(partner, dense.error):
            return [dense]
        factor.resume(sweeps)
    factor.converge(rival=(1 + BETTER) * min(partner, dense.error if dense else 1))
    return [trained(factor)] * (factor.rank > 0) + ([dense] if dense else [])


def _dense_is_promising(factor: FactorTrainer, partner: float) -> bool:
    """Not if the factors have stopped growing in number: they then hold all that is broad."""
    n, p = factor.rows.shape
    work = n * p * min(n, p)
    if work < CHEAP_DENSE:
        return True
    if not factor.growing and p > n / 4:
        return False
    return factor.error() < 1 - BETTER and _explains(
        factor.error(), BROAD[work > COSTLY_DENSE], partner
    )


def _sparse_entries(training: Training, partner: float, broad: list[Entry]) -> list[Entry]:
    """`AR1` and `Graph`."""
    rival = min([1.0, *(entry.error for entry in broad)])
    phi = neighbour_correlation(training.visible, training.columns)
    chain = chain_error(phi)
    ordered = chain < 1 - BETTER and _explains(chain, ORDERED, rival) and chain < partner
    near = partner < min(NEAR * rival, 1 - BETTER) and _explains(partner, NEAR_SHARE, rival)
    if not (ordered or near):
        return []
    table = training.in_given_order()

    def graph() -> list[Entry]:
        needless = ordered and chain_suffices(table, phi, BETTER)
        skipped = needless or training.p > MOST_GRAPH_COLUMNS
        return [] if skipped else [in_order(training, Graph(), table)]

    graphs = graph() if near else []
    if not ordered or any(entry.error < chain for entry in graphs):
        return graphs
    entry = in_order(training, AR1(), table)
    if not near and training.n >= LOCAL_ROWS and _explains(entry.error, LOCAL, rival):
        graphs = graph()
    return [entry, *graphs]


def _explains(error: float, share: float, rival: float) -> bool:
    """Whether a model explains this share of the variance that its rival does."""
    return 1 - error**2 > share * (1 - rival**2)
