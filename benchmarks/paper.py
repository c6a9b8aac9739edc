"""The experiments of Storkey, Millin & Geras (2012), beside their published figures.

The paper leaves three things open. Here each leaf gets one pseudo-row spread over the classes;
a network has 20 hidden units and weight decay; and plain trees and networks differ by their
bootstrap samples.
"""

import warnings
from collections import defaultdict

import numpy as np
from data import UCI, load_uci, split
from harness import arguments, print_table
from paper_figures import EPOCHS, ETAS, draw
from scipy.stats import ttest_1samp
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from parimutuel import Market

N_AGENTS = 20
# Mean (σ) of the forest's market less each rival, in the order of UCI.
PUBLISHED = {
    "the forest": "30 (5.9), 7.9 (2.4), 21 (3.1), 1.9 (1.9), 2 (1.9), 1.1 (0.8), 190 (11)",
    "market of networks": "-41 (15), -31 (9.8), -8 (7.9), 5.6 (8), 0.5 (3.8), 2.2 (5.1), 210 (29)",
    "one network": "28 (33), 12 (21), 27 (19), 19 (11), 20 (10), 16 (7.9), 390 (41)",
    "market of plain trees": (
        "28 (13), 7.3 (5.8), 16 (8.8), 2.1 (3.2), 3.7 (3.4), 1.4 (2.6), 12 (28)"
    ),
    "one tree": "230 (30), 42 (13), 61 (18), 6.8 (4.2), 14 (7.2), 8.8 (3.6), 580 (73)",
}


def tree_beliefs(trees, X):
    beliefs = []
    for tree in trees:
        n_rows = tree.tree_.weighted_n_node_samples[tree.apply(X), None]
        beliefs.append((n_rows * tree.predict_proba(X) + 1 / tree.n_classes_) / (n_rows + 1))
    return np.stack(beliefs, axis=1)


def network_beliefs(X, y, n_train, rows, seed):
    network = MLPClassifier((20,), solver="lbfgs", alpha=1, max_iter=100, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        network.fit(X[:n_train][rows], y[rows])
    beliefs = np.full((len(X), y.max() + 1), 1e-12)
    beliefs[:, network.classes_] += network.predict_proba(X)
    return beliefs


def run_split(name, X, y, seed):
    """Test log-likelihoods by method, and whatever else the figures need."""
    X_train, X_test, y_train, y_test = split(X, y, seed)
    prepare = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(X_train)
    X, n = prepare.transform(np.vstack([X_train, X_test])), len(y_train)
    rng = np.random.default_rng(seed)

    def likelihood(probabilities):
        return np.log(probabilities[np.arange(len(y_test)), y_test]).sum()

    def market(beliefs, **options):
        fitted = Market(learn="batch", random_state=seed, **options).fit(beliefs[:n], y_train)
        return fitted.predict_proba(beliefs[n:])

    def trees(**options):
        forest = RandomForestClassifier(N_AGENTS, min_samples_leaf=10, random_state=seed, **options)
        return tree_beliefs(forest.fit(X[:n], y_train), X)

    forest = trees()
    samples = rng.integers(n, size=(N_AGENTS, n))
    networks = [network_beliefs(X, y_train, n, rows, i) for i, rows in enumerate(samples)]
    tree = DecisionTreeClassifier(min_samples_leaf=10, random_state=seed).fit(X[:n], y_train)
    predictions = {
        "market": market(forest),
        "logarithmic": market(forest, eta=1),
        "the forest": forest[n:].mean(axis=1),
        "market of networks": market(np.stack(networks, axis=1)),
        "one network": network_beliefs(X, y_train, n, slice(None), seed)[n:],
        "market of plain trees": market(trees(max_features=None)),
        "one tree": tree_beliefs([tree], X[n:])[:, 0],
    }
    found = {method: likelihood(it) for method, it in predictions.items()} | {"rows": len(y_test)}
    if name == "waveform":
        found["by eta"] = [likelihood(market(forest, eta=eta)) for eta in ETAS]
    if name == "letter":
        for kind, eta in (("isoelastic", None), ("logarithmic", 1)):
            by_epoch = [market(forest, eta=eta, n_epochs=epochs) for epochs in EPOCHS]
            found[f"{kind} likelihood"] = [likelihood(it) for it in by_epoch]
            found[f"{kind} accuracy"] = [(it.argmax(axis=1) == y_test).mean() for it in by_epoch]
    return found


def gain(found, rival):
    gains = np.subtract(found["market"], found[rival])
    p = ttest_1samp(gains, 0, alternative="greater").pvalue
    return (
        f"{gains.mean():.3g} ({gains.std(ddof=1):.2g}), p {'< 0.001' if p < 1e-3 else f'{p:.3f}'}"
    )


if __name__ == "__main__":
    options = arguments(__doc__, n_splits=30)
    results = {name: defaultdict(list) for name in UCI}
    for name, found in results.items():
        X, y = load_uci(name, options.uci)
        for seed in options.seeds:
            for key, value in run_split(name, X, y, seed).items():
                found[key].append(value)
    rows = []
    for rival, published in PUBLISHED.items():
        rows.append([rival, *(gain(found, rival) for found in results.values())])
        rows.append(["*published*", *(f"*{it}*" for it in published.split(", "))])
    rows.append(["logarithmic market", *(gain(it, "logarithmic") for it in results.values())])
    print_table("Test log-likelihood of the forest's market, less", ["Rival", *UCI], rows)
    draw(results).savefig("paper.png", dpi=90)
    print("\nThe four figures are in paper.png.")
