"""Ways of laying out forecasts that explain themselves, a file each.

Each file has a function `read(given)`, which returns a `Panel`, or None if the source is not laid
out that way. Any other source is read as a plain table.
"""

import importlib
import pkgutil
from dataclasses import dataclass
from functools import cached_property

from parimutuel.inputs.forecast_cells import Request
from parimutuel.inputs.forecasts import Panel, read_rounds
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table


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


def read_panel(given: Given) -> Panel:
    for module in pkgutil.iter_modules(__path__):
        if panel := importlib.import_module(f"{__name__}.{module.name}").read(given):
            return panel
    return read_rounds(given.table, given.request)
