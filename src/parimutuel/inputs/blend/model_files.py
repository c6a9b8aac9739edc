"""Which table holds which model's predictions."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.tables.formats import SUFFIXES
from parimutuel.tables.header import fold
from parimutuel.tables.packing import PACKED
from parimutuel.tables.source import Source, as_source, is_one_table
from parimutuel.targets.reading.affixes import (
    pairing_key,
    suggested_role,
    without_affixes,
    words_of,
)

_OPTIONS = {"oof": "held_out", "test": "test"}  # The option that gives each role's tables.
_SAMPLE_SUBMISSION = re.compile("(?i)sample.?sub")


def roles(paths: Sequence[Path]) -> dict[Path, str | None]:
    """Whether each file is "oof" or "test", if its name says.

    Either word settles it at the name's end or start. Others, such as `sub` or `pred`, count only
    where another file is named for the same model.
    """
    stems_by_model = defaultdict(set)
    for path in paths:
        stems_by_model[pairing_key(_stem(path))].add(_stem(path))

    def role(stem: str) -> str | None:
        words = words_of(stem.lower())
        for word in (words[-1], words[0]):
            if word in _OPTIONS:
                return word
        twins = stems_by_model[pairing_key(stem)] - {stem}
        if not twins:
            return None
        has_oof_twin = any("oof" in words_of(twin.lower()) for twin in twins)
        return suggested_role(stem) or ("test" if has_oof_twin else None)

    return {path: role(_stem(path)) for path in paths}


def find_models(given: Any, wanted: str, others: Iterable[Path | None] = ()) -> dict[str, Source]:
    """Tables by model name, from a mapping, a table, a folder, or a list of paths.

    Folders are searched, less `others` and files of the other role than `wanted`.
    """
    option = _OPTIONS[wanted]
    if given is None:
        return {}
    if isinstance(given, Mapping):
        return by_name(
            [(str(name), as_source(table, f"{option}[{name!r}]")) for name, table in given.items()]
        )
    if not isinstance(given, str | os.PathLike | list | tuple | Iterator):
        return {"model": as_source(given, option)}

    paths = [given] if isinstance(given, str | os.PathLike) else list(given)
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("pass frames in a mapping, by their models' names", source=option)
    skipped = {path.resolve() for path in others if path}
    files = [file for path in paths for file in _files(Path(path).expanduser(), wanted, skipped)]
    return by_name([(_model_name(file, wanted), as_source(file, "")) for file in files])


def by_name(found: Sequence[tuple[str, Source]]) -> dict[str, Source]:
    first: dict[str, Source] = {}
    for name, source in found:
        twin = first.setdefault(fold(name), source)
        if twin is not source:
            raise source.fault(f"this and {twin.name} would both be the model {name!r}; rename one")
    return dict(found)


def without_bystanders(
    models: dict[str, Source], tests: dict[str, Source]
) -> tuple[dict[str, Source], dict[str, Source], list[Note]]:
    """In a folder of both kinds, a file that is named for neither holds something else."""
    held_out_paths = {source.path for source in models.values()}
    test_paths = {source.path for source in tests.values()}
    # An .npz may well hold both kinds.
    shared = {
        path for path in held_out_paths & test_paths if path and path.suffix.lower() != ".npz"
    }
    has_files_of_each_kind = held_out_paths - shared and test_paths - shared
    if not shared or not has_files_of_each_kind:
        return models, tests, []

    models = {name: source for name, source in models.items() if source.path not in shared}
    tests = {name: source for name, source in tests.items() if source.path not in shared}
    text = f"Left out {listed(sorted(path.name for path in shared))}, named neither oof nor test."
    return models, tests, [Note(text)]


def find_model(name: str, names: Sequence[str]) -> str | None:
    """The model of this name, or else the only one that differs from it by affixes alone."""
    for key in (fold, pairing_key):
        alike = [other for other in names if key(other) == key(name)]
        if len(alike) == 1:
            return alike[0]
    return None


def pair(tests: dict[str, Source], names: Sequence[str]) -> tuple[dict[str, Source], list[Note]]:
    """The test tables under their models' names."""
    is_only_pair = len(tests) == 1 and len(names) == 1
    paired = []
    notes = []
    for name, source in tests.items():
        model = find_model(name, names)
        if model is None and is_only_pair and is_nameless(source):
            model = names[0]
        if model is not None:
            paired.append((model, source))
        elif is_nameless(source) and len(tests) > 1:
            notes.append(Note("left out, since it is named for no model.", source.name))
        else:
            raise source.fault(
                f"the table cannot be paired with a model: it would be {name!r}, "
                f"but the models are {listed(names, 20)}"
            )
    return by_name(paired), notes


def is_nameless(source: Source) -> bool:
    """Whether it is called only the likes of `test.csv` or `submission.csv`."""
    return not without_affixes(_stem(source.path or Path(source.name)))


def find_strays(arguments: list[Path], tests: list[Path]) -> list[int]:
    """The places of the arguments that a shell expanded from a pattern after `--test`."""
    test_files = [path for path in tests if path.is_file()]
    test_folders = {path.parent for path in test_files}
    role_of = roles([*(path for path in arguments if path.is_file()), *test_files])
    held_out_is_elsewhere = any(
        path.is_dir() or path.parent not in test_folders for path in arguments
    )

    def is_stray(place: int, path: Path) -> bool:
        if role_of.get(path) == "test":
            return True
        if path.is_dir():
            return path in arguments[:place]
        is_unmarked_file = path in role_of and role_of[path] is None
        return is_unmarked_file and held_out_is_elsewhere and path.parent in test_folders

    return [place for place, path in enumerate(arguments) if is_stray(place, path)]


def _files(given: Path, wanted: str, skipped: set[Path]) -> list[Path]:
    """The tables that a file, a pattern or a folder stands for."""
    matches = [] if given.exists() else sorted(glob.glob(str(given)))  # noqa: PTH207
    if matches:
        return [file for match in matches for file in _files(Path(match), wanted, skipped)]
    if not given.is_dir() or is_one_table(given):
        return [] if given.resolve() in skipped else [given]

    files = _tables_in(given, wanted, skipped)
    if not any(map(_may_be_a_model, files)):  # Then each model may have a folder of its own.
        files = _tables_in_subfolders(given, wanted, skipped) or files
    if not files:
        raise InputError("the folder holds no tables of predictions", source=str(given))
    return files


def _may_be_a_model(path: Path) -> bool:
    return bool(without_affixes(_stem(path))) or "oof" in path.name.lower()


def _tables_in_subfolders(folder: Path, wanted: str, skipped: set[Path]) -> list[Path]:
    files = []
    for path in sorted(folder.iterdir()):
        is_hidden = path.name.startswith((".", "_"))
        if path.is_dir() and not is_hidden and suggested_role(path.name) in {None, wanted}:
            files += _tables_in(path, wanted, skipped)
    return files


def _tables_in(folder: Path, wanted: str, skipped: set[Path]) -> list[Path]:
    tables = [path for path in sorted(folder.iterdir()) if _may_hold_predictions(path)]
    role_of = roles(tables)
    if wanted == "oof" and "oof" in role_of.values():
        # Beside files that are marked as held out, these are the contest's, or our own output.
        tables = [path for path in tables if _stem(path).lower() not in {"train", "submission"}]
    return [
        path for path in tables if role_of[path] in {None, wanted} and path.resolve() not in skipped
    ]


def _may_hold_predictions(path: Path) -> bool:
    is_hidden = path.name.startswith((".", "~"))
    if is_hidden or _SAMPLE_SUBMISSION.match(path.name):
        return False
    return is_one_table(path) if path.is_dir() else path.suffix.lower() in SUFFIXES


def _stem(path: Path) -> str:
    """`lgbm`, from `lgbm.csv` or `lgbm.csv.zip`."""
    suffix = path.suffix.lower()
    inner = Path(path.stem)
    is_packed = suffix in PACKED and inner.suffix.lower() in SUFFIXES
    return inner.stem if is_packed or suffix == ".gz" else path.stem


def _model_name(path: Path, wanted: str) -> str:
    """The stem, less its affix; for a file called only the likes of oof, its folder's name."""
    stem = _stem(path)
    name = re.sub(rf"(?i)[ _.-]+{wanted}$", "", stem)
    if name == stem:
        name = re.sub(rf"(?i)^{wanted}([ _.-]+|$)", "", stem)
    if name == stem and wanted in words_of(stem.lower()):
        name = without_affixes(stem)
    gives_only_role = not without_affixes(stem) and (wanted == "test" or suggested_role(stem))
    if gives_only_role or not name:
        return path.resolve().parent.name
    return name
