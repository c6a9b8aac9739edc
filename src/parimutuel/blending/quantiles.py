"""Quantiles of a number, each level with a blend of its own."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from parimutuel.blending.aim import Aim
from parimutuel.blending.blender import Blender, Term
from parimutuel.blending.number import NumberBlender
from parimutuel.blending.predictions import OneColumn, Predictions, without
from parimutuel.blending.worth import INDEPENDENT, Worth
from parimutuel.core.arrays import Floats, Mask, Truths
from parimutuel.core.averages import median_of_given, sum_of_others
from parimutuel.core.losses import pinball_loss
from parimutuel.core.parallel import at_most_rows, row_chunks
from parimutuel.core.state import State

# A level's own blend counts as much as the common mean once about this many truths lie beyond it.
_CAUTION = 10
_MOST_CELLS = 2_000_000  # That the common mean's weights are learned from.
_MOST_MODELS = 100  # In each level's own blend, whose time grows with the cube of their number.


@dataclass(frozen=True)
class QuantilesBlender(Blender):
    """Few truths lie beyond an outer level, so each level leans on a mean that all share."""

    levels: Floats
    by_level: list[NumberBlender]
    common_weights: Floats  # For each model, in that mean.
    own_shares: Floats  # For each level, of its own blend.
    names: list[str]
    prior: Floats

    saved_as: ClassVar[str] = "Quantiles"

    @classmethod
    def fit(
        cls,
        predictions: Predictions,
        y: Truths,
        names: list[str],
        levels: Floats,
        worth: Worth = INDEPENDENT,
    ) -> Self:
        rows = at_most_rows(len(y), _MOST_CELLS // (len(names) * len(levels)) + 1)
        counts = worth.counts(len(y))
        weights = _weights_by_loss(predictions[rows], y[rows], counts[rows], levels)
        best = _only_best(predictions, weights)
        by_level = [
            NumberBlender.fit(OneColumn(best, place), y, names, aim=Aim(level=level), worth=worth)
            for place, level in enumerate(levels)
        ]
        n_beyond = counts.sum() * levels * (1 - levels)
        own_shares = n_beyond / (n_beyond + _CAUTION)
        return cls(levels, by_level, weights, own_shares, names, np.quantile(y, levels))

    def refit(
        self,
        predictions: Predictions,
        y: Truths,
        features: Floats | None = None,
        worth: Worth = INDEPENDENT,
    ) -> Self:
        return self.fit(predictions, y, self.names, self.levels, worth)

    def predict(self, predictions: Predictions, features: Floats | None = None) -> Floats:
        chunks = row_chunks(predictions.shape[0], len(self.names) * len(self.levels))
        parts = [self._blended(predictions[rows]) for rows in chunks]
        return np.concatenate([np.empty((0, len(self.levels))), *parts])

    def _blended(self, x: Floats) -> Floats:
        total = ~np.isnan(x[:, :, 0]) @ self.common_weights
        total[total == 0] = np.nan
        common = np.nan_to_num(x).swapaxes(1, 2) @ self.common_weights / total[:, None]
        own = np.column_stack(
            [blender.predict(x[:, :, place]) for place, blender in enumerate(self.by_level)]
        )
        return self._joined(common, own)

    def without_each(self, predictions: Floats) -> Floats:
        weights = ~np.isnan(predictions) * self.common_weights[:, None]
        total = sum_of_others(weights)
        total[total == 0] = np.nan
        common = sum_of_others(weights * np.nan_to_num(predictions)) / total
        by_level = enumerate(self.by_level)
        own = [blender.without_each(predictions[:, :, place]) for place, blender in by_level]
        return self._joined(common, np.dstack(own))

    def _joined(self, common: Floats, own: Floats) -> Floats:
        return np.sort(common + self.own_shares * np.nan_to_num(own - common), axis=-1)

    @property
    def members(self) -> Mask:
        return self.common_weights > 0

    @property
    def terms(self) -> dict[str, Term]:
        own = np.array([blender.weights for blender in self.by_level])
        weights = self.common_weights + self.own_shares[:, None] * (own - self.common_weights)
        return {"weight": Term("Mean weight", weights.mean(axis=0), ".3f")}

    @property
    def overall(self) -> State:
        return {"levels": self.levels}

    @property
    def remarks(self) -> list[str]:
        return ["Each level has its own weights and shift. The quantiles are then put in order."]

    def to_state(self) -> State:
        return vars(self) | {"by_level": [blender.to_state() for blender in self.by_level]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            levels=state["levels"],
            by_level=[NumberBlender.from_state(saved) for saved in state["by_level"]],
            common_weights=state["common_weights"],
            own_shares=state["own_shares"],
            names=state["names"],
            prior=state["prior"],
        )


def _only_best(predictions: Predictions, weights: Floats) -> Predictions:
    """As if the others abstained. They still count in the common mean."""
    if len(weights) <= _MOST_MODELS:
        return predictions
    is_left_out = weights < np.sort(weights)[-_MOST_MODELS]
    return without(predictions, np.broadcast_to(is_left_out, predictions.shape[:2]))


def _weights_by_loss(x: Floats, y: Truths, counts: Floats, levels: Floats) -> Floats:
    """Inversely as the square of each model's loss, relative to the median's on the same rows."""
    losses = pinball_loss(x, y[:, None, None], levels).mean(axis=2)
    of_median = pinball_loss(median_of_given(x), y[:, None], levels).mean(axis=1)
    answers = ~np.isnan(losses)
    # One row's worth of the usual loss keeps a lucky few answers from taking all the weight.
    usual = np.nanmean(of_median) + 1e-100
    own_totals = counts @ np.nan_to_num(losses)
    relative = (own_totals + usual) / (counts * np.nan_to_num(of_median) @ answers + usual)
    weights = answers.any(axis=0) * (relative.min() / relative) ** 2
    return weights / weights.sum()
