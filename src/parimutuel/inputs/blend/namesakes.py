"""Files that would all be one model: its folds, its copies in other formats, or other models."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from parimutuel.core.checks import listed
from parimutuel.core.errors import Note
from parimutuel.inputs.blend.file_names import stem_and_folder, stem_of, without_fold
from parimutuel.inputs.blend.model_files import Found, by_name
from parimutuel.tables.arrays import ARRAYS
from parimutuel.tables.header import fold
from parimutuel.tables.source import Source
from parimutuel.targets.reading.affixes import says_predictions, suggested_role

# From a model's files for each fold to one source.
Join = Callable[[list[Source]], Source]


def settle(found: Found, wanted: str, join: Join) -> tuple[dict[str, Source], list[Note]]:
    """One source for each name. A clash that remains is refused."""
    namesakes = defaultdict(list)
    for name, source in found:
        namesakes[fold(name)].append((name, source))
    settled: Found = []
    passed_over = []
    for group in namesakes.values():
        name = group[0][0]
        sources = [source for _, source in group]
        if len(sources) == 1 or not all(source.path for source in sources):
            settled += group
            continue
        by_folder = defaultdict(list)
        for source in _best(sources, lambda path: _standing(path, wanted)):
            _, folder = stem_and_folder(_path(source))
            by_folder[folder.resolve()].append(source)
        used = []
        for folder, own in by_folder.items():
            full_name = name if len(by_folder) == 1 else f"{folder.name}_{name}"
            kept = preferred(own)
            used += kept
            if len(kept) > 1 and all(_is_of_one_fold(_path(source)) for source in kept):
                kept = [join(kept)]
            settled += [(full_name, source) for source in kept]
        passed_over += [source.name for source in sources if source not in used]
    return by_name(settled), note_passed_over(passed_over)


def note_passed_over(files: list[str]) -> list[Note]:
    if not files:
        return []
    return [Note(f"Left out {listed(files, 4)}, since another file has the name.")]


def preferred(sources: list[Source]) -> list[Source]:
    """Of one model's files, as `pred_a.npy` is to `submission_a.csv`."""
    return _best(sources, _preference) if all(source.path for source in sources) else sources


def _best(sources: list[Source], rank: Callable[[Path], tuple[int, ...]]) -> list[Source]:
    """Those of the highest rank; and any that the user has named, which must not be passed over."""
    highest = max(rank(_path(source)) for source in sources)
    return [source for source in sources if rank(_path(source)) == highest or not source.is_found]


def _standing(path: Path, wanted: str) -> tuple[int, ...]:
    """`X_test` has it over `X`, and a file over its old copy in a subfolder."""
    stem = stem_of(path)
    return suggested_role(stem) == wanted or says_predictions(stem), -len(path.resolve().parts)


def _preference(path: Path) -> tuple[int, ...]:
    """Within a folder. A submission may hold only labels, and an array has no ids."""
    stem = stem_of(path)
    suffix = path.suffix.lower()
    return (
        says_predictions(stem) or path.name.lower() == "test.npy",
        not _is_of_one_fold(path),
        suffix not in ARRAYS,
        suffix == ".parquet",
    )


def _is_of_one_fold(path: Path) -> bool:
    stem, _ = stem_and_folder(path)
    return stem != without_fold(stem)


def _path(source: Source) -> Path:
    assert source.path is not None
    return source.path
