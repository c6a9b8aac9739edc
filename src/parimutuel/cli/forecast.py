"""`parimutuel forecast`: its options."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from parimutuel.cli import options
from parimutuel.cli.options import column, file

_RULES = (
    "auto, mlpol, boa, hedge, adahedge, fixed-share, aggregating, ridge, market, wsu or "
    "regret-matching."
)
_LOSSES = (
    "square, absolute, percentage, pinball, log or brier. By default square, or pinball for a "
    "long table of quantiles."
)


def forecast(
    table: Annotated[
        Path, Argument(help="Forecasts and truths: CSV, TSV, gzip, Parquet or Excel.")
    ],
    target: Annotated[str, column("The truth; empty where it is not known yet.")],
    time: Annotated[str, column("The date, or number, at which each forecast is made.")],
    key: Annotated[
        list[str] | None, column("A column that tells series apart. Repeatable.")
    ] = None,
    expert: Annotated[str | None, column("In a long table, the column naming the expert.")] = None,
    ignore: Annotated[
        list[str] | None, column("A column, or a long table's expert, to leave out. Repeatable.")
    ] = None,
    delay: Annotated[
        int | None,
        Option(min=0, metavar="N", help="N more rounds are forecast before a truth is known."),
    ] = None,
    known_at: Annotated[str | None, column("When each truth became known.")] = None,
    share: Annotated[bool, Option("--share", help="One set of weights for all series.")] = False,
    pool: Annotated[bool, Option("--pool", help="Keep the guarantee when truth is late.")] = False,
    rule: Annotated[str, Option("--rule", metavar="RULE", help=_RULES)] = "auto",
    loss: Annotated[str | None, Option("--loss", metavar="LOSS", help=_LOSSES)] = None,
    quantile: Annotated[
        str | None,
        Option(metavar="LEVEL|COL", help="The level of every forecast, or the column giving each."),
    ] = None,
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
    """Combine a dated table of forecasts, learning as the truth comes in."""
    if known_at and delay is not None:
        raise ValueError("give --delay or --known-at, not both")
    from parimutuel.cli.jobs import forecast as job
    from parimutuel.cli.output import deliver
    from parimutuel.tables.forecast_cells import Request
    from parimutuel.tables.options import ReadOptions
    from parimutuel.tables.write import check_outputs

    check_outputs(out, [report], [table])
    level, level_column = job.level_or_column(quantile)
    roles = target, time, key or [], expert, known_at, ignore or []
    request = Request(*roles, loss, level, level_column, positive, bounds)
    reading = ReadOptions(encoding, decimal, date_order, sheet, skip_footer)
    method = job.Method(rule, delay, share, pool)
    summary = job.run(table, request, method, reading, out, trace=report is not None)
    deliver(summary, as_json=as_json, report=report)
