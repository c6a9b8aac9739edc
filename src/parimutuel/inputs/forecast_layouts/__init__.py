"""Ways of laying out forecasts that explain themselves, a file each.

Each file has a function `read(given)`, which returns a `Panel` or a `Bundle`, or None if the source
is not laid out that way. Any other source is read as a plain table. A layout of folders says so by
`READS_FOLDERS = True`, and is asked before any table is read.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

from parimutuel.core.arrays import Floats
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.rounds import Panel, read_rounds
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column


@dataclass
class Given:
    source: Source
    request: Request
    options: ReadOptions

    @cached_property
    def table(self) -> Table:
        """The source as one table, read only once for all the layouts that look at it."""
        awaited = [name for name in (self.request.target, self.request.known_at) if name]
        return read_table(self.source, self.request.named, self.options, awaited)


@dataclass(frozen=True)
class Bundle:
    """Panels that are combined apart and written together. The first is the main one."""

    title: str
    lead: str
    panels: list[tuple[str, str, Panel]]  # Each with its target and output type.
    notes: list[Note]
    tabulate: Callable[[list[Floats]], list[Column]]  # From each panel's combined forecasts.
    data: dict[str, object]  # For the summary.


def read_layout(given: Given) -> Panel | Bundle:
    path = given.source.path
    if given.request.truth and not (path and (path / "hub-config").is_dir()):
        raise InputError(
            advice="{truth} is for a hub's folder; in a table, {target} names the truth"
        )
    for layout in _layouts():
        if found := layout.read(given):
            return found
    return read_rounds(given.table, given.request)


def _layouts() -> list[ModuleType]:
    """Those of folders come first, since the others would read a folder as a table."""
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    layouts = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return sorted(layouts, key=lambda layout: not getattr(layout, "READS_FOLDERS", False))
