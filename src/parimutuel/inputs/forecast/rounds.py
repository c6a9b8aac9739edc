"""A wide or long table of forecasts as rounds in time order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.evaluation.backtest import Rounds
from parimutuel.inputs.forecast.cells import Cells, Request, read_cells
from parimutuel.inputs.forecast.experts import find_benchmarks, leave_out, settle_experts
from parimutuel.inputs.forecast.timing import note_look_ahead, read_known_at, refuse_dates
from parimutuel.inputs.names import find_name, read_names
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column

MAX_FORECASTS = 200_000_000  # rounds × experts × levels or classes
# Gaps take as much room as forecasts do, so a small long table could stand for a huge wide one.
_ALWAYS_ALLOWED, _MOST_SPARSE, _ROUNDS_A_SERIES = 4_000_000, 200, 10


@dataclass(frozen=True)
class Panel:
    """The rounds, the columns that tell them apart, and the request as the layout completed it."""

    rounds: Rounds
    index: list[Column]
    request: Request
    notes: list[Note]
    carried: list[Column] = field(default_factory=list)  # These follow the forecasts.
    has_points: bool = False  # Whether to write the median as `forecast`, beside the quantiles.
    timing: str = ""  # When a truth is used, if the request does not say.
    # A note that quotes a round's truth (None) or an expert's forecast, where it stands.
    cite: Callable[[int, str | None], Note] | None = None


def read_rounds(table: Table, request: Request, carried: Sequence[str] = ()) -> Panel:
    """`carried` names columns that hold no forecasts, and are wanted in the output."""
    _require_roles(table, request)
    taken = {table.find(name, option) for name, option in request.roles}
    taken |= {*leave_out(table, request), *carried}
    _drop_lone_benchmarks(table, request, carried)
    remarks = table.remarks([name for name in table.names if name not in taken])
    names = [it for it in table.names if it not in {*taken, *remarks}]
    try:
        cells = read_cells(table, names, request)
    except InputError:
        refuse_dates(table, names, request)
        raise
    times, (keys, series) = table.known_times(request.time), _read_series(table, request.keys)
    time = times.values
    known_at = None if request.known_at is None else read_known_at(table, request, time, cells.y)
    note_look_ahead(table, request, time)
    moment = np.unique(time, return_inverse=True)[1] * len(keys) + series
    _check_short_lines(table, request.target, cells.y, moment, series)

    if request.expert is None:
        lines = np.argsort(moment, kind="stable")
        round_of = np.argsort(lines)
        values, y, columns = cells.values[lines], cells.y[lines], cells.columns
        known_at = None if known_at is None else known_at[lines]
        if known_at is not None and _tells_apart(known_at, moment[lines]):
            carried = [*carried, table.find(request.known_at or "")]
        else:
            _note_repeats(table, moment, lines, remarks)
    else:
        if "ds" in carried:  # Each date forecast is a round of its own.
            dates, ahead = np.unique(table.known_times("ds").values, return_inverse=True)
            moment = moment * len(dates) + ahead
        _, lines, round_of = np.unique(moment, return_index=True, return_inverse=True)
        values, _, columns, *_ = _spread(table, cells, round_of, len(keys), request)
        y = _agreed(table, request.target, cells.y, round_of)
        if request.known_at is not None:
            known_at = _agreed(table, request.known_at, known_at, round_of)
    rounds = Rounds(
        forecasts=values,
        y=y,
        time=time[lines],
        series=series[lines],
        known_at=known_at,
        experts=columns.experts,
        keys=keys,
        columns=columns.parts,
        loss=cells.loss,
        quantiles=columns.quantiles,
        key_names=[table.find(name) for name in request.keys],
    )
    rounds, texts = settle_experts(rounds, find_benchmarks(table, columns, values, request))
    for text in texts:
        table.note(text)

    def column(name: str, typed: Any) -> Column:
        return Column(table.find(name), typed.take(lines), table.cells(name).take(lines))

    index = [column(request.time, table.typed_times(request.time, times))]
    index += [column(name, table.as_given(name)) for name in dict.fromkeys(request.keys)]
    extras = [
        column(name, table.typed_times(name, table.times(name, time)))
        for name in dict.fromkeys(carried)
        if name not in {it.name for it in index}
    ]

    cite = partial(_cite, table, request, cells, columns.experts, round_of)
    return Panel(rounds, index, request, table.notes, extras, cells.has_points, cite=cite)


def _cite(
    table: Table,
    request: Request,
    cells: Cells,
    experts: list[str],
    round_of: Integers,
    t: int,
    expert: str | None,
) -> Note:
    """Of several quantiles, the one farthest from the round's median."""
    rows = np.flatnonzero(round_of == t)
    if expert is None:
        return table.cite(rows[np.argmin(np.isnan(cells.y[rows]))], request.target)
    i, centre = experts.index(expert), np.nanmedian(cells.values[rows])
    if request.expert is not None:
        rows, i = rows[read_names(table, request.expert)[1][rows] == i], 0
    gaps = np.abs(cells.values[rows, i] - centre)
    row, d = np.unravel_index(np.nanargmax(gaps), gaps.shape)
    return table.cite(rows[row], cells.columns.names[i][d])


def _require_roles(table: Table, request: Request) -> None:
    if request.round is not None:
        raise table.fault("", advice="{round} is for a hub's folder")
    wanted = [] if request.target else ["the truth's with {target}"]
    wanted += [] if request.time else ["the one that says when each forecast is made with {time}"]
    if wanted:
        text = f"the table's columns are {listed(table.names, 12)}"
        raise table.fault(text, advice=f"name {', and '.join(wanted)}")


def _tells_apart(known_at: Any, moment: Integers) -> bool:
    """Whether rounds of one time and series are there, and each is for a different date."""
    order = np.lexsort((known_at, moment))
    repeats = np.diff(moment[order]) == 0
    return bool(repeats.any() and (known_at[order][1:] != known_at[order][:-1])[repeats].all())


def _drop_lone_benchmarks(table: Table, request: Request, carried: Sequence[str]) -> None:
    """A line that only a benchmark gives must not make a round, which would shift the timing."""
    if request.expert is None or not request.benchmarks:
        return
    experts, whose = read_names(table, request.expert)
    is_used = ~np.isin(whose, np.array([find_name(it, experts) for it in request.benchmarks]))
    times = np.unique(table.known_times(request.time).values, return_inverse=True)[1]
    place = _read_series(table, [*request.keys, *carried])[1] * (times.max() + 1) + times
    is_kept = np.isin(place, place[is_used])
    if set(whose[is_kept]) == set(whose) and not is_kept.all():
        table.keep(np.flatnonzero(is_kept))


def _read_series(table: Table, names: list[str]) -> tuple[list[tuple[str, ...]], Integers]:
    series = np.zeros(len(table), np.intp)
    first = series[:1]
    for name in names:
        values, codes = read_names(table, name)
        _, first, series = np.unique(series * len(values) + codes, True, True)
    columns = [pc.take(table.cells(name), first).to_pylist() for name in names]
    return list(zip(*columns, strict=True)) or [()], series


def _check_short_lines(
    table: Table, target: str, y: Floats, moment: Integers, series: Integers
) -> None:
    """Only a line that awaits its truth may stop short of it. Another may have lost any cell."""
    is_short = np.isin(table.lines, table.short_lines)
    if not is_short.any():
        return
    last_truth = np.full(series.max() + 1, -1)
    np.maximum.at(last_truth, series[~np.isnan(y)], moment[~np.isnan(y)])
    reason = "is absent, since the line is short; write a separator for each empty cell"
    table.refuse(is_short & (moment <= last_truth[series]), target, reason)
    text = f"took {target!r} to be empty on {plural(is_short.sum(), 'line')} too short to have it."
    table.note(text, np.argmax(is_short))


def _note_repeats(table: Table, moment: Integers, lines: Integers, remarks: list[str]) -> None:
    repeats = np.flatnonzero(np.diff(moment[lines]) == 0)
    if repeats.size and remarks:
        raise table.fault(
            f"times repeat, and {listed(remarks)} may tell the rows apart",
            advice="name each with {key}, {expert} or {ignore}",
        )
    if repeats.size:
        first, second = table.lines[lines[repeats[0] : repeats[0] + 2]]
        table.note(
            f"times repeat within a series on {plural(repeats.size, 'row')}, as in lines {first} "
            f"and {second}. Each is a round, and none sees the other's truth.",
            advice="If they belong to different series, pass {key}.",
        )


def check_size(table: Table, shape: tuple[int, ...], n_series: int, n_given: int) -> None:
    """`shape` is (rounds, experts, parts), of which `n_given` numbers are in the table."""
    size = np.prod(shape, dtype=float) * (1 + _ROUNDS_A_SERIES * n_series / shape[0])
    what = f"{shape[0]:,} rounds of {shape[1]:,} experts"
    if np.prod(shape, dtype=float) > MAX_FORECASTS:
        text = f"{what} make more than {MAX_FORECASTS:,} forecasts, which is the limit"
    elif size > max(_ALWAYS_ALLOWED, _MOST_SPARSE * n_given):
        text = f"{what} are too many for only {n_given:,} forecasts, since gaps take room too"
    else:
        return
    raise table.fault(text, advice="does {expert} name the experts' column?")


def _spread(
    table: Table, cells: Cells, round_of: Integers, n_series: int, request: Request
) -> Cells:
    """From a line for each expert, or for each of its levels, to a row for each round."""
    role = request.expert or ""
    experts, whose = read_names(table, role)
    columns, part = cells.columns._replace(experts=experts), np.zeros(len(table), np.intp)
    if request.level_column:
        levels = table.numbers(request.level_column)
        is_level = (levels > 0) & (levels < 1)
        table.refuse(~is_level, request.level_column, "is not a level between 0 and 1")
        levels, part = np.unique(levels, return_inverse=True)
        columns = columns._replace(parts=[f"q{it:g}" for it in levels], quantiles=levels.tolist())
    shape = int(round_of.max()) + 1, len(experts), len(columns.parts)
    check_size(table, shape, n_series, cells.values.size)
    slot = np.ravel_multi_index((round_of, whose, part), shape)
    _, first, position = np.unique(slot, return_index=True, return_inverse=True)
    table.refuse(
        first[position] != np.arange(len(slot)),
        role,
        lambda row: f"has a forecast for this time in line {table.lines[first[position[row]]]} too",
        "remove one, or pass the column that tells them apart as {key}",
    )
    values = np.full(shape, np.nan)
    if not request.level_column:
        values[round_of, whose] = cells.values[:, 0]
        return cells._replace(values=values, columns=columns)
    values[round_of, whose, part] = cells.values[:, 0, 0]
    return cells._replace(values=values, columns=columns)


def _agreed(table: Table, name: str, values: Any, round_of: Integers) -> Any:
    """One value for each round, which its lines must repeat or leave empty."""
    given = np.flatnonzero(~np.isnan(values))
    speaker = np.unique(round_of, return_index=True)[1]
    rounds, first = np.unique(round_of[given], return_index=True)
    speaker[rounds] = given[first]
    table.refuse(
        ~np.isnan(values) & (values != values[speaker[round_of]]),
        name,
        lambda row: f"differs from line {table.lines[speaker[round_of[row]]]}, of the same round",
        "correct one, or pass the column that tells them apart as {key}",
    )
    return values[speaker]
