"""What looks wrong with a model's predictions, before it costs a submission.

A test set may well differ from the held-out rows. So a model is named only if it changes in a way
that its fellows do not, or leaves its held-out range altogether.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from parimutuel.blending.predictions import Predictions
from parimutuel.core.arrays import Floats, Integers, Mask, Truths, answered
from parimutuel.core.checks import listed
from parimutuel.core.errors import Note
from parimutuel.core.parallel import at_most_rows
from parimutuel.evaluation.departures import unexplained
from parimutuel.targets.target import Target

_MOST_CELLS = 600_000
_LEAST_ROWS = 10
# Squared errors this much below the next best model's are too good; or below the only other's.
_LEAK = 0.2
_LEAK_IF_FEW = 0.02
_MIXED_UP = 0.1  # The gain in accuracy that shows it.
_LEAD = 0.6  # This much is doubtful, unless the test predictions bear it out.


class Profile(NamedTuple):
    """Each model's predictions in outline. An outcome is a class, or a target."""

    n_rows: Floats  # (models,)
    quantiles: Floats  # (5, models, outcomes): the least, the 10th, 50th and 90th centile, the most
    means: Floats  # (models, outcomes)
    whole: Floats  # (models,): the share of the rows that hold only whole numbers
    agreement: Floats  # (models, models): correlations

    def high(self, model: int) -> float:
        """The greatest of its outcomes' 90th centiles."""
        return float(self.quantiles[3, model].max())

    def centiles(self, model: int) -> Floats:
        """Its 10th, 50th and 90th centiles of each outcome."""
        return self.quantiles[1:4, model]


def sample_outcomes(predictions: Predictions) -> tuple[Integers, Floats]:
    """Some rows, and their predictions with shape (rows, models, outcomes)."""
    n_rows, n_models, *width = predictions.shape
    most = np.clip(_MOST_CELLS // (n_models * np.prod(width)), 200, 20_000)
    rows = at_most_rows(n_rows, int(most))
    return rows, predictions[rows].reshape(len(rows), n_models, -1)


def profile(predictions: Predictions) -> Profile:
    _, x = sample_outcomes(predictions)
    present = ~np.isnan(x[:, :, 0])
    quantiles = np.zeros((5, *x.shape[1:]))
    means = np.zeros(x.shape[1:])
    ranks: Floats = np.zeros(x.shape)
    for i in np.flatnonzero(present.any(axis=0)):
        own = x[present[:, i], i]
        quantiles[:, i] = np.quantile(own, [0, 0.1, 0.5, 0.9, 1], axis=0)
        means[i] = own.mean(axis=0)
        ranks[present[:, i], i] = rankdata(own, axis=0) / (len(own) + 1) - 0.5
    ranks = ranks.swapaxes(0, 1).reshape(x.shape[1], -1)
    # Each pair is compared on the rows that both predict.
    squares = (ranks**2).reshape(len(ranks), len(x), -1).sum(axis=2) @ present
    agreement = ranks @ ranks.T / np.maximum(np.sqrt(squares * squares.T), 1e-300)
    n_rows = present.sum(axis=0)
    whole = (x == np.round(x)).all(axis=2).sum(axis=0) / np.maximum(n_rows, 1)
    return Profile(n_rows, quantiles, means, whole, agreement)


def compare_profiles(
    held_out: Profile, test: Profile, names: list[str], *, has_classes: bool
) -> Iterator[Note]:
    is_known = (held_out.n_rows >= 2 * _LEAST_ROWS) & (test.n_rows >= _LEAST_ROWS)
    for i in np.flatnonzero(is_known).tolist():
        others = is_known & (np.arange(len(names)) != i)
        of_kind = (
            _as_labels(held_out, test, i) if has_classes else _off_scale(held_out, test, i, others)
        )
        if reason := of_kind or _disagrees(held_out, test, i, others, has_classes):
            yield Note(
                f"the test predictions of {names[i]!r} are unlike its held-out ones: {reason}"
            )


def _as_labels(held_out: Profile, test: Profile, i: int) -> str | None:
    sides = {"test": test, "held-out": held_out}
    for (name, one), other in zip(sides.items(), [held_out, test], strict=True):
        if one.whole[i] == 1 and other.whole[i] < 0.9 and other.whole[i] ** one.n_rows[i] < 1e-4:
            return f"only the {name} ones are all 0 or 1. Are they labels, and not probabilities?"
    return None


def _off_scale(held_out: Profile, test: Profile, i: int, others: Mask) -> str | None:
    least, low, _, high, most = held_out.quantiles[:, i]
    _, new_low, _, new_high, _ = test.quantiles[:, i]
    spread = high - low
    new_spread = new_high - new_low
    # How far the other models have moved is the test set's own doing.
    spreads = np.maximum(held_out.quantiles[3] - held_out.quantiles[1], 1e-150)
    moves = (test.quantiles[2] - held_out.quantiles[2]) / spreads
    usual = np.median(np.r_[moves[others], moves[[i]]], axis=0) if others.any() else 0
    is_outside = (new_low > most) | (new_high < least)
    is_shifted = others.any() & (np.abs(moves[i] - usual) > np.maximum(1, new_spread / spreads[i]))
    is_stretched = (new_spread > 5 * (most - least)) | (new_spread < spread / 20)
    for j in np.flatnonzero((is_outside | is_shifted | is_stretched) & (spread > 0))[:1]:
        return (
            f"most lie from {new_low[j]:.4g} to {new_high[j]:.4g}, against {low[j]:.4g} to "
            f"{high[j]:.4g}. Are they on another scale, such as logarithms?"
        )
    return None


def _disagrees(
    held_out: Profile, test: Profile, i: int, others: Mask, has_classes: bool
) -> str | None:
    swapped = "Are the classes swapped?" if has_classes else "Is the sign turned?"
    before = held_out.agreement[i, others].clip(-0.999, 0.999)
    now = test.agreement[i, others].clip(-0.999, 0.999)
    if before.max(initial=0) > 0.15:
        was = before.max()
        is_now = now[before > before.max() / 2].max()
        error = np.sqrt(1 / (test.n_rows[i] - 3) + 1 / held_out.n_rows[i])
        surprise = (np.arctanh(was) - np.arctanh(is_now)) / error
        if is_now < min(was / 4, was - 0.25) and surprise > 3.5:
            cause = swapped if is_now < -was / 2 else "Are its rows in another order?"
            return f"its correlation with the others falls from {was:.2f} to {is_now:.2f}. {cause}"
    moves = np.abs(test.means - held_out.means).sum(axis=1) / 2
    usual = np.median(moves[others]) if others.any() else 0
    if has_classes and moves[i] - usual > 0.25 + 1 / np.sqrt(test.n_rows[i]):
        return f"its mean probabilities move by {moves[i]:.2f}. {swapped}"
    return None


def doubt_held_out(
    target: Target,
    predictions: Predictions,
    y: Truths,
    names: list[str],
    by_position: list[str],
    accounted_for: Collection[str] | None = None,
) -> Iterator[Note]:
    """`accounted_for` are those on which the test predictions gave a verdict; None with no test."""
    rows, x = sample_outcomes(predictions)
    truth = target.certain(y[rows]).reshape(len(x), -1)
    has_classes = target.is_bounded and not target.truth_shape
    errors = np.full(len(names), np.inf)
    unordered = []
    for i, name in enumerate(names):
        known = answered(x[:, i])
        if known.sum() < 5 * _LEAST_ROWS:
            continue
        own = x[known, i]
        wanted = truth[known]
        errors[i], correlation = unexplained(own, wanted)
        is_like_chance = abs(correlation) * np.sqrt(len(own)) < 2 and own.std(axis=0).any()
        # Where the classes are swapped, a model's sure answers look like a fold left at zero.
        is_swapped = correlation < 0 and not is_like_chance
        n_zeros = 0 if is_swapped else _left_at_zero(own, wanted, has_classes)
        if n_zeros:
            yield Note(
                f"{name!r} predicts exactly 0 on {n_zeros / len(own):.0%} of the held-out rows, "
                "whose truths are like the others. Was a fold left at zero?"
            )
        elif has_classes and _has_columns_mixed_up(own, wanted):
            text = f"{name!r} would be right far more often with its columns in another order."
            yield Note(f"{text} An array's must be in the sorted order of the classes.")
        elif name in by_position and is_like_chance:
            unordered.append(name)
    if len(unordered) == 1:
        text = f"{unordered[0]!r} is no better than chance, and has no ids."
        yield Note(f"{text} Are its rows in the truth's order?")
    elif unordered:
        text = f"{listed(unordered)} are no better than chance, and have no ids."
        yield Note(f"{text} Are their rows in the truth's order?")
    leaders = [names[i] for i in _too_good(errors, _LEAD) if names[i] not in (accounted_for or ())]
    if leaking := [names[i] for i in _too_good(errors, _LEAK)]:
        text = f"{listed(leaking)} predicted the held-out rows far too well to believe."
        text += " A model that has seen the truth takes all the weight, and then fails on the test."
        yield Note(text, advice="{ignore} leaves a model out.")
    elif leaders:
        text = f"{listed(leaders)} predicted the held-out rows far better than the others did."
        text += " That is a better model, or one that has seen the truth."
        advice = "Predictions for {test} may tell which. " if accounted_for is None else ""
        yield Note(text, advice=advice + "{ignore} leaves a model out.")


def _too_good(errors: Floats, ratio: float) -> Integers:
    """The few best models, if a gulf parts them from others that do have some skill."""
    order = np.argsort(errors, kind="stable")[: np.isfinite(errors).sum()]
    for n in range(len(order) // 2, 0, -1):
        best = errors[order[n - 1]]
        rest = errors[order[n:]]
        # Where every model is nearly right, a few rows make any ratio.
        allowed = ratio if (rest < 0.95).sum() > 1 and rest[0] > 0.1 else _LEAK_IF_FEW
        if best < allowed * rest[0] and rest[0] > 0.05:
            return order[:n]
    return order[:1] if len(order) == 1 and errors[order[0]] < 1e-12 else order[:0]


def _has_columns_mixed_up(own: Floats, truth: Floats) -> bool:
    """Of three classes or more. With two, the AUC shows it."""
    n_rows, n_classes = own.shape
    if not 2 < n_classes <= n_rows / _LEAST_ROWS:
        return False
    confusion = truth.T @ np.eye(n_classes)[own.argmax(axis=1)]
    at_best = confusion[linear_sum_assignment(confusion, maximize=True)].sum()
    to_beat = max(np.trace(confusion), truth.sum(axis=0).max())
    return bool(at_best - to_beat > max(_MIXED_UP * n_rows, 2 * np.sqrt(n_rows)))


def _left_at_zero(own: Floats, truth: Floats, has_classes: bool) -> int:
    """Trees and neighbours say 0 too, but from few values, and where the truth is small."""
    for j in range(own.shape[1]) if not has_classes or own.shape[1] == 2 else ():
        is_zero = own[:, j] == 0
        rest = own[~is_zero, j]
        if (
            is_zero.sum() >= max(_LEAST_ROWS, len(own) / 50)
            and len(np.unique(rest)) > len(rest) / 2
        ):
            sizes = np.abs(truth[:, j])
            if sizes[is_zero].mean() > 0.6 * sizes.mean() and np.count_nonzero(sizes[is_zero]) >= 5:
                return int(is_zero.sum())
    return 0
