"""Combined forecasts in a hub's own long format."""

from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from parimutuel.core.arrays import Floats, answered
from parimutuel.core.checks import listed
from parimutuel.inputs.hub.config import Hub, Round, Task, as_text
from parimutuel.inputs.hub.config.column_types import schema_of
from parimutuel.inputs.hub.panels import ROUND, TIME, Asked
from parimutuel.inputs.hub.samples import as_lines
from parimutuel.tables.write import Column


def as_submission(
    hub: Hub, rounds: list[Round], questions: list[Asked], forecasts: list[Floats]
) -> list[Column]:
    """The rows of these rounds, with the types that the hub's validation expects of Parquet."""
    names = list(dict.fromkeys(name for round in rounds for name in round.columns))
    parts = []
    n_samples = 0
    for asked, values in zip(questions, forecasts, strict=True):
        target = asked.rounds.target
        parts.append(_long_rows(asked, target.tidy(values), rounds, names, n_samples))
        if target.is_joint:
            n_samples += parts[-1].output_type_id.nunique()
    frame = pd.concat(parts).sort_values(TIME, kind="stable")

    schema = schema_of(hub.config)
    columns = []
    for name in [*names, "output_type", "output_type_id"]:
        cells = frame[name].to_numpy(object)
        text = pa.array(cells, pa.string(), mask=cells == "")
        columns.append(Column(name, text.cast(schema.field(name).type), text.fill_null("NA")))
    values = pa.array(frame.value.to_numpy()).cast(schema.field("value").type)
    return [*columns, Column("value", values)]


def _long_rows(
    asked: Asked, forecasts: Floats, rounds: list[Round], names: list[str], n_samples: int
) -> pd.DataFrame:
    """A row for each number that is forecast in these rounds. `names` are the task columns.

    The ids of its samples follow those of the `n_samples` that other targets have.
    """
    is_written = asked.tasks[ROUND].isin([round.id for round in rounds]).to_numpy()
    rows = np.flatnonzero(is_written & answered(forecasts))
    output = asked.question.output
    lines = as_lines(forecasts[rows], asked.ids, output.sampling, n_samples)
    # Probabilities would no longer sum to 1 if they were moved.
    values = lines.values if asked.rounds.target.is_bounded else output.values.nearest(lines.values)
    tasks = asked.tasks.iloc[rows[lines.forecasts]]
    return tasks.reindex(columns=[*names, TIME], fill_value="").assign(
        output_type=asked.question.output_type,
        output_type_id=np.array(lines.ids, object)[lines.id_of_line],
        value=values,
    )


def find_lacks(round: Round, questions: list[Asked]) -> list[str]:
    """What the hub requires of a submission to this round, and no expert's forecast supplies."""
    lacks = [
        _find_lack(round, task, output_type, questions)
        for task in round.tasks
        for output_type, output in task.outputs.items()
        if output.is_required
    ]
    return list(dict.fromkeys(lack for lack in lacks if lack))


def _find_lack(round: Round, task: Task, output_type: str, questions: list[Asked]) -> str | None:
    answered = [
        asked.tasks[asked.tasks[ROUND] == round.id]
        for asked in questions
        if asked.question.output_type == output_type
    ]
    required = {
        name: list(map(as_text, values))
        for name, values in task.required.items()
        if values and name != round.id_column
    }
    if not required:
        return None if any(map(len, answered)) else f"{output_type} forecasts"

    given = {tuple(row) for tasks in answered for row in tasks.reindex(columns=required).to_numpy()}
    absent = [" / ".join(cells) for cells in product(*required.values()) if cells not in given]
    return f"{output_type} forecasts for {listed(absent, 3)}" if absent else None
