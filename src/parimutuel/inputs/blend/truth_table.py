"""Opening the table of a blend's truth, which may also be a model's, and finding its id."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from parimutuel.inputs.blend.model_files import find_model
from parimutuel.inputs.blend.row_labels import naming_index
from parimutuel.inputs.blend.row_order import first_rows
from parimutuel.inputs.blend.truth import Roles
from parimutuel.inputs.features import is_id_name
from parimutuel.tables.arrays import has_named_columns
from parimutuel.tables.header import fold
from parimutuel.tables.labels import UNNAMED_COLUMN
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.targets.reading.affixes import is_bookkeeping, pairing_key


def open_truth(
    source: Source,
    roles: Roles,
    sample_id: str | None,
    model_columns: Callable[[], list[str]],
    options: ReadOptions,
    *,
    is_model: bool,
    is_id_of_tests_alone: Callable[[str], bool],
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
    elif not table.match(roles.id) and (_has_ids_in_index(table) or is_id_of_tests_alone(roles.id)):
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
    return next((name for name in guesses if name and not _is_taken(name, roles)), None)


def _is_taken(column: str, roles: Roles) -> bool:
    return fold(column) in map(fold, [*roles.named, *roles.ignore])


def _shared_first_column(
    table: Table, roles: Roles, model_columns: Callable[[], list[str]]
) -> str | None:
    """One that never repeats, and that a model's table starts with too, as a named index is."""
    first = table.names[0]
    if _is_taken(first, roles) or len(table.cells(first).unique()) < len(table):
        return None
    columns = model_columns()
    return first if len(columns) > 1 and columns[0] == first else None


def _has_ids_in_index(table: Table) -> bool:
    """Whether the ids that the user named can only be in the table's unnamed index."""
    if any(map(is_id_name, table.names)):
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
    if other.path is None or not has_named_columns(other):  # It has no header to compare.
        return others, False
    if _predicted(truth, roles, options) & _predicted(other, roles, options):
        return models, True
    return others, False


def _is_same_file(first: Source, second: Source) -> bool:
    return bool(first.path and second.path and first.path.resolve() == second.path.resolve())


def _predicted(source: Source, roles: Roles, options: ReadOptions) -> set[str]:
    """What the table's columns would predict, if it were a model's."""
    table = read_table(source, [roles.id] if roles.id else [], options)
    return {
        pairing_key(name)
        for name in table.names
        if not _is_taken(name, roles) and not is_bookkeeping(name) and not is_id_name(name)
    }
