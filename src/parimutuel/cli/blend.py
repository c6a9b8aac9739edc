"""`parimutuel blend`: its options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from parimutuel.cli import options
from parimutuel.cli.options import column, file
from parimutuel.core.memory import keep_freed_memory, share_freed_memory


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
    weight: Annotated[
        str | None, column("Weights the rows, in the fit and in every score.")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="MODEL", help="A model to use, by name or as in 'lgb*'. Repeatable."),
    ] = None,
    ignore: Annotated[
        list[str] | None, column("A column or a model to leave out. Repeatable.")
    ] = None,
    log_scale: Annotated[
        list[str] | None,
        Option(metavar="MODEL", help="A model that predicts a logarithm, or '*'. Repeatable."),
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
    keep_freed_memory()
    from parimutuel.cli.output import deliver
    from parimutuel.inputs.blend.arguments import find_expanded, is_last_output
    from parimutuel.inputs.blend.model_files import find_tables
    from parimutuel.tables.write import check_outputs
    from parimutuel.workflows import blend as workflow
    from parimutuel.workflows.blends.saved import saved_models

    # After `--test test/*.csv`, all files but the first arrive as arguments.
    given = held_out or []
    expanded = []
    if load:
        expanded = list(range(len(given)))
    elif test:
        expanded = find_expanded(given, test)
    test = test and [*test, *(given[place] for place in expanded)]
    given = [path for place, path in enumerate(given) if place not in expanded]
    models = find_tables(given, "oof")
    tests = find_tables(test, "test")
    inputs = [source.path for _, source in [*models, *tests]]
    if is_last_output(out, models, tests, saved_models(load) if load else []):
        inputs = [path for path in inputs if path != out]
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
        weight=weight,
        only=only,
        ignore=ignore,
        log_scale=log_scale,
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
