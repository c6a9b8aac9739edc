"""One table of every model's rows, with a column called `model` that says whose each is."""

import numpy as np

from parimutuel.inputs.blend.layouts import Given
from parimutuel.inputs.names import read_names
from parimutuel.tables.source import Source


def split(given: Given) -> dict[str, Source] | None:
    column = given.table.match("model") if given.is_alone else None
    if column is None or column in given.schema.ignored or not given.table.match(given.schema.id):
        return None
    table = given.table
    if not table.is_mostly_words(column) or len(table.cells(column).unique()) < 2:
        return None
    names, whose = read_names(table, column)
    found = {}
    for k, name in enumerate(names):
        part = table.select({it: it for it in table.names if it != column})
        part.keep(np.flatnonzero(whose == k))
        found[name] = Source(f"{given.source.name}[{name}]", part)
    return found
