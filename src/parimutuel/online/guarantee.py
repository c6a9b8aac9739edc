"""What a learner's theory promises about the rows that it has seen."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import as_floats


class _Terms(NamedTuple):
    loss: float
    bound: float
    comparator_loss: float
    measure: str


class Guarantee(_Terms):
    """A loss that was suffered, and the most that the theory allows.

    It unpacks as its first four attributes.

    Attributes:
        loss: The total loss, each row being predicted before it was learnt.
        bound: The loss cannot exceed this, whatever the data and their order.
        comparator_loss: The part of the bound that is the loss of a fixed model.
        measure: What `loss` adds up.
        baseline: What can be promised without learning. For mistakes, misordered pairs and the
            H-loss, that is the most that can be lost; for the rest, the loss of scoring 0.
        trivial: Whether the bound is no better than that.
    """

    baseline: float = math.inf

    def __new__(
        cls,
        loss: float,
        bound: float,
        comparator_loss: float,
        measure: str,
        *,
        baseline: float = math.inf,
    ) -> Self:
        guarantee = super().__new__(cls, loss, bound, comparator_loss, measure)
        guarantee.baseline = float(baseline)
        return guarantee

    @property
    def trivial(self) -> bool:
        # The margin covers two figures that print alike.
        return bool(self.bound >= self.baseline * (1 - 1e-5))

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, baseline={self.baseline!r}, trivial={self.trivial})"

    def __str__(self) -> str:
        caveat = f"; the bound is trivial, as {self.baseline:.6g} can be promised without learning"
        return (
            f"{self.measure}: {self.loss:.6g}, guaranteed at most {self.bound:.6g} "
            f"({self.comparator_loss:.6g} for the comparator, "
            f"{self.bound - self.comparator_loss:.6g} for learning){caveat if self.trivial else ''}"
        )


def best_scale(bound_at: Callable[[float], float], most: float) -> float:
    """The multiple of a comparator, up to `most`, with the least bound. Each one is valid."""
    search = minimize_scalar(lambda it: bound_at(most * np.exp(it)), bounds=(-20, 0))
    return min((0.0, most * float(np.exp(search.x)), most), key=bound_at)


def check_comparator(comparator: Any, shape: tuple[int, ...], intercept: bool) -> Floats:
    """Weights of this shape, with the intercept first, from `coef` or `(coef, intercept)`."""
    coef, offset = comparator if isinstance(comparator, tuple) else (comparator, 0.0)
    coef, offset = as_floats(coef, "comparator"), as_floats(offset, "comparator")
    wanted = (*shape[:-1], shape[-1] - intercept)
    if coef.squeeze().shape != tuple(size for size in wanted if size != 1):
        raise ValueError(f"the comparator must have the shape of coef_, not {coef.shape}")
    if not (np.isfinite(coef).all() and np.isfinite(offset).all()):
        raise ValueError("the comparator must be finite")
    if offset.any() and not intercept:
        raise ValueError("the comparator has an intercept, but fit_intercept is False")
    weights = np.zeros(shape)
    weights[..., int(intercept) :] = coef.reshape(wanted)
    if offset.any():
        weights[..., 0] = offset.reshape(shape[:-1])
    return weights
