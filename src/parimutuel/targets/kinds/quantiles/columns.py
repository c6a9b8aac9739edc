"""The quantile levels that columns are named after, and whose they are."""

import re
from typing import NamedTuple

import numpy as np

from parimutuel.core.checks import listed
from parimutuel.tables.table import Table
from parimutuel.targets.reading.experts import Columns, arrange

LEVEL_DIGITS = 4  # Levels that agree to so many decimals are the same.
_MEDIAN = 0.5
_NEAR_END = 10.0**-LEVEL_DIGITS / 2  # Nearer to 0 than any other level can be.
_LEVEL = re.compile(r"(?i)(?:(?:q|p|quantile)[ _=-]?)?(\d*[.,]?\d+) ?(%?)")
_EXPERT_AND_LEVEL = re.compile(r"(?i)(.+?)[ _.:-]+((?:q|p|quantile)[ _]?\d*[.,]?\d+|0[.,]\d+)")
# As Nixtla's libraries name them: ETS-lo-90, NHITS-median, TimeGPT-q-10, NHITS_ql0.1.
_BOUND = re.compile(r"(.+)-(lo|hi|q)-(\d\d?(?:\.\d+)?)")
_NAMED_LEVEL = re.compile(r"(.+)(?:-median|[-_]ql(0\.\d+))")


class _Quantile(NamedTuple):
    """What a column's name says that it holds."""

    expert: str
    level: float
    spelling: str  # Of the level.


def find_levels(names: list[str]) -> list[float] | None:
    """The quantile levels that all these names give, as in q0.1, 0.1, p10 or 10%."""
    matches = _matches(_LEVEL, names)
    if len(matches) < len(names):
        return None
    numbers = [match[1].replace(",", ".") for match in matches]
    # q025 and q975 are 2.5% and 97.5%.
    numbers = [re.sub(r"^(\d\d)(\d+)$", r"\1.\2", number) for number in numbers]
    levels = np.array(numbers, float)
    has_percent_sign = any(match[2] for match in matches)
    if has_percent_sign or levels.max() >= 10:  # q1, q2, q3 could be anything.
        levels /= 100
    return levels.tolist() if ((levels > 0) & (levels < 1)).all() else None


def inner_levels(levels: list[float]) -> list[float]:
    """A hub may ask for the levels 0 and 1. No answer is best there, so learning stays inside."""
    inside = {0.0: _NEAR_END, 1.0: 1 - _NEAR_END}
    return [inside.get(level, level) for level in levels]


def _matches(pattern: re.Pattern[str], names: list[str]) -> list[re.Match[str]]:
    return [match for match in map(pattern.fullmatch, names) if match]


def all_end_in_levels(names: list[str]) -> bool:
    """Whether these columns of a wide table all end in a quantile level."""
    return all(map(_EXPERT_AND_LEVEL.fullmatch, names))


def has_several_levels(names: list[str]) -> bool:
    return len({level for level, _ in named_levels(names).values()}) > 1


def is_bound(name: str) -> bool:
    """Whether a column holds an end of an interval, as `ETS-lo-90` does."""
    return bool(_BOUND.fullmatch(name))


def owner_of(name: str) -> str:
    """The expert whose column this is, if the table holds quantiles."""
    for pattern in (_BOUND, _NAMED_LEVEL, _EXPERT_AND_LEVEL):
        if match := pattern.fullmatch(name):
            return match[1]
    return name


def mixes_points_and_quantiles(names: list[str]) -> bool:
    """Whether a wide table has point forecasts beside an expert's lower and upper quantiles."""
    if any(map(is_bound, names)):
        return True
    quantiles = _wide_quantiles(names).values()
    with_lower = {quantile.expert for quantile in quantiles if quantile.level < _MEDIAN}
    with_upper = {quantile.expert for quantile in quantiles if quantile.level > _MEDIAN}
    return bool(with_lower & with_upper) and not all_end_in_levels(names)


def _long_quantiles(names: list[str]) -> dict[str, _Quantile]:
    """What each column of a long table holds, if they all name a level."""
    levels = find_levels(names)
    if levels is None:
        return {}
    return {name: _Quantile("", level, name) for name, level in zip(names, levels, strict=True)}


def _wide_quantiles(names: list[str]) -> dict[str, _Quantile]:
    """What those columns of a wide table hold that name a level."""
    found = {}
    matches = _matches(_EXPERT_AND_LEVEL, names)
    levels = find_levels([match[2] for match in matches]) if matches else None
    if levels:
        for match, level in zip(matches, levels, strict=True):
            found[match[0]] = _Quantile(match[1], level, match[2])
    for name in names:
        if quantile := _nixtla_quantile(name):
            found[name] = quantile
    return found


def _nixtla_quantile(name: str) -> _Quantile | None:
    if match := _BOUND.fullmatch(name):
        share = float(match[3]) / 100
        level = {"lo": (1 - share) / 2, "hi": (1 + share) / 2, "q": share}[match[2]]
    elif match := _NAMED_LEVEL.fullmatch(name):
        level = float(match[2] or _MEDIAN)
    else:
        return None
    return _Quantile(match[1], round(level, 12), f"q{level:g}") if 0 < level < 1 else None


def by_level(table: Table, names: list[str], *, long: bool) -> tuple[Columns, list[float]]:
    """Columns named `q0.1` in a long table; `expert_q0.1` or `expert-lo-80` in a wide one.

    Any other column of a wide table is a point forecast, which counts as a median.
    """
    found = _long_quantiles(names) if long else _wide_quantiles(names)
    if not found:
        odd = [name for name in names if not _LEVEL.fullmatch(name)]
        example = "q0.1" if long else "expert_q0.1"
        raise table.fault(
            f"cannot tell the quantile level of {listed(odd or names)}; name the columns like "
            f"{example}",
            advice="or pass {quantile} or {ignore}",
        )
    names = _without_spare_points(table, names, found)
    points = {name: _Quantile(name, _MEDIAN, "q0.5") for name in names if name not in found}

    # Each level keeps the spelling of the first column that names it.
    spellings: dict[float, str] = {}
    for quantile in [*(found[name] for name in names if name in found), *points.values()]:
        spellings.setdefault(quantile.level, quantile.spelling)
    levels = sorted(spellings)

    quantiles = found | points
    owners = [quantiles[name].expert for name in names]
    parts = [spellings[quantiles[name].level] for name in names]
    columns = arrange(table, names, owners, parts, [spellings[level] for level in levels])
    return columns, levels


def _without_spare_points(table: Table, names: list[str], found: dict[str, _Quantile]) -> list[str]:
    """Less the point forecasts of the experts that also give a median."""
    with_median = {quantile.expert for quantile in found.values() if quantile.level == _MEDIAN}
    spare = [name for name in names if name in with_median and name not in found]
    if spare:
        table.note(f"left out {listed(spare)}, since the same experts give a median.")
    return [name for name in names if name not in spare]


def named_levels(names: list[str]) -> dict[str, tuple[float, str]]:
    """The level, and its spelling, of each column that is called `q0.1` or `lgbm_q0.1`."""
    bare = [name for name in names if find_levels([name])]
    # Only together is p5 known for 5%.
    together = _long_quantiles([name for name in names if _LEVEL.fullmatch(name)] or [""])
    found = together or {name: _long_quantiles([name])[name] for name in bare}
    found = found or _wide_quantiles(names)
    return {
        name: (round(quantile.level, LEVEL_DIGITS), quantile.spelling)
        for name, quantile in found.items()
    }
