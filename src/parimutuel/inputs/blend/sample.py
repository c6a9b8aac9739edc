"""A sample submission: its rows, its columns, and what its placeholders show."""

from dataclasses import dataclass
from typing import Any

from parimutuel.inputs.blend.row_order import RowOrder
from parimutuel.inputs.features import is_id_name
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import as_source
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column


@dataclass(frozen=True)
class Sample:
    table: Table
    id: str | None
    order: RowOrder

    @property
    def columns(self) -> list[str]:
        """Those to be filled."""
        return [name for name in self.table.names if name != self.id]

    def placeholders(self, name: str) -> list[str]:
        return [it for it in self.table.cells(name, 1000).unique().to_pylist() if it]

    def filled(self, columns: list[Column]) -> list[Column]:
        found = {column.name: column for column in columns}
        if self.id:
            found[self.id] = Column(self.id, self.table.as_given(self.id), self.order.ids)
        return [found[name] for name in self.table.names]


def read_sample(like: Any, id_name: str | None, options: ReadOptions) -> Sample:
    """Its id is the column of that name; or else the first, if it can be one."""
    table = read_table(as_source(like, "like"), [id_name] if id_name else [], options)
    found = table.match(id_name or "") or next(filter(is_id_name, table.names[:1]), None)
    first = table.names[0]
    if not found and len(table.names) > 1 and len(table.cells(first).unique()) == len(table) > 1:
        found = first
    if table.names == [found]:
        raise table.fault("the sample submission has no column to fill")
    return Sample(table, found, RowOrder.of(table, found))
