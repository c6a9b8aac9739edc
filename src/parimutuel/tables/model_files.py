"""Which file holds which model's predictions."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from parimutuel.core.checks import listed
from parimutuel.tables.formats import SUFFIXES
from parimutuel.tables.header import fold


def role(path: Path) -> str | None:
    """Whether the file's name ends, or else starts, with `oof` or with `test`."""
    words = re.split(r"[ _.-]+", _stem(path).lower())
    return next((word for word in (words[-1], words[0]) if word in {"oof", "test"}), None)


def find_models(
    paths: Iterable[Path], wanted: str, others: Iterable[Path | None]
) -> dict[str, Path]:
    """Files by model name. Folders are searched, less `others` and files of the other role."""
    skipped = {path.resolve() for path in others if path}
    models: dict[str, Path] = {}
    for given in paths:
        files = [given]
        if given.is_dir():
            files = [
                path
                for path in sorted(given.iterdir())
                if path.suffix.lower() in SUFFIXES and path.name[0] not in ".~"
            ]
            files = [path for path in files if role(path) in {None, wanted}]
            files = [it for it in files if not re.match("(?i)sample.?submission", it.name)]
        files = [path for path in files if path.resolve() not in skipped]
        if given.is_dir() and not files:
            raise ValueError(f"{given} holds no tables of predictions")
        for path in files:
            name = _name(path, wanted)
            if twin := next(
                (it for other, it in models.items() if fold(other) == fold(name)), None
            ):
                raise ValueError(f"{twin} and {path} would both be the model {name!r}; rename one")
            models[name] = path
    return models


def pair(tests: dict[str, Path], names: Sequence[str], needed: Collection[str]) -> dict[str, Path]:
    """The test files under their models' names."""
    known = {fold(name): name for name in names}
    for name, path in tests.items():
        if fold(name) not in known:
            raise ValueError(
                f"{path} cannot be paired with a model: it would be {name!r}, "
                f"but the models are {listed(names, 20)}"
            )
    paired = {known[fold(name)]: path for name, path in tests.items()}
    if absent := [name for name in needed if name not in paired]:
        raise ValueError(f"no test file can be paired with the model {listed(absent)}")
    return paired


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _name(path: Path, wanted: str) -> str:
    """The stem, less its affix; for a file called only oof or test, its folder's name."""
    stem = _stem(path)
    name = re.sub(rf"(?i)[ _.-]+{wanted}$", "", stem)
    if name == stem:
        name = re.sub(rf"(?i)^{wanted}([ _.-]+|$)", "", stem)
    return name or path.resolve().parent.name
