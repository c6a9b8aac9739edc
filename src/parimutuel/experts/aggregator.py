"""`Aggregator`: several forecasts in, one out, learning as the truth comes in."""

import math
from collections.abc import Callable, Hashable, Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.core.files import PathLike
from parimutuel.core.old_pickles import upgrade_aggregator
from parimutuel.experts.accounts import word_no_bound
from parimutuel.experts.learners import Learners
from parimutuel.experts.options import Options, make_learners, vector_shape
from parimutuel.experts.problem import as_forecasts, as_one_round, infer_classes
from parimutuel.experts.replay import Run, assign_learners, has_gap, number_series, replay
from parimutuel.experts.rules import RULES
from parimutuel.experts.saving import OpenRounds, load_aggregator, restore_state, save_aggregator
from parimutuel.experts.schedule import make_schedule

Forecasts = ArrayLike | Mapping[Any, Any]


class Aggregator(Options):
    """Combines experts' forecasts round by round, with a guarantee on any sequence.

    One round's forecasts are a vector with an entry an expert, or a mapping by name; each entry
    is a number, or a vector of quantiles or class probabilities. Under log or Brier loss a single
    number is the probability of an event. An expert that is NaN or absent sleeps, and a new name
    joins. Every method carries on from the state that the last one left.

    Args:
        rule: `auto`, `mlpol`, `boa`, `hedge`, `adahedge`, `fixed-share`, `aggregating`, `ridge`,
            `market`, `wsu`, `regret-matching`, `median` or `weighted-median`.
        loss: `square`, `absolute`, `percentage`, `pinball`, `log`, `brier`, or a function
            `loss(forecast, truth)` of two numbers that is convex in the first.
        quantiles: The levels that the forecasts are for, under pinball loss.
        classes: The labels that the probabilities are for. By default they are 0, 1, ..., or the
            sorted words in the first `run`'s truths. A single probability is for the second.
        bounds: `(low, high)` of all forecasts and truths. `aggregating` and `wsu` need them under
            square loss, and assume (0, 1).
        experts: The names of all experts, including any that have yet to appear.
        shared: Whether all series share one set of weights. Without it, `auto` still learns
            across series as far as that helps.
        pool: Keep the guarantee when truth is late, by a pool of learners for each series.
        gradient: Whether to compete with the best blend of experts rather than the best one.
            On for `mlpol`, `boa`, `adahedge` and `fixed-share`; off for `hedge`.
        learning_rate: Fixes the rate of `hedge`, `fixed-share` or `wsu`.
        randomized: Make `hedge` follow one expert, drawn by the weights.
        random_state: The seed of those draws.
        tax: The share of weight dealt out equally each round, by `fixed-share` or `market`.
        stake: The share of its wealth that an agent of `market` bets each round.
        eta: The risk aversion of those agents.
        smoothing: The share of their beliefs that is spread evenly over the classes.
        discount: What `ridge` multiplies the past by each round.

    Examples:
        >>> aggregator = Aggregator(rule="mlpol")
        >>> aggregator.issue({"low": 10.0, "high": 14.0}, key="Monday")
        12.0
        >>> aggregator.settle("Monday", 13.5)
        >>> aggregator.predict({"low": 11.0, "high": 15.0, "new": 20.0})
        15.0
    """

    _learners: Learners | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._open: OpenRounds = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_aggregator(state))
        if self._design < RULES[self.rule].design:
            saved = self._learners.to_state() if self._learners else None
            self._learners, self._open = restore_state(self, self._design, saved, self._open)
            self._design = RULES[self.rule].design

    def run(
        self,
        forecasts: Forecasts,
        y: ArrayLike,
        *,
        time: ArrayLike | None = None,
        series: Any = None,
        delay: int = 0,
        known_at: ArrayLike | None = None,
    ) -> Run:
        """Forecast each round from the truths known before it, and learn from them all.

        Args:
            forecasts: Shape (rounds, experts), with one more axis for quantile levels or classes.
                Or a data frame, or a mapping from each expert's name to its forecasts.
            y: The truths; NaN or None where there is none.
            time: Each round's date or number. Rounds of one time cannot see each other's truth.
                By default they follow one another.
            series: Each round's key, or several columns of keys.
            delay: How many more rounds of a series are forecast before a truth is known.
            known_at: When each truth became known; only later rounds use it.
        """
        return self._run(forecasts, y, time, series, delay, known_at)

    def predict(self, forecasts: Forecasts, *, series: Hashable = None) -> Any:
        """One round's forecast; NaN if all experts sleep. This changes nothing."""
        learners, advice = self._one_round(forecasts)
        if learners is None:
            return advice
        return learners.play_one(advice, math.nan, learners.free_learner(self._series(series)))

    def update(self, forecasts: Forecasts, y: Any, *, series: Hashable = None) -> None:
        """Learn from one round, as if its truth came straight after `predict`."""
        learners, advice = self._one_round(forecasts)
        if learners is None:
            return
        learners, series = _safe_to_change(learners), self._series(series)
        learner = learners.free_learner(series)
        learners.play_one(advice, _one_truth(learners, y), learner)
        self._keep(learners, series, learner)

    def issue(self, forecasts: Forecasts, *, key: Hashable, series: Hashable = None) -> Any:
        """As `predict`, keeping the round open under `key` until `settle`."""
        if key in self._open:
            raise ValueError(f"the round {key!r} is already open; settle it first")
        if has_gap(key):
            raise ValueError(f"the key {key!r} has a missing value, so it could not be settled")
        (learners, advice), series = self._one_round(forecasts), self._series(series)
        if learners is None:
            self._open[key] = None
            return advice
        learner = learners.free_learner(series)
        forecast, self._open[key] = learners.issue(advice, learner)
        self._keep(learners, series, learner)
        if self.pool:
            learners.busy.add(learner)
        return forecast

    def settle(self, key: Hashable, y: Any) -> None:
        """Learn from an open round's truth. With None or NaN, close the round and learn nothing."""
        if key not in self._open:
            raise KeyError(f"no round is open under {key!r}: it was not issued, or is settled")
        if issued := self._open[key]:
            learners = _safe_to_change(self._started())
            if not math.isnan(truth := _one_truth(learners, y)):
                learners.settle(issued, truth)
            learners.busy.discard(issued.learner)
            self._learners = learners
        del self._open[key]

    def weights(self, series: Hashable = None) -> Floats:
        """The weights of the next round if no expert sleeps, in the order of `experts_`."""
        learners = self._started()
        if not self.shared and series not in learners.by_series:
            raise KeyError(
                f"there is no series {series!r}, only {listed(list(learners.by_series))}"
            )
        return learners.weights(learners.free_learner(self._series(series)))

    @property
    def experts_(self) -> list[Any] | None:
        """The experts' names, in the order in which they appeared."""
        names = self._started().names
        return None if names is None else list(names)

    @property
    def open_keys_(self) -> list[Hashable]:
        """The rounds that are issued and not settled, oldest first."""
        return list(self._open)

    @property
    def regret_(self) -> float:
        """Our total loss less an expert's on the rounds that it attended, at its largest."""
        return self._started().regret()

    @property
    def bound_(self) -> float | None:
        """What the rule guarantees that `regret_` does not exceed; None if no guarantee applies."""
        bound = self._started().bound()
        return None if isinstance(bound, str) else bound

    @property
    def guarantee_(self) -> str:
        """The guarantee in words, or why none applies."""
        return self._word_guarantee(self._started().bound())

    def save(self, path: PathLike) -> None:
        """Write the state, open rounds included, as JSON."""
        save_aggregator(path, self, self._learners, self._open)

    @classmethod
    def load(cls, path: PathLike, *, loss: Callable[[float, float], float] | None = None) -> Self:
        """Resume from `save`. A loss of your own is not saved, so pass it again."""
        loaded, learners, open_rounds = load_aggregator(path, cls, loss)
        loaded._learners, loaded._open = learners, open_rounds
        return loaded

    def _run(
        self,
        forecasts: Any,
        y: Any,
        time: Any,
        series: Any,
        delay: int,
        known_at: Any,
        watch: Callable[[Learners, int], None] | None = None,
    ) -> Run:
        """Works on a copy, so that a fault leaves the aggregator as it was."""
        learners, advice = self._line_up(*as_forecasts(forecasts), y)
        learners, problem = learners.copy(), learners.problem
        truth = problem.truth(y, len(advice))
        keys, positions = number_series(series, len(advice))
        schedule = make_schedule(~np.isnan(truth), time, positions, delay, known_at)
        keys = [None for _ in keys] if self.shared else keys
        learner_of = assign_learners(learners, keys, positions, schedule, pool=self.pool)
        played, loss = replay(
            learners, advice, truth, learner_of, schedule, watch and (lambda t: watch(learners, t))
        )
        self._learners = learners
        return Run(
            forecasts=problem.present(played.forecasts),
            weights=problem.present_weights(played.weights),
            experts=self.experts_,
            loss=loss,
            n_missing=int(np.isnan(played.forecasts[:, 0]).sum()),
            regret=self.regret_,
            bound=self.bound_,
            guarantee=self.guarantee_,
            wild_forecasts=played.wild_forecasts,
            wild_truths=played.wild_truths,
        )

    def _word_guarantee(self, bound: float | str) -> str:
        if isinstance(bound, str):
            return word_no_bound(bound)
        caveat = ", with probability 0.95" if self.randomized else ""
        caveat += ", if the loss is convex" if callable(self.loss) and not self.randomized else ""
        return f"The regret against any expert is guaranteed to be at most {bound:.6g}{caveat}."

    def _without_shifts(self) -> Self:
        """A copy of one under `auto`, which no longer corrects its forecasts for past errors."""
        other = copy(self)
        other._learners = self._started().copy()
        other._learners.rule = other._learners.rule.without_shifts()  # type: ignore[attr-defined]
        return other

    def _started(self) -> Learners:
        if self._learners is None:
            raise AttributeError("this Aggregator has seen no round yet")
        return self._learners

    def _line_up(self, values: Floats, names: Any, y: Any = None) -> tuple[Learners, Floats]:
        """The advice in the experts' order, and the learners: a copy if any expert has joined."""
        learners = self._learners
        if names is not None and len(set(names)) < len(names):
            raise ValueError(f"the experts' names must differ: {listed(names, 20)}")
        if learners is None:
            known = names if self.experts is None else list(self.experts)
            shape, n_experts = values.shape[2:], len(known) if known else values.shape[1]
            classes = infer_classes(self.loss, shape, y) if self.classes is None else self.classes
            learners = make_learners(self, shape, classes, known, n_experts)
        if names is None:
            if values.shape[1] != learners.n_experts:
                raise ValueError(
                    f"there are {values.shape[1]} forecasts for {learners.n_experts} experts; "
                    "pass NaN for one that sleeps, or name them so that they can come and go"
                )
        elif names != learners.names:
            if learners.names is None:
                raise ValueError("the earlier forecasts had no names to match these with")
            place = {name: i for i, name in enumerate(learners.names)}
            if newcomers := [name for name in names if name not in place]:
                if not RULES[self.rule].joins:
                    raise ValueError(
                        f"{listed(newcomers)} cannot join: the rule {self.rule!r} sets its rates "
                        "by the number of experts, so name them all at the start with experts="
                    )
                learners = learners.joined_by(newcomers)
                place |= {name: len(place) + n for n, name in enumerate(newcomers)}
            given, values = values, np.full((len(values), len(place), *values.shape[2:]), np.nan)
            values[:, [place[name] for name in names]] = given
        return learners, learners.problem.advice(values, learners.names)

    def _one_round(self, forecasts: Any) -> tuple[Learners | None, Any]:
        """The learners and the advice; None and NaN, if a first round is too blank for a shape."""
        learners, (names, values) = self._learners, as_one_round(forecasts)
        if learners and learners.problem.width == 1 and (names is None or names == learners.names):
            is_plain = values.shape == (learners.n_experts,) and not learners.problem.shape
            if is_plain:  # The usual round, in as few steps as can be.
                return learners, values
        if names is not None and values.ndim == 1 and np.isnan(values).all():
            if learners and not names:
                return learners, np.full((learners.problem.width, learners.n_experts), np.nan)
            if learners:
                values = np.full((len(names), *learners.problem.shape), np.nan)
            elif not names or self.loss in ("pinball", "log", "brier"):
                return None, np.full(vector_shape(self), np.nan)[()]
        if values.ndim not in {1, 2} or not values.size:
            raise ValueError(
                "one round's forecasts must have shape (experts,), with one more axis for "
                f"quantile levels or classes, not {values.shape}"
            )
        return self._line_up(values[None], names)

    def _keep(self, learners: Learners, series: Hashable, learner: int) -> None:
        learners.enrol(series, learner)
        learners.n_issued += 1
        if learners is not self._learners:
            self._learners = learners

    def _series(self, series: Hashable) -> Hashable:
        if series is None or self.shared:
            return None
        if has_gap(series):
            raise ValueError(f"the series {series!r} has a missing value")
        return series


def _safe_to_change(learners: Learners) -> Learners:
    """A user's own loss may fail halfway through an update."""
    return learners.copy() if learners.problem.callback else learners


def _one_truth(learners: Learners, y: Any) -> float:
    if isinstance(y, float) and not learners.problem.is_probability:
        return y
    return float(learners.problem.truth([y], 1)[0])
