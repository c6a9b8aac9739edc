"""One score beside another on the same questions, in the words "better" and "worse"."""

import math
from typing import NamedTuple

from parimutuel.core.figures import percent
from parimutuel.targets.metric import Metric

_LEAST_CHANGE = 5e-4  # A smaller one would be written as 0.0%.


class Comparison(NamedTuple):
    score: float
    rivals_score: float
    metric: Metric

    @classmethod
    def of(cls, score: float | None, rivals: float | None, metric: Metric) -> "Comparison | None":
        """None unless both have a score."""
        if score is None or rivals is None or math.isnan(score + rivals):
            return None
        return cls(float(score), float(rivals), metric)

    @property
    def gain(self) -> float:
        """How much better the score is, as a share of the rival's."""
        gap = self.score - self.rivals_score
        if not self.metric.higher_is_better:
            gap = -gap
        if not gap:
            return 0.0
        return gap / abs(self.rivals_score) if self.rivals_score else math.copysign(math.inf, gap)

    @property
    def verdict(self) -> str:
        return _verdict(self.gain)

    @property
    def preposition(self) -> str:
        return "with" if self.verdict == "level" else "than"

    def __str__(self) -> str:
        return say_gain(self.gain)


def _verdict(gain: float) -> str:
    if abs(gain) < _LEAST_CHANGE:
        return "level"
    return "better" if gain > 0 else "worse"


def say_gain(gain: float) -> str:
    verdict = _verdict(gain)
    return verdict if verdict == "level" else f"{percent(abs(gain))} {verdict}"
