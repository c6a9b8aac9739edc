"""A hub's models: their files, and which of them combine the others."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from parimutuel.core.errors import InputError, Note, note_of
from parimutuel.core.parallel import count_threads
from parimutuel.core.progress import counted
from parimutuel.inputs.hub.config import Hub, Round
from parimutuel.inputs.hub.metadata import IS_ENSEMBLE, Metadata, says
from parimutuel.inputs.hub.submissions import RoundReader, Submission
from parimutuel.tables.formats import SUFFIXES
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source

_MOST_THREADS = 4  # Only the parsing, about half of the work, lets other threads run.
NOT_FORECASTS = ("readme", "licen", "metadata")  # How such files' names start.
_HUB_ENSEMBLE = re.compile(r"(?i)hub.?ens")
_ENSEMBLE = re.compile(r"(?i)lop|.*ensemble")  # A linear opinion pool is one too.


class Entry(NamedTuple):
    model: str
    round: Round
    submission: Submission
    path: Path


def list_models(hub: Hub) -> list[str]:
    if not hub.output_folder.is_dir():
        raise InputError("no such folder, which a hub must have", source=str(hub.output_folder))
    return [path.name for path in _visible(hub.output_folder) if path.is_dir()]


def list_files(hub: Hub, model: str) -> list[Path]:
    paths = _visible(hub.output_folder / model)
    return [path for path in paths if not path.name.lower().startswith(NOT_FORECASTS)]


def read_entries(
    hub: Hub, models: list[str], rounds: list[Round], options: ReadOptions, target: str
) -> tuple[list[Entry], list[Note]]:
    """Every file for these rounds that can be read, and a note on all that was left out."""
    readers = {round: RoundReader(hub, round, options, target) for round in rounds}
    paths = [path for model in models for path in list_files(hub, model)]

    entries: dict[tuple[str, Round], Entry] = {}
    notes = []
    pool = ThreadPoolExecutor(min(count_threads(None), _MOST_THREADS))
    try:
        results = pool.map(partial(_read_entry, hub, readers), paths)
        for result in counted(results, "Reading the hub", len(paths)):
            if result is None:
                continue
            if isinstance(result, Note):
                notes.append(result)
            elif (result.model, result.round) in entries:
                text = "the model has another file for this round; left out the file."
                notes.append(Note(text, str(result.path)))
            else:
                entries[result.model, result.round] = result
                notes += result.submission.notes
    finally:
        pool.shutdown(cancel_futures=True)
    return list(entries.values()), notes


def _read_entry(hub: Hub, readers: dict[Round, RoundReader], path: Path) -> Entry | Note | None:
    """A note for a faulty file, and None for one whose round is not wanted."""
    source = Source(str(path), path)
    try:
        round = _round_of(source, hub)
        if round not in readers:
            return None
        return Entry(path.parent.name, round, readers[round].read(source), path)
    except InputError as error:
        note = note_of(error)
        return replace(note, text=f"{note.text.rstrip('.')}; left out the file.", advice="")


def _round_of(source: Source, hub: Hub) -> Round:
    name = source.title
    if Path(name).suffix.lower() not in SUFFIXES:
        raise source.fault("the name does not end in .csv, .parquet or .arrow")
    round_id = round_in_name(name, hub.rounds)
    if round_id is None:
        raise source.fault("the name does not start with one of the hub's rounds")
    return hub.rounds[round_id]


def round_in_name(file_name: str, round_ids: Iterable[str]) -> str | None:
    starts = filter(file_name.startswith, round_ids)
    ids = [name for name in starts if file_name.startswith(("-", "."), len(name))]
    return max(ids, key=len, default=None)


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def find_ensembles(models: dict[str, Metadata]) -> Iterator[tuple[str, str]]:
    """The models that combine the hub's others, and whether "metadata" or "name" tells so."""
    baselines = [model for model in models if model.lower().endswith("-baseline")]
    organisers = {model.partition("-")[0] for model in baselines}
    for model, metadata in models.items():
        declared = says(metadata, IS_ENSEMBLE)
        if declared:
            yield model, "metadata"
        elif declared is None and _is_called_ensemble(model, organisers):
            yield model, "name"


def _is_called_ensemble(model: str, organisers: set[str]) -> bool:
    """Any other team's ensemble is of its own models."""
    if _HUB_ENSEMBLE.search(model):
        return True
    team, _, name = model.partition("-")
    is_organiser = team in organisers or "hub" in team.lower()
    return is_organiser and bool(_ENSEMBLE.match(name))
