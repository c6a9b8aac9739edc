"""Whom a contest's market does not believe, although `blend` and `forecast` would.

Those combine a user's own models. A contest's entrants are strangers.
"""

import numpy as np

from parimutuel.core.arrays import Floats, Mask, answered, answering
from parimutuel.core.averages import mean_of_given
from parimutuel.targets.metric import Metric
from parimutuel.targets.screen.consensus import Consensus
from parimutuel.targets.screen.predictions import Screen
from parimutuel.targets.target import Target

_LEAST_FOR_MAJORITY = 3  # answers
_MINORITY_REACHES = 30.0  # How far beyond the other rows a minority may take one.
# On the public rows, a loss this far below every rival's is too good to believe. A smaller lead is
# too, if it rests on few rows, which cannot show how an entrant behaves.
_TOO_GOOD = 0.01
_TOO_GOOD_IF_FEW = 0.3
_FEW_ROWS = 50
_LEAST_ROWS = 10
# Public and private departures differ if by so many standard errors, and by such a ratio.
_SURPRISE = 3.5
_LEAST_RATIO = 1.25
_TINY = 1e-100


def find_unsupported(target: Target, new: Floats, y: Floats) -> Mask:
    """In rows that few answer, what is far beyond every truth and every other row's median."""
    is_wild = np.zeros(new.shape[:2], bool)
    answers = answering(new)
    n_answers = answers.sum(axis=1)
    has_no_majority = n_answers < _LEAST_FOR_MAJORITY
    is_thin = has_no_majority | (2 * n_answers <= answers.any(axis=0).sum())
    if target.is_bounded or not is_thin.any():
        return is_wild
    seen = np.concatenate([target.certain(y[answered(y)]), target.median(new[~is_thin])])
    if not len(seen):
        return is_wild
    screen = Screen.without_record(target, new).within_reach_of(target, seen)
    from_the_rest = target.distance(new[is_thin], screen.base_rate)
    is_wild[is_thin] = from_the_rest > _MINORITY_REACHES * screen.truths_reach
    is_void, excess = screen.measure(target, new[is_thin])
    is_wild[is_thin] |= is_void | ((excess > 1) & has_no_majority[is_thin, None])
    return is_wild


def find_discredited(new: Floats, is_wild: Mask) -> Mask:
    """The answers of those who are mostly wild where they can be checked, in rows with no other."""
    answers = answering(new)
    is_checked = answers & (answers.sum(axis=1, keepdims=True) > 1)
    is_discredited = 2 * (is_wild & is_checked).sum(axis=0) > is_checked.sum(axis=0)
    has_no_other = ~(answers & ~is_wild & ~is_discredited).any(axis=1, keepdims=True)
    return answers & is_discredited & has_no_other


def find_overfitted(
    target: Target, metric: Metric, public: Floats, y: Floats, private: Floats
) -> Mask:
    """On a fixed test set, those whose record on the public rows says nothing of the rest."""
    n_entrants = public.shape[1]
    if n_entrants < 2 or not len(y):
        return np.zeros(n_entrants, bool)
    row_metric = metric if metric.row_loss else target.usual_metrics[0]

    def losses_of(predictions: Floats) -> Floats:
        return mean_of_given(row_metric.losses(predictions, y).reshape(len(y), -1))

    losses = np.column_stack([losses_of(own) for own in public.swapaxes(0, 1)])

    def relative_to(rival: Floats) -> Floats:
        of_rival = np.where(np.isnan(losses), np.nan, losses_of(rival)[:, None])
        return (np.nansum(losses, axis=0) + _TINY) / (np.nansum(of_rival, axis=0) + _TINY)

    relative = relative_to(target.median(public))
    relative[~answering(public).any(axis=0)] = np.inf
    has_few = answering(public).sum(axis=0) < _FEW_ROWS
    is_too_good = _leads(relative, _TOO_GOOD) | (has_few & _leads(relative, _TOO_GOOD_IF_FEW))
    # If the base rate does nearly as well, it is the rivals that are poor.
    base_rate = np.broadcast_to(target.base_rate(y), (len(y), *target.shape))
    is_too_good &= relative_to(base_rate) < _TOO_GOOD_IF_FEW
    # One that is no better than the rest gets no more weight than they do.
    is_ahead = relative < np.median(relative)
    return is_too_good | (is_ahead & _behaves_otherwise(target, public, private))


def _leads(losses: Floats, ratio: float) -> Mask:
    """At most half, if a gulf parts it from all the others."""
    rising = np.sort(losses[np.isfinite(losses)])
    n_most = len(rising) // 2
    gulfs = np.flatnonzero(rising[:n_most] < ratio * rising[1 : n_most + 1])
    return losses <= rising[gulfs[-1]] if gulfs.size else np.zeros(len(losses), bool)


def _behaves_otherwise(target: Target, public: Floats, private: Floats) -> Mask:
    """An entrant that cannot tell the two apart keeps as far from the others on both.

    The private rows may be harder, so each is measured against how the entrants usually change.
    """
    logs = []
    variances = []
    for predictions in (public, private):
        distances = Consensus.of(target, predictions).distances
        # Roots, so that a few large distances do not decide.
        roots = np.sqrt(np.abs(distances))
        count = (~np.isnan(roots)).sum(axis=0)
        mean = np.where(count >= _LEAST_ROWS, mean_of_given(roots, axis=0), np.nan) + _TINY
        logs.append(np.log(mean))
        variances.append(mean_of_given((roots / mean - 1) ** 2, axis=0) / np.maximum(count, 1))
    changes = logs[1] - logs[0]
    if np.isnan(changes).all():
        return np.zeros(len(changes), bool)
    own = np.abs(changes - np.nanmedian(changes))
    is_large = own > np.log(np.sqrt(_LEAST_RATIO))
    return is_large & (own > _SURPRISE * np.sqrt(sum(variances)))
