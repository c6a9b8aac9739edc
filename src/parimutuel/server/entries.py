"""The predictions that count in a closed round, as arrays of bounded size."""

from collections.abc import Sequence

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.server.models import Round, read_arrays

MOST_NUMBERS = 20_000_000  # In one array.


class Entries:
    """`entrants` holds their keys, in the order of the arrays' second axis."""

    def __init__(self, round: Round, entrants: Sequence[int]) -> None:
        counted = dict(round.submissions.filter(is_counted=True).values_list("entrant", "answers"))
        self._blobs = [counted.get(entrant) for entrant in entrants]
        self._n_questions, self._width = round.n_questions, len(round.contest.kind.columns)
        self.most_rows = max(1, MOST_NUMBERS // max(1, len(entrants) * self._width))

    def in_parts(self, rows: Integers) -> list[Integers]:
        return [
            rows[start : start + self.most_rows] for start in range(0, len(rows), self.most_rows)
        ]

    def at(self, rows: Integers) -> Floats:
        """Shape (rows, entrants, columns), with NaN for abstentions."""
        predictions = np.full((len(rows), len(self._blobs), self._width), np.nan)
        for i, blob in enumerate(self._blobs):
            if blob and len(rows):
                predictions[:, i] = answers_at(blob, rows, self._n_questions)
        return predictions


def answers_at(blob: str, rows: Integers, n_questions: int) -> Floats:
    """One submission's predictions for these questions."""
    answers = read_arrays(blob)
    whole = np.full((n_questions, answers["values"].shape[1]), np.nan)
    whole[answers["rows"]] = answers["values"]
    return whole[rows]
