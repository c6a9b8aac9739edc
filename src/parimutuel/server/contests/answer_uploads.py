"""An entrant's file, read as answers to a round's questions."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats, Integers, any_answered
from parimutuel.core.checks import listed, plural
from parimutuel.inputs.ceilings import refuse_above
from parimutuel.inputs.hub.checks import strict, weekly
from parimutuel.inputs.hub.long_answers import is_long, read_long, refuse_other_rounds
from parimutuel.inputs.questions import locate_questions
from parimutuel.server import limits
from parimutuel.server.contests import ceilings
from parimutuel.server.contests.uploads import Upload, notes_on, opened_upload, read_past_faults
from parimutuel.server.models import Contest, Round
from parimutuel.server.refusal import Refusal
from parimutuel.tables.table import Table
from parimutuel.targets.reading.schema import Schema

_BYTES_A_CELL = 300  # Room for a cell of a workbook, unpacked.
_LEAST_BYTES = 10 * 10**6  # Room for any file of a small round.


class Answers(NamedTuple):
    """`rows` holds the positions of the questions that are answered."""

    rows: Integers
    values: Floats
    notes: list[str]


def read_answer_upload(round: Round, upload: Upload) -> Answers:
    """The result depends on the file and the round alone."""
    contest = round.contest
    terms = contest.hub_terms
    questions = round.read_questions()
    columns = contest.id_columns + contest.target.columns
    most_bytes = _most_bytes(contest, n_cells=len(questions) * len(columns))

    with opened_upload(upload, contest.id_columns, most_bytes) as table:
        if terms and is_long(table, columns):
            if contest.hub_id and contest.terms_in_hub:
                _check_for_hub(round, table)
            answers = read_long_answers(round, questions, table)
        else:
            rows, values = read_past_faults(table, partial(_read_wide, contest, questions))
            answers = _as_answers(rows, values, notes_on(table))
    answers.notes.extend(note_abstentions({round: answers}))
    return answers


def note_abstentions(answers: Mapping[Round, Answers]) -> list[str]:
    """For one file, in all the contests that it answers. They are named if it could be several."""
    counts = {round: len(own.rows) for round, own in answers.items() if len(own.rows)}
    n_asked = sum(round.n_questions for round in counts)
    n_abstentions = n_asked - sum(counts.values())
    if not n_abstentions:
        return []
    is_for_several = len(answers) > 1
    among = " in the contests that it answers" if is_for_several else ""
    notes = [f"It abstains on {n_abstentions:,} of {plural(n_asked, 'question')}{among}."]

    short: defaultdict[float, list[str]] = defaultdict(list)  # Names, by the share needed.
    for round, n_answered in counts.items():
        contest = round.contest
        if n_answered < contest.least_coverage * round.n_questions:
            short[contest.least_coverage].append(contest.name)
    for share, names in short.items():
        where = f" in {listed(names)}" if is_for_several else ""
        notes.append(f"To be ranked{where}, answer {share:.0%} of the scored questions.")
    return notes


def read_long_answers(round: Round, questions: pa.Table, table: Table) -> Answers:
    """From a hubverse file, or from those of its rows that are for this round's contest."""
    contest = round.contest
    highest = ceilings.for_questions(contest, questions)
    terms = contest.hub_terms
    rows, values = read_long(table, questions, round.name, terms, limits.LARGEST_NUMBER, highest)
    return _as_answers(rows, values, notes_on(table))


def no_answers(round: Round) -> Answers:
    return Answers(np.empty(0, np.intp), np.empty((0, len(round.contest.target.columns))), [])


def _check_for_hub(round: Round, table: Table) -> None:
    """What the contest's own terms do not cover: the rows that it passes over, and samples' ids.

    A row with a misspelt target would otherwise be passed over too.
    """
    contest = round.contest
    terms = contest.hub_terms
    refuse_other_rounds(table, round.name, terms)
    config = contest.hub.read_config()
    is_covered = weekly.rows_about(table, terms) & (terms.samples is None)
    if is_covered.all():
        return
    if config:
        strict.check_part(config, round.name, table.part(~is_covered))
    else:
        weekly.check_by_terms(table.part(~is_covered), contest.hub.contest_terms())


def _as_answers(rows: Integers, values: Floats, notes: list[str]) -> Answers:
    is_answered = any_answered(values)
    if not is_answered.any():
        raise Refusal(422, "The file holds no prediction: every row is empty.", "file")
    return Answers(rows[is_answered], values[is_answered], notes)


def _most_bytes(contest: Contest, n_cells: int) -> int:
    """How large a file may be, once unpacked."""
    if contest.hub_id:  # A hub's file also holds other targets, and samples.
        return limits.EXPANDED_BYTES
    needed = max(_LEAST_BYTES, _BYTES_A_CELL * n_cells)
    return min(needed, limits.EXPANDED_BYTES)


def _read_wide(contest: Contest, questions: pa.Table, table: Table) -> tuple[Integers, Floats]:
    """From a table laid out as the template is, with a row for each question."""
    ids = [table.find(name) for name in contest.id_columns]
    rows = locate_questions(table, questions)
    takes_labels = contest.metric.takes_decisions
    schema = Schema(contest.target, ids[0], ignored=ids[1:], takes_labels=takes_labels)
    entry = contest.target.read_entry(table, schema)
    values = entry.values.reshape(len(table), -1)
    limits.refuse_large_numbers(table, entry.columns, values)
    if terms := contest.hub_terms:
        allowed = terms.values
        amounts = contest.target.amounts(values)
        is_outside = (amounts < allowed.low) | (amounts > allowed.high)
        reason = f"has a prediction outside {allowed.low:g} to {allowed.high:g}"
        table.refuse(np.asarray(is_outside.any(axis=1)), ids[0], reason)
        if sampling := terms.samples:
            counts = (~np.isnan(amounts)).sum(axis=1)
            reason = f"has fewer than {sampling.least:,} samples"
            table.refuse((counts > 0) & (counts < sampling.least), ids[0], reason)
    by_question = ceilings.for_questions(contest, questions)
    if by_question is not None:
        by_cell = np.full(values.shape, np.inf)
        contest.target.amounts(by_cell)[:] = by_question[rows, None]
        for name, numbers, highest in zip(entry.columns, values.T, by_cell.T, strict=True):
            refuse_above(table, name, numbers, highest)
    return rows, values
