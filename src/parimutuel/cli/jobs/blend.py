"""From files of held-out predictions to a fitted blend, and from that to test predictions."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parimutuel.cli.jobs.blenders import Blender, MarketBlender, NumberBlender, load_blender
from parimutuel.cli.jobs.common import Roles, check_classes, describe, read_folds, rows_with_truth
from parimutuel.core.arrays import any_answered
from parimutuel.core.checks import listed, plural
from parimutuel.core.parallel import row_chunks
from parimutuel.report.summary import Summary
from parimutuel.tables.ids import read_ids
from parimutuel.tables.labels import read_labels
from parimutuel.tables.model_files import find_models, pair, role
from parimutuel.tables.names import find_name
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.predictions import PredictionReader
from parimutuel.tables.stack import Stack
from parimutuel.tables.table import Table
from parimutuel.tables.write import check_outputs, write_table


class Outputs(NamedTuple):
    out: Path | None
    save: Path | None
    report: Path | None


class Method(NamedTuple):
    regression: bool
    positive: str | None
    max_agents: int | None


def fit(
    held_out: list[Path],
    truth: Path,
    test: list[Path],
    outputs: Outputs,
    roles: Roles,
    method: Method,
    reading: ReadOptions,
) -> Summary:
    # After `--test *_test.csv`, all files but the first arrive as arguments.
    strays = [path for path in held_out if test and not path.is_dir() and role(path) == "test"]
    files = find_models(held_out, "oof", [truth, *strays])
    tests = find_models([*test, *strays], "test", [truth])
    check_outputs(outputs.out, outputs[1:], [truth, *files.values(), *tests.values()])
    if not files:
        raise ValueError("there is no file of held-out predictions, other than the truth")
    names = list(files)
    if tests:
        tests = pair(tests, names, [] if method.max_agents else names)

    table = Table(truth, roles.named, reading)
    classes, y = _read_truth(table, roles.target, method)
    rows = rows_with_truth(table, roles.target, ~np.isnan(y) if classes is None else y >= 0)
    id_column = table.find(roles.id or "")
    ids, y = read_ids(table, id_column).take(rows), y[rows]
    folds = read_folds(table, roles, rows)
    ignored = [name for name in (roles.group, roles.time, *roles.ignored) if name]
    target, told = table.find(roles.target), table.cells(roles.target).take(rows)
    reader = PredictionReader(
        id_column, target, classes, method.positive, ignored, reading, notes=table.notes
    )
    if classes is not None:
        reader.add_unseen_classes(list(files.values()))
        check_classes(table, roles.target, reader.classes or [], y)
    del table
    stack = reader.read(files, names, ids, told)
    n_unanswered = int(_unanswered(stack, np.ones(len(names), bool)).sum())
    if n_unanswered:
        reader.notes.append(f"Skipped {plural(n_unanswered, 'row')} that no model predicts.")

    blender: Blender
    if reader.classes:
        blender = MarketBlender.fit(stack, y, names, reader.classes, method.max_agents)
    else:
        blender = NumberBlender.fit(stack, y, names, method.max_agents)
    comparison = blender.compare(stack, y, folds)
    del stack
    about = plural(len(names), "model") + (
        f", {len(reader.classes):,} classes" if reader.classes else ""
    )
    summary = blender.summarise(
        f"Blend for {truth.name}", describe(len(y), about, comparison, folds), comparison
    )
    summary.data |= {"rows": len(y), "skipped_rows": n_unanswered}
    for name, count in reader.abstentions.items():
        summary.data["models"][name]["abstentions"] = count

    if outputs.out:
        _predict(blender, reader, tests, outputs.out)
    if outputs.save:
        layout = {"id": id_column, "target": target, "columns": reader.chosen}
        blender.save(outputs.save, layout | {"positive": method.positive, "ignored": ignored})
        reader.notes.append(f"Saved the blend to {outputs.save}.")
    summary.notes += reader.notes
    return summary


def apply(
    saved: Path,
    test: list[Path],
    outputs: Outputs,
    id_column: str | None,
    positive: str | None,
    ignored: list[str],
    reading: ReadOptions,
) -> Summary:
    tests = find_models(test, "test", [saved])
    check_outputs(outputs.out, outputs[1:], [saved, *tests.values()])
    blender, layout = load_blender(saved)
    id_column = id_column or layout.get("id")
    if not id_column:
        raise ValueError(f"{saved} does not say which column is the id; pass --id")
    positive, ignored = positive or layout.get("positive"), [*layout.get("ignored", []), *ignored]
    target, chosen = layout.get("target", ""), layout.get("columns", {})
    reader = PredictionReader(
        id_column, target, blender.classes, positive, ignored, reading, chosen
    )
    n_rows = _predict(blender, reader, tests, outputs.out or Path())
    models = {
        name: {"weight": weight, "abstentions": reader.abstentions.get(name)}
        for name, weight in zip(blender.names, blender.weights, strict=True)
    }
    lead = f"{n_rows:,} rows, from the models {listed(list(reader.abstentions), 20)}."
    return Summary(
        f"Blend from {saved.name}",
        lead,
        [],
        "",
        {"rows": n_rows, "models": models},
        notes=reader.notes,
    )


def _read_truth(table: Table, target: str, method: Method) -> tuple[list[str] | None, Any]:
    if method.regression:
        return None, table.numbers(target)
    try:
        classes, y = read_labels(table, target)
    except ValueError as error:
        if "too many" in str(error):
            error.add_note("To blend predictions of a number, pass --loss square.")
        raise
    if method.positive is not None and find_name(method.positive, classes) is None:
        raise ValueError(
            f"--positive {method.positive} is not one of the classes {listed(classes)}"
        )
    return classes, y


def _predict(blender: Blender, reader: PredictionReader, tests: dict[str, Path], out: Path) -> int:
    used = blender.members
    tests = pair(
        tests, blender.names, [name for name, it in zip(blender.names, used, strict=True) if it]
    )
    ids = reader.all_ids(list(tests.values()))
    stack = reader.read(tests, blender.names, ids)
    for row in np.flatnonzero(_unanswered(stack, used))[:1]:
        raise ValueError(
            f"no model of the blend has a test prediction for the id {ids[row].as_py()!r}"
        )
    predictions = blender.predict(stack).reshape(len(ids), -1)
    header = [reader.id_column, *(reader.classes or [reader.target])]
    reader.notes += write_table(out, header, [ids, *predictions.T])
    reader.notes.append(f"Wrote {len(ids):,} blended rows to {out}.")
    return len(ids)


def _unanswered(stack: Stack, models: Any) -> Any:
    chunks = row_chunks(stack.shape[0], int(np.prod(stack.shape[1:])))
    return ~np.concatenate([any_answered(stack[rows][:, models]) for rows in chunks])
