"""The quantile levels that columns are named after, and whose they are."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.tables.header import fold
from parimutuel.tables.table import Table
from parimutuel.targets.reading.experts import Columns, arrange

LEVEL_DIGITS = 4  # Levels that agree to so many decimals are the same.
MEAN = "mean"  # As AutoGluon heads the point forecast that it gives beside its quantiles.
_MEDIAN = 0.5
_CLEAN_DIGITS = 6  # Beyond these, a level holds only the rounding of the arithmetic that made it.
_NEAR_END = 10.0**-LEVEL_DIGITS / 2  # Nearer to 0 than any other level can be.
_LEVEL = re.compile(r"(?i)(?:(?:q|p|quantile)[ _=-]?)?(\d*[.,]?\d+) ?(%?)")
_EXPERT_AND_LEVEL = re.compile(r"(?i)(.+?)[ _.:-]+((?:q|p|quantile)[ _]?\d*[.,]?\d+|0[.,]\d+)")
# As Nixtla's libraries name them: ETS-lo-90, NHITS-median, TimeGPT-q-10, NHITS_ql0.1, and for a
# Huber loss NHITS_q0.1_d1.0.
_BOUND = re.compile(r"(.+)-(lo|hi|q)-(\d\d?(?:\.\d+)?)")
_NAMED_LEVEL = re.compile(r"(.+)(?:-median|[-_]ql(0\.\d+)|_q(0\.\d+)_d\d+(?:\.\d+)?)")
# The parameters of neuralforecast's distributions, as in NHITS-loc and NHITS-lambda-1.
_PARAMETER = re.compile(
    r"(.+)-(?:loc|scale|df|logits|log_mu|total_count|beta_[lr]|(?:spline_knot|spline_height"
    r"|quantile_knot)_\d+|(?:lambda|weight|mu|std|total_count|probs)-\d+)"
)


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
    levels = without_float_noise(levels)
    return levels.tolist() if ((levels > 0) & (levels < 1)).all() else None


def without_float_noise(levels: Floats) -> Floats:
    """
    >>> without_float_noise(np.array([0.6000000000000001, 0.8999999761581421])).tolist()
    [0.6, 0.9]
    """
    return levels.round(_CLEAN_DIGITS)


def _without_noise(spelling: str, level: float) -> str:
    return re.sub(rf"0[.,]\d{{{_CLEAN_DIGITS + 1},}}", f"{level:g}", spelling)


def spare_mean(names: list[str]) -> str | None:
    """The column of means, if these are one model's, and the others are its quantiles."""
    means = [name for name in names if fold(name) == MEAN]
    others = [name for name in names if name not in means]
    return means[0] if means and others and find_levels(others) else None


def without_mean(table: Table, names: list[str]) -> list[str]:
    if mean := spare_mean(names):
        table.note(f"left out {mean!r}, which is no quantile.")
    return [name for name in names if name != mean]


def find_parameters(names: list[str]) -> list[str]:
    """Those that describe the distribution of a model whose forecast is in another column."""
    return [match[0] for match in _matches(_PARAMETER, names) if match[1] in names]


def off_centre_levels(names: list[str]) -> dict[str, float]:
    """Of the columns that Nixtla's libraries have named for a quantile other than the median."""
    found = _nixtla_quantiles(names)
    return {name: own.level for name, own in found.items() if own.level != _MEDIAN}


def inner_levels(levels: list[float]) -> list[float]:
    """A hub may ask for the levels 0 and 1. No answer is best there, so learning stays inside."""
    inside = {0.0: _NEAR_END, 1.0: 1 - _NEAR_END}
    return [inside.get(level, level) for level in levels]


def _matches(pattern: re.Pattern[str], names: list[str]) -> list[re.Match[str]]:
    return [match for match in map(pattern.fullmatch, names) if match]


def all_end_in_levels(names: list[str]) -> bool:
    """Whether these columns of a wide table all end in a quantile level."""
    return all(map(_EXPERT_AND_LEVEL.fullmatch, names))


def are_marked_as_quantiles(names: list[str]) -> bool:
    """Whether these columns of a wide table all have a `q`, and an expert has several levels.

    A bare number may be a setting, as in ridge_0.1, and so may a `p`, as in ar_p12.
    """
    quantiles = _wide_quantiles(names).values()
    marked = [own.expert for own in quantiles if own.spelling.lower().startswith("q")]
    are_all_marked = len(marked) == len(names)
    some_expert_repeats = len(set(marked)) < len(marked)
    return are_all_marked and some_expert_repeats


def has_several_levels(names: list[str]) -> bool:
    return len({level for level, _ in named_levels(names).values()}) > 1


def owner_of(name: str) -> str:
    """The expert whose column this is, if the table holds quantiles."""
    for pattern in (_BOUND, _NAMED_LEVEL, _PARAMETER, _EXPERT_AND_LEVEL):
        if match := pattern.fullmatch(name):
            return match[1]
    return name


def mixes_points_and_quantiles(names: list[str]) -> bool:
    """Whether a wide table has an expert with a spread, though its columns are not all levels."""
    owners = Counter(map(owner_of, names))
    if any(owners[owner_of(name)] > 1 for name in off_centre_levels(names)):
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
    pairs = zip(names, levels, strict=True)
    return {name: _Quantile("", level, _without_noise(name, level)) for name, level in pairs}


def _wide_quantiles(names: list[str]) -> dict[str, _Quantile]:
    """What those columns of a wide table hold that name a level."""
    found = {}
    matches = _matches(_EXPERT_AND_LEVEL, names)
    levels = find_levels([match[2] for match in matches]) if matches else None
    if levels:
        for match, level in zip(matches, levels, strict=True):
            found[match[0]] = _Quantile(match[1], level, _without_noise(match[2], level))
    return found | _nixtla_quantiles(names)


def _nixtla_quantiles(names: list[str]) -> dict[str, _Quantile]:
    levels = {}
    for match in _matches(_BOUND, names):
        share = float(match[3]) / 100
        level = {"lo": (1 - share) / 2, "hi": (1 + share) / 2, "q": share}[match[2]]
        levels[match[0]] = match[1], level + 0.005 * _is_truncated(match, names)
    for match in _matches(_NAMED_LEVEL, names):
        levels[match[0]] = match[1], float(match[2] or match[3] or _MEDIAN)
    return {
        name: _Quantile(expert, round(level, _CLEAN_DIGITS), f"q{round(level, _CLEAN_DIGITS):g}")
        for name, (expert, level) in levels.items()
        if 0 < level < 1
    }


def _is_truncated(bound: re.Match[str], names: list[str]) -> bool:
    """TimeGPT drops a percentile's decimals, so that 2.5 and 97.5 become the odd pair 2 and 97."""
    expert, side, number = bound.groups()
    if side != "q" or not number.isdecimal():
        return False

    def has(percent: int) -> bool:
        return f"{expert}-q-{percent}" in names

    percent = int(number)
    return has(99 - percent) and not has(100 - percent) and not has(percent + 1)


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
