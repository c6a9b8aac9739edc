"""What a team's file must hold, by the values that `tasks.json` lists as required.

They are required together with whatever else is given. If a hub requires the horizons 1 and 2, and
no place, then a team may choose its places, and must give both horizons for each.
"""

from collections.abc import Iterator, Sequence

import pandas as pd

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.config import Hub, Round, Task, as_text
from parimutuel.inputs.hub.submissions import find_id
from parimutuel.tables.table import Table

_TYPE = "output_type"
_ID = "output_type_id"


def find_lacking(
    table: Table, hub: Hub, round: Round, task: Task, rows: pd.DataFrame
) -> Iterator[InputError]:
    """`rows` holds the cells of the table's rows for this task, and is indexed by position."""
    columns = free_columns(hub, round, task)
    required = {name: list(map(as_text, task.required.get(name, []))) for name in columns}
    required[_TYPE] = [kind for kind, output in task.outputs.items() if output.is_required]
    if rows.empty:
        if _is_required(hub, task, required):
            yield _lacking_task(table, hub, required)
        return

    forecasts = rows[list(required)].drop_duplicates()
    for name, cells in required.items():
        others = [other for other in required if other != name]
        for row, lacking in _lacking(forecasts, others, name, cells):
            beside = _describe(forecasts.loc[row, others])
            text = f"the hub requires the {name} {listed(lacking)} too{beside}"
            yield table.fault(text, row, column=table.find(name))
    for kind, own in rows.groupby(_TYPE):
        yield from _lacking_ids(table, task, str(kind), own, columns)


def free_columns(hub: Hub, round: Round, task: Task) -> list[str]:
    """Those that a team chooses, and that follow neither from the round nor from other columns."""
    given = {round.id_column, *round.derived_columns}
    if task.allowed.get(hub.horizon):
        given.add(hub.target_date)
    in_use = [name for name in round.columns if task.allowed.get(name) or not hub.values[name]]
    return [name for name in in_use if name not in given]


def _is_required(hub: Hub, task: Task, required: dict[str, list[str]]) -> bool:
    """Whether every file must answer the task: its target is required, or all of its columns."""
    targets = [name for name in hub.target_columns if task.allowed.get(name)]
    deciding = [*targets, _TYPE] if targets else list(required)
    return all(required.get(name) for name in deciding)


def _lacking_task(table: Table, hub: Hub, required: dict[str, list[str]]) -> InputError:
    wanted = [f"{name} {listed(cells)}" for name, cells in required.items() if cells]
    column = next((name for name in hub.target_columns if name in required), _TYPE)
    text = f"the hub requires forecasts with {'; '.join(wanted)}, and the file has none"
    return table.fault(text, column=table.find(column))


def _lacking_ids(
    table: Table, task: Task, kind: str, rows: pd.DataFrame, columns: list[str]
) -> Iterator[InputError]:
    output = task.outputs[kind]
    required = [part for part in output.ids if part in output.required_ids]
    if output.sampling or not required:  # A team chooses its samples' ids.
        return
    spellings = {text: output.ids[find_id(text, output.ids)] for text in rows[_ID].unique()}
    rows = rows.assign(**{_ID: rows[_ID].map(spellings)})
    for row, lacking in _lacking(rows, columns, _ID, required):
        text = f"this forecast lacks the {_ID} {listed(lacking)}, which the hub requires"
        yield table.fault(text, row, column=table.find(_ID))


def _lacking(
    rows: pd.DataFrame, keys: list[str], name: str, required: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    """The first row of each group that lacks required cells in the column `name`, and those."""
    groups = number_groups(rows, keys)
    n_given = rows[name].where(rows[name].isin(required)).groupby(groups).nunique()
    for group in n_given.index[n_given < len(set(required))]:
        given = rows[name][groups == group]
        yield int(given.index[0]), [cell for cell in required if cell not in set(given)]


def number_groups(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    """A number for each combination of these columns' cells."""
    return rows.groupby(columns, sort=False).ngroup() if columns else pd.Series(0, rows.index)


def _describe(cells: pd.Series) -> str:
    named = ", ".join(f"{name} {cell!r}" for name, cell in cells.items())
    return f", for {named}" if named else ""
