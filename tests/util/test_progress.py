import pytest

from nanlasso._util.progress import progress_map
from nanlasso._util.threads import use_threads


@pytest.mark.parametrize("enabled", [False, True])
def test_the_bar_counts_every_item_and_shows_only_on_request(capsys, enabled):
    with use_threads(2):
        assert progress_map(abs, iter([-1, -2, 3]), "folds", enabled) == [1, 2, 3]
    shown = capsys.readouterr().err
    assert ("folds" in shown and "3/3" in shown) if enabled else not shown
