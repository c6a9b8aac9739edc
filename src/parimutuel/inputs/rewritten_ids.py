"""Ids that a spreadsheet took for numbers or dates, put back as the questions spell them.

`007` comes back as `7`, and `2027-01-09` as `09.01.27` or `1/9/2027`. Two spellings are the same
id if they have the same key, which is the number, the time of day or the date written in one way.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Moments
from parimutuel.tables.cells import CellError, all_match
from parimutuel.tables.date_spellings import MONTH
from parimutuel.tables.dates import DATE_ORDERS, dates_in_order, parse_dates

# A spreadsheet leaves a time with a zone as it is, so these have none.
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?"
_DAY = rf"(\d{{1,4}}[-/. ]+(\d\d?|{MONTH})|{MONTH} \d\d?)[-/., ]+\d{{1,4}}"
_DATE = rf"(?i)^{_DAY}([ T,]+{_TIME})?$"
_ISO_MONTH = r"^\d{4}-\d\d$"
_NAMED_MONTH = rf"(?i)^({MONTH})[- ](\d\d|\d{{4}})$"
_ANY_DATE = rf"(?i)^({_DAY}([ T,]|$)|\d{{4}}-(W\d\d|0[1-9]|1[0-2])$)"  # A week or a month too.
_MOST_DATES = 100_000  # Each is parsed in Python.

_LEADING_ZEROS = r"^(-?)0+(\d+(?:\.\d+)?)$"
_PLAIN_FORMS = {
    r"^\+?(-?\d+),(\d+)$": r"\1.\2",
    r"^\+(\d+(?:\.\d+)?)$": r"\1",
    r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$": r"\1\2",
    r"(?i)^true$": "true",
    r"(?i)^false$": "false",
}


def restored_ids(ids: pa.Table, questions: pa.Table) -> list[pa.Table]:
    """The ids under each order of day, month and year. What fits no question stays as it is."""
    columns = [_restored_column(ids[name], questions[name]) for name in ids.column_names]
    return [pa.table(list(reading), ids.column_names) for reading in zip(*columns, strict=True)]


def are_dates(spellings: Sequence[str]) -> bool:
    return bool(spellings) and all_match(pa.array(spellings, pa.string()), _ANY_DATE)


def dates_in_iso(spellings: Sequence[str]) -> dict[str, str]:
    """Each as ISO 8601 writes it. Empty if any is no date, or could be two."""
    try:
        moments = parse_dates(pa.chunked_array([spellings], pa.string()), None).values
    except CellError:
        return {}
    return dict(zip(spellings, in_iso(moments), strict=True))


def in_iso(moments: Moments) -> list[str]:
    """With a time of day only where it is not midnight."""
    return [text.removesuffix("T00:00:00") for text in np.datetime_as_string(moments, "s").tolist()]


def _restored_column(cells: pa.ChunkedArray, questions: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """One column for each of `DATE_ORDERS`."""
    asked = questions.unique()
    given = cells.unique()
    strange = given.filter(pc.invert(pc.is_in(given, asked)))
    if not len(strange):
        return [cells] * len(DATE_ORDERS)

    # A spreadsheet drops the zeros of a whole column. Beside `06`, a `7` is meant as it stands.
    has_zeros = pc.any(pc.match_substring_regex(given, r"^0\d+$")).as_py()
    strange_keys = _plain_keys(strange, keeps_zeros=has_zeros)
    asked_keys = _plain_keys(asked, keeps_zeros=has_zeros)
    as_plain = _sole_positions(strange_keys, asked_keys)

    place_of_cell = pc.index_in(cells, strange)
    readings = []
    for as_dates in _positions_as_dates(strange, asked):
        meant = asked.take(pc.coalesce(as_dates, as_plain))
        readings.append(pc.coalesce(meant.take(place_of_cell), cells))
    return readings


def _positions_as_dates(given: pa.Array, asked: pa.Array) -> list[pa.Array]:
    """For each of `DATE_ORDERS`. The questions' years settle the century."""
    if all_match(asked, _ISO_MONTH):
        given = _as_first_days(given)
        asked = _as_first_days(asked)
    given = _on_one_day(given)
    asked = _on_one_day(asked)
    counts = [pc.sum(pc.match_substring_regex(side, _DATE)).as_py() for side in (given, asked)]
    if not all(0 < count <= _MOST_DATES for count in counts):
        return [pa.nulls(len(given), pa.int32())] * len(DATE_ORDERS)

    positions = []
    for order in DATE_ORDERS:
        asked_dates = _dates(asked, order)
        given_dates = _dates(given, order, near=asked_dates)
        keys = (pa.array(dates, from_pandas=True) for dates in (given_dates, asked_dates))
        positions.append(_sole_positions(*keys))
    return positions


def _sole_positions(keys: pa.Array, among: pa.Array) -> pa.Array:
    """Null for a key that is not there, or that several share, as `07` and `007` do."""
    counts = pc.value_counts(among)
    shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    positions = pc.index_in(keys, among, skip_nulls=True)
    return pc.if_else(pc.is_in(keys, shared), None, positions)


def _plain_keys(spellings: pa.Array, *, keeps_zeros: bool) -> pa.Array:
    spellings = pc.utf8_normalize(spellings, "NFD")  # An accent may be saved as a separate mark.
    for pattern, replacement in _PLAIN_FORMS.items():
        spellings = pc.replace_substring_regex(spellings, pattern, replacement)
    if keeps_zeros:
        return spellings
    return pc.replace_substring_regex(spellings, _LEADING_ZEROS, r"\1\2")


def _as_first_days(months: pa.Array) -> pa.Array:
    days = pc.replace_substring_regex(months, _ISO_MONTH, r"\0-01")
    return pc.replace_substring_regex(days, _NAMED_MONTH, r"1-\1-\2")


def _on_one_day(spellings: pa.Array) -> pa.Array:
    """Times of day are compared as moments of a day that no round asks about."""
    return pc.replace_substring_regex(spellings, rf"(?i)^{_TIME}$", r"1700-01-01 \0")


def _dates(spellings: pa.Array, order: str, near: Moments | None = None) -> Moments:
    """NaT for what is no date in this order."""
    is_date = pc.match_substring_regex(spellings, _DATE)
    if order != "dmy":  # Spreadsheets that write dots put the day first.
        is_date = pc.and_not(is_date, pc.match_substring_regex(spellings, r"^\d\d?\."))
    dates = np.full(len(spellings), np.datetime64("NaT", "us"))
    if texts := spellings.filter(is_date).to_pylist():
        dates[np.asarray(is_date)] = dates_in_order(texts, order, near)
    return dates
