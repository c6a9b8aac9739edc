"""From a table of forecasts to their combination, and how it did."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.combining.dated import Rounds
from parimutuel.core.arrays import answered
from parimutuel.core.checks import plural
from parimutuel.core.errors import InputError, Note
from parimutuel.evaluation.backtest import Backtest, backtest, ends_of
from parimutuel.evaluation.coverage import middle
from parimutuel.experts.aggregator import Aggregator
from parimutuel.experts.losses import LOSSES
from parimutuel.experts.options import bounds_for
from parimutuel.experts.rules import RULES
from parimutuel.inputs.export import find_export
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.rounds import Panel
from parimutuel.inputs.forecast_layouts import Bundle, Given, read_layout
from parimutuel.inputs.hub.truth.already_out import describe_already_out
from parimutuel.report.backtest import add_latest, summarise_backtest
from parimutuel.report.bundle import summarise_bundle
from parimutuel.report.summary import Summary
from parimutuel.report.wild_cells import add_wild_cells, find_oddest
from parimutuel.tables.header import fold
from parimutuel.tables.options import ReadOptions, check_whole
from parimutuel.tables.source import as_source
from parimutuel.tables.write import Column
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.target import kinds_for
from parimutuel.workflows.contest.replay_export import replay
from parimutuel.workflows.options import as_name, as_names, check_option
from parimutuel.workflows.result import Result


class _Method(NamedTuple):
    rule: str
    share: bool
    pool: bool
    coverages: list[float]
    recalibrate: bool


_USUAL = _Method("auto", share=False, pool=False, coverages=[], recalibrate=False)


def forecast(
    table: Any,
    *,
    target: str | None = None,
    time: str | None = None,
    key: str | list[str] | None = None,
    expert: str | None = None,
    ignore: str | list[str] | None = None,
    benchmark: str | list[str] | None = None,
    delay: int | None = None,
    known_at: str | None = None,
    known_by: str | None = None,
    round: str | None = None,
    truth: Any = None,
    share: bool = False,
    pool: bool = False,
    rule: str = "auto",
    loss: str | None = None,
    metric: str | None = None,
    quantile: float | str | None = None,
    interval: float | list[float] | None = None,
    recalibrate: bool = False,
    positive: Any = None,
    bounds: tuple[float, float] | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    skip_footer: int | None = None,
) -> Result:
    """Combine a dated table of forecasts, learning as the truth comes in, as the command does.

    The last five options settle doubts about a file, and the error that a doubt raises names the
    one to use.

    Args:
        table: A path, or a pandas or Polars frame. A hubverse folder and Nixtla's frames need no
            other argument. On a hosted contest's export, it makes the published predictions again.
        target: The truth's column, which is empty where it is not known yet. Of a hub, the one
            target to combine.
        time: The column of the date, or number, at which each forecast is made.
        key: Columns that tell series apart.
        expert: In a long table, the column that names the expert.
        ignore: Columns, or a long table's experts, to leave out.
        benchmark: Experts to score without using them, such as a published ensemble.
        delay: How many more rounds of a series are forecast before a truth is known.
        known_at: The column that says when each truth became known; later rows use it.
        known_by: As `known_at`, but rows of that very time use the truth too.
        round: The round of a hub to forecast, or `"all"`. By default its latest.
        truth: A hub's table of truths, as a path or a frame, in place of what `target-data` holds.
        share: Whether all series have one set of weights.
        pool: Whether to keep the guarantee when truth is late.
        rule: As for `Aggregator`.
        loss: As for `Aggregator`. By default `square`, or `pinball` for a long table of quantiles.
        metric: What to learn and judge by, in place of `loss`: the name of any metric that has a
            loss for each row, such as `"mae"`, `"rmsle"` or `"wis"`.
        quantile: The level of every forecast, or the column that gives each.
        interval: The coverages, such as 90 or 0.9, of intervals to put around point forecasts.
        recalibrate: Whether to widen or narrow combined quantiles by their coverage so far.
        positive: The class that a single probability is for.
        bounds: `(low, high)` of all the numbers, for the rules `aggregating` and `wsu`.

    Raises:
        InputError: If the table or an option cannot be used.
    """
    timings = {"delay": delay, "known_at": known_at, "known_by": known_by}
    said = [name for name, value in timings.items() if value is not None]
    if len(said) > 1:
        raise InputError(advice=f"give {{{said[0]}}} or {{{said[1]}}}, not both")
    check_whole(delay, "delay", 0)
    if metric is not None and not isinstance(metric, str):
        raise InputError(advice="give {metric} by its name; an Aggregator takes a loss of your own")
    reading = ReadOptions(encoding, decimal, date_order, sheet, skip_footer)
    level, level_column = _level_or_column(quantile)
    request = Request(
        target=as_name(target) or "",
        time=as_name(time) or "",
        keys=as_names(key),
        expert=as_name(expert),
        known_at=as_name(known_at if known_by is None else known_by),
        known_option="known_at" if known_by is None else "known_by",
        delay=delay,
        ignored=as_names(ignore),
        benchmarks=as_names(benchmark),
        round=as_name(round),
        truth=None if truth is None else as_source(truth, "truth"),
        loss=loss,
        metric=metric,
        level=level,
        level_column=level_column,
        positive=as_name(positive),
        bounds=bounds,
    )
    source = as_source(table, "table")
    method = _Method(rule, share, pool, _coverages(interval), recalibrate)
    is_plain = request == Request(round=request.round) and method == _USUAL
    export = find_export(source)
    if export and is_plain:
        return Result(*replay(export, request.round), [source])
    if export and not export.hub:
        text = "an export is replayed as it is; for other options, pass its predictions.csv"
        raise source.fault(text)

    found = read_layout(Given(source, _checked(request, rule), reading))
    if isinstance(found, Bundle):
        sources = [source, request.truth] if request.truth else [source]
        return Result(*_combine_each(found, method), sources)
    if recalibrate and len(found.rounds.target.levels or ()) < 2:
        advice = "{recalibrate} is for two or more quantiles; for point forecasts, see {interval}"
        raise InputError(advice=advice)
    summary, outputs = _combine(f"{source.title}: {found.request.target}", found, method)
    return Result(summary, [*found.index, *outputs, *found.carried], [source])


def _combine_each(bundle: Bundle, method: _Method) -> tuple[Summary, list[Column]]:
    if method.coverages:
        raise InputError("a hub fixes what a submission holds", advice="it takes no {interval}")
    parts = []
    forecasts = []
    for target, kind, panel in bundle.panels:
        summary, outputs = _combine(target, panel, method)
        parts.append((target, kind, summary))
        forecasts.append(np.column_stack([column.values for column in outputs]))
    summary = summarise_bundle(bundle.title, bundle.lead, parts)
    summary.data |= bundle.data
    summary.notes += bundle.notes
    return summary, bundle.tabulate(forecasts)


def _combine(title: str, panel: Panel, method: _Method) -> tuple[Summary, list[Column]]:
    rounds = panel.rounds
    target = rounds.target
    if method.coverages and target.shape:
        raise _no_interval(panel)
    terms = target.rule_terms(panel.metric)
    aggregator = _aggregator(method, terms, panel.request.bounds)
    test = backtest(
        _as_scored(panel),
        aggregator,
        terms,
        panel.metric,
        coverages=method.coverages,
        recalibrate=method.recalibrate,
    )
    summary = summarise_backtest(title, _describe(panel, method, terms), test, panel.metric)
    summary.data = {"rule": method.rule} | summary.data
    outputs = _outputs(panel, test)
    add_latest(summary, rounds, [*panel.index, *panel.carried], outputs)
    summary.notes += panel.notes
    if panel.already_out is not None:
        n_out = int((panel.already_out & answered(rounds.y)).sum())
        summary.data["already_out"] = n_out
        if n_out:
            summary.notes.append(Note(describe_already_out(n_out), title))
    add_wild_cells(summary, test.wild, rounds.experts, partial(_cite, panel), "forecast")
    if test.run.n_missing:
        first = panel.index[0].text[int(np.argmin(answered(test.forecasts)))].as_py()
        text = f"No expert forecast {test.run.n_missing:,} of the {rounds.noun}s, first at {first}."
        summary.notes.append(Note(text))
    if n_undrawn := int((answered(test.run.forecasts) & ~answered(test.forecasts)).sum()):
        text = (
            f"left out the samples for {plural(n_undrawn, rounds.noun)}, which too few models' "
            "trajectories include."
        )
        summary.notes.append(Note(text, title))
    if method.rule == "auto" and not terms.pool and not target.levels:
        text = "auto corrects the weighted mean for recent errors, which no weight shows."
        summary.notes.append(Note(text))
    return summary, outputs


def _as_scored(panel: Panel) -> Rounds:
    """A hub's rounds learn from their vintages, so to hide a truth changes no forecast."""
    if panel.already_out is None:
        return panel.rounds
    return replace(panel.rounds, y=np.where(panel.already_out, np.nan, panel.rounds.y))


def _no_interval(panel: Panel) -> InputError:
    advice = "{interval} is for point forecasts"
    if panel.rounds.target.levels:
        advice += "; for quantiles, see {recalibrate}"
    if panel.has_points:
        advice += ", or pass {loss:square}"
    return InputError(advice=advice)


def _outputs(panel: Panel, test: Backtest) -> list[Column]:
    target = panel.rounds.target
    outputs = target.submission("forecast", None).columns(test.forecasts)
    if panel.has_points and target.levels:
        outputs.insert(0, Column("forecast", middle(test.forecasts, target.levels)))
    if fan := test.fan:
        for end in ends_of(fan.coverages):
            outputs.append(Column(f"q{end:g}", fan.quantiles[:, fan.levels.index(end)]))
    return outputs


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


def _coverages(interval: ArrayLike | None) -> list[float]:
    try:
        given = np.array([] if interval is None else interval, float, ndmin=1)
    except (TypeError, ValueError):
        given = np.array([np.nan])
    shares = np.where(given < 1, given, given / 100).round(6)
    if given.ndim > 1 or not ((shares > 0.01) & (shares < 1)).all():
        raise InputError(advice="give {interval} as a coverage between 1 and 100, such as 90")
    return shares.tolist()


def _level_or_column(quantile: float | str | None) -> tuple[float | None, str | None]:
    try:
        level = float("" if quantile is None else quantile)
    except ValueError:
        return None, as_name(quantile)
    if not 0 < level < 1:
        raise InputError(f"{level:g} is not a level between 0 and 1", advice="see {quantile}")
    return level, None


def _checked(request: Request, rule: str) -> Request:
    """Refuse options that clash before any reading, and add the bounds that a rule assumes."""
    check_option(rule, RULES, "rule")
    check_option(request.loss, LOSSES, "loss")
    _check_kinds(request)
    named = [fold(name) for name in request.named if name != request.known_at]
    for name in request.named:
        if named.count(fold(name)) > 1:
            raise InputError(f"the column {name!r} is given two roles", column=name)
    levels = [0.5] if request.rule_loss == "pinball" else None  # The table will give the true ones.
    trial = _aggregator(
        _USUAL._replace(rule=rule), RuleTerms(request.rule_loss, levels), request.bounds
    )
    return replace(request, bounds=bounds_for(trial))


def _check_kinds(request: Request) -> None:
    """Whether the options agree on a kind of target."""
    if request.metric and request.loss:
        raise InputError(advice="give {metric} or {loss}, not both")
    if request.metric and not any(kind.is_dated for kind in kinds_for(request.metric)):
        text = f"{request.metric} is for a kind of target that cannot be followed over time"
        raise InputError(text, advice="see {metric}")
    if request.kinds == []:
        raise InputError(advice="{quantile} is for {loss:pinball}")
    if request.level_column and not request.expert:
        advice = "{quantile} must be a level, such as 0.9; or with {expert}, a column"
        raise InputError(advice=advice)
    if request.positive is not None and not (request.kinds and request.kinds[0].is_bounded):
        raise InputError(advice="{positive} is for {loss:log} or {loss:brier}")


def _aggregator(
    method: _Method, terms: RuleTerms, bounds: tuple[float, float] | None
) -> Aggregator:
    try:
        return Aggregator(
            rule=method.rule,
            loss=terms.loss,
            quantiles=terms.quantiles,
            bounds=bounds,
            shared=method.share,
            pool=method.pool,
        )
    except ValueError as error:
        raise InputError(str(error)) from None


def _describe(panel: Panel, method: _Method, terms: RuleTerms) -> str:
    rounds = panel.rounds
    request = panel.request
    sizes = [plural(len(rounds.y), rounds.noun), plural(len(rounds.experts), "expert")]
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
