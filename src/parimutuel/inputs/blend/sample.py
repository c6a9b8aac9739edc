"""A sample submission: its rows, its columns, and what its placeholders show."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.blend.file_names import stem_of
from parimutuel.inputs.blend.ids import positions_in, read_ids
from parimutuel.inputs.blend.row_labels import index_column, naming_index
from parimutuel.inputs.blend.row_order import RowOrder
from parimutuel.inputs.features import is_id_name
from parimutuel.tables.arrays import has_named_columns
from parimutuel.tables.formats import SUFFIXES
from parimutuel.tables.names import in_order
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source, as_source
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column

_INSPECTED_ROWS = 1000
_LONGEST_EXCERPT = 1000


@dataclass(frozen=True)
class Sample:
    table: Table
    id: str | None
    order: RowOrder
    ids: Column | None
    notes: tuple[Note, ...] = ()
    warnings: tuple[Note, ...] = ()

    @property
    def may_be_excerpt(self) -> bool:
        return self.order.n_rows <= _LONGEST_EXCERPT

    def beside(self, test: Table, id_name: str | None) -> "Sample":
        """With all that table's rows, if it has only the first of them, and under half."""
        if not self.may_be_excerpt or (self.id and not id_name):
            return self
        if id_name:  # Folds may repeat the rows.
            cells = test.cells(id_name).combine_chunks()
            test = test.take(np.unique(positions_in(cells, cells)))
        n_shown = self.order.n_rows
        if 2 * n_shown >= len(test):
            return self
        source = self.table.source.name
        if not self._starts(test, id_name):
            text = f"it has only {n_shown:,} of the test's {len(test):,} rows"
            text += ", so only those are written."
            warning = Note(text, source, advice="For all of them, leave out {like}.")
            return replace(self, warnings=(warning,))
        order = RowOrder.of_test(test, id_name)
        ids = Column(self.id, test.as_given(id_name), order.ids) if self.id and id_name else None
        shown = plural(n_shown, "row")
        text = f"it shows only the first {shown}, so those of {order.source} are written."
        return replace(self, order=order, ids=ids, notes=(Note(text, source),))

    def _starts(self, test: Table, id_name: str | None) -> bool:
        """Whether its rows are the table's first, or those of its least ids."""
        if self.order.ids is None or id_name is None:
            return naming_index(self.table) is None
        of_test = test.cells(id_name).to_pylist()
        shown = set(self.order.ids.to_pylist())
        return any(set(order(of_test)[: len(shown)]) == shown for order in (list, in_order))

    def find_features(self) -> list[Source]:
        """The contest's own `test.csv`, if it lies beside the sample."""
        path = self.table.source.path
        if path is None:
            return []
        files = [file for file in sorted(path.parent.iterdir()) if stem_of(file).lower() == "test"]
        sources = [Source(str(file), file) for file in files if file.suffix.lower() in SUFFIXES]
        return list(filter(has_named_columns, sources))[:1]

    def check_order(self, models: list[str], options: ReadOptions) -> None:
        """`models` have no ids, so they might follow the sample or the test's features."""
        ids = self.order.ids
        if not models or ids is None or self.id is None:
            return
        for source in self.find_features():
            own = _ids_in(source, self.id, options)
            if own is not None and not own.equals(ids) and own.sort().equals(ids.sort()):
                text = (
                    f"its ids are in another order than in {source.name}, and the test predictions "
                    f"of {listed(models, 3)} have no ids to show which they follow"
                )
                advice = "save them with their ids, or put both files in the order that they follow"
                raise self.table.fault(text, column=self.id, advice=advice)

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
        if self.ids:
            by_name[self.ids.name] = self.ids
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
    order = RowOrder.of(table, id_column)
    ids = Column(id_column, table.as_given(id_column), order.ids) if id_column else None
    return Sample(table, id_column, order, ids)


def _ids_in(source: Source, id_name: str, options: ReadOptions) -> pa.Array | None:
    """None if there are none to be read, since nobody has asked for this file."""
    try:
        table = read_table(source, [id_name], options)
        return read_ids(table, table.find(id_name))
    except InputError:
        return None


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
