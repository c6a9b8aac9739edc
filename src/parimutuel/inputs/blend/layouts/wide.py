"""One table with a column for each model; or, as in `lgbm_cat`, for each model and class."""

import re
from collections import defaultdict

from parimutuel.inputs.blend.layouts import Given
from parimutuel.inputs.blend.model_files import by_name
from parimutuel.inputs.blend.repeats import has_column_for_each_fold
from parimutuel.inputs.features import is_id_name
from parimutuel.tables.names import find_name
from parimutuel.tables.source import Source
from parimutuel.targets.reading.affixes import without_affixes
from parimutuel.targets.reading.columns import candidates

# For each model: from the name that a column takes in the model's own table, to its name here.
_Groups = dict[str, dict[str, str]]


def split(given: Given) -> dict[str, Source] | None:
    if not given.is_alone:
        return None
    table = given.table
    schema = given.schema
    if has_column_for_each_fold(table, schema):
        return None
    columns = _prediction_columns(given)
    groups = _by_suffix(columns, schema.target.outcomes)
    if groups is None and _are_models(given, columns):
        groups = {name: {"prediction": name} for name in columns}
    if groups is None or len(groups) < 2:
        return None

    id_column = table.match(schema.id)
    shared = {id_column: id_column} if id_column else {}
    found = []
    for model, own in zip(_shortened(list(groups)), groups.values(), strict=True):
        part = table.select(shared | own)
        found.append((model, Source(f"{given.source.name}[{model}]", part)))
    return by_name(found)


def _prediction_columns(given: Given) -> list[str]:
    """Less the truth, and any remarks."""
    table = given.table
    schema = given.schema
    columns = [name for name in candidates(table, schema) if name != table.match(schema.truth)]
    return [
        name
        for name in columns
        if schema.target.holds_labels(table, name) or not table.remarks([name])
    ]


def _shortened(models: list[str]) -> list[str]:
    """Without the likes of `oof_`, if that leaves each a name of its own."""
    short = [without_affixes(name) for name in models]
    are_distinct = all(short) and len(set(short)) == len(short)
    return short if are_distinct else models


def _by_suffix(columns: list[str], outcomes: list[str]) -> _Groups | None:
    """Each model's columns, if every one is a model's name and then a class or a target."""
    groups: _Groups = defaultdict(dict)
    for column in columns:
        found = _split_off_outcome(column, outcomes)
        if found is None:
            return None
        model, outcome = found
        groups[model][outcome] = column
    are_complete = all(len(own) == len(outcomes) for own in groups.values())
    return groups if are_complete else None


def _split_off_outcome(column: str, outcomes: list[str]) -> tuple[str, str] | None:
    for gap in re.finditer("[ _.:]+", column):
        ending = column[gap.end() :]
        if find_name(ending, outcomes) is not None:
            return column[: gap.start()], ending
    return None


def _are_models(given: Given, columns: list[str]) -> bool:
    """Whether each of these columns is a model's whole prediction."""
    has_unknown_id = not given.table.match(given.schema.id) and any(map(is_id_name, columns))
    return not has_unknown_id and given.schema.target.are_whole_models(given.table, columns)
