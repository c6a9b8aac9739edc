"""Averages that pass over NaN. They are quick on short axes, and give NaN where all is."""

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask


def mean_of_given(values: Floats, axis: int = 1) -> Floats:
    if values.ndim == 2 and axis == 1 and values.size and not np.isnan(values).any():
        return np.asarray(np.einsum("ij->i", values) / values.shape[1])
    count = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(count, count, np.nan)


def median_of_given(values: Floats, axis: int = 1) -> Floats:
    ordered = np.sort(values, axis=axis)
    n_values = values.shape[axis]
    if n_values and not np.isnan(ordered.take(-1, axis)).any():
        return ordered.take((n_values - 1) // 2, axis) / 2 + ordered.take(n_values // 2, axis) / 2
    count = (~np.isnan(values)).sum(axis=axis, keepdims=True)
    low = np.take_along_axis(ordered, (count - 1) // 2, axis)
    high = np.take_along_axis(ordered, count // 2, axis)
    return np.squeeze(low / 2 + high / 2, axis)


def quantile_of_given(values: Floats, level: float, axis: int) -> Floats:
    """The lower of the two neighbours, so that it is never the largest of several values."""
    count = (~np.isnan(values)).sum(axis=axis, keepdims=True)
    place = np.floor(level * (count - 1)).astype(np.intp)
    return np.take_along_axis(np.sort(values, axis=axis), place, axis).squeeze(axis)


def middle_quantile(quantiles: Floats, levels: list[float]) -> Floats:
    """The median, or what lies between the levels on either side of it."""
    return quantiles @ [np.interp(0.5, levels, unit) for unit in np.eye(len(levels))]


def middle_mean(values: Floats) -> Floats:
    """The mean of the middle half along the second axis. Of three or four, that is the median."""
    count = (~np.isnan(values)).sum(axis=1, keepdims=True)
    n_cut = (count + 1) // 4
    place = np.arange(values.shape[1]).reshape(-1, *[1] * (values.ndim - 2))
    is_middle = (place >= n_cut) & (place < count - n_cut)
    return mean_of_given(np.where(is_middle, np.sort(values, axis=1), np.nan))


def weighted_quantile(values: Floats, level: float | Floats, weight: Floats) -> Floats:
    """Along the first axis, of values that have no gaps."""
    return np.quantile(values, level, axis=0, weights=weight, method="inverted_cdf")


def sum_of_others(values: Floats) -> Floats:
    """Along the second axis. To subtract from the total would lose the small beside the large."""
    sums = np.zeros_like(values)
    sums[:, 1:] = values[:, :-1].cumsum(axis=1)
    sums[:, :-1] += values[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return sums


def filled_with_mean(values: Floats) -> Floats:
    """Each gap gets the mean of those given along the second axis."""
    gaps = np.isnan(values)
    return np.where(gaps, mean_of_given(values)[:, None], values) if gaps.any() else values


def sum_by(groups: Integers, values: Floats | Mask, n_groups: int = 0) -> Floats:
    """The groups are numbered from 0. There are at least `n_groups` sums."""
    return np.asarray(np.bincount(groups, values, n_groups), float)
