"""Which table holds which model's predictions."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.blend.file_names import (
    model_name,
    stem_and_folder,
    stem_of,
    without_fold,
    without_scores,
)
from parimutuel.inputs.blend.folders import find_files
from parimutuel.tables.header import fold
from parimutuel.tables.names import matching
from parimutuel.tables.source import Source, as_source
from parimutuel.targets.reading.affixes import pairing_key

_OPTIONS = {"oof": "held_out", "test": "test"}  # The option that gives each role's tables.
_MOST_CACHED = 10_000

Found = list[tuple[str, Source]]  # Tables with their models' names, which several may share.


def find_tables(
    given: Any, wanted: str, others: Iterable[Path | None] = (), known: Collection[str] = ()
) -> Found:
    """From a mapping, a table, a folder, or a list of paths. `known` are the models, if settled.

    Folders are searched, less `others` and files of the other role than `wanted`.
    """
    option = _OPTIONS[wanted]
    if given is None:
        return []
    if isinstance(given, Mapping):
        return [
            (str(name), as_source(table, f"{option}[{name!r}]")) for name, table in given.items()
        ]
    named = as_paths(given, wanted)
    if named is None:
        return [("model", as_source(given, option))]

    skipped = {path.resolve() for path in others if path}
    files = [(file, file != path) for path in named for file in find_files(path, wanted, skipped)]
    places = {file: stem_and_folder(file) for file, _ in files}
    n_folds = Counter((folder, without_fold(stem)) for stem, folder in places.values())

    def name_of(file: Path) -> str:
        own = model_name(stem_of(file), file.parent, wanted)
        stem, folder = places[file]
        shared = without_fold(stem)
        is_one_fold = n_folds[folder, shared] > 1 and own not in known
        return model_name(shared, folder, wanted) if is_one_fold else own

    return [(name_of(file), Source(str(file), file, is_found)) for file, is_found in files]


def as_paths(given: Any, wanted: str) -> list[Path] | None:
    """None for a frame or a mapping."""
    if not isinstance(given, str | os.PathLike | list | tuple | Iterator):
        return None
    paths = [given] if isinstance(given, str | os.PathLike) else list(given)
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        text = "pass frames in a mapping, by their models' names"
        raise InputError(text, source=_OPTIONS[wanted])
    return [Path(path).expanduser() for path in paths]


def matching_tables(patterns: list[str], found: Found) -> Found:
    """Those that the names or patterns match, by their models or files.

    There are none unless each matches some, since it may then be for a model within a table.
    """
    if len(found) == 1:
        return []
    names = list(dict.fromkeys(name for name, _ in found))
    chosen = set()
    for pattern in patterns:
        models = matching_models(pattern, names)
        matches = {
            place
            for place, (name, source) in enumerate(found)
            if name in models
            or any(matching(pattern, [own]) for own in (source.title, source.stem))
        }
        if not matches:
            return []
        chosen |= matches
    return [found[place] for place in sorted(chosen)]


def by_name(found: Sequence[tuple[str, Source]]) -> dict[str, Source]:
    first: dict[str, Source] = {}
    for name, source in found:
        twin = first.setdefault(fold(name), source)
        if twin is not source:
            raise source.fault(f"this and {twin.name} would both be the model {name!r}; rename one")
    return dict(found)


def without_bystanders(models: Found, tests: Found) -> tuple[Found, Found, list[Note]]:
    """In a folder of both kinds, a file that is named for neither holds something else."""
    held_out_paths = {source.path for _, source in models}
    test_paths = {source.path for _, source in tests}
    # An .npz may well hold both kinds.
    shared = {
        path for path in held_out_paths & test_paths if path and path.suffix.lower() != ".npz"
    }
    has_files_of_each_kind = held_out_paths - shared and test_paths - shared
    if not shared or not has_files_of_each_kind:
        return models, tests, []

    models = [(name, source) for name, source in models if source.path not in shared]
    tests = [(name, source) for name, source in tests if source.path not in shared]
    files = listed(sorted({path.name for path in shared}))
    text = f"Left out {files}, named neither oof nor test, nor for a model that has both."
    return models, tests, [Note(text)]


def find_model(name: str, names: Sequence[str]) -> str | None:
    """The model of this name, or else the only one that differs from it by affixes and scores."""
    for key in (_folded, _paired, _unscored):
        alike = [other for other in names if key(other) == key(name)]
        if len(alike) == 1:
            return alike[0]
    return None


# Hundreds of names are each compared with all the others.
_folded = lru_cache(_MOST_CACHED)(fold)
_paired = lru_cache(_MOST_CACHED)(pairing_key)


@lru_cache(_MOST_CACHED)
def _unscored(name: str) -> str:
    return pairing_key(without_scores(name))


def matching_models(pattern: str, names: Sequence[str]) -> list[str]:
    """The model of this name, or those that match it, where * stands for any letters."""
    found = find_model(pattern, names)
    return matching(pattern, list(names)) if found is None else [found]
