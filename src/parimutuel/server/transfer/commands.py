"""`parimutuel import` and `export`, once the database is open."""

import math
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.core.figures import figure
from parimutuel.inputs.hub.archive_record import servers_models
from parimutuel.inputs.hub.config.reading import read_hub
from parimutuel.inputs.hub.folder import Contents, is_hub, of_target, read_folder
from parimutuel.inputs.hub.folder_units import refuse_other_units
from parimutuel.inputs.hub.truth.already_out import describe_already_out
from parimutuel.report.summary import Listing, Summary
from parimutuel.server.hubs import hub_files
from parimutuel.server.models import Contest, Hub, Person, Round
from parimutuel.server.naming import check_address_name
from parimutuel.server.people.access import Caller, Scope
from parimutuel.server.scoring import standings
from parimutuel.server.scoring.standings import Row, StandingsData
from parimutuel.server.transfer.exporting import export, hub_archive, hub_export
from parimutuel.server.transfer.exporting.archives import File
from parimutuel.server.transfer.importing import hub_totals, settled_rounds
from parimutuel.server.transfer.importing.hub_import import (
    coming_rounds,
    find_forms,
    import_hub,
    open_hub,
    slug,
)
from parimutuel.server.transfer.importing.hub_rounds import Imported
from parimutuel.server.worker import heartbeats, loop
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source, as_source

_PAUSE = 0.2  # seconds
_HUB_PREFIX = "hubs/"  # As in its address.


def bring_in(
    folder: Path,
    *,
    name: str | None,
    target: str | None,
    benchmark: list[str],
    ignore: list[str],
    public: bool,
    schedule: bool,
    truth: Path | None = None,
    totals: Path | None = None,
) -> Summary:
    if not is_hub(Source(str(folder), folder)):
        raise InputError("this is not a hub's folder, with hub-config in it", source=str(folder))
    described = read_hub(folder)
    truth_table = as_source(truth, "truth") if truth else None
    name = check_address_name(name) if name else slug(described.name)
    # This server makes its own, which would otherwise take three of the ranks.
    remade = [model for model in servers_models(folder) if model not in benchmark]
    ignore = [*ignore, *remade]
    fingerprints = settled_rounds.take_fingerprints(described, (target, benchmark, ignore))
    settled = settled_rounds.find_settled(name, fingerprints)
    rounds = [round for round in described.rounds.values() if round.id not in settled]
    contents = read_folder(
        described, rounds, ignore, benchmark, ReadOptions(), truth_table, target or ""
    )
    forms = find_forms(contents, schedule=schedule)
    if not forms:
        raise contents.nothing_to_combine()
    chosen = of_target(described, [form.latest for form in forms], target or "")
    forms = [form for form in forms if form.latest in chosen]
    refuse_other_units(contents, [question for form in forms for question in form.questions])
    given = hub_totals.read_given(totals, contents, forms, name) if totals else None
    hub = open_hub(name, described)
    hub_files.keep_folder(hub, described)
    if truth:
        hub_files.keep_given_truth(hub, truth.expanduser())
    closed_before = set(_closed_rounds(hub))
    maker = Person.objects.earliest("pk")
    results = import_hub(
        contents, forms, hub, maker, public=public, schedule=schedule, totals=given
    )
    hub_files.keep_unscored(hub, contents, _newly_past(contents, hub, closed_before))
    settled_rounds.record(hub, fingerprints)
    work_until_current([result.contest for result in results])
    summary = _summarise(contents, results)
    if remade:
        text = f"Left out {listed(remade)}, since this server makes its own."
        summary.notes.append(Note(text, advice="To score one of them, pass it as {benchmark}."))
    if public and not results[0].contest.is_public:
        summary.notes.append(Note("The hub stays private. Make it public on its page of settings."))
    return summary


def _closed_rounds(hub: Hub) -> list[str]:
    closed = Round.objects.filter(contest__hub=hub, is_frozen=True)
    return list(closed.values_list("name", flat=True))


def _newly_past(contents: Contents, hub: Hub, closed_before: set[str]) -> set[str]:
    """The rounds whose files came in time, and are no longer sealed."""
    past = set(contents.hub.rounds) - {round.id for round in coming_rounds(contents.hub)}
    return (past | set(_closed_rounds(hub))) - closed_before


def take_out(name: str, folder: Path, *, as_hub: bool) -> str:
    """The folder appears only when it is whole. Returns what to tell the user."""
    place = _find_place(name, as_hub)
    parent = folder.resolve().parent
    if folder.exists():
        raise InputError("it already exists; choose a new name", source=str(folder))
    if not parent.is_dir():
        raise InputError(f"the folder {folder.parent} does not exist", source=str(folder))
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        draft = Path(scratch, "draft")
        for file in _files_of(place, as_hub):
            path = draft / file.path
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as stream:
                stream.writelines(file.parts)
        shutil.move(draft, folder)
    if as_hub and isinstance(place, Contest) and Hub.objects.filter(name=name).exists():
        return f"Wrote {folder}, of the contest. For the whole hub, export {_HUB_PREFIX}{name}."
    return f"Wrote {folder}."


def _files_of(place: Contest | Hub, as_hub: bool) -> Iterator[File]:
    """As its first organiser would download them."""
    contest = place.contests.earliest("pk") if isinstance(place, Hub) else place
    caller = Caller(contest.organisers.earliest("pk"))
    if isinstance(place, Hub):
        return hub_archive.all_files(Scope(caller, contest, hub=place))
    scope = Scope(caller, contest)
    return hub_export.all_files(scope) if as_hub else export.plain_files(scope)


def _find_place(name: str, as_hub: bool) -> Contest | Hub:
    """A contest's name means that contest, even if its hub has the same."""
    if contest := Contest.objects.filter(name=name).first():
        return contest
    hubs = Hub.objects.exclude(contests=None)
    if hub := hubs.filter(name=name.removeprefix(_HUB_PREFIX)).first():
        if as_hub:
            return hub
        contests = listed(list(hub.contests.values_list("name", flat=True)))
        text = f"{hub.name!r} is a hub, and plain tables are of one contest: {contests}"
        raise InputError(text, advice="for the whole hub, pass {hub}")
    text = f"there is no contest or hub {name!r}"
    names = [*hubs.values_list("name", flat=True)]
    names += Contest.objects.values_list("name", flat=True)
    if names:
        text += f", only {listed(list(dict.fromkeys(names)))}"
    raise InputError(text)


def work_until_current(contests: list[Contest]) -> None:
    """A running server's worker may take a share."""
    worker = f"{socket.gethostname()} import {os.getpid()}"
    Contest.objects.filter(pk__in=[contest.pk for contest in contests]).update(failure="")
    try:
        with heartbeats.beating(worker):
            for contest in contests:
                while not standings.is_current(contest):
                    loop.work(worker)
                    contest.refresh_from_db()
                    if contest.failure and not contest.worker:
                        text = f"{contest.name} is imported, but not scored: {contest.failure}"
                        raise InputError(text)
                    time.sleep(_PAUSE)
    finally:
        heartbeats.forget(worker)


def _summarise(contents: Contents, results: list[Imported]) -> Summary:
    notes = list(contents.shown_notes)
    listings = []
    contests = []
    for result in results:
        data = standings.read(result.contest)
        notes += [Note(remark, result.contest.name) for remark in result.remarks]
        if n_out := data["already_out"]:
            notes.append(Note(describe_already_out(n_out), result.contest.name))
        if data["market"]["score"] is not None:
            listings.append(_listing(result.contest, data))
        contests.append(_as_json(result, data))
    return Summary(
        title=contents.hub.name,
        lead=" ".join(_what_is_new(result) for result in results),
        listings=listings,
        verdict="",
        data={"contests": contests, "left_out": [fault.word() for fault in contents.faults]},
        notes=notes,
    )


def _what_is_new(result: Imported) -> str:
    name = result.contest.name
    if not (result.n_rounds or result.n_files or result.n_truths):
        return f"{name}: nothing is new."
    rounds = plural(result.n_rounds, "round")
    files = plural(result.n_files, "file")
    versions = plural(result.n_truths, "version")
    return f"{name}: added {rounds}, {files} and {versions} of truth."


def _listing(contest: Contest, data: StandingsData) -> Listing:
    market = data["market"]["score"]
    rows = [(name, score, market) for name, score in _baseline_scores(data).items()]
    rows += [(row["name"], row["score"], row["market_score"]) for row in _benchmarks(data)]
    title = f"{contest.name}, on {plural(data['n_questions'], 'question')}"
    header = ["", contest.score_title, "the market's, on the same"]
    cells = [[name, _figure(score), _figure(ours)] for name, score, ours in rows]
    return Listing(title, header, cells, ours=0)


def _figure(score: float | None) -> str:
    return figure(math.nan if score is None else score)


def _as_json(result: Imported, data: StandingsData) -> dict[str, object]:
    return {
        "name": result.contest.name,
        "new_rounds": result.n_rounds,
        "new_files": result.n_files,
        "new_truths": result.n_truths,
        **_baseline_scores(data),
        "benchmarks": {row["name"]: row["score"] for row in _benchmarks(data)},
    }


def _baseline_scores(data: StandingsData) -> dict[str, float | None]:
    return {
        "market": data["market"]["score"],
        "mean": data["mean"]["score"],
        "median": data["median"]["score"],
    }


def _benchmarks(data: StandingsData) -> list[Row]:
    return [row for row in data["entrants"] if row["benchmark"] and row["rank"]]
