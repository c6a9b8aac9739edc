"""From a joint market's prices to the set of labels that a metric rewards."""

import numpy as np

from parimutuel.core.arrays import Floats, Mask

N_SAMPLES = 400


def f1_thresholds(probabilities: Floats, y: Floats, weight: Floats) -> Floats:
    """For each column, half of the best F1 that can be expected.

    As for classes, the counts expected are the mean of the probabilities' and the truths'.
    """
    likeliest_first = np.argsort(-probabilities, axis=0)
    beliefs = np.take_along_axis((probabilities + y) / 2, likeliest_first, axis=0)
    beliefs *= weight[likeliest_first]
    n_chosen = weight[likeliest_first].cumsum(axis=0)
    half_f1 = beliefs.cumsum(axis=0) / (n_chosen + beliefs.sum(axis=0))
    return half_f1.max(axis=0)


def best_for_row_f1(samples: Mask) -> Mask:
    """The set of highest expected F1, from shape (rows, samples, labels)."""
    n_rows, _, n_labels = samples.shape
    sizes = samples.sum(axis=2)
    counts = np.arange(1, min(n_labels, 2 * sizes.max() + 1) + 1)
    # What each label adds to the expected F1 of a set of each size.
    gains = (2 / (sizes[:, None] + counts[:, None])) @ samples
    ranks = np.argsort(np.argsort(-gains, axis=2, kind="stable"), axis=2)
    chosen = ranks < counts[:, None]
    best_size = (gains * chosen).sum(axis=2).argmax(axis=1)
    return chosen[np.arange(n_rows), best_size]
