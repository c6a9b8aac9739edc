"""One table with a column for each model; or, as in `lgbm_cat`, for each model and class."""

import re
from collections import defaultdict

from parimutuel.inputs.blend.affixes import without_affixes
from parimutuel.inputs.blend.forms import candidates, holds_labels
from parimutuel.inputs.blend.layouts import Given
from parimutuel.inputs.blend.model_files import by_name
from parimutuel.inputs.features import is_id_name
from parimutuel.inputs.labels import without_prefix
from parimutuel.inputs.names import find_name
from parimutuel.tables.source import Source


def split(given: Given) -> dict[str, Source] | None:
    if not given.is_alone:
        return None
    table, schema = given.table, given.schema
    columns = [it for it in candidates(table, schema) if it != table.match(schema.target)]
    columns = [it for it in columns if holds_labels(table, it, schema) or not table.remarks([it])]
    groups = _by_suffix(columns, schema.classes or schema.targets)
    if groups is None and _are_models(given, columns):
        groups = {name: {"prediction": name} for name in columns}
    if groups is None or len(groups) < 2:
        return None
    shared = {it: it for it in table.names if it == table.match(schema.id)}
    short = [without_affixes(name) for name in groups]
    names = short if all(short) and len(set(short)) == len(short) else list(groups)
    return by_name(
        [
            (name, Source(f"{given.source.name}[{name}]", table.select(shared | own)))
            for name, own in zip(names, groups.values(), strict=True)
        ]
    )


def _by_suffix(columns: list[str], outcomes: list[str]) -> dict[str, dict[str, str]] | None:
    """Each model's columns, if every one is a model's name and then a class or a target."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for column in columns:
        cuts = [(column[: it.start()], column[it.end() :]) for it in re.finditer("[ _.:]+", column)]
        found = [cut for cut in cuts if find_name(cut[1], outcomes) is not None]
        if not found:
            return None
        groups[found[0][0]][found[0][1]] = column
    return groups if all(len(it) == len(outcomes) for it in groups.values()) else None


def _are_models(given: Given, columns: list[str]) -> bool:
    table, schema = given.table, given.schema
    if schema.targets or (not table.match(schema.id) and any(map(is_id_name, columns))):
        return False
    if schema.classes is None:
        return True
    n_classes = len(schema.classes)
    are_named = [find_name(it, schema.classes) for it in without_prefix(columns, schema.classes)]
    is_numbered = without_prefix(columns, numbers := [*map(str, range(len(columns)))]) == numbers
    if len(columns) == n_classes if is_numbered else are_named.count(None) < len(columns) / 2 + 0.5:
        return False
    takes_one_column = n_classes == 2 or schema.grades is not None
    return takes_one_column or all(holds_labels(table, it, schema) for it in columns)
