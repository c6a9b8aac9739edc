"""Rewriting the many spellings of a date with the year first, which has only one reading."""

import datetime
import re

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
THREE_NUMBERS = re.compile(r"(\d{1,2})([-/. ]+)(\d{1,2})[-/. ]+(\d{4}|\d{1,2})(?!\d),?(.*)")
_ZONES = {"CET": 1, "CEST": 2, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7}


def _monday(match: re.Match[str]) -> str:
    try:
        return str(datetime.date.fromisocalendar(int(match[1]), int(match[2]), 1))
    except ValueError:
        return "?"


_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in {
        r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +| \(.*\)$": "",
        r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$": r"\1",  # A period counts from its start.
        r"^(\d{4})[- ]?W(\d\d?)$": _monday,
        r"^Q([1-4])[-/ ]?(\d{4})$": r"\2Q\1",
        r"^(\d{4})[-/ ]?Q([1-4])$": lambda it: f"{it[1]}-{3 * int(it[2]) - 2:02}",
        r"^(\d\d?)[-/.](\d{4})$": r"\2-\1",
        r"^(\d{4})[-/.M](\d\d?)$": lambda it: f"{it[1]}-{it[2]:0>2}-01",
        # Left as it is, UTC+2 would be read as POSIX has it: two hours behind.
        r" ?(?:UTC|GMT)([+-])(\d\d?):?(\d\d)?$": lambda it: f" {it[1]}{it[2]:0>2}{it[3] or '00'}",
        rf" ({'|'.join(_ZONES)})$": lambda it: f" {_ZONES[it[1].upper()]:+03}00",
    }.items()
]


def tidy(text: str) -> str:
    """Without a weekday, with weeks, months and quarters as days, and with zones as offsets."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)  # type: ignore[call-overload]
    return text


def year_first(text: str, order: str) -> str:
    """A spelling that has only one reading, or "" if there is none."""
    match = THREE_NUMBERS.fullmatch(text)
    if not match:  # The parser would guess the order, or take today's year.
        plain = rf"(?i)\d{{4}}|.*{MONTH}.*\d{{4}}|\d\d?[- /]{MONTH}[- /]\d\d"
        return text if re.match(plain, text) else ""
    parts = dict(zip(order, map(int, match.group(1, 3, 4)), strict=True))
    if parts["y"] < 100:  # As POSIX does.
        parts["y"] += 2000 if parts["y"] < 69 else 1900
    if parts["m"] > 12:  # The parser would swap it with the day.
        return ""
    return f"{parts['y']}-{parts['m']:02}-{parts['d']:02}{match[5]}"
