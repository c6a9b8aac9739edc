"""What a file's name says: whose predictions it holds, and whether for held-out or test rows."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from parimutuel.tables.formats import SUFFIXES
from parimutuel.tables.packing import PACKED
from parimutuel.targets.reading.affixes import (
    pairing_key,
    says_predictions,
    suggested_role,
    without_affixes,
    words_of,
)

_FOLD = re.compile(r"(?i)[ _.-]*(?<![a-z0-9])fold[ _-]?\d+(?![a-z0-9])")
_DECIMAL = r"\d+\.\d{2,}"
_SCORE = re.compile(rf"(?i)[ _-]*(?<![a-z0-9])(cv|lb|auc|rmse|score)?[ _=-]?{_DECIMAL}")


def stem_of(path: Path) -> str:
    """`lgbm`, from `lgbm.csv` or `lgbm.csv.zip`."""
    suffix = path.suffix.lower()
    inner = Path(path.stem)
    is_packed = suffix in PACKED and inner.suffix.lower() in SUFFIXES
    return inner.stem if is_packed or suffix == ".gz" else path.stem


def without_fold(stem: str) -> str:
    """`lgbm_test`, from `lgbm_test_fold3`."""
    return _FOLD.sub("", stem).strip(" _.-")


def stem_and_folder(path: Path) -> tuple[str, Path]:
    """`lgbm/fold3/oof.csv` is taken as `lgbm/oof_fold3.csv` would be."""
    folder = path.parent
    if _FOLD.fullmatch(folder.name):
        return f"{stem_of(path)}_{folder.name}", folder.parent
    return stem_of(path), folder


def without_scores(name: str) -> str:
    """`lgbm`, from `lgbm_cv0.1425_lb0.1525`."""
    return _SCORE.sub("", name)


def roles(paths: Sequence[Path]) -> dict[Path, str | None]:
    """Whether each file is "oof" or "test", if its name says.

    Either word settles it at the name's end or start. Others, such as `sub` or `pred`, count only
    where another file is named for the same model.
    """
    stems = {path: without_scores(without_fold(stem_of(path))) for path in paths}
    stems_by_model = defaultdict(set)
    for stem in stems.values():
        stems_by_model[pairing_key(stem)].add(stem)

    def role(stem: str) -> str | None:
        words = words_of(stem.lower())
        for word in (words[-1], words[0]):
            if word in {"oof", "test"}:
                return word
        twins = stems_by_model[pairing_key(stem)] - {stem}
        if not twins:
            return None
        has_oof_twin = any("oof" in words_of(twin.lower()) for twin in twins)
        return suggested_role(stem) or ("test" if has_oof_twin else None)

    return {path: role(stem) for path, stem in stems.items()}


def is_marked(path: Path, wanted: str) -> bool:
    """Whether its name, or its folder's, says that it holds predictions that may have this role."""
    stem = stem_of(path)
    is_for_test = wanted == "test" and suggested_role(stem) == "test"
    return is_for_test or says_predictions(stem) or is_named_for(path.parent, wanted)


def is_named_for(folder: Path, wanted: str) -> bool:
    """As `oof` and `predictions` are."""
    name = folder.resolve().name
    says_only_role = bool(name) and not without_affixes(name) and name.lower() != "train"
    return says_only_role and suggested_role(name) in {None, wanted}


def model_name(stem: str, folder: Path, wanted: str) -> str:
    """The stem, less its affix; for a file called only the likes of oof, its folder's name."""
    name = re.sub(rf"(?i)[ _.-]+{wanted}$", "", stem)
    if name == stem:
        name = re.sub(rf"(?i)^{wanted}([ _.-]+|$)", "", stem)
    if name == stem and wanted in words_of(stem.lower()):
        name = without_affixes(stem)
        for score in re.findall(_DECIMAL, stem):  # Without its point it would be no score.
            name = name.replace(score.replace(".", "_"), score)
    gives_only_role = not without_affixes(stem) and (wanted == "test" or suggested_role(stem))
    if gives_only_role or not name:
        return folder.resolve().name
    return name
