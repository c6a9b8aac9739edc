"""Every scored question of a contest, with the loss of each entrant and baseline on it."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.evaluation.breakdown import QuestionScores, has_log_scale, score_questions
from parimutuel.server.contests.truth import truths
from parimutuel.server.dashboard.prepared import Recipe
from parimutuel.server.memory import remembered
from parimutuel.server.models import Contest, Round, Truth
from parimutuel.server.refusal import Refusal
from parimutuel.server.scoring.already_out import already_out
from parimutuel.server.scoring.standings import StandingsData
from parimutuel.server.scoring.stored_rounds import StoredRound
from parimutuel.server.scoring.tallies import BASELINES, private_rows, read_baselines, row_metric
from parimutuel.workflows.contest.closed_rounds import Entries

# In losses: questions times entrants.
MOST_PREPARED = 2_000_000  # Of a larger contest, a page scores only what it shows.
MOST_AT_ONCE = 10_000_000
_NUMBERS_A_STEP = 200_000  # Few enough for the processor's cache.


class ScoreTable(NamedTuple):
    """The arrays have a row for each question. Its methods are the entrants, then the baselines."""

    entrants: list[int]
    rounds: list[str]
    round: Integers
    question: Integers  # Its position in its round.
    id_values: list[list[str]]  # For each id column, in order.
    ids: Integers  # (questions, id columns): positions among those.
    is_provisional: Mask
    has_log_scale: bool
    loss: Floats
    spread: Floats
    lean: NDArray[np.int8]
    is_covered: Mask

    @property
    def scores(self) -> QuestionScores:
        return QuestionScores(self.loss, self.spread, self.lean, self.is_covered)

    def place_of(self, baseline: str) -> int:
        return len(self.entrants) + BASELINES.index(baseline)


def scored_entrants(data: StandingsData) -> list[int]:
    return sorted(row["id"] for row in data["entrants"] if row["score"] is not None)


def is_small(contest: Contest, data: StandingsData) -> bool:
    n_losses = data["n_questions"] * np.prod(contest.target.truth_shape)
    return bool(n_losses * (len(scored_entrants(data)) + len(BASELINES)) <= MOST_PREPARED)


def read_table(
    contest: Contest, data: StandingsData, entrants: list[int], rounds: list[str], *, in_logs: bool
) -> ScoreTable:
    """It has at least these entrants and rounds, and is as current as the standings in `data`."""
    if is_small(contest, data):
        return whole(contest, data, in_logs=in_logs).read()
    _require_room(contest, rounds, len(entrants))
    return _recipe(contest, data, entrants, rounds, in_logs=in_logs).read()


def whole(contest: Contest, data: StandingsData, *, in_logs: bool) -> Recipe[ScoreTable]:
    return _recipe(contest, data, scored_entrants(data), data["rounds"], in_logs=in_logs)


def _recipe(
    contest: Contest, data: StandingsData, entrants: list[int], rounds: list[str], *, in_logs: bool
) -> Recipe[ScoreTable]:
    truth_of = dict(zip(data["rounds"], data["truths"], strict=True))
    make = partial(_make, contest, entrants, [truth_of[name] for name in rounds], in_logs=in_logs)
    name = "log scores" if in_logs else "scores"
    return Recipe(contest, name, (data["inputs"], entrants, rounds), ScoreTable, make)


def _make(
    contest: Contest, entrants: list[int], truth_keys: list[int], *, in_logs: bool
) -> ScoreTable:
    versions = Truth.objects.in_bulk(truth_keys)
    by_key = contest.rounds.in_bulk([truth.round_id for truth in versions.values()])
    scored = [(by_key[versions[key].round_id], versions[key]) for key in truth_keys]
    rounds = [round for round, _ in scored]
    left_out = already_out(contest, rounds)

    positions = []
    ids = []
    is_provisional = []
    every_y = []
    parts = []
    for round, truth in scored:
        known = truths.read_known(truth)
        rows = private_rows(known)
        rows = rows[~left_out[round.name][rows]]
        positions.append(rows)
        ids.append(StoredRound(round).read_questions().take(rows))
        is_provisional.append(known.status[rows] == truths.PROVISIONAL)
        every_y.append(known.y[rows])
    may_take_logs = has_log_scale(contest.target, row_metric(contest), np.concatenate(every_y))
    if in_logs and not may_take_logs:
        text = "The log scale is for amounts that are never negative, under a score that suits it."
        raise Refusal(422, text, "scale")
    for round, rows, y in zip(rounds, positions, every_y, strict=True):
        parts.append(_score_round(round, entrants, rows, y, in_logs=in_logs))

    coded = [_as_codes(cells) for cells in pa.concat_tables(ids).columns]
    return ScoreTable(
        entrants,
        [round.name for round in rounds],
        np.repeat(np.arange(len(rounds)), list(map(len, positions))),
        np.concatenate(positions),
        [values for _, values in coded],
        np.column_stack([codes for codes, _ in coded]),
        np.concatenate(is_provisional),
        may_take_logs,
        *_joined(parts),
    )


def _require_room(contest: Contest, rounds: list[str], n_entrants: int) -> None:
    n_questions = sum(contest.rounds.filter(name__in=rounds).values_list("n_questions", flat=True))
    n_losses = n_questions * (n_entrants + len(BASELINES)) * np.prod(contest.target.truth_shape)
    if n_losses > MOST_AT_ONCE:
        text = (
            f"Scores are given in detail for up to {MOST_AT_ONCE:,} answers at a time, and these "
            f"rounds could have {n_losses:,.0f}. Choose fewer rounds."
        )
        raise Refusal(413, text, "from")


def _score_round(
    round: Round, entrants: list[int], rows: Integers, y: Floats, *, in_logs: bool
) -> QuestionScores:
    contest = round.contest
    stored = StoredRound(round)

    def score() -> QuestionScores:
        entries = Entries(stored, entrants, contest.target)
        baselines = read_baselines(contest, round)
        score_some = partial(score_questions, contest.target, row_metric(contest), in_logs=in_logs)
        parts: list[QuestionScores] = []
        truths = np.full((round.n_questions, *y.shape[1:]), np.nan)
        truths[rows] = y
        for part, given in entries.in_parts(rows):
            predictions = np.concatenate([given, baselines[part]], axis=1)
            n_steps = min(len(part), 1 + predictions.size // _NUMBERS_A_STEP)
            steps = np.array_split(predictions, n_steps), np.array_split(truths[part], n_steps)
            parts += map(score_some, *steps)
        return _joined(parts)

    answers = tuple(map(stored.counted.get, entrants))
    given = round.combined_id, answers, hash(rows.tobytes()), hash(y.tobytes())
    return remembered((round.pk, round.published, in_logs, *given), score)


def _joined(parts: list[QuestionScores]) -> QuestionScores:
    return QuestionScores._make(map(np.concatenate, zip(*parts, strict=True)))


def _as_codes(cells: pa.ChunkedArray) -> tuple[Integers, list[str]]:
    """Numbers are put in their own order, so that 10 follows 9."""
    codes, values = pd.factorize(cells.to_pandas(), sort=True)
    order = np.argsort(pd.to_numeric(values, errors="coerce"), kind="stable")
    return np.argsort(order)[codes], values[order].tolist()
