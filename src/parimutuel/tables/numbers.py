"""Cells as numbers, with a decimal point or a decimal comma."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Mask
from parimutuel.tables.options import CellError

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
_SAMPLE = 2000


def _pattern(decimal: str) -> str:
    grouping = "[, '’]" if decimal == "." else "[. '’]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    return rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


def is_missing(cells: Any) -> Mask:
    return np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING)))


def _bare(cells: Any) -> Any:
    """Without a currency or percent sign, and with plain minus signs and spaces."""
    cells = pc.replace_substring_regex(cells, r"\s*[$€£¥%]\s*|^'", "")
    cells = pc.replace_substring_regex(cells, "[\u00a0\u202f\u2009]", " ")
    return pc.utf8_trim_whitespace(pc.replace_substring(cells, "\u2212", "-"))


def _readable(bare: Any) -> dict[str, Mask]:
    return {mark: np.asarray(pc.match_substring_regex(bare, _pattern(mark))) for mark in ".,"}


def looks_numeric(cells: Any) -> Mask:
    return np.asarray(np.logical_or(*_readable(_bare(cells)).values()))


def decimal_evidence(cells: Any) -> dict[str, int]:
    """How many of the first cells can be read only with a point, and only with a comma."""
    return _evidence(_readable(_bare(cells[:_SAMPLE])))


def _evidence(readable: dict[str, Mask]) -> dict[str, int]:
    point, comma = readable["."], readable[","]
    return {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}


def parse_numbers(cells: Any, decimal: str | None, elsewhere: Callable[[], str | None]) -> Floats:
    """Trimmed text as floats, NaN where missing.

    The decimal mark is `decimal` if given, else the one that the column's own cells show,
    else the one that `elsewhere` finds in the rest of the table.
    """
    missing = is_missing(cells)
    cells = pc.if_else(pa.array(missing), None, cells)
    shown = decimal_evidence(pc.fill_null(cells[:_SAMPLE], ""))
    if decimal == "." or (decimal is None and shown["."]):
        try:  # The usual file needs no patterns.
            return _finite(np.asarray(pc.cast(cells, pa.float64())), missing)
        except pa.ArrowInvalid:
            pass

    cells = pc.fill_null(cells, "")
    bare = _bare(cells)
    readable = _readable(bare)
    mark = decimal or _choose_mark(bare, readable, elsewhere)
    for row in np.flatnonzero(~readable[mark] & ~missing)[:1]:
        if readable["."][row] or readable[","][row]:
            raise CellError(row, f"does not have the decimal mark {mark!r} (see --decimal)")
        raise CellError(row, "is not a number")
    plain = pc.replace_substring_regex(bare, "[, '’]" if mark == "." else "[. '’]", "")
    plain = pc.if_else(pa.array(missing), None, pc.replace_substring(plain, ",", "."))
    values = _finite(np.asarray(pc.cast(plain, pa.float64())), missing)
    return np.where(np.asarray(pc.match_substring(cells, "%")), values / 100, values)


def _choose_mark(bare: Any, readable: dict[str, Mask], elsewhere: Callable[[], str | None]) -> str:
    shown = _evidence(readable)
    if any(shown.values()):
        return max(shown, key=lambda mark: shown[mark])
    unclear = np.flatnonzero(np.asarray(pc.match_substring_regex(bare, "[.,]")) & readable["."])
    if not unclear.size:
        return "."
    mark = elsewhere()
    if mark is None:
        raise CellError(
            unclear[0],
            "could hold a decimal mark or a thousands separator; pass --decimal . or --decimal ,",
        )
    return mark


def _finite(values: Floats, missing: Mask) -> Floats:
    for row in np.flatnonzero(~np.isfinite(values) & ~missing)[:1]:
        raise CellError(row, "is not a finite number")
    return values
