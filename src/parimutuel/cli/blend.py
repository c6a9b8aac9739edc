"""`parimutuel blend`: its options."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from parimutuel.cli import options
from parimutuel.cli.options import column, file
from parimutuel.core.memory import share_freed_memory

if TYPE_CHECKING:
    from parimutuel.tables.source import Source


class Loss(StrEnum):
    LOG = "log"
    SQUARE = "square"
    PINBALL = "pinball"


def blend(
    held_out: Annotated[
        list[Path] | None,
        Argument(help="A file of held-out predictions for each model, or folders of them."),
    ] = None,
    truth: Annotated[Path | None, file("The table of truths, if the models' have none.")] = None,
    id_column: Annotated[str | None, column("The id; else rows match by position.", "--id")] = None,
    target: Annotated[
        list[str] | None, column("The truth's column. Repeatable, for numbers.")
    ] = None,
    group: options.Group = None,
    time: options.Time = None,
    ignore: Annotated[
        list[str] | None, column("A column or a model to leave out. Repeatable.")
    ] = None,
    positive: options.Positive = None,
    grades: options.Grades = None,
    loss: Annotated[
        Loss | None,
        Option(help="log for classes (the default), square for numbers, pinball for quantiles."),
    ] = None,
    quantiles: Annotated[
        str | None,
        Option(metavar="A,B,C", help="The quantiles' levels, if no column is named after them."),
    ] = None,
    metric: options.Metric = None,
    like: options.Like = None,
    max_agents: options.MaxAgents = None,
    keep_wild: options.KeepWild = False,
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
    if load and save:
        raise ValueError("--load needs --test and --out, and takes no option that is for fitting")
    share_freed_memory()
    from parimutuel.cli.output import deliver
    from parimutuel.inputs.blend.model_files import find_models, find_strays
    from parimutuel.tables.write import check_outputs
    from parimutuel.workflows import blend as workflow

    # After `--test test/*.csv`, all files but the first arrive as arguments.
    given = held_out or []
    strays = range(len(given)) if load else find_strays(given, test) if test else []
    test = test and [*test, *(given[place] for place in strays)]
    given = [path for place, path in enumerate(given) if place not in strays]
    tests = list(find_models(test, "test").values())
    if len(tests) > 1 and out not in (test or []):  # A folder may hold the last run's submission.
        tests = [source for source in tests if not _is_last_output(source, out)]
    inputs = [source.path for source in [*find_models(given, "oof").values(), *tests]]
    check_outputs(out, [save, report], [truth, load, like, *inputs])
    result = workflow.blend(
        given or None,
        truth,
        target=target or None,
        id=id_column,
        test=test or None,
        metric=metric,
        like=like,
        loss=loss,
        group=group,
        time=time,
        ignore=ignore,
        positive=positive,
        grades=grades,
        quantiles=quantiles,
        max_agents=max_agents,
        keep_wild=keep_wild,
        load=load,
        encoding=encoding,
        decimal=decimal,
        date_order=date_order,
        sheet=sheet,
        skip_footer=skip_footer,
    )
    deliver(result, as_json=as_json, report=report, out=out, rows_are="blended rows", save=save)


def _is_last_output(source: "Source", out: Path | None) -> bool:
    return source.path == out and source.title.lower() == "submission.csv"
