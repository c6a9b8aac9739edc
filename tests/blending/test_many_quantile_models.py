from unittest import mock

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import norm

from parimutuel.blending import number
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


def test_models_with_no_answers_neither_change_a_fit_nor_are_solved_for():
    random = np.random.default_rng(0)
    y = random.normal(0, 10, 200)
    x = y[:, None] + random.normal(size=(200, 9))
    x[:, ::3] = np.nan
    answers = ~np.isnan(x[0])
    alone = number.NumberBlender.fit(x[:, answers], y, list("abcdef"))
    with mock.patch.object(number, "fit_blend", wraps=number.fit_blend) as fit_blend:
        among_all = number.NumberBlender.fit(x, y, list("abcdefghi"))
    assert {call.args[0].shape[1] for call in fit_blend.call_args_list} == {6}
    assert_allclose(among_all.predict(x), alone.predict(x[:, answers]))
