"""`nanlasso.dask`, against `nanlasso.fit` on the same rows in memory."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nanlasso
from nanlasso.covariates import AR1, Dense, Gaussian, Independent


def simulated(n, p=8, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    y = 3 + X[:, :3] @ [2.0, -1.0, 1.0] + rng.standard_normal(n)
    X[rng.random((n, p)) < 0.15] = np.nan
    return X, y


def chunked(*arrays, rows=70):
    return [da.from_array(a, chunks=(rows, *a.shape[1:])) for a in arrays]


def unreadable(*shape):
    return da.from_delayed(dask.delayed(pytest.fail)("the data was read"), shape, float)


def assert_same(ours, theirs):
    rtol = 1e-6
    assert_allclose(ours.coef, theirs.coef, rtol=rtol, atol=rtol * np.abs(theirs.coef).max())
    for name in ("intercept", "alpha", "sigma", "scales", "missing_rates"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=rtol, err_msg=name)
    for name in ("n_rows", "n_rows_used", "n_rows_without_response", "converged"):
        assert getattr(ours, name) == getattr(theirs, name)


X, y = simulated(300)
LABELS = np.arange(300) % 4
QUICK = {"covariates": AR1(), "tol": 1e-12}


@pytest.mark.parametrize(
    "options",
    [
        {"covariates": "auto"},
        {"covariates": Gaussian(covariance=np.eye(8) + 1)},
        {"alpha": 0.1},
        {"alpha": 0},
        {"rule": "1se", "l1_ratio": 0.5},
        {"standardize": False},
        {"fit_intercept": False},
        {"penalty_factor": [0, 1, 2, 1, 1, 0, 1, 1]},
        {"sample_weight": np.arange(300.0) // 100 * 1e200},
        {"sample_weight": 2},
        {"sample_weight": np.sign(LABELS)},
    ],
    ids=lambda options: "-".join(options),
)
def test_equals_the_fit_in_memory(options):
    options = QUICK | {"cv": LABELS} | options
    ours, theirs = nanlasso.dask.fit(*chunked(X, y), **options), nanlasso.fit(X, y, **options)
    assert_same(ours, theirs)
    if theirs.cv is not None:
        assert_allclose(ours.cv.mean, theirs.cv.mean, rtol=1e-5)


sizes = st.lists(st.integers(0, 300), max_size=5).map(
    lambda cuts: tuple(np.diff([0, *sorted(cuts), 300]).tolist())
)


@settings(max_examples=15)
@given(sizes, sizes, st.integers(3, 8))
def test_the_chunks_do_not_matter(rows_of_X, rows_of_y, columns):
    whole = nanlasso.dask.fit(X, y, **QUICK)
    lazy = da.from_array(X, (rows_of_X, columns))
    assert_same(nanlasso.dask.fit(lazy, da.from_array(y[:, None], (rows_of_y, 1)), **QUICK), whole)
    assert_allclose(nanlasso.dask.predict(whole, lazy).compute(), whole.predict(X))


def test_chunks_of_unknown_size():
    lazy_X, lazy_y, labels = chunked(X, y, LABELS)
    keep = (np.arange(300) < 70) | (np.arange(300) > 150)
    (mask,) = chunked(keep)
    lazy_X = lazy_X[mask]
    fit = nanlasso.dask.fit(lazy_X, lazy_y[mask], cv=labels[mask], **QUICK)
    assert_same(fit, nanlasso.fit(X[keep], y[keep], cv=LABELS[keep], **QUICK))
    assert_allclose(nanlasso.dask.predict(fit, lazy_X).compute(), fit.predict(X[keep]))
    assert np.isnan(lazy_X.shape[0])


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i4"])
def test_masked_chunks(dtype):
    masked = np.ma.masked_array(np.nan_to_num(10 * X, nan=999).astype(dtype), np.isnan(X))
    response = np.ma.masked_array(y, np.arange(300) < 80)
    lazy = da.from_array(masked, (70, 3))
    with pytest.warns(UserWarning, match="y is missing in 80 rows") as caught:
        fit = nanlasso.dask.fit(lazy, da.from_array(response, 45), alpha=0.1, **QUICK)
    assert [warning.filename for warning in caught] == [__file__]
    clean = masked.astype(float).filled(np.nan)
    with pytest.warns(UserWarning, match="y is missing"):
        assert_same(fit, nanlasso.fit(clean, response, alpha=0.1, **QUICK))
    assert_allclose(nanlasso.dask.predict(fit, lazy).compute(), fit.predict(clean))


def test_an_array_of_objects():
    objects = np.where(np.isnan(X), None, X)
    fit = nanlasso.dask.fit(objects, y, **QUICK)
    assert_same(fit, nanlasso.dask.fit(X, y, **QUICK))
    assert_allclose(nanlasso.dask.predict(fit, objects).compute(), fit.predict(X))


def test_large_means_and_scales_move_only_the_units():
    plain, scale = nanlasso.dask.fit(*chunked(X, y), **QUICK), np.logspace(-200, 200, 8)
    assert_allclose(
        nanlasso.dask.fit(*chunked(X + 1e9, y + 1e9), **QUICK).coef, plain.coef, atol=1e-5
    )
    scaled = nanlasso.dask.fit(*chunked(X * scale, y), **QUICK)
    assert_allclose(scaled.coef * scale, plain.coef, atol=1e-6)


def test_empty_and_constant_columns_and_a_constant_response():
    extra = np.full((300, 3), np.nan)
    extra[::2, 1], extra[7, 2] = 0.1, 5
    options = {"covariates": Independent(), "tol": 1e-12}
    with pytest.warns(UserWarning, match="empty.*x8"):
        fit = nanlasso.dask.fit(*chunked(np.hstack([X, extra]), y), **options)
    assert_allclose(fit.coef, [*nanlasso.dask.fit(X, y, **options).coef, 0, 0, 0], atol=1e-9)
    flat = nanlasso.dask.fit(*chunked(X, np.full(300, 0.1)), **options)
    assert (flat.coef.any(), flat.intercept, flat.sigma) == (False, 0.1, 0)


def test_columns_that_the_sample_misses_and_sorted_rows(tmp_path):
    n = 400_000
    X, y = simulated(n, 5)
    order = np.argsort(y)
    X, y = X[order], y[order]
    unsampled = np.setdiff1d(np.arange(n), np.random.default_rng(0).choice(n, 100_000, False))
    rare, ones = unsampled[::3000], unsampled[1::3000]
    X[:, 3], X[:, 4] = np.nan, 0
    X[rare, 3], X[ones, 4] = 1e9 + np.resize([-1, 1], len(rare)), 1
    y += 50 * np.nan_to_num(X[:, 3] - 1e9) + 50 * X[:, 4]
    fit = nanlasso.dask.fit(*chunked(X, y, rows=50_000), covariates=Dense())
    assert_allclose(fit.coef, [2, -1, 1, 50, 50], rtol=0.05)
    assert_allclose(fit.missing_rates, np.isnan(X).mean(axis=0))
    assert_allclose(fit.scales, fit.covariates.impute(X).std(axis=0), rtol=1e-4)
    fit.save(tmp_path / "fit.npz")
    assert_array_equal(nanlasso.load(tmp_path / "fit.npz").predict(X[:50]), fit.predict(X[:50]))


def test_each_chunk_is_read_twice_and_predict_is_lazy():
    reads = []
    lazy_X, lazy_y = chunked(X, y)
    counted = lazy_X.map_blocks(lambda block: reads.append(1) or block, meta=X[:0])
    fit = nanlasso.dask.fit(counted, lazy_y, **QUICK)
    assert len(reads) == 2 * counted.npartitions
    assert nanlasso.dask.predict(fit, unreadable(10**9, 8)).shape == (10**9,)
    assert_allclose(nanlasso.dask.predict(fit, lazy_X[3]).compute(), fit.predict(X[3]))
    with pytest.raises(ValueError, match="7 columns"):
        nanlasso.dask.predict(fit, unreadable(10, 7))


@pytest.mark.parametrize(
    ("shape", "length", "options", "message"),
    [
        ((10**6, 5001), 10**6, {}, "limit of 5,000"),
        ((10**6, 3000), 10**6, {"cv": 20}, "limit of 2,500 with 20 folds"),
        ((10, 3), 11, {}, "y has 11 values, but X has 10 rows"),
        ((0, 3), 0, {}, "0 rows"),
        ((10,), 10, {}, "2-D"),
        ((10, 3), 10, {"alpha": -1}, "alpha"),
        ((10, 3), 10, {"cv": 1}, "cv"),
        ((10, 3), 10, {"covariates": "dense"}, "covariates"),
    ],
)
def test_refusals_read_no_data(shape, length, options, message):
    with pytest.raises(ValueError, match=message):
        nanlasso.dask.fit(unreadable(*shape), unreadable(length), **options)


def test_bad_values_are_named():
    spike = np.where(np.arange(300) == 145, np.inf, 0)
    for data, options, message in [
        ((X + spike[:, None], y), {}, "from row 140.*X holds infinity in row 5"),
        ((X, y + spike), {}, "from row 140.*y holds infinity in row 5"),
        ((X, y), {"sample_weight": -y}, "not negative"),
        ((X, y), {"sample_weight": 0}, "No row has both"),
        ((X, y * np.nan), {}, "No row has both"),
        ((X[:3], y[:3]), {}, "there are 3"),
        ((X, y), {"cv": da.from_array(X[:, 0].round())}, "cv is missing"),
        ((X, y), {"cv": da.from_array(np.ma.masked_equal(LABELS, 3))}, "cv is missing"),
        ((X * 1e200, y), {"standardize": False}, "Rescale"),
        ((X, y), {"cv": 0 * LABELS}, "one fold"),
    ]:
        with pytest.raises(ValueError, match=message):
            nanlasso.dask.fit(*chunked(*data), **options)
    with pytest.raises(TypeError, match="complex"):
        nanlasso.dask.fit(*chunked(X + 0j, y))
    with pytest.raises(TypeError, match="Dask array"):
        nanlasso.dask.fit(X.tolist(), y)


@pytest.mark.slow
def test_a_cluster_with_less_memory_than_the_data_loses_a_worker(tmp_path):
    n_chunks, rows, p, limit = 140, 20_000, 50, 500e6
    assert n_chunks * rows * p * 8 > 2 * limit

    def make(seed):
        rng = np.random.default_rng(seed)
        table = rng.random((rows, p + 1)) + seed
        table[:, p] += table[:, :3] @ [2.0, -1.0, 1.0]
        table[::7, 5], table[::9, 0] = np.nan, np.nan
        return table

    def load(block_id):
        with open(tmp_path / "reads", "ab") as log:
            log.write(b".")
        return make(block_id[0] % 2)

    # The data repeats two chunks, so it has their solution unless a chunk is lost or counted twice.
    pair = np.vstack([make(0), make(1)])
    options = {"covariates": Independent().fit(pair[:, :p]), "tol": 1e-12}
    expected = nanlasso.fit(pair[:, :p], pair[:, p], cv=np.arange(2 * rows) % 5, **options)
    table = da.map_blocks(load, chunks=((rows,) * n_chunks, (p + 1,)), meta=np.empty((0, 0)))
    data, options["cv"] = (table[:, :p], table[:, p]), da.arange(len(table), chunks=rows) % 5
    (tmp_path / "reads").touch()

    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=limit,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    )
    with ThreadPoolExecutor(1) as pool, cluster, Client(cluster) as client:
        before = set(client.run(os.getpid).values())
        running = pool.submit(nanlasso.dask.fit, *data, **options)
        deadline = time.monotonic() + 150
        while (tmp_path / "reads").stat().st_size < 1.4 * n_chunks and not running.done():
            assert time.monotonic() < deadline, client.processing()
            time.sleep(0.01)
        assert not running.done(), running.result()
        victim = cluster.workers[0].pid
        os.kill(victim, 9)
        fit = running.result(timeout=150)
        client.wait_for_workers(2, timeout=120)
        assert before - set(client.run(os.getpid).values()) == {victim}
        predicted = nanlasso.dask.predict(fit, data[0][:rows]).compute()
    assert fit.n_rows_used == n_chunks * rows
    for name in ("coef", "intercept", "alpha", "scales", "missing_rates"):
        assert_allclose(getattr(fit, name), getattr(expected, name), atol=1e-8, err_msg=name)
    assert_allclose(predicted, fit.predict(data[0][:rows].compute()))


def test_gaps_that_depend_on_another_column():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6000, 10))
    X[:, 1] = 0.8 * X[:, 0] + 0.6 * X[:, 1]
    y = X[:, 1] + 0.5 * rng.standard_normal(6000)
    X[X[:, 0] < 0.5, 1] = np.nan
    fit = nanlasso.dask.fit(*chunked(X, y, rows=1000))
    assert_allclose(fit.coef[:2], [0, 1], atol=0.1)
    assert fit.missingness.drivers == ("x0",)
