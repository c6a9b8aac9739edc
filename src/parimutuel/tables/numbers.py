"""Cells as numbers, with a decimal point or a decimal comma."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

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
_SAMPLE, _GLANCE = 2000, 20
_POINTED = r"^-?(0\.\d+|\d+\.(\d\d?|\d{4,}))$"  # Its point cannot be setting off thousands.
_CODES = (
    "AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|INR|JPY|KRW|MXN|NOK|NZD|PLN|SEK|SGD|TRY|USD|ZAR"
)
# Any currency's sign, as in R$, and the usual codes and abbreviations, which a space sets off.
_SIGN, _WORD = r"[A-Z]{0,2}\$|\p{Sc}|[円元]", rf"{_CODES}|kr\.?|zł|Kč|Ft|lei|Fr\.|Rs\.?|Rp|RM"
_CURRENCY = rf"\s*(?:{_SIGN})\s*|\b(?:{_WORD})\s+|\s+(?:{_WORD})"


def _pattern(decimal: str) -> str:
    grouping = "[, '’]" if decimal == "." else "[. '’]"
    in_lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if decimal == "." else ""
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+{in_lakhs})"
    return rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


def is_missing(cells: Any) -> Mask:
    return np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING)))


def _matches(cells: Any, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def _bare(cells: Any) -> Any:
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


def _readable(bare: Any) -> dict[str, Mask]:
    return {mark: _matches(bare, _pattern(mark)) for mark in ".,"}


def looks_numeric(cells: Any) -> Mask:
    return np.asarray(np.logical_or(*_readable(_bare(cells)).values()))


def _evidence(readable: dict[str, Mask]) -> dict[str, int]:
    """How many cells can be read only with a point, and only with a comma."""
    point, comma = readable["."], readable[","]
    return {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}


def decimal_mark(columns: Iterable[Any], separator: str | None) -> str | None:
    """The mark that a table's columns of text show together, if they show one."""
    marks, is_unclear = set(), separator == ";"
    for cells in columns:
        if all_match(cells, r"^(\d\d?\.(19|20)\d\d|(19|20)\d\d\.\d\d?|)$"):  # Months.
            continue
        bare = _bare(cells[:_SAMPLE])
        shown = {mark for mark, count in _evidence(_readable(bare)).items() if count}
        marks |= shown
        is_unclear |= bool(_matches(cells, r"^[-+]?\d+,\d").any())
        is_unclear |= not shown and _suggests_thousands(_bare(cells))
    if len(marks) == 1:
        return marks.pop()
    return None if is_unclear else "."


def _suggests_thousands(bare: Any) -> bool:
    """Whether the likes of 1.012 are nearer to the whole numbers beside them as 1012."""
    sizes = [
        np.abs(np.asarray(pc.cast(bare.filter(_matches(bare, pattern)), pa.float64())))
        for pattern in (r"^-?[1-9]\d{0,2}$", r"^-?[1-9]\d{0,2}\.\d{3}$")
    ]
    if not all(map(len, sizes)):
        return False
    whole, pointed = sizes
    return bool(whole.max() / pointed.min() > 1000 * pointed.min() / whole.max())


def parse_numbers(cells: Any, decimal: str | None, elsewhere: Callable[[], str | None]) -> Floats:
    """Trimmed text as floats, NaN where missing.

    The decimal mark is `decimal` if given, else the one that the column's own cells show,
    else the one that `elsewhere` finds in the rest of the table.
    """
    if decimal == "." or (decimal is None and _matches(cells[:_GLANCE], _POINTED).any()):
        with suppress(pa.ArrowInvalid):  # The usual column has no gap either.
            if np.isfinite(values := np.asarray(pc.cast(cells, pa.float64()))).all():
                return values
    missing = is_missing(cells)
    cells = pc.if_else(pa.array(missing), None, cells)
    shown = _evidence(_readable(_bare(pc.fill_null(cells[:_SAMPLE], ""))))
    if decimal == "." or (decimal is None and shown["."]):
        try:  # The usual file needs no patterns.
            return _finite(np.asarray(pc.cast(cells, pa.float64())), missing)
        except pa.ArrowInvalid:
            pass

    cells = pc.fill_null(cells, "")
    bare = _bare(cells)
    readable = _readable(bare)
    refuse_cells(~(readable["."] | readable[","] | missing), "is not a number")
    mark = decimal or _choose_mark(bare, readable, elsewhere)
    other_mark = f"does not have the decimal mark {mark!r}"
    refuse_cells(~readable[mark] & ~missing, other_mark, "see {decimal}")
    plain = pc.replace_substring_regex(bare, "[, '’]" if mark == "." else "[. '’]", "")
    plain = pc.if_else(pa.array(missing), None, pc.replace_substring(plain, ",", "."))
    values = _finite(np.asarray(pc.cast(plain, pa.float64())), missing)
    if bare is cells:
        return values
    _refuse_mixed_currencies(cells)
    return _as_fractions(values, _matches(cells, "%"))


def _choose_mark(bare: Any, readable: dict[str, Mask], elsewhere: Callable[[], str | None]) -> str:
    shown = _evidence(readable)
    if any(shown.values()):
        return max(shown, key=lambda mark: shown[mark])
    unclear = _matches(bare, "[.,]") & readable["."]
    mark = elsewhere() if unclear.any() else "."
    doubt = "could hold a decimal mark or a thousands separator"
    refuse_cells(unclear & (mark is None), doubt, "pass {decimal:.} or {decimal:,}")
    return mark or "."


def _refuse_mixed_currencies(cells: Any) -> None:
    signs = pc.struct_field(pc.extract_regex(cells, r"(?P<sign>[\p{Sc}\pL]*[\p{Sc}]|\pL{2,})"), 0)
    counts = pc.value_counts(signs.drop_null()).to_pylist()
    if len(counts) > 1:
        usual = max(counts, key=lambda it: it["counts"])["values"]
        odd = np.asarray(pc.fill_null(pc.not_equal(signs, usual), False))
        refuse_cells(odd, f"is not in {usual}, as the rest of the column is")


def _as_fractions(values: Floats, is_percent: Mask) -> Floats:
    """Among percentages, a cell with no sign must fit in as a fraction, and only so."""
    fractions = np.where(is_percent, values / 100, values)
    sizes, is_plain = np.abs(fractions), ~is_percent & (np.abs(values) > 0)
    if is_percent.any() and is_plain.any():
        is_usual = is_percent if is_percent.sum() >= is_plain.sum() else is_plain
        low, high = sizes[is_usual].min() / 3, sizes[is_usual].max() * 3
        other = sizes / 100 if is_usual is is_percent else sizes * 100
        fits = (low <= sizes) & (sizes <= high) & ~((low <= other) & (other <= high))
        has = "has no % sign" if is_usual is is_percent else "has a % sign"
        odd = ~is_usual & (sizes > 0) & ~fits
        refuse_cells(odd, f"{has}, unlike most of the column; write them alike")
    return fractions


def _finite(values: Floats, missing: Mask) -> Floats:
    refuse_cells(~np.isfinite(values) & ~missing, "is not a finite number")
    return values
