"""Cells as numbers, with a decimal point or a decimal comma."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Mask
from parimutuel.tables.cells import all_match, refuse_cells

MISSING = [
    "",
    "na",
    "n/a",
    "#n/a",
    "#na",
    "<na>",
    "nan",
    "null",
    "none",
    "\\n",
    "-",
    "–",
    "—",
    "?",
    ".",
]
_SAMPLE = 2000  # The cells that are searched for a decimal mark.
_GLANCE = 20  # Those that are tried first, for the usual column.
_MONTHS = r"^(\d\d?\.(19|20)\d\d|(19|20)\d\d\.\d\d?|)$"
_GROUPING = {".": "[, '’]", ",": "[. '’]"}  # What may set off thousands, by decimal mark.
# Its point cannot be setting off thousands.
_POINTED = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))", re.ASCII)
_CODES = (
    "AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|INR|JPY|KRW|MXN|NOK|NZD|PLN|SEK|SGD|TRY|USD|ZAR"
)
# Any currency's sign, as in R$, and the usual codes and abbreviations, which a space sets off.
_SIGN = r"[A-Z]{0,2}\$|\p{Sc}|[円元]"
_WORD = rf"{_CODES}|kr\.?|zł|Kč|Ft|lei|Fr\.|Rs\.?|Rp|RM"
_CURRENCY = rf"\s*(?:{_SIGN})\s*|\b(?:{_WORD})\s+|\s+(?:{_WORD})"


def _pattern(decimal: str) -> str:
    grouping = _GROUPING[decimal]
    in_lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if decimal == "." else ""
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+{in_lakhs})"
    return rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


def is_missing(cells: pa.ChunkedArray) -> Mask:
    return np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING)))


def _matches(cells: pa.ChunkedArray, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def _bare(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without a currency or percent sign, and with plain spaces and a plain minus sign in front."""
    if all_match(cells, r"^-?[\d.,]*$"):
        return cells
    cells = pc.replace_substring_regex(cells, "[\u00a0\u202f\u2009]", " ")
    cells = pc.replace_substring_regex(cells, rf"{_CURRENCY}|\s*%\s*|^'", "")
    cells = pc.utf8_trim_whitespace(pc.replace_substring(cells, "\u2212", "-"))
    # Accounts write a negative number in brackets, or with its sign at the end.
    return pc.replace_substring_regex(
        cells, r"^\( ?([\d.,][^()]*?) ?\)$|^(\d[\d.,' ]*)-$", r"-\1\2"
    )


def _readable(bare: pa.ChunkedArray) -> dict[str, Mask]:
    return {mark: _matches(bare, _pattern(mark)) for mark in ".,"}


def looks_numeric(cells: pa.ChunkedArray) -> Mask:
    return np.asarray(np.logical_or(*_readable(_bare(cells)).values()))


def _evidence(readable: dict[str, Mask]) -> dict[str, int]:
    """How many cells can be read only with a point, and only with a comma."""
    point, comma = readable["."], readable[","]
    return {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}


def decimal_mark(columns: Iterable[pa.ChunkedArray], separator: str | None) -> str | None:
    """The mark that a table's columns of text show together, if they show one."""
    marks = set()
    is_unclear = separator == ";"
    for cells in columns:
        if all_match(cells, _MONTHS):
            continue
        bare = _bare(cells[:_SAMPLE])
        shown = {mark for mark, count in _evidence(_readable(bare)).items() if count}
        marks |= shown
        is_unclear |= bool(_matches(cells, r"^[-+]?\d+,\d").any())
        if shown:
            continue
        bare = _bare(cells)
        is_unclear |= _suggests_thousands(bare, ".")
        if separator == ";" and _has_likely_decimal_commas(bare):
            marks.add(",")  # Spreadsheets write semicolons where the comma is the decimal mark.
    if len(marks) == 1:
        return marks.pop()
    return None if is_unclear else "."


def _has_likely_decimal_commas(bare: pa.ChunkedArray) -> bool:
    return bool(_matches(bare, r"^[-+]?\d+,\d+$").any()) and not _suggests_thousands(bare, ",")


def _suggests_thousands(bare: pa.ChunkedArray, mark: str) -> bool:
    """Whether the likes of 1.012 are nearer to the whole numbers beside them as 1012."""

    def sizes(pattern: str) -> Floats:
        cells = bare.filter(_matches(bare, pattern))
        return np.abs(_as_floats(pc.replace_substring(cells, mark, ".")))

    whole = sizes(r"^-?[1-9]\d{0,2}$")
    marked = sizes(rf"^-?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
    if not whole.size or not marked.size:
        return False
    return bool(whole.max() / marked.min() > 1000 * marked.min() / whole.max())


def parse_numbers(
    cells: pa.ChunkedArray, decimal: str | None, elsewhere: Callable[[], str | None]
) -> Floats:
    """Trimmed text as floats, NaN where missing.

    The decimal mark is `decimal` if given, else the one that the column's own cells show,
    else the one that `elsewhere` finds in the rest of the table.
    """
    if decimal == "." or (decimal is None and _shows_a_point(cells)) or _are_counts(cells):
        with suppress(pa.ArrowInvalid):  # The usual column has no gap either.
            values = _as_floats(cells)
            if np.isfinite(values).all():
                return values
    missing = is_missing(cells)
    cells = pc.if_else(pa.array(missing), None, cells)
    shown = _evidence(_readable(_bare(pc.fill_null(cells[:_SAMPLE], ""))))
    if decimal == "." or (decimal is None and shown["."]):
        with suppress(pa.ArrowInvalid):  # The usual file needs no patterns.
            return _finite(_as_floats(cells), missing)
    return _parse_formatted(pc.fill_null(cells, ""), missing, decimal, elsewhere)


def _shows_a_point(cells: pa.ChunkedArray) -> bool:
    """At a glance. Arrow would compile the pattern again for each column."""
    return any(_POINTED.fullmatch(cell.as_py() or "") for cell in cells[:_GLANCE])


def _are_counts(cells: pa.ChunkedArray) -> bool:
    """Digits alone need no decimal mark. The first cells usually show that they are not."""
    return all(pc.all(pc.ascii_is_decimal(part)).as_py() for part in (cells[:_GLANCE], cells))


def _as_floats(cells: pa.ChunkedArray) -> Floats:
    return np.asarray(pc.cast(cells, pa.float64()))


def _parse_formatted(
    cells: pa.ChunkedArray, missing: Mask, decimal: str | None, elsewhere: Callable[[], str | None]
) -> Floats:
    """For cells that may have a decimal comma, grouped digits, a currency or a percent sign."""
    bare = _bare(cells)
    readable = _readable(bare)
    refuse_cells(~(readable["."] | readable[","] | missing), "is not a number")
    mark = decimal or _choose_mark(bare, readable, elsewhere)
    other_mark = f"does not have the decimal mark {mark!r}"
    refuse_cells(~readable[mark] & ~missing, other_mark, "see {decimal}")
    plain = pc.replace_substring_regex(bare, _GROUPING[mark], "")
    plain = pc.if_else(pa.array(missing), None, pc.replace_substring(plain, ",", "."))
    values = _finite(_as_floats(plain), missing)
    if bare is cells:
        return values
    _refuse_mixed_currencies(cells)
    return _as_fractions(values, _matches(cells, "%"))


def _choose_mark(
    bare: pa.ChunkedArray, readable: dict[str, Mask], elsewhere: Callable[[], str | None]
) -> str:
    shown = _evidence(readable)
    if any(shown.values()):
        return max(shown, key=lambda mark: shown[mark])
    unclear = _matches(bare, "[.,]") & readable["."]
    mark = elsewhere() if unclear.any() else "."
    doubt = "could hold a decimal mark or a thousands separator"
    refuse_cells(unclear & (mark is None), doubt, "pass {decimal:.} or {decimal:,}")
    return mark or "."


def _refuse_mixed_currencies(cells: pa.ChunkedArray) -> None:
    signs = pc.struct_field(pc.extract_regex(cells, r"(?P<sign>[\p{Sc}\pL]*[\p{Sc}]|\pL{2,})"), 0)
    counts = pc.value_counts(signs.drop_null()).to_pylist()
    if len(counts) > 1:
        usual = max(counts, key=lambda entry: entry["counts"])["values"]
        odd = np.asarray(pc.fill_null(pc.not_equal(signs, usual), False))
        refuse_cells(odd, f"is not in {usual}, as the rest of the column is")


def _as_fractions(values: Floats, is_percent: Mask) -> Floats:
    """Among percentages, a cell with no sign must fit in as a fraction, and only so."""
    fractions = np.where(is_percent, values / 100, values)
    is_plain = ~is_percent & (np.abs(values) > 0)
    if not is_percent.any() or not is_plain.any():
        return fractions
    sizes = np.abs(fractions)
    if is_percent.sum() >= is_plain.sum():
        is_usual = is_percent
        other_reading = sizes / 100
        oddity = "has no % sign"
    else:
        is_usual = is_plain
        other_reading = sizes * 100
        oddity = "has a % sign"
    low = sizes[is_usual].min() / 3
    high = sizes[is_usual].max() * 3
    fits = (low <= sizes) & (sizes <= high)
    fits_otherwise = (low <= other_reading) & (other_reading <= high)
    is_odd = ~is_usual & (sizes > 0) & (~fits | fits_otherwise)
    refuse_cells(is_odd, f"{oddity}, unlike most of the column; write them alike")
    return fractions


def _finite(values: Floats, missing: Mask) -> Floats:
    refuse_cells(~np.isfinite(values) & ~missing, "is not a finite number")
    return values
