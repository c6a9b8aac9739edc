"""Refusing a hub's folder whose truth is plainly in other units than its forecasts."""

import numpy as np
import pandas as pd

from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.folder import Contents, is_sole_target
from parimutuel.inputs.hub.panels import ROUND, gather
from parimutuel.inputs.hub.submissions import Question
from parimutuel.inputs.hub.truth import DATE, match_truth
from parimutuel.inputs.hub.truth.target_dates import find_time_unit
from parimutuel.inputs.hub.truth.units import describe_other_units

_MOST_ROUNDS = 8  # Spread over the season. More would only take longer.


def refuse_other_units(contents: Contents, questions: list[Question]) -> None:
    answered = contents.questions
    for question in questions:
        if question not in answered or not question.rules.is_in_units:
            continue
        if evidence := _find_evidence(contents, question, is_sole_target(question, answered)):
            text = (
                f"the truth of {question.target!r} is in other units than its forecasts: {evidence}"
            )
            advice = "name a table in the forecasts' units with {truth}"
            raise InputError(text, source=str(contents.hub.folder), advice=advice)


def _find_evidence(contents: Contents, question: Question, is_sole: bool) -> str | None:
    entries = [entry for entry in contents.entries if question in entry.submission.answers]
    rounds = sorted({entry.round for entry in entries}, key=lambda round: round.date)
    sample = set(rounds[:: int(np.ceil(len(rounds) / _MOST_ROUNDS))])
    entries = [entry for entry in entries if entry.round in sample]
    lines, values, keys, _ = gather(contents.hub, question, entries, find_time_unit(contents.truth))
    task_of_line = lines.groupby([ROUND, DATE, *keys], dropna=False, sort=False).ngroup().to_numpy()
    _, first_lines = np.unique(task_of_line, return_index=True)
    tasks = lines.iloc[first_lines].reset_index(drop=True)
    y, _, _ = match_truth(contents.truth, question, tasks, keys, is_sole)
    medians = pd.DataFrame(values).groupby(task_of_line).median().to_numpy()
    return describe_other_units(y, medians, question.output.values)
