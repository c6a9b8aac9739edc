"""The rules as their formulas read, in NumPy. Each yields its weights, and is sent the regrets."""

from itertools import count

import numpy as np
from scipy.special import logsumexp, softmax


def hedge(n, learning_rate=None):
    regret = np.zeros(n)
    for t in count(1):
        regret += yield softmax((learning_rate or 2 * np.sqrt(np.log(n) / t)) * regret)


def adahedge(n):
    regret, gaps = np.zeros(n), 0.0
    while True:
        rate = np.log(n) / gaps if gaps else 0.0
        r = yield (w := softmax(rate * regret))
        gaps += max(logsumexp(rate * r, b=w) / rate if gaps else r.max(), 0)
        regret += r


def fixed_share(n, learning_rate=None, tax=None):
    w, gaps = np.full(n, 1 / n), 0.0
    for t in count(1):
        r = yield w
        if learning_rate or gaps:
            rate = learning_rate or max(1, np.log(n)) / gaps
            v, gap = softmax(np.log(w) + rate * r), logsumexp(rate * r, b=w) / rate
        else:
            v, gap = w * (r == r.max()) / w[r == r.max()].sum(), r.max()
        share = 1 / (t + 1) if tax is None else tax
        w, gaps = (1 - share) * v + share / n, gaps + max(gap, 0)


def mlpol(n):
    regret, squares, largest = np.zeros(n), np.zeros(n), 0.0
    while True:
        r = yield regret.clip(0) / (largest**2 + squares) if largest else np.ones(n)
        regret, squares, largest = regret + r, squares + r**2, max(largest, *np.abs(r))


def boa(n):
    q, v, largest = np.zeros(n), np.zeros(n), 0.0
    while True:
        tau = np.maximum(2 * largest, v / np.sqrt(np.log(n)))
        r = yield softmax(q / tau - np.log(tau / largest)) if largest else np.ones(n)
        new = max(largest, *np.abs(r))
        if largest:
            z = r * largest / new
            q, v = q + z * (1 - z / tau), np.hypot(v, z)
        largest = new


def regret_matching(n):
    regret = np.zeros(n)
    while True:
        regret += yield regret.clip(0)


def wsu(n, learning_rate=None):
    p = np.full(n, 1 / n)
    for t in count(1):
        p = p * (1 + (learning_rate or min(0.5, np.sqrt(np.log(n * t) / t))) * (yield p))
        p = p if learning_rate else (t * p + 1 / n) / (t + 1)


def weights_of(rule, forecasts, y, *, gradient, slope=None, **settings):
    """Under square loss, or the loss with the given slope. Someone must be awake in each round."""
    learner = globals()[rule.replace("-", "_")](forecasts.shape[1], **settings)
    w, history = next(learner), []
    for given, truth in zip(forecasts, y, strict=True):
        awake, advice = ~np.isnan(given), np.nan_to_num(given)
        p = awake * w if (awake * w).any() else awake
        history.append(p := p / p.sum())
        g = slope(p @ advice, truth) if slope else 2 * (p @ advice - truth)
        losses = g * advice if gradient else (advice - truth) ** 2
        losses -= losses[p.argmax()]
        w = learner.send(awake * (p @ losses - losses))
    return np.array(history)
