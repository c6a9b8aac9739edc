import numpy as np
from numpy.testing import assert_allclose

from parimutuel.evaluation import copies


def test_gaps_are_plain_sums_in_blocks_with_abstentions_and_without(monkeypatch):
    monkeypatch.setattr(copies, "_CACHED_NUMBERS", 1)
    entries = np.random.default_rng(0).normal(size=(600, 5, 3))
    entries[:100:3, 1] = np.nan
    entries[:, 4] = entries[:, 2]
    plain = np.nansum(np.abs(entries[:, :, None] - entries[:, None]), axis=(0, 3))
    assert_allclose(copies._total_gaps(entries), np.tril(plain), rtol=1e-12)
