"""`forecast` on a Dask data frame that is too large for one process.

Each partition holds whole series, and is read as a table of its own. Only sums, the series' names
and a sample come back, unless a step that looks across all series is asked for.
"""

import re
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from parimutuel.combining.parts import Part, can_be_split, split
from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Moments
from parimutuel.core.checks import listed
from parimutuel.core.dask_parts import DaskParts, keep_and_fetch, on_cluster
from parimutuel.core.errors import InputError, Note
from parimutuel.evaluation.finishing import Finish, Finished
from parimutuel.inputs.forecast.future import (
    compare_experts,
    find_tried,
    just_after_all,
    only_where_alone,
    with_future_at,
)
from parimutuel.inputs.forecast.panel import Panel, settle
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.timing import is_stated
from parimutuel.inputs.forecast_tables import read_tables
from parimutuel.report.summary import Summary
from parimutuel.report.wild_cells import note_total
from parimutuel.tables.names import find_name, in_order
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
from parimutuel.tables.write import as_arrow
from parimutuel.workflows.forecasts import job
from parimutuel.workflows.forecasts.method import Method
from parimutuel.workflows.forecasts.partitions import Partition, partition_by_series


class _Outline(NamedTuple):
    """What comes back of a partition that has been read."""

    panel: Panel  # With no rounds, and no cells.
    n_parts: int
    future_time: Moments
    tried: set[str]
    coming: set[str]


class _Future(NamedTuple):
    time: Moments
    untried: set[str]  # The experts who are in no partition's backtest.


def forecast_on_cluster(
    sources: list[Source], request: Request, options: ReadOptions, method: Method
) -> tuple[Summary, dd.DataFrame]:
    if method.share or request.in_order:
        option = "{share}" if method.share else "{in_order}"
        raise InputError(
            "a frame of this size is combined series by series", advice=f"drop {option}"
        )
    partitions = partition_by_series(sources, request, options)
    (first,) = dask.compute(on_cluster(partial(_read_first, options), partitions[0]))
    tasks = [on_cluster(partial(_read, options, first.features), own) for own in partitions]
    del partitions
    read, outlines = keep_and_fetch(tasks)
    panel = _whole(first, [own.panel for own in outlines])
    tried = {name for own in outlines for name in own.tried}
    coming = {name for own in outlines for name in own.coming}
    panel.notes.extend(map(Note, compare_experts(tried, coming)))
    future = _Future(max(own.future_time for own in outlines), coming - tried) if coming else None
    starts = np.cumsum([0, *(len(own.panel.rounds.keys) for own in outlines)]).tolist()
    align = partial(_align, panel.rounds.experts, list(panel.rounds.benchmarks), future)
    groups = [on_cluster(partial(align, n), own) for own, n in zip(read, starts, strict=False)]
    cells = dask.persist(
        *(
            on_cluster(partial(_cells, panel.rounds.experts, panel.future_has_times), own)
            for own in read
        )
    )
    parts: DaskParts[Part] = DaskParts(
        list(dask.persist(*groups)), [own.n_parts for own in outlines]
    )
    del read, groups

    title = f"{', '.join(source.title for source in sources)}: {panel.request.target}"
    summary, test = job.combine(title, panel, parts, method)
    assert isinstance(test.parts, DaskParts)
    write = partial(_write, panel.has_points, test.asked)
    frames, notes = keep_and_fetch(list(map(partial(on_cluster, write), cells, test.parts.groups)))
    summary.notes += _first_of_each_kind(notes)
    n_forecasts, n_truths = summary.data["set_aside"].values()
    if n_forecasts or n_truths:
        summary.notes.append(note_total(n_forecasts, n_truths, "forecast"))
    return summary, dd.from_delayed(frames)


def _read_panel(options: ReadOptions, partition: Partition) -> Panel:
    sheet = read_tables(partition.sources, partition.request, options)
    if not is_stated(sheet.request):
        text = "in a frame of this size, the forecasts are not searched for their timing"
        advice = "state it with {delay}, {known_at} or {known_by}; one step ahead is {delay:0}"
        raise InputError(text, advice=advice)
    panel = settle(sheet)
    if not can_be_split(panel.rounds):
        raise InputError("a frame of this size must hold forecasts of numbers, or quantiles")
    return panel


def _read_first(options: ReadOptions, partition: Partition) -> Panel:
    """It decides for all which columns are no forecasts."""
    return _without_cells(_read_panel(options, partition))


def _without_cells(panel: Panel) -> Panel:
    request = replace(panel.request, truth=None, futures=[])
    rounds = replace(panel.rounds.take(np.arange(0)), history=None)
    return replace(
        panel, rounds=rounds, request=request, index=[], carried=[], cite=None, written=None
    )


def _read(
    options: ReadOptions, features: list[str], partition: Partition
) -> tuple[tuple[Panel, list[Part]], _Outline]:
    asked = partition.request
    request = replace(asked, ignored=[*asked.ignored, *features], only=asked.only or ["*"])
    panel = _read_panel(options, partition._replace(request=request))
    parts = split(panel.rounds)
    outline = _Outline(
        _without_cells(panel), len(parts), just_after_all(panel.rounds), *find_tried(panel.rounds)
    )
    return (replace(panel, rounds=outline.panel.rounds), parts), outline


def _whole(first: Panel, panels: list[Panel]) -> Panel:
    """With every partition's experts, series and kinds of note."""
    each = [panel.rounds for panel in panels]
    for k, rounds in enumerate(each, 1):
        if rounds.target != first.rounds.target:
            parts = [listed(own.target.columns) for own in (rounds, first.rounds)]
            raise InputError(
                f"partition {k} has forecasts of {parts[0]}, and the first of {parts[1]}"
            )
    experts = list(dict.fromkeys(name for rounds in each for name in rounds.experts))
    rounds = replace(
        first.rounds,
        experts=in_order(experts) if first.request.is_long else experts,
        keys=[key for rounds in each for key in rounds.keys],
        benchmarks={name: own for rounds in each for name, own in rounds.benchmarks.items()},
    )
    for name in first.request.benchmarks:
        if find_name(name, list(rounds.benchmarks)) is None:
            raise InputError(f"there is no expert {name!r}", advice="see {benchmark}")
    notes = _first_of_each_kind([first.notes, *(panel.notes for panel in panels[1:])])
    has_times = all(panel.future_has_times for panel in panels)
    return replace(first, rounds=rounds, notes=notes, future_has_times=has_times)


def _first_of_each_kind(notes: list[list[Note]]) -> list[Note]:
    """From each partition's. Notes are of a kind if they differ only in numbers and quotations."""
    kept = []
    seen: set[str] = set()
    for own in notes:
        kinds = [re.sub(r"'[^']*'|[\d,]+|s\b", "", note.text) for note in own]
        kept += [note for note, kind in zip(own, kinds, strict=True) if kind not in seen]
        seen.update(kinds)
    return kept


def _align(
    experts: list[str],
    benchmarks: list[str],
    future: _Future | None,
    first_place: int,
    read: tuple[Panel, list[Part]],
) -> list[Part]:
    aligned = []
    for rounds, rows, places in read[1]:
        with_all = _with_experts(_with_future(rounds, future), experts, benchmarks)
        aligned.append(Part(with_all, rows, places + first_place))
    return aligned


def _with_future(rounds: Rounds, future: _Future | None) -> Rounds:
    """Every part has the same fields, even one whose series have no future."""
    if future is None:
        return rounds
    if rounds.is_future is None:
        rounds = replace(rounds, is_future=np.zeros(len(rounds.y), bool), dates=rounds.date)
    return only_where_alone(with_future_at(rounds, future.time), future.untried)


def _with_experts(rounds: Rounds, experts: list[str], benchmarks: list[str]) -> Rounds:
    blank = np.full((len(rounds.y), *rounds.target.shape), np.nan)
    forecasts = rounds.forecasts
    if rounds.experts != experts:
        own = dict(zip(rounds.experts, forecasts.swapaxes(0, 1), strict=True))
        forecasts = np.stack([own.get(name, blank) for name in experts], axis=1)
    others = {name: rounds.benchmarks.get(name, blank) for name in benchmarks}
    return replace(rounds, forecasts=forecasts, experts=experts, benchmarks=others)


def _cells(experts: list[str], future_has_times: bool, read: tuple[Panel, list[Part]]) -> Panel:
    panel, _ = read
    rounds = replace(panel.rounds, experts=experts)
    return replace(panel, rounds=rounds, future_has_times=future_has_times)


def _write(
    has_points: bool, finish: Finish, panel: Panel, parts: list[Finished]
) -> tuple[pd.DataFrame, list[Note]]:
    output = job.put_together([job.output_of(has_points, finish, part) for part in parts])
    frame: Any = as_arrow(job.written_columns(panel, output)).to_pandas()
    return frame, job.note_rounds(panel, output, is_whole=False)
