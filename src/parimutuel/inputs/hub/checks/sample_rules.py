"""What a hub asks of a file's samples together: their ids, and which tasks one sample spans.

A sample is all the rows with one id. It holds the columns of `compound_taskid_set` fixed, such as
the place, and runs through the others, such as the horizon. It may also run through more of them.
"""

import re
from collections.abc import Iterator

import pandas as pd

from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.checks.requirements import number_groups
from parimutuel.inputs.hub.samples import Sampling
from parimutuel.tables.table import Table

_ID = "output_type_id"
_WHOLE = re.compile(r"[-+]?\d+(\.0*)?")


def find_bad_ids(table: Table, sampling: Sampling, rows: pd.DataFrame) -> Iterator[InputError]:
    """`rows` holds one task's samples, and is indexed by their positions in the table."""
    for row, name in rows[_ID].drop_duplicates().items():
        if sampling.longest_id is None and not _WHOLE.fullmatch(name):
            reason = "is not an integer, as the id of a sample must be"
        elif sampling.longest_id is not None and len(name) > sampling.longest_id:
            reason = f"is longer than {sampling.longest_id} characters"
        else:
            continue
        yield table.fault(f"{table.quote(row, _ID)} {reason}", row, column=table.find(_ID))


def find_bad_grouping(
    table: Table, sampling: Sampling, rows: pd.DataFrame, columns: list[str]
) -> Iterator[InputError]:
    """For the same rows, once each forecast is sound. `columns` tell the forecasts apart."""
    varied = [name for name in columns if rows[name].nunique() > 1]
    # Unequal numbers would also show as samples that differ.
    faults = list(_unequal_counts(rows, varied)) or _bad_groups(sampling, rows, varied)
    for row, text in faults:
        yield table.fault(text, row, column=table.find(_ID))


def _unequal_counts(rows: pd.DataFrame, varied: list[str]) -> Iterator[tuple[int, str]]:
    forecasts = number_groups(rows, varied)
    counts = forecasts.map(forecasts.value_counts())[~forecasts.duplicated()]
    usual = counts.mode().iloc[0]
    for row, count in counts[counts != usual].items():
        yield row, f"this forecast has {plural(count, 'sample')}, but others have {usual:,}"


def _bad_groups(
    sampling: Sampling, rows: pd.DataFrame, varied: list[str]
) -> Iterator[tuple[int, str]]:
    spanned = [name for name in varied if name not in sampling.fixed_among(varied)]
    is_fixed = rows.groupby(_ID, sort=False)[varied].nunique() == 1  # (samples, columns)
    first_rows = pd.Series(rows.index).groupby(rows[_ID].to_numpy()).first()

    is_too_fine = is_fixed[spanned].any(axis=1)
    for name in is_fixed.index[is_too_fine]:
        column = is_fixed.loc[name, spanned].idxmax()
        text = f"the sample {name!r} has only one {column}, but must run through every {column}"
        yield first_rows[name], text
    if is_too_fine.any() or not varied:
        return

    # Samples that hold the same columns fixed must run through the same cells of the others.
    for pattern, alike in is_fixed.groupby(varied):
        running = [name for name, fixed in zip(varied, pattern, strict=True) if not fixed]
        own = rows[rows[_ID].isin(alike.index)]
        paths = number_groups(own, running).groupby(own[_ID], sort=False).agg(frozenset)
        usual = paths.value_counts().index[0]
        example = next(name for name, path in paths.items() if path == usual)
        for name, path in paths.items():
            if path != usual:
                text = f"the samples {name!r} and {example!r} differ in their {listed(running)}"
                yield first_rows[name], f"{text}; each must run through the same tasks"
