import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nanlasso._util.threads import even_blocks, parallel_map, thread_budget, use_threads


def test_the_maps_of_a_call_share_threads_that_end_with_it():
    before, together = threading.active_count(), threading.Barrier(3, timeout=30)

    def meet(_):
        together.wait()
        assert thread_budget() == 1
        return threading.current_thread()

    with use_threads(3):
        first = set(parallel_map(meet, range(3)))
        with use_threads(None):
            assert set(parallel_map(meet, range(3))) == first
        assert parallel_map(abs, range(-50, 0)) == list(range(50, 0, -1))
    assert len(first) == 3
    assert threading.active_count() == before


def test_an_error_in_any_task_reaches_the_caller_and_later_maps_work():
    with use_threads(2):
        for zero in range(6):
            with pytest.raises(ZeroDivisionError):
                parallel_map(lambda k: 1 / k, range(-zero, 6 - zero))
        assert parallel_map(str, [1, 2]) == ["1", "2"]


@given(st.integers(0, 200), st.integers(0, 20), st.integers(0, 500))
def test_even_blocks_cover_the_rows_once(n, p, entries):
    blocks = [range(n)[rows] for rows in even_blocks(n, p, entries)]
    assert [row for block in blocks for row in block] == list(range(n))
    assert {len(block) - len(blocks[0]) for block in blocks} <= {0, 1}
    assert len(blocks) in (1, n) or len(blocks) % 2 == 0


def test_one_thread_starts_no_other():
    before = threading.active_count()
    with use_threads(1):
        assert parallel_map(lambda _: threading.active_count(), range(3)) == [before] * 3
