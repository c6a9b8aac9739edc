"""Skill ranks as the mean loss does, and skipping questions does not raise it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel.evaluation.skill import ladder, skill

RATES = np.array([0.6, 0.8, 1.0, 1.3, 1.7])


def made_up(seed=0, n_rows=4000, decades=6):
    random = np.random.default_rng(seed)
    difficulty = np.logspace(0, decades, n_rows)
    return difficulty[:, None] * RATES * random.gamma(4, size=(n_rows, len(RATES)))


@given(arrays(float, (6, 4), elements=st.sampled_from([0, 0.1, 1, 3, 1e6])))
def test_full_answers_rank_as_their_mean_loss(losses):
    found = skill(losses)
    assert np.isfinite(found).all()
    assert (np.diff(found.skill[np.argsort(losses.sum(axis=0))]) <= 1e-9).all()


@pytest.mark.parametrize("entrant", range(5))
@pytest.mark.parametrize("skipped", [slice(2000), slice(2000, None), slice(400, None)])
def test_skipping_easy_or_hard_questions_does_not_raise_a_rank(entrant, skipped):
    losses = made_up()
    losses[skipped, entrant] = np.nan
    found = skill(losses)
    assert (found.skill > found.skill[entrant]).sum() >= entrant
    assert_allclose(found.relative_loss, RATES, rtol=0.15)


@pytest.mark.parametrize("rows", [slice(None), slice(3, 4), slice(3000, None)])
@pytest.mark.parametrize("absurd", [1e24, np.inf])
def test_an_absurd_entrant_changes_nobody_elses_skill(rows, absurd):
    losses = made_up()
    newcomer = losses[:, 2].copy()
    newcomer[rows] = absurd
    losses[np.random.default_rng(1).random(losses.shape) < 0.4] = np.nan
    found = skill(np.c_[losses, newcomer]).skill
    assert_allclose(found[:-1], skill(losses).skill, atol=1e-9)
    assert found.argmin() == 5


def test_the_standard_error_is_the_spread_over_repeats():
    found = np.array([skill(made_up(seed, 300, 1)) for seed in range(200)])
    assert_allclose(found[:, 1, [0, 4]].mean(axis=0), found[:, 0, [0, 4]].std(axis=0), rtol=0.25)


@pytest.mark.parametrize("losses", [np.empty((0, 2)), [[1.0]], [[1, np.nan], [np.nan, 2]]])
def test_skill_needs_a_shared_question(losses):
    found = skill(losses).skill
    assert np.isnan(found).all()
    assert len(found) == np.shape(losses)[1]


def test_a_negative_loss_is_refused():
    with pytest.raises(ValueError, match=r"losses\[0, 1\] is -1"):
        skill([[1, -1]])


def test_the_ladder_shows_only_real_improvements():
    first = np.random.default_rng(0).exponential(size=400)
    shown = ladder([first, first[::-1] - 0.0, first + 1, 0.99 * np.roll(first, 1), first / 2])
    assert_array_equal(shown, [float(f"{it * first.mean():.3g}") for it in (1, 1, 1, 1, 0.5)])


def test_the_ladder_blunts_boosting_on_the_public_rows():
    random = np.random.default_rng(0)
    truth, guesses = random.random(1000) < 0.5, random.random((400, 1000)) < 0.5
    losses = 1.0 * (guesses != truth)

    def boosted(seemed_good):
        return ((guesses[seemed_good].mean(axis=0) > 0.5) != truth).mean()

    assert boosted(losses.mean(axis=1) < 0.5) < 0.38
    assert boosted(np.diff(ladder(losses), prepend=1) < 0) > 0.45


def test_rows_left_out_do_not_give_others_away():
    uploads = [[0, np.nan], [1, 1], [0, np.nan]]
    assert_array_equal(ladder(uploads), [np.nan, 1, 1])
    assert_array_equal(ladder(uploads, blank=3), [1.5, 1.5, 1.5])
