"""The models' held-out predictions, less the strays and the unwanted, lined up with the truth."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from parimutuel.core.arrays import Truths
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.blend import strays
from parimutuel.inputs.blend.layouts import split_models
from parimutuel.inputs.blend.lineup import Lineup, line_up_held_out, note_positions
from parimutuel.inputs.blend.log_scales import find_scales, note_scales
from parimutuel.inputs.blend.model_files import matching_models
from parimutuel.inputs.blend.row_order import RowOrder
from parimutuel.inputs.blend.truth import Truth
from parimutuel.inputs.blend.unnamed_columns import check_unnamed_columns
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.targets.reading.schema import Schema


class Choice(NamedTuple):
    """What is known of the models before they are read. Most fields are options."""

    only: list[str]
    ignore: list[str]  # It may name columns as well.
    unvouched: list[str]  # The files that may hold something else.
    tested: list[str]  # The models that test tables are named for.
    log_scale: list[str]


def read_held_out(
    files: dict[str, Source],
    table: Table,
    known: Truth,
    schema: Schema,
    options: ReadOptions,
    choice: Choice,
) -> Lineup:
    """`table` is the truth's."""
    order = RowOrder.of(table, table.match(schema.id), known.rows)
    truth_cells = None if schema.target.truth_shape else table.cells(schema.truth).take(known.rows)

    def line_up(models: dict[str, Source]) -> Lineup:
        return line_up_held_out(models, schema, options, order, truth_cells)

    def read_without(reasons: strays.Reasons) -> Lineup:
        kept = {name: source for name, source in files.items() if name not in reasons}
        return _read_chosen(split_models(kept, "oof", schema, options), choice, line_up)

    def read_one(name: str) -> Lineup:
        return line_up(split_models({name: files[name]}, "oof", schema, options, [name]))

    reasons = strays.by_name(files, choice.unvouched)
    try:
        lineup = read_without(reasons)
    except InputError:
        rest = {name: source for name, source in files.items() if name not in reasons}
        doubtful = [name for name in choice.unvouched if name in rest]
        unreadable = strays.by_faults(
            rest, doubtful, choice.tested, read_one, order, schema, options
        )
        if not unreadable:
            raise
        reasons |= unreadable
        lineup = read_without(reasons)
    if set(lineup.abstentions.values()) == {len(known.y)}:
        raise InputError("no model predicts any of the rows")
    _undo_logarithms(lineup, known.y, choice.log_scale)
    found = [name for name, source in files.items() if source.is_found]
    idle = strays.by_values(lineup, known.y, choice.unvouched, found)
    lineup.remove(idle)
    lineup.notes += note_scales({name: own.form for name, own in lineup.readings.items()})
    note_positions(lineup, order.source)

    is_matched_by_index = order.ids is None and len(lineup.by_position) < len(lineup.sources)
    if is_matched_by_index:
        table.withdraw_index_notes()
    readings = list(lineup.readings.values())
    target = lineup.schema.target.settled(schema, readings, table.source.name)
    lineup.schema = replace(lineup.schema, target=target, is_held_out=False)
    lineup.notes = [*table.notes, *strays.note_strays(files, reasons | idle), *lineup.notes]
    lineup.headers.update(table.names)
    check_unnamed_columns(lineup, known.y)
    return lineup


def _read_chosen(
    found: dict[str, Source], choice: Choice, line_up: Callable[[dict[str, Source]], Lineup]
) -> Lineup:
    names = list(found)
    wanted = _named(choice.only, names, "only") if choice.only else names
    ignored = {pattern: matching_models(pattern, names) for pattern in choice.ignore}
    left_out = list(dict.fromkeys(name for models in ignored.values() for name in models))
    models = {name: found[name] for name in wanted if name not in left_out}
    if not models:
        raise InputError("every model is left out", advice="see {ignore}")
    lineup = line_up(models)
    lineup.left_out = [name for name in names if name not in models]
    if left_out:
        noun = "model" if len(left_out) == 1 else "models"
        lineup.notes.insert(0, Note(f"Left out the {noun} {listed(left_out)}."))
    lineup.headers.update(pattern for pattern, models in ignored.items() if models)
    return lineup


def _named(patterns: list[str], names: list[str], option: str) -> list[str]:
    """Each pattern must match some model."""
    found = set()
    for pattern in patterns:
        matches = matching_models(pattern, names)
        if not matches:
            text = f"no model is called {pattern!r}; the models are {listed(names, 20)}"
            raise InputError(text, advice=f"see {{{option}}}")
        found.update(matches)
    return [name for name in names if name in found]


def _undo_logarithms(lineup: Lineup, y: Truths, declared: list[str]) -> None:
    names = list(lineup.sources)
    target = lineup.schema.target
    forms = find_scales(target, lineup.stack, y, names, _named(declared, names, "log_scale"))
    for name, form in forms.items():
        lineup.undo_logarithm(name, names.index(name), form)
