"""Dates within names and ids, moved on and written again as the organiser spelled them."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta

from parimutuel.server.refusal import Refusal
from parimutuel.tables.date_spellings import in_full

ORDERS = {"dmy": "day first", "mdy": "month first"}

# Not the `calendar` module's, which follow the server's locale.
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SHORT = 3  # letters, as in Jan and Mon
_EARLIEST_YEAR = 1969  # That two digits stand for. Only leap years and weekdays depend on it.
_ORDINALS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}


def _any_of(names: Iterable[str]) -> str:
    return "|".join(f"{name[:_SHORT]}(?:{name[_SHORT:]})?" for name in names)


# Each named group is a part that is written again. `first` and `second` are the day and the
# month, in an order that the spelling does not give.
_WEEKDAY = rf"(?:(?<![a-z])(?P<weekday>{_any_of(_WEEKDAYS)}),?[ _-])?"
_MONTH_NAME = rf"(?<![a-z])(?P<month_name>{_any_of(_MONTHS)}|Sept)\.?"
_DAY = r"(?P<day>\d\d?)(?P<ordinal>st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20|21)\d\d)"
_SHORT_YEAR = r"(?P<year>\d\d)"
_DAY_AND_MONTH = r"(?P<first>\d\d?)(?P<mark>[-/._])(?P<second>\d\d?)(?P=mark)"
_HOUR = r"(?:(?:[01]\d|2[0-3])(?:[0-5]\d){0,2})?"


def _spelling(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"{_WEEKDAY}(?<!\d){pattern}(?!\d)", re.IGNORECASE | re.ASCII)


_PLAIN_SPELLINGS = [
    _spelling(r"(?P<year>\d{4})(?P<mark>[-/._])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)"),
    _spelling(r"(?P<year>\d{4})-?W(?P<week>\d\d)"),
    _spelling(_DAY_AND_MONTH + _YEAR),
    _spelling(rf"{_DAY}\.?[-/ _]?{_MONTH_NAME}[-/ _]?(?P<year>\d{{4}}|\d\d)"),
    _spelling(rf"{_MONTH_NAME}[- _]?{_DAY},?[- _]{_YEAR}"),
]
# Codes look like these too, so they are dates only if all of that shape in a column can be.
_DIGITS = re.compile(r"(?<!\d)\d{8}(\d\d){0,3}(?!\d)")
_JOINED_NUMBERS = re.compile(r"\d+([-/._])\d+(\1\d+)+")
_CODE_LIKE_SPELLINGS = [
    (_DIGITS, _spelling(rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d){_HOUR}")),
    (_DIGITS, _spelling(rf"(?P<first>\d\d)(?P<second>\d\d){_YEAR}")),
    (_JOINED_NUMBERS, _spelling(_DAY_AND_MONTH + _SHORT_YEAR)),
]


class WrittenDates:
    """The dates in some texts that are written alike, such as the different cells of a column."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        spellings = _PLAIN_SPELLINGS + [
            spelling
            for shape, spelling in _CODE_LIKE_SPELLINGS
            if _are_all_dates(texts, shape, spelling)
        ]
        self._dates = [_find_dates(text, spellings) for text in texts]
        self.distinct = {match[0]: match for matches in self._dates for match in matches}

    @property
    def are_in_every_text(self) -> bool:
        return all(self._dates)

    def moved(self, n_days: int, order: str) -> list[str]:
        style = _Style(self.distinct.values(), order)
        later = {text: style.moved(match, n_days) for text, match in self.distinct.items()}
        moved = list(self._texts)
        for position, matches in enumerate(self._dates):
            for match in reversed(matches):  # So that the earlier ones keep their places.
                text = moved[position]
                moved[position] = text[: match.start()] + later[match[0]] + text[match.end() :]
        return moved


def settle_order(columns: Iterable[WrittenDates], given: str | None) -> str:
    """Whether the day or the month comes first. Unless a date shows it, the organiser must say."""
    if given and given not in ORDERS:
        raise Refusal(422, "Give dmy for the day first, or mdy for the month first.", "date_order")
    found = [match for column in columns for match in column.distinct.values()]
    unordered = [match for match in found if "first" in match.re.groupindex]
    possible = [given] if given else list(ORDERS)
    for match in unordered:
        fitting = [order for order in possible if _read(match, order)]
        if not fitting:
            text = f"{match[0]!r} is not a date with the {ORDERS[possible[0]]}"
            if given:
                raise Refusal(422, f"{text}.", "date_order")
            raise Refusal(422, f"{text}, as others are. Write them all alike.", "file")
        possible = fitting
    if unordered and len(possible) > 1:
        text = f"{unordered[0][0]!r} could have the day first (dmy) or the month first (mdy)."
        raise Refusal(422, f"{text} Say which, so that it can move on.", "date_order")
    return possible[0]


def _are_all_dates(texts: Sequence[str], shape: re.Pattern[str], spelling: re.Pattern[str]) -> bool:
    codes = {code[0] for text in texts for code in shape.finditer(text)}
    matches = map(spelling.fullmatch, codes)
    return bool(codes) and all(match and _can_be_date(match) for match in matches)


def _find_dates(text: str, spellings: list[re.Pattern[str]]) -> list[re.Match[str]]:
    """From left to right. Where two spellings overlap, the one listed first is taken."""
    found: list[re.Match[str]] = []
    for spelling in spellings:
        for match in spelling.finditer(text):
            overlaps = any(
                match.start() < other.end() and other.start() < match.end() for other in found
            )
            if not overlaps and _can_be_date(match):
                found.append(match)
    return sorted(found, key=re.Match.start)


def _can_be_date(match: re.Match[str]) -> bool:
    return any(_read(match, order) for order in ORDERS)


def _parts(match: re.Match[str], order: str) -> Iterator[tuple[str, str]]:
    """What each part of a date means, and its group, from left to right."""
    meanings = {"first": "day", "second": "month"}
    if order == "mdy":
        meanings = {"first": "month", "second": "day"}
    for group, text in match.groupdict().items():
        if text and group != "mark":
            yield meanings.get(group, group), group


def _read(match: re.Match[str], order: str) -> date | None:
    """None for a code that only looks like a date. A week stands for its Monday."""
    parts = {meaning: match[group] for meaning, group in _parts(match, order)}
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year = in_full(year, _EARLIEST_YEAR)
    try:
        if "week" in parts:
            return date.fromisocalendar(year, int(parts["week"]), 1)
        if "month_name" in parts:
            month = [name[:_SHORT] for name in _MONTHS].index(parts["month_name"][:_SHORT].title())
            return date(year, month + 1, int(parts["day"]))
        return date(year, int(parts["month"]), int(parts["day"]))
    except ValueError:
        return None


class _Style:
    """How some dates are written. 12/10/2027 alone does not show whether a 1 would be 01."""

    def __init__(self, matches: Collection[re.Match[str]], order: str) -> None:
        self._order = order
        self._widths: dict[str, int] = {}  # Of a day or a month below 10, where one is given.
        for match in matches:
            for meaning, group in _parts(match, order):
                if meaning in {"day", "month"} and int(match[group]) < 10:
                    self._widths.setdefault(meaning, len(match[group]))

    def moved(self, match: re.Match[str], n_days: int) -> str:
        day = _read(match, self._order)
        is_part_of_a_week = "week" in match.re.groupindex and n_days % 7 != 0
        if day and not is_part_of_a_week:
            with suppress(OverflowError):  # As 9999-12-31, which stands for no date.
                return self._written_as(match, day + timedelta(days=n_days))
        return match[0]

    def _written_as(self, match: re.Match[str], day: date) -> str:
        pieces = []
        end = match.start()
        for meaning, group in _parts(match, self._order):
            pieces.append(match.string[end : match.start(group)])
            pieces.append(self._part(meaning, match, match[group], day))
            end = match.end(group)
        return "".join(pieces) + match.string[end : match.end()]

    def _part(self, meaning: str, found: re.Match[str], before: str, day: date) -> str:
        match meaning:
            case "year":
                year = day.isocalendar().year if "week" in found.re.groupindex else day.year
                return f"{year:04}"[-len(before) :]
            case "week":
                return f"{day.isocalendar().week:02}"
            case "weekday":
                return _spelled_like(before, _WEEKDAYS[day.weekday()])
            case "month_name":
                return _spelled_like(before, _MONTHS[day.month - 1])
            case "ordinal":
                return _spelled_like(before, _ORDINALS.get(day.day, "th"))
        number = day.day if meaning == "day" else day.month
        return str(number).zfill(self._width(meaning, found))

    def _width(self, meaning: str, match: re.Match[str]) -> int:
        if self._widths:
            return self._widths.get(meaning, min(self._widths.values()))
        is_in_words = "month_name" in match.re.groupindex and " " in match[0]
        return 1 if is_in_words else 2


def _spelled_like(example: str, word: str) -> str:
    """In the example's case, and as short."""
    if len(example) <= _SHORT or example.lower() == "sept":
        word = word[:_SHORT]
    if example.isupper():
        return word.upper()
    return word.lower() if example.islower() else word
