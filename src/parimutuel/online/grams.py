"""Stored examples, and their kernel values with new rows: shape (rows, kernels, examples)."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_array

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import refuse_first
from parimutuel.online.inputs import check_moderate
from parimutuel.online.kernels import Kernel
from parimutuel.online.rows import stack


class Computed(NamedTuple):
    kernels: list[Kernel]
    normalize: bool
    examples: Any
    scales: Floats  # 1/√K(x, x) by example and kernel, or 1.

    @classmethod
    def start(cls, kernels: list[Kernel], X: Any, normalize: bool) -> Self:
        return cls(kernels, bool(normalize), X[:0].copy(), np.empty((0, len(kernels))))

    def with_rows(self, X: Any, numbers: Integers | None = None) -> tuple[Floats, Self]:
        """The values of X with the store and then with X itself; and a store of both."""
        examples, old = stack(self.examples, X), len(self.scales)
        grams = np.empty((X.shape[0], len(self.kernels), examples.shape[0]))
        for j, kernel in enumerate(self.kernels):
            grams[:, j] = kernel(X, examples)
        diagonal = _diagonal(grams)
        scales = np.ones(diagonal.shape)
        if self.normalize:
            np.divide(1, np.sqrt(diagonal), out=scales, where=diagonal > 0)
        scales = np.concatenate([self.scales, scales])
        if (scales != 1).any():
            grams *= scales[old:, :, None]
            grams *= np.ascontiguousarray(scales.T)
        return grams, self._replace(examples=examples, scales=scales)

    def against(self, X: Any) -> Floats:
        return self.with_rows(X)[0][..., : len(self.scales)]

    def keep(self, kept: Integers) -> Self:
        return self._replace(examples=self.examples[kept], scales=self.scales[kept])


class Precomputed(NamedTuple):
    """X holds the values, with a column for each row of the stream."""

    numbers: Integers

    def with_rows(self, X: Floats, numbers: Integers) -> tuple[Floats, Self]:
        """The values of X with the store and then with X itself; and a store of both."""
        both = self._replace(numbers=np.append(self.numbers, numbers))
        grams = both.against(X)
        _diagonal(grams)
        return grams, both

    def against(self, X: Floats) -> Floats:
        grams = X[:, self.numbers].swapaxes(1, 2)
        check_moderate(grams, "a precomputed kernel")
        return grams

    def keep(self, kept: Integers) -> Self:
        return self._replace(numbers=self.numbers[kept])


def check_grams(X: Any, n_seen: int, n_kernels: int | None, *, learning: bool) -> Floats:
    """An array of shape (rows, training rows, kernels), from that or a list of matrices."""
    listed = isinstance(X, list | tuple) and len(X) and np.ndim(X[0]) == 2
    X = check_array(X, allow_nd=True, dtype=(np.float64, np.float32))
    X = np.moveaxis(X, 0, -1) if listed else np.atleast_3d(X)
    wanted = (len(X), n_seen + learning * len(X), n_kernels or max(X.shape[2], 1))
    if X.shape != wanted:
        raise ValueError(
            f"precomputed kernels must have shape {wanted}, not {X.shape}: (rows, training rows"
            f"{' including these' if learning else ''}, kernels). Or give a list of matrices"
        )
    return X


def _diagonal(grams: Floats) -> Floats:
    """K(x, x) by row and kernel, where the last examples are the rows themselves."""
    diagonal = grams[..., -len(grams) :].diagonal(axis1=0, axis2=2).T
    refuse_first(
        (diagonal < 0).any(axis=0),
        lambda j: f"kernel {j} is not positive semi-definite: K(x, x) is negative",
    )
    return diagonal
