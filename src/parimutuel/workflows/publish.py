"""A hosted market's prediction for a closing round, from the rounds before it."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.blending.aim import Aim
from parimutuel.blending.number import NumberBlender
from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import check_choice
from parimutuel.evaluation.copies import find_families, join_noisy_copies
from parimutuel.evaluation.entries import (
    KINDS,
    as_entries,
    as_levels,
    as_truth,
    present,
    sample_rows,
)
from parimutuel.evaluation.screening import (
    Timeline,
    has_quorum,
    no_surer_than,
    out_of_character,
    robust_average,
)
from parimutuel.experts.aggregator import Aggregator
from parimutuel.experts.regression import fit_blend
from parimutuel.experts.replay import number_series
from parimutuel.market.model import Market

# The history used is this many of the latest rounds with a truth, or more to have this many rows;
# but no more than this many numbers.
_ROUNDS, _ROWS, MOST_CELLS = 40, 500, 10_000_000
_RECORD = 10  # An entrant with fewer scored answers is a newcomer.
# Fewer rows than credit needs to test for noisy copies, since a mistake here costs little.
_LEAST_TESTED = 30
# The robust average's share of the probabilities, so that no false certainty can veto a class.
_HEDGE = 0.02


class Past(NamedTuple):
    """An earlier round. Its entrants are those of the closing one, in the same order."""

    predictions: ArrayLike  # (rows, entrants), and classes or levels; NaN is an abstention
    truth: ArrayLike  # A number or a class's position; NaN where it is not known, or void.
    series: Any = None  # Each row's key, or several columns of keys.


class Closing(NamedTuple):
    """The round to publish."""

    predictions: ArrayLike
    series: Any = None


def publish(
    history: Sequence[Past],
    current: Closing,
    *,
    kind: str,
    levels: ArrayLike | None = None,
    score: str = "square",
) -> Floats:
    """The market's prediction for each row of `current`; NaN for one that nobody answered.

    Near-copies count once, and answers that are out of character are set aside. Entrants with a
    record are then combined as `blend` or `forecast` would. Rows that too few of them answer get
    a robust average.

    Args:
        history: The earlier rounds, oldest first. A fixed test set's public rows are one round.
        current: The closing round.
        kind: `classes`, `number` or `quantiles`.
        levels: The quantiles' levels, in rising order.
        score: For a number, `square` or `absolute`: the loss to learn by.

    Examples:
        >>> publish([], Closing([[10.0, 11.0, 1e12]]), kind="number").tolist()
        [10.5]
    """
    check_choice(kind, KINDS, "kind")
    levels = as_levels(levels, kind)
    timeline = _timeline(history, Closing(*current), kind, levels)
    if not timeline.y.size:
        market = np.empty((0, timeline.entries.shape[2]))
    else:
        combine = partial(_combine, kind=kind, levels=levels, score=score)
        market = publish_timeline(timeline, kind, combine)
    return market[:, 0] if kind == "number" else market


def publish_timeline(
    timeline: Timeline, kind: str, combine: Callable[[Timeline, Integers], Floats]
) -> Floats:
    """`combine` learns from the entrants that have a record, and predicts the rows given."""
    closing = timeline.closing
    if not (active := present(timeline.entries[closing]).any(axis=0)).any():
        return timeline.entries[closing, 0]
    timeline = _without_copies(timeline._replace(entries=timeline.entries[:, active]), kind)
    entries = _screened(timeline, kind)
    if not (active := present(entries[closing]).any(axis=0)).all():
        # One that is wholly set aside must not sway the judging of the others either.
        entries = _screened(timeline._replace(entries=timeline.entries[:, active]), kind)

    market, here = robust_average(entries[closing], kind), present(entries[closing])
    veterans = here.any(axis=0) & _has_record(entries, timeline.y)
    if (served := has_quorum(here, veterans)).any():
        timeline = timeline._replace(entries=entries[:, veterans])
        learned = combine(timeline, np.flatnonzero(closing)[served])
        market[served] = learned + (_HEDGE if kind == "classes" else 0) * (market[served] - learned)
    return np.sort(market, axis=1) if kind == "quantiles" else market


def _without_copies(timeline: Timeline, kind: str) -> Timeline:
    entries, y = timeline.entries, timeline.y
    families = find_families(entries, least_shared=min(_RECORD, timeline.closing.sum()))
    families = join_noisy_copies(families, entries, y, kind, _LEAST_TESTED)
    # With no truth, heads must be counted to settle a quarrel between just two families.
    if len(families.members) <= 2 and np.isnan(y).all():
        return timeline
    return timeline._replace(entries=families.merge(entries))


def _screened(timeline: Timeline, kind: str) -> Floats:
    flagged = out_of_character(timeline, _has_record(timeline.entries, timeline.y), kind)
    return np.where(flagged[:, :, None], np.nan, timeline.entries)


def _has_record(entries: Floats, y: Floats) -> Mask:
    return present(entries)[~np.isnan(y)].sum(axis=0) >= _RECORD


def _combine(
    timeline: Timeline, rows: Integers, kind: str, levels: Floats | None, score: str
) -> Floats:
    """Learn from the rows that have a truth, and predict these."""
    entries, y, _, series = timeline
    scored = ~np.isnan(y) & present(entries).any(axis=1)
    if kind == "classes":
        market = Market(classes=np.arange(entries.shape[2]))
        market.fit(entries[scored], y[scored].astype(np.intp))
        return market.predict_proba(no_surer_than(entries[rows], entries[scored]))
    has_series = series.any() and np.isin(series[rows], series[scored]).any()
    has_series |= bool((np.diff(timeline.round) > 0).all())
    if kind == "number" and not has_series:
        return _fit_number(entries[scored, :, 0], y[scored], score).predict(entries[rows, :, 0])[
            :, None
        ]
    loss = score if levels is None else "pinball"
    aggregator = Aggregator(loss=loss, quantiles=None if levels is None else levels.tolist())
    timing: Any = {}
    if has_series:
        known_at = timeline.round + _lags(timeline, scored)
        timing = {"time": timeline.round, "series": series, "known_at": known_at}
    run = aggregator.run(entries[:, :, 0] if levels is None else entries, y, **timing)
    return run.forecasts[rows].reshape(len(rows), -1)


def _fit_number(x: Floats, y: Floats, score: str) -> Any:
    if score == "square":
        return fit_blend(x, y)
    return NumberBlender.fit(x, y, list(map(str, range(x.shape[1]))), None, None, Aim(0.5))


def _lags(timeline: Timeline, scored: Mask) -> Integers:
    """For each row, how many rounds its series' truth is behind now.

    The past is replayed as late as that, or chasing the last error would look better than it is.
    """
    latest = np.zeros(timeline.series.max() + 1, np.intp)
    np.maximum.at(latest, timeline.series[scored], timeline.round[scored])
    return (timeline.round[-1] - 1 - latest)[timeline.series]


def _timeline(
    history: Sequence[Past], current: Closing, kind: str, levels: Floats | None
) -> Timeline:
    """The latest rounds and then the closing one. Older rounds are not even read."""
    closing = as_entries(current.predictions, kind, levels)
    parts = [(closing, np.full(len(closing), np.nan), _keys(current.series, len(closing)))]
    room, n_rounds, n_rows = max(_ROWS, MOST_CELLS // math.prod(closing.shape[1:])), 0, 0
    for n in reversed(range(len(history) if len(closing) else 0)):
        past = Past(*history[n])
        try:
            entries = as_entries(past.predictions, kind, levels)
            y, keys = as_truth(past.truth, entries, kind), _keys(past.series, len(entries))
            if entries.shape[1:] != closing.shape[1:]:
                shapes = np.shape(past.predictions), np.shape(current.predictions)
                raise ValueError(
                    "its shape {} does not fit the closing round's, {}".format(*shapes)
                )
        except ValueError as error:
            raise ValueError(f"round {n} of the history: {error}") from None
        rows = sample_rows(np.flatnonzero(~np.isnan(y)), room - n_rows)
        parts.append((entries[rows], y[rows], [keys[t] for t in rows]))
        n_rounds, n_rows = n_rounds + bool(rows.size), n_rows + len(rows)
        if n_rows >= room or (n_rounds >= _ROUNDS and n_rows >= _ROWS):
            break
    all_entries, truths, all_keys = zip(*reversed(parts), strict=True)
    place: dict[Hashable, int] = {}
    return Timeline(
        np.concatenate(all_entries),
        np.concatenate(truths),
        np.repeat(np.arange(len(parts)), list(map(len, truths))),
        np.array([place.setdefault(key, len(place)) for it in all_keys for key in it], np.intp),
    )


def _keys(series: Any, n_rows: int) -> list[Hashable]:
    keys, positions = number_series(series, n_rows)
    return [keys[it] for it in positions]
