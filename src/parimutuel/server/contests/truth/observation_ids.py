"""Whether the id columns of a file of observations leave any doubt about its questions."""

import pandas as pd

from parimutuel.core.checks import listed
from parimutuel.core.errors import raise_together
from parimutuel.inputs.hub.truth import may_share_truth
from parimutuel.server.contests.truth.dated_questions import ROUND, DatedQuestions
from parimutuel.tables.table import Table


def completed_ids(asked: DatedQuestions, ids: pd.DataFrame, table: Table) -> pd.DataFrame:
    """The table's ids, with any that every question shares. Refuses those that leave a doubt."""
    given = list(ids)
    _require_date(asked, given, table)
    shared = {}
    lacking = []
    for name in asked.contest.id_columns:
        if name in given or _only_says_when_asked(asked, name, given):
            continue
        cells = asked.frame[name].unique()
        if len(cells) == 1:  # So that it reaches no other series that a later round adds.
            shared[name] = cells[0]
        else:
            lacking.append(name)
    text = "the table has no column {!r}, so a row could be for several different questions"
    raise_together(table.fault(text.format(name), column=name) for name in lacking)
    return ids.assign(**shared)


def _require_date(asked: DatedQuestions, given: list[str], table: Table) -> None:
    is_undated_target = asked.contest.imported_terms and not asked.date_column
    if is_undated_target or _dates_among(asked, given):
        return
    if asked.date_column:
        name = asked.date_column.strip()
        text = f"the table has no column {name!r}, for the date that was observed"
        raise table.fault(text, column=name)
    text = "none of the contest's id columns is known to hold the date that is forecast"
    if asked.dated_columns:
        text += f", and the table has no column {listed(asked.dated_columns)}"
    advice = "under Settings, say which of the id columns are the date and the horizon"
    raise table.fault(text, advice=advice)


def _dates_among(asked: DatedQuestions, names: list[str]) -> list[str]:
    return [name for name in names if name == asked.date_column or name in asked.dated_columns]


def _only_says_when_asked(asked: DatedQuestions, name: str, given: list[str]) -> bool:
    """As a horizon does. Questions that differ in such a column alone have one truth."""
    follows_from_given = not asked.varies(name, [ROUND, *given])
    if name == asked.contest.time_columns.horizon:
        return asked.date_column in given or follows_from_given
    is_scenario = may_share_truth(name) and name != asked.date_column
    if asked.contest.imported_terms and is_scenario:
        return True
    if name in asked.dated_columns or may_share_truth(name):
        return follows_from_given
    counts_steps = pd.to_numeric(asked.frame[name], errors="coerce").notna().all()
    follows_from_date = not asked.varies(name, [ROUND, *_dates_among(asked, given)])
    return bool(counts_steps and asked.varies(name, [ROUND]) and follows_from_date)
