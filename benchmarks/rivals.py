"""What a careful practitioner would use in place of a market.

Each rival takes held-out beliefs and their truth, and returns a function from beliefs to
probabilities. Each chooses its own smoothing on the held-out rows.
"""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

SMOOTHINGS = (1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 3e-2, 1e-1)


def log_loss(probabilities, y):
    return -np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-300)).mean()


def smooth(beliefs, amount):
    return (1 - amount) * beliefs + amount / beliefs.shape[-1]


def with_smoothing(rival):
    def fit(beliefs, y):
        def fitted(amount):
            predict = rival(smooth(beliefs, amount), y)
            return lambda new: predict(smooth(new, amount))

        return min(map(fitted, SMOOTHINGS), key=lambda predict: log_loss(predict(beliefs), y))

    return fit


@with_smoothing
def mean(beliefs, y):
    return lambda new: new.mean(axis=1)


@with_smoothing
def best_single(beliefs, y):
    best = np.argmin([log_loss(beliefs[:, i], y) for i in range(beliefs.shape[1])])
    return lambda new: new[:, best]


def greedy_weights(beliefs, y, steps=25):
    """Caruana's selection with replacement, cut back to its best step, as AutoGluon does."""
    truth = beliefs[np.arange(len(y)), :, y]
    total, chosen, losses = np.zeros(len(y)), [], []
    for step in range(1, steps + 1):
        trial = -np.log((total[:, None] + truth) / step).mean(axis=0)
        chosen.append(np.argmin(trial))
        losses.append(trial.min())
        total += truth[:, chosen[-1]]
    kept = chosen[: np.argmin(losses) + 1]
    return np.bincount(kept, minlength=beliefs.shape[1]) / len(kept)


def fit_temperature(probabilities, y):
    logs = np.log(probabilities)

    def loss(log_power):
        return log_loss(softmax(np.exp(log_power) * logs, axis=1), y)

    power = np.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded").x)
    return lambda new: softmax(power * np.log(new), axis=1)


@with_smoothing
def greedy_with_temperature(beliefs, y):
    weights = greedy_weights(beliefs, y)
    calibrate = fit_temperature(weights @ beliefs, y)
    return lambda new: calibrate(weights @ new)


@with_smoothing
def log_pool(beliefs, y):
    """softmax(Σ w_i log P_i) with w ≥ 0, lightly penalised toward the geometric mean."""
    logs, rows = np.log(beliefs), np.arange(len(y))
    even = np.full(beliefs.shape[1], 1 / beliefs.shape[1])

    def objective(weights):
        pooled = log_softmax(weights @ logs, axis=1)
        error = np.exp(pooled)
        error[rows, y] -= 1
        gradient = np.einsum("tik,tk->i", logs, error) + 2 * (weights - even)
        return -pooled[rows, y].sum() + ((weights - even) ** 2).sum(), gradient

    weights = minimize(objective, even, jac=True, bounds=[(0, None)] * len(even)).x
    return lambda new: softmax(weights @ np.log(new), axis=1)


def logistic_stacking(beliefs, y):
    """On probabilities or their logarithms, with these and the penalty chosen by 3-fold CV."""

    def fit(train, amount, strength):
        def features(new):
            return (new if amount is None else np.log(smooth(new, amount))).reshape(len(new), -1)

        model = LogisticRegression(C=strength, max_iter=300).fit(features(beliefs[train]), y[train])
        return lambda new: model.predict_proba(features(new))

    folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(y, y))
    settings = [(None, strength) for strength in (0.3, 3, 30)]
    settings += [(amount, strength) for amount in (1e-6, 1e-2) for strength in (3e-4, 3e-3, 3e-2)]

    def held_out_loss(setting):
        return sum(log_loss(fit(train, *setting)(beliefs[test]), y[test]) for train, test in folds)

    return fit(slice(None), *min(settings, key=held_out_loss))


RIVALS = {
    "mean": mean,
    "best single": best_single,
    "stacking": logistic_stacking,
    "greedy + temperature": greedy_with_temperature,
    "log pool": log_pool,
}
