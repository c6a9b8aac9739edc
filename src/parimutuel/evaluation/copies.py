"""Entrants whose predictions are all but the same, found without the truth."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from parimutuel.core.arrays import Floats, Integers, answering
from parimutuel.core.averages import mean_of_given, median_of_given
from parimutuel.core.checks import as_floats
from parimutuel.core.parallel import at_most_rows
from parimutuel.evaluation.entries import check_finite
from parimutuel.targets.target import Target

# Near-copies are this share of the usual distance between families apart, or less. The share
# is smaller where only two or three families show what is usual.
_NEAR = (0.05, 0.10, 0.15)
_FAR_OFF = 1.0  # Entrants that know nothing of the same thing are further apart than this.
_LEAST_SHARE_OF_SIZE = 0.01  # An entrant counts as varying by this share of its own size.
_LIKE = 0.8  # Honest entrants that know anything are seldom further apart.
_LEAST_GAP = 2.0  # From a distinct family to anyone else, in its own widths.
_LEAST_SHARED = 10  # rows; on fewer, two entrants may agree by chance
_LEVELS_COMPARED = 7  # Of a forecast's quantiles.
# Entrants are compared on a sample of the rows: as many as the work allows, within these limits.
_OPERATIONS_ALLOWED = 1e9
_LEAST_SAMPLED = 200
_MOST_SAMPLED = 2000
# Distances are summed in blocks that stay in the processor's cache.
_CACHED_NUMBERS = 100_000
_LEAST_BLOCK = 500
_ROUNDING = 1e-9
LARGEST = 1e100  # Larger numbers count as this, so that they can be summed.
_APART = 1e200  # The distance between entrants that share too few rows.


class Families(NamedTuple):
    """Entrants grouped with their near-copies."""

    members: list[Integers]
    distances: Floats  # (entrants, entrants)

    def merge(self, entries: Floats) -> Floats:
        """One entrant for each family: its most central member, or in that one's gaps the rest."""
        merged = entries.take([family[0] for family in self.members], axis=1)
        for f, family in enumerate(self.members):
            if len(family) > 1:
                central = mean_of_given(entries[:, self.most_central(family)])
                merged[:, f] = np.where(
                    np.isnan(central), mean_of_given(entries[:, family]), central
                )
        return merged

    def most_central(self, family: Integers) -> Integers:
        totals = self.distances[np.ix_(family, family)].sum(axis=1)
        return family[totals <= totals.min() * (1 + _ROUNDING)]

    def claims(self, family: Integers, entries: Floats, truths: Floats) -> Floats:
        """Each member's claim on what the family earns.

        It is less, the more others are like it, and much less if its errors are larger.
        """
        if len(family) == 1:
            return np.ones(1)
        distances = self.distances[np.ix_(family, family)]
        crowding = (1 - distances / (distances.max() or 1)).sum(axis=1)
        gaps = np.abs(entries[:, family] - truths.reshape(len(truths), 1, -1))
        errors = np.nan_to_num(mean_of_given(gaps.sum(axis=2), axis=0), nan=np.inf) + 1e-100
        return (errors.min() / errors) ** 4 / crowding

    def only_blocs_of(self, least: float) -> "Families":
        """With the members of any smaller family each on its own."""
        return self._split_unless(lambda family: len(family) >= least)

    def only_distinct(self) -> "Families":
        """With the members of any family that an outsider is close to each on its own."""
        return self._split_unless(self._stands_apart)

    def _stands_apart(self, family: Integers) -> bool:
        n_pairs = max(len(family) * (len(family) - 1), 1)
        width = self.distances[np.ix_(family, family)].sum() / n_pairs
        to_outsiders = np.delete(self.distances[family], family, axis=1)
        return bool(to_outsiders.min(initial=np.inf) >= _LEAST_GAP * width)

    def _split_unless(self, is_kept: Callable[[Integers], bool]) -> "Families":
        members = []
        for family in self.members:
            if is_kept(family):
                members.append(family)
            else:
                members.extend(family[:, None])
        return self._replace(members=sorted(members, key=min))

    def has_rivals_to_its_largest(self, *, like_it: bool = False) -> bool:
        """Whether three others answer alike, and so show how much honest entrants differ.

        With `like_it`, they must also answer much as the largest family does.
        """
        *others, largest = (family[0] for family in sorted(self.members, key=len))
        are_alike = self.distances < 2 * _FAR_OFF
        if like_it:
            others = [other for other in others if self.distances[largest, other] < _LIKE]
        return bool((are_alike[np.ix_(others, others)].sum(axis=1) >= 3).any())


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
    check_finite(values)
    families = find_families(values if values.ndim == 3 else values[:, :, None]).members
    return sorted((int(i), int(j)) for family in families for i in family for j in family if i < j)


def sample_for_comparison(target: Target, predictions: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Enough of a history to find copies in, as the `entries` and `truths` that are taken here.

    The entries have the shape (rows, entrants, numbers), and the truths (rows, numbers). Of many
    quantiles a few are kept, since they bound those between them.
    """
    shared = _shared_rows(predictions)
    if len(shared) > _MOST_SAMPLED:
        rows = shared[at_most_rows(len(shared), _MOST_SAMPLED)]
        predictions = predictions[rows]
        y = y[rows]
    entries = predictions.reshape(*predictions.shape[:2], -1)
    truths = target.certain(y).reshape(len(y), -1)
    n_levels = len(target.levels or ())
    if n_levels <= _LEVELS_COMPARED:
        return entries, truths
    kept = np.linspace(0, n_levels - 1, _LEVELS_COMPARED).round().astype(np.intp)
    return entries.take(kept, axis=2), truths[:, kept]


def sample_rows(rows: Integers, operations_a_row: int) -> Integers:
    most = int(np.clip(_OPERATIONS_ALLOWED / operations_a_row, _LEAST_SAMPLED, _MOST_SAMPLED))
    return rows[at_most_rows(len(rows), most)]


def _shared_rows(predictions: Floats) -> Integers:
    """Those that two or more entrants answer."""
    return np.flatnonzero(answering(predictions).sum(axis=1) > 1)


def find_families(entries: Floats, least_shared: int = _LEAST_SHARED) -> Families:
    n_entrants, width = entries.shape[1:]
    rows = _shared_rows(entries)
    if not rows.size:
        return Families(list(np.arange(n_entrants)[:, None]), np.zeros((n_entrants,) * 2))
    sample = entries[sample_rows(rows, n_entrants**2 * width)].clip(-LARGEST, LARGEST)
    distances = _distances(sample, least_shared)
    tree = linkage(squareform(distances), "complete")
    # An entrant that is far off says nothing of how much sensible ones differ.
    heights = tree[:, 2]
    labels = fcluster(tree, _reach(heights[heights < _FAR_OFF]), "distance")
    return Families([np.flatnonzero(labels == label) for label in dict.fromkeys(labels)], distances)


def _distances(entries: Floats, least_shared: int) -> Floats:
    """Each pair's is in units of how much those two vary, on the rows that they share.

    So neither absurd entrants nor a crowd of copies set the unit for the rest.
    """
    present = answering(entries)
    variations = np.ones(present.shape)  # Probabilities have a scale of their own.
    if not np.allclose(entries.sum(axis=2)[present], 1):
        # Where there are few rows, or an entrant is constant, its size must stand in.
        share_of_size = _LEAST_SHARE_OF_SIZE + 1 / len(entries)
        from_own_median = np.abs(entries - median_of_given(entries, axis=0))
        variations = np.nansum(from_own_median + share_of_size * np.abs(entries), axis=2)
    sums = _total_gaps(entries)
    own_units = (present * variations).T @ present
    unit = np.maximum((own_units + own_units.T) / 2, 1e-90)
    n_shared = present.T @ present.astype(float)
    distances = np.tril(np.where(n_shared >= least_shared, sums / unit, _APART), -1)
    return distances + distances.T


def _total_gaps(entries: Floats) -> Floats:
    """For each pair of entrants, in the lower triangle: over the numbers that both give."""
    n_entrants = entries.shape[1]
    by_entrant = entries.swapaxes(0, 1).reshape(n_entrants, -1)
    totals = np.zeros((n_entrants, n_entrants))
    of_whole_blocks = np.zeros(math.comb(n_entrants, 2))
    step = max(_LEAST_BLOCK, _CACHED_NUMBERS // n_entrants)
    for start in range(0, by_entrant.shape[1], step):
        block = np.ascontiguousarray(by_entrant[:, start : start + step])
        if not np.isnan(block).any():  # Quicker, but it cannot pass over an abstention.
            of_whole_blocks += pdist(block, "cityblock")
            continue
        scratch = np.empty_like(block)
        for i, own in enumerate(block):
            gaps = np.subtract(block[:i], own, out=scratch[:i])
            np.abs(gaps, out=gaps)
            totals[i, :i] += np.fmax(gaps, 0, out=gaps).sum(axis=1)
    return totals + np.tril(squareform(of_whole_blocks))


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
