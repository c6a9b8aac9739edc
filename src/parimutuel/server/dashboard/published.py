"""What a closed round published, and the entrants' answers that came out with it."""

import json
from functools import partial
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask, answering
from parimutuel.server.memory import remembered
from parimutuel.server.models import Contest, Entrant, Round, read_arrays, read_bytes
from parimutuel.server.scoring.stored_rounds import StoredRound
from parimutuel.workflows.contest.closed_rounds import Entries


class Market(NamedTuple):
    predictions: Floats  # (questions, *target.shape)
    n_entrants: Integers  # That each was made from.

    @property
    def is_answered(self) -> Mask:
        return self.n_entrants > 0


def read_market(round: Round) -> Market:
    key = "market", round.combined_id, round.made_from_id, round.contest.target.shape
    return remembered(key, partial(_read_market, round))


def _read_market(round: Round) -> Market:
    combined = read_arrays(round.combined_id)
    predictions = combined["market"].reshape(round.n_questions, *round.contest.target.shape)
    if "n_entrants" in combined:
        return Market(predictions, combined["n_entrants"])
    # Release 0.1.0 stored only who they were.
    stored = StoredRound(round)
    n_entrants = np.zeros(round.n_questions, np.intp)
    for key in json.loads(read_bytes(round.made_from_id))["entrants"]:
        if answers := stored.read_answers(key):
            n_entrants[answers[0]] += 1
    return Market(predictions, n_entrants * answering(predictions[:, None])[:, 0])


def latest_answered(contest: Contest) -> Round | None:
    """The last round in which the market predicted anything."""
    newest_first = contest.rounds.exclude(published=None).reverse()
    return next((round for round in newest_first if read_market(round).is_answered.any()), None)


def entrants_of(round: Round) -> list[Entrant]:
    """Those whose answers count and are public, by name. An open round has none."""
    if not round.published:
        return []
    counted = round.submissions.filter(is_counted=True, is_damaged=False)
    entrants = Entrant.objects.filter(pk__in=counted.values("entrant"), is_disqualified=False)
    return sorted(entrants.defer("record"), key=lambda entrant: entrant.name.casefold())


def read_answers(round: Round, keys: list[int], questions: Integers) -> Floats:
    """Of shape (questions, entrants, *target.shape). Until the close, they are all NaN."""
    target = round.contest.target
    if not round.published:
        return np.full((len(questions), len(keys), *target.shape), np.nan)
    return Entries(StoredRound(round), keys, target).at(questions)
