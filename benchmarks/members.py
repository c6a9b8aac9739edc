"""Held-out and test predictions of eight ordinary models, which every combiner shares."""

import numpy as np
from cache import kept_arrays
from data import split
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def models(seed):
    return [
        RandomForestClassifier(random_state=seed),
        ExtraTreesClassifier(random_state=seed),
        HistGradientBoostingClassifier(random_state=seed),
        LogisticRegression(max_iter=1000),
        KNeighborsClassifier(10),
        GaussianNB(),
        LinearDiscriminantAnalysis(),
        MLPClassifier((64,), max_iter=300, random_state=seed),
    ]


def predictions(name, X, y, seed):
    """Out-of-fold beliefs and their truth, then test beliefs and theirs; kept on disk."""
    return kept_arrays(f"{name}-{seed}", lambda: _fit(X, y, seed))


def _fit(X, y, seed):
    X_train, X_test, y_train, y_test = split(X, y, seed)
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    held_out, test = [], []
    for model in models(seed):
        member = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), model)
        held_out.append(
            cross_val_predict(member, X_train, y_train, cv=folds, method="predict_proba")
        )
        test.append(member.fit(X_train, y_train).predict_proba(X_test))
    return np.stack(held_out, axis=1), y_train, np.stack(test, axis=1), y_test
