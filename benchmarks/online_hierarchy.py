"""Test H-loss and time of the hierarchical classifiers, beside hiclass."""

from collections import Counter
from functools import partial

import numpy as np
from harness import arguments, best_times, print_table
from hiclass import LocalClassifierPerNode, LocalClassifierPerParentNode
from online_data import load_grouped_classes, load_hierarchy, need_folder, shuffled
from sklearn.linear_model import LogisticRegression

from parimutuel import HierarchicalClassifier, h_loss

INVERSE_PENALTIES = (0.1, 1, 10, 100)
TAXONOMIES = ("enron", "eisen_fun")
GROUPED = ("waveform", "vehicle", "letter", "mfeat", "msrc_v1", "scene15")
SETTINGS = {
    "Default": {},
    "`adapt=False`": {"adapt": False},
    "`fit_intercept=True`": {"fit_intercept": True},
    "The same, `alpha=100`": {"fit_intercept": True, "alpha": 100},
    "The same, `alpha=10_000`": {"fit_intercept": True, "alpha": 10_000},
}


def ends(label):
    """The last node of each of a label's paths."""
    if isinstance(label, str):
        return [label]
    return sorted(label - {node.rpartition("/")[0] for node in label})


def ours(edges, X, y, X_test, **options):
    return HierarchicalClassifier(edges, **options).fit(X, y).predict(X_test)


def ours_logistic(edges, decoder, X, y, X_test, C):
    return ours(edges, X, y, X_test, estimator=LogisticRegression(C=C), decoder=decoder)


def hiclass(kind, X, y, X_test, C):
    """It takes one path a row, so a row with several is repeated for each."""
    rows = [(t, end.split("/")) for t, it in enumerate(y) for end in ends(it)]
    depth = max(len(steps) for _, steps in rows)
    paths = [steps + [""] * (depth - len(steps)) for _, steps in rows]
    model = kind(LogisticRegression(C=C)).fit(X[[t for t, _ in rows]], paths)
    return ["/".join(filter(None, steps)) for steps in model.predict(X_test)]


def constant(X, y, X_test):
    """The nodes that most rows have, or the commonest path."""
    if isinstance(y[0], str):
        return [Counter(y).most_common(1)[0][0]] * len(X_test)
    counts = Counter(node for label in y for node in label)
    return [{node for node, count in counts.items() if count > len(y) / 2}] * len(X_test)


def tuned(method, edges, X, y):
    """With the C that does best on the last third of the training rows."""
    cut = 2 * len(y) // 3

    def loss(C):
        return h_loss(y[cut:], method(X[:cut], y[:cut], X[cut:], C), taxonomy=edges)

    return partial(method, C=min(INVERSE_PENALTIES, key=loss))


def compare(edges, train, test, seeds):
    tune = partial(tuned, edges=edges, X=train[0], y=train[1])
    methods = {
        "A constant label": constant,
        "H-Perceptron": partial(ours, edges, estimator="perceptron"),
        "H-RLS (default)": partial(ours, edges),
        "H-RLS, Bayes decoder": partial(ours, edges, decoder="bayes"),
        "Logistic nodes": tune(partial(ours_logistic, edges, "top-down")),
        "Logistic nodes, Bayes decoder": tune(partial(ours_logistic, edges, "bayes")),
        "hiclass, per node": tune(partial(hiclass, LocalClassifierPerNode)),
        "hiclass, per parent": tune(partial(hiclass, LocalClassifierPerParentNode)),
    }
    runs = [partial(method, *train, test[0]) for method in methods.values()]
    losses = [h_loss(test[1], run(), taxonomy=edges) for run in runs]
    # A Perceptron's last model depends much on the order of the rows.
    orders = [methods["H-Perceptron"](*shuffled(seed, *train), test[0]) for seed in seeds]
    losses[1] = np.mean([h_loss(test[1], it, taxonomy=edges) for it in orders])
    cells = [
        f"{a:.4f} in {b:.2f} s" for a, b in zip(losses, best_times(*runs, repeats=2), strict=True)
    ]
    return dict(zip(methods, cells, strict=True))


def standardised(folder, name, seed):
    """Test H-loss on standardised features: the empty label's, and H-RLS's by its options."""
    if name in TAXONOMIES:
        edges, train, (X_test, y_test) = load_hierarchy(folder, name, standardised=True)
    else:
        edges, train, (X_test, y_test) = load_grouped_classes(folder, name, seed)
    labels = [[set()] * len(y_test)]
    labels += [ours(edges, *shuffled(seed, *train), X_test, **it) for it in SETTINGS.values()]
    return [name, *(f"{h_loss(y_test, it, taxonomy=edges):.4f}" for it in labels)]


if __name__ == "__main__":
    options = arguments(__doc__)
    rng, columns = np.random.default_rng(options.first_seed), {}
    for name in TAXONOMIES:
        edges, train, test = load_hierarchy(need_folder(options), name)
        train = shuffled(options.first_seed, *train)
        columns[name] = compare(edges, train, test, options.seeds)
        single = [(X, np.array([rng.choice(ends(it)) for it in y])) for X, y in (train, test)]
        columns[f"{name}, one path a row"] = compare(edges, *single, options.seeds)
    table = [[method, *(it[method] for it in columns.values())] for method in columns["enron"]]
    print_table("Test H-loss, and the time to fit and predict", ["Method", *columns], table)
    table = [standardised(options.data, it, options.first_seed) for it in TAXONOMIES + GROUPED]
    print_table("Test H-loss on standardised features", ["Data", "No nodes", *SETTINGS], table)
