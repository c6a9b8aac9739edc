"""Made-up contests, in which five entrants see a signal through noise of different sizes."""

import numpy as np

from parimutuel.core.arrays import softmax

KINDS = ("classes", "number", "quantiles")
LEVELS = {"classes": None, "number": None, "quantiles": np.array([0.1, 0.5, 0.9])}
_NOISE = np.array([0.5, 0.6, 0.8, 1.0, 1.5])[:, None]


def contest(kind, n_rows=600, seed=0):
    random, width = np.random.default_rng(seed), 3 if kind == "classes" else 1
    signal = 2 * random.normal(size=(n_rows, 1, width))
    seen = signal + _NOISE * random.normal(size=(n_rows, len(_NOISE), width))
    if kind == "classes":
        return softmax(seen), (signal[:, 0] + random.gumbel(size=(n_rows, width))).argmax(axis=1)
    y = signal[:, 0, 0] + 0.5 * random.normal(size=n_rows)
    return (seen[:, :, 0] if kind == "number" else seen + np.array([-0.8, 0, 0.8])), y


def with_noise(kind, x, size):
    noise = size * np.random.default_rng(2).normal(size=x.shape)
    if kind == "classes":
        return softmax(np.log(x) + noise)
    return x + (noise if kind == "number" else noise[:, :, :1])


def mean_loss(kind, forecasts, y):
    if kind == "classes":
        return -np.log(forecasts[np.arange(len(y)), y]).mean()
    if kind == "number":
        return ((forecasts - y) ** 2).mean()
    errors = forecasts - y[:, None]
    return (((errors > 0) - LEVELS[kind]) * errors).mean()
