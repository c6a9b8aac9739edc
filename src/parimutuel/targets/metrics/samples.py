"""The continuous ranked probability score of samples."""

import numpy as np

from parimutuel.core.arrays import Floats, Truths
from parimutuel.targets.kinds.samples.columns import samples_of
from parimutuel.targets.metric import Metric, enrol


def crps(predictions: Floats, y: Truths) -> Floats:
    """That of the distribution which gives each sample an equal chance.

    The "fair" estimator is unbiased for honest draws, but two samples far on either side of the
    truth would score 0 by it.
    """
    errors = np.sort(samples_of(predictions), axis=1) - y[:, None]
    counts = (~np.isnan(errors)).sum(axis=1, keepdims=True)
    levels = (np.arange(errors.shape[1]) + 0.5) / counts
    return 2 * np.nanmean(((errors > 0) - levels) * errors, axis=1)


_MEANING = (
    "The continuous ranked probability score is an error in the truth's own units. It grows with "
    "the samples' spread, and with their distance from the truth."
)
enrol(Metric("crps", "CRPS", "samples", crps, meaning=_MEANING))
