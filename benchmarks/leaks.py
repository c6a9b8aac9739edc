"""How often `blend` leaves out a real model that leaks, and one that does not.

python benchmarks/leaks.py

Held-out predictions are from five folds. Test predictions are the folds' mean, or one fold's.
"""

import warnings
from collections import defaultdict
from itertools import combinations

import model_pools
import numpy as np
from blend_sets import classifiers, regressors
from harness import print_table
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.model_selection import KFold

from parimutuel.evaluation.leaks import Verdict, find_suspects, judge

ROWS = (300, 1400)  # Held out, and as many again in the test.
COMPANIES = (1, 2, 7)  # The numbers of sound models beside a leak.


def predictions(name, n_rows):
    """For the sound models and for the leaks: held out, by the folds' mean, and by one fold."""
    warnings.simplefilter("ignore")
    X, y, has_classes = model_pools.features_and_truth(name)
    X, y = X[: 2 * n_rows], y[: 2 * n_rows]
    truths = np.eye(y.max() + 1)[y[:n_rows]] if has_classes else y[:n_rows, None]
    models = classifiers() if has_classes else regressors()
    boosted, forest, *_ = models

    def ask(fitted, rows):
        return fitted.predict_proba(rows) if has_classes else fitted.predict(rows)[:, None]

    def by_folds(model, features):
        held_out, tests = np.zeros(truths.shape), []
        for train, test in KFold(5).split(truths):
            fitted = clone(model).fit(features[train], y[train])
            held_out[test] = ask(fitted, features[test])
            tests.append(ask(fitted, features[n_rows:]))
        return held_out, np.mean(tests, axis=0), tests[0]

    def in_sample(model):
        fitted = clone(model).fit(X[:n_rows], y[:n_rows])
        return ask(fitted, X[:n_rows]), *[ask(fitted, X[n_rows:])] * 2

    def with_feature(on_test):
        return by_folds(boosted, np.c_[X, np.r_[feature[:n_rows], on_test]])

    random = np.random.default_rng(0)
    feature = (y - y.mean()) / y.std() + random.normal(0, 0.6, len(y))
    is_middling = np.abs(feature[n_rows:]) < np.quantile(np.abs(feature[n_rows:]), 0.7)
    sound = [by_folds(model, X) for model in models]
    better = with_feature(feature[n_rows:])
    leaks = {
        "A forest's predictions of its training rows": in_sample(forest),
        "Boosted trees' predictions of theirs": in_sample(boosted),
        "A telling feature that is constant in the test": with_feature(np.zeros(n_rows)),
        "One that is noise in the test": with_feature(random.permutation(feature[n_rows:])),
    }
    return sound, better, leaks, truths, is_middling


def verdicts(models, truths, way, rows=slice(None)):
    """For each model: whether it is left out, and whether it is left out or warned of."""
    held_out, test = (np.stack([model[k] for model in models], axis=1) for k in (0, way))
    test = test[rows]
    suspects, ordinary = find_suspects(held_out, truths)
    found = np.zeros((len(models), 2), bool)
    for i in suspects:
        agreement = judge(
            held_out[:, i], held_out[:, ordinary], truths, test[:, i], test[:, ordinary]
        )
        verdict = agreement and agreement.verdict
        found[i] = verdict is Verdict.LEAK, verdict in {Verdict.LEAK, Verdict.DOUBTFUL}
    return found


def trials(name, n_rows):
    sound, better, leaks, truths, is_middling = predictions(name, n_rows)
    found = defaultdict(list)
    for way in (1, 2):
        for size in COMPANIES:
            for kind, leak in leaks.items():
                found[kind, size].append(verdicts([leak, *sound[:size]], truths, way)[0])
            for company in combinations([better, *sound], size + 1):
                found["No leak: any model", size].append(verdicts(company, truths, way).any(axis=0))
            narrowed = verdicts([better, *sound[:size]], truths, way, is_middling)
            found["No leak, but the test lacks that feature's extremes", size].append(narrowed[0])
    return found


def report(title, names):
    results = Parallel(-1)(delayed(trials)(name, n_rows) for name in names for n_rows in ROWS)
    rows = []
    for kind in dict.fromkeys(kind for kind, _ in results[0]):
        outcomes = [np.vstack([found[kind, size] for found in results]) for size in COMPANIES]
        rows.append(
            [kind, *("{} ({}) of {}".format(*own.sum(axis=0), len(own)) for own in outcomes)]
        )
    print_table(title, ["Left out (or warned of), beside so many others", *COMPANIES], rows)


if __name__ == "__main__":
    report("Sets that chose the method", model_pools.CHOSEN_ON)
    report("Sets that shaped no choice", model_pools.CONFIRMED_ON)
