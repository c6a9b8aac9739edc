"""The truth, and the models' held-out predictions lined up with it."""

from dataclasses import replace

import numpy as np

from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.blend.affixes import is_bookkeeping, pairing_key
from parimutuel.inputs.blend.layouts import split_models
from parimutuel.inputs.blend.lineup import Lineup, line_up_held_out
from parimutuel.inputs.blend.model_files import find_model
from parimutuel.inputs.blend.predictions import Schema
from parimutuel.inputs.blend.row_order import RowOrder, first_rows
from parimutuel.inputs.blend.truth import Roles, Truth, require_two_classes
from parimutuel.inputs.blend.unnamed_columns import check_unnamed_columns
from parimutuel.inputs.features import is_id_name
from parimutuel.tables.header import fold
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table


def open_truth(
    source: Source, roles: Roles, sample_id: str | None, options: ReadOptions, *, is_model: bool
) -> tuple[Table, Roles]:
    """Its table, and the roles with the id that it turns out to have."""
    table = read_table(source, roles.named, options)
    if table.is_numbered or table.names == ["0"]:  # An array, or a series with no name.
        if len(table.names) != len(roles.targets):
            text = f"the array has {len(table.names)} columns, and should have one for each target"
            raise table.fault(text, advice="see {target}")
        table.rename(dict(zip(table.names, roles.targets, strict=True)))
        return table, replace(roles, id=None)
    if roles.id is None:
        first = [it for it in table.names[:1] if is_id_name(it)]
        names = [it for it in (table.match(sample_id or ""), *first) if it]
        taken = set(map(fold, [*roles.named, *roles.ignore]))
        roles = replace(roles, id=next((it for it in names if fold(it) not in taken), None))
    if (
        is_model
        and roles.id
        and (repeats := first_rows(table, table.find(roles.id, "id"))) is not None
    ):
        table.keep(np.unique(repeats))
    return table, roles


def sort_out_truth(
    models: dict[str, Source], truth: Source, roles: Roles, tests: list[str], options: ReadOptions
) -> tuple[dict[str, Source], bool]:
    """The truth's file may be among the models'. It is a model too if it looks like one."""
    own = [name for name, it in models.items() if _is_same(it, truth)]
    if not own:
        return models, False
    others = {name: it for name, it in models.items() if name not in own}
    if not others or find_model(own[0], tests) or "oof" in truth.title.lower():
        return models, True

    def predicted(source: Source) -> set[str]:
        names = read_table(source, [it for it in [roles.id] if it], options).names
        named = set(map(fold, [*roles.named, *roles.ignore]))
        names = [it for it in names if fold(it) not in named]
        return {pairing_key(it) for it in names if not is_bookkeeping(it) and not is_id_name(it)}

    fellow = next(iter(others.values()))
    is_model = fellow.path and fellow.path.suffix.lower() not in {".npy", ".npz"}
    is_model = bool(is_model and predicted(truth) & predicted(fellow))
    return (models if is_model else others), is_model


def _is_same(first: Source, second: Source) -> bool:
    return bool(first.path and second.path and first.path.resolve() == second.path.resolve())


def read_held_out(
    models: dict[str, Source],
    table: Table,
    known: Truth,
    schema: Schema,
    options: ReadOptions,
    ignored: list[str],
) -> Lineup:
    """`ignored` may name models as well as columns."""
    found = split_models(models, "oof", schema, options)
    left_out = [name for it in ignored if (name := find_model(it, list(found)))]
    if not (models := {name: it for name, it in found.items() if name not in left_out}):
        raise InputError("every model is left out", advice="see {ignore}")
    order = RowOrder.of(table, table.match(schema.id), known.rows)
    cells = None if schema.targets else table.cells(schema.target).take(known.rows)
    lineup = line_up_held_out(models, schema, options, order, cells)
    if set(lineup.abstentions.values()) == {len(known.y)}:
        raise InputError("no model predicts any of the rows")
    lineup.schema, lineup.left_out = replace(lineup.schema, is_open=False), left_out
    lineup.notes[:0] = [*table.notes, *(Note(f"Left out the model {it!r}.") for it in left_out)]
    lineup.headers.update([*table.names, *(it for it in ignored if find_model(it, list(found)))])
    if lineup.schema.classes:
        require_two_classes(table.source.name, schema.target, lineup.schema.classes)
        check_unnamed_columns(lineup, known.y)
    return lineup
