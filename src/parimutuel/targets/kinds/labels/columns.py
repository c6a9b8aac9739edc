"""One table of the probabilities of several labels."""

from collections import defaultdict

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.tables.labels import without_prefix
from parimutuel.tables.names import find_name
from parimutuel.tables.table import Table
from parimutuel.targets.reading.affixes import pairing_key
from parimutuel.targets.reading.columns import columns_for
from parimutuel.targets.reading.schema import ModelTable, Reading


def read_entrant_labels(table: Table, labels: list[str], columns: list[str]) -> ModelTable:
    """Every column must be for a label. A label with none, or an empty cell, is an abstention."""
    remarks = table.remarks([name for name in columns if find_name(name, labels) is None])
    columns = [name for name in columns if name not in remarks]
    if remarks and all(map(table.is_empty, columns)):
        text = (
            f"the column {remarks[0]!r} holds words, but this contest scores probabilities; "
            f"give the probability of each of {listed(labels)} in a column of that name"
        )
        raise table.fault(text, column=remarks[0])
    places = [find_name(name, labels) for name in without_prefix(columns, labels)]
    values = np.full((len(table), len(labels)), np.nan)
    for name, j in zip(columns, places, strict=True):
        if j is None or places.count(j) > 1:
            text = f"each column must be for another of the labels {listed(labels)}"
            raise table.fault(text, column=name, advice="leave others out with {ignore}")
        values[:, j] = _probabilities(table, name)
    absent = [label for j, label in enumerate(labels) if j not in places]
    if absent:
        table.note(f"no column for {listed(absent)}, on which it abstains.")
    return ModelTable(values, columns, Reading(None, "probabilities"))


def read_model_labels(table: Table, labels: list[str], columns: list[str]) -> ModelTable:
    """A model abstains on a label that it has no column for."""
    by_bare_name = dict(zip(without_prefix(columns, labels), columns, strict=True))
    by_key = defaultdict(list)
    for name in columns:
        by_key[pairing_key(name)].append(name)

    values = np.full((len(table), len(labels)), np.nan)
    used = []
    for j, label in enumerate(labels):
        alike = columns_for(label, by_key[pairing_key(label)])
        if len(alike) > 1:
            raise table.fault(f"the columns {listed(alike)} are all for {label!r}", column=alike[1])
        column = alike[0] if alike else by_bare_name.get(label)
        if column:
            values[:, j] = _probabilities(table, column)
            used.append(column)
    if not used:
        raise table.fault(f"the table has no column for any of {listed(labels)}")

    absent = [label for j, label in enumerate(labels) if np.isnan(values[:, j]).all()]
    if absent:
        table.note(f"no prediction for {listed(absent)}, on which that model abstains.")
    spare = [name for name in columns if name not in used and name not in labels]
    if spare:
        table.note(f"left out {listed(spare)}, which the truth has no label for.")
    return ModelTable(values, used, Reading(None, "probabilities"))


def _probabilities(table: Table, column: str) -> Floats:
    values = table.numbers(column)
    table.refuse((values < 0) | (values > 1), column, "is not a probability")
    return values
