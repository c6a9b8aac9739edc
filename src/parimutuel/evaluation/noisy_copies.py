"""Entrants that are another one plus noise, which distance alone does not show."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from parimutuel.core.arrays import Floats, Mask, answering
from parimutuel.core.averages import median_of_given
from parimutuel.evaluation.copies import LARGEST, Families, sample_rows

_LEAST_TESTED = 100  # rows; on fewer, honest differences pass for noise
_N_REFERENCES = 15  # The original's nearest entrants, toward which noise should not point.
_CHANCE = 3.0  # standard errors
_SAME_SIZE = 0.2  # Noises differ in size by no more than this share.
_LEAST_COVERED = 0.9  # Of a copy's rows, by its original.
_TIMES_WORSE = 2.0  # With errors so much larger, it is no more a copy than any poor rival is.
_LUCK = 0.08  # By this share, noise may happen to lower an entrant's errors.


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
    rows = sample_rows(np.arange(len(truths)), 10 * _N_REFERENCES * entries[0].size)
    entries = entries[np.ix_(rows, distinct)].clip(-LARGEST, LARGEST)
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
        others = by_distance[by_distance != i][:_N_REFERENCES]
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
    return is_covered & is_no_better & (on_shared_rows <= _TIMES_WORSE * on_shared_rows.T)


def _joined(families: Families, links: Mask) -> Families:
    """The families, merged wherever `links`, which this adds to, ties two entrants together."""
    for family in families.members:
        links[family[0], family] = True
    n_families, labels = connected_components(links, directed=False)
    members = [np.flatnonzero(labels == label) for label in range(n_families)]
    return families._replace(members=members)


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
