"""Cells as moments in time, however the dates are spelled."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from parimutuel.tables.date_spellings import MONTH, THREE_NUMBERS, tidy, year_first
from parimutuel.tables.options import CellError

_ISO = r"^(\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?Z?)?)?$"
_YEAR, _DAY, _MONTH = r"((?:19|20)\d\d)", r"(0?[1-9]|[12]\d|3[01])", r"(0[1-9]|1[0-2])"
# Dates that could pass for numbers, and would then sort wrongly or not match other dates.
_DISGUISES = {
    rf"^{_YEAR}{_MONTH}([0-2]\d|3[01])$": r"\1-\2-\3",
    rf"^{_DAY}([0-2]\d|3[01]){_YEAR}$": r"\1/\2/\3",
    rf"^{_MONTH}\.{_YEAR}$": r"\2-\1",
    rf"^{_YEAR}\.(0?[1-9]|1[0-2])$": r"\1-\2",
}


def undisguised(cells: Any) -> Any:
    """Numbers such as 20240131, 31012024 or 01.2024 as dates; None unless all the cells are."""
    for pattern, spelling in _DISGUISES.items():
        if all(_all_match(part, f"{pattern}|^$") for part in (cells[:100], cells)):
            return pc.replace_substring_regex(cells, pattern, spelling)
    return None


def parse_dates(cells: Any, order: str | None) -> Any:
    """Trimmed text as `datetime64[us]` in UTC, NaT where empty. `order` is dmy, mdy or ymd."""
    codes, spellings = pd.factorize(np.asarray(cells, dtype=object))

    def refuse(faulty: Any, reason: str) -> None:
        for position in np.flatnonzero(faulty & (spellings != ""))[:1]:
            raise CellError(int(np.argmax(codes == position)), reason)

    is_iso = _all_match(cells, _ISO)  # The usual file needs no rewriting.
    texts = spellings if is_iso else [tidy(text) for text in _months_in_full(spellings)]
    matches = [] if is_iso else [it for text in texts if (it := THREE_NUMBERS.fullmatch(text))]
    orders = ["dmy", "mdy"] if matches else ["dmy"]
    # A year of two digits comes first only where dashes suggest it, or the user says so.
    if any(match[2] == "-" and len(match[4]) < 4 for match in matches):
        orders.append("ymd")
    readings = [
        _parse(texts if is_iso else [year_first(text, it) for text in texts])
        for it in (orders if order is None else [order])
    ]
    readings.sort(key=lambda reading: np.isnat(reading).sum())
    hint = (
        "in the order of the others (see --date-order)" if matches else "such as 2024-01-31 13:00"
    )
    refuse(np.isnat(readings[0]), f"is not a date {hint}")
    for other in readings[1:]:
        if np.isnat(other).sum() == np.isnat(readings[0]).sum():
            doubt = "could have the day or the month first; pass --date-order dmy, mdy or ymd"
            refuse(other != readings[0], doubt)
    if (
        not is_iso
        and len(set(re.findall(r"(?m) \d\d:\d\d ?-( ?\d\d:\d\d)$", "\n".join(texts)))) > 2
    ):
        refuse(True, "looks like a range of times; keep only its start")
    return readings[0][codes]


def _all_match(cells: Any, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())


def _months_in_full(spellings: Any) -> Any:
    """Spreadsheets show months as Jan-21. Days look so too, but not at even steps of months."""
    given = [text for text in spellings if text]
    if not all(re.fullmatch(rf"(?i){MONTH}[- ]\d\d", text) for text in given):
        return spellings
    months = np.sort(_parse([f"1-{text}" for text in given]).astype("datetime64[M]"))
    steps = set(np.diff(months).astype(int).tolist())
    return [text and f"1-{text}" for text in spellings] if steps in ({1}, {3}) else spellings


def _parse(texts: Any) -> Any:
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
