"""Combined forecasts in a hub's own long format."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.inputs.hub.config import Hub, Round, as_text
from parimutuel.inputs.hub.panels import ROUND, TIME, Asked
from parimutuel.inputs.hub.submissions import Question
from parimutuel.tables.write import Column

_ID_TYPES = {"character": pa.string(), "double": pa.float64(), "integer": pa.int32()}
_ID_TYPES |= {"logical": pa.bool_(), "Date": pa.date32()}


def as_submission(
    hub: Hub, rounds: list[Round], questions: list[Asked], forecasts: list[Floats]
) -> list[Column]:
    """The rows of these rounds, with the types that the hub's validation expects of Parquet."""
    names, parts = list(dict.fromkeys(name for it in rounds for name in it.columns)), []
    for asked, values in zip(questions, forecasts, strict=True):
        rows = np.flatnonzero(asked.tasks[ROUND].isin([it.id for it in rounds]))
        part = asked.tasks.iloc[rows.repeat(len(asked.ids))]
        parts.append(
            part.reindex(columns=[*names, TIME], fill_value="").assign(
                output_type=asked.question.output_type,
                output_type_id=np.tile(np.array(asked.ids, object), len(rows)),
                value=_allowed(values[rows], asked.question).ravel(),
            )
        )
    frame = pd.concat(parts).sort_values(TIME, kind="stable")
    types = {name: _column_type(hub, name) for name in names}
    types |= {"output_type": pa.string(), "output_type_id": _id_type(hub)}
    columns = []
    for name, kind in types.items():
        cells = frame[name].to_numpy(object)
        text = pa.array(cells, pa.string(), mask=cells == "")
        columns.append(Column(name, text.cast(kind), text.fill_null("NA")))
    values = pa.array(frame.value.to_numpy())
    is_whole = all(it.values.is_whole for task in hub.tasks for it in task.outputs.values())
    return [*columns, Column("value", values.cast(pa.int32()) if is_whole else values)]


def _allowed(values: Floats, question: Question) -> Floats:
    if question.output_type == "pmf":
        return values / values.sum(axis=1, keepdims=True)
    return question.output.values.nearest(values)


def _column_type(hub: Hub, name: str) -> Any:
    kinds = {type(it) for it in hub.values[name].values()} - {type(None)}
    if name in hub.date_columns and kinds:
        return pa.date32()
    if kinds and kinds <= {int, float}:
        return pa.int32() if kinds == {int} else pa.float64()
    return pa.string()


def _id_type(hub: Hub) -> Any:
    """As the hub fixes it; else a number, unless one of its output types has other ids."""
    outputs = [it for task in hub.tasks for it in task.outputs.values()]
    is_text = any(it.has_text_ids for it in outputs)
    return _ID_TYPES.get(hub.id_type, pa.string() if is_text else pa.float64())


def find_lacks(round: Round, questions: list[Asked]) -> list[str]:
    """What the hub requires of a submission to this round, and no expert's forecast supplies."""
    lacks = []
    for task in round.tasks:
        required = {name: list(map(as_text, it)) for name, it in task.required.items() if it}
        required.pop(round.id_column or "", None)
        for kind, output in task.outputs.items():
            if not output.is_required:
                continue
            frames = [
                it.tasks[it.tasks[ROUND] == round.id]
                for it in questions
                if it.question.output_type == kind
            ]
            given = {tuple(row) for it in frames for row in it.reindex(columns=required).to_numpy()}
            absent = [it for it in product(*required.values()) if it not in given]
            if absent and (required or not any(map(len, frames))):
                where = f" for {listed([' / '.join(it) for it in absent], 3)}" * bool(required)
                lacks.append(f"{kind} forecasts{where}")
    return list(dict.fromkeys(lacks))
