"""Two drifting streams, each row predicted and then learned: the market against its members.

The members run once, and the market trades on their recorded beliefs. That gives the numbers
of `MarketClassifier.partial_fit` a row at a time, and the members' own scores with them.
"""

import argparse
import copy
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_table
from sklearn import config_context
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

from parimutuel import Market

STREAMS = ("elec2", "noaa_weather")
CLASSES = np.arange(2)
STEP_SIZES = (0.001, 0.01, 0.1, 1.0)
# The members and their mean are scored at whichever of these suits each best, in hindsight.
SMOOTHINGS = (1e-9, 1e-3, 1e-2, 3e-2, 1e-1)


class NaiveBayes(GaussianNB):
    """With a least variance, which scikit-learn's lacks when it learns from single rows."""

    def predict_proba(self, X):
        floored = copy.copy(self)
        floored.var_ = self.var_ + 1e-2
        return GaussianNB.predict_proba(floored, X)


class LastLabel:
    """Repeats the last label, with the probability that this has been right so far."""

    def __init__(self):
        self.last, self.n_repeats, self.n_rows = None, 0, 0

    def partial_fit(self, X, y, classes):
        for label in y:
            if self.last is not None:
                self.n_repeats += label == self.last
                self.n_rows += 1
            self.last = label

    def predict_proba(self, X):
        repeat = (self.n_repeats + 0.5) / (self.n_rows + 1)
        return np.tile(np.where(self.last == CLASSES, repeat, 1 - repeat), (len(X), 1))


def new_members():
    logistic = {
        f"logistic, step {step:g}": SGDClassifier(
            "log_loss", learning_rate="constant", eta0=step, random_state=0
        )
        for step in STEP_SIZES
    }
    return {"naive Bayes": NaiveBayes(), **logistic, "last label": LastLabel()}


def load_stream(name, folder):
    paths = sorted(folder.rglob(f"{name}.csv*"))
    if not paths:
        raise SystemExit(f"{folder} holds no {name}.csv")
    table = pd.read_csv(paths[0])
    y = np.unique(table.pop("class"), return_inverse=True)[1]
    return table.to_numpy(float), y


def record_beliefs(members, X, y):
    """Each member's belief on each row, before it learns that row; even odds on the first."""
    beliefs, scaler = np.full((len(y), len(members), 2), 0.5), StandardScaler()
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for t in range(len(y)):
            row = scaler.partial_fit(X[[t]]).transform(X[[t]])
            for i, member in enumerate(members.values()):
                if t:
                    with np.errstate(divide="ignore"):  # A class not yet seen has prior 0.
                        beliefs[t, i] = member.predict_proba(row)[0]
                member.partial_fit(row, y[[t]], classes=CLASSES)
    return beliefs


def trade(market, beliefs, y):
    predicted = np.full((len(y), 2), 0.5)
    for t in range(len(y)):
        if t:
            predicted[t] = market.predict_proba(beliefs[[t]])[0]
        market.partial_fit(beliefs[[t]], y[[t]], classes=CLASSES)
    return predicted


def scores(predicted, y, smoothings=(0.0,)):
    truth = predicted[np.arange(len(y)), y]
    loss = min(-np.log((1 - share) * truth + share / 2).mean() for share in smoothings)
    return [f"{loss:.4f}", f"{(predicted.argmax(axis=1) == y).mean():.1%}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder that holds the streams")
    folder = parser.parse_args().data
    for name in STREAMS:
        X, y = load_stream(name, folder)
        members = new_members()
        beliefs = record_beliefs(members, X, y)
        rivals = dict(zip(members, beliefs.swapaxes(0, 1), strict=True))
        rivals["mean of the members"] = beliefs.mean(axis=1)
        rows = [[rival, *scores(it, y, SMOOTHINGS)] for rival, it in rivals.items()]
        rows.append(["**market**", *scores(trade(Market(), beliefs, y), y)])
        print_table(f"{name}, {len(y):,} rows", ["", "Log loss", "Accuracy"], rows)
