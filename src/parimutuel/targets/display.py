"""How a target's predictions are shown on a page, and written by a hub."""

from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Truths

_LEAST_IN_A_BIN = 5

Points = list[tuple[float, float]]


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


class HubOutput(NamedTuple):
    """A hubverse output type."""

    output_type: str
    ids: list[str]  # The `output_type_id` of each of a prediction's columns.
    bounds: dict[str, float] | None = None
    sampling: dict[str, Any] | None = None  # Its `output_type_id_params`.
    about: dict[str, Any] | None = None  # What its `target_metadata` must say.


def by_probability(given: Floats, happened: Truths) -> Points:
    """The mean probability given, and how often the event happened, for each tenth."""
    return bin_means(np.minimum(10 * given, 9).astype(np.intp), given, happened)


def bin_means(bins: Integers, x: Floats, y: Truths) -> Points:
    """The means of x and y in each bin that has enough of them."""
    counts = np.bincount(bins)
    is_full = counts >= _LEAST_IN_A_BIN
    x_means = np.bincount(bins, x)[is_full] / counts[is_full]
    y_means = np.bincount(bins, y)[is_full] / counts[is_full]
    return list(zip(x_means.tolist(), y_means.tolist(), strict=True))
