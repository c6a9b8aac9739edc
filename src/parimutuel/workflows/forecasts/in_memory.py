"""`forecast` in this process."""

from dataclasses import replace
from functools import partial

import numpy as np

from parimutuel.combining.parts import MOST_IN_ONE_PART, Part, as_one_part, can_be_split, split
from parimutuel.combining.totals.checks import check_truths
from parimutuel.combining.totals.summing import Summing
from parimutuel.core.arrays import answered
from parimutuel.core.errors import InputError, Note, note_of
from parimutuel.core.memory import release_memory
from parimutuel.core.parts import Parts
from parimutuel.evaluation.finishing import Finish
from parimutuel.inputs.forecast.panel import Panel
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast_layouts import Bundle
from parimutuel.inputs.forecast_tables import read_forecasts
from parimutuel.inputs.hub.truth.already_out import describe_already_out
from parimutuel.report.backtest_plan import Awaited, add_awaited
from parimutuel.report.bundle import summarise_bundle
from parimutuel.report.summary import Summary
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
from parimutuel.tables.write import Column
from parimutuel.workflows.forecasts import job
from parimutuel.workflows.forecasts.method import Method


def forecast_in_memory(
    sources: list[Source], request: Request, options: ReadOptions, method: Method
) -> tuple[Summary, list[Column]]:
    found = read_forecasts(sources, request, options)
    if isinstance(found, Bundle):
        return _combine_each(found, method)
    if len(found.rounds.y) <= MOST_IN_ONE_PART or method.share or not can_be_split(found.rounds):
        parts = as_one_part(found.rounds)
    else:  # The parts are copies. They are made in two steps, so that half is freed in between.
        forecasts = found.rounds.forecasts
        release_memory()
        parts = split(replace(found.rounds, forecasts=forecasts[:, :0]))
        found = replace(found, rounds=found.rounds.take(np.arange(0)))
        release_memory()
        parts = [part.with_forecasts(forecasts) for part in parts]
        del forecasts
    title = f"{', '.join(source.title for source in sources)}: {found.request.target}"
    summary, output = _combine(title, found, parts, method)
    return summary, job.written_columns(found, output)


def _combine(
    title: str, panel: Panel, parts: list[Part], method: Method
) -> tuple[Summary, job.Output]:
    """The list of parts is used up."""
    summary, test = job.combine(title, panel, Parts(parts), method)
    output = job.put_together(
        test.parts.gather(partial(job.output_of, panel.has_points, test.asked))
    )
    is_awaited = output.is_awaited
    if panel.already_out is not None:
        is_awaited = is_awaited & np.isnan(panel.rounds.y)
    index = [*panel.index, *panel.carried]
    add_awaited(summary, Awaited(np.flatnonzero(is_awaited), index, output.columns))
    summary.notes += job.note_rounds(panel, output)
    return summary, output


def _combine_each(bundle: Bundle, method: Method) -> tuple[Summary, list[Column]]:
    if method.finish.coverages:
        raise InputError("a hub fixes what a submission holds", advice="it takes no {interval}")
    finishes, notes = _finishes(bundle, method.finish)
    parts = []
    forecasts = []
    for (target, kind, panel), finish in zip(bundle.panels, finishes, strict=True):
        summary, output = _combine_hubs(target, panel, method._replace(finish=finish))
        parts.append((target, kind, summary))
        values = np.column_stack([column.values for column in output.columns])
        if finish.hierarchy and panel.nearest:
            own = values.reshape(len(values), *panel.rounds.target.shape)
            own = Summing(panel.rounds, finish.hierarchy).as_allowed(own, panel.nearest)
            values = own.reshape(values.shape)
        forecasts.append(values)
    summary = summarise_bundle(bundle.title, bundle.lead, parts)
    summary.data |= bundle.data
    summary.notes += [*notes, *bundle.notes]
    return summary, bundle.tabulate(forecasts)


def _finishes(bundle: Bundle, asked: Finish) -> tuple[list[Finish], list[Note]]:
    """Each target gets as much as suits it. Its rates, say, do not add up as its counts do."""
    finishes = []
    faults = []
    for target, kind, panel in bundle.panels:
        has_levels = len(panel.rounds.target.levels or ()) > 1
        finish = asked._replace(recalibrate=asked.recalibrate and has_levels)
        try:
            job.check_finish(panel, finish)
            if finish.hierarchy:
                check_truths(panel.rounds, finish.hierarchy)
        except InputError as error:
            faults.append((f"{target}, {kind}", error))
            finish = finish._replace(hierarchy=None)
        finishes.append(finish)
    if len(faults) == len(finishes):
        raise faults[0][1]
    notes = [Note(f"not added up: {note_of(error).text}.", source) for source, error in faults]
    return finishes, notes


def _combine_hubs(title: str, panel: Panel, method: Method) -> tuple[Summary, job.Output]:
    """A hub's rounds learn from their vintages, so to hide a truth changes no forecast."""
    rounds = panel.rounds
    if panel.already_out is None:
        return _combine(title, panel, as_one_part(rounds), method)
    scored = replace(rounds, y=np.where(panel.already_out, np.nan, rounds.y))
    summary, output = _combine(title, panel, as_one_part(scored), method)
    n_out = int((panel.already_out & answered(rounds.y)).sum())
    summary.data["already_out"] = n_out
    if n_out:
        summary.notes.append(Note(describe_already_out(n_out), title))
    return summary, output
