"""Small data sets and quick members, for tests of the ensembles."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB


def blobs(n_rows=90, seed=0):
    """Three classes, of which the best rule gets about 90% right."""
    y = np.arange(n_rows) % 3
    X = np.random.default_rng(seed).normal(size=(n_rows, 3)) + 2.3 * np.eye(3)[y]
    return X, np.array(list("abc"))[y]


def messy_table(n_rows=120, seed=0):
    """Text, dates and gaps. The colour gives the class away."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % 2
    table = pd.DataFrame(
        {
            "colour": np.array(["red", "blue"])[y],
            "kind": pd.Categorical(rng.choice(list("uvw"), n_rows)),
            "size": rng.normal(size=n_rows),
            "count": pd.array(rng.integers(5, size=n_rows), "Int64"),
            "flag": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "day": pd.date_range("2020-01-01", periods=n_rows, tz="Europe/Paris"),
            "empty": np.nan,
        }
    )
    return table.mask(rng.random(table.shape) < 0.05), np.array(["no", "yes"])[y]


def two_members():
    return [("logistic", LogisticRegression()), ("bayes", GaussianNB())]
