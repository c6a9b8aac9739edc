"""The online learners' data sets, prepared for one pass."""

import numpy as np
import pandas as pd
from data import load_uci, split
from sklearn.datasets import load_digits, load_svmlight_file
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


def load_digit_pairs(seed):
    """Is the digit odd? Each pair of an odd and an even digit is a task, with about 20 rows."""
    X, digits = (it[:500] for it in shuffled(seed, *load_digits(return_X_y=True)))
    odd = digits % 2 == 1
    rivals = 2 * np.random.default_rng([seed, 1]).integers(5, size=len(digits)) + ~odd
    return normalize(scale(X)), odd, np.where(odd, 10 * digits + rivals, 10 * rivals + digits)


def load_letter_pairs(folder, seed):
    """Which of two letters is it? A and B are one task, C and D the next, and so on."""
    X, letters = (it[:3000] for it in shuffled(seed, *load_uci("letter", folder / "uci")))
    return with_constant(scale(X)), letters % 2, letters // 2


def load_weekdays(folder, seed):
    """Does the price of electricity rise? Each day of the week is a task."""
    table = pd.read_csv(folder / "drift" / "elec2.csv.gz").sample(6000, random_state=seed)
    y, days = table.pop("class").to_numpy(), table.pop("day").to_numpy()
    return with_constant(scale(table.to_numpy(float))), y, days


def make_tasks(signs, spread, seed):
    """A task's model is a common one times its sign, plus `spread` times one of its own."""
    rng, n_rows, width = np.random.default_rng(seed), 2400, 40
    models = np.outer(signs, rng.normal(size=width)) + spread * rng.normal(size=(len(signs), width))
    X, tasks = rng.normal(size=(n_rows, width)), rng.integers(len(signs), size=n_rows)
    y = (X * normalize(models)[tasks]).sum(axis=1) + 0.2 * rng.normal(size=n_rows) > 0
    return normalize(X), y, tasks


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
