"""The CRPS and the ranked probability score, against `scoringrules`."""

import numpy as np
import pytest
import scoringrules
from numpy.testing import assert_allclose

from parimutuel import InputError
from parimutuel.targets.kinds.cdf import Cdf
from parimutuel.targets.kinds.ordered import Ordered
from parimutuel.targets.kinds.samples import Samples

RANDOM = np.random.default_rng(0)


def crps(samples, y, width):
    predictions = np.full((len(y), 1 + width), np.nan)
    predictions[:, 0] = 7  # A group, which is no sample.
    predictions[:, 1 : 1 + samples.shape[1]] = samples
    return Samples(width).find_metric("crps").losses(predictions, y)


def rps(positions, probabilities):
    """`scoringrules` counts categories from 1."""
    return scoringrules.rps_score(positions + 1, probabilities, backend="numpy")


@pytest.mark.parametrize("count", [1, 2, 37, 50])
def test_the_crps_is_that_of_the_samples_own_distribution(count):
    samples = RANDOM.poisson(6, (40, count)).astype(float)
    y = RANDOM.poisson(6, 40).astype(float)
    expected = scoringrules.crps_ensemble(y, samples, estimator="nrg", backend="numpy")
    assert_allclose(crps(samples, y, 50), expected, atol=1e-12)


def test_two_absurd_samples_do_not_win_as_they_would_by_the_fair_estimator():
    absurd = np.array([[-1e6, 1e6]])
    y = np.array([3.0])
    assert scoringrules.crps_ensemble(y, absurd, estimator="fair", backend="numpy") == 0
    assert crps(absurd, y, 2) == pytest.approx(5e5)


def test_the_rps_of_ordered_classes_follows_their_order():
    probabilities = RANDOM.dirichlet(np.ones(4), 40)
    y = RANDOM.integers(4, size=40)
    grades = ["none", "low", "mid", "high"]
    metric = Ordered.of_parts(grades).find_metric("rps")
    assert_allclose(metric.losses(probabilities, y.astype(float)), rps(y, probabilities))

    order = np.array([2, 0, 3, 1])
    metric = Ordered([grades[place] for place in order], grades=grades).find_metric("rps")
    losses = metric.losses(probabilities[:, order], order.argsort()[y].astype(float))
    assert_allclose(losses, rps(y, probabilities))


def test_the_rps_is_refused_for_words_in_no_known_order():
    with pytest.raises(InputError, match="needs the order of the classes"):
        Ordered(["cat", "dog", "fox"]).find_metric("rps")


def test_the_rps_of_a_cdf_is_that_of_the_stretches_between_its_thresholds():
    probabilities = RANDOM.dirichlet(np.ones(4), 6)
    y = np.array([-3, 0.5, 0.6, 2, 10, 11])
    metric = Cdf.of_parts(["10", "0.5", "2"]).find_metric("rps")
    losses = metric.losses(probabilities.cumsum(axis=1)[:, :-1], y)
    assert_allclose(losses, rps(np.array([0, 0, 1, 1, 2, 3]), probabilities))
