"""One table of every model's rows, with a column called `model` that says whose each is."""

import numpy as np

from parimutuel.inputs.blend.layouts import Given
from parimutuel.tables.names import read_names
from parimutuel.tables.source import Source


def split(given: Given) -> dict[str, Source] | None:
    if not given.is_alone:
        return None
    table = given.table
    column = table.match("model")
    if column is None or column in given.schema.ignored or not table.match(given.schema.id):
        return None
    if not table.is_mostly_words(column) or len(table.cells(column).unique()) < 2:
        return None

    models, model_of_row = read_names(table, column)
    other_columns = {name: name for name in table.names if name != column}
    found = {}
    for k, model in enumerate(models):
        part = table.select(other_columns)
        part.keep(np.flatnonzero(model_of_row == k))
        found[model] = Source(f"{given.source.name}[{model}]", part)
    return found
