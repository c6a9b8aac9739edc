"""Entrants whose predictions are all but the same, found without the truth."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import as_floats
from parimutuel.evaluation.entries import (
    as_finite,
    mean_of_known,
    median_of_known,
    present,
    quantile_of_known,
    sample_rows,
)

# Near-copies are this share of the usual distance between families apart, or less. The share
# is smaller where only two or three families show what is usual.
_NEAR = (0.05, 0.10, 0.15)
_LEAST_SHARED = 10  # rows; on fewer, two entrants may agree by chance
_MOST_ROWS, _LEAST_ROWS, _MOST_WORK = 2000, 200, 1e9
# On fewer rows than this, honest differences pass for noise.
_LEAST_TESTED, _WITNESSES = 100, 15
_CHANCE, _SAME_SIZE = 3.0, 0.2  # Standard errors, and a share.
_ROUNDING, _APART = 1e-9, 1e200


class Families(NamedTuple):
    """Entrants grouped with their near-copies."""

    members: list[Integers]
    distances: Floats  # (entrants, entrants)

    def merge(self, entries: Floats) -> Floats:
        """One entrant for each family: its most central member, or in that one's gaps the rest."""
        merged = entries[:, [family[0] for family in self.members]]
        for f, family in enumerate(self.members):
            if len(family) > 1:
                central = mean_of_known(entries[:, self.most_central(family)])
                merged[:, f] = np.where(
                    np.isnan(central), mean_of_known(entries[:, family]), central
                )
        return merged

    def most_central(self, family: Integers) -> Integers:
        totals = self.distances[np.ix_(family, family)].sum(axis=1)
        return family[totals <= totals.min() * (1 + _ROUNDING)]

    def claims(self, family: Integers) -> Floats:
        """Each member's claim on what the family earns: less, the more others are like it."""
        distances = self.distances[np.ix_(family, family)]
        return 1 / (1 - distances / (distances.max() or 1)).sum(axis=1)


def near_copies(predictions: ArrayLike) -> list[tuple[int, int]]:
    """The pairs of entrants whose predictions differ far less than entrants' usually do.

    Args:
        predictions: Shape (rows, entrants), with one more axis for classes or quantile levels.
            NaN is an abstention.

    Returns:
        Positions `(i, j)` with `i < j`, in order. Two honest entrants that use one method are a
        pair too.
    """
    values = as_floats(predictions, "predictions")
    if values.ndim not in {2, 3} or 0 in values.shape[1:]:
        raise ValueError(f"predictions must have shape (rows, entrants, ...), not {values.shape}")
    families = find_families(as_finite(values)).members
    return sorted((int(i), int(j)) for family in families for i in family for j in family if i < j)


def find_families(entries: Floats, least_shared: int = _LEAST_SHARED) -> Families:
    n_entrants, width = entries.shape[1:]
    rows = np.flatnonzero(present(entries).sum(axis=1) > 1)
    if not rows.size:
        return Families(list(np.arange(n_entrants)[:, None]), np.zeros((n_entrants,) * 2))
    distances, variation = _distances(entries[_sample(rows, n_entrants**2 * width)], least_shared)
    tree = linkage(squareform(distances), "complete")
    # An entrant that is far off says nothing of how much sensible ones differ.
    heights = tree[:, 2]
    labels = fcluster(tree, _reach(heights[heights < variation / 2]), "distance")
    return Families([np.flatnonzero(labels == it) for it in dict.fromkeys(labels)], distances)


def join_noisy_copies(
    families: Families, entries: Floats, y: Floats, kind: str, least_rows: int = _LEAST_TESTED
) -> Families:
    """Also count as copies several entrants that are one original plus noise of one size.

    A lone one is left alone, since an honest rival can look just like it. `y` may have gaps.
    """
    distinct = np.flatnonzero(~np.tril(families.distances == 0, -1).any(axis=1))
    if len(distinct) < 4 or len(y) < least_rows:
        return families
    rows = _sample(np.arange(len(y)), 10 * _WITNESSES * entries[0].size)
    entries, truth = entries[np.ix_(rows, distinct)], y[rows, None]
    if kind == "classes":
        truth = (truth == np.arange(entries.shape[2])) + 0 * truth
    truth = np.broadcast_to(truth, entries[:, 0].shape)
    distances = families.distances[np.ix_(distinct, distinct)] + np.diag(np.inf + distinct)
    nearest, sizes = distances.argmin(axis=1), distances.min(axis=1)
    links = np.zeros(families.distances.shape, bool)
    for i in np.flatnonzero(np.bincount(nearest) > 1):
        others = np.argsort(distances[i], kind="stable")[: min(_WITNESSES, len(distinct) - 1)]
        usual = np.broadcast_to(median_of_known(entries[:, i], axis=0), truth.shape)
        witnesses = np.concatenate([np.stack([truth, usual], axis=1), entries[:, others]], axis=1)
        doubts = np.full(len(distinct), np.inf)
        for j in np.flatnonzero(nearest == i):
            heard = witnesses[:, np.r_[True, True, others != j]]
            doubts[j] = _unlike_noise(entries[:, j], entries[:, i], heard, least_rows)
        # One that just fails the test is known by the size of its noise.
        alike = np.isclose(sizes[:, None], sizes[doubts < _CHANCE], rtol=_SAME_SIZE, atol=0)
        links[distinct[i], distinct] = (doubts < 3 * _CHANCE) & (alike.sum(axis=1) > 1)
    for family in families.members:
        links[family[0], family] = True
    n_families, labels = connected_components(links, directed=False)
    return families._replace(members=[np.flatnonzero(labels == it) for it in range(n_families)])


def _sample(rows: Integers, work_a_row: int) -> Integers:
    return sample_rows(rows, int(np.clip(_MOST_WORK / work_a_row, _LEAST_ROWS, _MOST_ROWS)))


def _unlike_noise(copy: Floats, original: Floats, witnesses: Floats, least_rows: int) -> float:
    """In standard errors, by sign tests: noise points no more toward a witness than away."""
    agreement = np.nansum(
        np.sign(copy - original)[:, None] * np.sign(witnesses - original[:, None]), axis=2
    )
    z = agreement.sum(axis=0) / np.sqrt(np.maximum((agreement**2).sum(axis=0), 1))
    enough = np.count_nonzero(agreement.any(axis=1)) >= least_rows
    return (z @ z - len(z)) / np.sqrt(2 * len(z)) if enough else np.inf


def _distances(entries: Floats, least_shared: int) -> tuple[Floats, float]:
    """Between entrants, and between the rows' medians; both in units of the rows' spread.

    Each pair has the unit of the rows that it shares, since rows may differ in scale.
    """
    centre, here = median_of_known(entries), present(entries)
    departures = np.abs(entries - centre[:, None]).sum(axis=2)
    spread = np.nan_to_num(quantile_of_known(np.where(departures > 0, departures, np.nan), 0.5, 1))
    by_entrant = np.ascontiguousarray(entries.swapaxes(0, 1)).reshape(entries.shape[1], -1)
    sums = np.zeros((len(by_entrant),) * 2)
    for i, own in enumerate(by_entrant):
        sums[i, :i] = np.fmax(np.abs(by_entrant[:i] - own), 0).sum(axis=1)
    unit = np.maximum((here.T * spread) @ here, 1e-90)
    distances = np.where(here.T @ (1.0 * here) >= least_shared, sums / unit, _APART)
    distances = np.tril(distances, -1)
    variation = np.abs(centre - np.median(centre, axis=0)).sum()
    if np.allclose(entries.sum(axis=2)[here], 1):  # Probabilities have a scale of their own.
        variation = len(entries)
    return distances + distances.T, variation / max(spread.sum(), 1e-90)


def _reach(heights: Floats) -> float:
    """The largest distance that is near, by the standard of the families that it would leave.

    `heights` are the distances at which groups join, in rising order.
    """
    for n_above in range(1, len(heights)):
        usual = heights[-(n_above // 2) - 1]
        near = _NEAR[min(n_above, len(_NEAR)) - 1] * usual
        if heights[-n_above - 1] <= near < heights[-n_above]:
            return near
    return 0.0
