import numpy as np
from numpy.testing import assert_allclose

from parimutuel.evaluation.skill import pair_with, skill


def made_up(seed, n_questions=300):
    """Three methods' losses with gaps, and a reference's, on questions of unlike difficulty."""
    random = np.random.default_rng(seed)
    losses = random.lognormal(0, 0.7, (n_questions, 1)) * random.exponential(size=(n_questions, 4))
    losses *= [0.5, 1, 2, 1]
    losses[random.random(losses.shape) < 0.2] = np.nan
    return losses[:, :3], losses[:, 3]


def test_it_is_one_less_the_ratio_of_scores_on_the_shared_questions():
    losses, reference = made_up(0)
    found = skill(pair_with(losses, reference), np.sqrt)
    for method, own in enumerate(losses.T):
        shared = ~np.isnan(own) & ~np.isnan(reference)
        ratio = np.sqrt(own[shared].mean()) / np.sqrt(reference[shared].mean())
        assert_allclose(found.skill[method], 1 - ratio)


def test_the_sums_of_rounds_add_up():
    losses, reference = made_up(1)
    in_parts = pair_with(losses[:90], reference[:90]) + pair_with(losses[90:], reference[90:])
    assert_allclose(skill(in_parts), skill(pair_with(losses, reference)))


def test_the_standard_error_is_the_spread_over_repeats():
    found = np.array([skill(pair_with(*made_up(seed)), np.sqrt) for seed in range(300)])
    assert_allclose(found[:, 1].mean(axis=0), found[:, 0].std(axis=0), rtol=0.15)


def test_no_shared_question_and_a_perfect_reference():
    losses = np.array([[np.nan, 0, 1], [3, np.nan, np.nan]])
    assert_allclose(skill(pair_with(losses, np.array([0, np.nan]))).skill, [np.nan, 0, -np.inf])
