"""What the server must know about a kind of target."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.report.summary import figure
from parimutuel.server import limits
from parimutuel.tables.table import Table

KINDS: dict[str, type["Kind"]] = {}


class Shown(NamedTuple):
    """One prediction, for a page."""

    headline: str
    detail: str = ""
    probability: float | None = None


class Calibration(NamedTuple):
    """How a chart of calibration is explained."""

    x_title: str
    y_title: str
    caption: str
    is_share: bool = True


class Kind(ABC):
    """A prediction is a row of `columns`, NaN for an abstention. A case is what is scored.

    The defaults are for a question that is one case, and whose truth is a number.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    parts_are: ClassVar[str | None]  # The API's name for the parts, if there are any.
    scores: ClassVar[dict[str, str]]  # Titles by name; the first is the default.
    calibration: ClassVar[Calibration]

    def __init_subclass__(cls) -> None:
        KINDS[cls.name] = cls

    def __init__(self, parts: list[Any]) -> None:
        self.parts = parts

    @classmethod
    def check_parts(cls, parts: list[Any]) -> list[Any]:
        """As they are to be stored. Raises a `Refusal`."""
        return []

    @property
    @abstractmethod
    def columns(self) -> list[str]: ...

    @property
    def levels(self) -> list[float] | None:
        return None

    @abstractmethod
    def read_predictions(self, table: Table, ids: list[str]) -> Floats:
        """From the columns other than `ids`."""

    @property
    def truth_columns(self) -> list[str]:
        return ["truth"]

    @property
    def truth_shape(self) -> tuple[int, ...]:
        return ()

    def read_truth(self, table: Table, columns: list[str]) -> Floats:
        """NaN where it is empty."""
        return read_numbers(table, columns[0])

    def truth_cells(self, y: Floats) -> Any:
        """As a table would hold them."""
        return y

    def show_truth(self, y: Any) -> str:
        return figure(y)

    def hub_terms(self, score: str) -> HubTerms | None:
        """How a hub would write it, if it can."""
        return None

    @property
    def cases_a_question(self) -> int:
        return 1

    def as_cases(self, predictions: Floats, y: Floats) -> tuple[Floats, Floats]:
        """As `losses`, `calibrate` and credit take them."""
        return predictions, y

    def tidy(self, combined: Floats) -> Floats:
        """A valid prediction, from an average taken column by column."""
        return combined

    @abstractmethod
    def losses(self, predictions: Floats, y: Floats, score: str) -> Floats:
        """Shape (rows, entrants), from (rows, entrants, columns) and a truth for every row."""

    @abstractmethod
    def base_rate(self, y: Floats) -> Floats:
        """The prediction of someone who knows only how these truths are spread."""

    @abstractmethod
    def calibrate(self, predictions: Floats, y: Floats) -> list[tuple[float, float]]:
        """Points that lie on the diagonal if these predictions, which have no gaps, are right."""

    @abstractmethod
    def show(self, prediction: Floats) -> Shown: ...


def read_numbers(table: Table, column: str) -> Floats:
    return within_limit(table, column, table.numbers(column))


def within_limit(table: Table, column: str, values: Floats) -> Floats:
    reason = f"is larger than {limits.LARGEST_NUMBER:g}, which is the limit"
    table.refuse(np.abs(values) > limits.LARGEST_NUMBER, column, reason)
    return values


def by_probability(given: Floats, happened: Any) -> list[tuple[float, float]]:
    """The mean probability given, and how often the event happened, for each tenth."""
    return bin_means(np.minimum(10 * given, 9).astype(int), given, happened)


def bin_means(bins: Any, x: Floats, y: Any, least: int = 5) -> list[tuple[float, float]]:
    """The means of x and y in each bin that has at least this many of them."""
    counts = np.bincount(bins)
    full = counts >= least
    means = (np.bincount(bins, it)[full] / counts[full] for it in (x, y))
    return list(zip(*(it.tolist() for it in means), strict=True))
