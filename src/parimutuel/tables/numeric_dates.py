"""Times that look like numbers, and may be dates: 20240131, 051223 or 1.2021.

Sorted as numbers, such dates would let a forecast learn from the future.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Integers, Moments
from parimutuel.tables.cells import all_match, refuse_cells
from parimutuel.tables.date_spellings import in_full
from parimutuel.tables.dates import ASK_FOR_ORDER, Times, find_century, parse_dates

_YEAR = r"((?:19|20)\d\d)"
_MONTH = r"(0[1-9]|1[0-2])"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_EVENNESS_SLACK = 0.05  # Readings whose evenness differs by less are as good as each other.
_STEP_TOLERANCE = 0.12  # Enough for months of 28 to 31 days.
_SEPTEMBER = 8  # Counting from 0.
_NOVEMBER = 10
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
    "m.y": r"(?P<m>\d\d?)[.,]?(?P<decimals>(?<=[.,])\d\d?|)",
}


class _Reading(NamedTuple):
    name: str
    values: Moments  # For each different spelling.
    is_sure: bool = True

    @property
    def is_dates(self) -> bool:
        """The reading as plain numbers has no name."""
        return bool(self.name)


def parse_numeric_times(
    cells: pa.ChunkedArray,
    rows: Integers,
    numbers: Callable[[], Floats],
    order: str | None,
    near: Moments | None,
) -> Times:
    """Of a column's different cells, as they first come. `rows` has each row's place among them.

    `numbers` reads them as numbers, which they stay unless dates make better sense.
    """
    for pattern, spelling in _SURE.items():
        if all_match(cells, f"{pattern}|^$"):
            dates = parse_dates(pc.replace_substring_regex(cells, pattern, spelling), order, near)
            _refuse_lost_october(cells, dates.values)
            return dates
    texts = np.asarray(cells, dtype=object)
    given = texts != ""
    spellings = texts[given].tolist()
    readings = list(_date_readings(spellings, near))
    has_days = any(reading.name in ("dmy", "mdy", "ymd") for reading in readings)
    if order is not None and has_days:
        readings = [reading for reading in readings if reading.name == order]
    if not readings:
        values = numbers()
        return Times(values, remark=_remark_on_order(values[given]))

    plain = _Reading("", np.array([text.replace(",", ".") for text in spellings], float))
    # Cells that are to be compared with dates, or whose order is given, are dates.
    is_near_dates = near is not None and near.dtype.kind == "M"
    if readings[0].name != order and not is_near_dates:
        readings.insert(0, plain)
    chosen = _choose(readings, (np.cumsum(given) - 1)[rows[given[rows]]])
    if chosen is plain:
        return Times(numbers())
    doubt = "could be a number, or a date in more than one way; write the dates in full"
    refuse_cells(given & (chosen is None or not chosen.is_sure), doubt, f"or {ASK_FOR_ORDER}")
    assert chosen is not None
    moments = np.full(len(texts), "NaT", "datetime64[us]")
    moments[given] = chosen.values
    return Times(moments, remark=f"was read as dates: {spellings[-1]} is {chosen.values[-1]}.")


def _date_readings(spellings: Sequence[str], near: Moments | None) -> Iterator[_Reading]:
    """Those that make a date of every spelling."""
    for name, pattern in _DOUBTFUL.items():
        matches = _match_all(re.compile(pattern), spellings)
        # Only two decimals somewhere suggest that they are a year.
        if matches and (name != "m.y" or any(len(match["decimals"]) == 2 for match in matches)):
            reading = _as_dates(name, matches, near)
            if reading is not None:
                yield reading


def _match_all(pattern: re.Pattern[str], texts: Sequence[str]) -> list[re.Match[str]]:
    """Empty unless every text matches."""
    matches = []
    for text in texts:
        match = pattern.fullmatch(text)
        if not match:
            return []
        matches.append(match)
    return matches


def _part(match: re.Match[str], key: str) -> int:
    """A year gets back the zeros that it lost as the end of a number."""
    digits = match[key]
    return int(digits.ljust({"Y": 4, "decimals": 2}.get(key, 0), "0"))


def _as_dates(name: str, matches: list[re.Match[str]], near: Moments | None) -> _Reading | None:
    parts = {
        key: np.array([_part(match, key) for match in matches]) for key in matches[0].re.groupindex
    }
    if "decimals" in parts:
        parts["y"] = parts["decimals"]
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


def _choose(readings: list[_Reading], codes: Integers) -> _Reading | None:
    """The one that leaves the rows most in order, and the steps most even, if one does both.

    Of readings that put the rows in the same order, the first will do.
    """
    timelines = [reading.values.astype(float) for reading in readings]
    ranks = [np.unique(times, return_inverse=True)[1] for times in timelines]
    evenness = np.array([_evenness(times) for times in timelines])

    def agree(positions: Sequence[int] | Integers) -> bool:
        return all((ranks[k] == ranks[positions[0]]).all() for k in positions)

    if agree(range(len(readings))):
        return readings[int(np.argmax(evenness))] if readings[0].is_dates else readings[0]
    disorder = np.array([_disorder(times[codes]) for times in timelines])
    is_most_even = evenness >= evenness.max() - _EVENNESS_SLACK
    best = np.flatnonzero((disorder == disorder.min()) & is_most_even)
    if not best.size:
        # Numbers in order prove nothing, since a spreadsheet may have sorted them.
        is_dates = np.array([reading.is_dates for reading in readings])
        best = np.flatnonzero((disorder == 0) & is_dates)
    return readings[best[0]] if best.size and agree(best) else None


def _disorder(values: Floats) -> int:
    """How many steps run against the others, whether the newest row is first or last."""
    steps = np.diff(values)
    return int(min((steps < 0).sum(), (steps > 0).sum()))


def _evenness(values: Floats) -> float:
    """The share of the steps between different times that are about the usual step."""
    steps = np.diff(np.unique(values))
    return (
        float(np.isclose(steps, np.median(steps), rtol=_STEP_TOLERANCE, atol=0).mean())
        if steps.size
        else 1.0
    )


def _remark_on_order(values: Floats) -> str:
    """Numbers that are out of order and uneven may be dates in a spelling that is not known."""
    first_seen = pd.unique(values)
    if not _disorder(first_seen) or _evenness(values) > 0.95:
        return ""
    return "was read as numbers, which set the rows' order. If it holds dates, write them in full."


def _refuse_lost_october(cells: pa.ChunkedArray, dates: Moments) -> None:
    """Saved as a number, 2023.10 becomes 2023.1, and so looks like January."""
    texts = np.asarray(cells, dtype=object)
    if not all_match(cells, r"^(\d{4}\.(0?[1-9]|1[12])|)$"):
        return
    year, month = np.divmod(dates.astype("datetime64[M]").astype(int), 12)
    has_autumn = np.isin(year, year[month == _SEPTEMBER]) & np.isin(year, year[month == _NOVEMBER])
    is_padded = any(text[5:6] == "0" for text in set(texts))
    doubtful = np.char.endswith(texts.astype(str), ".1") & (has_autumn | is_padded)
    refuse_cells(doubtful, "could be January, or October without its 0; write the dates in full")
