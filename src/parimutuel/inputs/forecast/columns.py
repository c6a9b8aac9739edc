"""Which columns of a table hold forecasts: whose, and for which quantile level or class."""

import re
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import SUM_TOLERANCE, listed
from parimutuel.inputs.features import is_id_name
from parimutuel.inputs.names import find_name
from parimutuel.tables.header import fold
from parimutuel.tables.table import Table

_COUNTER_NAMES = {"#", "n", "x", "...1"}  # As spreadsheets and R head the rows' numbers.
_MEDIAN = 0.5
_LEVEL = re.compile(r"(?i)(?:(?:q|p|quantile)[ _=-]?)?(\d*[.,]?\d+) ?(%?)")
_EXPERT_AND_LEVEL = re.compile(r"(?i)(.+?)[ _.:-]+((?:q|p|quantile)[ _]?\d*[.,]?\d+|0[.,]\d+)")
# As Nixtla's libraries name them: ETS-lo-90, NHITS-median, TimeGPT-q-10, NHITS_ql0.1.
_BOUND = re.compile(r"(.+)-(lo|hi|q)-(\d\d?(?:\.\d+)?)")
_NAMED_LEVEL = re.compile(r"(.+)(?:-median|[-_]ql(0\.\d+))")


class Columns(NamedTuple):
    """`names[i][d]` is expert i's column for `parts[d]`. A long table has one such row.

    The name is "" for a quantile level that the expert has no column for.
    """

    experts: list[str]
    parts: list[str]
    names: list[list[str]]
    quantiles: list[float] | None = None


class _Quantile(NamedTuple):
    """What a column's name says that it holds."""

    expert: str
    level: float
    spelling: str  # Of the level.


def one_each(names: list[str]) -> Columns:
    return Columns(names, ["forecast"], [[name] for name in names])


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


def _matches(pattern: re.Pattern[str], names: list[str]) -> list[re.Match[str]]:
    return [match for match in map(pattern.fullmatch, names) if match]


def all_end_in_levels(names: list[str]) -> bool:
    """Whether these columns of a wide table all end in a quantile level."""
    return all(map(_EXPERT_AND_LEVEL.fullmatch, names))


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


def by_level(table: Table, names: list[str], *, long: bool) -> Columns:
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
    columns = _arrange(table, names, owners, parts, [spellings[level] for level in levels])
    return columns._replace(quantiles=levels)


def _without_spare_points(table: Table, names: list[str], found: dict[str, _Quantile]) -> list[str]:
    """Less the point forecasts of the experts that also give a median."""
    with_median = {quantile.expert for quantile in found.values() if quantile.level == _MEDIAN}
    spare = [name for name in names if name in with_median and name not in found]
    if spare:
        table.note(f"left out {listed(spare)}, since the same experts give a median.")
    return [name for name in names if name not in spare]


def by_class(table: Table, names: list[str], labels: list[str]) -> Columns | None:
    """Columns named `expert_CLASS` in a wide table; None unless that is how they are named."""
    splits = [_split_off_class(name, labels) for name in names]
    owners = [owner for owner, _ in splits]
    parts = [part for _, part in splits]
    if not any(owners):
        return None
    # In model_0 and model_1 the numbers name experts, unless the columns add up to 1.
    of_first_owner = [name for name, owner in zip(names, owners, strict=True) if owner == owners[0]]
    if len(labels) <= 2 and not _add_up_to_one(table, of_first_owner):
        return None

    unowned = [name for name, owner in zip(names, owners, strict=True) if not owner]
    if unowned:
        raise table.fault(
            f"{listed(unowned)} must be named expert_CLASS, for the classes {listed(labels)}",
            column=unowned[0],
            advice="leave other columns out with {ignore}",
        )
    classes = list(dict.fromkeys(parts))
    columns = _arrange(table, names, owners, parts, classes)
    for owner, own_names in zip(columns.experts, columns.names, strict=True):
        absent = [label for label, name in zip(classes, own_names, strict=True) if not name]
        if absent:
            raise table.fault(f"{owner!r} has no column for {listed(absent)}")
    return columns


def _add_up_to_one(table: Table, names: list[str]) -> bool:
    """Whether there are several columns, which do so on every line that has no gap."""
    totals = np.sum([table.numbers(name) for name in names], axis=0)
    is_off = np.abs(totals - 1) > SUM_TOLERANCE
    return len(names) > 1 and not is_off.any()


def _split_off_class(name: str, labels: list[str]) -> tuple[str, str]:
    """At the gap after which a known class follows, or else at the last one."""
    splits = [(name[: gap.start()], name[gap.end() :]) for gap in re.finditer("[ _.:]", name)]
    for owner, ending in splits:
        if find_name(ending, labels) is not None:
            return owner, ending
    return splits[-1] if splits else ("", name)


def _arrange(
    table: Table, names: list[str], owners: list[str], parts: list[str], order: list[str]
) -> Columns:
    """From each column's owner and part to each expert's columns, with the parts in `order`."""
    found: dict[tuple[str, str], str] = {}
    for name, owner, part in zip(names, owners, parts, strict=True):
        twin = found.setdefault((owner, part), name)
        if twin != name:
            raise table.fault(f"the columns {twin!r} and {name!r} mean the same", column=name)
    experts = list(dict.fromkeys(owners))
    grid = [[found.get((owner, part), "") for part in order] for owner in experts]
    return Columns(experts, order, grid)


def without_counters(table: Table, names: list[str], y: Floats | None) -> list[str]:
    """A column of 1, 2, 3... is an expert only if it is nearer the truth than its mean is."""
    kept = []
    for name in names:
        is_counter = table.is_counter(name)
        is_id = is_id_name(name) and _numbers_the_rows(table, name)
        if is_id or (is_counter and fold(name) in _COUNTER_NAMES):
            table.note(f"left out {name!r}, which numbers the rows.")
        elif is_counter and not _beats_the_mean(table.numbers(name), y):
            text = f"column {name!r} counts the rows, so it is no forecast"
            raise table.fault(text, column=name, advice="leave it out with {ignore}")
        else:
            kept.append(name)
    return kept


def _numbers_the_rows(table: Table, name: str) -> bool:
    """Whether the column holds whole numbers: no two alike, or counting afresh from 0 in parts."""
    cells = table.text(name)
    if len(cells) < 3 or not all(map(str.isdecimal, cells)):
        return False
    if len(set(cells)) == len(cells):
        return True
    counts = cells.astype(float)
    goes_on = np.diff(counts) == 1
    starts_afresh = counts[1:] == 0
    return bool((goes_on | starts_afresh).all())


def _beats_the_mean(forecast: Floats, y: Floats | None) -> bool:
    if y is None or np.isnan(y).all():
        return False
    known = y[~np.isnan(y)]
    own_error = np.nansum(abs(forecast - y))
    error_of_mean = abs(known - known.mean()).sum()
    return bool(own_error < error_of_mean)
