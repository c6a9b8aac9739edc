import numpy as np
from scipy.stats import norm

from parimutuel.blending.quantiles import QuantilesBlender
from parimutuel.core.losses import pinball_loss

LEVELS = np.array([0.1, 0.5, 0.9])


def test_each_level_is_fitted_to_the_best_models_and_the_rest_still_answer(monkeypatch):
    monkeypatch.setattr("parimutuel.blending.quantiles._MOST_MODELS", 4)
    random = np.random.default_rng(0)
    y = random.normal(0, 10, 600)
    noise = np.array([1.0] * 4 + [3.0] * 6)
    middles = y[:, None] + noise * random.normal(size=(600, 10))
    x = middles[:, :, None] + noise[:, None] * norm.ppf(LEVELS)
    blender = QuantilesBlender.fit(x[:300], y[:300], list("abcdefghij"), LEVELS)
    assert not any(own.weights[4:].any() for own in blender.by_level)

    def loss(quantiles):
        return pinball_loss(quantiles, y[300:, None], LEVELS).mean()

    assert loss(blender.predict(x[300:])) < 0.8 * loss(x[300:].mean(axis=1))
    x[:, :4] = np.nan
    assert loss(blender.predict(x[300:])) < loss(x[300:, 4])
