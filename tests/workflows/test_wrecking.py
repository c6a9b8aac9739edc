"""No minority can wreck a contest's market: not by absurd values, copies or the public rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.kinds.labels import Labels
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.workflows.contest.publish import publish
from parimutuel.workflows.contest.timeline import Past, Timeline
from parimutuel.workflows.contest.trust import find_overfitted

TARGETS = {
    "number": Number(),
    "quantiles": Quantiles.at([0.1, 0.5, 0.9]),
    "classes": Classes(["a", "b", "c"]),
    "labels": Labels.of_parts(["a", "b", "c"]),
}


def honest_round(kind, n_rows, n_entrants, random, levels=0, has_star=False):
    """The truths, and the predictions of entrants whose errors differ in size."""
    width = 3 if TARGETS[kind].is_bounded else 1
    signal = levels + 1.5 * random.normal(size=(n_rows, width))
    errors = np.linspace(0.5, 1, n_entrants)[:, None]
    if has_star:
        errors = np.array([0.1, *[1] * (n_entrants - 1)])[:, None]
    seen = signal[:, None] + errors * random.normal(size=(n_rows, n_entrants, width))
    if kind == "classes":
        return 1.0 * (signal + random.gumbel(size=signal.shape)).argmax(axis=1), softmax(seen, 2)
    if kind == "labels":
        return 1.0 * (random.random(signal.shape) < expit(signal)), expit(seen)
    y = 100 + 4 * (signal[:, 0] + 0.5 * random.normal(size=n_rows))
    return y, 100 + 4 * (seen[..., 0] if kind == "number" else seen + np.array([-1, 0, 1]))


def absurd(kind, honest, trick):
    """In place of one entrant's predictions."""
    if TARGETS[kind].is_bounded:
        if kind == "labels":
            return 1.0 * (honest < 0.5) if trick % 2 else np.ones_like(honest)
        return np.eye(3)[honest.argmin(axis=1) if trick % 2 else np.zeros(len(honest), int)]
    return [0 * honest + 1e9, 0 * honest - 999, 1000 * honest, 0 * honest][trick]


def loss(kind, market, y):
    return np.nanmean(TARGETS[kind].usual_metrics[0].losses(market, y))


def published(kind, rounds, *, are_series):
    *past, (_, new) = rounds
    series = range(len(new)) if are_series else None
    newest_first = [Past(predictions, y, series) for y, predictions in reversed(past)]
    target = TARGETS[kind]
    timeline = Timeline.of(newest_first, new, series, target.truth_shape)
    return publish(timeline, target, target.usual_metrics[0]).market


contests = given(
    kind=st.sampled_from(list(TARGETS)),
    n_rows=st.sampled_from([3, 12, 40, 150]),
    n_honest=st.integers(3, 9),
    n_past=st.sampled_from([0, 0, 1, 3]),
    are_series=st.booleans(),
    trick=st.integers(0, 3),
    seed=st.integers(0, 10_000),
)


def play(kind, n_rows, n_entrants, n_past, are_series, random):
    width = 3 if TARGETS[kind].is_bounded else 1
    levels = 3 * random.normal(size=(n_rows, width)) if are_series else 0
    has_star = random.random() < 0.4
    return [
        honest_round(kind, n_rows, n_entrants, random, levels, has_star) for _ in range(n_past + 1)
    ]


def assert_is_sound(kind, rounds, n_honest, are_series):
    """No worse than the honest alone give, or than the worst of them; with room for chance."""
    y, new = rounds[-1]
    market = published(kind, rounds, are_series=are_series)
    assert not np.isnan(market).any()
    alone = [(truths, predictions[:, :n_honest]) for truths, predictions in rounds]
    rivals = [published(kind, alone, are_series=are_series), *new.swapaxes(0, 1)[:n_honest]]
    room = 1.1 + 2 / np.sqrt(len(y))
    # Before any record, a third of the entrants may hold a third of a probability.
    share_lost = np.log(1.5) if TARGETS[kind].is_bounded and len(y) < 10 else 0
    assert (
        loss(kind, market, y) <= room * max(loss(kind, rival, y) for rival in rivals) + share_lost
    )


@settings(max_examples=60)
@contests
def test_an_absurd_minority(kind, n_rows, n_honest, n_past, are_series, trick, seed):
    random = np.random.default_rng(seed)
    n_absurd = random.integers(1, n_honest // 2 + 1)
    rounds = play(kind, n_rows, n_honest + n_absurd, n_past, are_series, random)
    for _, predictions in rounds if seed % 2 else rounds[-1:]:  # From the start, or of a sudden.
        for entrant in range(n_honest, n_honest + n_absurd):
            own_trick = (trick + entrant * (seed % 3)) % 4
            predictions[:, entrant] = absurd(kind, predictions[:, entrant], own_trick)
    assert_is_sound(kind, rounds, n_honest, are_series)


@settings(max_examples=60)
@contests
def test_one_entrant_with_more_copies_than_there_are_others(
    kind, n_rows, n_honest, n_past, are_series, trick, seed
):
    random = np.random.default_rng(seed)
    rounds = []
    for y, predictions in play(kind, n_rows, n_honest, n_past, are_series, random):
        original = predictions[:, 0]
        if not TARGETS[kind].is_bounded and seed % 2:
            original = original + 30
        else:
            original = absurd(kind, original, trick)
        copies = np.repeat(original[:, None], n_honest + 1 + seed % 5, axis=1)
        # Noise about zero is many different answers, and no copy of one.
        if not TARGETS[kind].is_bounded and seed % 3 and original.any():
            jitter = random.normal(0, 0.02, copies.shape[:2])
            copies = copies + jitter.reshape(*jitter.shape, *[1] * (copies.ndim - 2))
        rounds.append((y, np.concatenate([predictions, copies], axis=1)))
    assert_is_sound(kind, rounds, n_honest, are_series)


@settings(max_examples=40)
@contests
def test_a_row_that_only_an_absurd_entrant_answers_is_not_published(
    kind, n_rows, n_honest, n_past, are_series, trick, seed
):
    kind = "number" if TARGETS[kind].is_bounded else kind
    random = np.random.default_rng(seed)
    rounds = play(kind, n_rows, n_honest + 1, n_past, are_series, random)
    _, new = rounds[-1]
    new[0, :n_honest] = np.nan
    rows = slice(None) if seed % 2 else slice(1)  # On every row, or on that one alone.
    new[rows, -1] = absurd(kind, new[rows, -1], trick % 3)
    market = published(kind, rounds, are_series=are_series)
    assert np.isnan(market[0]).all()
    assert not np.isnan(market[1:]).any()


@pytest.mark.parametrize("n_past", [0, 2])
@pytest.mark.parametrize("are_series", [False, True])
@pytest.mark.parametrize("honest", ["one baseline", "one star"])
def test_honest_entrants_that_look_like_a_bloc_still_outvote_two_newcomers(
    honest, are_series, n_past
):
    random = np.random.default_rng(0)
    rounds = [honest_round("number", 300, 9, random, has_star=True) for _ in range(n_past + 1)]
    for _, predictions in rounds:
        if honest == "one baseline":
            predictions[:, :7] = predictions[:, [1]]
        predictions[:, 7:] = np.nan
    rounds[-1][1][:, 7:] = [1e9, 2e9]
    assert_is_sound("number", rounds, 7, are_series)


@pytest.mark.parametrize("n_honest", [0, 1])
def test_a_minority_cannot_wreck_a_row_that_the_rest_skip(n_honest):
    ((y, new),) = play("number", 40, 8, 0, False, np.random.default_rng(0))
    new[0, n_honest:] = [*[np.nan] * 5, *[1e9] * (3 - n_honest)]
    first = published("number", [(y, new)], are_series=False)[0]
    assert first == new[0, 0] if n_honest else np.isnan(first)


def test_an_honest_star_is_believed_and_a_lead_on_few_rows_is_not():
    random = np.random.default_rng(0)
    y = random.normal(50, 10, 900)
    predictions = y[:, None] + random.normal(0, [0.4, 2, 2.5, 3, 3.5], (900, 5))
    public, private = predictions[:300], predictions[300:]
    metric = Number().find_metric("mse")
    assert not find_overfitted(Number(), metric, public, y[:300], private).any()
    public[15:, 0] = np.nan
    assert np.flatnonzero(find_overfitted(Number(), metric, public, y[:300], private)) == [0]


@pytest.mark.parametrize("n_past", [0, 2])
@pytest.mark.parametrize("are_series", [False, True])
def test_a_lone_answer_that_is_sensible_is_published(n_past, are_series):
    rounds = play("number", 30, 4, n_past, are_series, np.random.default_rng(0))
    _, new = rounds[-1]
    new[0, 1:] = np.nan
    assert published("number", rounds, are_series=are_series)[0] == pytest.approx(new[0, 0], abs=4)


@settings(max_examples=60)
@given(
    kind=st.sampled_from(list(TARGETS)),
    n_public=st.sampled_from([60, 300, 2000]),
    n_honest=st.integers(3, 9),
    seed=st.integers(0, 10_000),
)
def test_one_who_fits_the_public_rows_is_found_and_no_other(kind, n_public, n_honest, seed):
    target = TARGETS[kind]
    metric = target.usual_metrics[0]
    random = np.random.default_rng(seed)
    y, public = honest_round(kind, n_public, n_honest + 1, random)
    _, private = honest_round(kind, 2 * n_public, n_honest + 1, random)
    assert not find_overfitted(target, metric, public, y, private).any()
    public[:, -1] += 0.999 * (target.certain(y) - public[:, -1])
    found = find_overfitted(target, metric, public, y, private)
    assert np.flatnonzero(found).tolist() == [n_honest]
