"""The folder that holds the site, and perhaps files of the user's own."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.core.files import replacing

_RECORD = ".parimutuel-site"  # The paths that a build wrote, and that the next may so remove.
_DRAFT_PREFIX = ".parimutuel-draft-"
_HOSTS_FILES = {"CNAME"}  # These and hidden files may be there before the first build.


class OutFolder:
    """A folder that cannot be used is refused at once, before any work is done."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.parent.is_dir():
            raise self._refusal(f"the folder {path.parent} does not exist")
        if os.path.lexists(path) and not path.is_dir():
            raise self._refusal("this is not a folder; choose another name")
        if path.is_dir() and not (path / _RECORD).exists():
            shown = {entry.name for entry in path.iterdir() if not entry.name.startswith(".")}
            if others := sorted(shown - _HOSTS_FILES):
                text = f"this folder holds {listed(others)}, and no site that parimutuel wrote"
                raise self._refusal(f"{text}; choose a new or empty one")

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """The draft is inside the folder, since files are moved quickly only within one disk."""
        is_new = not self._path.exists()
        self._path.mkdir(exist_ok=True)
        for left_by_a_crash in self._path.glob(f"{_DRAFT_PREFIX}*"):
            shutil.rmtree(left_by_a_crash)
        try:
            with tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=self._path) as draft:
                yield Path(draft)
        finally:
            if is_new:
                _remove_if_empty(self._path)

    def publish(self, draft: Path, paths: list[str]) -> None:
        """Each file is replaced whole. If this is cut off, the next build puts it right."""
        if not all((draft / path).exists() for path in paths):
            raise self._refusal("another build began here, so this one was given up")
        old = self._read_record()
        self._refuse_obstacles(paths, old)
        self._write_record(old.union(paths))
        for path in paths:
            file = self._path / path
            file.parent.mkdir(parents=True, exist_ok=True)
            (draft / path).replace(file)
        for path in old.difference(paths):
            self._remove(path)
        self._write_record(paths)

    def _read_record(self) -> set[str]:
        """Only files that are really within the folder, whatever has been done to the record."""
        record = self._path / _RECORD
        if not record.exists():
            return set()
        paths = record.read_text("utf-8", "replace").splitlines()
        return set(paths).intersection(self._visible_files())

    def _visible_files(self) -> Iterator[str]:
        for folder, folders, files in os.walk(self._path):
            folders[:] = [name for name in folders if not name.startswith(".")]
            within = Path(folder).relative_to(self._path)
            yield from ((within / name).as_posix() for name in files)

    def _write_record(self, paths: Iterable[str]) -> None:
        with replacing(self._path / _RECORD) as file:
            file.write_text("".join(f"{path}\n" for path in sorted(paths)), "utf-8")

    def _refuse_obstacles(self, paths: list[str], old: set[str]) -> None:
        new = [Path(path) for path in paths if path not in old]
        obstacles = [path for path in new if os.path.lexists(self._path / path)]
        for folder in {folder for path in new for folder in path.parents[:-1]}:
            if (self._path / folder).is_symlink() or (self._path / folder).is_file():
                obstacles.append(folder)
        if obstacles:
            names = listed(sorted(path.as_posix() for path in obstacles))
            raise self._refusal(f"the site would replace your own {names}; move that elsewhere")

    def _remove(self, path: str) -> None:
        (self._path / path).unlink()
        for folder in Path(path).parents[:-1]:
            _remove_if_empty(self._path / folder)

    def _refusal(self, text: str) -> InputError:
        return InputError(text, source=str(self._path))


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
