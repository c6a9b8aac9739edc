"""The learned market against other ways to combine the same held-out predictions."""

import numpy as np
from data import UCI, load_uci, split
from harness import arguments, compare
from members import predictions
from rivals import RIVALS, log_loss, with_smoothing
from sklearn.model_selection import train_test_split

from parimutuel import Market

NETWORKS = ["densenet_bc_190", "preresnet_110", "resnet_110", "low_accuracy_net"]


@with_smoothing
def papers_market(beliefs, y):
    return Market(learn="batch", random_state=0).fit(beliefs, y).predict_proba


def losses(held_out, y, test, y_test, features=None, test_features=None):
    fitted = {name: rival(held_out, y) for name, rival in RIVALS.items()}
    fitted["paper's market"] = papers_market(held_out, y)
    fitted["no specialists"] = Market(specialists=False).fit(held_out, y).predict_proba
    fitted["market"] = Market().fit(held_out, y).predict_proba
    found = {name: log_loss(predict(test), y_test) for name, predict in fitted.items()}
    market = Market().fit(held_out, y, features=features)
    found["with features"] = log_loss(market.predict_proba(test, features=test_features), y_test)
    return found


def uci_losses(name, X, y, seed):
    X_train, X_test, *_ = split(X, y, seed)
    return losses(*predictions(name, X, y, seed), X_train, X_test)


def cifar_losses(path, seed):
    with np.load(path) as saved:
        beliefs, y = np.stack([saved[name] for name in NETWORKS], axis=1).astype(float), saved["y"]
    beliefs /= beliefs.sum(axis=2, keepdims=True)
    held_out, test, y, y_test = train_test_split(beliefs, y, test_size=0.5, random_state=seed)
    return losses(held_out, y, test, y_test)


if __name__ == "__main__":
    options = arguments(__doc__)
    results = {}
    for name in UCI:
        X, y = load_uci(name, options.uci)
        results[name] = [uci_losses(name, X, y, seed) for seed in options.seeds]
    for path in options.data.glob("models/cifar10_test_probs.npz") if options.data else []:
        results["cifar10"] = [cifar_losses(path, seed) for seed in options.seeds]
    compare("Combiners", results, "greedy + temperature")
