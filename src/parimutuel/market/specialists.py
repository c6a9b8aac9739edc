"""What an agent's stake on a row may depend on: its own confidence, and the row's features."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import as_floats, refuse_first
from parimutuel.core.dispatch import Cost, interpretable
from parimutuel.core.interpreter import interpreted_as
from parimutuel.core.jit import frozen, kernel
from parimutuel.market.rows.batches import Batch, Rows

# Standard deviations beyond which a feature counts for no more, so that stakes never extrapolate.
_CLIP = 4.0
# A feature whose spread is under this share of its mean varies only by rounding.
_ROUNDING = 1e-12
# Confidence is measured from just above certainty, so that it stays finite.
_ABOVE_CERTAINTY = 1.01


@dataclass(frozen=True)
class Signals:
    """Centres and scales, from the rows of the fit."""

    usual_confidence: Floats
    centre: Floats
    scale: Floats

    def confidence(self, batch: Batch) -> Floats:
        """Shape (rows, agents): how much surer than usual each agent is; 0 if it abstains."""
        excess = _confidence(batch) - self.usual_confidence
        excess[np.isnan(excess)] = 0
        return excess

    def features(self, batch: Batch) -> Floats:
        """Shape (rows, features), standardised; a gap counts as the mean."""
        if not len(self.centre):
            return np.empty((len(batch.numbers), 0))
        standardised = (_features(batch) - self.centre) / self.scale
        return np.clip(np.nan_to_num(standardised), -_CLIP, _CLIP)


def measure_signals(rows: Rows) -> Signals:
    def mean(values_of: Callable[[Batch], Floats]) -> Floats:
        total, weight = rows.sum(partial(_totals, values_of))
        return np.asarray(total / np.where(weight > 0, weight, 1))

    usual_confidence = mean(_confidence)
    if rows.features is None:
        return Signals(usual_confidence, np.empty(0), np.empty(0))
    centre = mean(_features)
    spread = np.sqrt(mean(lambda batch: (_features(batch) - centre) ** 2))
    varies = spread > _ROUNDING * np.abs(centre)
    scale = np.where(varies, spread, np.inf)  # A constant feature then counts as 0.
    return Signals(usual_confidence, centre, scale)


def _totals(values_of: Callable[[Batch], Floats], batch: Batch) -> tuple[Floats, Floats]:
    values = values_of(batch)
    return batch.weight @ np.nan_to_num(values), batch.weight @ ~np.isnan(values)


def main_directions(rows: Rows, signals: Signals, most: int) -> Floats:
    """Shape (features, at most `most`): the features themselves, or their principal components."""
    n_features = len(signals.centre)
    if n_features <= most:
        return np.eye(n_features)

    def scatter(batch: Batch) -> tuple[Floats, float]:
        features = signals.features(batch)
        return features.T @ (batch.weight[:, None] * features), batch.weight.sum()

    total, weight = rows.sum(scatter)
    variances, directions = np.linalg.eigh(total / weight)
    usual_variance = max(variances[-most:].mean(), 1.0)
    return np.asarray(directions[:, -most:] / math.sqrt(usual_variance))


def _features(batch: Batch) -> Floats:
    features = as_floats(batch.features, "features")
    refuse_first(
        np.isinf(features), lambda t, j: f"row {batch.numbers[t]}: feature {j} is infinite"
    )
    return features


def _confidence(batch: Batch) -> Floats:
    return _measure_confidence(frozen(batch.beliefs))


def _cost(beliefs: Floats) -> Cost:
    return Cost(interpreting=1e-8 * beliefs.size, compiling=1, calls=100)


def _confidence_in_numpy(beliefs: Floats) -> Floats:
    return -np.log(_ABOVE_CERTAINTY - np.minimum(beliefs.max(axis=2), 1.0))


@interpretable(_cost)
@interpreted_as(_confidence_in_numpy)
@kernel
def _measure_confidence(beliefs: Floats) -> Floats:
    """-log(1.01 - max_k P_ik), which tells 0.9 from 0.99 but not 0.999 from 1."""
    n_rows, n_agents, n_classes = beliefs.shape
    confidence = np.empty((n_rows, n_agents))
    for t in range(n_rows):
        for i in range(n_agents):
            top = beliefs[t, i, 0]
            for k in range(1, n_classes):
                top = max(top, beliefs[t, i, k])
            confidence[t, i] = -math.log(_ABOVE_CERTAINTY - min(top, 1.0)) if top >= 0 else math.nan
    return confidence
