"""A hub's rows of samples, to and from predictions: a group, and a column for each trajectory."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.targets.kinds.samples.columns import column_names, groups_of, samples_of

_MOST_KEPT = 1000  # Of one forecast's samples, unless the hub requires more.
_LONGEST_ID = 100  # If a hub does not say.
_LETTERS = "bcdghjkmpqrsvwxyzBCDGHJKMPQRSVWXYZ"  # They spell no number, and no word for a gap.


class Sampling(NamedTuple):
    """A hub's `output_type_id_params`, which say how samples are given."""

    least: int  # For each task.
    most: int
    compound: tuple[str, ...] | None  # The columns that one sample holds fixed; None for all.
    longest_id: int | None  # None if the ids are integers.

    @classmethod
    def of(cls, params: dict[str, Any]) -> Self:
        compound = params.get("compound_taskid_set")
        if isinstance(compound, str):
            compound = [compound]
        has_text_ids = params.get("type") == "character"
        return cls(
            least=int(params.get("min_samples_per_task", 1)),
            most=int(params.get("max_samples_per_task", _MOST_KEPT)),
            compound=None if compound is None else tuple(compound),
            longest_id=int(params.get("max_length", _LONGEST_ID)) if has_text_ids else None,
        )

    def as_config(self) -> dict[str, Any]:
        params = {
            "type": "integer" if self.longest_id is None else "character",
            "max_length": self.longest_id,
            "min_samples_per_task": self.least,
            "max_samples_per_task": self.most,
            "compound_taskid_set": None if self.compound is None else list(self.compound),
        }
        return {name: value for name, value in params.items() if value is not None}

    @property
    def columns(self) -> list[str]:
        """Of a prediction."""
        return column_names(min(self.most, max(self.least, _MOST_KEPT)))

    @property
    def allowed_counts(self) -> str:
        return f"{self.least:,}" + (f" to {self.most:,}" if self.most > self.least else "")

    def fixed_among(self, columns: Iterable[str]) -> list[str]:
        return [name for name in columns if self.compound is None or name in self.compound]

    def spell(self, number: int) -> str:
        """A sample's id: its number, or letters where the hub has no room for that."""
        if self.longest_id is None or len(str(number)) <= self.longest_id:
            return str(number)
        letters = ""
        while number:
            number, digit = divmod(number, len(_LETTERS))
            letters += _LETTERS[digit]
        return letters


class Placed(NamedTuple):
    column_of_row: Integers  # Past `width` for a sample that there is no room to keep.
    width: int
    groups: Floats  # Each forecast's. Those that have the same sample ids are one group.
    faults: dict[str, Mask]  # Of shape (forecasts, 1).


def place_samples(
    sampling: Sampling, forecast_of_row: Integers, ids: Sequence[str], id_of_row: Integers
) -> Placed:
    """Each forecast has a row or more. The ids may be in any order, and so may the rows."""
    texts = np.asarray(ids, str)
    rank_of_id = np.lexsort((texts, np.char.str_len(texts))).argsort()
    pairs, pair_of_row = np.unique(
        forecast_of_row * len(ids) + rank_of_id[id_of_row], return_inverse=True
    )
    forecast_of_pair, id_of_pair = np.divmod(pairs, len(ids))
    counts = np.bincount(forecast_of_pair)
    starts = counts.cumsum() - counts
    column_of_pair = 1 + np.arange(len(pairs)) - starts[forecast_of_pair]

    # Sums of random marks tell one set of ids from another.
    marks = np.random.PCG64(0).random_raw(len(ids))
    _, group = np.unique(np.add.reduceat(marks[id_of_pair], starts), return_inverse=True)
    # An id that is in several groups belongs to the one with the most forecasts.
    claims = (np.bincount(group)[group] * len(group) + group)[forecast_of_pair]
    best_claims = np.zeros(len(ids), np.intp)
    np.maximum.at(best_claims, id_of_pair, claims)
    is_blank = np.isin(id_of_pair, rank_of_id[np.isin(texts, ["", "NA"])])

    is_miscounted = (counts < sampling.least) | (counts > sampling.most)
    faults = {
        "a sample has no output_type_id": np.logical_or.reduceat(is_blank, starts),
        f"the number of samples is not {sampling.allowed_counts}": is_miscounted,
        "only some of its sample ids are those of another task, so a trajectory is not whole": (
            np.logical_or.reduceat(claims < best_claims[id_of_pair], starts)
        ),
    }
    # The groups are numbered in the order of their ids.
    _, numbers = np.unique(id_of_pair[starts] * len(group) + group, return_inverse=True)
    return Placed(
        column_of_row=column_of_pair[pair_of_row],
        width=min(1 + int(counts.max()), len(sampling.columns)),
        groups=(numbers + 1).astype(float),
        faults={reason: is_faulty[:, None] for reason, is_faulty in faults.items()},
    )


class Lines(NamedTuple):
    """Forecasts in a hub's long form."""

    forecasts: Integers  # Each line's.
    ids: list[str]  # The different `output_type_id`s,
    id_of_line: Integers  # and each line's position among them.
    values: Floats


def _sample_lines(sampling: Sampling, predictions: Floats, n_ids_used: int) -> Lines:
    """Each trajectory has an id of its own, after the first `n_ids_used`."""
    samples = samples_of(predictions)
    forecasts, columns = np.nonzero(~np.isnan(samples))
    _, group = np.unique(groups_of(predictions), return_inverse=True)
    found, id_of_line = np.unique(
        group[forecasts] * samples.shape[1] + columns, return_inverse=True
    )
    ids = [sampling.spell(n_ids_used + number) for number in range(1, len(found) + 1)]
    return Lines(forecasts, ids, id_of_line, samples[forecasts, columns])


def as_lines(
    forecasts: Floats, ids: Sequence[str], sampling: Sampling | None, n_ids_used: int = 0
) -> Lines:
    """Of any output type."""
    if sampling:
        return _sample_lines(sampling, forecasts, n_ids_used)
    rows, parts = np.indices(forecasts.shape).reshape(2, -1)
    return Lines(rows, list(ids), parts, forecasts.ravel())
