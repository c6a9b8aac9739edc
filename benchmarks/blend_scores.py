"""The metrics, written apart from parimutuel's own, and quick enough to climb on."""

import numpy as np
from blend_rivals import Task
from scipy.stats import rankdata


def confusion(y, labels):
    n = max(y.max(), labels.max()) + 1
    return np.bincount(y * n + labels, minlength=n * n).reshape(n, n) / len(y)


def f1s(y, labels):
    table = confusion(y, labels)
    return 2 * np.diag(table) / (table.sum(axis=0) + table.sum(axis=1))


def recall(y, labels):
    table = confusion(y, labels)
    return np.mean(np.diag(table) / table.sum(axis=1))


def mcc(y, labels):
    table = confusion(y, labels)
    true, said = table.sum(axis=1), table.sum(axis=0)
    spread = np.sqrt(abs((1 - true @ true) * (1 - said @ said)))
    return (np.trace(table) - true @ said) / max(spread, 1e-6)


def qwk(y, labels):
    by_chance = y.var() + labels.var() + (y.mean() - labels.mean()) ** 2
    return 1 - np.mean((y - labels) ** 2) / by_chance


def auc(y, p):
    return (rankdata(p[:, 1])[y == 1].mean() - (y.sum() + 1) / 2) / (y == 0).sum()


def average_precision(y, p):
    above, hits = (rankdata(-it, "max") for it in (p[:, 1], p[y == 1, 1]))
    return np.mean(hits / above[y == 1])


def map_at_3(y, p):
    places = (np.argsort(-p, axis=1, kind="stable")[:, :3] == y[:, None]).mean(axis=0)
    return places @ [1, 1 / 2, 1 / 3]


def rmsle(y, x):
    return np.sqrt(np.mean((np.log1p(np.maximum(x, 0)) - np.log1p(y)) ** 2))


# Losses are negated, so that higher is always better.
LOSSES = {"log", "brier", "rmse", "mae", "rmsle", "mape", "pinball@0.9"}
_NUMBERS = {
    "rmse": lambda y, x: -np.sqrt(np.mean((x - y) ** 2)),
    "r2": lambda y, x: 1 - np.mean((x - y) ** 2) / y.var(),
    "mae": lambda y, x: -np.abs(x - y).mean(),
    "rmsle": lambda y, x: -rmsle(y, x),
    "mape": lambda y, x: -100 * np.abs(x / y - 1).mean(),
    "pinball@0.9": lambda y, x: -np.maximum(0.9 * (y - x), 0.1 * (x - y)).mean(),
}
_CLASSES = {
    "log": (lambda y, p: np.log(p[np.arange(len(y)), y]).mean(), "probabilities"),
    "brier": (lambda y, p: -((p - np.eye(p.shape[1])[y]) ** 2).sum() / len(y), "probabilities"),
    "accuracy": (lambda y, labels: (y == labels).mean(), "labels"),
    "balanced_accuracy": (recall, "labels"),
    "macro_f1": (lambda y, labels: f1s(y, labels).mean(), "labels"),
    "mcc": (mcc, "labels"),
}
_TWO = {
    "auc": (auc, "probabilities"),
    "average_precision": (average_precision, "probabilities"),
    "f1": (lambda y, labels: f1s(y, labels)[1], "labels"),
}
_MANY = {"qwk": (qwk, "grades"), "map@3": (map_at_3, "probabilities")}


def tasks(predictions, is_ordered=True):
    if predictions.ndim == 2:
        return [Task(gain, "numbers", name) for name, gain in _NUMBERS.items()]
    found = _CLASSES | (_TWO if predictions.shape[2] == 2 else _MANY)
    return [Task(*it, name) for name, it in found.items() if is_ordered or name != "qwk"]
