"""Ways of laying out forecasts that explain themselves, a file each.

Each file has a function `read(given)`, which returns a `Sheet`, or None if the source is not laid
out that way. Any other source is read as a plain table. A layout of folders says so by
`READS_FOLDERS = True`, is asked before any table is read, and returns a `Bundle`.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

from parimutuel.core.arrays import Floats
from parimutuel.core.errors import Note
from parimutuel.inputs.forecast.panel import Panel
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.sheet import Sheet, read_sheet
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


def read_folder(given: Given) -> Bundle | None:
    found = (layout.read(given) for layout in _layouts(of_folders=True))
    return next(filter(None, found), None)


def read_table_layout(given: Given) -> Sheet:
    found = (layout.read(given) for layout in _layouts(of_folders=False))
    return next(filter(None, found), None) or read_sheet(given.table, given.request)


def _layouts(*, of_folders: bool) -> list[ModuleType]:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    layouts = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return [own for own in layouts if getattr(own, "READS_FOLDERS", False) == of_folders]
