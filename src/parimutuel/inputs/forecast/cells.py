"""The forecasts and the truth on each line of a table, checked cell by cell."""

from contextlib import suppress

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.inputs.forecast.counters import without_counters
from parimutuel.inputs.forecast.request import Request
from parimutuel.tables.table import Table
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.targets.kinds.quantiles.columns import (
    all_end_in_levels,
    are_marked_as_quantiles,
    find_levels,
    find_parameters,
    has_several_levels,
    mixes_points_and_quantiles,
    off_centre_levels,
    owner_of,
    spare_mean,
    without_mean,
)
from parimutuel.targets.metric import metrics_called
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
    names = _without_parameters(table, without_counters(table, names, numeric_truth))
    if not names:
        advice = "if it holds the truth, give it as {truth}" if request.has_other_tables else ""
        raise table.fault("the table has no column of forecasts", advice=advice)

    kind: type[Target] = kinds[0]
    has_points = False
    level = request.level or (np.nan if request.level_column else None)
    if kinds == [Number, Quantiles]:
        kind, has_points = _number_or_quantiles(table, names, request)
    if request.is_long:
        names = _of_one_kind(table, names, kind)
    elif kind is not Quantiles or request.level:
        names = _at_one_level(table, names, request)
    if kind is Number and request.metric and has_several_levels(names):
        text = f"the columns hold several quantiles, and {request.metric} is for one number"
        raise table.fault(text, advice="pass {metric:wis}, or keep one level with {ignore}")
    given = Forecasts(table, names, request.target, request.is_long, request.positive, level)
    cells = kind.read_experts(given)
    _check_forecasts(table, cells, request)
    refuse_unscorable(table, request.target, cells.y, cells.target, request)
    return cells, has_points


def _without_parameters(table: Table, names: list[str]) -> list[str]:
    if parameters := find_parameters(names):
        table.note(f"left out {listed(parameters, 4)}, which are parameters of distributions.")
    return [name for name in names if name not in parameters]


def _number_or_quantiles(
    table: Table, names: list[str], request: Request
) -> tuple[type[Target], bool]:
    """The kind, and whether quantiles were found beside point forecasts."""
    for_points = "To combine point forecasts, pass {loss:square} or {loss:absolute}."
    if request.is_long and spare_mean(names):
        table.note("read the columns as quantiles.", advice=for_points)
        return Quantiles, True
    if request.is_long and len(names) > 1 and find_levels(names) is not None:
        return Quantiles, False
    benchmarks = set(request.benchmarks)
    combined = [name for name in names if benchmarks.isdisjoint({name, owner_of(name)})]
    if not request.is_long and mixes_points_and_quantiles(combined):
        text = "read the columns as quantiles, and point forecasts as medians."
        table.note(text, advice=for_points)
        return Quantiles, True
    levels = off_centre_levels(names)
    if not request.is_long and levels.keys() >= set(combined) and len(set(levels.values())) == 1:
        return Quantiles, False
    if all_end_in_levels(combined) and (request.is_long or not levels):
        if request.metric or are_marked_as_quantiles(combined):  # Such a metric suits quantiles.
            table.note("read the columns as quantiles.", advice=for_points)
            return Quantiles, False
        table.note("each column is an expert.", advice="For quantiles, pass {loss:pinball}.")
    return Number, False


def _of_one_kind(table: Table, names: list[str], kind: type[Target]) -> list[str]:
    """Where a long table has a mean beside quantiles."""
    mean = spare_mean(names)
    if mean and kind is Number:
        table.note(f"combined {mean!r}, and left out the quantiles.")
        return [mean]
    return without_mean(table, names) if kind is Quantiles else names


def _at_one_level(table: Table, names: list[str], request: Request) -> list[str]:
    """The point forecasts; or, if a level is asked for and columns are named for it, those."""
    levels = off_centre_levels(names)
    asked = request.level
    if request.metric and not asked:
        asked = metrics_called(request.metric)[0].fitted_aim.level
    kept = [name for name, level in levels.items() if level == asked]
    if kept:
        if others := [name for name in names if name not in kept]:
            table.note(f"left out {listed(others, 4)}, which are not for the level {asked:g}.")
        return kept
    kept = [name for name in names if name not in levels]
    medians = [name for name in kept if owner_of(name) in kept and name.endswith("-median")]
    if medians and request.rule_loss == "square":
        table.note(f"left out {listed(medians, 4)}, since squared error asks for means.")
        kept = [name for name in kept if name not in medians]
    if not kept:
        advice = "pass {loss:pinball}, or one of their levels as {quantile}"
        raise table.fault("the table has only quantiles, and no point forecasts", advice=advice)
    if levels:
        table.note(f"left out {listed(list(levels), 4)}, which are quantiles or ends of intervals.")
    return kept


def _check_forecasts(table: Table, cells: Cells, request: Request) -> None:
    if request.bounds and not cells.target.is_bounded:
        low, high = request.bounds
        is_outside = (cells.values < low) | (cells.values > high)
        refuse_forecasts(table, cells.columns, is_outside, *_outside(request.bounds))


def refuse_unscorable(table: Table, name: str, y: Floats, target: Target, request: Request) -> None:
    if request.bounds and not target.is_bounded:
        low, high = request.bounds
        table.refuse((y < low) | (y > high), name, *_outside(request.bounds))
    if undefined := request.metric_for(target).undefined:
        table.refuse(undefined.find(y), name, undefined.reason, undefined.advice)


def _outside(bounds: tuple[float, float]) -> tuple[str, str]:
    return f"is outside the bounds {bounds[0]:g} to {bounds[1]:g}", "pass {bounds} that hold it"
