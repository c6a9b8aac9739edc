"""From tables of held-out predictions to a fitted blend, and from that to test predictions."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from parimutuel.blending.blender import BLENDERS, Blender, load_blender, save_blender
from parimutuel.core.arrays import Mask, any_answered
from parimutuel.core.checks import listed, plural, refuse_first
from parimutuel.core.errors import InputError, Note
from parimutuel.core.files import PathLike
from parimutuel.core.parallel import row_chunks
from parimutuel.evaluation.comparison import compare
from parimutuel.evaluation.entries import KINDS
from parimutuel.evaluation.metrics import METRICS, Metric
from parimutuel.inputs.ids import read_ids
from parimutuel.inputs.lineup import Lineup, line_up_held_out, line_up_tests
from parimutuel.inputs.model_files import find_models, pair
from parimutuel.inputs.names import find_name
from parimutuel.inputs.predictions import Schema
from parimutuel.inputs.stack import Stack
from parimutuel.inputs.truth import Roles, Truth, read_truth, require_two_classes
from parimutuel.report.comparison import summarise_comparison
from parimutuel.report.credit import add_credit
from parimutuel.report.summary import Summary
from parimutuel.tables.header import fold
from parimutuel.tables.options import ReadOptions, check_whole
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source, as_source
from parimutuel.tables.write import Column
from parimutuel.workflows.options import as_name, as_names, check_option
from parimutuel.workflows.result import Result


def blend(
    held_out: Any = None,
    truth: Any = None,
    *,
    target: str | None = None,
    id: str | None = None,
    test: Any = None,
    metric: str | None = None,
    loss: str | None = None,
    group: str | None = None,
    time: str | None = None,
    ignore: str | list[str] | None = None,
    positive: Any = None,
    max_agents: int | None = None,
    load: PathLike | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    skip_footer: int | None = None,
) -> Result:
    """Combine several models' predictions, as `parimutuel blend` does.

    A table is a path, or a pandas or Polars frame. The last five options settle doubts about a
    file, and the error that a doubt raises names the one to use.

    Args:
        held_out: The models' held-out predictions: `{model: table}`, a folder, or a list of paths.
        truth: The table that holds the truth.
        target: The truth's column.
        id: The id's column, in every table.
        test: The same models' predictions for the rows to be blended, given in the same ways.
        metric: What the summary judges by. It implies the kind of target.
        loss: `log` for class probabilities (the default), or `square` for numbers.
        group: A column of `truth`. Rows with the same value stay in the same fold.
        time: A column of `truth`. Each fold predicts later rows from earlier ones.
        ignore: Columns to leave out.
        positive: The class that a single column of probabilities is for.
        max_agents: Use at most this many of the models.
        load: A saved blend to apply to `test`, in place of `held_out` and `truth`.

    Raises:
        InputError: If a table or an option cannot be used.
    """
    reading = ReadOptions(encoding, decimal, date_order, sheet, skip_footer)
    target, id, positive, ignored = (
        as_name(target),
        as_name(id),
        as_name(positive),
        as_names(ignore),
    )
    if load is not None:
        for_fitting = held_out, truth, target, metric, group, time, max_agents
        if test is None or any(it is not None for it in for_fitting):
            raise InputError(advice="{load} needs {test}, and takes no option that is for fitting")
        return _apply(Path(load).expanduser(), test, id, positive, ignored, reading)
    needed = {"held_out": held_out, "truth": truth, "target": target, "id": id}
    if absent := [f"{{{option}}}" for option, it in needed.items() if it is None]:
        raise InputError(advice=f"blend needs {' and '.join(absent)}; or {{load}}")
    check_whole(max_agents, "max_agents", 1)
    kind, main = _choose_kind(metric, loss)
    roles = Roles(target or "", id, as_name(group), as_name(time), ignored)

    source = as_source(truth, "truth")
    models = find_models(held_out, "oof", [source.path])
    if not models:
        raise InputError("there is no table of held-out predictions, other than the truth")
    tests = find_models(test, "test", [source.path])
    if test is not None:
        tests = pair(tests, list(models), [] if max_agents else list(models))
    known, lineup = _read(source, models, roles, kind, positive, reading)
    fitted = kind.fit(lineup.stack, known.y, list(models), lineup.schema.classes, max_agents)
    summary = _assess(f"Blend for {source.title}", fitted, lineup, known, main)

    schema, lone_columns, headers = lineup.schema, lineup.lone_columns, lineup.headers
    del lineup  # The test predictions need its room.
    columns = None
    if test is not None:
        columns, lineup = _predict(fitted, tests, schema, lone_columns, reading)
        summary.notes += lineup.notes
        headers |= lineup.headers
    summary.notes += _note_unmatched(ignored, headers)
    files = {
        **{name: getattr(schema, name) for name in ("id", "target", "positive", "ignored")},
        "n_known": schema.n_known,
        "columns": lone_columns,
    }
    sources = [source, *models.values(), *tests.values()]
    return Result(summary, columns, sources, partial(save_blender, fitted=fitted, files=files))


def _choose_kind(metric: str | None, loss: str | None) -> tuple[type[Blender], Metric | None]:
    by_loss = {it.kind.loss: it for it in BLENDERS.values()}
    check_option(metric, METRICS, "metric")
    check_option(loss, by_loss, "loss")
    if metric is None:
        return by_loss[loss or "log"], None
    kind = BLENDERS[METRICS[metric].kind]
    if loss not in {None, kind.kind.loss}:
        raise InputError(advice="{metric} and {loss} are for different kinds of target")
    return kind, METRICS[metric]


def _read(
    source: Source,
    models: dict[str, Source],
    roles: Roles,
    kind: type[Blender],
    positive: str | None,
    reading: ReadOptions,
) -> tuple[Truth, Lineup]:
    """The truth gives the schema, against which each model's table is then read."""
    table = read_table(source, roles.named, reading)
    advice = "to blend predictions of a number, pass {loss:square}"
    known = read_truth(table, roles, has_classes=kind.kind.has_classes, if_numbers=advice)
    if known.classes and positive is not None and find_name(positive, known.classes) is None:
        text = f"{positive!r} is not one of the classes {listed(known.classes)}"
        raise table.fault(text, advice="see {positive}")
    schema = Schema(
        id=table.find(roles.id or ""),
        target=table.find(roles.target),
        classes=known.classes,
        positive=positive,
        ignored=[name for name in (roles.group, roles.time, *roles.ignore) if name],
        is_open=True,
        n_known=len(known.classes or []),
    )
    ids, cells = read_ids(table, schema.id).take(known.rows), table.cells(schema.target)
    notes, header = table.notes, table.names
    del table
    lineup = line_up_held_out(models, schema, reading, ids, cells.take(known.rows))
    if set(lineup.abstentions.values()) == {len(ids)}:
        raise InputError("no model predicts any of the rows")
    lineup.schema = replace(lineup.schema, is_open=False)
    lineup.notes[:0] = notes
    lineup.headers.update(header)
    if lineup.schema.classes:
        require_two_classes(source.name, schema.target, lineup.schema.classes)
    return known, lineup


def _assess(
    title: str, fitted: Blender, lineup: Lineup, known: Truth, main: Metric | None
) -> Summary:
    comparison = compare(fitted, lineup.stack, known.y, known.folds)
    about = plural(len(fitted.names), "model")
    about += f", {len(fitted.classes):,} classes" if fitted.classes else ""
    summary = summarise_comparison(title, len(known.y), about, comparison, fitted, main)
    n_skipped = int(_unanswered(lineup.stack, np.ones(len(fitted.names), bool)).sum())
    summary.data["skipped_rows"] = n_skipped
    for name, count in lineup.abstentions.items():
        summary.data["models"][name]["abstentions"] = count
    if fitted.kind.name in KINDS:
        add_credit(summary, fitted.names, comparison.members, comparison.y)
    summary.notes += lineup.notes
    if n_skipped:
        summary.notes.append(Note(f"Skipped {plural(n_skipped, 'row')} that no model predicts."))
    return summary


def _apply(
    saved: Path,
    test: Any,
    id: str | None,
    positive: str | None,
    ignored: list[str],
    reading: ReadOptions,
) -> Result:
    tests, source = find_models(test, "test", [saved]), as_source(saved, "load")
    if not saved.is_file():
        raise source.fault("no such file")
    try:
        fitted, files = load_blender(saved)
    except ValueError as error:
        raise InputError(str(error), advice="see {load}") from None
    if not fitted.names:
        raise source.fault("this market's agents have no names to pair with files")
    if not (id := id or files.get("id")):
        raise source.fault("this blend does not say which column is the id", advice="pass {id}")
    schema = Schema(
        id=id,
        target=files.get("target", ""),
        classes=fitted.classes,
        positive=positive or files.get("positive"),
        ignored=[*files.get("ignored", []), *ignored],
        n_known=files.get("n_known"),
    )
    columns, lineup = _predict(fitted, tests, schema, files.get("columns", {}), reading)
    weights = next(iter(fitted.terms.values())).values
    models = {
        name: {"weight": weight, "abstentions": lineup.abstentions.get(name)}
        for name, weight in zip(fitted.names, weights, strict=True)
    }
    lead = f"{len(lineup.ids):,} rows, from the models {listed(list(lineup.abstentions), 20)}."
    data = {"rows": len(lineup.ids), "models": models}
    notes = [*lineup.notes, *_note_unmatched(ignored, lineup.headers)]
    summary = Summary(f"Blend from {saved.name}", lead, [], "", data, notes=notes)
    return Result(summary, columns, [source, *tests.values()])


def _predict(
    fitted: Blender,
    tests: dict[str, Source],
    schema: Schema,
    lone_columns: dict[str, str],
    reading: ReadOptions,
) -> tuple[list[Column], Lineup]:
    needed = [name for name, is_used in zip(fitted.names, fitted.members, strict=True) if is_used]
    tests = pair(tests, fitted.names, needed)
    lineup = line_up_tests(tests, fitted.names, schema, reading, lone_columns)
    refuse_first(
        _unanswered(lineup.stack, fitted.members),
        lambda row: InputError(
            f"no model of the blend has a test prediction for the id {lineup.ids[row].as_py()!r}"
        ),
    )
    predictions = fitted.predict(lineup.stack).reshape(len(lineup.ids), -1)
    columns = map(Column, schema.classes or [schema.target], predictions.T)
    return [*filter(None, [lineup.id_column]), *columns], lineup


def _unanswered(stack: Stack, models: Mask) -> Mask:
    chunks = row_chunks(stack.shape[0], int(np.prod(stack.shape[1:])))
    return ~np.concatenate([any_answered(stack[rows][:, models]) for rows in chunks])


def _note_unmatched(ignored: list[str], headers: set[str]) -> list[Note]:
    present = set(map(fold, headers))
    absent = [name for name in ignored if fold(name) not in present]
    text, advice = f"No table has the column {listed(absent)}.", "{ignore} left nothing out for it."
    return [Note(text, advice=advice)] if absent else []
