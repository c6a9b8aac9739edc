"""A hub's folder as contests, whose past rounds are played again in their order."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from parimutuel.core.checks import listed, plural
from parimutuel.core.progress import counted
from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.folder import Contents
from parimutuel.inputs.hub.season import Season, Version
from parimutuel.inputs.hub.submissions import Question
from parimutuel.inputs.questions import positions_in
from parimutuel.server import contests, limits, rounds, truths
from parimutuel.server.models import Blob, Contest, Entrant, Person, Round, read_arrays
from parimutuel.server.naming import LONGEST_NAME, check_text, file_name
from parimutuel.server.schedule import Plan

_KINDS = {
    "quantile": ("quantiles", "levels", "wis"),
    "pmf": ("classes", "classes", "log"),
    "median": ("number", None, "absolute"),
    "mean": ("number", None, "square"),
}
_DAY = np.timedelta64(1, "D")


@dataclass
class Imported:
    contest: Contest
    added: Counter[str] = field(default_factory=Counter)  # Rounds, files and versions of truth.
    remarks: list[str] = field(default_factory=list)


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.lower()))[:LONGEST_NAME] or "hub"


def import_hub(
    contents: Contents,
    groups: list[list[Question]],
    source: str,
    *,
    public: bool,
    schedule: bool,
) -> Iterator[Imported]:
    """A contest for each group. One that was imported from this `source` before is added to."""
    earlier = {
        (terms.target, terms.output_type): it
        for it in Contest.objects.filter(hub__source=source)
        if (terms := it.hub_terms)
    }
    targets = Counter(forms[0].target for forms in groups)
    for forms in groups:
        target, kind = forms[0][:2]
        if contest := earlier.get((target, kind)):
            season = Season(contents, forms, source, contest.hub_terms, contest.id_columns)
        else:
            season, is_only = Season(contents, forms, source), len(groups) == 1 and not earlier
            has_twin = targets[target] > 1 or target in {it for it, _ in earlier}
            about = "" if is_only else target + f" {kind}" * has_twin
            contest = _create(contents.hub, season, source, about, public)
        yield _Import(contents, season, contest).run(schedule)


@transaction.atomic
def _create(hub: config.Hub, season: Season, source: str, about: str, public: bool) -> Contest:
    terms, ending = season.terms, f"-{slug(about)[-48:]}" * bool(about)
    kind, parts_are, score = _KINDS[terms.output_type]
    contest = contests.create(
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
    contest.hub = terms.as_data()
    contest.save(update_fields=["hub"])
    return contest


class _Import:
    """Each round is added whole or not at all, so one that was cut off can be run again."""

    def __init__(self, contents: Contents, season: Season, contest: Contest) -> None:
        self._contents, self._season, self._contest = contents, season, contest
        self._paths = {(it.round, it.model): it.path for it in contents.entries}
        self._result, self._late, self._n_unasked = Imported(contest), list[str](), 0

    def run(self, schedule: bool) -> Imported:
        season, now = self._season, timezone.now()
        stored = {it.name: it for it in self._contest.rounds.brief()}
        questions, waiting = {}, []
        for it in sorted(self._contents.hub.rounds.values(), key=lambda it: it.last_day):
            if it.id in stored:
                questions[it] = stored[it.id].read_questions()
            elif self._start_of(it.last_day + _DAY) <= now:
                questions[it] = season.answered_in(it)
            elif schedule:
                questions[it] = season.asked_in(it)
            elif len(season.answered_in(it)):
                waiting.append(it.id)
        questions = {it: asked for it, asked in questions.items() if len(asked)}
        versions = season.truths(questions)
        self._mark_benchmarks()
        for it in counted(questions, f"Importing {self._contest.name}", len(questions)):
            with transaction.atomic():
                self._contest.lock()
                self._bring_up_to_date(it, questions[it], versions[it])
        self._result.remarks = list(dict.fromkeys([*season.remarks, *self._remarks(waiting)]))
        return self._result

    def _remarks(self, waiting: list[str]) -> Iterator[str]:
        if waiting:
            yield f"left {listed(waiting)} for a later import, since the deadline has not passed."
        if self._late:
            yield (
                f"left out {plural(len(self._late), 'file')} that came or changed after the round "
                f"closed here: {listed(self._late)}."
            )
        if self._n_unasked:
            yield f"left out {plural(self._n_unasked, 'forecast')} of tasks that no round asks."

    def _bring_up_to_date(
        self, given: config.Round, questions: Any, versions: list[Version]
    ) -> None:
        round = self._contest.rounds.brief().filter(name=given.id).first()
        is_new = round is None
        if round is None:
            ends = self._start_of(given.first_day), self._start_of(given.last_day + _DAY)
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
        known = set(round.submissions.values_list("entrant__name", "file"))
        for model, ids, values in self._season.answers(given):
            path: Path = self._paths[given, model]
            data, rows = path.read_bytes(), positions_in(questions, ids)
            is_kept = (rows >= 0) & (np.abs(values) <= limits.LARGEST_NUMBER).all(axis=1)
            if (model, sha256(data).hexdigest()) in known:
                continue
            self._n_unasked += int((~is_kept).sum())
            if is_kept.any() and not is_taken:
                self._late.append(path.name)
            elif is_kept.any():
                n_added += 1
                round.submissions.create(
                    entrant=self._entrant(model),
                    arrived=arrived,
                    file_name=file_name(path.name),
                    file=Blob.of(data).store(),
                    answers=Blob.of_arrays(rows=rows[is_kept], values=values[is_kept]).store(),
                    n_answered=int(is_kept.sum()),
                )
        return n_added

    def _entrant(self, model: str) -> Entrant:
        about = {"is_benchmark": model in self._contents.benchmarks}
        name = check_text(model, f"the model {model!r}")
        return self._contest.entrants.get_or_create(name=name, defaults=about)[0]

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
