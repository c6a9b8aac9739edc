"""Which table holds which model's predictions."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.tables.formats import SUFFIXES
from parimutuel.tables.header import fold
from parimutuel.tables.packing import PACKED
from parimutuel.tables.source import Source, as_source, is_one_table

_OPTIONS = {"oof": "held_out", "test": "test"}


def role(path: Path) -> str | None:
    """Whether the file's name ends, or else starts, with `oof` or with `test`."""
    words = re.split(r"[ _.-]+", _stem(path).lower())
    return next((word for word in (words[-1], words[0]) if word in _OPTIONS), None)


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
        files = [file for path in paths for file in _tables_at(Path(path), wanted, skipped)]
        found = [(_name(path, wanted), as_source(path, "")) for path in files]
    else:
        found = [] if given is None else [("model", as_source(given, option))]
    first: dict[str, Source] = {}
    for name, source in found:
        if (twin := first.setdefault(fold(name), source)) is not source:
            raise source.fault(f"this and {twin.name} would both be the model {name!r}; rename one")
    return dict(found)


def pair(
    tests: dict[str, Source], names: Sequence[str], needed: Collection[str]
) -> dict[str, Source]:
    """The test tables under their models' names."""
    known = {fold(name): name for name in names}
    for name, source in tests.items():
        if fold(name) not in known:
            raise source.fault(
                f"the table cannot be paired with a model: it would be {name!r}, "
                f"but the models are {listed(names, 20)}"
            )
    paired = {known[fold(name)]: source for name, source in tests.items()}
    if absent := [name for name in needed if name not in paired]:
        text = f"no test file can be paired with the model {listed(absent)}"
        raise InputError(text, advice="see {test}")
    return paired


def _tables_at(given: Path, wanted: str, skipped: set[Path]) -> list[Path]:
    given = given.expanduser()
    if not given.is_dir() or is_one_table(given):
        return [] if given.resolve() in skipped else [given]
    files = [
        path
        for path in sorted(given.iterdir())
        if path.name[0] not in ".~"
        and (is_one_table(path) if path.is_dir() else path.suffix.lower() in SUFFIXES)
        and role(path) in {None, wanted}
        and not re.match("(?i)sample.?submission", path.name)
        and path.resolve() not in skipped
    ]
    if not files:
        raise InputError("the folder holds no tables of predictions", source=str(given))
    return files


def _stem(path: Path) -> str:
    inner = Path(path.stem)
    is_packed = path.suffix.lower() in PACKED and inner.suffix.lower() in SUFFIXES
    return inner.stem if is_packed or path.suffix.lower() == ".gz" else path.stem


def _name(path: Path, wanted: str) -> str:
    """The stem, less its affix; for a file called only oof or test, its folder's name."""
    stem = _stem(path)
    name = re.sub(rf"(?i)[ _.-]+{wanted}$", "", stem)
    if name == stem:
        name = re.sub(rf"(?i)^{wanted}([ _.-]+|$)", "", stem)
    return name or path.resolve().parent.name
