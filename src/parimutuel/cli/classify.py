"""`parimutuel classify`: its options."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from parimutuel.cli import options
from parimutuel.cli.options import column, file


def classify(
    train: Annotated[Path, Argument(help="A table: CSV, TSV, Parquet, Feather or Excel.")],
    target: Annotated[list[str], column("The column of classes. Repeat it for several.")],
    id_column: Annotated[
        str | None, column("An id: no feature, but copied to --out.", "--id")
    ] = None,
    ignore: options.Ignore = None,
    text: Annotated[list[str] | None, column("A column to read as categories. Repeatable.")] = None,
    group: options.Group = None,
    time: options.Time = None,
    test: Annotated[Path | None, file("Rows to predict.")] = None,
    out: Annotated[Path | None, file("Where to write their class probabilities.")] = None,
    metric: options.Metric = None,
    like: options.Like = None,
    positive: options.Positive = None,
    grades: options.Grades = None,
    max_agents: options.MaxAgents = None,
    as_json: options.Json = False,
    report: options.Report = None,
    encoding: options.Encoding = None,
    decimal: options.DecimalMark = None,
    date_order: options.Order = None,
    sheet: options.Sheet = None,
    skip_footer: options.SkipFooter = None,
) -> None:
    """Fit a market of models to a table, and cross-validate it."""
    if (test is None) != (out is None):
        raise ValueError("--test and --out go together")
    from parimutuel.cli.output import deliver
    from parimutuel.inputs.truth import Roles
    from parimutuel.tables.options import ReadOptions
    from parimutuel.tables.write import check_outputs
    from parimutuel.workflows import classify as workflow
    from parimutuel.workflows.judging import Judging
    from parimutuel.workflows.table_job import TableJob

    check_outputs(out, [report], [train, test, like])
    roles = Roles(target[0], id_column, group, time, ignore or [], list(dict.fromkeys(target))[1:])
    reading = ReadOptions(encoding, decimal, date_order, sheet, skip_footer)
    judging = (
        Judging.of(metric, None, positive, grades).only("classes").given_targets(roles.targets)
    )
    job = TableJob.read(train, test, like, roles, text or [], judging, reading)
    result = workflow.classify(job, max_agents)
    rows_are = "rows" if metric or like else "rows of probabilities"
    deliver(result, as_json=as_json, report=report, out=out, rows_are=rows_are)
