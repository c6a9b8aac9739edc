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
        Loss | None, Option(help="log for class probabilities (the default), square for numbers.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="What to judge by, such as auc or mae.")
    ] = None,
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
    if load and save:
        raise ValueError("--load needs --test and --out, and takes no option that is for fitting")
    from parimutuel.cli.output import deliver
    from parimutuel.inputs.model_files import find_models, role
    from parimutuel.tables.write import check_outputs
    from parimutuel.workflows import blend as workflow

    # After `--test *_test.csv`, all files but the first arrive as arguments.
    strays = [it for it in held_out or [] if load or (test and it.is_file() and role(it) == "test")]
    models = find_models(held_out, "oof", [truth, *strays]) if held_out and not load else None
    tests = find_models([*test, *strays], "test", [truth, load]) if test else None
    sources = [*(models or {}).values(), *(tests or {}).values()]
    check_outputs(out, [save, report], [truth, load, *(source.path for source in sources)])
    result = workflow.blend(
        models,
        truth,
        target=target,
        id=id_column,
        test=tests,
        metric=metric,
        loss=loss,
        group=group,
        time=time,
        ignore=ignore,
        positive=positive,
        max_agents=max_agents,
        load=load,
        encoding=encoding,
        decimal=decimal,
        date_order=date_order,
        sheet=sheet,
        skip_footer=skip_footer,
    )
    deliver(result, as_json=as_json, report=report, out=out, rows_are="blended rows", save=save)
