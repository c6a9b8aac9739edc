"""Drawing the market's samples from the models', each trajectory whole and unaltered.

Nothing here depends on a name, or on the order of models, rows or samples. Where a choice must be
arbitrary, a hash of the trajectories makes it.
"""

from collections.abc import Callable
from hashlib import sha256, shake_128

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.targets.kinds.samples.blocks import Block, find_blocks
from parimutuel.targets.kinds.samples.columns import count_samples, groups_of, samples_of
from parimutuel.targets.tasks import Tasks

_DIGITS = 6  # Of a model's due, so that errors of rounding decide nothing.


def draw_round(
    predictions_of: Callable[[int], Floats], weights: Floats, tasks: Tasks, width: int
) -> Floats:
    """The models are read one at a time. `weights` has NaN for an answer that is absent or wild.

    There are as many samples as the model with the most has, which any hub must allow.
    """
    pooled = np.full((len(weights), width), np.nan)
    models = np.flatnonzero(~np.isnan(weights).all(axis=0)).tolist()
    groups = np.full(weights.shape, np.nan)
    n_samples = 0
    for model in models:
        predictions = predictions_of(model)
        groups[:, model] = groups_of(predictions)
        is_sound = ~np.isnan(weights[:, model])
        n_samples = max(n_samples, int(count_samples(predictions[is_sound]).max()))
    blocks = list(find_blocks(tasks.cells, tasks.compound, groups, weights))

    hashes = np.full((len(blocks), weights.shape[1]), b"", "S32")
    for model in models:
        predictions = predictions_of(model)
        for number, block in enumerate(blocks):
            if block.shares[model]:
                hashes[number, model] = _hash(predictions[block.rows])

    plans = [_Plan(block, own, n_samples) for block, own in zip(blocks, hashes, strict=True)]
    for model in models:
        predictions = predictions_of(model)
        for block, plan in zip(blocks, plans, strict=True):
            columns = np.flatnonzero(plan.model_of_column == model)
            if columns.size:
                drawn = _choose(predictions[block.rows], len(columns), plan.offsets[model])
                samples_of(pooled)[np.ix_(block.rows, columns)] = drawn
    for number, block in enumerate(blocks, 1):
        groups_of(pooled)[block.rows] = number
    return pooled


class _Plan:
    """Whose trajectory goes in each of a block's columns."""

    def __init__(self, block: Block, hashes: np.ndarray, n_samples: int) -> None:
        order = np.argsort(hashes, kind="stable")
        counts = _apportion(block.shares[order], n_samples)
        chosen = order[counts > 0]
        # If each took the middles of its stretches, the pool would have no tails.
        self.offsets = np.zeros(len(order))
        self.offsets[chosen] = (np.arange(len(chosen)) + 0.5) / len(chosen)
        # Mixed, so that any few of the market's samples are a fair draw too.
        mixed = _shuffle(b"".join(hashes[order]), n_samples)
        self.model_of_column = order.repeat(counts)[mixed]


def _apportion(shares: Floats, total: int) -> Integers:
    """Each gets the whole part of its due, and the largest remainders get what is left."""
    due = (shares * total).round(_DIGITS)
    counts = due.astype(np.intp)
    largest_first = np.argsort((counts - due).round(_DIGITS), kind="stable")
    counts[largest_first[: total - counts.sum()]] += 1
    return counts


def _choose(predictions: Floats, count: int, offset: float) -> Floats:
    """So many of one model's trajectories, evenly spaced from its lowest to its highest.

    Rows that the model did not join are independent, so their trajectories are paired at random.
    """
    chosen = np.empty((len(predictions), count))
    for rows, trajectories in _by_group(predictions):
        places = (np.arange(count) + offset) * trajectories.shape[1] / count
        mixed = _shuffle(rows.tobytes() + trajectories.tobytes(), count)
        chosen[rows] = trajectories[:, places.astype(np.intp)[mixed]]
    return chosen


def _by_group(predictions: Floats) -> list[tuple[Integers, Floats]]:
    """The rows of each of a model's own groups, and their trajectories from low to high."""
    groups = groups_of(predictions)
    found = []
    for first in np.sort(np.unique(groups, return_index=True)[1]):
        rows = np.flatnonzero(groups == groups[first])
        count = count_samples(predictions[rows]).min()
        samples = samples_of(predictions[rows])[:, :count] + 0.0  # Adding 0 turns -0 into 0.
        ranges = np.ptp(samples, axis=1, keepdims=True)
        sizes = (samples / np.where(ranges > 0, ranges, np.inf)).cumsum(axis=0)[-1]
        found.append((rows, samples[:, np.lexsort([*samples, sizes])]))
    return found


def _hash(predictions: Floats) -> bytes:
    parts = [rows.tobytes() + own.tobytes() for rows, own in _by_group(predictions)]
    return sha256(b"".join(parts)).digest()


def _shuffle(seed: bytes, count: int) -> Integers:
    """A permutation that no release of NumPy can change."""
    keys = np.frombuffer(shake_128(seed).digest(8 * count), "<u8")
    return np.argsort(keys, kind="stable")
