"""`parimutuel regress`: its options."""

from pathlib import Path
from typing import Annotated

from parimutuel.cli import options
from parimutuel.cli.options import column, file
from parimutuel.cli.table_command import Id, Test, Text, Train, check_files


def regress(
    train: Train,
    target: Annotated[str, column("The column of numbers to predict.")],
    id_column: Id = None,
    ignore: options.Ignore = None,
    text: Text = None,
    group: options.Group = None,
    time: options.Time = None,
    test: Test = None,
    out: Annotated[Path | None, file("Where to write their predictions.")] = None,
    metric: options.Metric = None,
    like: options.Like = None,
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
    """Fit a blend of models to a number in a table, and cross-validate it."""
    check_files(train, test, like, out, report)
    from parimutuel.cli.output import deliver
    from parimutuel.inputs.blend.truth import Roles
    from parimutuel.tables.options import ReadOptions
    from parimutuel.targets.kinds.number import Number
    from parimutuel.workflows import regress as workflow
    from parimutuel.workflows.judging import Judging
    from parimutuel.workflows.table_job import TableJob

    roles = Roles(target, id_column, group, time, ignore or [])
    reading = ReadOptions(encoding, decimal, date_order, sheet, skip_footer)
    judging = Judging.of(metric, None).only(Number)
    job = TableJob.read(train, test, like, roles, text or [], judging, reading, keep_wild=keep_wild)
    result = workflow.regress(job, max_agents)
    deliver(result, as_json=as_json, report=report, out=out)
