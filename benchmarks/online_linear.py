"""When the linear online learners pay: beside river, beside batch fits, and with a larger p."""

import numpy as np
from data import UCI, load_uci, split
from harness import arguments, print_table
from river import linear_model, optim
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parimutuel import OnlineGradientClassifier, OnlineToBatch, PNormPerceptron

ONE_PASS = {
    "Perceptron": PNormPerceptron(),
    "Perceptron, averaged": OnlineToBatch(PNormPerceptron()),
    "Perceptron, selected": OnlineToBatch(PNormPerceptron(), method="select"),
    "Gradient": OnlineGradientClassifier(),
    "Gradient, averaged": OnlineToBatch(OnlineGradientClassifier()),
}


def river_model(X, y):
    """Softmax regression at the learning rate with the fewest online mistakes, and a constant."""
    rows = as_dicts(X)

    def run(rate):
        model, mistakes = linear_model.SoftmaxRegression(optim.SGD(rate)), 0
        for row, label in zip(rows, y.tolist(), strict=True):
            mistakes += model.predict_one(row) != label
            model.learn_one(row, label)
        return mistakes, model

    return min(map(run, (0.01, 0.1, 1.0)), key=lambda it: it[0])[1]


def as_dicts(X):
    return [dict(enumerate([1.0, *row])) for row in X.tolist()]


def held_out_errors(X, X_test, y, y_test):
    scaler = make_pipeline(SimpleImputer(), StandardScaler()).fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    batch = GridSearchCV(LogisticRegression(max_iter=300), {"C": [0.1, 1, 10, 100]}, cv=3)
    ours = [1 - it.fit(X, y).score(X_test, y_test) for it in (*ONE_PASS.values(), batch)]
    river = np.mean(list(map(river_model(X, y).predict_one, as_dicts(X_test))) != y_test)
    return [*ours, river, ONE_PASS["Perceptron, selected"].risk_bound_]


def mistakes_by_p(n_useful, seed):
    """The label is the majority vote of some of 1000 random signs."""
    X = np.random.default_rng(seed).choice([-1.0, 1.0], size=(3000, 1000))
    y = X[:, :n_useful].sum(axis=1) > 0
    return [PNormPerceptron(p=p).fit(X, y).mean_loss_ for p in (2, 4, "auto")]


def percentages(draws):
    return [f"{100 * it:.1f}" for it in np.mean(draws, axis=0)]


if __name__ == "__main__":
    options, table = arguments(__doc__, n_splits=5), []
    for name in UCI:
        X, y = load_uci(name, options.uci)
        table.append(
            [name, *percentages([held_out_errors(*split(X, y, it)) for it in options.seeds])]
        )
    header = ["Data", *ONE_PASS, "Batch logistic", "river", "Bound on selected"]
    print_table("Test error after one pass, %", header, table)
    table = [
        [k, *percentages([mistakes_by_p(k, it) for it in options.seeds])] for k in (3, 31, 999)
    ]
    print_table("Online mistakes, %", ["Useful features of 1000", "p = 2", "p = 4", "auto"], table)
