import dataclasses
import itertools
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal

import nanlasso
from nanlasso import covariates, plot, simulate

# As mathematics, the second name would not parse. A legend would drop the third.
NAMES = ["a<b", r"$\nope_$", "_z", *"defgh"]
DESIGN = simulate.ar1(8, 0.5)
PROBLEM = simulate.regression(200, DESIGN, sparsity=3)
X = pd.DataFrame(PROBLEM.X, columns=NAMES)


@pytest.fixture(autouse=True)
def figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def fit():
    return nanlasso.fit(X, PROBLEM.y, covariates=covariates.Graph(DESIGN.adjacency))


def rendered_text(ax):
    ax.figure.canvas.draw()
    return {text.get_text() for text in ax.findobj(Text)}


def test_path_draws_standardised_coefficients(fit):
    ax = plt.subplots()[1]
    assert plot.path(fit, ax) is ax
    assert set(NAMES[:3]) <= rendered_text(ax)
    largest = NAMES.index(fit.table()["column"][0])
    assert_allclose(ax.lines[1].get_ydata(), fit.path.coefs[:, largest] * fit.scales[largest])


def test_path_of_the_solver_alone():
    result = nanlasso.lasso_path(PROBLEM.complete, PROBLEM.y)
    assert {"x0", "x1", "x2"} <= rendered_text(plot.path(result, n_labels=3))


def test_cv_marks_both_rules(fit):
    curve, first, second = plot.cv(fit).lines
    assert_array_equal(curve.get_ydata(), fit.cv.mean)
    assert (first.get_xdata()[0], second.get_xdata()[0]) == (fit.cv.alpha_min, fit.cv.alpha_1se)


def test_missingness_takes_columns_that_no_model_could():
    table = X.assign(id=[f"P{i}" for i in range(200)], day=pd.NaT)
    ax = plot.missingness(table, sort=False)
    assert set(table.columns) <= rendered_text(ax)
    assert_array_equal(ax.images[0].get_array(), table.isna())
    drawn = plot.missingness(table).images[0].get_array()
    assert_array_equal(drawn.sum(axis=0), np.sort(table.isna().sum())[::-1])


def test_missingness_averages_a_large_table():
    large = simulate.regression(3000, 2000, observed_fraction=0.7).X
    drawn = plot.missingness(large).images[0].get_array()
    assert drawn.shape == (plot.MAX_CELLS, plot.MAX_CELLS)
    assert drawn.mean() == pytest.approx(np.isnan(large).mean())


def test_graph_joins_the_neighbours(fit):
    ax = plot.graph(fit)
    assert set(NAMES) <= rendered_text(ax)
    points = ax.collections[1].get_offsets()
    ends = np.array([arc[[0, -1]] for arc in ax.collections[0].get_segments()])
    assert_allclose(ends, np.stack([points[:-1], points[1:]], axis=1), atol=1e-12)


def test_a_crowded_graph_keeps_its_strongest_edges():
    with_a_constant = np.insert(PROBLEM.complete, 0, 1, axis=1)
    ax = plot.graph(covariates.Graph(np.ones((9, 9))).fit(with_a_constant), max_edges=7)
    assert "7 strongest of 36 edges" in ax.get_title()
    points = np.asarray(ax.collections[1].get_offsets())
    ends = np.array([arc[[0, -1]] for arc in ax.collections[0].get_segments()])
    nodes = np.linalg.norm(ends[:, :, None] - points, axis=-1).argmin(axis=-1)
    assert sorted(map(sorted, nodes.tolist())) == [[j, j + 1] for j in range(1, 8)]


def test_stability_draws_the_frequencies():
    result = nanlasso.stability_selection(X, PROBLEM.y, n_subsamples=10)
    ax = plot.stability(result)
    assert {f"{name} ({X[name].isna().mean():.1%} missing)" for name in NAMES} <= rendered_text(ax)
    assert_allclose([bar.get_width() for bar in ax.patches], np.sort(result.frequencies)[::-1])


def test_a_constant_response_still_plots():
    fit = nanlasso.fit(X, np.ones(200))
    for draw in (plot.path, plot.cv):
        assert "Penalty (alpha)" in rendered_text(draw(fit))


def test_what_cannot_be_plotted_says_why(fit):
    with pytest.raises(ValueError, match="no alpha"):
        plot.cv(dataclasses.replace(fit, cv=None, path=None))
    with pytest.raises(ValueError, match=r"Graph\(\)\.fit"):
        plot.graph(covariates.Independent().fit(X))


@pytest.mark.parametrize("name", ["path", "cv", "graph", "stability", "forest"])
def test_the_wrong_kind_of_result_is_named(name):
    with pytest.raises(TypeError, match="but got Solution"):
        getattr(nanlasso.plot, name)(nanlasso.lasso(np.eye(3), np.ones(3), 1))


def test_an_empty_frame_has_no_map():
    with pytest.raises(ValueError, match="0 rows"):
        nanlasso.plot.missingness(pd.DataFrame({"a": []}))


@pytest.mark.parametrize("own_axes", [False, True])
def test_the_paths_legend_is_beside_the_curves_and_inside_the_figure(fit, own_axes):
    ax = plot.path(fit, plt.subplots()[1] if own_axes else None)
    ax.figure.canvas.draw()
    legend = ax.get_legend().get_window_extent()
    assert ax.bbox.x1 <= legend.x0 < legend.x1 <= ax.figure.bbox.x1


def test_cv_counts_the_selected_columns(fit):
    (top,) = plot.cv(fit).child_axes
    sizes = dict(zip(fit.path.alphas, np.count_nonzero(fit.path.coefs, axis=1), strict=True))
    shown = [int(label.get_text()) for label in top.get_xticklabels()]
    assert shown == [sizes[alpha] for alpha in top.get_xticks()]
    assert shown[0] < shown[-1]


@pytest.mark.parametrize("p", [60, 200, 900])
def test_the_maps_names_are_legible(p):
    ax = plot.missingness(simulate.regression(50, p).X)
    ax.figure.canvas.draw()
    labels = ax.get_xticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert len(labels) >= 60
    assert min(label.get_fontsize() for label in labels) >= 7
    assert all(left.x1 <= right.x0 for left, right in itertools.pairwise(boxes))


def test_imputed_values_are_drawn_under_the_observed_ones(fit):
    ax = plot.imputed(X, fit, columns=[NAMES[1]])
    column, missing = fit.covariates.impute(X)[NAMES[1]], X[NAMES[1]].isna()
    places = (column - column.min()) / (column.max() - column.min())
    for patch, part in zip(ax.patches, (~missing, missing), strict=True):
        heights, edges, _ = patch.get_data()
        counts = np.histogram(places[part], edges)[0]
        assert counts.sum() == part.sum()
        assert_allclose(abs(heights) / abs(heights).max(), counts / counts.max())
    assert len(plot.imputed(X.assign(k=["a", None] * 100), n_columns=20).get_yticks()) == 8
    with pytest.raises(ValueError, match="no numeric column or indicator 'q'"):
        plot.imputed(X, columns=["q"])
    with pytest.raises(ValueError, match="both observed and missing"):
        plot.imputed(PROBLEM.complete)


def test_long_numbers_stay_inside_the_frame():
    ax = plot.imputed(X * 1.2345e-9, ax=plt.subplots(figsize=(3, 6))[1])
    ax.figure.canvas.draw()
    corners = [corner for text in ax.texts for corner in text.get_window_extent().corners()]
    assert len(corners) == 4 * 2 * X.shape[1]
    assert all(ax.bbox.contains(*corner) for corner in corners)


def test_overimputed_hides_the_values_that_it_draws():
    model = covariates.Dense().fit(X)
    ax = plot.overimputed(X, NAMES[1], model)
    truth, drawn = np.asarray(ax.collections[1].get_offsets()).T
    hidden = X[X[NAMES[1]].isin(truth)].assign(**{NAMES[1]: np.nan})
    assert_allclose(drawn, model.impute(hidden)[NAMES[1]])
    assert f"Observed {NAMES[1]}" in rendered_text(ax)


@pytest.mark.parametrize("binary", [False, True])
def test_forest_draws_the_intervals(binary):
    result = nanlasso.infer(X.assign(constant=1), PROBLEM.y > 0 if binary else PROBLEM.y)
    ax = plot.forest(result)
    assert {*NAMES, "constant"} <= rendered_text(ax)
    drawn = np.array(ax.collections[0].get_segments())[:, :, 0]
    ends = np.column_stack([result.lower, result.upper])[:8]
    assert_allclose(drawn, np.exp(ends) if binary else ends)
    written = [
        re.findall(r"-?\d[^ )]*", text.get_text()) for text in ax.child_axes[0].get_yticklabels()
    ]
    assert_allclose(np.array(written, float)[:, 1:], drawn, rtol=0.006)
    assert ax.get_xscale() == ("log" if binary else "linear")
    names = [label.get_text() for label in plot.forest(result, n_columns=2).get_yticklabels()]
    assert names == [NAMES[j] for j in np.argsort(result.p_value, kind="stable")[:2]]


@pytest.mark.parametrize(
    ("family", "y", "effect"),
    [
        ("binomial", PROBLEM.y > 0, "odds"),
        ("poisson", np.abs(PROBLEM.y).round(), "rate"),
        ("cox", np.column_stack([np.exp(-PROBLEM.y), np.arange(200) % 3 > 0]), "hazard"),
    ],
)
def test_other_families_are_labelled_as_what_they_are(family, y, effect):
    fit = nanlasso.fit(X, y, family=family)
    assert f"Log {effect} ratio per SD" in rendered_text(plot.path(fit))
    assert "Cross-validated mean deviance" in rendered_text(plot.cv(fit))
