"""The database's closed rounds, as the market's methods read them."""

from collections.abc import Hashable
from datetime import UTC, datetime
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
from django.db.models import Max, QuerySet

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.inputs.export import KnownTruth
from parimutuel.server.contests.damage import read_unless_damaged
from parimutuel.server.contests.truth.truths import Known
from parimutuel.server.memory import remembered
from parimutuel.server.models import Round, Submission, Truth

_Version = tuple[str, datetime]  # Of a truth: the hash of its arrays, and when it was recorded.


def used_by_market(counted: QuerySet[Submission]) -> QuerySet[Submission]:
    """Until a designated model has answered, the others stand in."""
    usable = counted.filter(
        is_damaged=False, entrant__is_disqualified=False, entrant__is_benchmark=False
    )
    designated = usable.filter(entrant__is_designated=True)
    return designated if designated.exists() else usable


def with_latest_truths(rounds: QuerySet[Round]) -> list[tuple[Round, Truth]]:
    """Those that have a truth, oldest first."""
    latest = rounds.annotate(truth=Max("truths")).exclude(truth=None)
    latest = latest.order_by("closes", "pk")
    truths = Truth.objects.in_bulk([round.truth for round in latest])
    return [(round, truths[round.truth]) for round in latest]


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
        return remembered(self._key(self._round.questions_id), self._round.read_questions)

    def read_answers(self, entrant: int) -> tuple[Integers, Floats] | None:
        sha256 = self.counted.get(entrant)
        if sha256 is None:
            return None
        return remembered(self._key(sha256), partial(read_unless_damaged, sha256))

    def read_truth(self, deadline: datetime) -> KnownTruth | None:
        in_time = self._round.truths.filter(recorded__lt=deadline)
        versions = tuple(in_time.values_list("arrays", "recorded"))
        if not versions:
            return None
        y, since = self._known_after(versions)
        return KnownTruth(y.copy(), since)

    def _known_after(self, versions: tuple[_Version, ...]) -> KnownTruth:
        def read() -> KnownTruth:
            since = np.full(self.n_questions, np.datetime64("NaT", "us"))
            for sha256, recorded in versions:
                y, is_scored = remembered(self._key(sha256), partial(self._read_version, sha256))
                moment = recorded.astimezone(UTC).replace(tzinfo=None)
                since[is_scored & np.isnat(since)] = np.datetime64(moment, "us")
            return KnownTruth(y, since)

        return remembered(self._key(versions), read)

    def _read_version(self, sha256: str) -> tuple[Floats, Mask]:
        """The truths that may be learned from, and which questions are scored."""
        known = Known.stored_in(sha256)
        if self._round.contest.is_fixed:
            known.y[~known.is_public] = np.nan
        return known.y, known.is_scored

    def _key(self, what: Hashable) -> Hashable:
        return self._round.pk, self.closes, what
