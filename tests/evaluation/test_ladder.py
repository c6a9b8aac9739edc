import numpy as np
from numpy.testing import assert_array_equal

from parimutuel.evaluation.ladder import climb_ladder


def test_the_ladder_shows_only_real_improvements():
    first = np.random.default_rng(0).exponential(size=400)
    shown = climb_ladder(
        np.array([first, first[::-1], first + 1, 0.99 * np.roll(first, 1), first / 2])
    )
    assert_array_equal(shown, [float(f"{share * first.mean():.3g}") for share in (1, 1, 1, 1, 0.5)])


def test_the_ladder_blunts_boosting_on_the_public_rows():
    random = np.random.default_rng(0)
    truth, guesses = random.random(1000) < 0.5, random.random((400, 1000)) < 0.5
    losses = 1.0 * (guesses != truth)

    def boosted(seemed_good):
        return ((guesses[seemed_good].mean(axis=0) > 0.5) != truth).mean()

    assert boosted(losses.mean(axis=1) < 0.5) < 0.38
    assert boosted(np.diff(climb_ladder(losses), prepend=1) < 0) > 0.45
