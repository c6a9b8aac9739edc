"""Truths that are in a table of their own, matched with the rounds by their keys and dates."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from parimutuel.combining.rounds import Observed, Rounds
from parimutuel.core.arrays import Floats, Integers, Moments
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import Note
from parimutuel.inputs.forecast.cells import refuse_unscorable
from parimutuel.inputs.forecast.future import tells_dates_apart
from parimutuel.inputs.forecast.joining import are_alike
from parimutuel.inputs.forecast.keys import ranks, read_series
from parimutuel.inputs.forecast.long import agreed
from parimutuel.inputs.forecast.row_order import with_row_numbers
from parimutuel.inputs.forecast.sheet import Cite, Sheet
from parimutuel.tables.header import is_horizon_name
from parimutuel.tables.labels import read_labels
from parimutuel.tables.names import find_name
from parimutuel.tables.table import MOST_COLUMNS_LISTED, Table


def add_truths(sheet: Sheet, table: Table) -> Sheet:
    """They take the place of the sheet's own, where both have one."""
    rounds = sheet.rounds
    keys = _shared_keys(sheet, table)
    if sheet.request.in_order:
        apart = replace(sheet.request, keys=keys, expert=None, level_column=None)
        table, date_column = with_row_numbers(table, apart)
        dates = rounds.time
        if table.numbers(date_column).max() != dates.max():
            raise table.fault(
                "its rows are not as many as the forecasts', so order cannot pair them"
            )
    else:
        date_column, dates = _find_dates(sheet, table)
    name = _find_truths(sheet, table, [*keys, date_column])
    y = _read_truths(sheet, table, name)
    refuse_unscorable(table, name, y, rounds.target, sheet.request)
    their_dates = table.known_times(date_column, dates).values
    if (their_dates.dtype.kind == "M") != (dates.dtype.kind == "M"):
        text = f"{date_column!r} must hold dates in both tables, or numbers in both"
        raise table.fault(text, column=date_column)
    if table.has_zone(date_column) != sheet.has_zone:
        text = f"{date_column!r} must have a zone in both tables, or in neither"
        raise table.fault(text, column=date_column)

    group_of_series, group_of_line = _group(rounds, keys, table)
    date_rank = ranks(np.concatenate([their_dates, dates]))
    groups = np.concatenate([group_of_line, group_of_series[rounds.series]])
    of_lines, of_rounds = np.split(groups * (date_rank.max() + 1) + date_rank, [len(table)])
    agreed(table, name, y, ranks(of_lines))
    known = np.flatnonzero(~np.isnan(y))
    line_of = pd.Series(known, of_lines[known]).groupby(level=0).first()
    lines = np.asarray(line_of.reindex(of_rounds, fill_value=-1))
    if rounds.is_future is not None:
        lines = np.where(rounds.is_future, -1, lines)
    found = np.where(lines >= 0, y[lines], rounds.y)
    _describe(sheet, table, [*keys, date_column], lines, found)

    history = _history(
        rounds.series, dates, group_of_series, Observed(group_of_line, their_dates, y)
    )
    return replace(
        sheet,
        rounds=replace(rounds, y=found, history=history),
        request=replace(sheet.request, target=name),
        cite=partial(_cite, sheet.cite, table, name, lines),
    )


def _shared_keys(sheet: Sheet, table: Table) -> list[str]:
    """A truth is the same at every horizon, so that key may be absent."""
    rounds = sheet.rounds
    shared = []
    for k, name in enumerate(rounds.key_names):
        if table.match(name):
            shared.append(name)
        elif not is_horizon_name(name) and len({key[k] for key in rounds.keys}) > 1:
            table.find(name, "key")  # Raises, and lists the columns.
    return shared


def _find_dates(sheet: Sheet, table: Table) -> tuple[str, Moments]:
    """The table's column of dates, and the rounds' dates that it is to match."""
    request = sheet.request
    rounds = sheet.rounds
    choices = {request.date: rounds.date}
    if not request.date:
        choices = {request.known_at: rounds.date}
        has_horizons = tells_dates_apart(rounds) or any(map(is_horizon_name, rounds.key_names))
        if not (request.known_at and has_horizons):  # Else it is when they were forecast.
            choices[request.time] = rounds.time
    for name, dates in choices.items():
        if name and table.match(name):
            return table.find(name), dates
    wanted = " or ".join(repr(name) for name in choices if name)
    columns = listed(table.names, MOST_COLUMNS_LISTED)
    raise table.fault(f"the truths' dates must be in a column {wanted}; there are only {columns}")


def _find_truths(sheet: Sheet, table: Table, taken: list[str]) -> str:
    if named := table.match(sheet.request.target):
        return named
    others = [name for name in table.names if name not in map(table.match, taken)]
    if len(others) != 1:
        text = f"it is not clear which of {listed(table.names, MOST_COLUMNS_LISTED)} is the truth"
        raise table.fault(text, advice="name it with {target}")
    return others[0]


def _read_truths(sheet: Sheet, table: Table, name: str) -> Floats:
    positive = sheet.request.positive
    if positive is None:
        return sheet.rounds.target.read_truth(table, [name])
    labels, positions = read_labels(table, name)
    event = find_name(positive, labels)
    if len(labels) > 2 or (event is None and len(labels) == 2):
        text = f"the classes must be {positive!r} and one other, and are {listed(labels)}"
        raise table.fault(text, column=name, advice="see {positive}")
    return np.where(positions < 0, np.nan, positions == event)


def _group(rounds: Rounds, names: list[str], table: Table) -> tuple[Integers, Integers]:
    """A number for each series and for each of the table's lines, equal where these keys are."""
    keys, series = read_series(table, names)
    numbers = {key: n for n, key in enumerate(keys)}
    places = [rounds.key_names.index(name) for name in names]
    shared = (tuple(key[k] for k in places) for key in rounds.keys)
    return np.array([numbers.get(key, len(keys)) for key in shared]), series


def _describe(sheet: Sheet, table: Table, by: list[str], lines: Integers, y: Floats) -> None:
    rounds = sheet.rounds
    if not (lines >= 0).any():
        first = ", ".join(f"{name} {table.quote(0, name)}" for name in by)
        ours = sheet.first_place()
        text = f"its keys and dates match no round's. It has the likes of {first}"
        raise table.fault(f"{text}, and the forecasts {ours}")
    text = f"gave {np.count_nonzero(lines >= 0):,} of the {len(y):,} rounds their truth"
    text += f", by {listed(by)}."
    is_replaced = ~np.isnan(rounds.y) & ~are_alike(y, rounds.y)
    if is_replaced.any():
        text += f" It replaces {plural(is_replaced.sum(), 'different truth')} of the forecasts'."
    unmatched = np.flatnonzero(np.bincount(rounds.series, ~np.isnan(y)) == 0)
    if unmatched.size:
        names = listed(["/".join(rounds.keys[series]) for series in unmatched], 3)
        text += f" It has none for {len(unmatched):,} series: {names}."
    table.note(text)
    if table.notes is not sheet.table.notes:
        sheet.table.notes += table.notes


def _history(series: Integers, dates: Moments, groups: Integers, truths: Observed) -> Observed:
    """The truths, which are by group, from before the first date of each series."""
    starts = pd.DataFrame({"start": pd.Series(dates).groupby(series).min(), "group": groups})
    lines = pd.DataFrame({"group": truths.series, "date": truths.dates, "y": truths.y})
    pairs = lines.merge(starts.reset_index(names="series"))
    earlier = pairs[pairs["date"] < pairs["start"]]
    return Observed(*(earlier[name].to_numpy() for name in ("series", "date", "y")))


def _cite(
    cite: Cite, table: Table, name: str, lines: Integers, row: int, expert: str | None
) -> Note:
    return table.cite(lines[row], name) if expert is None and lines[row] >= 0 else cite(row, expert)
