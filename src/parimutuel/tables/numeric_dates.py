"""Times that look like numbers, and may be dates: 20240131, 051223 or 1.2021.

Sorted as numbers, such dates would let a forecast learn from the future.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats
from parimutuel.tables.cells import all_match, refuse_cells
from parimutuel.tables.date_spellings import in_full
from parimutuel.tables.dates import ASK_FOR_ORDER, Times, find_century, parse_dates

_YEAR, _DAY, _MONTH = r"((?:19|20)\d\d)", r"(0?[1-9]|[12]\d|3[01])", r"(0[1-9]|1[0-2])"
# No plain numbers all look like these.
_SURE = {
    rf"^{_YEAR}{_MONTH}([0-2]\d|3[01])$": r"\1-\2-\3",
    rf"^{_DAY}([0-2]\d|3[01]){_YEAR}$": r"\1/\2/\3",
    rf"^{_MONTH}\.{_YEAR}$": r"\2-\1",
    rf"^{_YEAR}\.(0?[1-9]|1[0-2])$": r"\1-\2",
}
# Plain numbers may look like these. `n` is a month or a week. Saved as a number, 1.2020 is 1.202.
_DOUBTFUL = {
    "nyear": r"(?P<n>\d\d?)(?P<Y>(?:19|20)\d\d)",
    "dmy": r"(?P<d>\d\d?)(?P<m>\d\d)(?P<y>\d\d)",
    "mdy": r"(?P<m>\d\d?)(?P<d>\d\d)(?P<y>\d\d)",
    "ymd": r"(?P<y>\d\d?)(?P<m>\d\d)(?P<d>\d\d)",
    "n.year": r"(?P<n>\d\d?)[.,](?P<Y>19\d\d?|20\d\d?|2)",
    "year.n": r"(?P<Y>(?:19|20)\d\d)[.,]?(?P<n>\d\d?)",
    "m.y": r"(?P<m>\d\d?)[.,](?P<y>\d\d)",
}


class _Reading(NamedTuple):
    name: str
    values: Any  # For each different spelling.
    is_sure: bool = True


def parse_numeric_times(
    cells: Any, numbers: Callable[[], Floats], order: str | None, near: Any
) -> Times:
    """`numbers` reads the cells as numbers, which they stay unless dates make better sense."""
    for pattern, spelling in _SURE.items():
        if all_match(cells, f"{pattern}|^$"):
            dates = parse_dates(pc.replace_substring_regex(cells, pattern, spelling), order, near)
            _refuse_lost_october(cells, dates.values)
            return dates
    texts = np.asarray(cells, dtype=object)
    given = texts != ""
    codes, spellings = pd.factorize(texts[given])
    readings = list(_date_readings(spellings, near))
    if order is not None and any(it.name in ("dmy", "mdy", "ymd") for it in readings):
        readings = [it for it in readings if it.name == order]
    if not readings:
        values = numbers()
        return Times(values, remark=_remark_on_order(values[given]))

    plain = _Reading("", np.array([text.replace(",", ".") for text in spellings], float))
    # Cells that are to be compared with dates, or whose order is given, are dates.
    if not (readings[0].name == order or (near is not None and near.dtype.kind == "M")):
        readings.insert(0, plain)
    chosen = _choose(readings, codes)
    if chosen is plain:
        return Times(numbers())
    doubt = "could be a number, or a date in more than one way; write the dates in full"
    refuse_cells(given & (chosen is None or not chosen.is_sure), doubt, f"or {ASK_FOR_ORDER}")
    assert chosen is not None
    moments = np.full(len(texts), "NaT", "datetime64[us]")
    moments[given] = chosen.values[codes]
    return Times(moments, remark=f"was read as dates: {spellings[-1]} is {chosen.values[-1]}.")


def _date_readings(spellings: Any, near: Any) -> Iterator[_Reading]:
    """Those that make a date of every spelling."""
    for name, pattern in _DOUBTFUL.items():
        matches, whole = [], re.compile(pattern)
        for text in spellings:
            if not (match := whole.fullmatch(text)):
                break
            matches.append(match)
        else:
            if matches and (reading := _as_dates(name, matches, near)):
                yield reading


def _as_dates(name: str, matches: list[re.Match[str]], near: Any) -> _Reading | None:
    parts = {
        key: np.array([int(it[key].ljust(4 * (key == "Y"), "0")) for it in matches])
        for key in matches[0].re.groupindex
    }
    century = find_century(set(parts.get("y", [])), near)
    year = parts["Y"] if "Y" in parts else in_full(parts["y"], century.earliest)  # type: ignore[arg-type]
    starts = (np.asarray(year) - 1970).astype("datetime64[Y]")
    if "n" in parts and parts["n"].max() > 12:  # Weeks, of which the first holds 4 January.
        mondays = np.busday_offset(starts.astype("datetime64[D]") + 3, 0, "backward", "Mon")
        is_valid = (parts["n"] >= 1) & (parts["n"] <= 53)
        dates = mondays + 7 * (parts["n"] - 1)
    else:
        month = parts["n"] if "n" in parts else parts["m"]
        months = starts.astype("datetime64[M]") + (month - 1)
        dates = months.astype("datetime64[D]") + (parts.get("d", 1) - 1)
        is_valid = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    return _Reading(name, dates, century.is_sure) if is_valid.all() else None


def _choose(readings: list[_Reading], codes: Any) -> _Reading | None:
    """The one that leaves the rows most in order, and the steps most even, if one does both.

    Of readings that put the rows in the same order, the first will do.
    """
    values = [it.values.astype(float) for it in readings]
    ranks = [np.unique(it, return_inverse=True)[1] for it in values]
    if all((it == ranks[0]).all() for it in ranks):
        merits = np.array([_evenness(it) for it in values])
        return readings[0 if not readings[0].name else int(np.argmax(merits))]
    merits = np.array([(-_disorder(it[codes]), _evenness(it)) for it in values])
    best = np.flatnonzero((merits >= merits.max(axis=0) - [0, 0.05]).all(axis=1))
    if not best.size and (in_order := np.flatnonzero(merits[:, 0] == 0)).size:
        best = in_order[[readings[k].name != "" for k in in_order]]  # A sheet may sort numbers.
    is_clear = best.size and all((ranks[k] == ranks[best[0]]).all() for k in best)
    return readings[best[0]] if is_clear else None


def _disorder(values: Floats) -> int:
    """How many steps run against the others, whether the newest row is first or last."""
    steps = np.diff(values)
    return int(min((steps < 0).sum(), (steps > 0).sum()))


def _evenness(values: Floats) -> float:
    """The share of the steps between different times that are about the usual step."""
    steps = np.diff(np.unique(values))
    return float(np.isclose(steps, np.median(steps), 0.12, 0).mean()) if steps.size else 1.0


def _remark_on_order(values: Floats) -> str:
    """Numbers that are out of order and uneven may be dates in a spelling that is not known."""
    first_seen = pd.unique(values)
    if not _disorder(first_seen) or _evenness(values) > 0.95:
        return ""
    return "was read as numbers, which set the rows' order. If it holds dates, write them in full."


def _refuse_lost_october(cells: Any, dates: Any) -> None:
    """Saved as a number, 2023.10 becomes 2023.1, and so looks like January."""
    texts = np.asarray(cells, dtype=object)
    if not all_match(cells, r"^(\d{4}\.(0?[1-9]|1[12])|)$"):
        return
    year, month = np.divmod(dates.astype("datetime64[M]").astype(int), 12)
    has_autumn = np.isin(year, year[month == 8]) & np.isin(year, year[month == 10])
    is_padded = any(text[5:6] == "0" for text in set(texts))
    doubtful = np.char.endswith(texts.astype(str), ".1") & (has_autumn | is_padded)
    refuse_cells(doubtful, "could be January, or October without its 0; write the dates in full")
