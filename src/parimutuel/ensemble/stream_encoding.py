"""Rows that come a few at a time, as standardised numbers of a fixed width."""

import zlib
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import MaxAbsScaler

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import refuse_first
from parimutuel.ensemble.encoding import find_text, numbers_in, table_columns

_HASHES = 256
# Standard deviations; a stream's first rows can make the scale far too small.
_FARTHEST = 10.0


class StreamEncoder(TransformerMixin, BaseEstimator):
    """The width cannot wait for later rows, so text is hashed and every column has a gap flag.

    scikit-learn's running scaler is no use here: one batch with an empty column spoils it.
    """

    scaler_: Any
    moments_: Any

    def fit(self, X: Any, y: Any = None) -> Self:
        self.scaler_ = MaxAbsScaler() if sparse.issparse(X) else None
        self.moments_ = (0, 0.0, 0.0)
        return self.partial_fit(X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        if not hasattr(self, "moments_"):
            return self.fit(X)
        if self.scaler_ is not None:
            self.scaler_.partial_fit(_without_gaps(X))
            return self
        numbers, _ = _cells(X)
        old_count, mean, squares = self.moments_
        count = old_count + (~np.isnan(numbers)).sum(axis=0)
        moved = mean + np.nansum(numbers - mean, axis=0) / np.maximum(count, 1)
        # Welford's update, with the first batch centred on itself for precision.
        before = np.where(old_count > 0, mean, moved)
        squares = squares + np.nansum((numbers - before) * (numbers - moved), axis=0)
        self.moments_ = count, moved, squares
        return self

    def transform(self, X: Any) -> Any:
        if self.scaler_ is not None:
            return self.scaler_.transform(_without_gaps(X))
        numbers, hashed = _cells(X)
        count, mean, squares = self.moments_
        spread = np.sqrt(np.maximum(squares, 0) / np.maximum(count, 1))
        scaled = (numbers - mean) / np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)
        bounded = np.nan_to_num(scaled).clip(-_FARTHEST, _FARTHEST)
        return np.hstack([bounded, np.isnan(numbers), hashed])


def _cells(X: Any) -> tuple[Floats, Floats]:
    """The numbers, with NaN for gaps and text; and counts of the text cells' hashes."""
    columns = table_columns(X.toarray() if sparse.issparse(X) else X)
    numbers = np.column_stack([numbers_in(column) for column in columns])
    refuse_first(np.isinf(numbers), lambda t, j: f"row {t}: column {j} of X is infinite")
    hashed = np.zeros((len(numbers), _HASHES))
    for j, column in enumerate(columns):
        for t in np.flatnonzero(find_text(column)):
            hashed[t, zlib.crc32(f"{j} {column[t]}".encode()) % _HASHES] += 1
    return numbers, hashed


def _without_gaps(X: Any) -> sparse.csr_matrix:
    X = sparse.csr_matrix(X, dtype=float, copy=True)
    X.data[np.isnan(X.data)] = 0
    return X
