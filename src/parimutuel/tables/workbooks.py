"""The cells of a workbook's sheets, as text."""

import datetime
import io
import re
from collections.abc import Collection
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook

from parimutuel.core.checks import listed
from parimutuel.tables.header import SEARCHED_ROWS, find_header, fold
from parimutuel.tables.packing import Allowance
from parimutuel.tables.source import Grid, Source

_FAILED = re.compile(rb't="e"|</f><v ?/>|</f><v></v>|</f></c>')
_FILLED = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]+)(\d+)["'][^>]*(?<!/)>(?!</)""")
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# A sheet is held as a full rectangle, so one stray cell far away could take all memory.
_ALWAYS_ALLOWED = 3_000_000  # cells
_MOST_SPARSE = 20  # cells for each that is filled


def read_workbook(
    source: Source, data: bytes, allowance: Allowance, expected: Collection[str], only: str | None
) -> Grid:
    sheets = _read_sheets(source, data, allowance, only)
    headers = {name: find_header(rows[:SEARCHED_ROWS], expected) for name, rows in sheets.items()}
    most = max(found for _, found in headers.values())
    fitting = [name for name in sheets if headers[name][1] == most]
    if most and len(fitting) > 1:
        raise source.fault(f"the sheets {listed(fitting)} all fit", advice="choose with {sheet}")
    start = headers[fitting[0]][0]
    header, *rows = sheets[fitting[0]][start:] or [[]]
    columns = [
        pa.chunked_array([[row[j] for row in rows]], pa.string()) for j in range(len(header))
    ]
    return Grid(header, columns, np.arange(len(rows)) + start + 2)


def _read_sheets(
    source: Source, data: bytes, allowance: Allowance, only: str | None
) -> dict[str, list[list[str]]]:
    is_zipped = data.startswith(b"PK") and is_zipfile(io.BytesIO(data))
    archive = ZipFile(io.BytesIO(data)) if is_zipped else None
    members = archive.namelist() if archive else []
    if archive:
        allowance.check(sum(member.file_size for member in archive.infolist()))
        if "content.xml" in members:
            _check_ods(source, archive.read("content.xml"))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = [name for name in workbook.sheet_names if only is None or fold(name) == fold(only)]
    if not names:
        text = f"the workbook has no sheet {only!r}, only {listed(workbook.sheet_names)}"
        raise source.fault(text, advice="see {sheet}")
    sheets = {}
    for name in names:
        xml = _sheet_xml(archive, name) if archive and "xl/workbook.xml" in members else b""
        filled = _FILLED.findall(xml)
        if filled:
            n_rows = max(int(row) for _, row in filled)
            columns = {letters for letters, _ in filled}
            n_columns = max(_column_number(letters.decode()) for letters in columns)
            _check_extent(source, name, n_rows, n_columns, len(filled))
        sheet = workbook.get_sheet_by_name(name)
        if sheet.end and not filled:  # Each cell takes some bytes of the file.
            _check_extent(source, name, sheet.end[0] + 1, sheet.end[1] + 1, len(data))
        rows = sheet.to_python(skip_empty_area=False)
        sheets[name] = [[_as_text(cell) for cell in row] for row in rows]
        _show_failures(sheets[name], xml)
    return sheets


def _check_extent(source: Source, sheet: str, n_rows: int, n_columns: int, n_filled: int) -> None:
    if n_rows * n_columns > max(_ALWAYS_ALLOWED, _MOST_SPARSE * n_filled):
        raise source.fault(
            f"the sheet {sheet!r} reaches to row {n_rows:,} and column {n_columns:,}, but is "
            "nearly all empty; delete the stray cells beyond the table, or save it as CSV"
        )


def _check_ods(source: Source, xml: bytes) -> None:
    """This format counts repeated rows and cells, in place of writing them."""
    for sheet in ElementTree.fromstring(xml).iter(f"{_ODS_TABLE}table"):
        t = n_rows = n_columns = n_filled = 0
        for row in sheet.iter(f"{_ODS_TABLE}table-row"):
            t += _repeats(row, "rows")
            j = 0
            for cell in row:
                j += _repeats(cell, "columns")
                if len(cell) or any(key.endswith("}value-type") for key in cell.attrib):
                    n_rows = t
                    n_columns = max(n_columns, j)
                    n_filled += 1
        _check_extent(source, sheet.get(f"{_ODS_TABLE}name", ""), n_rows, n_columns, n_filled)


def _repeats(element: ElementTree.Element, what: str) -> int:
    count = element.get(f"{_ODS_TABLE}number-{what}-repeated", "")
    return int(count[:18]) if count.isdecimal() else 1


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(sep=" ")
    return str(cell)


def _sheet_xml(archive: ZipFile, name: str) -> bytes:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = {element.get("name"): element for element in sheets}[name]
    link = {key.rpartition("}")[2]: value for key, value in sheet.items()}["id"]
    target = {element.get("Id"): element.attrib["Target"] for element in links}[link]
    return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _column_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters.upper()[:9]:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _show_failures(rows: list[list[str]], xml: bytes) -> None:
    """calamine reads an error such as #DIV/0!, and a formula never worked out, as empty."""
    if not _FAILED.search(xml):
        return
    for cell in ElementTree.fromstring(xml).iterfind(".//{*}c[@r]"):
        value = cell.findtext("{*}v")
        formula = cell.findtext("{*}f")
        place = re.fullmatch(r"([A-Za-z]+)([1-9]\d*)", cell.attrib["r"])
        is_error = cell.get("t") == "e" and (value or formula)
        is_uncalculated = formula and not value and cell.get("t") != "str"
        if place and (is_error or is_uncalculated):
            t = int(place[2]) - 1
            j = _column_number(place[1]) - 1
            rows += [[] for _ in range(t + 1 - len(rows))]
            rows[t] += [""] * (j + 1 - len(rows[t]))
            rows[t][j] = value or f"={formula}"
    width = max(map(len, rows), default=0)
    for row in rows:
        row.extend([""] * (width - len(row)))
