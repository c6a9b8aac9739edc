"""What `classify` and `regress` share: options, and a check of their files."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from parimutuel.cli.options import column, file

Train = Annotated[Path, Argument(help="A table: CSV, TSV, Parquet, Feather or Excel.")]
Id = Annotated[str | None, column("An id: no feature, but copied to --out.", "--id")]
Text = Annotated[list[str] | None, column("A column to read as categories. Repeatable.")]
Test = Annotated[Path | None, file("Rows to predict.")]


def check_files(
    train: Path, test: Path | None, like: Path | None, out: Path | None, report: Path | None
) -> None:
    if (test is None) != (out is None):
        raise ValueError("--test and --out go together")
    from parimutuel.tables.write import check_outputs

    check_outputs(out, [report], [train, test, like])
