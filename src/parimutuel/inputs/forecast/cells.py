"""The forecasts and the truth on each line of a table, checked cell by cell."""

from contextlib import suppress

import numpy as np

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.inputs.forecast.counters import without_counters
from parimutuel.inputs.forecast.request import Request
from parimutuel.tables.table import Table
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.targets.kinds.quantiles.columns import (
    all_end_in_levels,
    find_levels,
    has_several_levels,
    is_bound,
    mixes_points_and_quantiles,
    owner_of,
)
from parimutuel.targets.reading.experts import Cells, Forecasts, refuse_forecasts
from parimutuel.targets.target import Target


def read_cells(table: Table, names: list[str], request: Request) -> tuple[Cells, bool]:
    """From the columns with no other role; and whether points were taken for medians."""
    kinds = request.kinds or [Number, Quantiles]
    if not kinds[0].is_in_tables:
        raise kinds[0].refuse_tables()
    numeric_truth = None
    if not kinds[0].is_bounded:
        with suppress(InputError):  # The kind of target says what is wrong with it.
            numeric_truth = table.numbers(request.target)
    names = without_counters(table, names, numeric_truth)
    if not names:
        raise table.fault("the table has no column of forecasts")

    kind: type[Target] = kinds[0]
    has_points = False
    if kinds == [Number, Quantiles]:
        kind, has_points = _number_or_quantiles(table, names, request)
    if kind is not Quantiles and not request.is_long:
        names = _without_bounds(table, names)
    if kind is Number and request.metric and has_several_levels(names):
        text = f"the columns hold several quantiles, and {request.metric} is for one number"
        raise table.fault(text, advice="pass {metric:wis}, or keep one level with {ignore}")
    level = request.level or (np.nan if request.level_column else None)
    given = Forecasts(table, names, request.target, request.is_long, request.positive, level)
    cells = kind.read_experts(given)
    _check(table, cells, request)
    return cells, has_points


def _number_or_quantiles(
    table: Table, names: list[str], request: Request
) -> tuple[type[Target], bool]:
    """The kind, and whether quantiles were found beside point forecasts."""
    if request.is_long and len(names) > 1 and find_levels(names) is not None:
        return Quantiles, False
    benchmarks = set(request.benchmarks)
    combined = [name for name in names if benchmarks.isdisjoint({name, owner_of(name)})]
    if not request.is_long and mixes_points_and_quantiles(combined):
        advice = "To combine point forecasts, pass {loss:square} or {loss:absolute}."
        table.note("read the columns as quantiles, and point forecasts as medians.", advice=advice)
        return Quantiles, True
    has_bounds_to_leave_out = not request.is_long and any(map(is_bound, names))
    if all_end_in_levels(combined) and not has_bounds_to_leave_out:
        if request.metric:  # It is one of quantiles too.
            return Quantiles, False
        table.note("each column is an expert.", advice="For quantiles, pass {loss:pinball}.")
    return Number, False


def _without_bounds(table: Table, names: list[str]) -> list[str]:
    bounds = [name for name in names if is_bound(name)]
    others = [name for name in names if name not in bounds]
    if not others:
        raise table.fault("the table has only intervals", advice="pass {loss:pinball}")
    if bounds:
        table.note(f"left out {listed(bounds, 4)}, which are ends of intervals.")
    return others


def _check(table: Table, cells: Cells, request: Request) -> None:
    if request.bounds and not cells.target.is_bounded:
        low, high = request.bounds
        reason = f"is outside the bounds {low:g} to {high:g}"
        advice = "pass {bounds} that hold it"
        is_outside = (cells.values < low) | (cells.values > high)
        refuse_forecasts(table, cells.columns, is_outside, reason, advice)
        table.refuse((cells.y < low) | (cells.y > high), request.target, reason, advice)
    if undefined := request.metric_for(cells.target).undefined:
        table.refuse(undefined.find(cells.y), request.target, undefined.reason)
