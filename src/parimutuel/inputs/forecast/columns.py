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

_COUNTS = {"#", "n", "x", "...1"}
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


def one_each(names: list[str]) -> Columns:
    return Columns(names, ["forecast"], [[name] for name in names])


def find_levels(names: list[str]) -> list[float] | None:
    """The quantile levels that all these names give, as in q0.1, 0.1, p10 or 10%."""
    matches = [match for name in names if (match := _LEVEL.fullmatch(name))]
    if len(matches) < len(names):
        return None
    # q025 and q975 are 2.5% and 97.5%.
    texts = [re.sub(r"^(\d\d)(\d+)$", r"\1.\2", match[1].replace(",", ".")) for match in matches]
    levels = np.array(texts, float)
    if any(match[2] for match in matches) or levels.max() >= 10:  # q1, q2, q3 could be anything.
        levels /= 100
    return levels.tolist() if ((levels > 0) & (levels < 1)).all() else None


def name_levels(names: list[str]) -> bool:
    """Whether these columns of a wide table all end in a quantile level."""
    return all(map(_EXPERT_AND_LEVEL.fullmatch, names))


def is_bound(name: str) -> bool:
    """Whether a column holds an end of an interval, as `ETS-lo-90` does."""
    return bool(_BOUND.fullmatch(name))


def owner_of(name: str) -> str:
    """The expert whose column this is, if the table holds quantiles."""
    match = _BOUND.fullmatch(name) or _NAMED_LEVEL.fullmatch(name)
    match = match or _EXPERT_AND_LEVEL.fullmatch(name)
    return match[1] if match else name


def mixes_points_and_quantiles(names: list[str]) -> bool:
    """Whether a wide table has point forecasts beside an expert's lower and upper quantiles."""
    found = _find_owners_and_levels(names)
    lower = {owner for owner, level, _ in found.values() if level < 0.5}
    upper = {owner for owner, level, _ in found.values() if level > 0.5}
    return any(map(is_bound, names)) or (bool(lower & upper) and not name_levels(names))


def _find_owners_and_levels(names: list[str]) -> dict[str, tuple[str, float, str]]:
    """For the columns of a wide table that name a level: whose, which, and how it is spelled."""
    found = {}
    for name in names:
        if match := _BOUND.fullmatch(name):
            share = float(match[3]) / 100
            level = {"lo": (1 - share) / 2, "hi": (1 + share) / 2, "q": share}[match[2]]
        elif match := _NAMED_LEVEL.fullmatch(name):
            level = float(match[2] or 0.5)
        if match and 0 < level < 1:
            found[name] = match[1], round(level, 12), f"q{level:g}"
    matches = [it for name in names if (it := _EXPERT_AND_LEVEL.fullmatch(name))]
    levels = find_levels([it[2] for it in matches]) if matches else None
    if levels:
        found = {it[0]: (it[1], at, it[2]) for it, at in zip(matches, levels, strict=True)} | found
    return found


def by_level(table: Table, names: list[str], *, long: bool) -> Columns:
    """Columns named `q0.1` in a long table; `expert_q0.1` or `expert-lo-80` in a wide one.

    Any other column of a wide table is a point forecast, which counts as a median.
    """
    if long:
        levels = find_levels(names) or []
        found = {name: ("", level, name) for name, level in zip(names, levels, strict=False)}
    else:
        found = _find_owners_and_levels(names)
    if not found:
        odd = [name for name in names if not _LEVEL.fullmatch(name)]
        raise table.fault(
            f"cannot tell the quantile level of {listed(odd or names)}; name the columns like "
            f"{'' if long else 'expert_'}q0.1",
            advice="or pass {quantile} or {ignore}",
        )
    medians = {owner for owner, level, _ in found.values() if level == 0.5}
    if spare := [name for name in names if name in medians and name not in found]:
        table.note(f"left out {listed(spare)}, since the same experts give a median.")
    names = [name for name in names if name not in spare]
    called: dict[float, str] = {}
    for _, level, part in (found[it] for it in names if it in found):
        called.setdefault(level, part)
    if len(found) < len(names):
        called.setdefault(0.5, "q0.5")
    places = [found.get(name, (name, 0.5, "")) for name in names]
    owners, parts = [it[0] for it in places], [called[it[1]] for it in places]
    levels = sorted(called)
    return _arrange(table, names, owners, parts, [called[it] for it in levels])._replace(
        quantiles=levels
    )


def by_class(table: Table, names: list[str], labels: list[str]) -> Columns | None:
    """Columns named `expert_CLASS` in a wide table; None unless that is how they are named."""
    splits = [_split_off_class(name, labels) for name in names]
    if not any(owner for owner, _ in splits):
        return None
    owners, parts = ([split[n] for split in splits] for n in (0, 1))
    distinct = list(dict.fromkeys(parts))
    # In model_0 and model_1 the numbers name experts, unless the columns add up to 1.
    if len(labels) <= 2:
        own = [table.numbers(names[j]) for j, owner in enumerate(owners) if owner == owners[0]]
        if len(own) < 2 or (np.abs(np.sum(own, axis=0) - 1) > SUM_TOLERANCE).any():
            return None
    if unowned := [name for name, owner in zip(names, owners, strict=True) if not owner]:
        raise table.fault(
            f"{listed(unowned)} must be named expert_CLASS, for the classes {listed(labels)}",
            column=unowned[0],
            advice="leave other columns out with {ignore}",
        )
    columns = _arrange(table, names, owners, parts, distinct)
    for owner, own_names in zip(columns.experts, columns.names, strict=True):
        if absent := [part for part, name in zip(distinct, own_names, strict=True) if not name]:
            raise table.fault(f"{owner!r} has no column for {listed(absent)}")
    return columns


def _split_off_class(name: str, labels: list[str]) -> tuple[str, str]:
    """At the gap after which a known class follows, or else at the last one."""
    splits = [(name[: it.start()], name[it.end() :]) for it in re.finditer("[ _.:]", name)]
    known = [split for split in splits if find_name(split[1], labels) is not None]
    return known[0] if known else splits[-1] if splits else ("", name)


def _arrange(
    table: Table, names: list[str], owners: list[str], parts: list[str], order: list[str]
) -> Columns:
    found: dict[tuple[str, str], str] = {}
    for name, owner, part in zip(names, owners, parts, strict=True):
        if (twin := found.setdefault((owner, part), name)) != name:
            raise table.fault(f"the columns {twin!r} and {name!r} mean the same", column=name)
    experts = list(dict.fromkeys(owners))
    grid = [[found.get((owner, part), "") for part in order] for owner in experts]
    return Columns(experts, order, grid)


def without_counters(table: Table, names: list[str], y: Floats | None) -> list[str]:
    """A column of 1, 2, 3... is an expert only if it is nearer the truth than its mean is."""
    kept = []
    for name in names:
        is_counter = table.is_counter(name)
        if (is_id_name(name) and _is_whole(table, name)) or (is_counter and fold(name) in _COUNTS):
            table.note(f"left out {name!r}, which numbers the rows.")
        elif not is_counter or (y is not None and _follows(table.numbers(name), y)):
            kept.append(name)
        else:
            text = f"column {name!r} counts the rows, so it is no forecast"
            raise table.fault(text, column=name, advice="leave it out with {ignore}")
    return kept


def _is_whole(table: Table, name: str) -> bool:
    """Whether the column holds whole numbers: no two alike, or counting afresh from 0 in parts."""
    cells = table.text(name)
    if len(cells) < 3 or not all(map(str.isdecimal, cells)):
        return False
    counts = cells.astype(float)
    return len(set(cells)) == len(cells) or bool(((np.diff(counts) == 1) | (counts[1:] == 0)).all())


def _follows(forecast: Floats, y: Floats) -> bool:
    known = y[~np.isnan(y)]
    return bool(known.size and np.nansum(abs(forecast - y)) < abs(known - known.mean()).sum())
