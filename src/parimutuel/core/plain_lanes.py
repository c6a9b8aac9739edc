"""`Lanes` for the interpreter: one NumPy array across all the rows, always in double precision.

An array of lanes holds them as objects. A plain number among them stands for itself in every lane.
"""

import sys
from typing import Any

import numpy as np

WIDTH = sys.maxsize
_LARGEST_LOG = -np.log(np.finfo(np.float64).tiny)


class PlainLanes(np.ndarray):
    """A value, as a number is: `+=` makes a new one, and leaves others who hold the old one."""

    __iadd__, __isub__ = np.ndarray.__add__, np.ndarray.__sub__  # type: ignore[assignment]
    __imul__, __itruediv__ = np.ndarray.__mul__, np.ndarray.__truediv__  # type: ignore[assignment]
    __iand__, __ior__ = np.ndarray.__and__, np.ndarray.__or__  # type: ignore[assignment]


def empty_lanes(shape: tuple[int, ...], dtype: Any) -> Any:
    return np.empty(shape, object)


def like(array: Any, value: Any) -> Any:
    return value if isinstance(value, PlainLanes) else np.float64(value)


def where(mask: Any, chosen: Any, otherwise: Any) -> Any:
    return np.where(mask, chosen, otherwise).view(PlainLanes)


def every(mask: Any) -> bool:
    return bool(mask.all())


def gather(matrix: Any, first_row: int, column: int) -> Any:
    return matrix[first_row:, column].astype(np.float64).view(PlainLanes)


def scatter(lanes: Any, matrix: Any, first_row: int, column: int) -> None:
    matrix[first_row:, column] = lanes


def log(x: Any) -> Any:
    """NaN where `lane_math` gives NaN, so that the same rows go to the safeguarded solver."""
    result = np.log(x)
    if isinstance(x, PlainLanes) and (is_far := abs(result) > _LARGEST_LOG).any():
        return where(is_far & (x != 0), np.nan, result)
    return result
