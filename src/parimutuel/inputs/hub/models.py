"""A hub's models: their files, and which of them combine the others."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import yaml

from parimutuel.core.errors import InputError, Note, note_of
from parimutuel.core.parallel import count_threads
from parimutuel.core.progress import counted
from parimutuel.inputs.hub.config import Hub, Round
from parimutuel.inputs.hub.submissions import RoundReader, Submission
from parimutuel.tables.formats import SUFFIXES
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source

_MOST_THREADS = 4  # Only the parsing, about half of the work, lets other threads run.


class Entry(NamedTuple):
    model: str
    round: Round
    submission: Submission
    path: Path


def list_models(hub: Hub) -> list[str]:
    if not hub.output_folder.is_dir():
        raise InputError("no such folder, which a hub must have", source=str(hub.output_folder))
    return [path.name for path in _visible(hub.output_folder) if path.is_dir()]


def read_entries(
    hub: Hub, models: list[str], rounds: list[Round], options: ReadOptions
) -> tuple[list[Entry], list[Note]]:
    """Every file for these rounds that can be read, and a note on all that was left out."""
    readers = {it: RoundReader(hub, it, options) for it in rounds}
    paths = [path for model in models for path in _visible(hub.output_folder / model)]
    paths = [it for it in paths if not it.name.lower().startswith(("readme", "licen", "metadata"))]

    def read(path: Path) -> Entry | Note | None:
        source = Source(str(path), path)
        try:
            round = _round_of(source, hub)
            reader = readers.get(round)
            return Entry(path.parent.name, round, reader.read(source), path) if reader else None
        except InputError as error:
            return note_of(error)

    entries: dict[tuple[str, Round], Entry] = {}
    notes = []
    pool = ThreadPoolExecutor(min(count_threads(None), _MOST_THREADS))
    try:
        for path, found in counted(
            zip(paths, pool.map(read, paths), strict=True), "Reading the hub", len(paths)
        ):
            if isinstance(found, Note):
                text = f"{found.text.rstrip('.')}; left out the file."
                notes.append(replace(found, text=text, advice=""))
            elif found and entries.setdefault((found.model, found.round), found) is not found:
                text = "the model has another file for this round; left out the file."
                notes.append(Note(text, str(path)))
            elif found:
                notes += found.submission.notes
    finally:
        pool.shutdown(cancel_futures=True)
    return list(entries.values()), notes


def _round_of(source: Source, hub: Hub) -> Round:
    name = source.title
    if Path(name).suffix.lower() not in SUFFIXES:
        raise source.fault("the name does not end in .csv, .parquet or .arrow")
    ids = [it for it in hub.rounds if name.startswith((f"{it}-", f"{it}."))]
    if not ids:
        raise source.fault("the name does not start with one of the hub's rounds")
    return hub.rounds[max(ids, key=len)]


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def find_ensembles(hub: Hub, models: list[str]) -> Iterator[tuple[str, str]]:
    """The models that combine the hub's others, and whether "metadata" or "name" tells so."""
    organisers = {it.partition("-")[0] for it in models if it.lower().endswith("-baseline")}
    for model in models:
        team, _, name = model.partition("-")
        is_organiser = team in organisers or "hub" in team.lower()
        if (declared := _declares_ensemble(hub, model)) is not None:
            yield from [(model, "metadata")] * declared
        elif re.search(r"(?i)hub.?ens", model) or (
            is_organiser and re.match("(?i)lop|.*ensemble", name)
        ):
            yield model, "name"


def _declares_ensemble(hub: Hub, model: str) -> bool | None:
    for ending in ("yml", "yaml"):
        try:
            about = yaml.safe_load(
                (hub.folder / "model-metadata" / f"{model}.{ending}").read_bytes()
            )
        except (OSError, ValueError, RecursionError, yaml.YAMLError):
            continue
        declared = about.get("ensemble_of_hub_models") if isinstance(about, dict) else None
        return declared if isinstance(declared, bool) else None
    return None
