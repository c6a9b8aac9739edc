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


class Columns(NamedTuple):
    """`names[i][d]` is expert i's column for `parts[d]`. A long table has one such row."""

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


def by_level(table: Table, names: list[str], *, long: bool) -> Columns:
    """Columns named `q0.1` in a long table, and `expert_q0.1` in a wide one."""
    owners, parts = [""] * len(names), names
    if not long:
        matches = [_EXPERT_AND_LEVEL.fullmatch(name) for name in names]
        owners, parts = ([match[n] if match else "" for match in matches] for n in (1, 2))
    levels = find_levels(parts)
    if levels is None:
        odd = [name for name, part in zip(names, parts, strict=True) if not _LEVEL.fullmatch(part)]
        raise table.fault(
            f"cannot tell the quantile level of {listed(odd or names)}; name the columns like "
            f"{'' if long else 'expert_'}q0.1",
            advice="or pass {quantile} or {ignore}",
        )
    called = dict(sorted(zip(levels[::-1], parts[::-1], strict=True), key=lambda it: it[0]))
    found = _arrange(table, names, owners, [called[it] for it in levels], list(called.values()))
    return found._replace(quantiles=list(called))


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
    return _arrange(table, names, owners, parts, distinct)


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
    for owner in experts:
        if absent := [part for part in order if (owner, part) not in found]:
            raise table.fault(f"{owner!r} has no column for {listed(absent)}")
    return Columns(experts, order, [[found[owner, part] for part in order] for owner in experts])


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
