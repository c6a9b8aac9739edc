"""A wide or long table of forecasts as rounds in time order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from parimutuel.combining.dated import Rounds
from parimutuel.core.arrays import Floats, Integers, Mask, Moments
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.forecast.cells import read_cells
from parimutuel.inputs.forecast.experts import find_benchmarks, leave_out, settle_experts
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.timing import read_known_at, refuse_dates, settle_timing
from parimutuel.tables.dates import Times
from parimutuel.tables.names import find_name, read_names
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.targets.metric import Metric
from parimutuel.targets.reading.experts import Cells

MAX_FORECASTS = 200_000_000  # rounds × experts × levels or classes

# Gaps take as much room as forecasts do, so a small long table could stand for a huge wide one.
_SIZE_ALWAYS_ALLOWED = 4_000_000
_MOST_CELLS_PER_FORECAST = 200
_SERIES_SIZE_IN_ROUNDS = 10  # What is learned about a series takes as much room as these do.

_MOST_COLUMNS_LISTED = 12

_Value = TypeVar("_Value", bound=np.generic)


@dataclass(frozen=True)
class Panel:
    """The rounds, the columns that tell them apart, and the request as the layout completed it."""

    rounds: Rounds
    metric: Metric
    index: list[Column]
    request: Request
    notes: list[Note]
    carried: list[Column] = field(default_factory=list)  # These follow the forecasts.
    has_points: bool = False  # Whether to write the median as `forecast`, beside the quantiles.
    timing: str = ""  # When a truth is used, if the request does not say.
    already_out: Mask | None = None  # Rounds that are learned from, and not scored.
    # A note that quotes a round's truth (None) or an expert's forecast, where it stands.
    cite: Callable[[int, str | None], Note] | None = None


class _Lines(NamedTuple):
    """What the table says on each line, in the table's order."""

    cells: Cells
    has_points: bool
    times: Times
    known_at: Moments | None
    keys: list[tuple[str, ...]]  # One for each series.
    series: Integers  # Positions in `keys`.
    place: Integers  # Sorts by time and then series, and is equal where both are.


class _Grouped(NamedTuple):
    """The lines gathered into rounds, in time order."""

    cells: Cells
    known_at: Moments | None
    first_line: Integers  # Of each round.
    round_of: Integers  # Of each line.


def read_rounds(table: Table, request: Request, carried: Sequence[str] = ()) -> Panel:
    """`carried` names columns that hold no forecasts, and are wanted in the output."""
    _require_roles(table, request)
    forecast_columns, remarks = _choose_columns(table, request, carried)
    lines = _read_lines(table, request, forecast_columns)

    if request.expert is not None:
        grouped = _group_long(table, request, lines, by_date_forecast="ds" in carried)
    else:
        grouped = _group_wide(lines)
        if _only_known_at_tells_apart(lines):
            carried = [*carried, table.find(request.known_at or "")]
        else:
            _note_repeats(table, lines.place, grouped.first_line, remarks)

    rounds = _make_rounds(table, request, lines, grouped)
    rounds, timing = settle_timing(table, request, rounds, grouped.round_of)
    index = _index_columns(table, request, lines.times, grouped.first_line)
    index_names = {column.name for column in index}
    extra_names = [name for name in dict.fromkeys(carried) if name not in index_names]
    extras = _date_columns(table, extra_names, lines.times, grouped.first_line)
    experts = grouped.cells.columns.experts
    return Panel(
        rounds=rounds,
        metric=request.metric_for(rounds.target),
        index=index,
        request=request,
        notes=table.notes,
        carried=extras,
        has_points=lines.has_points,
        timing=timing,
        cite=partial(_cite, table, request, lines.cells, experts, grouped.round_of),
    )


def _require_roles(table: Table, request: Request) -> None:
    if request.round is not None:
        raise table.fault("", advice="{round} is for a hub's folder")
    wanted = []
    if not request.target:
        wanted.append("the truth's with {target}")
    if not request.time:
        wanted.append("the one that says when each forecast is made with {time}")
    if wanted:
        text = f"the table's columns are {listed(table.names, _MOST_COLUMNS_LISTED)}"
        raise table.fault(text, advice=f"name {', and '.join(wanted)}")


def _choose_columns(
    table: Table, request: Request, carried: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The columns of forecasts, and those of remarks. Unwanted lines are dropped on the way."""
    taken = {table.find(name, option) for name, option in request.roles}
    taken |= leave_out(table, request)
    taken |= set(carried)
    _drop_lone_benchmarks(table, request, carried)
    free = [name for name in table.names if name not in taken]
    remarks = table.remarks(free)
    return [name for name in free if name not in remarks], remarks


def _drop_lone_benchmarks(table: Table, request: Request, carried: Sequence[str]) -> None:
    """A line that only a benchmark gives must not make a round, which would shift the timing."""
    if request.expert is None or not request.benchmarks:
        return
    experts, expert_of = read_names(table, request.expert)
    benchmarks = np.array([find_name(name, experts) for name in request.benchmarks])
    is_used = ~np.isin(expert_of, benchmarks)
    time_rank = _ranks(table.known_times(request.time).values)
    _, series = _read_series(table, [*request.keys, *carried])
    place = series * (time_rank.max() + 1) + time_rank
    is_kept = np.isin(place, place[is_used])
    keeps_every_expert = set(expert_of[is_kept]) == set(expert_of)
    if keeps_every_expert and not is_kept.all():
        table.keep(np.flatnonzero(is_kept))


def _read_lines(table: Table, request: Request, forecast_columns: list[str]) -> _Lines:
    try:
        cells, has_points = read_cells(table, forecast_columns, request)
    except InputError:
        refuse_dates(table, forecast_columns, request)
        raise
    times = table.known_times(request.time)
    keys, series = _read_series(table, request.keys)
    known_at = None
    if request.known_at is not None:
        known_at = read_known_at(table, request, times.values, cells.y)
    place = _ranks(times.values) * len(keys) + series
    _check_short_lines(table, request.target, cells.y, place, series)
    return _Lines(cells, has_points, times, known_at, keys, series, place)


def _ranks(times: Moments) -> Integers:
    """Each time's position among the different ones."""
    return np.unique(times, return_inverse=True)[1]


def _read_series(table: Table, names: list[str]) -> tuple[list[tuple[str, ...]], Integers]:
    """The different keys, and each line's position among them."""
    series = np.zeros(len(table), np.intp)
    if not names:
        return [()], series
    for name in names:
        values, codes = read_names(table, name)
        pairs = series * len(values) + codes
        _, first_line, series = np.unique(pairs, return_index=True, return_inverse=True)
    columns = [pc.take(table.cells(name), first_line).to_pylist() for name in names]
    return list(zip(*columns, strict=True)), series


def _check_short_lines(
    table: Table, target: str, y: Floats, place: Integers, series: Integers
) -> None:
    """Only a line that awaits its truth may stop short of it. Another may have lost any cell."""
    is_short = np.isin(table.lines, table.short_lines)
    if not is_short.any():
        return
    has_truth = ~np.isnan(y)
    last_truth = np.full(series.max() + 1, -1)
    np.maximum.at(last_truth, series[has_truth], place[has_truth])
    awaits_truth = place > last_truth[series]
    reason = "is absent, since the line is short; write a separator for each empty cell"
    table.refuse(is_short & ~awaits_truth, target, reason)
    text = f"took {target!r} to be empty on {plural(is_short.sum(), 'line')} too short to have it."
    table.note(text, np.argmax(is_short))


def _group_wide(lines: _Lines) -> _Grouped:
    """Each line is a round."""
    order = np.argsort(lines.place, kind="stable")
    cells = lines.cells._replace(values=lines.cells.values[order], y=lines.cells.y[order])
    known_at = None if lines.known_at is None else lines.known_at[order]
    return _Grouped(cells, known_at, first_line=order, round_of=np.argsort(order))


def _only_known_at_tells_apart(lines: _Lines) -> bool:
    """Whether some lines share a time and series, and each of those is for a different date."""
    if lines.known_at is None:
        return False
    order = np.lexsort((lines.known_at, lines.place))
    known_at = lines.known_at[order]
    repeats_place = np.diff(lines.place[order]) == 0
    changes_date = known_at[1:] != known_at[:-1]
    return bool(repeats_place.any() and changes_date[repeats_place].all())


def _note_repeats(table: Table, place: Integers, order: Integers, remarks: list[str]) -> None:
    repeats = np.flatnonzero(np.diff(place[order]) == 0)
    if not repeats.size:
        return
    if remarks:
        raise table.fault(
            f"times repeat, and {listed(remarks)} may tell the rows apart",
            advice="name each with {key}, {expert} or {ignore}",
        )
    first, second = table.lines[order[repeats[0] : repeats[0] + 2]]
    table.note(
        f"times repeat within a series on {plural(repeats.size, 'row')}, as in lines {first} "
        f"and {second}. Each is a round, and none sees the other's truth.",
        advice="If they belong to different series, pass {key}.",
    )


def _group_long(
    table: Table, request: Request, lines: _Lines, *, by_date_forecast: bool
) -> _Grouped:
    """The lines of one time and series are a round; or, if asked, those of one `ds` among them."""
    place = lines.place
    if by_date_forecast:
        date_rank = _ranks(table.known_times("ds").values)
        place = place * (date_rank.max() + 1) + date_rank
    _, first_line, round_of = np.unique(place, return_index=True, return_inverse=True)
    cells = _spread(table, lines.cells, round_of, len(lines.keys), request)
    cells = cells._replace(y=_agreed(table, request.target, lines.cells.y, round_of))
    known_at = None
    if lines.known_at is not None:
        known_at = _agreed(table, request.known_at or "", lines.known_at, round_of)
    return _Grouped(cells, known_at, first_line, round_of)


def _spread(
    table: Table, cells: Cells, round_of: Integers, n_series: int, request: Request
) -> Cells:
    """From a line for each expert, or for each of its levels, to a row for each round."""
    expert_column = request.expert or ""
    experts, expert_of = read_names(table, expert_column)
    columns = cells.columns._replace(experts=experts)
    level_of = np.zeros(len(table), np.intp)
    if request.level_column:
        levels, level_of = _read_levels(table, request.level_column)
        cells = cells._replace(target=Quantiles.at(levels))

    shape = (int(round_of.max()) + 1, len(experts), len(cells.target.columns))
    check_size(table, shape, n_series, cells.values.size)
    slot = np.ravel_multi_index((round_of, expert_of, level_of), shape)
    _refuse_second_forecasts(table, expert_column, slot)

    values = np.full(shape, np.nan)
    if request.level_column:
        values[round_of, expert_of, level_of] = cells.values[:, 0, 0]
    else:
        values[round_of, expert_of] = cells.values[:, 0]
    return cells._replace(values=values, columns=columns)


def _read_levels(table: Table, name: str) -> tuple[list[float], Integers]:
    """The different quantile levels, and each line's position among them."""
    given = table.numbers(name)
    is_level = (given > 0) & (given < 1)
    table.refuse(~is_level, name, "is not a level between 0 and 1")
    levels, level_of = np.unique(given, return_inverse=True)
    return levels.tolist(), level_of


def check_size(table: Table, shape: tuple[int, ...], n_series: int, n_given: int) -> None:
    """`shape` is (rounds, experts, parts), of which `n_given` numbers are in the table."""
    n_rounds, n_experts = shape[:2]
    n_cells = np.prod(shape, dtype=float)
    size = n_cells * (1 + _SERIES_SIZE_IN_ROUNDS * n_series / n_rounds)
    what = f"{n_rounds:,} rounds of {n_experts:,} experts"
    if n_cells > MAX_FORECASTS:
        text = f"{what} make more than {MAX_FORECASTS:,} forecasts, which is the limit"
    elif size > max(_SIZE_ALWAYS_ALLOWED, _MOST_CELLS_PER_FORECAST * n_given):
        text = f"{what} are too many for only {n_given:,} forecasts, since gaps take room too"
    else:
        return
    raise table.fault(text, advice="does {expert} name the experts' column?")


def _refuse_second_forecasts(table: Table, expert_column: str, slot: Integers) -> None:
    """`slot` is equal on the lines of one round, expert and level."""
    _, first_of_slot, position = np.unique(slot, return_index=True, return_inverse=True)
    first = first_of_slot[position]
    table.refuse(
        first != np.arange(len(slot)),
        expert_column,
        lambda row: f"has a forecast for this time in line {table.lines[first[row]]} too",
        "remove one, or pass the column that tells them apart as {key}",
    )


def _agreed(
    table: Table, name: str, values: NDArray[_Value], round_of: Integers
) -> NDArray[_Value]:
    """One value for each round, which its lines must repeat or leave empty."""
    is_given = ~np.isnan(values)
    given = np.flatnonzero(is_given)
    # A round's value is on the first of its lines that has one, or else on its first line.
    _, source = np.unique(round_of, return_index=True)
    rounds_with_value, first_given = np.unique(round_of[given], return_index=True)
    source[rounds_with_value] = given[first_given]
    table.refuse(
        is_given & (values != values[source[round_of]]),
        name,
        lambda row: f"differs from line {table.lines[source[round_of[row]]]}, of the same round",
        "correct one, or pass the column that tells them apart as {key}",
    )
    return values[source]


def _make_rounds(table: Table, request: Request, lines: _Lines, grouped: _Grouped) -> Rounds:
    cells = grouped.cells
    rounds = Rounds(
        target=cells.target,
        forecasts=cells.values,
        y=cells.y,
        time=lines.times.values[grouped.first_line],
        series=lines.series[grouped.first_line],
        known_at=grouped.known_at,
        experts=cells.columns.experts,
        keys=lines.keys,
        key_names=[table.find(name) for name in request.keys],
        delay=request.delay or 0,
    )
    benchmarks = find_benchmarks(table, cells.columns, cells.values, request)
    rounds, texts = settle_experts(rounds, benchmarks)
    for text in texts:
        table.note(text)
    return rounds


def _index_columns(table: Table, request: Request, times: Times, rows: Integers) -> list[Column]:
    """The time and the keys, on these rows."""
    index = [_column(table, request.time, table.typed_times(request.time, times), rows)]
    for name in dict.fromkeys(request.keys):
        index.append(_column(table, name, table.as_given(name), rows))
    return index


def _date_columns(table: Table, names: list[str], near: Times, rows: Integers) -> list[Column]:
    """Other columns of times, on these rows. `near` settles what their cells leave open."""
    columns = []
    for name in names:
        typed = table.typed_times(name, table.times(name, near.values))
        columns.append(_column(table, name, typed, rows))
    return columns


def _column(table: Table, name: str, typed: pa.Array, rows: Integers) -> Column:
    return Column(table.find(name), typed.take(rows), table.cells(name).take(rows))


def _cite(
    table: Table,
    request: Request,
    cells: Cells,
    experts: list[str],
    round_of: Integers,
    round_number: int,
    expert: str | None,
) -> Note:
    """Of several numbers, the one farthest from the round's median, or the least probability."""
    rows = np.flatnonzero(round_of == round_number)
    if expert is None:
        first_with_truth = rows[np.argmin(np.isnan(cells.y[rows]))]
        return table.cite(first_with_truth, request.target)
    centre = np.nanmedian(cells.values[rows])
    position = experts.index(expert)
    if request.expert is not None:
        _, expert_of = read_names(table, request.expert)
        rows = rows[expert_of[rows] == position]
        position = 0  # A long table has one expert on each line.
    own = cells.values[rows, position]
    gaps = -own if cells.target.is_bounded else np.abs(own - centre)
    row, part = np.unravel_index(np.nanargmax(gaps), gaps.shape)
    names = cells.columns.names[position]  # An event has one column for its two classes.
    return table.cite(rows[row], names[min(int(part), len(names) - 1)])
