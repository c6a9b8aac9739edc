"""The online learners' data sets, prepared for one pass."""

import numpy as np
import pandas as pd
from data import load_uci, split
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import StandardScaler, normalize, scale


def need_folder(options):
    if options.data is None:
        raise SystemExit("give the folder of data as the first argument")
    return options.data


def shuffled(seed, *arrays):
    order = np.random.default_rng(seed).permutation(arrays[0].shape[0])
    return [array[order] for array in arrays]


def with_constant(X):
    """A constant 1 appended, in rows of unit length."""
    return normalize(np.column_stack([X, np.ones(len(X))]))


def load_spam(folder, seed, counts=False):
    """X, y and the inbox of each message."""
    path = folder / "multitask" / "ecml2006_spam_b.svmlight.gz"
    X, y, tasks = load_svmlight_file(str(path), query_id=True)
    return shuffled(seed, normalize(X if counts else X.sign()), y, tasks)


def load_tasks(folder, name, seed):
    """School or landmine: X, y and tasks. A pupil's class is a score above the median."""
    table = pd.read_csv(folder / "multitask" / f"{name}.csv.gz")
    tasks = table.pop("task").to_numpy()
    y = table.pop("class") if "class" in table else table["y"] > table.pop("y").median()
    return shuffled(seed, with_constant(scale(table.to_numpy(float))), y.to_numpy(), tasks)


def load_views(folder, name, seed, n_noise=0, most_rows=2000):
    """X, y and a Gaussian kernel for each standardised view; a view of noise has 10 columns."""
    arrays = dict(np.load(folder / "multikernel" / f"{name}.npz"))
    y, *views = (it[:most_rows] for it in shuffled(seed, arrays.pop("y"), *arrays.values()))
    views += list(np.random.default_rng([seed, 1]).normal(size=(n_noise, len(y), 10)))
    views = [scale(view.astype(float)) for view in views]
    ends = np.cumsum([view.shape[1] for view in views])
    # The mean squared distance between two rows is twice the total variance.
    kernels = [
        ("rbf", slice(end - view.shape[1], end), {"gamma": 0.5 / view.var(axis=0).sum()})
        for view, end in zip(views, ends, strict=True)
    ]
    return np.hstack(views), y, kernels


def load_hierarchy(folder, name, standardised=False):
    """The taxonomy's edges, then X and the sets of nodes for training, and for testing.

    The rows have unit length and a constant feature, unless the features are `standardised`.
    """
    edges = pd.read_csv(folder / "hierarchy" / f"{name}_taxonomy.csv", dtype=str)
    table = pd.read_csv(folder / "hierarchy" / f"{name}.csv.gz", dtype={"labels": str})
    test = (table.pop("split") == "test").to_numpy()
    y = np.array([set(row.split("|")) for row in table.pop("labels")])
    X = table.to_numpy(float)
    if standardised or name == "eisen_fun":
        X = np.nan_to_num(StandardScaler().fit(X[~test]).transform(X))
    if not standardised:
        X = with_constant(normalize(X))
    return edges.to_numpy().tolist(), (X[~test], y[~test]), (X[test], y[test])


def load_grouped_classes(folder, name, seed):
    """The same for a set without a taxonomy, standardised, with a parent for each three classes."""
    if (folder / "multikernel" / f"{name}.npz").exists():
        X, classes, _ = load_views(folder, name, seed)
    else:
        X, classes = load_uci(name, folder / "uci")
    X, X_test, *parts = split(X, classes, seed)
    y, y_test = (np.array([{f"{it // 3}/{it}"} for it in part]) for part in parts)
    scaler = StandardScaler().fit(X)
    return sorted(set().union(*y)), (scaler.transform(X), y), (scaler.transform(X_test), y_test)
