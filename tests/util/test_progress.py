import pytest

import nanlasso
from nanlasso._util.progress import progress_map, show_progress, track
from nanlasso._util.threads import use_threads


@pytest.mark.parametrize("enabled", [False, True])
def test_the_bar_counts_every_item_and_shows_only_on_request(capsys, enabled):
    with use_threads(2), show_progress(enabled):
        assert progress_map(abs, iter([-1, -2, 3]), "folds") == [1, 2, 3]
        assert list(track(range(4), "rounds")) == [0, 1, 2, 3]
    shown = capsys.readouterr().err
    assert all(text in shown for text in ("folds", "3/3", "rounds")) if enabled else not shown


@pytest.mark.parametrize("n_threads", [1, 2])
def test_the_tasks_of_a_map_show_no_bars(capsys, n_threads):
    with use_threads(n_threads), show_progress(True):
        assert progress_map(lambda n: sum(track(range(n), "rounds")), [3, 4], "folds") == [3, 6]
    assert "rounds" not in capsys.readouterr().err


def test_fit_and_impute_show_each_stage(capsys):
    data = nanlasso.simulate.regression(200, nanlasso.simulate.factor(60))
    nanlasso.impute(data.X)
    assert not capsys.readouterr().err
    nanlasso.impute(data.X, progress=True)
    shown = capsys.readouterr().err
    assert "covariate model" in shown
    assert "imputation" in shown
    nanlasso.fit(data.X, data.y, progress=True)
    shown = capsys.readouterr().err
    assert all(stage in shown for stage in ("covariate model", "imputation", "cross-validation"))
