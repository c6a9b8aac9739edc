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
from parimutuel.inputs.blend.affixes import pairing_key, suggested_role, without_affixes, words_of
from parimutuel.tables.formats import SUFFIXES
from parimutuel.tables.header import fold
from parimutuel.tables.packing import PACKED
from parimutuel.tables.source import Source, as_source, is_one_table

_OPTIONS = {"oof": "held_out", "test": "test"}


def roles(paths: Sequence[Path]) -> dict[Path, str | None]:
    """Whether each file is "oof" or "test", if its name says.

    Either word settles it at the name's end or start. Others, such as `sub` or `pred`, count only
    where another file is named for the same model.
    """
    alike = defaultdict(list)
    for path in paths:
        alike[pairing_key(_stem(path))].append(_stem(path))

    def role(stem: str) -> str | None:
        words, twins = words_of(stem.lower()), set(alike[pairing_key(stem)]) - {stem}
        if plain := next((it for it in (words[-1], words[0]) if it in _OPTIONS), None):
            return plain
        if not twins:
            return None
        has_oof = any("oof" in words_of(twin.lower()) for twin in twins)
        return suggested_role(stem) or ("test" if has_oof else None)

    return {path: role(_stem(path)) for path in paths}


def find_models(given: Any, wanted: str, others: Iterable[Path | None] = ()) -> dict[str, Source]:
    """Tables by model name, from a mapping, a table, a folder, or a list of paths.

    Folders are searched, less `others` and files of the other role than `wanted`.
    """
    option = _OPTIONS[wanted]
    if isinstance(given, Mapping):
        found = [(str(name), as_source(it, f"{option}[{name!r}]")) for name, it in given.items()]
    elif isinstance(given, str | os.PathLike | list | tuple | Iterator):
        paths = [given] if isinstance(given, str | os.PathLike) else list(given)
        if not all(isinstance(it, str | os.PathLike) for it in paths):
            raise InputError("pass frames in a mapping, by their models' names", source=option)
        skipped = {path.resolve() for path in others if path}
        files = [it for path in paths for it in _files(Path(path).expanduser(), wanted, skipped)]
        found = [(_name(path, wanted), as_source(path, "")) for path in files]
    else:
        found = [] if given is None else [("model", as_source(given, option))]
    return by_name(found)


def by_name(found: Sequence[tuple[str, Source]]) -> dict[str, Source]:
    first: dict[str, Source] = {}
    for name, source in found:
        if (twin := first.setdefault(fold(name), source)) is not source:
            raise source.fault(f"this and {twin.name} would both be the model {name!r}; rename one")
    return dict(found)


def without_bystanders(
    models: dict[str, Source], tests: dict[str, Source]
) -> tuple[dict[str, Source], dict[str, Source], list[Note]]:
    """In a folder of both kinds, a file that is named for neither holds something else."""
    held_out, new = ({it.path for it in side.values()} for side in (models, tests))
    shared = {it for it in held_out & new if it and it.suffix.lower() != ".npz"}
    if not (shared and held_out - shared and new - shared):
        return models, tests, []
    models, tests = (
        {k: it for k, it in side.items() if it.path not in shared} for side in (models, tests)
    )
    text = f"Left out {listed(sorted(it.name for it in shared))}, named neither oof nor test."
    return models, tests, [Note(text)]


def find_model(name: str, names: Sequence[str]) -> str | None:
    """The model of this name, or else the only one that differs from it by affixes alone."""
    for key in (fold, pairing_key):
        if len(alike := [it for it in names if key(it) == key(name)]) == 1:
            return alike[0]
    return None


def pair(tests: dict[str, Source], names: Sequence[str]) -> tuple[dict[str, Source], list[Note]]:
    """The test tables under their models' names."""
    paired, notes = [], []
    for name, source in tests.items():
        model = find_model(name, names)
        if model is None and len(tests) == len(names) == 1 and is_nameless(source):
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
    files = [path for path in arguments if path.is_file()]
    role = roles([*files, *(path for path in tests if path.is_file())])
    folders = {path.parent for path in tests if path.is_file()}
    is_apart = any(it.is_dir() or it.parent not in folders for it in arguments)

    def is_stray(place: int, path: Path) -> bool:
        is_beside = is_apart and path.parent in folders and role.get(path, "oof") != "oof"
        is_again = path.is_dir() and path in arguments[:place]
        return role.get(path) == "test" or is_beside or is_again

    return [place for place, path in enumerate(arguments) if is_stray(place, path)]


def _files(given: Path, wanted: str, skipped: set[Path]) -> list[Path]:
    if not given.exists() and (matches := sorted(glob.glob(str(given)))):  # noqa: PTH207
        return [it for path in matches for it in _files(Path(path), wanted, skipped)]
    if not given.is_dir() or is_one_table(given):
        return [] if given.resolve() in skipped else [given]
    files = _tables_in(given, wanted, skipped)
    if all(is_nameless(Source("", it)) and "oof" not in it.name.lower() for it in files):
        folders = [it for it in sorted(given.iterdir()) if it.is_dir() and it.name[0] not in "._"]
        folders = [it for it in folders if suggested_role(it.name) in {None, wanted}]
        files = [it for folder in folders for it in _tables_in(folder, wanted, skipped)] or files
    if not files:
        raise InputError("the folder holds no tables of predictions", source=str(given))
    return files


def _tables_in(folder: Path, wanted: str, skipped: set[Path]) -> list[Path]:
    tables = [
        path
        for path in sorted(folder.iterdir())
        if path.name[0] not in ".~"
        and (is_one_table(path) if path.is_dir() else path.suffix.lower() in SUFFIXES)
        and not re.match("(?i)sample.?sub", path.name)
    ]
    role = roles(tables)
    if wanted == "oof" and "oof" in role.values():  # Then these are the contest's, or our own.
        role |= {it: "other" for it in tables if _stem(it).lower() in {"train", "submission"}}
    return [it for it in tables if role[it] in {None, wanted} and it.resolve() not in skipped]


def _stem(path: Path) -> str:
    inner = Path(path.stem)
    is_packed = path.suffix.lower() in PACKED and inner.suffix.lower() in SUFFIXES
    return inner.stem if is_packed or path.suffix.lower() == ".gz" else path.stem


def _name(path: Path, wanted: str) -> str:
    """The stem, less its affix; for a file called only the likes of oof, its folder's name."""
    stem = _stem(path)
    name = re.sub(rf"(?i)[ _.-]+{wanted}$", "", stem)
    if name == stem:
        name = re.sub(rf"(?i)^{wanted}([ _.-]+|$)", "", stem)
    if name == stem and wanted in words_of(stem.lower()):
        name = without_affixes(stem)
    is_bare = not without_affixes(stem) and (wanted == "test" or suggested_role(stem))
    return path.resolve().parent.name if is_bare or not name else name
