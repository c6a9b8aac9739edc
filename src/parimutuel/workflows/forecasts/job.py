"""What combining a panel takes, wherever its parts are: the run, its summary and its columns."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parimutuel.combining.parts import Part
from parimutuel.combining.totals import check_adds_up
from parimutuel.combining.totals.checks import check_names
from parimutuel.core.arrays import Integers, Mask, answered
from parimutuel.core.averages import middle_quantile
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.core.parts import Parts
from parimutuel.evaluation.backtest import Backtest, backtest
from parimutuel.evaluation.finishing import Finish, Finished, ends_of
from parimutuel.inputs.forecast.panel import Panel
from parimutuel.report.backtest import summarise_backtest
from parimutuel.report.summary import Summary
from parimutuel.report.wild_cells import find_oddest, note_wild_cells
from parimutuel.tables.write import Column
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.screen import Wild
from parimutuel.workflows.forecasts.method import Method


class Output(NamedTuple):
    """For each round of a part, or of a whole panel."""

    rows: Integers | slice
    columns: list[Column]
    wild: Wild
    is_awaited: Mask  # Whether it is after the last truth of its series.
    has_forecast: Mask


def combine(
    title: str, panel: Panel, parts: Parts[Part], method: Method
) -> tuple[Summary, Backtest]:
    """Of the panel's rounds, only the experts and the series are looked at."""
    outline = panel.rounds
    finish = method.finish
    if set(ends_of(finish.coverages)) <= set(outline.target.levels or ()):
        finish = finish._replace(coverages=())  # The quantiles give those intervals already.
    notes = check_finish(panel, finish)
    terms = outline.target.rule_terms(panel.metric)
    aggregator = method.aggregator(terms, panel.request.bounds)
    test = backtest(parts, outline, aggregator, terms, panel.metric, finish)
    counts = test.board.counts
    summary = summarise_backtest(title, _describe(panel, method, terms, counts["rounds"]), test)
    summary.data = {"rule": method.rule} | summary.data
    summary.data["set_aside"] = {
        "predictions": counts["wild forecasts"],
        "truths": counts["wild truths"],
    }
    summary.notes += [*notes, *panel.notes]
    if n_undrawn := counts["undrawn"]:
        text = (
            f"left out the samples for {plural(n_undrawn, outline.noun)}, which too few models' "
            "trajectories include."
        )
        summary.notes.append(Note(text, title))
    if method.rule == "auto" and not terms.pool and not outline.target.levels:
        text = "auto corrects the weighted mean for recent errors, which no weight shows."
        summary.notes.append(Note(text))
    return summary, test


def check_finish(panel: Panel, finish: Finish) -> list[Note]:
    """Refuse what does not suit the panel."""
    target = panel.rounds.target
    if finish.recalibrate and len(target.levels or ()) < 2:
        advice = "{recalibrate} is for two or more quantiles; for point forecasts, see {interval}"
        raise InputError(advice=advice)
    if finish.coverages and target.shape:
        advice = "{interval} is for point forecasts"
        if target.levels:
            advice += (
                ", and these are quantiles of other levels; leave it out, and see {recalibrate}"
            )
        if panel.has_points:
            advice += ", or pass {loss:square}"
        raise InputError(advice=advice)
    if not finish.hierarchy:
        return []
    check_adds_up(target, panel.metric)
    absent = check_names(finish.hierarchy, panel.rounds.keys)
    text = f"No series is called {listed(absent, 4)}, so no forecast of such a total is written."
    return [Note(text)] if absent else []


def output_of(has_points: bool, finish: Finish, part: Finished) -> Output:
    combined, final = part
    rounds = combined.rounds
    target = rounds.target
    columns = target.submission("forecast", None).columns(final.forecasts)
    if has_points and target.levels:
        columns.insert(0, Column("forecast", middle_quantile(final.forecasts, target.levels)))
    for end in ends_of(finish.coverages):
        assert final.fan is not None
        columns.append(Column(f"q{end:g}", final.fan[:, finish.levels_for(rounds).index(end)]))
    last = rounds.latest_of(~np.isnan(rounds.y) | combined.wild.truths)
    is_awaited = np.arange(len(rounds.y)) > last[rounds.series]
    return Output(combined.rows, columns, combined.wild, is_awaited, answered(final.forecasts))


def put_together(outputs: list[Output]) -> Output:
    """Those of all a panel's parts, in its order."""
    if len(outputs) == 1:
        return outputs[0]
    n_rounds = sum(len(own.has_forecast) for own in outputs)

    def whole(arrays: Sequence[Any]) -> NDArray[Any]:
        found = np.empty((n_rounds, *arrays[0].shape[1:]), arrays[0].dtype)
        for own, array in zip(outputs, arrays, strict=True):
            found[own.rows] = array
        return found

    columns = [
        Column(column.name, whole([own.columns[d].values for own in outputs]))
        for d, column in enumerate(outputs[0].columns)
    ]
    masks = [(*own.wild, own.is_awaited, own.has_forecast) for own in outputs]
    *wild, is_awaited, has_forecast = map(whole, zip(*masks, strict=True))
    return Output(slice(None), columns, Wild(*wild), is_awaited, has_forecast)


def written_columns(panel: Panel, output: Output) -> list[Column]:
    """If the future gave no time at which it was forecast, its dates take that place."""
    index, carried = panel.index, panel.carried
    columns = [*index, *output.columns, *carried]
    if panel.written is None:
        return columns
    columns = [column.take(panel.written) for column in columns]
    if carried and not panel.future_has_times:
        return [columns[-1], *columns[1:-1]]
    return columns


def note_rounds(panel: Panel, output: Output, *, is_whole: bool = True) -> list[Note]:
    """Of those that were set aside, or that nobody forecast."""
    rounds = panel.rounds
    notes = note_wild_cells(
        output.wild, rounds.experts, partial(_cite, panel), "forecast", is_whole=is_whole
    )
    n_missing = np.count_nonzero(~output.has_forecast)
    if n_missing and not rounds.target.is_joint:
        first = _place(panel, int(np.argmin(output.has_forecast)))
        notes.append(
            Note(f"No expert forecast {n_missing:,} of the {rounds.noun}s, first at {first}.")
        )
    return notes


def _place(panel: Panel, row: int) -> str:
    """Its time, or failing that its date."""
    cells = (column.text[row].as_py() for column in (panel.index[0], *panel.carried))
    return next(filter(None, cells), "")


def _cite(panel: Panel, row: int, expert: int | None) -> Note:
    rounds = panel.rounds
    if panel.cite:
        return panel.cite(row, None if expert is None else rounds.experts[expert])
    # A hub's cells are in many files, so they go by their model and task.
    task = ", ".join(f"{column.name} {column.text[row].as_py()}" for column in panel.index)
    if expert is None:
        return Note(f"The truth for {task}, {rounds.y[row]:g},")
    target = rounds.target
    _, value = find_oddest(target.marginal, target.marginals(rounds.forecasts[row]), expert)
    return Note(f"The forecast of {rounds.experts[expert]!r} for {task}, {value:g},")


def _describe(panel: Panel, method: Method, terms: RuleTerms, n_rounds: int) -> str:
    rounds = panel.rounds
    request = panel.request
    sizes = [plural(n_rounds, rounds.noun), plural(len(rounds.experts), "expert")]
    if len(rounds.keys) > 1:
        weights = "partly shared" if method.rule == "auto" else "apart"
        weights = "shared" if method.share else weights
        sizes.append(f"{len(rounds.keys):,} series with weights {weights}")
    sizes.append(rounds.target.describe())
    known = panel.timing or "from the next time on"
    if request.known_at and request.known_option == "known_by":
        known = f"from its {request.known_at} on"
    elif request.known_at:
        known = f"only after its {request.known_at}"
    elif request.delay:
        known = f"only after {request.delay:,} more of its series' rounds"
    rule = f"Rule {method.rule}, {terms.loss_name} loss."
    return f"{', '.join(filter(None, sizes))}. {rule} Each truth is used {known}."
