"""Made-up tables for each kind of target, from five models whose errors are partly shared."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

CLASSES = ["cat", "dog", "fox"]
LEVELS = [0.1, 0.5, 0.9]
COLUMNS = {
    "classes": CLASSES,
    "labels": CLASSES,
    "number": ["guess"],
    "numbers": ["height", "weight"],
    "quantiles": [f"q{level}" for level in LEVELS],
}
METRICS = {
    "classes": "log",
    "labels": "log",
    "number": "rmse",
    "numbers": "rmse",
    "quantiles": "wis",
}
# For each model, the size of its own error and its share of the common one.
MODELS = {"a": (0.4, 0.5), "b": (0.5, 1.5), "c": (0.8, 0), "d": (0.9, 1), "e": (1.2, 0.3)}


@dataclass
class Rows:
    kind: str
    truth: pd.DataFrame
    models: dict

    @property
    def targets(self):
        return list(self.truth.columns[1:])

    def loss(self, table):
        """Of predictions for these rows, in their order."""
        given = table.iloc[:, -len(COLUMNS[self.kind]) :].to_numpy(float)
        y = self.truth[self.targets].to_numpy()
        if self.kind == "classes":
            return -np.log(given[y == CLASSES]).mean()
        if self.kind == "labels":
            return -np.log(np.where(y, given, 1 - given)).mean()
        errors = given - y
        if self.kind == "quantiles":
            return 2 * (errors * ((errors > 0) - np.array(LEVELS))).mean()
        return np.sqrt((errors**2).mean(axis=0)).mean()


def make_rows(kind, n_rows, seed, level=0):
    """`level` is added to each row's signal, as a series' own would be."""
    random = np.random.default_rng(seed)
    columns = COLUMNS[kind]
    shape = (n_rows, 1 if kind == "quantiles" else len(columns))
    signal = level + 1.5 * random.normal(size=shape)
    common = 0.6 * random.normal(size=shape)
    ids = pd.DataFrame({"id": [f"{seed}-{row}" for row in range(n_rows)]})
    models = {}
    for name, (own, share) in MODELS.items():
        seen = signal + share * common + own * random.normal(size=shape)
        values = pd.DataFrame(_predictions(kind, seen), columns=columns)
        models[name] = pd.concat([ids, values], axis=1)
    return Rows(kind, pd.concat([ids, _truth(kind, signal, random)], axis=1), models)


def _predictions(kind, seen):
    if kind == "classes":
        return softmax(seen, axis=1)
    if kind == "labels":
        return expit(seen)
    return 50 + 10 * (seen + np.array([-1, 0, 1]) if kind == "quantiles" else seen)


def _truth(kind, signal, random):
    if kind == "classes":
        chosen = (signal + random.gumbel(size=signal.shape)).argmax(axis=1)
        return pd.DataFrame({"truth": np.array(CLASSES, object)[chosen]})
    if kind == "labels":
        return pd.DataFrame(1 * (random.random(signal.shape) < expit(signal)), columns=CLASSES)
    values = 50 + 10 * (signal + 0.3 * random.normal(size=signal.shape))
    return pd.DataFrame(values, columns=COLUMNS[kind] if kind == "numbers" else ["truth"])
