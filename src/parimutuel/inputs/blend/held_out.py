"""The truth, and the models' held-out predictions lined up with it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.blend.layouts import split_models
from parimutuel.inputs.blend.lineup import Lineup, line_up_held_out
from parimutuel.inputs.blend.model_files import find_model
from parimutuel.inputs.blend.row_labels import naming_index
from parimutuel.inputs.blend.row_order import RowOrder, first_rows
from parimutuel.inputs.blend.truth import Roles, Truth
from parimutuel.inputs.blend.unnamed_columns import check_unnamed_columns
from parimutuel.inputs.features import is_id_name
from parimutuel.tables.arrays import ARRAYS
from parimutuel.tables.header import fold
from parimutuel.tables.labels import UNNAMED_COLUMN
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.targets.reading.affixes import is_bookkeeping, pairing_key
from parimutuel.targets.reading.schema import Schema


def open_truth(
    source: Source,
    roles: Roles,
    sample_id: str | None,
    model_columns: Callable[[], list[str]],
    options: ReadOptions,
    *,
    is_model: bool,
) -> tuple[Table, Roles]:
    """Its table, and the roles with the id column that it turns out to have."""
    table = read_table(source, roles.named, options)
    if table.is_numbered or table.names == [UNNAMED_COLUMN]:  # An array, or a series with no name.
        _name_after_targets(table, roles.targets)
        return table, replace(roles, id=None)

    if roles.id is None:
        id_name = _guess_id(table, roles, sample_id)
        if id_name is None and not is_model:
            id_name = _shared_first_column(table, roles, model_columns)
        roles = replace(roles, id=id_name)
    elif _has_ids_in_index(table, roles.id):
        roles = replace(roles, id=None)
    if is_model and roles.id:  # A model's table repeats the truth with each repeat of the folds.
        ids = table.filled(table.find(roles.id, "id")).combine_chunks()
        first = first_rows(ids)
        if first is not None:
            table.keep(np.unique(first))
    return table, roles


def _name_after_targets(table: Table, targets: list[str]) -> None:
    if len(table.names) != len(targets):
        text = f"the array has {len(table.names)} columns, and should have one for each target"
        raise table.fault(text, advice="see {target}")
    table.rename(dict(zip(table.names, targets, strict=True)))


def _guess_id(table: Table, roles: Roles, sample_id: str | None) -> str | None:
    """The column that the sample's id is named after, or else the first, if it is called so."""
    guesses = [table.match(sample_id or ""), *filter(is_id_name, table.names[:1])]
    taken = set(map(fold, [*roles.named, *roles.ignore]))
    return next((name for name in guesses if name and fold(name) not in taken), None)


def _shared_first_column(
    table: Table, roles: Roles, model_columns: Callable[[], list[str]]
) -> str | None:
    """One that never repeats, and that a model's table starts with too, as a named index is."""
    first = table.names[0]
    is_taken = fold(first) in map(fold, [*roles.named, *roles.ignore])
    if is_taken or len(table.cells(first).unique()) < len(table):
        return None
    columns = model_columns()
    return first if len(columns) > 1 and columns[0] == first else None


def _has_ids_in_index(table: Table, id_name: str) -> bool:
    """Whether the ids that the user named can only be in the table's unnamed index."""
    if table.match(id_name) or any(map(is_id_name, table.names)):
        return False
    return naming_index(table) is not None


def sort_out_truth(
    models: dict[str, Source], truth: Source, roles: Roles, tests: list[str], options: ReadOptions
) -> tuple[dict[str, Source], bool]:
    """The truth's file may be among the models'. It is a model too if it looks like one."""
    truth_names = [name for name, source in models.items() if _is_same_file(source, truth)]
    if not truth_names:
        return models, False
    others = {name: source for name, source in models.items() if name not in truth_names}
    has_test_table = find_model(truth_names[0], tests)
    if not others or has_test_table or "oof" in truth.title.lower():
        return models, True

    other = next(iter(others.values()))
    if other.path is None or other.path.suffix.lower() in ARRAYS:  # It has no header to compare.
        return others, False
    if _predicted(truth, roles, options) & _predicted(other, roles, options):
        return models, True
    return others, False


def _is_same_file(first: Source, second: Source) -> bool:
    return bool(first.path and second.path and first.path.resolve() == second.path.resolve())


def _predicted(source: Source, roles: Roles, options: ReadOptions) -> set[str]:
    """What the table's columns would predict, if it were a model's."""
    table = read_table(source, [roles.id] if roles.id else [], options)
    taken = set(map(fold, [*roles.named, *roles.ignore]))
    return {
        pairing_key(name)
        for name in table.names
        if fold(name) not in taken and not is_bookkeeping(name) and not is_id_name(name)
    }


def read_held_out(
    models: dict[str, Source],
    table: Table,
    known: Truth,
    schema: Schema,
    options: ReadOptions,
    ignored: list[str],
) -> Lineup:
    """`table` is the truth's. `ignored` may name models as well as columns."""
    found = split_models(models, "oof", schema, options)
    ignored_models = [(name, find_model(name, list(found))) for name in ignored]
    left_out = [model for _, model in ignored_models if model]
    models = {name: source for name, source in found.items() if name not in left_out}
    if not models:
        raise InputError("every model is left out", advice="see {ignore}")

    order = RowOrder.of(table, table.match(schema.id), known.rows)
    truth_cells = None if schema.target.truth_shape else table.cells(schema.truth).take(known.rows)
    lineup = line_up_held_out(models, schema, options, order, truth_cells)
    if set(lineup.abstentions.values()) == {len(known.y)}:
        raise InputError("no model predicts any of the rows")

    is_matched_by_index = order.ids is None and len(lineup.by_position) < len(models)
    if is_matched_by_index:
        table.withdraw_index_notes()
    readings = list(lineup.readings.values())
    target = lineup.schema.target.settled(schema, readings, table.source.name)
    lineup.schema = replace(lineup.schema, target=target, is_held_out=False)
    lineup.left_out = left_out
    left_out_notes = [Note(f"Left out the model {name!r}.") for name in left_out]
    lineup.notes = [*table.notes, *left_out_notes, *lineup.notes]
    lineup.headers.update(table.names)
    lineup.headers.update(name for name, model in ignored_models if model)
    check_unnamed_columns(lineup, known.y)
    return lineup
