"""The best that could have been done in hindsight."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import check_choice, check_count
from parimutuel.core.dispatch import Cost, interpretable
from parimutuel.core.jit import kernel
from parimutuel.experts.best_blend import best_blend, fill_with_mean
from parimutuel.experts.losses import losses_of
from parimutuel.experts.problem import Problem, as_forecasts, infer_classes

_KINDS = ("expert", "convex", "linear", "shifting")
_MOST_SWITCH_CELLS = 10**8


@dataclass(frozen=True)
class Hindsight:
    """What `oracle` returns.

    Attributes:
        forecasts: What the oracle would have said; NaN where all experts slept.
        weights: One for each expert; for `"shifting"`, a row of them for each round.
        loss: The mean over the rounds that have a forecast and a truth.
        experts: The names of the weights, if the experts have names.
    """

    forecasts: Floats
    weights: Floats
    loss: float
    experts: list[Any] | None


def oracle(
    forecasts: Any,
    y: ArrayLike,
    *,
    kind: str = "convex",
    loss: Any = "square",
    switches: int = 1,
    quantiles: ArrayLike | None = None,
    classes: ArrayLike | None = None,
) -> Hindsight:
    """The combination with the least loss, chosen knowing every truth.

    An expert who sleeps counts as giving the mean of those awake, so that all are judged on the
    same rounds. One set of weights serves all quantile levels. Under a loss of your own a blend is
    found by descent, which may stop a little short at a kink. The other arguments are those of
    `Aggregator` and its `run`.

    Args:
        kind: The best `"expert"`; the best fixed weights that are `"convex"` (at least 0, and
            summing to 1) or `"linear"` (any); or the best `"shifting"` sequence of experts.
        switches: How often that sequence may change.

    Examples:
        >>> oracle([[1, 3], [2, 6]], [2.5, 5]).weights
        array([0.25, 0.75])
    """
    check_choice(kind, _KINDS, "kind")
    check_count(switches, "switches", least=0)
    values, names = as_forecasts(forecasts)
    classes = infer_classes(loss, values.shape[2:], y) if classes is None else classes
    problem = Problem(loss, values.shape[2:], quantiles, classes)
    if kind == "linear" and problem.is_probability:
        raise ValueError('a linear blend of probabilities need not be one; use kind="convex"')
    advice = problem.advice(values, names)
    truth = problem.truth(y, len(values))
    problem.check_range(advice, truth, names)
    advice = fill_with_mean(advice)
    scored = ~np.isnan(advice[:, 0, 0] + truth)
    if not scored.any():
        raise ValueError("no round has both a forecast and a truth")

    if kind in {"convex", "linear"}:
        weights = best_blend(problem.loss, advice[scored], truth[scored], convex=kind == "convex")
    else:
        losses = np.nan_to_num(losses_of(problem.loss, advice, truth))
        chosen = (
            losses.sum(axis=0).argmin() if kind == "expert" else best_sequence(losses, switches)
        )
        weights = np.equal.outer(chosen, np.arange(losses.shape[1])).astype(float)
    combined = np.einsum("...di,...i->...d", advice, weights)
    mean_loss = losses_of(problem.loss, combined[:, :, None], truth)[scored].mean()
    if problem.callback:
        problem.callback.check()
    return Hindsight(problem.present(combined), weights, float(mean_loss), names)


def best_sequence(losses: Floats, switches: int) -> Integers:
    """The expert to follow in each round."""
    if switches >= len(losses) - 1:
        return losses.argmin(axis=1)
    if len(losses) * switches > _MOST_SWITCH_CELLS:
        raise ValueError(f"rounds times switches may be at most {_MOST_SWITCH_CELLS:,}")
    return _best_sequence(losses, int(switches))


def _cost(losses: Floats, switches: int) -> Cost:
    return Cost(1e-6 * losses.size * (switches + 1), 1.5)


@interpretable(_cost)
@kernel
def _best_sequence(losses: Floats, switches: int) -> Integers:
    """cost[m, i] is the least loss of a sequence with at most m switches that ends at i."""
    n_rounds, n_experts = losses.shape
    cost = np.zeros((switches + 1, n_experts))
    since = np.zeros((switches + 1, n_experts), np.intp)
    leaders = np.empty((n_rounds, switches + 1, 2), np.int32)  # Who is best, and since when.
    for t in range(n_rounds):
        for m in range(switches, -1, -1):
            after_switch = cost[m - 1, leaders[t - 1, m - 1, 0]] if m and t else np.inf
            best = 0
            for i in range(n_experts):
                if after_switch < cost[m, i]:
                    cost[m, i] = after_switch
                    since[m, i] = t
                cost[m, i] += losses[t, i]
                best = i if cost[m, i] < cost[m, best] else best
            leaders[t, m, 0] = best
            leaders[t, m, 1] = since[m, best]
    sequence = np.empty(n_rounds, np.intp)
    end = n_rounds
    m = switches
    while end:
        start = leaders[end - 1, m, 1]
        sequence[start:end] = leaders[end - 1, m, 0]
        end = start
        m -= 1
    return sequence
