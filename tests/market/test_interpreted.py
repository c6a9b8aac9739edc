"""The interpreter gives the markets that machine code gives."""

import numpy as np
import pytest
from kernels import interpreting
from numpy.testing import assert_allclose

from parimutuel import Market, equilibrium


def awkward_beliefs(n_rows, n_agents, n_classes):
    """With abstentions, zeros, a class that nobody believes in, and numbers near underflow."""
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=n_rows)
    beliefs = np.exp(np.eye(n_classes)[y, None] + random.normal(size=(n_rows, n_agents, n_classes)))
    beliefs[0, :, 0], beliefs[1, 0, 1:], beliefs[2, :, 0], beliefs[3, :, 0] = 0, 0, 1e-200, 1e-315
    beliefs[4::7, 1] = np.nan
    return beliefs / beliefs.sum(axis=2, keepdims=True), y


@pytest.mark.parametrize("shape", [(21, 5, 2), (21, 2, 6)])
@pytest.mark.parametrize("eta", [1e-3, 0.3, 1, 4, 1e6, np.inf])
def test_prices(shape, eta):
    beliefs, _ = awkward_beliefs(*shape)
    options = {"eta": [eta, 2, 0.5, 1, 9][: shape[1]], "wealth": np.arange(1, 1 + shape[1])}
    beliefs = beliefs[2:] if eta == np.inf else beliefs  # An exponential agent may not say 0.
    with interpreting() as called:
        found = equilibrium(beliefs, **options)
    assert "_clear_rows" in called
    assert_allclose(found, equilibrium(beliefs, **options), rtol=1e-7, atol=1e-300)


@pytest.mark.parametrize("shape", [(150, 4, 3), (90, 2, 5)])
def test_a_fit_and_its_updates(shape):
    beliefs, y = awkward_beliefs(*shape)

    def predictions():
        market = Market().fit(beliefs.astype(np.float32), y)
        fitted = market.predict_proba(beliefs)
        return fitted, market.partial_fit(beliefs[:20], y[:20]).predict_proba(beliefs)

    compiled = predictions()
    with interpreting() as called:
        found = predictions()
    assert {"clear_blocks", "_differentiate", "_measure_confidence", "_settle_rows"} <= called
    assert_allclose(found, compiled, atol=1e-7)
