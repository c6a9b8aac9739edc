"""Time to fit 50,000 rows × 20 agents × 10 classes, beside AutoGluon's greedy selection.

Needs `autogluon.core`. Also checks that `rivals.greedy_weights` chooses what AutoGluon does.
"""

import numpy as np
from autogluon.core.metrics import get_metric
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection
from harness import best_times, print_table
from rivals import greedy_weights, log_loss
from scipy.special import softmax

from parimutuel import Market


def simulate(n_rows, rng, n_agents=20, n_classes=10):
    """Models that share part of their error, and differ in skill and in confidence."""
    noise, scale = rng.uniform(0.5, 2, (n_agents, 1)), rng.uniform(0.5, 2.5, (n_agents, 1))
    y = rng.integers(n_classes, size=n_rows)
    common = 2.5 * np.eye(n_classes)[y] + rng.normal(size=(n_rows, n_classes))
    own = noise * rng.normal(size=(n_rows, n_agents, n_classes))
    return softmax(scale * (common[:, None] + own), axis=2), y


def autogluon_weights(predictions, y):
    selection = EnsembleSelection(25, "multiclass", get_metric("log_loss", "multiclass"))
    return selection.fit(predictions, y).weights_


if __name__ == "__main__":
    everything, truth = simulate(70_000, np.random.default_rng(0))
    beliefs, y, test, y_test = (
        everything[:50_000],
        truth[:50_000],
        everything[50_000:],
        truth[50_000:],
    )
    by_model = list(beliefs.swapaxes(0, 1).copy())
    market, weights = Market().fit(beliefs, y), autogluon_weights(by_model, y)
    times = best_times(
        lambda: autogluon_weights(by_model, y),
        lambda: Market().fit(beliefs, y),
        lambda: Market(n_jobs=1).fit(beliefs, y),
        repeats=2,
    )
    names = ["AutoGluon, 25 steps", "market", "market, one thread"]
    losses = [log_loss(weights @ test, y_test), *[log_loss(market.predict_proba(test), y_test)] * 2]
    rows = [
        [name, f"{seconds:.1f}", f"{seconds / times[0]:.2f}", f"{loss:.4f}"]
        for name, seconds, loss in zip(names, times, losses, strict=True)
    ]
    print_table("Fitting", ["", "Seconds", "Over AutoGluon", "Test log loss"], rows)
    gap = np.abs(weights - greedy_weights(beliefs, y)).max()
    print(f"\nLargest difference between AutoGluon's weights and rivals.py's: {gap:.2g}")
