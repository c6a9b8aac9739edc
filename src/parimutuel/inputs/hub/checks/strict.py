"""A team's file held to `tasks.json`, as the hub's own checks would hold it.

What `RoundReader` leaves out of a folder's file is refused here. So is a file that lacks what the
hub requires, which in a folder costs only that team.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pandas as pd

from parimutuel.core.checks import listed
from parimutuel.core.errors import MOST_FAULTS, InputError, raise_together
from parimutuel.inputs.hub.checks.requirements import find_lacking, free_columns
from parimutuel.inputs.hub.checks.sample_rules import find_bad_grouping, find_bad_ids
from parimutuel.inputs.hub.config import Hub, Round, Task
from parimutuel.inputs.hub.submissions import Flaw, RoundReader, encode
from parimutuel.inputs.hub.terms import LONG_COLUMNS
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.table import Table

_SUM_SLACK = 1e-5  # Enough for probabilities that are written with six decimals.


def check_file(hub: Hub, round_name: str, table: Table) -> None:
    """For all that a team sends to a round."""
    round = _find_round(hub, round_name, table)
    _refuse_other_columns(round, table)
    rows_by_task = _check_rows(hub, round, table)
    faults = []
    for task, rows in rows_by_task.items():
        faults.append(_fractions(table, task, rows))
        faults.append(_inexact_sums(table, round, rows))
        faults.append(find_lacking(table, hub, round, task, rows))
    _refuse_all(faults)


def check_part(hub: Hub, round_name: str, table: Table) -> None:
    """For some of a file's rows, which need not be all that the hub requires."""
    _check_rows(hub, _find_round(hub, round_name, table), table)


def _find_round(hub: Hub, name: str, table: Table) -> Round:
    """One that was opened by hand has the last round's tasks, with any dates."""
    if name in hub.rounds:
        return hub.rounds[name]
    last = list(hub.rounds.values())[-1]
    moving = [column for column in last.columns if column in {*hub.date_columns, last.id_column}]
    cells = {column: list(encode(table, column)[0]) for column in moving}

    def moved(task: Task) -> Task:
        own = {column: cells[column] for column in moving if task.allowed.get(column)}
        required = {name: values for name, values in task.required.items() if name not in own}
        return replace(task, allowed=task.allowed | own, required=required)

    return replace(last, id=name, tasks=list(map(moved, last.tasks)))


def _refuse_other_columns(round: Round, table: Table) -> None:
    expected = [*round.columns, *LONG_COLUMNS]
    found = {name: table.match(name) for name in expected}
    faults = [
        table.fault(f"the file has no column {name!r}, which the hub requires", column=name)
        for name in expected
        if found[name] is None
    ]
    faults += [
        table.fault(f"the hub takes no column {name!r}, only {listed(expected, 20)}", column=name)
        for name in table.names
        if name not in found.values()
    ]
    raise_together(faults)


def _check_rows(hub: Hub, round: Round, table: Table) -> dict[Task, pd.DataFrame]:
    """Returns the cells of each task's rows, indexed by their positions in the table."""
    reader = RoundReader(hub, round, ReadOptions())
    _, flaws = reader.read_answers(table)
    faults = [_as_errors(table, flaw) for flaw in flaws]
    later_faults = []  # A faulty row would cause these too.
    rows_by_task = _split_by_task(reader, round, table)
    for task, rows in rows_by_task.items():
        for kind, own in rows.groupby("output_type"):
            if sampling := task.outputs[kind].sampling:
                columns = free_columns(hub, round, task)
                faults.append(find_bad_ids(table, sampling, own))
                later_faults.append(find_bad_grouping(table, sampling, own, columns))
    _refuse_all(faults)
    _refuse_all(later_faults)
    return rows_by_task


def _as_errors(table: Table, flaw: Flaw) -> Iterator[InputError]:
    for row in flaw.rows:
        column, reason = flaw.explain(row)
        text = f"in this forecast {reason}" if flaw.unit == "forecast" else reason
        yield table.fault(text, row, column=table.find(column))


def _split_by_task(reader: RoundReader, round: Round, table: Table) -> dict[Task, pd.DataFrame]:
    forecasts, forecast_of_row = reader.read_tasks(table)
    ids, id_of_row = encode(table, "output_type_id")
    rows = pd.DataFrame(forecasts[forecast_of_row], columns=[*round.columns, "output_type"])
    rows = rows.assign(output_type_id=ids[id_of_row], value=table.numbers("value"))
    tasks = [
        reader.find_task(dict(zip(round.columns, cells, strict=True)), kind)
        for *cells, kind in forecasts.tolist()
    ]
    return {
        task: rows[np.array([own is task for own in tasks])[forecast_of_row]]
        for task in round.tasks
    }


def _fractions(table: Table, task: Task, rows: pd.DataFrame) -> Iterator[InputError]:
    whole = [kind for kind, output in task.outputs.items() if output.values.is_whole]
    for row in rows.index[rows["output_type"].isin(whole) & (rows["value"] % 1 != 0)]:
        text = f"{table.quote(row, 'value')} is not an integer, which the hub requires here"
        yield table.fault(text, row, column=table.find("value"))


def _inexact_sums(table: Table, round: Round, rows: pd.DataFrame) -> Iterator[InputError]:
    """Elsewhere, probabilities that nearly sum to 1 are scaled. A hub forgives no such thing."""
    pmf = rows[rows["output_type"] == "pmf"]
    sums = pmf.groupby(round.columns)["value"].transform("sum")[~pmf.duplicated(round.columns)]
    for row, total in sums[(sums - 1).abs() > _SUM_SLACK].items():
        text = f"this forecast's probabilities sum to {total:.6g}, and must sum to 1"
        yield table.fault(text, row, column=table.find("value"))


def _refuse_all(groups: Iterable[Iterable[InputError]]) -> None:
    """The first faults of all the groups, in the order of their lines."""
    faults = chain.from_iterable(islice(group, MOST_FAULTS + 1) for group in groups)
    raise_together(sorted(faults, key=lambda fault: fault.line or 0))
