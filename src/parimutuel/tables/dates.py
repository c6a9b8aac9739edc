"""Cells as moments in time, however the dates are spelled."""

import re
import warnings
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from parimutuel.core.arrays import Mask, Moments
from parimutuel.tables.cells import all_match, refuse_cells
from parimutuel.tables.date_spellings import (
    MONTH,
    THREE_NUMBERS,
    in_full,
    short_year,
    tidy,
    year_first,
)

_ISO = r"^(\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?Z?)?)?$"
_END_OF_DAY = re.compile(r"(?<=[ T])24(?=:00(:00(\.0+)?)?(?![\d:.]))")
_ZONE = re.compile(r":\d\d(\.\d+)?( ?[AP]M)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$")
_RANGE_END = re.compile(r"(?m) \d\d:\d\d ?-( ?\d\d:\d\d)$")  # Or else a zone's offset.
_MOST_OFFSETS = 2  # One for winter, and one for summer.
_POSIX = 1969  # The earliest year that two digits usually stand for.
_NOT_A_DATE = "is not a date such as 2024-01-31 13:00"
DATE_ORDERS = ("dmy", "mdy", "ymd")
ASK_FOR_ORDER = "pass {date_order:dmy}, mdy or ymd"


class Times(NamedTuple):
    """`values` are numbers, or `datetime64[us]`, in UTC if the cells had zones."""

    values: Moments
    has_zone: bool = False
    remark: str = ""  # What the user should know about the reading.


class Century(NamedTuple):
    """The hundred years from `earliest` on, in which years of two digits are placed."""

    earliest: int = _POSIX
    is_sure: bool = True
    remark: str = ""


def find_century(years: Collection[int], near: Moments | None) -> Century:
    """Around the times `near`; or else cut at the longest stretch of years that have no date."""
    if not years:
        return Century()
    if near is not None and near.dtype.kind == "M" and not np.isnat(near).all():
        known = near[~np.isnat(near)].astype("datetime64[Y]").astype(int) + 1970
        return Century(int(known.min() + known.max() + 1) // 2 - 50)
    usual = np.array(sorted({in_full(year, _POSIX) for year in years}))
    gaps = np.diff(usual, prepend=usual[-1] - 100)
    if len(gaps) == 1 or gaps[0] > gaps[1:].max():
        return Century()
    second, longest = np.sort(gaps)[-2:]
    cut = int(np.argmax(gaps))
    first = int(usual[cut]) - 100
    last = int(usual[cut - 1])
    remark = f"has years of two digits, which were read as {first} to {last}."
    return Century(first, longest >= 2 * second, remark)


def parse_dates(cells: pa.ChunkedArray, order: str | None, near: Moments | None = None) -> Times:
    """Trimmed text as moments, NaT where empty. `order` is dmy, mdy or ymd."""
    codes, spellings = pd.factorize(np.asarray(cells, dtype=object))

    def refuse(faulty: Mask | bool, reason: str, advice: str = "") -> None:
        refuse_cells((faulty & (spellings != ""))[codes], reason, advice)

    if all_match(cells, _ISO):  # The usual file needs no rewriting.
        moments = _parse(spellings)
        refuse(np.isnat(moments), _NOT_A_DATE)
        return Times(moments[codes], any(text.endswith("Z") for text in spellings))

    texts = tidy(_months_in_full(spellings))
    matches = [match for match in map(THREE_NUMBERS.fullmatch, texts) if match]
    orders = _possible_orders(matches) if order is None else [order]
    readings = [_read(texts, possible, near) for possible in orders]
    readings.sort(key=lambda reading: np.isnat(reading[0]).sum())
    (moments, century), *others = readings
    if matches:
        refuse(np.isnat(moments), "is not a date in the order of the others", "see {date_order}")
    refuse(np.isnat(moments), _NOT_A_DATE)
    for other, _ in others:
        if np.isnat(other).sum() == np.isnat(moments).sum():
            refuse(other != moments, "could have the day or the month first", ASK_FOR_ORDER)
    refuse(not century.is_sure, "could be in either of two centuries; write the years in full")
    if len(set(_RANGE_END.findall("\n".join(texts)))) > _MOST_OFFSETS:
        refuse(True, "looks like a range of times; keep only its start")
    return Times(moments[codes], any(map(_ZONE.search, texts)), century.remark)


def dates_in_order(spellings: Sequence[str], order: str, near: Moments | None = None) -> Moments:
    """NaT for each that is no date, if its day, month and year are taken in this order."""
    moments, _ = _read(tidy(spellings), order, near)
    return moments


def _possible_orders(matches: list[re.Match[str]]) -> list[str]:
    """For the dates that are written as three numbers."""
    orders = ["dmy", "mdy"] if matches else ["dmy"]
    # A year of two digits comes first only where dashes suggest it.
    if any(match[2] == "-" and len(match[4]) < 4 for match in matches):
        orders.append("ymd")
    return orders


def _read(texts: list[str], order: str, near: Moments | None) -> tuple[Moments, Century]:
    years = {short_year(text, order) for text in texts}
    century = find_century([year for year in years if year is not None], near)
    plain = [_END_OF_DAY.subn("00", year_first(text, order, century.earliest)) for text in texts]
    next_day = np.array([count for _, count in plain], "timedelta64[D]")
    return _parse([text for text, _ in plain]) + next_day, century


def _months_in_full(spellings: Sequence[str]) -> Sequence[str]:
    """Spreadsheets show months as Jan-21. Days look so too, but not at even steps of months."""
    given = [text for text in spellings if text]
    if not all(re.fullmatch(rf"(?i){MONTH}[- ]\d\d", text) for text in given):
        return spellings
    first_days, _ = _read([f"1-{text}" for text in given], "dmy", None)
    months = np.sort(first_days.astype("datetime64[M]"))
    steps = set(np.diff(months).astype(int).tolist())
    if steps not in ({1}, {3}):
        return spellings
    return [f"1-{text}" if text else "" for text in spellings]


def _parse(texts: Sequence[str]) -> Moments:
    with warnings.catch_warnings(action="ignore"):
        moments = pd.Series(pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True))
        moments = moments.dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)
        # Digits alone that ISO 8601 rejects, such as 2020-13-01, must not be rearranged.
        failed = np.flatnonzero(np.isnat(moments)).tolist()
        others = [t for t in failed if re.search("[A-Za-z]", texts[t])]
        if others:
            mixed = pd.to_datetime(
                [texts[t] for t in others], format="mixed", errors="coerce", utc=True
            )
            moments[others] = mixed.tz_localize(None).to_numpy("datetime64[us]")
    return moments
