"""A round's questions as rows of a page, and the search for them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Integers
from parimutuel.server.contests.id_names import name_of, read_names
from parimutuel.server.contests.truth import truths
from parimutuel.server.dashboard.published import read_answers, read_market
from parimutuel.server.memory import remembered
from parimutuel.server.models import Contest, Entrant, Round
from parimutuel.server.people.access import Scope
from parimutuel.server.scoring.stored_rounds import StoredRound
from parimutuel.targets.display import Shown

_MOST_WORDS = 10


class IdCell(NamedTuple):
    column: str
    cell: str
    name: str  # Empty if it has none.


class QuestionRow(NamedTuple):
    ids: list[IdCell]
    market: Shown | None
    n_entrants: int  # That the market's prediction was made from.
    own: Shown | None  # The prediction of the entrant that was asked about.
    truth: str


def question_rows(
    scope: Scope, round: Round, questions: Integers, entrant: Entrant | None = None
) -> list[QuestionRow]:
    """With what the caller may see of the predictions and the truth."""
    contest = scope.contest
    names = read_names(contest)
    market = read_market(round) if round.published else None
    own = read_answers(round, [entrant.pk], questions)[:, 0] if entrant else None
    known = visible_truth(scope, round)
    rows = []
    every_ids = StoredRound(round).read_questions().take(questions).to_pylist()
    for place, (question, ids) in enumerate(zip(questions, every_ids, strict=True)):
        cells = []
        for column, cell in ids.items():
            name = name_of(names, [column], [cell])
            cells.append(IdCell(column, cell, "" if name == cell else name))
        rows.append(
            QuestionRow(
                ids=cells,
                market=_show(contest, market.predictions[question]) if market else None,
                n_entrants=int(market.n_entrants[question]) if market else 0,
                own=None if own is None else _show(contest, own[place]),
                truth=known.as_text(contest.target, question) if known else "",
            )
        )
    return rows


def visible_truth(scope: Scope, round: Round) -> truths.Known | None:
    sha256 = round.truths.values_list("arrays", flat=True).last()
    if not sha256 or not scope.may_read_truth(round):
        return None
    return remembered(("known", sha256), lambda: truths.Known.stored_in(sha256))


def _show(contest: Contest, prediction: Floats) -> Shown | None:
    if np.isnan(prediction).all():
        return None
    # A choice under a metric such as F1 is no claim of certainty.
    if contest.metric.decider and np.isin(prediction, (0, 1)).all():
        return contest.target.show_choice(prediction)
    return contest.target.show(prediction)


def search(round: Round, text: str) -> Integers:
    """The questions that have each word in some id, or in its name."""
    questions = StoredRound(round).read_questions()
    names = read_names(round.contest)
    is_found = np.ones(len(questions), bool)
    for word in text.lower().split()[:_MOST_WORDS]:
        has_word = np.zeros(len(questions), bool)
        for column, cells in zip(questions.column_names, questions.columns, strict=True):
            named = [cell for cell, name in names.get(column, {}).items() if word in name.lower()]
            has_word |= np.asarray(pc.match_substring(pc.utf8_lower(cells), word))
            has_word |= np.asarray(pc.is_in(cells, pa.array(named, cells.type)))
        is_found &= has_word
    return np.flatnonzero(is_found)
