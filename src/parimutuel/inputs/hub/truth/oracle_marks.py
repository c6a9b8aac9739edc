"""An oracle's rows of 0 and 1, one for each category or threshold, as one truth for each task."""

import numpy as np
import pandas as pd

from parimutuel.core.arrays import Floats, Mask
from parimutuel.inputs.hub.submissions import Question, find_id
from parimutuel.targets.output_type import OUTPUT_TYPES
from parimutuel.targets.target import Target


def are_marks(frame: pd.DataFrame, question: Question) -> Mask:
    """The rows that mark this question's own categories or thresholds."""
    if not question.rules.is_marked or "output_type_id" not in frame:
        return np.zeros(len(frame), bool)
    if "output_type" in frame:
        return np.asarray(frame.output_type == question.output_type)
    return np.asarray(frame.output_type_id.notna() & (frame.output_type_id != ""))


def are_numbers(frame: pd.DataFrame) -> Mask:
    """The rows that hold an observation itself."""
    if "output_type" not in frame:
        return np.ones(len(frame), bool)
    marked = [name for name, rules in OUTPUT_TYPES.items() if rules.is_marked]
    return np.asarray(~frame.output_type.isin(marked))


def marked_truths(marks: pd.DataFrame, question: Question, value: str) -> pd.DataFrame:
    """`value` names the column of the marks, and then of the truths."""
    ids = question.output.ids
    texts = marks.output_type_id.astype(str)
    places = texts.map({text: find_id(text, ids) for text in texts.unique()}).to_numpy(int)
    is_hit = (marks[value] == 1).to_numpy() & (places >= 0)
    if question.rules.is_cumulative:
        passes_all = (marks[value] == 0).to_numpy() & (places == len(ids) - 1)
        found = marks.assign(**{value: places + passes_all})[is_hit | passes_all]
        tasks = [name for name in found if name not in {value, "output_type_id"}]
        found = found.sort_values(value, kind="stable")
        found = found.drop_duplicates(tasks) if tasks else found.head(1)
    else:
        found = marks.assign(**{value: places})[is_hit]
    return found.assign(**{value: question.rules.truths_at(ids, found[value].to_numpy(np.intp))})


def as_observed(target: Target, marked: Floats, numbers: Floats) -> Floats:
    """Each observed number, if it is between the same thresholds as the truth that was marked."""
    agrees = (target.certain(numbers) == target.certain(marked)).all(axis=1)
    return np.where(agrees & ~np.isnan(numbers), numbers, marked)
