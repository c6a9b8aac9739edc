"""`parimutuel forecast`: its options."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from parimutuel.cli import options
from parimutuel.cli.options import column, file

_RULES = (
    "auto, mlpol, boa, hedge, adahedge, fixed-share, aggregating, ridge, market, wsu, "
    "regret-matching, median or weighted-median."
)
_LOSSES = (
    "square, absolute, percentage, pinball, log or brier. By default square, or pinball for a "
    "long table of quantiles."
)


def forecast(
    table: Annotated[
        list[Path],
        Argument(
            help="Forecasts and truths: CSV, TSV, Parquet, Feather, Excel or a hub's folder. "
            "Several tables are joined on their times and keys."
        ),
    ],
    target: Annotated[
        str | None, column("The truth, empty where not known yet; or one of a hub's targets.")
    ] = None,
    time: Annotated[
        str | None, column("The date, or number, at which each forecast is made.")
    ] = None,
    key: Annotated[
        list[str] | None, column("A column that tells series apart. Repeatable.")
    ] = None,
    expert: Annotated[str | None, column("In a long table, the column naming the expert.")] = None,
    in_order: Annotated[
        bool, Option("--in-order", help="There is no --time, and the rows are in time order.")
    ] = False,
    only: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="An expert, or a pattern such as 'lgbm_*'. Repeatable."),
    ] = None,
    ignore: Annotated[
        list[str] | None, column("A column, or a long table's expert, to leave out. Repeatable.")
    ] = None,
    benchmark: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="An expert to score without using it. Repeatable."),
    ] = None,
    delay: Annotated[
        int | None,
        Option(min=0, metavar="N", help="N more rounds are forecast before a truth is known."),
    ] = None,
    known_at: Annotated[
        str | None, column("When each truth became known; later rows use it.")
    ] = None,
    known_by: Annotated[str | None, column("The same, but rows of that time use it too.")] = None,
    round: Annotated[
        str | None, Option(metavar="ID|all", help="A hub's round to write. By default its latest.")
    ] = None,
    truth: options.Truth = None,
    future: Annotated[
        list[Path] | None, file("The coming forecasts, whose rows --out gets. Repeatable.")
    ] = None,
    totals: Annotated[
        Path | None, file("A table of each total and part, whose forecasts must add up.")
    ] = None,
    share: Annotated[bool, Option("--share", help="One set of weights for all series.")] = False,
    pool: Annotated[bool, Option("--pool", help="Keep the guarantee when truth is late.")] = False,
    rule: Annotated[str, Option("--rule", metavar="RULE", help=_RULES)] = "auto",
    loss: Annotated[str | None, Option("--loss", metavar="LOSS", help=_LOSSES)] = None,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="What to learn and judge by, such as mae, wape, mase or wis."),
    ] = None,
    quantile: Annotated[
        str | None,
        Option(metavar="LEVEL|COL", help="The level of every forecast, or the column giving each."),
    ] = None,
    interval: Annotated[
        list[float] | None,
        Option(metavar="PERCENT", help="Add an interval to point forecasts, as 90. Repeatable."),
    ] = None,
    recalibrate: Annotated[
        bool, Option("--recalibrate", help="Widen or narrow quantiles by their coverage so far.")
    ] = False,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class that a single probability is for.")
    ] = None,
    bounds: Annotated[
        tuple[float, float] | None,
        Option(metavar="LOW HIGH", help="Of all the numbers, for aggregating and wsu."),
    ] = None,
    out: Annotated[Path | None, file("Where to write the combined forecasts.")] = None,
    as_json: options.Json = False,
    report: options.Report = None,
    encoding: options.Encoding = None,
    decimal: options.DecimalMark = None,
    date_order: options.Order = None,
    sheet: options.Sheet = None,
    skip_footer: options.SkipFooter = None,
) -> None:
    """Combine a dated table of forecasts, learning as the truth comes in.

    A plain table needs --target and --time. A hubverse folder needs nothing, nor do the frames of
    Nixtla, AutoGluon and modeltime.
    """
    from parimutuel.cli.output import deliver
    from parimutuel.core.memory import share_freed_memory
    from parimutuel.tables.write import check_outputs
    from parimutuel.workflows import forecast as workflow

    share_freed_memory()
    check_outputs(out, [report], [*table, *(future or []), truth, totals])
    result = workflow.forecast(
        table,
        target=target,
        time=time,
        key=key,
        expert=expert,
        in_order=in_order,
        only=only,
        ignore=ignore,
        benchmark=benchmark,
        delay=delay,
        known_at=known_at,
        known_by=known_by,
        round=round,
        truth=truth,
        future=future,
        totals=totals,
        share=share,
        pool=pool,
        rule=rule,
        loss=loss,
        metric=metric,
        quantile=quantile,
        interval=interval,
        recalibrate=recalibrate,
        positive=positive,
        bounds=bounds,
        encoding=encoding,
        decimal=decimal,
        date_order=date_order,
        sheet=sheet,
        skip_footer=skip_footer,
    )
    deliver(result, as_json=as_json, report=report, out=out, rows_are="forecasts")
