"""A guarantee says when its bound is trivial."""

import pickle

import numpy as np
import pytest

from parimutuel import (
    Guarantee,
    HierarchicalClassifier,
    MultiKernelPerceptron,
    MultiTaskPerceptron,
    OnlineGradientClassifier,
    OnlineGradientRegressor,
    OnlineRanker,
    OnlineRidge,
    PNormPerceptron,
)

SIGNS = np.random.default_rng(0).choice([-1.0, 1.0], size=400)
NOISE = np.random.default_rng(1).normal(size=(400, 20))
TELLING = SIGNS[:, None] + 0.01 * NOISE[:, :2]
N_PAIRS = np.count_nonzero(np.diff(SIGNS))


@pytest.mark.parametrize(
    ("learner", "baseline"),
    [
        (PNormPerceptron(), 400),
        (MultiKernelPerceptron("linear"), 400),
        (MultiTaskPerceptron(), 400),
        (HierarchicalClassifier(), 400),
        (HierarchicalClassifier(estimator="perceptron", costs="unit"), 800),
        (OnlineGradientClassifier(), 400 * np.log(2)),
        (OnlineGradientClassifier(loss="hinge"), 400),
        (OnlineGradientRegressor(), 400),
        (OnlineRanker(window=1), N_PAIRS),
        (OnlineRidge(), 400),
        (OnlineRidge(discount=0.99, algorithm="vaw"), (0.99 ** np.arange(1, 401)).sum()),
        (OnlineRidge(kernel="linear"), 400),
    ],
    ids=repr,
)
def test_the_bound_is_trivial_on_noise_and_not_on_a_telling_feature(learner, baseline):
    for X, trivial in [(NOISE, True), (TELLING, False)]:
        guarantee = learner.fit(X, SIGNS).guarantee(
            *(() if isinstance(learner, OnlineRidge) else (X, SIGNS))
        )
        assert guarantee.baseline == pytest.approx(baseline)
        assert guarantee.trivial is trivial
        assert ("the bound is trivial" in str(guarantee)) is trivial


def test_it_is_still_a_tuple_of_four_and_pickles_whole():
    guarantee = pickle.loads(pickle.dumps(Guarantee(9, 6400, 6400, "mistakes", baseline=6400)))
    assert guarantee == (9, 6400, 6400, "mistakes")
    assert guarantee.trivial
    assert "trivial=True" in repr(guarantee)
