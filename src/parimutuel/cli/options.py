"""Options that several commands share. Importing this must stay quick."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option


class Decimal(StrEnum):
    POINT = "."
    COMMA = ","


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


def as_flag(option: str, value: str) -> str:
    """How a workflow's option is written on the command line."""
    if option == "held_out":
        return "files of held-out predictions"
    value = "" if value == "True" else value  # A switch.
    return f"--{option.replace('_', '-')} {value}".rstrip()


def column(text: str, *names: str) -> Any:
    return Option(*names, metavar="COL", help=text, show_default=False)


def file(text: str, *names: str) -> Any:
    return Option(*names, metavar="FILE", help=text, show_default=False)


Ignore = Annotated[list[str] | None, column("A column to leave out. Repeatable.")]
Group = Annotated[str | None, column("Keep rows with the same value in the same fold.")]
Time = Annotated[str | None, column("Make each fold predict later rows from earlier ones.")]
MaxAgents = Annotated[
    int | None, Option(min=1, metavar="K", help="Use at most this many of the models.")
]
Metric = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="What to fit to and judge by, such as auc, f1, qwk, map@3, rmse, mae or pinball@0.9.",
    ),
]
Like = Annotated[Path | None, file("A sample submission, whose columns and rows --out takes.")]
Positive = Annotated[
    str | None, Option(metavar="CLASS", help="The class that a single column, or F1, is for.")
]
Grades = Annotated[
    str | None, Option(metavar="A,B,C", help="The classes in order, if they are words.")
]
KeepWild = Annotated[
    bool, Option("--keep-wild", help="Use even the values that are far from all the others.")
]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
Truth = Annotated[Path | None, file("A table of truths. For a hub, it replaces target-data.")]
Report = Annotated[Path | None, file("Write the summary and plots as one HTML page.")]

Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of text files, if not UTF-8, UTF-16 or Windows-1252.")
]
DecimalMark = Annotated[Decimal | None, Option(help="The decimal mark, where it is unclear.")]
Order = Annotated[DateOrder | None, Option(help="The order in dates, where it is unclear.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
SkipFooter = Annotated[
    int | None, Option(min=0, metavar="N", help="Leave out the last N rows of each table.")
]
