"""What a metric is, and how one is found by its name. The metrics themselves are in `metrics/`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from parimutuel.blending.aim import Aim
from parimutuel.blending.decisions import CountScore, Decider
from parimutuel.blending.weights import Weights
from parimutuel.core.arrays import Floats, Mask, Truths, answered, any_answered
from parimutuel.core.errors import InputError

if TYPE_CHECKING:
    from parimutuel.targets.target import Target


class Undefined(NamedTuple):
    """The truths that a metric cannot score."""

    find: Callable[[Floats], Mask]
    reason: str  # It follows the truth's value in a message.
    advice: str = "see {metric}"


class Ratio(NamedTuple):
    """A score whose errors are divided by a size, and not only by their number."""

    errors: Callable[[Floats, Truths], Floats]
    # None divides them by the truths' total. Otherwise each series' errors are divided by those of
    # repeating the truth of so many dates before, and the series' scores are averaged.
    season: int | None = None
    is_signed: bool = False  # Whether errors may cancel.


def _unchanged(loss: float) -> float:
    return loss


@dataclass(frozen=True)
class Metric:
    """A score of one method's predictions, which have a row for each truth and no gaps.

    It has either a `row_loss` or a `formula`. Only with the first can it judge rows that arrive
    over time, as those of a rolling contest do. `forecast` can also follow a `ratio`.
    """

    name: str
    title: str
    kind: str  # Of target.
    # Each row's loss, which is never negative; for several labels it may be each label's.
    row_loss: Callable[[Floats, Truths], Floats] | None = None
    from_loss: Callable[[float], float] = _unchanged  # The score, from the mean of those losses.
    # Of predictions and truths. To serve weighted rows, it also takes the keyword `weight`.
    formula: Callable[..., float] | None = None
    ratio: Ratio | None = None
    higher_is_better: bool = False
    aliases: tuple[str, ...] = ()
    meaning: str = ""  # For a reader of a page, if its title does not say it.
    undefined: Undefined | None = None
    rule_loss: str | None = None  # The loss of `Aggregator` that is its row loss, if one is.
    learned_by: str | None = None  # Or else, the metric that a rule learns by in its place.
    aim: Aim | None = None  # What a blend is fitted to; by default, a search on its values.
    decider: Decider | None = None  # If labels are submitted, and not probabilities.
    of_counts: CountScore | None = None  # Its value, if that depends only on the labels' counts.
    top: int | None = None  # If this many of the likeliest labels are.
    is_ordered: bool = False  # Whether it takes the classes for grades.
    is_thread_safe: bool = True
    # The metric for a given target, which may be refused; and for the number after an @.
    for_target: Callable[["Target"], "Metric"] | None = None
    at: Callable[[float], "Metric"] | None = None

    @property
    def key(self) -> str:
        """Its name in a summary's data."""
        name = self.name.removeprefix("label_")
        return {"log": "log_loss", "mean_pinball": "pinball"}.get(name, name)

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    @property
    def fitted_aim(self) -> Aim:
        return Aim(cost=self.cost) if self.aim is None else self.aim

    @property
    def has_row_loss(self) -> bool:
        return self.row_loss is not None

    @property
    def needs_series(self) -> bool:
        return self.ratio is not None and self.ratio.season is not None

    @property
    def teacher(self) -> "Metric":
        """The one that a rule learns by, and that credit is paid by."""
        return self if self.learned_by is None else METRICS[self.learned_by]

    @property
    def takes_decisions(self) -> bool:
        """Whether it scores chosen labels, and not their probabilities."""
        return bool(self.decider or self.fitted_aim.decision)

    @property
    def takes_weights(self) -> bool:
        return self.formula is None or "weight" in inspect.signature(self.formula).parameters

    def measure(self, predictions: Floats, y: Truths, weight: Weights = None) -> float:
        if self.formula:
            weighting = {} if weight is None else {"weight": weight}
            return float(self.formula(predictions, y, **weighting))
        assert self.row_loss is not None
        return self.of_losses(self.row_loss(predictions, y), weight)

    def of_losses(self, losses: Floats, weight: Weights) -> float:
        """Its value, from what `row_loss` gave."""
        mean = losses.mean() if weight is None else np.average(losses, 0, weight).mean()
        return float(self.from_loss(mean))

    def cost(self, predictions: Floats, y: Truths, weight: Weights = None) -> float:
        """Its value, with the sign that makes lower better."""
        value = self.measure(predictions, y, weight)
        return -value if self.higher_is_better else value

    def losses(self, predictions: Floats, y: Truths) -> Floats:
        """`row_loss` or a ratio's errors, with NaN for a row that lacks a prediction or a truth."""
        row_loss = self.ratio.errors if self.ratio else self.row_loss
        assert row_loss is not None
        is_scored = any_answered(predictions) & answered(y)
        if is_scored.all():
            return row_loss(predictions, y)
        found = row_loss(predictions[is_scored], y[is_scored])
        losses = np.full((len(y), *found.shape[1:]), np.nan)
        losses[is_scored] = found
        return losses

    def as_loss(self) -> "Metric":
        """One that is lower when better, so that two scores have a meaningful ratio."""
        if not self.higher_is_better:
            return self
        title = f"shortfall in {self.title}"
        return replace(self, title=title, from_loss=_unchanged, higher_is_better=False)

    def check_truth(self, y: Truths) -> None:
        if self.undefined is None:
            return
        truths = np.asarray(y, float)
        faulty = truths[self.undefined.find(truths)]
        if faulty.size:
            text = f"the truth {faulty[0]:g} {self.undefined.reason}"
            raise InputError(text, advice=self.undefined.advice)


METRICS: dict[str, Metric] = {}


def enrol(*metrics: Metric) -> None:
    METRICS.update({metric.name: metric for metric in metrics})


def metrics_called(name: str) -> list[Metric]:
    """Those of every kind that go by this name, which may end in a number, as `map@5` does."""
    plain = name.lower().replace("-", "_")
    stem, _, number = plain.partition("@")
    if not number:
        found = [metric for metric in METRICS.values() if stem in (metric.name, *metric.aliases)]
        if found:
            return sorted(found, key=lambda metric: metric.name != stem)
    for metric in METRICS.values():
        if metric.at and metric.name.partition("@")[0] == stem:
            if not number.replace(".", "", 1).isdecimal():
                text = f"{stem} needs a number after it, as in {metric.name}"
                raise InputError(text, advice="see {metric}")
            return [metric.at(float(number))]
    known = dict.fromkeys(key.removeprefix("label_") for key in METRICS)
    text = f"the metric must be one of {', '.join(known)}, not {name!r}"
    raise InputError(text, advice="see {metric}")
