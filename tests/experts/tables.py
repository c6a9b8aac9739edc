"""Seeded tables of forecasts, and the pairings of rule and loss that the tests compile."""

import numpy as np
import pytest

# Each rule compiles apart for numbers and for vectors, so one worker does it all, once.
ONE_WORKER = pytest.mark.xdist_group("experts")
LEVELS = [0.1, 0.5, 0.9]

ON_NUMBERS = {
    "auto": {},
    "mlpol": {"rule": "mlpol"},
    "boa": {"rule": "boa"},
    "hedge": {"rule": "hedge"},
    "randomized": {"rule": "hedge", "randomized": True, "random_state": 0},
    "adahedge": {"rule": "adahedge"},
    "fixed-share": {"rule": "fixed-share"},
    "aggregating": {"rule": "aggregating"},
    "ridge": {"rule": "ridge"},
    "wsu": {"rule": "wsu"},
    "regret-matching": {"rule": "regret-matching"},
}
SETUPS = ON_NUMBERS | {
    "auto-log": {"loss": "log"},
    "auto-pinball": {"loss": "pinball", "quantiles": LEVELS},
    "mlpol-pinball": {"rule": "mlpol", "loss": "pinball", "quantiles": LEVELS},
    "mlpol-log": {"rule": "mlpol", "loss": "log"},
    "aggregating-brier": {"rule": "aggregating", "loss": "brier"},
    "market": {"rule": "market", "loss": "log"},
    "wsu-brier": {"rule": "wsu", "loss": "brier"},
}
each_setup = pytest.mark.parametrize("options", SETUPS.values(), ids=SETUPS)


def make_table(seed=0, loss="square", *, n_rounds=60, n_experts=4, asleep=0.0, **_):
    """Forecasts and truths within (0, 1), or of three classes. The best expert changes midway."""
    rng = np.random.default_rng(seed)
    noise = np.tile(np.linspace(0.03, 0.3, n_experts), (n_rounds, 1))
    noise[n_rounds // 2 :] = noise[n_rounds // 2 :, ::-1]
    if loss in ("log", "brier"):
        y = rng.integers(3, size=n_rounds).astype(float)
        hints = np.eye(3)[y.astype(int), None] * 0.1 / noise[..., None]
        forecasts = np.exp(rng.normal(hints))
        forecasts /= forecasts.sum(axis=2, keepdims=True)
    else:
        y = rng.uniform(0.2, 0.8, n_rounds)
        forecasts = rng.normal(y[:, None] + 0.02, noise).clip(0.01, 0.99)
        if loss == "pinball":
            forecasts = forecasts[..., None] + rng.uniform(0, 0.3, (n_experts, 1)) * [-1, 0, 1]
    forecasts[rng.random(noise.shape) < asleep] = np.nan
    return forecasts, y


def grid(n_dates, n_series):
    time, series = np.divmod(np.arange(n_dates * n_series), n_series)
    return {"time": time, "series": series}


def loss_of(loss, x, y):
    """`y` has a truth for each forecast in `x`, or broadcasts to that."""
    y = np.asarray(y)
    if loss in ("log", "brier"):
        hit = y[..., None] == np.arange(x.shape[-1])
        return -np.log((x * hit).sum(axis=-1)) if loss == "log" else ((x - hit) ** 2).sum(axis=-1)
    if loss == "pinball":
        error = y[..., None] - x
        return np.maximum(np.multiply(LEVELS, error), np.subtract(LEVELS, 1) * error).mean(axis=-1)
    error = np.abs(x - y)
    return error**2 if loss == "square" else error / (np.abs(y) if loss == "percentage" else 1)


def at_most(value, bound):
    return bool(np.all(value <= bound + 1e-9 * (1 + np.abs(bound))))
