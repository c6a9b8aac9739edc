"""`parimutuel classify`: its options."""

from pathlib import Path
from typing import Annotated

from parimutuel.cli import options
from parimutuel.cli.options import column, file
from parimutuel.cli.table_command import Id, Test, Text, Train, check_files


def classify(
    train: Train,
    target: Annotated[list[str], column("The column of classes. Repeat it for several.")],
    id_column: Id = None,
    ignore: options.Ignore = None,
    text: Text = None,
    group: options.Group = None,
    time: options.Time = None,
    test: Test = None,
    out: Annotated[Path | None, file("Where to write their class probabilities.")] = None,
    metric: options.Metric = None,
    like: options.Like = None,
    positive: options.Positive = None,
    grades: options.Grades = None,
    max_agents: options.MaxAgents = None,
    keep_wild: options.KeepWild = False,
    as_json: options.Json = False,
    report: options.Report = None,
    encoding: options.Encoding = None,
    decimal: options.DecimalMark = None,
    date_order: options.Order = None,
    sheet: options.Sheet = None,
    skip_footer: options.SkipFooter = None,
) -> None:
    """Fit a market of models to a table, and cross-validate it."""
    check_files(train, test, like, out, report)
    from parimutuel.cli.output import deliver
    from parimutuel.inputs.blend.truth import Roles
    from parimutuel.tables.options import ReadOptions
    from parimutuel.targets.kinds.classes import Classes
    from parimutuel.targets.kinds.labels import Labels
    from parimutuel.workflows import classify as workflow
    from parimutuel.workflows.judging import Judging
    from parimutuel.workflows.table_job import TableJob

    roles = Roles(target[0], id_column, group, time, ignore or [], list(dict.fromkeys(target))[1:])
    reading = ReadOptions(encoding, decimal, date_order, sheet, skip_footer)
    judging = Judging.of(metric, None, positive, grades).only(Classes, Labels)
    job = TableJob.read(train, test, like, roles, text or [], judging, reading, keep_wild=keep_wild)
    result = workflow.classify(job, max_agents)
    rows_are = "rows" if metric or like else "rows of probabilities"
    deliver(result, as_json=as_json, report=report, out=out, rows_are=rows_are)
