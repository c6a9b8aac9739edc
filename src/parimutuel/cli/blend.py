"""`parimutuel blend`: its options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from parimutuel.cli import options
from parimutuel.cli.options import column, file


class Loss(StrEnum):
    LOG = "log"
    SQUARE = "square"


def blend(
    held_out: Annotated[
        list[Path] | None,
        Argument(help="A file of held-out predictions for each model, or folders of them."),
    ] = None,
    truth: Annotated[Path | None, file("The table that holds the truth.")] = None,
    id_column: Annotated[str | None, column("The id, in every file.", "--id")] = None,
    target: Annotated[str | None, column("The truth's column.")] = None,
    group: options.Group = None,
    time: options.Time = None,
    ignore: options.Ignore = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class that a single column is for.")
    ] = None,
    loss: Annotated[
        Loss, Option(help="log for class probabilities, square for numbers.")
    ] = Loss.LOG,
    max_agents: options.MaxAgents = None,
    test: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="A model's test predictions, or a folder. Repeatable."),
    ] = None,
    out: Annotated[Path | None, file("Where to write the blended test predictions.")] = None,
    save: Annotated[Path | None, file("Keep the fitted blend.")] = None,
    load: Annotated[Path | None, file("Apply a saved blend to the --test files.")] = None,
    as_json: options.Json = False,
    report: options.Report = None,
    encoding: options.Encoding = None,
    decimal: options.DecimalMark = None,
    date_order: options.Order = None,
    sheet: options.Sheet = None,
    skip_footer: options.SkipFooter = None,
) -> None:
    """Combine files of predictions from several models."""
    if bool(test) != bool(out):
        raise ValueError("--test and --out go together")
    from parimutuel.cli.jobs import blend as job
    from parimutuel.cli.jobs.common import Roles
    from parimutuel.cli.output import deliver
    from parimutuel.tables.options import ReadOptions

    reading = ReadOptions(encoding, decimal, date_order, sheet, skip_footer)
    outputs = job.Outputs(out, save, report)
    if load:
        if not test or truth or target or save or group or time or max_agents:
            raise ValueError(
                "--load needs --test and --out, and takes no option that is for fitting"
            )
        # After `--test *.csv`, all files but the first arrive as arguments.
        tests = [*test, *(held_out or [])]
        summary = job.apply(load, tests, outputs, id_column, positive, ignore or [], reading)
    elif held_out and truth and id_column and target:
        roles = Roles(target, id_column, group, time, ignore or [])
        method = job.Method(loss == Loss.SQUARE, positive, max_agents)
        summary = job.fit(held_out, truth, test or [], outputs, roles, method, reading)
    else:
        raise ValueError(
            "blend needs files of held-out predictions, --truth, --id and --target; or --load"
        )
    deliver(summary, as_json=as_json, report=report)
