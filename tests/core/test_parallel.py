"""Chunks of rows in a pool of threads."""

import threading

import joblib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parimutuel.core.parallel import count_threads, map_chunks, row_chunks


@given(st.integers(0, 3000), st.integers(0, 10**7))
def test_chunks_cover_each_row_once(n_rows, row_size):
    chunks = row_chunks(n_rows, row_size)
    assert [t for it in chunks for t in range(it.start, it.stop)] == list(range(n_rows))


def test_chunks_run_side_by_side_and_return_in_order():
    second_is_done = threading.Event()

    def work(rows):
        if rows.start == 0:
            assert second_is_done.wait(30)
        second_is_done.set()
        return rows.start

    assert map_chunks(work, [slice(0, 5), slice(5, 9)], 2) == [0, 5]


def test_thread_counts():
    assert [count_threads(it) for it in (None, 3, -10_000)] == [joblib.cpu_count(), 3, 1]
    with pytest.raises(ValueError, match="n_jobs"):
        count_threads(1.5)
