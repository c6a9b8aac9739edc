"""A whole table of rounds at once."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import find_missing
from parimutuel.core.labels import as_labels
from parimutuel.core.old_pickles import upgrade_run
from parimutuel.core.progress import counted
from parimutuel.experts.learners import Learners
from parimutuel.experts.schedule import Schedule

# Numbers between two chances to show progress, or to be interrupted.
_SEGMENT = 2**22
_MOST_WATCHED = 200


@dataclass(frozen=True)
class Run:
    """What `Aggregator.run` returns. Rounds are in the order in which they were given.

    Attributes:
        forecasts: Shape (rounds,), or (rounds, levels or classes). NaN where all experts slept.
        weights: Shape (rounds, experts), with one more axis for quantile levels.
        experts: The names of the weights' columns, if the experts have names.
        loss: The mean over the rounds that have a forecast and a truth.
        n_missing: The number of rounds on which all experts slept.
        regret: As `Aggregator.regret_`, at the end of the run; so are `bound` and `guarantee`.
        wild_forecasts: Shape (rounds, experts): those that `auto` set aside as far from all else.
        wild_truths: Shape (rounds,): those that it did not learn from, for the same reason.
    """

    forecasts: Floats
    weights: Floats
    experts: list[Any] | None
    loss: float
    n_missing: int
    regret: float
    bound: float | None
    guarantee: str
    wild_forecasts: Mask = field(default_factory=lambda: np.zeros((0, 0), bool), kw_only=True)
    wild_truths: Mask = field(default_factory=lambda: np.zeros(0, bool), kw_only=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_run(state))


class Played(NamedTuple):
    """What the loop gave for each round, in its own shapes."""

    forecasts: Floats
    weights: Floats
    wild_forecasts: Mask
    wild_truths: Mask


def number_series(series: Any, n_rounds: int) -> tuple[list[Hashable], Integers]:
    """The series' keys, and each round's position among them. Several columns make tuples."""
    if series is None:
        return [None], np.zeros(n_rounds, np.intp)
    if hasattr(series, "columns") or getattr(series, "ndim", 1) == 2:
        series = [tuple(row) for row in np.asarray(series, dtype=object).tolist()]
    keys = as_labels(series, "series")
    if len(keys) != n_rounds:
        raise ValueError(f"there are {n_rounds} rounds, but series has {len(keys)}")
    if keys.dtype.kind in "mM" and np.datetime_data(keys.dtype)[0] == "ns":
        keys = keys.astype(f"{keys.dtype.kind}8[us]")  # Else `tolist` gives plain numbers.
    if keys.dtype.kind in "iu":  # As below, without a step of Python for each round.
        different, firsts, positions = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        return different[order].tolist(), np.argsort(order)[positions]
    place: dict[Hashable, int] = {}
    positions = np.array([place.setdefault(key, len(place)) for key in keys.tolist()], np.intp)
    for key, position in place.items():
        if key is None or has_gap(key):
            raise ValueError(f"series is missing in round {np.argmax(positions == position)}")
    return list(place), positions


def has_gap(key: Hashable) -> bool:
    """Whether a key is or holds a NaN, which would never match itself."""
    if isinstance(key, tuple):
        return any(map(has_gap, key))
    return not isinstance(key, str | int | None) and bool(find_missing(np.array(key, object)))


def assign_learners(
    learners: Learners,
    keys: Sequence[Hashable],
    series: Integers,
    schedule: Schedule,
    *,
    pool: bool,
) -> Integers:
    """Each round's learner, in the order of issue."""

    def engage(key: Hashable) -> int:
        learner = learners.free_learner(key)
        learners.enrol(key, learner)
        return learner

    if schedule.order is not None:
        series = series[schedule.order]
    if not pool:
        learner_of = np.array([engage(key) for key in keys], np.intp)
        return learner_of[series] if learner_of.any() else np.zeros(len(series), np.intp)
    learner_of = np.empty_like(series)
    waiting = schedule.closings.tolist()[::-1]  # The next to close is last.
    busy_before = set(learners.busy)
    for t, position in enumerate(series.tolist()):
        while waiting and waiting[-1][1] <= t:
            closed, _ = waiting.pop()
            learners.busy.remove(learner_of[closed])
        learner = engage(keys[position])
        learners.busy.add(learner)
        learner_of[t] = learner
    learners.busy = busy_before
    return learner_of


def replay(
    learners: Learners,
    advice: Floats,
    y: Floats,
    learner_of: Integers,
    schedule: Schedule,
    watch: Callable[[int], None] | None = None,
) -> tuple[Played, float]:
    """The rounds, and their mean loss. `watch` is told the rounds issued, up to 200 times."""
    order = schedule.order
    settlements = schedule.settlements
    given = advice, y
    if order is not None:
        advice, y = advice[order], y[order]
    n_rounds, width, n_experts = advice.shape
    due = settlements[:, 1]
    longest_wait = int((due - settlements[:, 0]).max(initial=1))
    buffers = learners.without_huge(learners.buffers(advice, y, learner_of, longest_wait))
    step = 1 + (n_rounds // _MOST_WATCHED if watch else _SEGMENT // (width * n_experts))
    stops = [*range(0, n_rounds, step), n_rounds]

    done = 0
    total_loss = 0.0
    scored_before = learners.n_settled
    for start, stop in counted(pairwise(stops), "Forecasting", len(stops) - 1):
        end = len(due) if stop == n_rounds else bisect_right(due, stop)
        try:
            total_loss += learners.play(buffers, settlements[done:end], start, stop)
        except ValueError:
            # Again, by the user's numbering of the rounds.
            learners.check_range(*given)
            raise
        done = end
        if watch:
            watch(stop)
    learners.n_issued += n_rounds
    back = slice(None) if order is None else np.argsort(order)
    played = Played(*(getattr(buffers, name)[back] for name in Played._fields))
    n_scored = learners.n_settled - scored_before
    mean_loss = total_loss / n_scored if n_scored else np.nan
    return played, mean_loss
