"""A closing round's prediction: what `forecast` or `blend` would write for the same history.

A contest is open to strangers, so it first settles who takes part. A bloc of near-copies enters as
one, and a blend waits for an entrant to have a record.
"""

from typing import NamedTuple

import numpy as np

from parimutuel.blending.predictions import without
from parimutuel.combining.dated import follow_by_auto, pooling_weights
from parimutuel.combining.undated import combine_unlearned
from parimutuel.core.arrays import Floats, Integers, Mask, answered, answering, any_answered
from parimutuel.evaluation.copies import Families, find_families, sample_for_comparison
from parimutuel.evaluation.noisy_copies import join_noisy_copies
from parimutuel.targets.metric import Metric
from parimutuel.targets.screen import Wild
from parimutuel.targets.target import Target
from parimutuel.workflows.contest.fits import Fits
from parimutuel.workflows.contest.timeline import Timeline
from parimutuel.workflows.contest.trust import find_discredited, find_unsupported

_RECORD = 10  # An entrant with fewer scored answers is a newcomer.
_QUORUM = 3  # So many with a record speak for all, as do half of those who answer.
_LEAST_BLOC = 3  # Two near-copies may well be two honest models of one team.
# A few honest entrants can look like the best one plus noise, but seldom so many.
_LEAST_NOISY_BLOC = 6


class Published(NamedTuple):
    market: Floats  # For the closing rows; NaN for one that has no sound answer.
    wild: Wild  # For all the timeline's rows and entrants.
    weights: Floats | None = None  # (closing rows, entrants), if they were followed.
    replayed: Floats | None = None  # The market for all the timeline's rows, likewise.


def publish(
    timeline: Timeline,
    target: Target,
    metric: Metric,
    *,
    are_series: bool = False,
    fits: Fits | None = None,
) -> Published:
    """Series are followed as `forecast` does, and other questions blended as `blend` does.

    Unless `are_series` says so, the timeline must show it. The parts of one round share `fits`.

    Examples:
        >>> from parimutuel.targets.kinds.number import Number
        >>> timeline = Timeline.of([], np.array([[10.0, 11.0, 1e12]]))
        >>> publish(timeline, Number(), Number().find_metric("rmse")).market.tolist()
        [10.5]
    """
    closing = timeline.closing
    new = timeline.predictions[closing]
    is_wild = find_unsupported(target, new, timeline.y)
    if is_wild.any():
        timeline = timeline._replace(predictions=timeline.predictions.copy())
        timeline.predictions[closing] = without(new, is_wild)[:]
    fits = fits or Fits(target, metric)
    published = _publish_blocs(timeline, target, metric, fits, are_series=are_series)
    is_wild |= published.wild.predictions[closing]
    is_discredited = find_discredited(new, is_wild)
    published.market[is_discredited.any(axis=1)] = np.nan
    published.wild.predictions[closing] = is_wild | is_discredited
    return published


def _publish_blocs(
    timeline: Timeline, target: Target, metric: Metric, fits: Fits, *, are_series: bool
) -> Published:
    is_dated = target.is_dated and (are_series or timeline.has_series(target))
    answers = answering(timeline.predictions)
    # To a blend, one who has left is a model with no test table.
    entrants = np.flatnonzero(answers[slice(None) if is_dated else timeline.closing].any(axis=0))
    wild = Wild(np.zeros(answers.shape, bool), np.zeros(len(answers), bool))
    if not answers[timeline.closing].any():
        return Published(np.full((timeline.closing.sum(), *target.shape), np.nan), wild)

    # The history is large, so it is copied only if it changes.
    if len(entrants) < answers.shape[1]:
        timeline = timeline._replace(predictions=timeline.predictions.take(entrants, axis=1))
    blocs = _find_blocs(timeline, target)
    if len(blocs.members) < len(entrants):
        timeline = timeline._replace(predictions=blocs.merge(timeline.predictions))
    if is_dated:
        market, found, weights, replayed = _follow(timeline, target, metric)
    else:
        heads = np.array([len(bloc) for bloc in blocs.members])
        market, found, weights, replayed = _blend(timeline, target, fits, heads)
    for bloc, is_wild in zip(blocs.members, found.predictions.T, strict=True):
        wild.predictions[:, entrants[bloc]] = is_wild[:, None] & answers[:, entrants[bloc]]
    if weights is not None:
        weights = _shared_out(weights, blocs, entrants, answers[timeline.closing])
    return Published(market, wild._replace(truths=found.truths), weights, replayed)


def _shared_out(weights: Floats, blocs: Families, entrants: Integers, answers: Mask) -> Floats:
    """Each bloc's weight goes equally to those of its members who answer."""
    shared = np.full(answers.shape, np.nan)
    for bloc, own in zip(blocs.members, weights.T, strict=True):
        members = answers[:, entrants[bloc]]
        each = own / members.sum(axis=1).clip(1)
        shared[:, entrants[bloc]] = np.where(members, each[:, None], np.nan)
    return shared


def _find_blocs(timeline: Timeline, target: Target) -> Families:
    """Each bloc, and each other entrant alone.

    Beside a few absurd entrants all the honest ones look like a bloc, and would be outvoted if they
    counted once. So there are no blocs unless the largest has sensible rivals.
    """
    entries, truths = sample_for_comparison(*target.as_cases(timeline.predictions, timeline.y))
    near = find_families(entries, least_shared=min(_RECORD, timeline.closing.sum()))
    noisy = join_noisy_copies(near, entries, truths, _LEAST_NOISY_BLOC)
    if len(noisy.members) < len(near.members):
        # By the closing round alone, since its rivals may have been sensible until now.
        now = noisy._replace(distances=_closing_distances(timeline, target))
        if now.has_rivals_to_its_largest(like_it=True):
            return noisy.only_blocs_of(_LEAST_BLOC)
    near = near.only_distinct()
    return near.only_blocs_of(_LEAST_BLOC if near.has_rivals_to_its_largest() else np.inf)


def _closing_distances(timeline: Timeline, target: Target) -> Floats:
    closing = timeline.closing
    new, _ = sample_for_comparison(
        *target.as_cases(timeline.predictions[closing], timeline.y[closing])
    )
    return find_families(new, least_shared=1).distances


def _follow(timeline: Timeline, target: Target, metric: Metric) -> Published:
    followed = follow_by_auto(timeline.as_rounds(target), metric)
    closing = timeline.closing
    is_sound = answering(timeline.predictions[closing]) & ~followed.wild.predictions[closing]
    weights = pooling_weights(followed.run.weights[closing], is_sound)
    return Published(followed.forecasts[closing], followed.wild, weights, followed.forecasts)


def _blend(timeline: Timeline, target: Target, fits: Fits, heads: Integers) -> Published:
    """An entrant whose every answer is wild counts as one who has left.

    `heads` counts the entrants in each bloc.
    """
    first = _blend_all(timeline, target, fits, heads)
    closing = timeline.closing
    is_sound = answering(timeline.predictions[closing]) & ~first.wild.predictions[closing]
    stays = is_sound.any(axis=0)
    if stays.all() or not stays.any():
        return first
    rest = timeline._replace(predictions=timeline.predictions[:, stays])
    market, wild, *_ = _blend_all(rest, target, fits, heads[stays])
    first.wild.predictions[:, stays] = wild.predictions
    return Published(market, Wild(first.wild.predictions, wild.truths))


def _blend_all(timeline: Timeline, target: Target, fits: Fits, heads: Integers) -> Published:
    """Rows that too few with a record answer get a robust average of all the answers."""
    closing = np.flatnonzero(timeline.closing)
    new = timeline.predictions[closing]
    wild = Wild(np.zeros(timeline.predictions.shape[:2], bool), np.zeros(len(timeline.y), bool))
    has_truth = answered(timeline.y)
    answers = answering(timeline.predictions)
    has_record = answers[has_truth].sum(axis=0) >= _RECORD
    is_served = _has_quorum(answers[closing], has_record * heads)
    if is_served.all() and has_record.all():  # Nothing of the average would be left.
        market = np.full((len(new), *target.shape), np.nan)
    else:
        market, wild.predictions[closing] = combine_unlearned(target, new)
    if not is_served.any():
        return Published(market, wild)

    known = np.flatnonzero(has_truth & answers[:, has_record].any(axis=1))
    established = timeline.predictions[np.ix_(known, has_record)]
    combination, wild_before = fits.fit(established, timeline.y[known])
    learned, is_wild = combination.predict(new[np.ix_(is_served, has_record)])
    wild.truths[known] = wild_before.truths
    wild.predictions[np.ix_(known, has_record)] = wild_before.predictions
    wild.predictions[np.ix_(closing[is_served], has_record)] = is_wild

    # Where the blend has no sound answer left, the others' average stands in, if there are any.
    is_lost = ~any_answered(learned)
    lost = np.flatnonzero(is_served)[is_lost]
    if lost.size:
        others = new[lost]
        others[wild.predictions[closing[lost]]] = np.nan
        learned[is_lost] = target.robust_average(others)
    market[is_served] = learned
    market[np.isnan(new).all(axis=1)] = np.nan  # As for a label that nobody answers.
    if combination.decision:
        market = combination.decision.apply(market)
    return Published(market, wild)


def _has_quorum(answers: Mask, heads_with_record: Integers) -> Mask:
    needed = np.clip(answers.sum(axis=1) / 2, 1, _QUORUM)
    return answers @ heads_with_record >= needed
