"""What kinds share whose outcomes come in order: grades, or the stretches between thresholds."""

from abc import ABC, abstractmethod

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.tasks import Tasks

_LEVELS = [(step + 0.5) / 10 for step in range(10)]
_TINY = 1e-12


class Ranked(ABC):
    """A kind that the ranked probability score suits."""

    @abstractmethod
    def cumulative(self, predictions: Floats) -> Floats:
        """For each outcome but the last, the probability of it or an earlier one."""

    @abstractmethod
    def certain(self, y: Floats) -> Floats: ...

    def check_order(self) -> None:
        """Raises if the order of its outcomes is not known."""
        self.cumulative(self.certain(np.zeros(0)))

    def ranked_terms(self) -> RuleTerms:
        """The score is the CRPS of an outcome's place, and so a pinball loss of its quantiles."""
        return RuleTerms(
            "pinball",
            _LEVELS,
            is_metric=False,
            to_rule=self._quantiles_of_place,
            truth_to_rule=self._place,
            pool=_weighted_mean,
        )

    def _place(self, y: Floats) -> Floats:
        return (1 - self.cumulative(self.certain(y))).sum(axis=-1)

    def _quantiles_of_place(self, predictions: Floats) -> Floats:
        """Each outcome's probability is spread over half a step on either side of its place."""
        cumulative = self.cumulative(predictions)
        zeros = np.zeros((*cumulative.shape[:-1], 1))
        below = np.concatenate([zeros, cumulative], axis=-1)
        chances = np.maximum(np.diff(below, append=1), _TINY)
        steps = [np.clip((level - below) / chances, 0, 1).sum(axis=-1) for level in _LEVELS]
        return np.stack(steps, axis=-1) - 0.5


def _weighted_mean(predictions: Floats, weights: Floats, tasks: Tasks | None) -> Floats:
    pooled = np.nansum(predictions * weights[..., None], axis=1).clip(0, 1)
    pooled[np.isnan(weights).all(axis=1)] = np.nan
    return pooled
