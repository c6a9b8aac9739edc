"""The database's closed rounds, as the market's methods read them."""

from datetime import datetime
from functools import cached_property
from typing import Any

from parimutuel.core.arrays import Floats, Integers
from parimutuel.inputs.hub.terms import Values
from parimutuel.server.contests.truths import read_known
from parimutuel.server.models import Contest, Round, read_answers
from parimutuel.workflows.closed_rounds import Target


def target_of(contest: Contest) -> Target:
    kind, terms = contest.kind, contest.hub_terms
    values = terms.values if terms else Values()
    return Target(
        kind.name, contest.score, len(kind.columns), kind.levels, values, contest.is_fixed
    )


class StoredRound:
    """A `ClosedRound` whose entrants are known by their keys."""

    def __init__(self, round: Round) -> None:
        self._round, self.closes, self.n_questions = round, round.closes, round.n_questions

    @cached_property
    def counted(self) -> dict[int, str]:
        """Each entrant's blob of answers."""
        found = self._round.submissions.filter(is_counted=True).order_by("entrant")
        return dict(found.values_list("entrant", "answers"))

    def read_questions(self) -> Any:
        return self._round.read_questions()

    def read_answers(self, entrant: int) -> tuple[Integers, Floats] | None:
        return read_answers(self.counted[entrant]) if entrant in self.counted else None

    def read_lessons(self, deadline: datetime) -> Floats | None:
        versions = self._round.truths.defer("first_values")
        if not (truth := versions.filter(recorded__lt=deadline).last()):
            return None
        y, _, is_public = read_known(truth)
        if self._round.contest.is_fixed:
            y[~is_public] = float("nan")
        return y
