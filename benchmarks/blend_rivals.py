"""What competitors do with held-out predictions, each tuned to the metric.

A rival takes held-out predictions, their truth and a `Task`, and returns a function from
predictions to what is submitted. Nothing here uses parimutuel.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression, QuantileRegressor, RidgeCV
from sklearn.model_selection import StratifiedKFold

STEPS = np.array([-0.3, -0.1, -0.03, -0.01, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5])


class Task(NamedTuple):
    gain: Callable  # Of the truth and a submission; higher is better.
    submits: str  # "numbers", "probabilities", "labels" or "grades"
    name: str


def tune(scores, y, task):
    """Thresholds for labels, or cut points for grades, by coordinate search on the metric."""
    if task.submits not in {"labels", "grades"}:
        return lambda new: new
    n_classes = scores.shape[1]
    if task.submits == "grades":
        point, moves = np.arange(n_classes - 1) + 0.5, np.linspace(-0.6, 0.6, 25)

        def decide(new, cuts):
            return np.searchsorted(np.sort(cuts), new @ np.arange(n_classes))
    else:
        point, moves = np.zeros(n_classes - 1), np.linspace(-3, 3, 61 if n_classes == 2 else 25)

        def decide(new, shifts):
            return (new * np.exp(np.r_[0, shifts])).argmax(axis=1)

    moves = moves[np.argsort(np.abs(moves))]
    for scale in (1, 0.3):
        for axis in np.eye(len(point)):
            trials = point + scale * moves[:, None] * axis
            point = max(trials, key=lambda it: task.gain(y, decide(scores, it)))
    return lambda new: decide(new, point)


def valid(blend):
    if blend.ndim == 1:
        return blend
    blend = np.maximum(blend, 1e-6)
    return blend / blend.sum(axis=1, keepdims=True)


def _best(held_out, y, task):
    members = [valid(it) for it in held_out.swapaxes(0, 1)]
    return int(np.argmax([task.gain(y, tune(it, y, task)(it)) for it in members]))


def best_member(held_out, y, task):
    best = _best(held_out, y, task)
    decide = tune(valid(held_out[:, best]), y, task)
    return lambda new: decide(valid(new[:, best]))


def hill_climbing(held_out, y, task, most_steps=30, steps=STEPS):
    """From the best member, mix in whichever model helps most, by a step of either sign."""
    eye = np.eye(held_out.shape[1])
    weights = eye[_best(held_out, y, task)]
    # Rows are last in memory, since sums over a few classes are slow otherwise.
    by_model = np.moveaxis(np.moveaxis(held_out, 0, -1).copy(), -1, 1)
    for _ in range(most_steps):
        blend = np.asfortranarray(sum(weights[i] * by_model[i] for i in np.flatnonzero(weights)))
        decide = tune(valid(blend), y, task)
        now = task.gain(y, decide(valid(blend)))
        gain, i, step = max(
            (task.gain(y, decide(valid(blend + step * (model - blend)))), i, step)
            for i, model in enumerate(by_model)
            for step in steps
        )
        if gain <= now + 1e-5 * abs(now):
            break
        weights = weights + step * (eye[i] - weights)
    decide = tune(valid(np.tensordot(weights, by_model, 1)), y, task)
    return lambda new: decide(valid(np.tensordot(weights, new.swapaxes(0, 1), 1)))


def stacking(held_out, y, task):
    if held_out.ndim == 3:
        predict = logistic(held_out, y)
        decide = tune(predict(held_out), y, task)
        return lambda new: decide(predict(new))
    if task.name.startswith("pinball"):  # Ridge would not be aiming at the quantile.
        unit, level = y.std(), float(task.name.partition("@")[2])
        model = QuantileRegressor(quantile=level, alpha=1e-3).fit(held_out / unit, y / unit)
        return lambda new: unit * model.predict(new / unit)
    there, back = (lambda it: it,) * 2
    if task.name == "rmsle":
        there, back = lambda it: np.log1p(np.maximum(it, y.min())), np.expm1
    model = RidgeCV(there(y).var() * np.logspace(-3, 5, 17)).fit(there(held_out), there(y))
    return lambda new: back(model.predict(there(new)))


_FITTED = {}


def logistic(held_out, y):
    """On log probabilities, floored at 0.001, with the penalty chosen by 3-fold CV."""

    def features(new):
        # Centred, or the solver would be slow to converge.
        return (np.log(np.maximum(new, 1e-3)) - centre).reshape(len(new), -1)

    def fit(rows, strength):
        return LogisticRegression(C=strength, max_iter=1000).fit(X[rows], y[rows])

    def likelihood(strength):
        return sum(
            np.log(fit(train, strength).predict_proba(X[test])[range(len(test)), y[test]]).sum()
            for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(y, y)
        )

    centre = np.log(np.maximum(held_out, 1e-3)).mean(axis=0)
    X, key = features(held_out), hash(held_out.tobytes())
    if key not in _FITTED:  # Every metric asks for the same one.
        strengths = (0.003, 0.01, 0.1, 1) if X.shape[1] < 50 else np.logspace(-4, -1, 7)
        _FITTED[key] = fit(slice(None), max(strengths, key=likelihood))
    return lambda new: _FITTED[key].predict_proba(features(new))


RIVALS = {"hill climbing": hill_climbing, "stacking": stacking, "best member": best_member}
