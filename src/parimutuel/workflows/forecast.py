"""From a table of forecasts to their combination, and how it did."""

from typing import Any

from parimutuel.combining.parts import MOST_IN_ONE_PART
from parimutuel.core.errors import InputError
from parimutuel.evaluation.finishing import Finish
from parimutuel.inputs.export import find_export
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.totals import COLUMNS, read_hierarchy
from parimutuel.tables.options import ReadOptions, check_whole
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source, as_source
from parimutuel.workflows.contest.replay_export import replay
from parimutuel.workflows.forecasts.in_memory import forecast_in_memory
from parimutuel.workflows.forecasts.method import Method, checked, level_or_column, read_coverages
from parimutuel.workflows.options import as_name, as_names
from parimutuel.workflows.result import Result, ResultOnCluster


def forecast(
    table: Any,
    *,
    target: str | None = None,
    time: str | None = None,
    key: str | list[str] | None = None,
    expert: str | None = None,
    in_order: bool = False,
    only: str | list[str] | None = None,
    ignore: str | list[str] | None = None,
    benchmark: str | list[str] | None = None,
    delay: int | None = None,
    known_at: str | None = None,
    known_by: str | None = None,
    round: str | None = None,
    truth: Any = None,
    future: Any = None,
    totals: Any = None,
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
        table: A path, or a pandas, Polars or Dask frame; or a list of them, to be joined. A
            hubverse folder and forecasting libraries' frames need no other argument. On a hosted
            contest's export, it makes the published predictions again.
        target: The truth's column, which is empty where it is not known yet. Of a hub, the one
            target to combine.
        time: The column of the date, or number, at which each forecast is made.
        key: Columns that tell series apart.
        expert: In a long table, the column that names the expert.
        in_order: Whether a table with no column of times has its rows in time order.
        only: The experts, by name or by a pattern such as `"lgbm_*"`. The others are left out.
        ignore: Columns, or a long table's experts, to leave out.
        benchmark: Experts to score without using them, such as a published ensemble.
        delay: How many more rounds of a series are forecast before a truth is known.
        known_at: The column that says when each truth became known; later rows use it.
        known_by: As `known_at`, but rows of that very time use the truth too.
        round: The round of a hub to forecast, or `"all"`. By default its latest.
        truth: A table of truths, by key and date. For a hub, it replaces what `target-data` holds.
        future: A table of the coming forecasts, or a list of them. Only its rows are predicted.
        totals: A table of series' names, in the columns `total` and `part`. Each total's forecast
            becomes the sum of its parts'.
        share: Whether all series have one set of weights.
        pool: Whether to keep the guarantee when truth is late.
        rule: As for `Aggregator`.
        loss: As for `Aggregator`. By default `square`, or `pinball` for a long table of quantiles.
        metric: What to learn and judge by, in place of `loss`: the name of any metric that has a
            loss for each row, such as `"mae"` or `"wis"`, or a planner's, such as `"wape"`.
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
    level, level_column = level_or_column(quantile)
    futures = _as_sources(future, "future")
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
        only=as_names(only),
        in_order=in_order,
        futures=futures,
        writes_future=bool(futures),
        loss=loss,
        metric=metric,
        level=level,
        level_column=level_column,
        positive=as_name(positive),
        bounds=bounds,
    )
    sources = _as_sources(table, "table")
    if not sources:
        raise InputError("there is no table of forecasts")
    inputs = [*sources, *futures, *filter(None, [request.truth])]
    finish = Finish(read_coverages(interval), recalibrate)
    if totals is not None:
        inputs.append(as_source(totals, "totals"))
        # A last row that is called "Total" is no footer here.
        pairs = read_table(inputs[-1], COLUMNS, ReadOptions(encoding, skip_footer=0))
        finish = finish._replace(hierarchy=read_hierarchy(pairs))
    method = Method(rule, share, pool, finish)

    export = find_export(sources[0])
    if (
        export
        and len(sources) == 1
        and request == Request(round=request.round)
        and method == Method()
    ):
        return Result(*replay(export, request.round), inputs)
    if export and not export.hub:
        text = "an export is replayed as it is; for other options, pass its predictions.csv"
        raise sources[0].fault(text)

    request = checked(request, rule)
    if sources[0].is_dask and len(sources[0].content) > MOST_IN_ONE_PART:
        from parimutuel.workflows.forecasts.on_cluster import forecast_on_cluster

        return ResultOnCluster(*forecast_on_cluster(sources, request, reading, method), inputs)
    result = Result(*forecast_in_memory(sources, request, reading, method), inputs)
    return result.on_cluster() if sources[0].is_dask else result


def _as_sources(given: Any, name: str) -> list[Source]:
    """One table, or a list of them."""
    if not isinstance(given, list | tuple):
        return [] if given is None else [as_source(given, name)]
    return [as_source(table, f"{name} {k}") for k, table in enumerate(given, 1)]
