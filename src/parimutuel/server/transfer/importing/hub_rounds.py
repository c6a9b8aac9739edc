"""Adding a hub's rounds, files and truth to a contest. Past rounds are played again in order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID, uuid4

import numpy as np
import pyarrow as pa
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from parimutuel.core.checks import listed, plural
from parimutuel.core.progress import counted
from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.folder import Contents
from parimutuel.inputs.hub.season import Season, Version
from parimutuel.server import limits
from parimutuel.server.contests import rounds
from parimutuel.server.contests.schedule import Plan
from parimutuel.server.contests.truth import truths
from parimutuel.server.hubs.shared_rounds import listed_deadline, start_of
from parimutuel.server.models import Blob, Contest, Entrant, Round, Submission, Truth, read_arrays
from parimutuel.server.naming import LONGEST_NAME, file_name
from parimutuel.server.people import groups

HOW_TO_DATE = (
    "To show which date each horizon stands for, list just the target dates that are asked for: "
    "from the first round's least horizon to the last round's greatest."
)

# Why something was left out. Each is completed with a list of names.
_WAITING = "left out {}, since the deadline has not passed. Run this again once it has."
_CHANGED = (
    "kept the deadline and the questions of {}, though tasks.json differs. To renew a round that "
    "has not opened, cancel it and import again."
)
_UNDATED = f"did not schedule {{}}, since no listed target date fits a horizon. {HOW_TO_DATE}"
_LATE = "left out what came or changed after the round closed here: {}."
_UPLOADED = "left out {}, since the entrant has uploaded to that round here."
_MISNAMED = f"left out {{}}, since a name may have at most {LONGEST_NAME} visible characters."

_BEFORE_ANY_TRUTH = np.datetime64("1900-01-01")


@dataclass
class Imported:
    """What an import added to one contest."""

    contest: Contest
    n_rounds: int = 0
    n_files: int = 0
    n_truths: int = 0  # Versions of a round's truth.
    remarks: list[str] = field(default_factory=list)


class RoundImporter:
    """Each round is added whole or not at all, so an import that was cut off can be run again.

    A `hub_round` is a round of the hub's `tasks.json`, and a `round` is one that is stored here.
    """

    def __init__(self, contents: Contents, season: Season, contest: Contest) -> None:
        self._contents = contents
        self._season = season
        self._contest = contest
        self._paths = {(entry.round, entry.model): entry.path for entry in contents.entries}
        self._result = Imported(contest)
        self._n_unasked = 0
        self._left_out: defaultdict[str, list[str]] = defaultdict(list)  # Names, by the reason.

    def run(self, hub_rounds: Iterable[config.Round], *, schedule: bool) -> Imported:
        questions = self._find_questions(hub_rounds, schedule)
        versions = self._season.truths(questions)
        for hub_round in counted(questions, f"Importing {self._contest.name}", len(questions)):
            with transaction.atomic():
                self._contest.lock()
                self._bring_up_to_date(hub_round, questions[hub_round], versions[hub_round])
        self._result.remarks = _without_repeats([*self._season.remarks, *self._remarks()])
        return self._result

    def _find_questions(
        self, hub_rounds: Iterable[config.Round], schedule: bool
    ) -> dict[config.Round, pa.Table]:
        """For each round that is to be imported, in the order of their deadlines."""
        now = timezone.now()
        stored = {round.name: round for round in self._contest.rounds.all()}
        questions = {}
        for hub_round in sorted(hub_rounds, key=lambda hub_round: hub_round.last_day):
            round = stored.get(hub_round.id)
            if round:
                questions[hub_round] = round.read_questions()
                if not round.is_frozen and not self._is_unchanged(round, hub_round):
                    self._left_out[_CHANGED].append(hub_round.id)
            elif self._deadline(hub_round) <= now:
                questions[hub_round] = self._season.answered_in(hub_round)
            elif schedule:
                questions[hub_round] = self._season.asked_in(hub_round)
                if not len(questions[hub_round]):
                    self._left_out[_UNDATED].append(hub_round.id)
            elif len(self._season.answered_in(hub_round)):
                self._left_out[_WAITING].append(hub_round.id)
        return {hub_round: ids for hub_round, ids in questions.items() if len(ids)}

    def _is_unchanged(self, round: Round, hub_round: config.Round) -> bool:
        if round.closes != self._deadline(hub_round):
            return False
        return round.read_questions().equals(self._season.asked_in(hub_round))

    def _remarks(self) -> Iterator[str]:
        for reason, names in self._left_out.items():
            yield reason.format(listed(_without_repeats(names)))
        if self._n_unasked:
            yield f"left out {plural(self._n_unasked, 'forecast')} of tasks that no round asks."

    def _bring_up_to_date(
        self, hub_round: config.Round, questions: pa.Table, versions: list[Version]
    ) -> None:
        round = self._contest.rounds.filter(name=hub_round.id).first()
        is_new = round is None
        if round is None:
            opens = start_of(hub_round.first_day, self._contest.zone)
            plan = Plan(hub_round.id, opens, self._deadline(hub_round), questions)
            round = rounds.add_round(self._contest, None, rounds.in_step(self._contest, plan))
            self._result.n_rounds += 1

        n_files = self._add_files(round, hub_round, questions, is_new)
        n_truths = self._add_truths(round, versions)
        if is_new and round.closes <= timezone.now():
            round.submissions.update(is_counted=True)
            Round.objects.filter(pk=round.pk).update(is_frozen=True)
        if n_files or n_truths:
            counts = f"{plural(n_files, 'file')} and {plural(n_truths, 'version')}"
            self._contest.log(None, f"Imported {counts} of the truth for {round.name!r}.", round)
        self._result.n_files += n_files
        self._result.n_truths += n_truths

    def _add_files(
        self, round: Round, hub_round: config.Round, questions: pa.Table, is_new: bool
    ) -> int:
        """Returns the number added."""
        # A hub does not say when a file came, so a past round's are timed just before its end.
        arrived = min(timezone.now(), round.closes - timedelta(seconds=1))
        takes_files = is_new or round.state in {"scheduled", "open"}
        stored = list(round.submissions.values_list("entrant__name", "file", "is_imported"))
        imported_hashes = {name: file for name, file, is_imported in stored if is_imported}
        uploaders = {name for name, _, is_imported in stored if not is_imported}

        entrants = {entrant.name: entrant for entrant in self._contest.entrants.defer("record")}
        receipts = self._receipts_elsewhere(round)
        added = []
        blobs = []
        for model, rows, values in self._season.answers(hub_round, questions):
            path = self._paths[hub_round, model]
            file = Blob.of(path.read_bytes())
            if imported_hashes.get(model) == file.sha256:
                continue
            is_asked = rows >= 0
            is_within_limit = ~(np.abs(values) > limits.LARGEST_NUMBER).any(axis=1)
            is_kept = is_asked & is_within_limit
            self._n_unasked += int((~is_kept).sum())

            if len(model) > LONGEST_NAME or not model.isprintable():
                self._left_out[_MISNAMED].append(model)
            elif model in uploaders:
                self._left_out[_UPLOADED].append(path.name)
            elif not is_kept.any():
                continue
            elif not takes_files:
                self._left_out[_LATE].append(path.name)
            else:
                answers = Blob.of_arrays(rows=rows[is_kept], values=values[is_kept])
                submission = Submission(
                    receipt=receipts.get((model, file.sha256)) or uuid4(),
                    round=round,
                    entrant=entrants.get(model) or self._add_model(model),
                    arrived=arrived,
                    file_name=file_name(path.name),
                    file=file,
                    answers=answers,
                    n_answered=int(is_kept.sum()),
                    is_imported=True,
                )
                added.append(submission)
                blobs += [file, answers]
        Blob.store_all(blobs)
        return len(Submission.objects.bulk_create(added))

    def _receipts_elsewhere(self, round: Round) -> dict[tuple[str, str], UUID]:
        """Of imported files in the hub's other contests, by model and hash: a file has one."""
        imported = Submission.objects.filter(
            round__contest__hub=self._contest.hub_id, round__name=round.name, is_imported=True
        )
        unused = imported.exclude(receipt__in=round.submissions.values("receipt")).order_by("pk")
        rows = unused.values_list("entrant__name", "file", "receipt")
        return {(model, sha256): receipt for model, sha256, receipt in rows}

    def _add_model(self, model: str) -> Entrant:
        return groups.add_model(
            self._contest,
            model,
            is_benchmark=model in self._contents.benchmarks,
            is_designated=model not in self._contents.undesignated,
            is_disqualified=model in self._contents.disqualified,
        )

    def _add_truths(self, round: Round, versions: list[Version]) -> int:
        """Only what the hub has changed since the last import, so corrections made here stay.

        Returns the number of versions added.
        """
        last = round.truths.last()
        known = truths.read_known(last) if last else truths.unknown(round)
        imported_day, imported_y = _last_imported(round)
        earliest = self._earliest_time_to_record(round, last)
        now = timezone.now()

        n_added = 0
        for day, y in versions:
            if day <= imported_day:  # Never so for a version with no day.
                continue
            imported_day = np.fmax(imported_day, day)
            is_changed = ~np.isnan(y) & (y != imported_y)
            if not is_changed.any():
                continue
            imported_y = np.where(is_changed, y, imported_y)
            known.set(np.flatnonzero(is_changed), y[is_changed], truths.FINAL)
            recorded = now if np.isnat(day) else min(start_of(day, self._contest.zone), now)
            if earliest:
                recorded = max(recorded, earliest)
            truths.add_version(round, known, recorded=recorded)
            n_added += 1

        if n_added:
            blob = Blob.of_arrays(y=imported_y, day=imported_day).store()
            Round.objects.filter(pk=round.pk).update(imported_truth=blob)
        return n_added

    def _earliest_time_to_record(self, round: Round, last: Truth | None) -> datetime | None:
        """No version may seem to have been known to a round that has closed without it."""
        closed_since = self._contest.rounds.filter(is_frozen=True, closes__gt=round.closes)
        last_close = closed_since.aggregate(at=Max("closes"))["at"]
        last_recorded = last.recorded if last else None
        return max(filter(None, [last_close, last_recorded]), default=None)

    def _deadline(self, hub_round: config.Round) -> datetime:
        return listed_deadline(hub_round, self._contest.zone)


def _last_imported(round: Round) -> Version:
    """The hub's truth for this round, as the last import left it."""
    if not round.imported_truth_id:
        return Version(_BEFORE_ANY_TRUTH, np.full(round.n_questions, np.nan))
    arrays = read_arrays(round.imported_truth_id)
    day = arrays["day"].flat[0]  # Stored as an array of one.
    return Version(day, arrays["y"])


def _without_repeats(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(texts))
