"""Several labels as they are submitted: their probabilities, or the sets that were chosen."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from parimutuel.blending.variables import Variables
from parimutuel.core.arrays import Floats
from parimutuel.tables.write import Column
from parimutuel.targets.kinds.classes.submission import label_column
from parimutuel.targets.submission import Sample, Submission, find_places, unlike_sample


@dataclass(frozen=True)
class LabelSubmission(Submission):
    """`targets` are the columns of `variables`."""

    variables: dict[str, list[str] | None]
    form: str  # "sets" if labels are chosen, and otherwise "numbers".
    lists: tuple[str, str] | None = None  # The truth's column and separator, if it holds lists.

    def columns(self, predictions: Floats, sample: Sample | None = None) -> list[Column]:
        """Sets take a column for each target; or one of lists, as the truth or sample has."""
        if self.form != "sets":
            return super().columns(predictions, sample)
        variables = Variables(self.variables)
        wants_lists = len(sample.columns) == 1 if sample else self.lists is not None
        if variables.are_labels and wants_lists:
            return [self._as_lists(predictions, sample)]

        targets = list(self.variables)
        places = find_places(sample, targets) if sample else range(len(targets))
        if places is None:
            assert sample is not None
            raise unlike_sample(sample, targets, "see {target}")
        positions = variables.positions(predictions)
        return [
            label_column(name, self.variables[targets[k]] or ["0", "1"], positions[:, k])
            for name, k in zip(sample.columns if sample else targets, places, strict=True)
        ]

    def _as_lists(self, chosen: Floats, sample: Sample | None) -> Column:
        name, separator = self.lists or ("", " ")
        labels = np.array(self.targets, object)
        lists = [separator.join(labels[row > 0]) for row in chosen]
        return Column(sample.columns[0] if sample else name, pa.array(lists, pa.string()))
