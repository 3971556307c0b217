import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_gaussian import blanket
from scipy import sparse

from nanlasso import markov_blanket
from nanlasso.covariates import Graph

CHAIN = np.eye(5, k=1) + np.eye(5, k=-1)


def with_stored_zero():
    rows, columns = np.nonzero(CHAIN)
    return sparse.csr_array((np.append(CHAIN[rows, columns], 0), ([*rows, 0], [*columns, 4])))


@pytest.mark.parametrize(
    "adjacency",
    [
        CHAIN.tolist(),
        CHAIN.astype(bool),
        CHAIN.astype(">f4"),
        np.triu(CHAIN),
        np.triu(CHAIN) - np.tril(CHAIN),
        1e-300 * CHAIN + np.eye(5),
        np.ma.masked_array(np.ones((5, 5)), CHAIN == 0),
        with_stored_zero(),
        *(sparse.csr_array(CHAIN).asformat(f) for f in ("csc", "coo", "lil", "dok", "dia", "bsr")),
        sparse.csr_matrix(np.tril(CHAIN)),
    ],
)
def test_every_form_is_the_same_graph(adjacency):
    graph = Graph(adjacency).adjacency
    assert graph.format == "csr"
    assert graph.nnz == 8
    np.testing.assert_array_equal(graph.toarray(), CHAIN)


def test_the_callers_matrix_is_not_changed():
    matrix = with_stored_zero()
    Graph(matrix)
    assert matrix.nnz == 9


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize(
    ("part", "place", "value"),
    [
        ("indices", 0, 10**6),
        ("indices", 3, -1),
        ("indptr", 2, 10**6),
        ("indptr", 2, -5),
        ("indptr", 0, 1),
        ("indptr", 5, 10**6),
        ("indptr", 5, 0),
        ("indptr", 5, -1),
    ],
)
def test_a_malformed_matrix_is_refused(form, part, place, value):
    matrix = sparse.csr_array(CHAIN).asformat(form)
    getattr(matrix, part)[place] = value
    with pytest.raises(ValueError, match="adjacency"):
        Graph(matrix)


@pytest.mark.parametrize(
    "adjacency", [np.ones((2, 3)), np.ones(4), [], CHAIN * np.nan, CHAIN * 1j, "a"]
)
def test_other_things_are_refused(adjacency):
    with pytest.raises((TypeError, ValueError), match="adjacency"):
        Graph(adjacency)


@given(st.integers(1, 30), st.floats(0, 0.4), st.floats(0, 1), st.integers(0, 10**6))
def test_the_blanket_is_the_boundary_of_the_component(p, density, fraction, seed):
    rng = np.random.default_rng(seed)
    edges, observed, node = rng.random((p, p)) < density, rng.random(p) < fraction, rng.integers(p)
    expected = blanket(edges | edges.T, observed, node)
    np.testing.assert_array_equal(markov_blanket(edges, observed, node), expected)


@pytest.mark.parametrize(
    ("observed", "node"),
    [([True] * 4, 0), ([0, 1, 2, 3, 4], 0), ([True] * 5, 5), ([True] * 5, 1.0)],
)
def test_a_bad_mask_or_node_is_refused(observed, node):
    with pytest.raises(ValueError, match=r"observed|node"):
        markov_blanket(CHAIN, observed, node)


def test_malformed_lists_and_diagonals_are_refused():
    lists, diagonals = sparse.lil_array(np.eye(6)), sparse.dia_array(np.ones((6, 6)))
    lists.data[0] = [1.0] * 100_000
    diagonals.offsets = diagonals.offsets[:1]
    for matrix in (lists, diagonals):
        with pytest.raises(ValueError, match="not a valid matrix"):
            Graph(matrix)


def test_an_adjacency_edited_on_the_model_is_read_again():
    X, model = np.random.default_rng(0).standard_normal((20, 6)), Graph(np.eye(6, k=1))
    model.adjacency = np.eye(6, k=2)
    assert model.fit(X).adjacency.nnz == 8
    model.adjacency.indices[0] = 10**8
    with pytest.raises(ValueError, match="not a valid matrix"):
        model.fit(X)
