"""From a long table's lines, one for each expert or for each of its levels, to rounds."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.arrays import Integers
from parimutuel.inputs.forecast.request import Request
from parimutuel.tables.names import read_names
from parimutuel.tables.table import Table
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.targets.kinds.quantiles.columns import without_float_noise
from parimutuel.targets.reading.experts import Cells

MAX_FORECASTS = 200_000_000  # rounds × experts × levels or classes

# Gaps take as much room as forecasts do, so a small long table could stand for a huge wide one.
_SIZE_ALWAYS_ALLOWED = 4_000_000
_MOST_CELLS_PER_FORECAST = 200
_SERIES_SIZE_IN_ROUNDS = 10  # What is learned about a series takes as much room as these do.

_Value = TypeVar("_Value", bound=np.generic)


def spread(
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
    given = without_float_noise(table.numbers(name))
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


def agreed(table: Table, name: str, values: NDArray[_Value], round_of: Integers) -> NDArray[_Value]:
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
