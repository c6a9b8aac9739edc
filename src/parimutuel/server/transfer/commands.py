"""`parimutuel import` and `export`, once the database is open."""

import os
import shutil
import socket
import tempfile
import time
from pathlib import Path

from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.hub.config import read_hub
from parimutuel.inputs.hub.folder import Contents, is_hub, of_target, read_folder
from parimutuel.report.summary import Listing, Summary, figure
from parimutuel.server.models import Contest
from parimutuel.server.naming import check_address_name
from parimutuel.server.people.access import Caller, Scope
from parimutuel.server.scoring import standings
from parimutuel.server.transfer import export, hub_export
from parimutuel.server.transfer.hub_import import Imported, find_forms, import_hub, slug
from parimutuel.server.worker import heartbeats, loop
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source

_PAUSE = 0.2


def bring_in(
    folder: Path,
    *,
    name: str | None,
    target: str | None,
    benchmark: list[str],
    ignore: list[str],
    public: bool,
    schedule: bool,
) -> Summary:
    if not is_hub(Source(str(folder), folder)):
        raise InputError("this is not a hub's folder, with hub-config in it", source=str(folder))
    hub = read_hub(folder)
    contents = read_folder(hub, list(hub.rounds.values()), ignore, benchmark, ReadOptions())
    if not (forms := find_forms(contents, schedule=schedule)):
        raise contents.nothing_to_combine()
    chosen = of_target(hub, [it.latest for it in forms], target or "")
    source = check_address_name(name) if name else slug(hub.name)
    forms = [it for it in forms if it.latest in chosen]
    results = list(import_hub(contents, forms, source, public=public, schedule=schedule))
    _work_until_current([it.contest for it in results])
    return _summarise(contents, results)


def take_out(name: str, folder: Path, *, as_hub: bool) -> None:
    """The folder appears only when it is whole."""
    if not (contest := Contest.objects.filter(name=name).first()):
        names = list(Contest.objects.values_list("name", flat=True))
        raise InputError(f"there is no contest {name!r}" + f", only {listed(names)}" * bool(names))
    if folder.exists():
        raise InputError("it already exists; choose a new name", source=str(folder))
    if not folder.resolve().parent.is_dir():
        raise InputError(f"the folder {folder.parent} does not exist", source=str(folder))
    scope = Scope(Caller(contest.organisers.earliest("pk")), contest)
    with tempfile.TemporaryDirectory(dir=folder.resolve().parent) as scratch:
        for path, parts in (hub_export.hub_files if as_hub else export.plain_files)(scope):
            (file := Path(scratch, "draft", path)).parent.mkdir(parents=True, exist_ok=True)
            with file.open("wb") as stream:
                stream.writelines(parts)
        shutil.move(Path(scratch, "draft"), folder)


def _work_until_current(contests: list[Contest]) -> None:
    """A running server's worker may take a share."""
    name = f"{socket.gethostname()} import {os.getpid()}"
    Contest.objects.filter(pk__in=[it.pk for it in contests]).update(failure="")
    try:
        with heartbeats.beating(name):
            for contest in contests:
                while not standings.is_current(contest):
                    loop.work(name)
                    contest.refresh_from_db()
                    if contest.failure and not contest.worker:
                        text = f"{contest.name} is imported, but not scored: {contest.failure}"
                        raise InputError(text)
                    time.sleep(_PAUSE)
    finally:
        heartbeats.forget(name)


def _summarise(contents: Contents, results: list[Imported]) -> Summary:
    notes, listings, data, lines = contents.shown_notes, [], [], []
    for it in results:
        contest, table = it.contest, standings.read(it.contest)
        notes += [Note(remark, contest.name) for remark in it.remarks]
        scores = {name: table[name]["score"] for name in ("market", "mean", "median")}
        benchmarks = [row for row in table["entrants"] if row["benchmark"] and row["rank"]]
        if scores["market"] is not None:
            rows = [(name, score, scores["market"]) for name, score in scores.items()]
            rows += [(row["name"], row["score"], row["market_score"]) for row in benchmarks]
            title = f"{contest.name}, on {plural(table['n_questions'], 'question')}"
            header = ["", contest.score_title, "the market's, on the same"]
            cells = [[name, *map(figure, numbers)] for name, *numbers in rows]
            listings.append(Listing(title, header, cells, ours=0))
        added = {f"new_{name}s": it.added[name] for name in ("round", "file", "truth")}
        others = {row["name"]: row["score"] for row in benchmarks}
        data.append({"name": contest.name} | added | scores | {"benchmarks": others})
        counts = [plural(it.added["round"], "round"), plural(it.added["file"], "file")]
        news = f"added {', '.join(counts)} and {plural(it.added['truth'], 'version')} of truth"
        lines.append(f"{contest.name}: {news if it.added else 'nothing is new'}.")
    return Summary(
        title=contents.hub.name,
        lead=" ".join(lines),
        listings=listings,
        verdict="",
        data={"contests": data, "left_out": [it.word() for it in contents.faults]},
        notes=notes,
    )
