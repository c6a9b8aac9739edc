"""Entrants whose predictions are all but the same, found without the truth."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from parimutuel.core.arrays import Floats, Integers, Mask, answering
from parimutuel.core.averages import mean_of_given, median_of_given
from parimutuel.core.checks import as_floats
from parimutuel.core.parallel import at_most_rows
from parimutuel.evaluation.entries import check_finite
from parimutuel.targets.target import Target

# Near-copies are this share of the usual distance between families apart, or less. The share
# is smaller where only two or three families show what is usual.
_NEAR = (0.05, 0.10, 0.15)
_FAR_OFF = 1.0  # Entrants that know nothing of the same thing are further apart than this.
_LEAST_SHARE_OF_SIZE = 0.01
_LIKE = 0.8  # Honest entrants that know anything are seldom further apart.
_LEAST_GAP = 2.0  # From a distinct family to anyone else, in its own widths.
_LEAST_SHARED = 10  # rows; on fewer, two entrants may agree by chance
_MOST_LEVELS = 7
_MOST_ROWS = 2000
_LEAST_ROWS = 200
_MOST_WORK = 1e9
# Distances are summed in blocks that stay in the processor's cache.
_CACHED_NUMBERS = 100_000
_LEAST_BLOCK = 500
# On fewer rows than this, honest differences pass for noise.
_LEAST_TESTED = 100
_MOST_REFERENCES = 15  # Other entrants, toward which noise should not point.
_CHANCE = 3.0  # standard errors
_SAME_SIZE = 0.2  # Noises differ in size by no more than this share.
_LEAST_COVERED = 0.9  # Of a copy's rows, by its original.
_MOST_WORSE = 2.0  # With errors so much larger, it is no more a copy than any poor rival is.
_LUCK = 0.08  # By this share, noise may happen to lower an entrant's errors.
_ROUNDING = 1e-9
_LARGEST = 1e100  # Larger numbers count as this, so that they can be summed.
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

    def only_blocs_of(self, least: float) -> "Families":
        """With the members of any smaller family each on its own."""
        members = []
        for family in self.members:
            if len(family) >= least:
                members.append(family)
            else:
                members.extend(family[:, None])
        return self._replace(members=sorted(members, key=min))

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

    def only_distinct(self) -> "Families":
        """With the members each on its own, of any family that an outsider all but belongs to."""
        members = []
        for family in self.members:
            n_pairs = max(len(family) * (len(family) - 1), 1)
            width = self.distances[np.ix_(family, family)].sum() / n_pairs
            to_outsiders = np.delete(self.distances[family], family, axis=1)
            if to_outsiders.min(initial=np.inf) >= _LEAST_GAP * width:
                members.append(family)
            else:
                members.extend(family[:, None])
        return self._replace(members=sorted(members, key=min))

    def has_rivals_to_its_largest(self, *, like_it: bool = False) -> bool:
        """Whether three others answer alike, and so show how much honest entrants differ."""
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


def as_compared(target: Target, predictions: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Of shape (rows, entrants, numbers), and the truths as such predictions.

    A sample of the rows will do. So will a few quantiles, which bound those between them.
    """
    shared = np.flatnonzero(answering(predictions).sum(axis=1) > 1)
    if len(shared) > _MOST_ROWS:
        rows = shared[at_most_rows(len(shared), _MOST_ROWS)]
        predictions = predictions[rows]
        y = y[rows]
    entries = predictions.reshape(*predictions.shape[:2], -1)
    truths = target.certain(y).reshape(len(y), -1)
    if not target.levels or len(target.levels) <= _MOST_LEVELS:
        return entries, truths
    kept = np.linspace(0, len(target.levels) - 1, _MOST_LEVELS).round().astype(np.intp)
    return entries.take(kept, axis=2), truths[:, kept]


def find_families(entries: Floats, least_shared: int = _LEAST_SHARED) -> Families:
    n_entrants, width = entries.shape[1:]
    rows = np.flatnonzero(answering(entries).sum(axis=1) > 1)
    if not rows.size:
        return Families(list(np.arange(n_entrants)[:, None]), np.zeros((n_entrants,) * 2))
    sample = entries[_sample(rows, n_entrants**2 * width)].clip(-_LARGEST, _LARGEST)
    distances = _distances(sample, least_shared)
    tree = linkage(squareform(distances), "complete")
    # An entrant that is far off says nothing of how much sensible ones differ.
    heights = tree[:, 2]
    labels = fcluster(tree, _reach(heights[heights < _FAR_OFF]), "distance")
    return Families([np.flatnonzero(labels == label) for label in dict.fromkeys(labels)], distances)


def join_noisy_copies(
    families: Families, entries: Floats, truths: Floats, least_size: int = 3
) -> Families:
    """Also count as copies several entrants that are one original plus noise of one size.

    They must make a family of `least_size`, since an honest rival can look just like one. `truths`
    are as predictions, and may have gaps.
    """
    repeats_an_earlier = np.tril(families.distances == 0, -1).any(axis=1)
    distinct = np.flatnonzero(~repeats_an_earlier)
    if len(distinct) < 4 or len(truths) < _LEAST_TESTED:
        return families
    rows = _sample(np.arange(len(truths)), 10 * _MOST_REFERENCES * entries[0].size)
    entries = entries[np.ix_(rows, distinct)].clip(-_LARGEST, _LARGEST)
    truth = truths[rows].reshape(len(rows), -1)
    distances = families.distances[np.ix_(distinct, distinct)] + np.diag(
        np.full(len(distinct), np.inf)
    )
    distances[~_may_be_copy_of(entries, truth)] = np.inf
    nearest = distances.argmin(axis=1)
    sizes = distances.min(axis=1)
    links = np.zeros(families.distances.shape, bool)
    possible_originals = np.flatnonzero(np.bincount(nearest[np.isfinite(sizes)]) > 1)
    for i in possible_originals:
        by_distance = np.argsort(families.distances[distinct[i], distinct], kind="stable")
        others = by_distance[by_distance != i][:_MOST_REFERENCES]
        usual = np.broadcast_to(median_of_given(entries[:, i], axis=0), truth.shape)
        references = np.concatenate([np.stack([truth, usual], axis=1), entries[:, others]], axis=1)
        suspects = np.flatnonzero((nearest == i) & np.isfinite(sizes))
        agreements = _agreements(entries[:, suspects], entries[:, i], references)
        doubts = np.full(len(distinct), np.inf)
        for j, agreement in zip(suspects, agreements.swapaxes(0, 1), strict=True):
            # The truth, the original's median, and the entrants other than this one.
            doubts[j] = _unlike_noise(agreement[:, np.r_[True, True, others != j]])
        # One that just fails the test is known by the size of its noise.
        alike = np.isclose(sizes[:, None], sizes[doubts < _CHANCE], rtol=_SAME_SIZE, atol=0)
        links[distinct[i], distinct] = (doubts < 3 * _CHANCE) & (alike.sum(axis=1) > 1)
    large = [family for family in _joined(families, links).members if len(family) >= least_size]
    taken = {entrant for family in large for entrant in family}
    rest = [family for family in families.members if family[0] not in taken]
    return families._replace(members=sorted(large + rest, key=min))


def _may_be_copy_of(entries: Floats, truth: Floats) -> Mask:
    """Of shape (copies, originals). Noise neither answers more rows, nor lowers the errors."""
    present = answering(entries).astype(float)
    is_covered = present.T @ present >= _LEAST_COVERED * present.sum(axis=0)[:, None]
    errors = np.nansum(np.abs(entries - truth[:, None]), axis=2)
    on_shared_rows = errors.T @ present
    is_no_better = on_shared_rows >= (1 - _LUCK) * on_shared_rows.T
    return is_covered & is_no_better & (on_shared_rows <= _MOST_WORSE * on_shared_rows.T)


def _joined(families: Families, links: Mask) -> Families:
    """The families, merged wherever `links`, which this adds to, ties two entrants together."""
    for family in families.members:
        links[family[0], family] = True
    n_families, labels = connected_components(links, directed=False)
    members = [np.flatnonzero(labels == label) for label in range(n_families)]
    return families._replace(members=members)


def _sample(rows: Integers, work_a_row: int) -> Integers:
    most = int(np.clip(_MOST_WORK / work_a_row, _LEAST_ROWS, _MOST_ROWS))
    return rows[at_most_rows(len(rows), most)]


def _agreements(copies: Floats, original: Floats, references: Floats) -> Floats:
    """Of shape (rows, copies, references): how far the two depart from the original alike."""

    def directions(others: Floats) -> NDArray[np.float32]:
        return (others > original[:, None]).astype(np.float32) - (others < original[:, None])

    return (directions(copies) @ directions(references).swapaxes(1, 2)).astype(float)


def _unlike_noise(agreement: Floats) -> float:
    """In standard errors, by sign tests: noise points no more toward a reference than away."""
    z = agreement.sum(axis=0) / np.sqrt(np.maximum((agreement**2).sum(axis=0), 1))
    enough = np.count_nonzero(agreement.any(axis=1)) >= _LEAST_TESTED
    return (z @ z - len(z)) / np.sqrt(2 * len(z)) if enough else np.inf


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
    step = max(_LEAST_BLOCK, _CACHED_NUMBERS // n_entrants)
    for start in range(0, by_entrant.shape[1], step):
        block = np.ascontiguousarray(by_entrant[:, start : start + step])
        scratch = np.empty_like(block)
        for i, own in enumerate(block):
            gaps = np.subtract(block[:i], own, out=scratch[:i])
            np.abs(gaps, out=gaps)
            totals[i, :i] += np.fmax(gaps, 0, out=gaps).sum(axis=1)
    return totals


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
