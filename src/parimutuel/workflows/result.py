"""What a whole job returns."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import narwhals as nw
from rich.console import Console

from parimutuel.core.errors import InputError, Note, as_keyword
from parimutuel.core.files import PathLike
from parimutuel.report.summary import Summary
from parimutuel.report.text import print_summary
from parimutuel.tables.source import PARQUET, Source
from parimutuel.tables.write import WRITABLE, Column, as_arrow, check_outputs, write_table

if TYPE_CHECKING:
    import matplotlib.figure


class Result:
    """What `blend` and `forecast` return. Print it, or in Jupyter show it, to read its summary."""

    def __init__(
        self,
        summary: Summary,
        columns: Sequence[Column] | None,
        sources: Sequence[Source],
        save_model: Callable[[Path], None] | None = None,
    ) -> None:
        self._summary = summary
        self._columns = columns
        self._save_model = save_model
        self._inputs = [source.path for source in sources]
        frames = [source.content for source in sources if source.is_frame]
        libraries = {type(frame).__module__.split(".")[0] for frame in frames}
        self._library: Literal["polars", "pandas"] = (
            "polars" if libraries == {"polars"} else "pandas"
        )

    @cached_property
    def predictions(self) -> Any:
        """The frame that `--out` writes, or None for a blend with no `test`.

        It is a Polars frame if the frames given were, and otherwise a pandas one.
        """
        if self._columns is None:
            return None
        self._warn(self._summary.warnings, stacklevel=4)
        return nw.from_arrow(as_arrow(self._columns), backend=self._library).to_native()

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The dict that `--json` prints. Read its `notes`."""
        return self._summary.as_data(as_keyword)

    def save(self, path: PathLike) -> None:
        """Write what the name's ending asks for.

        `.csv`, `.tsv`, either with `.gz`, or `.parquet` is for the predictions, `.html` for the
        report, and `.json` for a fitted blend, which `blend(load=...)` applies.
        """
        path = Path(path).expanduser()
        check_outputs(None, [path], self._inputs)
        ending = path.suffix.lower()
        if ending in {".html", ".htm"}:
            from parimutuel.report.page import write_report

            write_report(path, self._summary, as_keyword)
        elif ending == ".json" and self._save_model:
            self._save_model(path)
        elif ending in WRITABLE:
            notes = self._write(path)
            self._warn([*notes, *self._summary.warnings], stacklevel=3)
        else:
            endings = ".csv, .tsv, .csv.gz, .parquet"
            if self._save_model:
                endings += ", .json"
            raise InputError(f"end the name in {endings} or .html", source=str(path))

    def plot(self) -> "matplotlib.figure.Figure":
        """The plots of the report, in one Matplotlib figure."""
        from parimutuel.report.canvas import draw_all

        if not self._summary.figures:
            raise ValueError("there is nothing to plot, since a saved blend is given no truth")
        return draw_all([make() for make in self._summary.figures])

    def on_cluster(self) -> "Result":
        """For a small job that came as a Dask frame, and so gives one back."""
        import dask.dataframe

        self.predictions = dask.dataframe.from_pandas(self.predictions, npartitions=1)
        return self

    def __repr__(self) -> str:
        text = io.StringIO()
        console = Console(file=text, width=400, force_jupyter=False, color_system=None)
        print_summary(console, self._summary, as_keyword)
        return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines())

    def _repr_html_(self) -> str:
        from parimutuel.report.page import for_notebook

        return for_notebook(self._summary)

    @staticmethod
    def _warn(notes: list[Note], stacklevel: int) -> None:
        for note in notes:
            warnings.warn(note.word(), stacklevel=stacklevel)

    def _write(self, path: Path) -> list[Note]:
        if self._columns is None:
            raise InputError("there are no predictions to write", advice="pass {test}")
        return write_table(path, self._columns)


class ResultOnCluster(Result):
    """One whose predictions stay on a Dask cluster."""

    def __init__(self, summary: Summary, predictions: Any, sources: Sequence[Source]) -> None:
        super().__init__(summary, None, sources)
        self.predictions = predictions

    def _write(self, path: Path) -> list[Note]:
        if path.suffix.lower() not in PARQUET:
            text = "predictions of this size are written as a folder whose name ends in .parquet"
            raise InputError(text, source=str(path))
        self.predictions.to_parquet(path, write_index=False)
        return []
