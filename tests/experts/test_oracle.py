"""The oracles, against brute force and SciPy's general solvers."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from experts.tables import LEVELS, ONE_WORKER, loss_of, make_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

from parimutuel import oracle

pytestmark = ONE_WORKER

OF_NUMBERS = ["square", "absolute", "percentage", "pinball"]
GRID = np.array([(i, j, 60 - i - j) for i in range(61) for j in range(61 - i)]) / 60


def best(forecasts, y, loss, **options):
    return oracle(
        forecasts, y, loss=loss, quantiles=LEVELS if loss == "pinball" else None, **options
    )


def loss_with(weights, forecasts, y, loss):
    return loss_of(loss, np.einsum("i,ti...->t...", weights, forecasts), y).mean()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("loss", [*OF_NUMBERS, "log", "brier"])
def test_the_best_expert_and_convex_blend_against_a_grid(loss, seed):
    forecasts, y = make_table(seed, loss, n_experts=3)
    each = loss_of(loss, forecasts, y[:, None]).mean(axis=0)
    expert = best(forecasts, y, loss, kind="expert")
    assert expert.loss == pytest.approx(each.min())
    assert_array_equal(expert.weights, np.eye(3)[each.argmin()])

    blend = best(forecasts, y, loss)
    assert blend.weights.min() >= 0
    assert blend.weights.sum() == pytest.approx(1)
    assert blend.loss == pytest.approx(loss_with(blend.weights, forecasts, y, loss))
    assert blend.loss == pytest.approx(loss_of(loss, blend.forecasts, y).mean())
    assert blend.loss <= min(loss_with(w, forecasts, y, loss) for w in GRID) + 1e-12


@pytest.mark.parametrize("loss", OF_NUMBERS)
def test_the_best_linear_blend_against_a_search(loss):
    forecasts, y = make_table(2, loss, n_experts=2)
    forecasts[:, 1] += 2 * forecasts[:, 0]
    found = best(forecasts, y, loss, kind="linear")
    search = optimize.minimize(
        loss_with, [0.5, 0.5], (forecasts, y, loss), "Nelder-Mead", tol=1e-10
    )
    assert found.loss == pytest.approx(search.fun, rel=1e-6)
    assert found.weights.min() < 0


@pytest.mark.parametrize("seed", range(4))
def test_the_best_sequence_against_all_sequences(seed):
    losses = np.random.default_rng(seed).integers(4, size=(7, 3)).astype(float)
    sequences = np.array(list(product(range(3), repeat=7)))
    totals, changes = (
        losses[range(7), sequences].mean(axis=1),
        np.count_nonzero(np.diff(sequences), 1),
    )
    for m in range(8):
        found = oracle(losses, np.zeros(7), kind="shifting", loss="absolute", switches=m)
        assert found.loss == pytest.approx(totals[changes <= m].min())
        assert np.count_nonzero(np.diff(found.weights.argmax(axis=1))) <= m


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("sharpness", [1, 0.1, 0.02])
def test_the_best_blend_of_confident_probabilities_meets_the_optimality_condition(sharpness, seed):
    rng = np.random.default_rng(seed)
    forecasts, y = rng.dirichlet([sharpness] * 3, (200, 12)), rng.integers(3, size=200)
    likelihoods = forecasts[range(200), :, y].clip(1e-12)
    weights = oracle(forecasts, y, loss="log").weights
    assert (likelihoods / (likelihoods @ weights)[:, None]).mean(axis=0).max() < 1 + 1e-4


@pytest.mark.parametrize(("scale", "shift"), [(1e12, 0), (1e-12, 0), (1, 1e6)])
@pytest.mark.parametrize("loss", ["square", "absolute", "pinball"])
def test_the_best_blend_at_any_scale(loss, scale, shift):
    forecasts, y = make_table(3, loss)
    for kind in ("convex",) if shift else ("convex", "linear"):
        usual = best(forecasts, y, loss, kind=kind)
        moved = best(scale * forecasts + shift, scale * y + shift, loss, kind=kind)
        assert_allclose(moved.weights, usual.weights, atol=1e-6)


@pytest.mark.parametrize("loss", ["square", "absolute", "percentage", lambda x, y: abs(x - y)])
@pytest.mark.parametrize("seed", range(4))
def test_more_freedom_never_loses_more(loss, seed):
    """With twins, a wild expert, one who is nearly perfect, and more experts than rounds."""
    forecasts, y = make_table(seed, n_rounds=[5, 40][seed % 2], n_experts=8)
    forecasts[:, 1], forecasts[:, 2], forecasts[:, 3] = forecasts[:, 0], 1e6, y + 1e-4 * (seed - 1)
    losses = [
        oracle(forecasts, y, loss=loss, kind=it).loss for it in ("expert", "convex", "linear")
    ]
    assert (np.diff(losses) <= 1e-9).all()


@pytest.mark.parametrize("kind", ["convex", "linear"])
@pytest.mark.parametrize(
    ("own", "named"), [(lambda x, y: (x - y) ** 2, "square"), (lambda x, y: abs(x - y), "absolute")]
)
@pytest.mark.parametrize("shift", [0, 1e4])
def test_a_users_loss_finds_the_same_blend(own, named, kind, shift):
    forecasts, y = (it + shift for it in make_table(4))
    found, exact = (oracle(forecasts, y, kind=kind, loss=it) for it in (own, named))
    assert found.loss == pytest.approx(exact.loss, rel=1e-3)


@pytest.mark.parametrize("kind", ["expert", "convex", "linear", "shifting"])
def test_a_sleeper_gives_the_mean_of_those_awake(kind):
    forecasts, y = make_table(5, asleep=0.2)
    forecasts[3], y[8] = np.nan, np.nan
    frame = pd.DataFrame(forecasts, columns=list("abcd"))
    found = oracle(frame, y, kind=kind)
    filled = frame.T.fillna(frame.mean(axis=1)).T.assign(y=y).dropna()
    assert found.loss == pytest.approx(oracle(filled[list("abcd")], filled["y"], kind=kind).loss)
    assert found.experts == list("abcd")
    assert np.isnan(found.forecasts[[3, 8]]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("forecasts", "y", "options", "message"),
    [
        ([[1, 2]], [1], {"kind": "best"}, "kind must be one of"),
        ([[1, 2]], [1], {"switches": -1}, "switches must be"),
        ([[1, 2]], [None], {}, "no round has both"),
        ([[1, np.inf]], [1], {}, "round 0, expert 1"),
        ([[1, 2]], [0], {"loss": "percentage"}, "no percentage error"),
        ([[0.1, 0.2]], [1], {"loss": "log", "kind": "linear"}, "need not be one"),
    ],
)
def test_bad_input(forecasts, y, options, message):
    with pytest.raises(ValueError, match=message):
        oracle(forecasts, y, **options)


@pytest.mark.parametrize("kind", ["convex", "linear"])
def test_the_interior_point_method_agrees_with_the_linear_program(kind, monkeypatch):
    random = np.random.default_rng(0)
    y = random.gamma(2, 50, 100) * 10 ** random.uniform(-2, 3, 100)
    forecasts = y[:, None, None] * (random.normal(1, 0.1, (100, 6, 1)) + np.array([-0.2, 0, 0.1]))
    forecasts[:, 1], forecasts[:, 2] = forecasts[:, 0], 1e9 * forecasts[:, 2]
    options = {"kind": kind, "loss": "pinball", "quantiles": [0.01, 0.5, 0.9]}
    exact = oracle(forecasts, y, **options).loss
    monkeypatch.setattr("parimutuel.experts.best_blend._MOST_FOR_SIMPLEX", 0)
    monkeypatch.delattr("parimutuel.experts.best_blend._linear_program")
    assert oracle(forecasts, y, **options).loss == pytest.approx(exact, rel=1e-7)
