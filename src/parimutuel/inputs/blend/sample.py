"""A sample submission: its rows, its columns, and what its placeholders show."""

from dataclasses import dataclass

from parimutuel.inputs.blend.row_labels import index_column, naming_index
from parimutuel.inputs.blend.row_order import RowOrder
from parimutuel.inputs.features import is_id_name
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import as_source
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column

_INSPECTED_ROWS = 1000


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
        cells = self.table.cells(name, _INSPECTED_ROWS).unique().to_pylist()
        return [cell for cell in cells if cell]

    def filled(self, columns: list[Column]) -> list[Column]:
        """These columns in the sample's order, with its ids."""
        by_name = {column.name: column for column in columns}
        if self.id:
            by_name[self.id] = Column(self.id, self.table.as_given(self.id), self.order.ids)
        ordered = [by_name[name] for name in self.table.names]
        index = None if self.id else naming_index(self.table)
        if index is None:
            return ordered
        ids = index_column(index, self.table.names)
        # A text file can have the same empty header as the sample.
        return [ids._replace(name="") if self.table.is_text else ids, *ordered]


def with_ids(columns: list[Column], ids: Column | None, sample: Sample | None) -> list[Column]:
    """Those of the sample, if there is one."""
    if sample:
        return sample.filled(columns)
    return [ids, *columns] if ids else columns


def read_sample(like: object, id_name: str | None, options: ReadOptions) -> Sample:
    """`like` is a path or a frame."""
    table = read_table(as_source(like, "like"), [id_name] if id_name else [], options)
    id_column = _find_id(table, id_name)
    if table.names == [id_column]:
        raise table.fault("the sample submission has no column to fill")
    return Sample(table, id_column, RowOrder.of(table, id_column))


def _find_id(table: Table, id_name: str | None) -> str | None:
    """The column of that name; or else the first, if it can be an id."""
    named = table.match(id_name or "")
    if named:
        return named
    first = table.names[0]
    if is_id_name(first):
        return first
    if len(table.names) == 1 or len(table) == 1:
        return None
    has_no_repeats = len(table.cells(first).unique()) == len(table)
    return first if has_no_repeats else None
