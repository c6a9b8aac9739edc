"""Rewriting the many spellings of a date with the year first, which has only one reading."""

import datetime
import re
from collections.abc import Callable, Collection

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
THREE_NUMBERS = re.compile(r"(\d{1,2})([-/. ]+)(\d{1,2})[-/. ]+(\d{4}|\d{1,2})(?!\d),?(.*)")
_NAMED_MONTH = re.compile(rf"(?i)(\d\d?[- /]?{MONTH}[- /]?|{MONTH} \d\d?, ?)(\d\d)(?![\d:])(.*)")
_ZONES = {
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "MEZ": 1,
    "MESZ": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "SAST": 2,
    "SGT": 8,
    "HKT": 8,
    "AWST": 8,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "AKST": -9,
    "AKDT": -8,
    "HST": -10,
    "ADT": -3,
}
# Each of these names several zones. Its partner in the other season says which.
_SHARED_NAMES = {"CST": ("CDT", "-0600"), "AST": ("ADT", "-0400"), "IST": ("GMT", "+0100")}


def _monday(match: re.Match[str]) -> str:
    try:
        return str(datetime.date.fromisocalendar(int(match[1]), int(match[2]), 1))
    except ValueError:
        return "?"


def _first_day(year: str, month: int) -> str:
    """Of a quarter. A year of two digits goes last, where it cannot be taken for a day."""
    name = ("Jan", "Apr", "Jul", "Oct")[month // 3]
    return f"1-{name}-{year}" if len(year) == 2 else f"{year}-{month:02}-01"


def _quarter_start(match: re.Match[str]) -> str:
    year, quarter = match.groups()
    return _first_day(year, 3 * int(quarter) - 2)


def _half_start(match: re.Match[str]) -> str:
    year, half = match.groups()
    return _first_day(year, 6 * int(half) - 5)


def _month_start(match: re.Match[str]) -> str:
    year, month = match.groups()
    return f"{year}-{month:0>2}-01"


def _plain_offset(match: re.Match[str]) -> str:
    sign, hours, minutes = match.groups()
    return f" {sign}{hours:0>2}{minutes or '00'}"


def _zone_offset(match: re.Match[str]) -> str:
    return f" {_ZONES[match[1].upper()]:+03}00"


_Replacement = str | Callable[[re.Match[str]], str]

# In order: a later one may finish what an earlier one began.
_REPLACEMENTS: dict[str, _Replacement] = {
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +| \(.*\)$": "",
    r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$": r"\1",  # A period counts from its start.
    r"^(\d{4})[- ]?W(\d\d?)$": _monday,
    r"^(?:([QH])([1-4])|([1-4])([QH]))[-/ ']{0,2}(\d{4}|\d\d)$": r"\5\1\4\2\3",  # As 2024Q1.
    r"^(\d{4}|\d\d)[-/ :]?Q([1-4])$": _quarter_start,
    r"^(\d{4}|\d\d)[-/ ]?H([12])$": _half_start,
    r"^(\d\d?)[-/.](\d{4})$": r"\2-\1",
    r"^(\d{4})[-/.M](\d\d?)$": _month_start,
    # Left as it is, UTC+2 would be read as POSIX has it: two hours behind.
    r" ?(?:UTC|GMT)([+-])(\d\d?):?(\d\d)?$": _plain_offset,
    rf" ({'|'.join(_ZONES)})$": _zone_offset,
}
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in _REPLACEMENTS.items()
]


def tidy(texts: Collection[str]) -> list[str]:
    """Without a weekday, with weeks, months and quarters as days, and with zones as offsets."""
    endings = {text[-3:] for text in texts}
    rewrites: list[tuple[re.Pattern[str], _Replacement]] = [
        (re.compile(f" {name}$"), f" {offset}" if partner in endings else "")
        for name, (partner, offset) in _SHARED_NAMES.items()
        if name in endings
    ]
    for pattern, replacement in [*rewrites, *_REWRITES]:
        texts = [pattern.sub(replacement, text) for text in texts]
    return list(texts)


def short_year(text: str, order: str) -> int | None:
    """The year, if the text gives it no century."""
    if match := THREE_NUMBERS.fullmatch(text):
        year = int(match.group(1, 3, 4)[order.index("y")])
        return year if year < 100 else None
    if match := _NAMED_MONTH.fullmatch(text):
        return int(match[2])
    return None


def year_first(text: str, order: str, earliest: int) -> str:
    """A spelling that has only one reading, or "" if there is none.

    A year of two digits falls in the hundred years from `earliest` on.
    """
    match = THREE_NUMBERS.fullmatch(text)
    if not match:
        if named := _NAMED_MONTH.fullmatch(text):
            return f"{named[1]}{in_full(int(named[2]), earliest)}{named[3]}"
        # The parser would guess the order, or take today's year.
        return text if re.match(rf"(?i)\d{{4}}|.*{MONTH}.*\d{{4}}", text) else ""
    parts = dict(zip(order, map(int, match.group(1, 3, 4)), strict=True))
    if parts["y"] < 100:
        parts["y"] = in_full(parts["y"], earliest)
    if parts["m"] > 12:  # The parser would swap it with the day.
        return ""
    return f"{parts['y']}-{parts['m']:02}-{parts['d']:02}{match[5]}"


def in_full(year: int, earliest: int) -> int:
    return earliest + (year - earliest) % 100
