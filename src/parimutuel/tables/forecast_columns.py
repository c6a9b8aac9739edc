"""Which columns of a table hold forecasts: whose, and for which quantile level or class."""

import re
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.tables.features import is_id_name
from parimutuel.tables.header import fold
from parimutuel.tables.names import find_name
from parimutuel.tables.table import Table

_LEVEL = re.compile(r"(?i)(?:q|p|quantile)?[ _.=-]?(\d*[.,]?\d+) ?(%?)")
_EXPERT_AND_LEVEL = re.compile(r"(?i)(.+?)[ _.:-]+((?:q|p|quantile)[ _]?\d*[.,]?\d+|0[.,]\d+)")


class Layout(NamedTuple):
    """`columns[i][d]` is expert i's column for `parts[d]`. A long table has one such row."""

    experts: list[str]
    parts: list[str]
    columns: list[list[str]]
    quantiles: list[float] | None = None


def one_each(names: list[str]) -> Layout:
    return Layout(names, ["forecast"], [[name] for name in names])


def find_levels(names: list[str]) -> list[float] | None:
    """The quantile levels that all these names give, as in q0.1, 0.1, p10 or 10%."""
    matches = [match for name in names if (match := _LEVEL.fullmatch(name))]
    if len(matches) < len(names):
        return None
    levels = np.array([float(match[1].replace(",", ".")) for match in matches])
    if any(match[2] for match in matches) or levels.max() >= 10:  # q1, q2, q3 could be anything.
        levels /= 100
    return levels.tolist() if ((levels > 0) & (levels < 1)).all() else None


def by_level(table: Table, names: list[str], *, long: bool) -> Layout:
    """Columns named `q0.1` in a long table, and `expert_q0.1` in a wide one."""
    owners, parts = [""] * len(names), names
    if not long:
        matches = [_EXPERT_AND_LEVEL.fullmatch(name) for name in names]
        owners, parts = ([match[n] if match else "" for match in matches] for n in (1, 2))
    levels = find_levels(parts)
    if levels is None:
        odd = [name for name, part in zip(names, parts, strict=True) if not _LEVEL.fullmatch(part)]
        raise ValueError(
            f"{table.path}: cannot tell the quantile level of {listed(odd or names)}; name the "
            f"columns like {'' if long else 'expert_'}q0.1, or pass --quantile or --ignore"
        )
    called = dict(sorted(zip(levels[::-1], parts[::-1], strict=True), key=lambda it: it[0]))
    layout = _arrange(table, names, owners, [called[it] for it in levels], list(called.values()))
    return layout._replace(quantiles=list(called))


def by_class(table: Table, names: list[str], labels: list[str]) -> Layout | None:
    """Columns named `expert_CLASS` in a wide table; None unless that is how they are named."""
    splits = [_split_off_class(name, labels) for name in names]
    if not any(owner for owner, _ in splits):
        return None
    owners, parts = ([split[n] for split in splits] for n in (0, 1))
    distinct = list(dict.fromkeys(parts))
    # In model_0, model_1 and model_2, the numbers name experts.
    is_grid = all(owners) and len(set(owners)) > 1 and len(distinct) > 1
    if len(labels) <= 2 and not (is_grid and len(distinct) * len(set(owners)) == len(names)):
        return None
    if unowned := [name for name, owner in zip(names, owners, strict=True) if not owner]:
        raise ValueError(
            f"{table.path}: {listed(unowned)} must be named expert_CLASS, or be left out with "
            f"--ignore; the classes are {listed(labels)}"
        )
    return _arrange(table, names, owners, parts, distinct)


def _split_off_class(name: str, labels: list[str]) -> tuple[str, str]:
    """At the gap after which a known class follows, or else at the last one."""
    splits = [(name[: it.start()], name[it.end() :]) for it in re.finditer("[ _.:]", name)]
    known = [split for split in splits if find_name(split[1], labels) is not None]
    return known[0] if known else splits[-1] if splits else ("", name)


def _arrange(
    table: Table, names: list[str], owners: list[str], parts: list[str], order: list[str]
) -> Layout:
    found: dict[tuple[str, str], str] = {}
    for name, owner, part in zip(names, owners, parts, strict=True):
        if (twin := found.setdefault((owner, part), name)) != name:
            raise ValueError(f"{table.path}: the columns {twin!r} and {name!r} mean the same")
    experts = list(dict.fromkeys(owners))
    for owner in experts:
        if absent := [part for part in order if (owner, part) not in found]:
            raise ValueError(f"{table.path}: {owner!r} has no column for {listed(absent)}")
    return Layout(experts, order, [[found[owner, part] for part in order] for owner in experts])


def without_counters(table: Table, names: list[str], y: Floats | None) -> list[str]:
    """A column of 1, 2, 3... is an expert only if it is nearer the truth than its mean is."""
    kept = []
    for name in names:
        if not table.is_counter(name):
            kept.append(name)
        elif is_id_name(name) or fold(name) in {"#", "n", "x", "...1"}:
            table.notes.append(f"{table.path}: left out {name!r}, which counts the rows.")
        elif y is not None and np.nansum(abs(table.numbers(name) - y)) < _scatter(y):
            kept.append(name)
        else:
            raise ValueError(
                f"{table.path}: column {name!r} counts the rows, so it is no forecast; "
                f"leave it out with --ignore {name!r}"
            )
    return kept


def _scatter(y: Floats) -> float:
    known = y[~np.isnan(y)]
    return float(abs(known - known.mean()).sum()) if known.size else 0.0
