"""The files that a path, a pattern or a folder stands for."""

import glob
import os
import re
from pathlib import Path

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.blend.file_names import is_marked, is_named_for, roles, stem_of
from parimutuel.tables.formats import SUFFIXES
from parimutuel.tables.source import is_one_table
from parimutuel.targets.reading.affixes import says_predictions, suggested_role, without_affixes

_SAMPLE_SUBMISSION = re.compile("(?i)sample.?sub")
_PICKLES = {".pkl", ".pickle", ".joblib"}


def find_files(given: Path, wanted: str, skipped: set[Path]) -> list[Path]:
    """Less those that are `skipped`, and in a folder those of the other role than `wanted`."""
    matches = [] if given.exists() else sorted(glob.glob(str(given)))  # noqa: PTH207
    if matches:
        return [file for match in matches for file in find_files(Path(match), wanted, skipped)]
    if not given.is_dir() or is_one_table(given):
        return [] if given.resolve() in skipped else [given]

    own = _tables_in(given, wanted, skipped)
    files = own + _tables_below(given, own, wanted, skipped)
    if not files:
        text = "the folder holds no tables of predictions"
        if any(path.suffix.lower() in _PICKLES for path in given.iterdir()):
            text += ". Pickles are not safe to load; save them as .npy, .csv or .parquet"
        raise InputError(text, source=str(given))
    return _without_contest_files(files, given, wanted)


def note_unsearched(given: list[Path], found: list[Path]) -> list[Note]:
    """Of subfolders with held-out predictions, which may be old copies or the best models."""
    used = {path.resolve().parent for path in found}
    children = [own for folder in filter(Path.is_dir, given) for own in _subfolders(folder, "oof")]
    grandchildren = [own for child in children for own in _subfolders(child, "oof")]
    unsearched = [
        str(folder)
        for folder in [*children, *grandchildren]
        if folder.resolve() not in used and _has_held_out(folder)
    ]
    if not unsearched:
        return []
    text = f"Left out the predictions in {listed(unsearched, 4)}."
    return [Note(f"{text} To use such a folder, name it too, for the test as well.")]


def _has_held_out(folder: Path) -> bool:
    tables = _tables_in(folder, "oof", set())
    return "oof" in roles(tables).values() or bool(tables and is_named_for(folder, "oof"))


def _tables_below(folder: Path, own: list[Path], wanted: str, skipped: set[Path]) -> list[Path]:
    """Each model may have a folder of its own, unless this one plainly has the predictions."""
    candidates = [path for path in own if _may_be_a_model(path)]
    role_of = roles(own)
    has_marked = any(role_of[path] or says_predictions(stem_of(path)) for path in candidates)
    if has_marked or (candidates and is_named_for(folder, wanted)):
        return []
    children = _subfolders(folder, wanted)
    files = [file for child in children for file in _tables_in(child, wanted, skipped)]
    if candidates:
        files = [file for file in files if is_marked(file, wanted)]
    if any(is_marked(file, wanted) and _may_be_a_model(file) for file in files):
        return files
    further = [grandchild for child in children for grandchild in _subfolders(child, wanted)]
    deeper = [file for child in further for file in _tables_in(child, wanted, skipped)]
    return files + [file for file in deeper if is_marked(file, wanted)]


def _may_be_a_model(path: Path) -> bool:
    return bool(without_affixes(stem_of(path))) or says_predictions(stem_of(path))


def _entries(folder: Path) -> list[Path]:
    """Less any folder that is closed to the user, as `lost+found` is."""
    paths = sorted(folder.iterdir())
    return [path for path in paths if not path.is_dir() or os.access(path, os.R_OK | os.X_OK)]


def _subfolders(folder: Path, wanted: str) -> list[Path]:
    return [
        path
        for path in _entries(folder)
        if path.is_dir()
        and not path.name.startswith((".", "_"))
        and not is_one_table(path)
        and suggested_role(path.name) in {None, wanted}
    ]


def _tables_in(folder: Path, wanted: str, skipped: set[Path]) -> list[Path]:
    tables = [path for path in _entries(folder) if _may_hold_predictions(path)]
    role_of = roles(tables)
    if wanted == "oof" and "oof" in role_of.values():
        # Beside files that are marked as held out, these are the contest's, or our own output.
        tables = [path for path in tables if stem_of(path).lower() not in {"train", "submission"}]
    return [
        path for path in tables if role_of[path] in {None, wanted} and path.resolve() not in skipped
    ]


def _without_contest_files(files: list[Path], folder: Path, wanted: str) -> list[Path]:
    """Beside others that are marked as predictions, the folder's `test.csv` holds features."""
    plain = {"test", "submission"} if wanted == "test" else {"train", "submission"}
    others = [path for path in files if path.parent != folder or stem_of(path).lower() not in plain]
    are_marked = any(path.parent != folder or is_marked(path, wanted) for path in others)
    return others if are_marked else files


def _may_hold_predictions(path: Path) -> bool:
    is_hidden = path.name.startswith((".", "~"))
    if is_hidden or _SAMPLE_SUBMISSION.match(path.name):
        return False
    return is_one_table(path) if path.is_dir() else path.suffix.lower() in SUFFIXES
