"""Any table as standardised numbers: gaps filled and flagged, text one-hot."""

from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils import check_array

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import find_missing

_MOST_CATEGORIES = 50
_WIDEST_GATE = 500


class TableEncoder(TransformerMixin, BaseEstimator):
    """Takes arrays, lists, pandas and Polars frames, and sparse matrices, which stay sparse.

    Text in a column that had none in `fit` is as unknown as a new category, and counts as a gap.
    """

    numbers_: Any
    text_: Any

    def __init__(self, *, lenient: bool = False) -> None:
        """If `lenient`, an infinite number counts as a gap."""
        self.lenient = lenient

    def fit(self, X: Any, y: Any = None) -> "TableEncoder":
        if sparse.issparse(X):
            self.numbers_ = make_pipeline(_imputer("constant"), MaxAbsScaler()).fit(X)
            self.is_text_ = None
            return self
        columns = table_columns(X)
        self.is_text_ = [bool(find_text(column).any()) for column in columns]
        numbers, text = self._split(columns)
        self.numbers_ = self.text_ = None
        if numbers is not None:
            self.numbers_ = make_pipeline(_imputer("median"), StandardScaler()).fit(numbers)
        if text is not None:
            self.text_ = OneHotEncoder(
                handle_unknown="ignore", max_categories=_MOST_CATEGORIES, sparse_output=False
            ).fit(text)
        return self

    def transform(self, X: Any) -> Any:
        if self.is_text_ is None:
            return self.numbers_.transform(X)
        parts = self._split(table_columns(X.toarray() if sparse.issparse(X) else X))
        steps = zip((self.numbers_, self.text_), parts, strict=True)
        return np.hstack([step.transform(part) for step, part in steps if part is not None])

    def _split(self, columns: list[NDArray[Any]]) -> tuple[Floats | None, NDArray[np.str_] | None]:
        """The columns of numbers and those of text, each as a table if there are any."""
        numbers = []
        text = []
        for column, is_text in zip(columns, self.is_text_ or [], strict=True):
            if is_text:
                text.append(np.where(find_missing(column), "", column.astype(object)).astype(str))
            else:
                values = numbers_in(column)
                if self.lenient:
                    values[np.isinf(values)] = np.nan
                numbers.append(values)
        return (
            np.column_stack(numbers) if numbers else None,
            np.column_stack(text) if text else None,
        )


def fit_gate_encoder(X: Any) -> TableEncoder | None:
    """An encoder of the features that specialists may use, if X is a modest dense table."""
    if sparse.issparse(X) or len(getattr(X, "shape", ())) != 2 or X.shape[1] > _WIDEST_GATE:
        return None
    encoder = TableEncoder(lenient=True)
    try:
        width = encoder.fit(X).transform(take_rows(X, [0])).shape[1]
    except (TypeError, ValueError):  # Members may take cells that a table cannot, such as lists.
        return None
    return encoder if width <= _WIDEST_GATE else None


def _imputer(strategy: str) -> SimpleImputer:
    return SimpleImputer(strategy=strategy, add_indicator=True, keep_empty_features=True)


def table_columns(X: Any) -> list[NDArray[Any]]:
    """One array a column; dates are counted in seconds, whatever their unit."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        cells = np.array(X, dtype=object) if isinstance(X, list) else X
        return list(check_array(cells, dtype=None, ensure_all_finite=False).T)
    columns = []
    for series in frame.iter_columns():
        values = series.to_numpy()
        if values.dtype.kind in "mM":
            start = np.datetime64(0, "s") if values.dtype.kind == "M" else np.timedelta64(0, "s")
            values = (values - start) / np.timedelta64(1, "s")
        columns.append(values)
    return columns


def numbers_in(column: NDArray[Any]) -> Floats:
    """NaN for gaps and text."""
    is_number = ~find_missing(column) & ~find_text(column)
    numbers = np.full(len(column), np.nan)
    numbers[is_number] = column[is_number].astype(float)
    return numbers


def find_text(column: NDArray[Any]) -> Mask:
    if column.dtype != object:
        return np.full(len(column), column.dtype.kind in "UST")
    is_number = np.fromiter(
        (isinstance(cell, Number | np.bool_) for cell in column), bool, len(column)
    )
    return ~is_number & ~find_missing(column)
