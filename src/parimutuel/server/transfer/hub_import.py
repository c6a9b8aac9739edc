"""A hub's folder as contests, whose past rounds are played again in their order."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError
from parimutuel.core.progress import counted
from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.folder import Contents
from parimutuel.inputs.hub.forms import Form, list_forms
from parimutuel.inputs.hub.season import Season, Version, is_answered
from parimutuel.inputs.hub.truth import DAY
from parimutuel.inputs.questions import positions_in
from parimutuel.server import limits
from parimutuel.server.contests import contest_setup, rounds, truths
from parimutuel.server.contests.schedule import Plan
from parimutuel.server.models import Blob, Contest, Entrant, Person, Round, read_arrays
from parimutuel.server.naming import LONGEST_NAME, file_name

_KINDS = {
    "quantile": ("quantiles", "levels", "wis"),
    "pmf": ("classes", "classes", "log"),
    "median": ("number", None, "absolute"),
    "mean": ("number", None, "square"),
}
_WAITING = "left {} for a later import, since the deadline has not passed."
_CHANGED = (
    "kept the deadline and the questions of {}, though tasks.json differs. To renew a round that "
    "has not opened, cancel it and import again."
)
_LATE = "left out what came or changed after the round closed here: {}."
_UPLOADED = "left out {}, since the entrant has uploaded to that round here."
_MISNAMED = f"left out {{}}, since a name may have at most {LONGEST_NAME} visible characters."


@dataclass
class Imported:
    contest: Contest
    added: Counter[str] = field(default_factory=Counter)  # Rounds, files and versions of truth.
    remarks: list[str] = field(default_factory=list)


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.lower()))[:LONGEST_NAME] or "hub"


def find_forms(contents: Contents, *, schedule: bool) -> list[Form]:
    """Those that have been answered, or that a round to be scheduled asks for."""
    if (zone := contents.hub.timezone) not in contest_setup.zones():
        text = f"{zone!r} is not a time zone, such as UTC or Europe/London"
        raise InputError(text, source=str(contents.hub.folder / "hub-config" / "admin.json"))
    today = np.datetime64(timezone.localdate(timezone=ZoneInfo(zone)))
    return [
        form
        for form in list_forms(contents.hub)
        if is_answered(contents, form)
        or (schedule and any(it.last_day >= today for it in form.tasks))
    ]


def import_hub(
    contents: Contents, forms: list[Form], source: str, *, public: bool, schedule: bool
) -> Iterator[Imported]:
    """A contest for each form. One that was imported from this `source` before is added to."""
    earlier = {it.hub["form"]: it for it in Contest.objects.filter(hub__source=source)}
    made = {(it.hub["target"], it.hub["output_type"]) for it in earlier.values()}
    kinds = made | {it.latest[:2] for it in forms}
    for form in forms:
        if contest := earlier.get(form.key):
            season = Season(contents, form, source, contest.hub_terms, contest.id_columns)
        else:
            season, (target, kind, *_) = Season(contents, form, source), form.latest
            has_twin = sum(it == target for it, _ in kinds) > 1
            about = [target] * (len(kinds) > 1) + [kind] * has_twin
            if (target, kind) in made:
                about.append(f"from {next(iter(form.tasks)).id}")
            contest = _create(contents.hub, season, source, " ".join(about), public)
            made.add((target, kind))
        yield _Import(contents, season, contest).run(form.tasks, schedule)


@transaction.atomic
def _create(hub: config.Hub, season: Season, source: str, about: str, public: bool) -> Contest:
    terms, ending = season.terms, f"-{slug(about[-48:])}" * bool(about)
    kind, parts_are, score = _KINDS[terms.output_type]
    contest = contest_setup.create(
        Person.objects.earliest("pk"),
        name=source[: LONGEST_NAME - len(ending)] + ending,
        kind=kind,
        id=season.id_columns,
        parts={parts_are: terms.ids} if parts_are else {},
        score=score,
        title=f"{hub.name}{f': {about}' * bool(about)}"[:120],
        description=str(terms.about.get("description", "")),
        zone=hub.timezone,
        public=public,
    )
    contest.hub = asdict(terms)
    contest.save(update_fields=["hub"])
    return contest


class _Import:
    """Each round is added whole or not at all, so one that was cut off can be run again."""

    def __init__(self, contents: Contents, season: Season, contest: Contest) -> None:
        self._contents, self._season, self._contest = contents, season, contest
        self._paths = {(it.round, it.model): it.path for it in contents.entries}
        self._result, self._n_unasked = Imported(contest), 0
        self._left: defaultdict[str, list[str]] = defaultdict(list)  # What was left, by why.

    def run(self, asked: Iterable[config.Round], schedule: bool) -> Imported:
        season, now = self._season, timezone.now()
        stored = {it.name: it for it in self._contest.rounds.brief()}
        questions = {}
        for it in sorted(asked, key=lambda it: it.last_day):
            if it.id in stored:
                questions[it] = stored[it.id].read_questions()
                if not stored[it.id].is_frozen and not self._is_as_asked(stored[it.id], it):
                    self._left[_CHANGED].append(it.id)
            elif self._start_of(it.last_day + DAY) <= now:
                questions[it] = season.answered_in(it)
            elif schedule:
                questions[it] = season.asked_in(it)
            elif len(season.answered_in(it)):
                self._left[_WAITING].append(it.id)
        questions = {it: ids for it, ids in questions.items() if len(ids)}
        versions = season.truths(questions)
        self._mark_benchmarks()
        for it in counted(questions, f"Importing {self._contest.name}", len(questions)):
            with transaction.atomic():
                self._contest.lock()
                self._bring_up_to_date(it, questions[it], versions[it])
        self._result.remarks = list(dict.fromkeys([*season.remarks, *self._remarks()]))
        return self._result

    def _is_as_asked(self, round: Round, given: config.Round) -> bool:
        is_due = round.closes == self._start_of(given.last_day + DAY)
        return is_due and round.read_questions().equals(self._season.asked_in(given))

    def _remarks(self) -> Iterator[str]:
        for text, names in self._left.items():
            yield text.format(listed(list(dict.fromkeys(names))))
        if self._n_unasked:
            yield f"left out {plural(self._n_unasked, 'forecast')} of tasks that no round asks."

    def _bring_up_to_date(
        self, given: config.Round, questions: Any, versions: list[Version]
    ) -> None:
        round = self._contest.rounds.brief().filter(name=given.id).first()
        is_new = round is None
        if round is None:
            ends = self._start_of(given.first_day), self._start_of(given.last_day + DAY)
            round = rounds.add_round(self._contest, None, Plan(given.id, *ends, questions))
        added = Counter(
            round=int(is_new),
            file=self._add_files(round, given, questions, is_new),
            truth=self._add_truths(round, versions),
        )
        if is_new and round.closes <= timezone.now():
            round.submissions.update(is_counted=True)
            Round.objects.filter(pk=round.pk).update(is_frozen=True)
        if added["file"] or added["truth"]:
            counts = f"{plural(added['file'], 'file')} and {plural(added['truth'], 'version')}"
            self._contest.log(None, f"Imported {counts} of the truth for {round.name!r}.", round)
        self._result.added += added

    def _add_files(self, round: Round, given: config.Round, questions: Any, is_new: bool) -> int:
        """A hub does not say when a file came, so a past round's are timed just before its end."""
        arrived = min(timezone.now(), round.closes - timedelta(seconds=1))
        is_taken, n_added = is_new or round.state in {"scheduled", "open"}, 0
        stored = list(round.submissions.values_list("entrant__name", "file", "is_imported"))
        last = {name: file for name, file, is_imported in stored if is_imported}
        uploaders = {name for name, _, is_imported in stored if not is_imported}
        for model, ids, values in self._season.answers(given):
            path: Path = self._paths[given, model]
            data, rows = path.read_bytes(), positions_in(questions, ids)
            is_kept = (rows >= 0) & (np.abs(values) <= limits.LARGEST_NUMBER).all(axis=1)
            if last.get(model) == sha256(data).hexdigest():
                continue
            self._n_unasked += int((~is_kept).sum())
            if len(model) > LONGEST_NAME or not model.isprintable():
                self._left[_MISNAMED].append(model)
            elif model in uploaders or (is_kept.any() and not is_taken):
                self._left[_UPLOADED if model in uploaders else _LATE].append(path.name)
            elif is_kept.any():
                n_added += 1
                round.submissions.create(
                    entrant=self._entrant(model),
                    arrived=arrived,
                    file_name=file_name(path.name),
                    file=Blob.of(data).store(),
                    answers=Blob.of_arrays(rows=rows[is_kept], values=values[is_kept]).store(),
                    n_answered=int(is_kept.sum()),
                    is_imported=True,
                )
        return n_added

    def _entrant(self, model: str) -> Entrant:
        about = {"is_benchmark": model in self._contents.benchmarks}
        return self._contest.entrants.get_or_create(name=model, defaults=about)[0]

    @transaction.atomic
    def _mark_benchmarks(self) -> None:
        self._contest.lock()
        named = self._contest.entrants.filter(name__in=self._contents.benchmarks)
        for entrant in named.filter(is_benchmark=False):
            named.filter(pk=entrant.pk).update(is_benchmark=True)
            self._contest.log(None, f"Made {entrant.name!r} a benchmark.")
            self._contest.outdate_standings()

    def _add_truths(self, round: Round, versions: list[Version]) -> int:
        """Only what the hub has changed since the last import, so corrections made here stay."""
        last = round.truths.defer("first_values").last()
        known = truths.read_known(last) if last else truths.unknown(round)
        before, seen = np.full(round.n_questions, np.nan), np.datetime64("1900-01-01")
        if round.imported_truth_id:
            before, seen = read_arrays(round.imported_truth_id).values()
        # No version may seem to have been known to a round that has closed without it.
        later = self._contest.rounds.filter(is_frozen=True, closes__gt=round.closes)
        floors = [later.aggregate(at=Max("closes"))["at"], last and last.recorded]
        n_added, now = 0, timezone.now()
        for day, y in (it for it in versions if not it.day <= seen):
            if (is_changed := ~np.isnan(y) & (y != before)).any():
                before = np.where(is_changed, y, before)
                known.y[is_changed], known.status[is_changed] = y[is_changed], truths.FINAL
                out = now if np.isnat(day) else min(self._start_of(day), now)
                truths.add_version(round, known, recorded=max(filter(None, [out, *floors])))
                n_added += 1
            seen = np.fmax(seen, day)
        if n_added:
            blob = Blob.of_arrays(y=before, day=seen).store()
            Round.objects.filter(pk=round.pk).update(imported_truth=blob)
        return n_added

    def _start_of(self, day: np.datetime64) -> datetime:
        return datetime.fromisoformat(str(day)).replace(tzinfo=self._contest.zone)
