"""Telling a model that has seen the held-out truths from one that is better than the rest.

A better model knows something of its own, and so departs from the others as much on the test rows
as on the held-out ones. A leak has no truth to draw on in the test. It then falls in with the
others, or else parts from them further, since what it follows is no longer what they predict.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, answered
from parimutuel.evaluation.departures import Answers, Estimate, correlate, spread_of, unexplained

_LEAST_HELD_OUT = 50
_LEAST_TESTED = 20
# A suspect leaves under this share of the variance that the ordinary model leaves unexplained.
_SUSPECT = 0.8
_MOST_SUSPECTS = 30
_MOST_ORDINARY = 8
_LEAST_SKILL = 2.0  # Of an ordinary model, in standard errors of its correlation with the truth.
_STANDARD_ERRORS = 3.0
# It falls in with the others if it keeps less of its departure from them than the share of that
# which followed the truth, plus some slack; and at most this share.
_SLACK = 0.15
_MOST_KEPT = 0.7
# But test rows of a narrower kind do that to a sound model too. So it is a leak only if it keeps
# less than this share of what it had beyond an ordinary model's departure.
_VANISHED = 0.15
_LEAST_EXCESS = 0.3  # Over an ordinary departure, for that to be measured.
_UNCANNY = 0.75  # Or if so much of its departure foretold the rows' classes.
# It parts from them if it keeps less than this share of its correlation or its slope, or if the
# part of it that they do not explain grows so many times.
_LEAST_AGREEMENT = 0.7
_MOST_GROWTH = 2.0
_STEADY = 0.85  # A quantity is steady between this share of what it was, and the inverse.
_MOST_SHIFT = 0.5  # Standard deviations. On new ground, sound models may part as well.


class Suspects(NamedTuple):
    models: Integers  # The best first.
    ordinary: Integers  # Those that they are compared with.


class Verdict(Enum):
    LEAK = auto()
    DOUBTFUL = auto()  # It has changed as a leak would, but no more than new rows might explain.
    UNCLEAR = auto()  # It has changed in some other way.
    SOUND = auto()


class Agreement(NamedTuple):
    """Of a model with the mean of the ordinary ones."""

    held_out: float
    test: float
    verdict: Verdict


def find_suspects(x: Floats, truths: Floats) -> Suspects:
    """`x` has the shape (rows, models, outcomes), and `truths` (rows, outcomes)."""
    errors = np.full(x.shape[1], np.inf)
    for model in range(x.shape[1]):
        rows = answered(x[:, model])
        if rows.sum() >= _LEAST_HELD_OUT:
            error, correlation = unexplained(x[rows, model], truths[rows])
            if correlation * np.sqrt(rows.sum()) > _LEAST_SKILL:
                errors[model] = error
    order = np.argsort(errors, kind="stable")[: np.isfinite(errors).sum()]
    if len(order) < 2:
        return Suspects(order[:0], order)
    stands_out = errors[order] < _SUSPECT * errors[order[len(order) // 2]]
    return Suspects(order[stands_out][:_MOST_SUSPECTS], order[~stands_out][:_MOST_ORDINARY])


def judge(
    own: Floats, ordinary: Floats, truths: Floats, new: Floats, new_ordinary: Floats
) -> Agreement | None:
    """From one suspect's predictions and the ordinary models', held out and new.

    None if they share too few rows to tell.
    """
    before = Answers.of(own, ordinary)
    after = Answers.of(new, new_ordinary)
    if len(before.own) < _LEAST_HELD_OUT or len(after.own) < _LEAST_TESTED:
        return None
    after = after.within(before)
    before = before.within(before)
    was = correlate(before.own, before.consensus)
    now = correlate(after.own, after.consensus)
    if not now.value:  # One of them is constant within the held-out range.
        return None
    growth = (1 - now.value**2) / max(1 - was.value**2, 1e-12)
    has_moved = abs(now.value - was.value) > _margin(was, now)
    has_parted = now.value < was.value and (
        now.value < _LEAST_AGREEMENT * was.value
        or after.slope < _LEAST_AGREEMENT * before.slope
        or growth > _MOST_GROWTH
    )
    share_of_signal = before.share_of_signal(truths)
    if _falls_in(before, after, share_of_signal, was.value):
        knew_the_classes = np.isin(truths, (0, 1)).all() and share_of_signal > _UNCANNY
        is_plain = knew_the_classes or _has_vanished(before, after)
        is_sure = is_plain and _is_on_old_ground(before, after)
        verdict = Verdict.LEAK if is_sure else Verdict.DOUBTFUL
    elif has_moved and has_parted:
        # With only one other model, either might be the one that has changed.
        others_agree = after.mutual_correlation > max(_STEADY * before.mutual_correlation, 0)
        is_sure = others_agree and _is_on_old_ground(before, after)
        verdict = Verdict.LEAK if is_sure else Verdict.DOUBTFUL
    elif has_moved and not _STEADY < growth < 1 / _STEADY:
        verdict = Verdict.UNCLEAR
    else:
        verdict = Verdict.SOUND
    return Agreement(was.value, now.value, verdict)


def _falls_in(before: Answers, after: Answers, share_of_signal: float, agreement: float) -> bool:
    """Test predictions are often a mean over folds, which takes noise out of a sound model too.

    What stays is the part of its departure that foretold the truth.
    """
    narrowing = max(spread_of(before.consensus) / max(spread_of(after.consensus), 1e-300), 1)
    closest = min(agreement * _most_denoising(before, narrowing, len(after.own)), 1)
    expected = spread_of(before.own) ** 2 * (1 - closest**2) / narrowing**2
    least = min(share_of_signal + _SLACK, _MOST_KEPT) * expected
    now = after.departure
    return now.value < min(least, expected - _margin(before.departure, now))


def _most_denoising(before: Answers, narrowing: float, n_tested: int) -> float:
    """By how much correlations with the consensus may rise, if it loses noise and so narrows.

    Spearman and Brown's formula says how much of a mean of several models can be noise.
    """
    n_models = before.ordinary.shape[1]
    mutual = max(before.mutual_correlation, 1e-9)
    reliability = min(n_models * mutual / (1 + (n_models - 1) * mutual), 1)
    return float(min(narrowing + 1 / np.sqrt(n_tested), reliability**-0.5))


def _has_vanished(before: Answers, after: Answers) -> bool:
    """Whether it is now one of the others. A steady offset from them counts as a departure."""
    usual = before.ordinary_departure
    excess = before.departure.value - usual
    own_shift = after.own.mean(axis=0) - before.own.mean(axis=0)
    shift_of_others = after.consensus.mean(axis=0) - before.consensus.mean(axis=0)
    offset = np.sum((own_shift - before.slope * shift_of_others) ** 2)
    kept = after.departure.value + offset
    if excess < _LEAST_EXCESS * usual:  # Then it was like the others already.
        return bool(kept < _VANISHED * before.departure.value)
    return bool(kept - after.ordinary_departure < _VANISHED * excess)


def _is_on_old_ground(before: Answers, after: Answers) -> bool:
    """Else the test rows may be what has changed."""
    spread = spread_of(before.consensus)
    shift = np.linalg.norm(after.consensus.mean(axis=0) - before.consensus.mean(axis=0))
    return bool(
        shift < _MOST_SHIFT * spread
        and spread_of(after.consensus) > _STEADY * spread
        and spread_of(after.own) < spread_of(before.own) / _STEADY
    )


def _margin(first: Estimate, second: Estimate) -> float:
    return float(_STANDARD_ERRORS * np.hypot(first.standard_error, second.standard_error))
