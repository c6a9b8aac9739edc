"""The cells of a workbook's sheets, as text."""

import datetime
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineWorkbook

from parimutuel.core.checks import listed
from parimutuel.tables.header import fold

_FAILED = re.compile(rb't="e"|</f><v ?/>|</f><v></v>|</f></c>')


def read_sheets(path: Path, only: str | None) -> dict[str, list[list[str]]]:
    workbook = CalamineWorkbook.from_path(path)
    names = [name for name in workbook.sheet_names if only is None or fold(name) == fold(only)]
    if not names:
        raise ValueError(f"{path} has no sheet {only!r}, only {listed(workbook.sheet_names)}")
    sheets = {}
    for name in names:
        rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
        sheets[name] = [[_as_text(cell) for cell in row] for row in rows]
        if path.suffix.lower() in {".xlsx", ".xlsm"}:
            _show_failures(sheets[name], _source(path, name))
    return sheets


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(sep=" ")
    return str(cell)


def _source(path: Path, name: str) -> bytes:
    with ZipFile(path) as archive:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        sheet = next(it for it in sheets if it.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        target = next(it.attrib["Target"] for it in links if it.get("Id") == link)
        return archive.read(target[1:] if target[0] == "/" else f"xl/{target}")


def _show_failures(rows: list[list[str]], source: bytes) -> None:
    """calamine reads an error such as #DIV/0!, and a formula never worked out, as empty."""
    if not _FAILED.search(source):
        return
    for cell in ElementTree.fromstring(source).iterfind(".//{*}c[@r]"):
        value, formula = cell.findtext("{*}v"), cell.findtext("{*}f")
        if cell.get("t") == "e" or (formula and not value and cell.get("t") != "str"):
            letters, number = cell.attrib["r"].rstrip("0123456789"), cell.attrib["r"]
            t = int(number[len(letters) :]) - 1
            j = sum((ord(it) - ord("@")) * 26**n for n, it in enumerate(letters[::-1])) - 1
            rows += [[] for _ in range(t + 1 - len(rows))]
            rows[t] += [""] * (j + 1 - len(rows[t]))
            rows[t][j] = value or f"={formula}"
    width = max(map(len, rows), default=0)
    for row in rows:
        row += [""] * (width - len(row))  # noqa: PLW2901
