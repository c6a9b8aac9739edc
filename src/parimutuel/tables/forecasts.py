"""A wide or long table of forecasts as rounds in time order."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed, plural
from parimutuel.evaluation.backtest import Rounds
from parimutuel.tables.forecast_cells import Cells, Request, read_cells
from parimutuel.tables.header import fold
from parimutuel.tables.names import find_name, read_names
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.table import Table

MAX_FORECASTS = 200_000_000  # rounds × experts × levels or classes


def read_rounds(
    path: Path, request: Request, options: ReadOptions
) -> tuple[Rounds, dict[str, Any], list[str]]:
    """The rounds; their time and key columns, as the user wrote them; and notes for the user."""
    table = Table(path, request.named, options)
    taken = {table.find(name) for name in request.named} | _leave_out(table, request)
    remarks = table.remarks([name for name in table.names if name not in taken])
    cells = read_cells(table, [it for it in table.names if it not in {*taken, *remarks}], request)
    time, (keys, series) = table.known_times(request.time), _read_series(table, request.keys)
    known_at = None if request.known_at is None else _read_known_at(table, request, time, cells.y)
    moment = np.unique(time, return_inverse=True)[1] * len(keys) + series

    if request.expert is None:
        lines = np.argsort(moment, kind="stable")
        values, y, layout = cells.values[lines], cells.y[lines], cells.layout
        known_at = None if known_at is None else known_at[lines]
        _note_repeats(table, moment, lines, remarks)
    else:
        _, lines, round_of = np.unique(moment, return_index=True, return_inverse=True)
        values, _, layout, _ = _spread(table, cells, round_of, request)
        y = _agreed(table, request.target, cells.y, round_of)
        if request.known_at is not None:
            known_at = _agreed(table, request.known_at, known_at, round_of)
    active = ~np.isnan(values[:, :, 0]).all(axis=0)
    if not active.any():
        raise ValueError(f"{path} holds no forecasts: {listed(layout.experts)} are empty")
    if not active.all():
        idle = np.array(layout.experts, object)[~active]
        table.notes.append(f"{path}: left out {listed(idle)}, with no forecast at all.")
        values = values[:, active]
    rounds = Rounds(
        forecasts=values if len(layout.parts) > 1 else values[:, :, 0],
        y=y,
        time=time[lines],
        series=series[lines],
        known_at=known_at,
        experts=[layout.experts[i] for i in np.flatnonzero(active)],
        keys=keys,
        columns=layout.parts,
        loss=cells.loss,
        quantiles=layout.quantiles,
    )
    index = {table.find(it): table.cells(it).take(lines) for it in (request.time, *request.keys)}
    return rounds, index, table.notes


def _leave_out(table: Table, request: Request) -> set[str]:
    """Drop the lines of the experts to be ignored, and return the columns to be."""
    columns = {name: table.match(name) for name in request.ignored}
    if others := [name for name, column in columns.items() if column is None]:
        if request.expert is None:
            table.find(others[0])
        experts, whose = read_names(table, request.expert or "")
        found = [find_name(name, experts) for name in others]
        if None in found:
            raise ValueError(
                f"--ignore {others[found.index(None)]}: {table.path} has no such column or expert; "
                f"its experts are {listed(experts)}"
            )
        if len(set(found)) == len(experts):
            raise ValueError(f"--ignore leaves no expert in {table.path}")
        table.keep(np.flatnonzero(~np.isin(whose, np.array(found))))
    return {column for column in columns.values() if column}


def _read_series(table: Table, names: list[str]) -> tuple[list[tuple[str, ...]], Integers]:
    series = np.zeros(len(table), np.intp)
    first = series[:1]
    for name in names:
        values, codes = read_names(table, name)
        _, first, series = np.unique(series * len(values) + codes, True, True)
    columns = [pc.take(table.cells(name), first).to_pylist() for name in names]
    return list(zip(*columns, strict=True)) or [()], series


def _read_known_at(table: Table, request: Request, time: Any, y: Floats) -> Any:
    name = request.known_at or ""
    known_at = table.times(name)
    for row in np.flatnonzero(np.isnan(known_at) & ~np.isnan(y))[:1]:
        raise table.fault(row, name, "does not say when the line's truth became known")
    if np.isnan(known_at).all():
        return time
    if known_at.dtype.kind != time.dtype.kind:
        raise ValueError(
            f"{table.path}: {request.time!r} and {name!r} must both hold dates, or both numbers"
        )
    early = known_at < time
    for row in np.flatnonzero(early)[:1]:
        doubt = f"is before the line's {request.time!r}"
        if early[~np.isnan(known_at)].all():
            raise table.fault(row, name, f"{doubt}, as on every line; is it the right column?")
        doubt += f". Such truths ({early.sum():,}) are used from the next time on."
        table.notes.append(str(table.fault(row, name, doubt)))
    return known_at


def _note_repeats(table: Table, moment: Integers, lines: Integers, remarks: list[str]) -> None:
    repeats = np.flatnonzero(np.diff(moment[lines]) == 0)
    if repeats.size and remarks:
        raise ValueError(
            f"{table.path}: times repeat, and {listed(remarks)} may tell the rows apart; "
            "name each with --key, --expert or --ignore"
        )
    if repeats.size:
        first, second = table.lines[lines[repeats[0] : repeats[0] + 2]]
        table.notes.append(
            f"{table.path}: times repeat within a series on {plural(repeats.size, 'row')}, as in "
            f"lines {first} and {second}. Each is a round, and none sees the other's "
            "truth. If they belong to different series, pass --key."
        )


def _spread(table: Table, cells: Cells, round_of: Integers, request: Request) -> Cells:
    """From a line for each expert, or for each of its levels, to a row for each round."""
    role = request.expert or ""
    experts, whose = read_names(table, role)
    layout, part = cells.layout._replace(experts=experts), np.zeros(len(table), np.intp)
    if request.level_column:
        levels = table.numbers(request.level_column)
        for row in np.flatnonzero(~((levels > 0) & (levels < 1)))[:1]:
            raise table.fault(row, request.level_column, "is not a level between 0 and 1")
        levels, part = np.unique(levels, return_inverse=True)
        layout = layout._replace(parts=[f"q{it:g}" for it in levels], quantiles=levels.tolist())
    shape = int(round_of.max()) + 1, len(experts), len(layout.parts)
    if np.prod(shape, dtype=float) > MAX_FORECASTS:
        raise ValueError(
            f"{table.path}: {shape[0]:,} rounds of {shape[1]:,} experts make more than "
            f"{MAX_FORECASTS:,} forecasts, which is the limit; is {role!r} the experts' column?"
        )
    slot = np.ravel_multi_index((round_of, whose, part), shape)
    _, first, position = np.unique(slot, return_index=True, return_inverse=True)
    for row in np.flatnonzero(first[position] != np.arange(len(slot)))[:1]:
        raise table.fault(
            row,
            role,
            f"has a forecast for this time in line {table.lines[first[position[row]]]} too; "
            "remove one, or pass the column that tells them apart as --key",
        )
    values = np.full(shape, np.nan)
    if not request.level_column:
        values[round_of, whose] = cells.values[:, 0]
        return cells._replace(values=values, layout=layout)
    values[round_of, whose, part] = cells.values[:, 0, 0]
    missing = np.isnan(values)
    for row in np.flatnonzero((missing.any(axis=2) & ~missing.all(axis=2))[round_of, whose])[:1]:
        absent = np.array(layout.parts)[missing[round_of[row], whose[row]]]
        raise table.fault(row, role, f"gives no {listed(absent)} in this round")
    return cells._replace(values=values, layout=layout)


def _agreed(table: Table, name: str, values: Any, round_of: Integers) -> Any:
    """One value for each round, which its lines must repeat or leave empty."""
    given = np.flatnonzero(~np.isnan(values))
    speaker = np.unique(round_of, return_index=True)[1]
    rounds, first = np.unique(round_of[given], return_index=True)
    speaker[rounds] = given[first]
    for row in given[values[given] != values[speaker[round_of[given]]]][:1]:
        raise table.fault(
            row,
            name,
            f"differs from line {table.lines[speaker[round_of[row]]]}, which is of the same round; "
            "correct one, or pass the column that tells them apart as --key",
        )
    return values[speaker]


def warn_of_horizons(request: Request) -> list[str]:
    """Unless told otherwise, a truth counts as known by the next time in the table."""
    words = {"horizon", "lead", "ahead"}
    return [
        f"{name!r} suggests forecasts that look several steps ahead. If so, these scores are too "
        "good: say when each truth becomes known, with --known-at or --delay."
        for name in request.keys
        if any(word in fold(name) for word in words)
    ]
