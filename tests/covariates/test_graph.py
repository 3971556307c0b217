import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_gaussian import error, with_gaps

from nanlasso import simulate
from nanlasso.covariates import AR1, Gaussian, Graph

MODELS = {
    "ar1": lambda p: AR1(),
    "band": lambda p: Graph(bandwidth=2),
    "learned": lambda p: Graph(),
    "ring": lambda p: Graph(np.roll(np.eye(p), 1, axis=0)),
    "plugin": lambda p: Graph(np.ones((p, p)), estimator="plugin"),
}


def excess(model, design, n, fraction, *, shift=0.0, shuffle=False):
    """The model's error over that of the true parameters."""
    X = design.sample(n) + shift
    gappy = with_gaps(X, fraction)
    best = error(Gaussian(precision=design.precision, mean=shift).impute(gappy), X, gappy)
    if shuffle:
        order = np.random.default_rng(1).permutation(X.shape[1])
        X, gappy = X[:, order], gappy[:, order]
    return error(model.fit(gappy).impute(gappy), X, gappy) / best


@pytest.mark.parametrize(
    ("design", "n", "fraction", "shift"),
    [
        (simulate.grid(12), 300, 0.5, 0),
        (simulate.hub(150), 100, 0.8, 0),
        (simulate.hub(150, 0.25), 100, 0.8, 0),
        (simulate.ar1(100, 0.6), 300, 0.7, 10),
        (simulate.grid(12), 1000, 0.2, 0),
    ],
)
def test_a_given_graph_is_near_the_true_parameters(design, n, fraction, shift):
    assert excess(Graph(design.adjacency), design, n, fraction, shift=shift) < 1.04


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    "design",
    [simulate.ar1(500, 0.9), simulate.banded(500), simulate.banded(500, 0.5), simulate.grid(22)],
)
def test_a_learned_graph_is_near_the_true_parameters(design, shuffle):
    assert excess(Graph(), design, 1000, 0.7, shuffle=shuffle) < 1.03


def test_the_learned_graph_holds_the_true_chain():
    design = simulate.ar1(200, 0.8)
    order = np.random.default_rng(0).permutation(200)
    graph = Graph().fit(with_gaps(design.sample(1000), 0.7)[:, order]).adjacency
    chain = design.adjacency[order][:, order]
    assert graph.multiply(chain).nnz == chain.nnz > 0.6 * graph.nnz


def test_a_second_fit_learns_afresh_and_independent_columns_get_no_edges():
    model = Graph().fit(simulate.ar1(20).sample(100))
    assert model.fit(with_gaps(simulate.independent(500).sample(1000), 0.7)).adjacency.nnz <= 6


def test_complete_data_on_a_chordal_graph_gives_the_maximum_likelihood():
    design = simulate.banded(12, 0.5, width=2)
    order = np.random.default_rng(0).permutation(12)
    X, graph = design.sample(8000)[:, order], design.adjacency[order][:, order].toarray()
    estimate = Graph(graph)._estimate(X)
    K = estimate.law.precision_times(np.eye(12))
    pattern = graph | np.eye(12, dtype=bool)
    assert not K[~pattern].any()
    np.testing.assert_allclose(np.linalg.inv(K)[pattern], np.corrcoef(X.T)[pattern], atol=3e-3)


@pytest.mark.parametrize("column", [0, 1, 2])
def test_gaps_that_depend_on_a_neighbour_leave_no_bias(column):
    X = simulate.ar1(3, 0.7).sample(8000)
    gappy = X.copy()
    gappy[X[:, abs(column - 1)] > 0.5 * X.std(), column] = np.nan
    filled = Graph(bandwidth=1).fit(gappy).impute(gappy)
    assert abs(np.mean((filled - X)[np.isnan(gappy)])) < 0.1 * X.std()


def test_collinear_columns_are_recovered():
    a, b, c = np.random.default_rng(0).standard_normal((3, 500))
    X = np.column_stack([a, a, -2 * a, b, a + b, c, c])
    gappy = with_gaps(X, 0.8)
    one_gap = np.where(np.isnan(gappy).sum(axis=1, keepdims=True) == 1, gappy, X)
    assert error(Graph().fit(gappy).impute(one_gap), X, one_gap) < 0.03


@pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")
def test_an_empty_node_passes_dependence_on():
    design = simulate.ar1(3, 0.9)
    X = design.sample(2000)
    gappy = with_gaps(X, [0.7, 0, 1])
    filled = Graph(design.adjacency).fit(gappy).impute(gappy)
    assert error(filled[:, :1], X[:, :1], gappy[:, :1]) < 0.62
    assert np.isnan(filled[:, 1]).all()


@pytest.mark.parametrize("name", ["ar1", "band", "learned"])
@pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")
def test_idle_columns_change_nothing(name):
    X = with_gaps(simulate.ar1(30).sample(150), 0.7)
    padded = np.insert(X, [0, 10, 30], [np.nan, 0.1, np.nan], axis=1)
    padded[0, -1] = 7
    plain, result = (MODELS[name](30).fit(table).impute(table) for table in (X, padded))
    np.testing.assert_allclose(np.delete(result, [0, 11, 32], axis=1), plain, atol=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_row_order_units_and_threads_change_nothing(name):
    rng = np.random.default_rng(0)
    X = with_gaps(simulate.ar1(30).sample(150), 0.7)
    rows, scale = rng.permutation(150), 10 ** rng.uniform(-8, 8, 30)
    moved = (X[rows] + 100) * scale
    expected = MODELS[name](30).fit(X, n_threads=1).impute(X)[rows]
    result = MODELS[name](30).fit(moved, n_threads=3).impute(moved) / scale - 100
    np.testing.assert_allclose(result, expected, atol=1e-5)


@pytest.mark.parametrize("learned", [False, True])
def test_column_order_changes_nothing(learned):
    design = simulate.grid(6)
    X = with_gaps(design.sample(300), 0.7)
    results = []
    for order in np.random.default_rng(0).permuted(np.tile(np.arange(36), (2, 1)), axis=1):
        model = Graph(None if learned else design.adjacency[order][:, order])
        results.append(model.fit(X[:, order]).impute(X[:, order])[:, np.argsort(order)])
    np.testing.assert_allclose(*results, atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=20)
@given(st.integers(1, 30), st.integers(1, 25), st.floats(0, 1), st.integers(0, 10**6))
@pytest.mark.filterwarnings("ignore::nanlasso.DataWarning")
def test_degenerate_tables_get_plausible_values(name, n, p, fraction, seed):
    rng = np.random.default_rng(seed)
    X = with_gaps(rng.integers(3, size=(n, 4))[:, rng.integers(4, size=p)], fraction, seed)
    model = MODELS[name](p).fit(X)
    filled, observed = model.impute(X), ~np.isnan(X)
    np.testing.assert_array_equal(filled[observed], X[observed])
    assert np.abs(filled - 1)[:, observed.any(axis=0)].max(initial=0) < 10
    assert np.isfinite(model.conditional_std(X)).all()
    np.testing.assert_array_equal(model.impute(X[0]), filled[0])


def test_wide_data_needs_no_square_array():
    X = with_gaps(simulate.ar1(6000, 0.9).sample(100), 0.8)
    tracemalloc.start()
    model = Graph().fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 6000**2
    assert model.adjacency.diagonal(1).mean() > 0.99


def test_genotypes_are_imputed_well(data_folder):
    X = np.load(data_folder / "mice_snp.npz")["X"][:500, :300].astype(float)
    gappy = with_gaps(X, 0.7)
    assert error(Graph().fit(gappy).impute(gappy), X, gappy) < 0.22


@pytest.mark.parametrize(
    "arguments",
    [
        {"estimator": "mle"},
        {"estimator": "plugin"},
        {"bandwidth": -1},
        {"bandwidth": 1.5},
        {"bandwidth": 1, "adjacency": np.eye(2)},
    ],
)
def test_bad_settings_are_refused(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        Graph(**arguments)


def test_a_graph_of_the_wrong_size_is_refused():
    with pytest.raises(ValueError, match="4 columns"):
        Graph(np.eye(3)).fit(np.ones((5, 4)))


def test_a_band_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="limit"):
        Graph(bandwidth=10**9).fit(np.eye(2, 50_000) + np.arange(2)[:, None] * 3)
