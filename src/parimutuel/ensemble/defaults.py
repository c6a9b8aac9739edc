"""The members of an ensemble that was given none: quick models that err in different ways."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV, SGDClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from parimutuel.ensemble.base import Named, count_rows
from parimutuel.ensemble.encoding import TableEncoder
from parimutuel.ensemble.stream_encoding import StreamEncoder

# Boosting grows a tree for each class in each round.
_MOST_CLASSES_FOR_BOOSTING = 30
_WIDEST_FOR_NETWORK = 5000
# On tables of this size, these serve a market of classifiers as well, in little over half the time.
_BRISK_ROWS = range(1000, 5000)
_BRISK_BOOSTING = {"max_iter": 75, "learning_rate": 0.15, "max_features": 0.5}


class _Budgeted(Pipeline):
    """A pipeline whose model is meant to stop at its limit of iterations."""

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # The network would swallow Ctrl-C, and go on half trained.
            warnings.filterwarnings("error", "Training interrupted")
            try:
                return super().fit(X, y, **params)
            except UserWarning as warning:
                if isinstance(warning.__context__, KeyboardInterrupt):
                    raise KeyboardInterrupt from None
                raise


def default_members(X: Any, n_classes: int, seed: int | None) -> Named:
    n_rows = count_rows(X)
    # scikit-learn 1.10 replaces C by its inverse.
    penalty = {"alpha": 1 / 3} if "alpha" in LogisticRegression().get_params() else {"C": 3}
    boosting = _boosting(n_rows)
    if n_rows in _BRISK_ROWS:
        boosting |= _BRISK_BOOSTING
    models = {
        "logistic": LogisticRegression(**penalty, max_iter=200),
        "extra_trees": ExtraTreesClassifier(**_trees(X), random_state=seed),
        "boosting": HistGradientBoostingClassifier(**boosting, random_state=seed),
        "network": MLPClassifier(**_network(n_rows), random_state=seed),
    }
    if sparse.issparse(X) or n_classes > _MOST_CLASSES_FOR_BOOSTING:
        del models["boosting"]
    return _encoding(models, X)


def default_regressors(X: Any, level: float | None, seed: int | None) -> Named:
    """With a `level`, a second boosted model aims at that quantile."""
    boosting = _boosting(count_rows(X)) | {"random_state": seed}
    network = MLPRegressor(**_network(count_rows(X)), random_state=seed)
    models = {
        "ridge": RidgeCV(np.logspace(-2, 4, 7)),
        "extra_trees": ExtraTreesRegressor(**_trees(X), random_state=seed),
        "boosting": HistGradientBoostingRegressor(**boosting),
        "network": TransformedTargetRegressor(network, transformer=StandardScaler()),
    }
    if level is not None:
        models["quantile_boosting"] = HistGradientBoostingRegressor(
            loss="quantile", quantile=level, **boosting
        )
    return _encoding(models, X)


def _trees(X: Any) -> dict[str, Any]:
    return {
        "max_features": 0.5 if np.shape(X)[-1] <= 100 else "sqrt",
        "min_samples_leaf": 1 + count_rows(X) // 50_000,
    }


def _boosting(n_rows: int) -> dict[str, Any]:
    return {
        "max_iter": int(np.clip(n_rows // 10, 40, 150)),
        "max_leaf_nodes": int(np.clip(n_rows // 100, 6, 31)),
        "min_samples_leaf": int(np.clip(n_rows // 20, 2, 20)),
        "l2_regularization": 1.0,
        "early_stopping": False,
    }


def _network(n_rows: int) -> dict[str, Any]:
    return {
        "hidden_layer_sizes": (64,),
        "alpha": 0.01,
        "learning_rate_init": 0.01 if n_rows < 5000 else 0.003,
        "max_iter": int(np.clip(300_000 // n_rows, 5, 100)),
    }


def _encoding(models: dict[str, Any], X: Any) -> Named:
    return [
        (name, _Budgeted([("encode", TableEncoder()), ("model", model)]))
        for name, model in models.items()
        if name != "network" or np.shape(X)[-1] <= _WIDEST_FOR_NETWORK
    ]


def default_stream_members(X: Any, seed: int | None) -> Named:
    """For a stream with no fit before it: models that forget at different speeds."""
    models = {
        f"logistic_{speed}": SGDClassifier(
            "log_loss", learning_rate="constant", eta0=step, shuffle=False, random_state=seed
        )
        for speed, step in {"slow": 0.003, "medium": 0.03, "fast": 0.3}.items()
    }
    if np.shape(X)[-1] <= _WIDEST_FOR_NETWORK:
        models["network"] = MLPClassifier((64,), learning_rate_init=0.003, random_state=seed)
    return [
        (name, Pipeline([("encode", StreamEncoder()), ("model", model)]))
        for name, model in models.items()
    ]
