"""Writing quantiles under a sample submission's own names for their levels."""

from dataclasses import dataclass

from parimutuel.core.arrays import Floats
from parimutuel.tables.write import Column
from parimutuel.targets.kinds.quantiles.columns import LEVEL_DIGITS, named_levels
from parimutuel.targets.submission import Sample, Submission, unlike_sample


@dataclass(frozen=True)
class QuantileSubmission(Submission):
    levels: list[float]

    def columns(self, predictions: Floats, sample: Sample | None = None) -> list[Column]:
        named = named_levels(sample.columns) if sample else {}
        if sample is None or not named:
            return super().columns(predictions, sample)
        places = {round(level, LEVEL_DIGITS): place for place, level in enumerate(self.levels)}
        if not all(name in named and named[name][0] in places for name in sample.columns):
            raise unlike_sample(sample, self.targets, "the models must predict its levels")
        return [Column(name, predictions[:, places[named[name][0]]]) for name in sample.columns]
