"""The database's closed rounds, as the market's methods read them."""

from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats, Integers
from parimutuel.inputs.export import KnownTruth
from parimutuel.inputs.hub.terms import Values
from parimutuel.server.contests.damage import read_unless_damaged
from parimutuel.server.contests.truths import read_known
from parimutuel.server.models import Contest, Round
from parimutuel.workflows.contest.closed_rounds import Terms


def terms_of(contest: Contest) -> Terms:
    in_hub = contest.hub_terms
    values = in_hub.values if in_hub else Values()
    sampling = in_hub.samples if in_hub and contest.terms_in_hub else None
    compound = sampling.fixed_among(contest.id_columns) if sampling else None
    is_from_hub = bool(contest.hub_id)
    return Terms(contest.target, contest.metric, values, contest.is_fixed, is_from_hub, compound)


class StoredRound:
    """A `ClosedRound` whose entrants are known by their keys."""

    def __init__(self, round: Round) -> None:
        self._round = round
        self.name: str = round.name
        self.closes: datetime = round.closes
        self.n_questions: int = round.n_questions

    @cached_property
    def counted(self) -> dict[int, str]:
        """Each entrant's blob of answers."""
        found = self._round.submissions.filter(is_counted=True, is_damaged=False)
        return dict(found.order_by("entrant").values_list("entrant", "answers"))

    def read_questions(self) -> pa.Table:
        return self._round.read_questions()

    def read_answers(self, entrant: int) -> tuple[Integers, Floats] | None:
        return read_unless_damaged(self.counted[entrant]) if entrant in self.counted else None

    def read_truth(self, deadline: datetime) -> KnownTruth | None:
        known = None
        since = np.full(self.n_questions, np.datetime64("NaT", "us"))
        for version in self._round.truths.defer("first_values").filter(recorded__lt=deadline):
            known = read_known(version)
            recorded = version.recorded.astimezone(UTC).replace(tzinfo=None)
            since[known.is_scored & np.isnat(since)] = np.datetime64(recorded, "us")
        if known is None:
            return None
        if self._round.contest.is_fixed:
            known.y[~known.is_public] = np.nan
        return KnownTruth(known.y, since)
