"""What a hosted market publishes beats its entrants, and none of them can wreck it."""

from unittest import mock

import numpy as np
import pytest
from entrants import KINDS, LEVELS, contest, mean_loss, with_noise
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel.targets.target import KINDS as TARGETS
from parimutuel.workflows.contest.publish import publish
from parimutuel.workflows.contest.timeline import Past, Timeline

PAST, NOW = slice(400), slice(400, None)
CASES = [(kind, False) for kind in KINDS] + [("number", True), ("quantiles", True)]


def published(kind, history, closing, series=None, score=None):
    parts = {"classes": list(range(closing.shape[-1])), "number": [], "quantiles": LEVELS[kind]}
    target = TARGETS[kind].of_parts(parts[kind])
    metric = target.find_metric(score) if score else target.usual_metrics[0]
    return publish(Timeline.of(reversed(history), closing, series), target, metric).market


def market(kind, x, y, *, series=False, n_rounds=8):
    keys = np.arange(len(x)) % 50 if series else np.zeros(len(x), int)
    parts = (np.split(it[PAST], 8)[:n_rounds] for it in (x, y, keys))
    history = [Past(x, 1.0 * y, list(own)) for x, y, own in zip(*parts, strict=True)]
    with mock.patch.object(Timeline, "_ids_merely_recur", return_value=False):
        return published(kind, history, x[NOW], list(keys[NOW]))


def loss(kind, x, y, **options):
    return mean_loss(kind, market(kind, x, y, **options), y[NOW])


def absurdities(kind, x, y):
    if kind == "classes":
        return [np.eye(3)[(y + 1) % 3], np.eye(3)[0 * y]]
    return [0 * x + 1e12, 0 * x - 999, 1000 * x, 0 * x + 1e300]


@pytest.mark.parametrize("kind", KINDS)
def test_the_market_beats_the_mean_and_the_best_entrant(kind):
    x, y = contest(kind, 2400)
    x[:, 4] = x[::-1, 4]  # This one knows nothing.
    rivals = [x[NOW].mean(axis=1), *x[NOW].swapaxes(0, 1)]
    assert loss(kind, x, y) < min(mean_loss(kind, it, y[NOW]) for it in rivals)


@pytest.mark.parametrize(("kind", "series"), CASES)
def test_an_entrant_that_turns_absurd_is_as_good_as_absent(kind, series):
    x, y = contest(kind)
    spoiled = x.copy()
    spoiled[NOW, 0] = np.nan
    absent = loss(kind, spoiled, y, series=series)
    for absurd in absurdities(kind, x[:, 0], y):
        for rows in (NOW, slice(300, None), slice(400, None, 20)):
            spoiled = x.copy()
            spoiled[rows, 0] = absurd[rows]
            assert loss(kind, spoiled, y, series=series) < 1.05 * absent


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_rounds", [0, 8])
def test_a_majority_of_copies_counts_once(kind, n_rounds):
    x, y = contest(kind)
    honest = loss(kind, x, y, n_rounds=n_rounds)
    for size in (0, 0.01, 0.3):
        crowd = np.concatenate([x, with_noise(kind, x[:, [4] * 12], size)], axis=1)
        assert loss(kind, crowd, y, n_rounds=n_rounds) == pytest.approx(honest, rel=0.01)


@pytest.mark.parametrize("kind", ["number", "quantiles"])
def test_of_two_entrants_the_absurd_one_is_found(kind):
    x, y = contest(kind)
    x = x[:, :2]
    x[NOW, 0] = 1e12
    assert loss(kind, x, y) < 1.1 * mean_loss(kind, x[NOW, 1], y[NOW])


def test_entrants_who_agree_outvote_an_absurd_one():
    assert published("number", [], np.array([[0, 0, 0, 1e12]])) == [0]


def test_rare_bold_calls_that_were_right_are_heeded():
    random = np.random.default_rng(0)
    y = (random.random(600) < 0.05).astype(int)
    chance = random.uniform(0.03, 0.07, (600, 5))
    chance[:, 0] = np.where(y, 0.95, 0.01)
    found = market("classes", np.stack([1 - chance, chance], axis=2), y)
    assert found[y[NOW] == 1, 1].min() > 0.8


@pytest.mark.parametrize("kind", KINDS)
def test_newcomers_count_only_where_those_with_a_record_are_silent(kind):
    x, y = contest(kind)
    veterans = x[:, :3].copy()
    veterans[500:] = np.nan
    newcomers = x[:, 3:].copy()
    newcomers[PAST] = newcomers[550:] = np.nan
    found = market(kind, np.concatenate([veterans, newcomers], axis=1), y)
    assert_allclose(found[:100], market(kind, veterans, y)[:100], atol=0.02)
    assert np.isfinite(found[:150]).all()
    assert np.isnan(found[150:]).all()


@pytest.mark.parametrize("n_rounds", [0, 8])
def test_exact_zeros_are_harmless(n_rounds):
    x, y = contest("classes")
    found = market("classes", 1.0 * (x == x.max(axis=2, keepdims=True)), y, n_rounds=n_rounds)
    assert_allclose(found.sum(axis=1), 1)
    assert found.min() > 1e-3
    assert mean_loss("classes", found, y[NOW]) < (0.8 if n_rounds else 1.3)


def test_quantiles_come_out_in_order():
    x, y = contest("quantiles")
    x[:, :, 1] += np.random.default_rng(0).uniform(-0.79, 0.79, x.shape[:2])
    assert (np.diff(market("quantiles", x, y)) >= 0).all()


def test_old_rounds_are_not_read():
    x, y = contest("number", 1000)
    history = [Past(*it) for it in zip(np.split(x, 500), np.split(y, 500), strict=True)]
    long, short = (published("number", it, x) for it in ([None, *history], history))
    assert_array_equal(long, short)


@pytest.mark.parametrize("kind", KINDS)
def test_rounds_may_be_empty_unanswered_or_without_truth(kind):
    x, y = contest(kind, 30)
    history = [Past(x[:0], y[:0]), Past(np.nan * x, y), Past(x, np.nan * y)]
    assert_allclose(published(kind, history, x), published(kind, [], x))
    assert np.isnan(published(kind, history, np.nan * x)).all()


@pytest.mark.parametrize("has_series", [False, True])
def test_a_number_is_learned_by_its_contests_score(has_series):
    """Where errors are skewed, one entrant gives the median and the other the mean."""
    random, series = np.random.default_rng(0), list(range(60)) if has_series else None
    centres = random.normal(50, 10, 60) + random.normal(0, 3, (13, 60))
    truths = centres + 5 * random.lognormal(size=centres.shape)
    answers = centres[..., None] + 5 * np.exp([0, 0.5]) + random.normal(0, 0.3, (13, 60, 2))
    history = [Past(x, y, series) for x, y in zip(answers[:-1], truths, strict=False)]
    shifts = {
        it: np.mean(published("number", history, answers[-1], series, it) - centres[-1])
        for it in ("absolute", "square")
    }
    assert shifts["absolute"] < min(6, shifts["square"] - 0.5)  # The median is 5.
