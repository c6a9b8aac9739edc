"""`parimutuel regress`: its options."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from parimutuel.cli import options
from parimutuel.cli.options import column, file


def regress(
    train: Annotated[Path, Argument(help="A table: CSV, TSV, Parquet, Feather or Excel.")],
    target: Annotated[str, column("The column of numbers to predict.")],
    id_column: Annotated[
        str | None, column("An id: no feature, but copied to --out.", "--id")
    ] = None,
    ignore: options.Ignore = None,
    text: Annotated[list[str] | None, column("A column to read as categories. Repeatable.")] = None,
    group: options.Group = None,
    time: options.Time = None,
    test: Annotated[Path | None, file("Rows to predict.")] = None,
    out: Annotated[Path | None, file("Where to write their predictions.")] = None,
    metric: options.Metric = None,
    like: options.Like = None,
    max_agents: options.MaxAgents = None,
    as_json: options.Json = False,
    report: options.Report = None,
    encoding: options.Encoding = None,
    decimal: options.DecimalMark = None,
    date_order: options.Order = None,
    sheet: options.Sheet = None,
    skip_footer: options.SkipFooter = None,
) -> None:
    """Fit a blend of models to a number in a table, and cross-validate it."""
    if (test is None) != (out is None):
        raise ValueError("--test and --out go together")
    from parimutuel.cli.output import deliver
    from parimutuel.inputs.truth import Roles
    from parimutuel.tables.options import ReadOptions
    from parimutuel.tables.write import check_outputs
    from parimutuel.workflows import regress as workflow
    from parimutuel.workflows.judging import Judging
    from parimutuel.workflows.table_job import TableJob

    check_outputs(out, [report], [train, test, like])
    roles = Roles(target, id_column, group, time, ignore or [])
    reading = ReadOptions(encoding, decimal, date_order, sheet, skip_footer)
    judging = Judging.of(metric, None).only("number")
    job = TableJob.read(train, test, like, roles, text or [], judging, reading)
    result = workflow.regress(job, max_agents)
    deliver(result, as_json=as_json, report=report, out=out)
