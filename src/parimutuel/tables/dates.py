"""Cells as moments in time, however the dates are spelled."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from parimutuel.tables.options import CellError

_THREE_NUMBERS = re.compile(r"(\d{1,2})([-/. ]+)(\d{1,2})[-/. ]+(\d{4}|\d{1,2})(?!\d)(.*)")
_ISO_WEEK = re.compile(r"\d{4}-?W\d{2}")
_HAS_YEAR = re.compile(r"\d{4}|\d{1,2}[- /][A-Za-z]{3,9}[- /]\d{2}")


def parse_dates(cells: Any, order: str | None) -> Any:
    """Trimmed text as `datetime64[us]` in UTC, NaT where empty. `order` is dmy, mdy or ymd."""
    codes, spellings = pd.factorize(np.asarray(cells, dtype=object))

    def row_of(position: Any) -> int:
        return int(np.argmax(codes == position))

    # A year of two digits comes first only where dashes suggest it, or the user says so.
    matches = [match for text in spellings if (match := _THREE_NUMBERS.fullmatch(text))]
    orders = ["dmy", "mdy"] if matches else ["dmy"]
    if any(match[2] == "-" and len(match[4]) < 4 for match in matches):
        orders.append("ymd")
    readings = [
        _parse([_year_first(text, it) for text in spellings])
        for it in (orders if order is None else [order])
    ]
    failures = [np.isnat(reading) & (spellings != "") for reading in readings]
    complete = [it for it, failed in zip(readings, failures, strict=True) if not failed.any()]
    if not complete:
        hint = " in the order of the others (see --date-order)" if matches else ""
        raise CellError(row_of(np.argmax(min(failures, key=np.sum))), f"is not a date{hint}")
    for other in complete[1:]:
        for position in np.flatnonzero((other != complete[0]) & (spellings != ""))[:1]:
            raise CellError(
                row_of(position),
                "could have the day or the month first; pass --date-order dmy, mdy or ymd",
            )
    return complete[0][codes]


def _year_first(text: str, order: str) -> str:
    """A spelling that has only one reading, or "" if there is none."""
    if _ISO_WEEK.fullmatch(text):
        monday = pd.to_datetime(f"{text.replace('-', '')}1", format="%GW%V%u", errors="coerce")
        return str(monday)
    match = _THREE_NUMBERS.fullmatch(text)
    if not match:
        # Without a year, the parser would take today's.
        return text if _HAS_YEAR.search(text) else ""
    parts = dict(zip(order, map(int, match.group(1, 3, 4)), strict=True))
    if parts["y"] < 100:  # As POSIX does.
        parts["y"] += 2000 if parts["y"] < 69 else 1900
    if parts["m"] > 12:  # The parser would swap it with the day.
        return ""
    return f"{parts['y']}-{parts['m']:02}-{parts['d']:02}{match[5]}"


def _parse(texts: list[str]) -> Any:
    with warnings.catch_warnings(action="ignore"):
        moments = pd.Series(pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True))
        moments = moments.dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)
        # Digits alone that ISO 8601 rejects, such as 2020-13-01, must not be rearranged.
        others = [t for t in np.flatnonzero(np.isnat(moments)) if re.search("[A-Za-z]", texts[t])]
        if others:
            mixed = pd.to_datetime(
                [texts[t] for t in others], format="mixed", errors="coerce", utc=True
            )
            moments[others] = mixed.tz_localize(None).to_numpy("datetime64[us]")
    return moments
