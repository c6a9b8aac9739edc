"""Threads, memory and compilation."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from markets import noisy_agents
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import Market, equilibrium
from parimutuel.core import parallel
from parimutuel.inputs.blend.stack import Stack
from parimutuel.market.rows.batches import Rows

EVERY_KERNEL = """
import numpy as np
from numba.core import event
from parimutuel import Market, equilibrium

beliefs, y = np.random.default_rng(0).dirichlet([1, 1], (20, 3)), np.arange(20) % 2
with event.install_recorder("numba:compile") as recorder:
    equilibrium(beliefs, eta=[1, 2, np.inf])
    Market().fit(beliefs, y).partial_fit(beliefs, y).predict(beliefs.astype("float32"))
print(len(recorder.buffer))
"""


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a small array spans many chunks."""
    monkeypatch.setattr(parallel, "_CHUNK_SIZE", 2**14)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("learn", ["auto", "batch", "none"])
def test_results_do_not_depend_on_the_threads(learn):
    beliefs, y = noisy_agents(0, 2000, noise=np.linspace(0.5, 3, 6), n_classes=5)
    one, three = (
        Market(learn=learn, random_state=0, n_jobs=n_jobs).fit(beliefs, y).predict_proba(beliefs)
        for n_jobs in (1, 3)
    )
    assert_array_equal(one, three)


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("job", ["equilibrium", "batch", "online", "auto", "named", "predict"])
def test_mapped_single_precision_beliefs_are_not_copied_whole(job, tmp_path, monkeypatch):
    # The samples that a fit holds are of bounded size, scaled down here as the chunks are.
    monkeypatch.setattr("parimutuel.market.rows.batches._MOST_HELD", 2**19)
    monkeypatch.setattr("parimutuel.market.crossing._MOST_CELLS", 40_000)
    monkeypatch.setattr("parimutuel.market.crossing._LEAST_ROWS", 100)
    monkeypatch.setattr("parimutuel.market.crossing._MOST_PARAMETERS", 130)
    beliefs, y = noisy_agents(0, 12_000, noise=[1.0] * 12, n_classes=12)
    np.save(tmp_path / "beliefs.npy", beliefs.astype(np.float32))
    mapped = np.load(tmp_path / "beliefs.npy", mmap_mode="r")
    if job == "predict":
        market = Market(n_jobs=1).fit(beliefs[:50], y[:50], features=beliefs[:50, 0])

    def run(rows):
        if job == "equilibrium":
            return equilibrium(mapped[rows], eta=2, n_jobs=1)
        if job == "predict":
            return market.predict_proba(mapped[rows], features=mapped[rows, 0])
        if job == "named":
            named = dict(enumerate(mapped[rows].swapaxes(0, 1)))
            return Market(learn="none", n_jobs=1).fit(named, y[rows])
        return Market(learn=job, eta=1, smoothing=0.01, specialists=False, n_jobs=1).fit(
            mapped[rows], y[rows]
        )

    run(slice(None if job == "auto" else 50))  # Loads the code, of which a large fit has more.
    assert peak_bytes(lambda: run(slice(None))) < 0.7 * mapped.nbytes


@pytest.mark.usefixtures("small_chunks")
def test_sums_are_added_as_they_arrive():
    rows, part = Rows(np.zeros((20_000, 8, 8)), n_jobs=1), np.ones(100_000)
    assert len(list(rows)) > 50
    assert peak_bytes(lambda: rows.sum(lambda _: (part.copy(),))) < 10 * part.nbytes


def test_single_precision_beliefs_are_priced_in_double():
    beliefs = noisy_agents(0, 50)[0].astype(np.float32)
    assert_allclose(equilibrium(beliefs, eta=3), equilibrium(beliefs.astype(float), eta=3), 1e-14)


def test_a_second_process_compiles_nothing(capsys):
    exec(EVERY_KERNEL, {})
    capsys.readouterr()
    second = subprocess.run([sys.executable, "-c", EVERY_KERNEL], capture_output=True, check=True)
    assert int(second.stdout) == 0


@pytest.mark.usefixtures("small_chunks")
def test_a_sample_is_the_same_rows_however_it_is_read():
    beliefs, y = noisy_agents(0, 30_000)
    stack = Stack(3)
    for i in range(3):
        stack.put(i, beliefs[:, i])
    sliced, picked = (Rows(it, y=y).sample(500) for it in (beliefs, stack))
    for sample in (picked, sliced.held()):
        numbers = np.concatenate([it.numbers for it in sample])
        assert_array_equal(numbers, np.concatenate([it.numbers for it in sliced]))
        assert_array_equal(np.concatenate([it.beliefs for it in sample]), beliefs[numbers])
        assert_array_equal(np.concatenate([it.y for it in sample]), y[numbers])
