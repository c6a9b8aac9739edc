"""Each rule's numbers: against reference values, plain NumPy, and itself at other scales."""

import numpy as np
import pytest
from experts import plain
from experts.tables import LEVELS, ON_NUMBERS, ONE_WORKER, SETUPS, each_setup, loss_of, make_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import norm

from parimutuel import Aggregator

pytestmark = ONE_WORKER

REFERENCE = {
    "adahedge": [0.525854, 0.275133, 0.199013],
    "fixed-share": [0.422863, 0.389629, 0.187508],
    "mlpol": [0.664430, 0.147584, 0.187987],
    "boa": [0.287146, 0.403154, 0.309700],
}


def weights_after(rule, losses):
    """Against a truth of 0, a forecast is its own absolute loss."""
    aggregator = Aggregator(rule=rule, loss="absolute", gradient=False)
    aggregator.run(losses, np.zeros(len(losses)))
    return aggregator.weights()


@pytest.mark.parametrize("rule", REFERENCE)
def test_reference_values(rule):
    losses = np.array([[0, 1, 0.5], [1, 0, 0.5], [0, 1, 0.25], [0.5, 0, 1]])
    weights = weights_after(rule, losses)
    assert_allclose(weights, REFERENCE[rule], atol=1e-6)
    assert_allclose(weights_after(rule, losses * 1e200), weights, atol=1e-14, rtol=0)
    assert_allclose(weights_after(rule, losses * 1e-200), weights, atol=1e-14, rtol=0)
    assert_allclose(weights_after(rule, losses + 1e6), weights, atol=1e-9, rtol=0)


@pytest.mark.parametrize("asleep", [0, 0.3])
@pytest.mark.parametrize(
    ("rule", "gradient", "settings"),
    [
        *[(rule, on, {}) for rule in [*REFERENCE, "regret-matching"] for on in (False, True)],
        ("hedge", False, {}),
        ("hedge", True, {"learning_rate": 3}),
        ("fixed-share", False, {"learning_rate": 3, "tax": 0.05}),
        ("fixed-share", True, {"learning_rate": 3}),
        ("wsu", None, {}),
        ("wsu", None, {"learning_rate": 0.3}),
    ],
)
def test_rules_match_their_formulas(rule, gradient, settings, asleep):
    forecasts, y = make_table(1, n_experts=7, asleep=asleep)
    run = Aggregator(rule=rule, gradient=gradient, bounds=(0, 1), **settings).run(forecasts, y)
    expected = plain.weights_of(rule, forecasts, y, gradient=gradient, **settings)
    assert_allclose(run.weights, expected, atol=1e-9)
    assert_allclose(run.forecasts, np.nansum(expected * forecasts, axis=1), atol=1e-9)


@pytest.mark.parametrize(
    ("loss", "slope"),
    [("absolute", lambda x, y: np.sign(x - y)), ("percentage", lambda x, y: np.sign(x - y) / y)],
)
def test_other_losses_give_their_slopes(loss, slope):
    forecasts, y = make_table(2)
    expected = plain.weights_of("mlpol", forecasts, y, gradient=True, slope=slope)
    assert_allclose(Aggregator(rule="mlpol", loss=loss).run(forecasts, y).weights, expected)


def test_each_level_is_learnt_apart_and_then_sorted():
    forecasts, y = make_table(3, "pinball")
    forecasts = forecasts.mean(axis=2, keepdims=True) + np.multiply(0.001, [-1, 0, 1])
    run = Aggregator(**SETUPS["mlpol-pinball"]).run(forecasts, y)
    for d, level in enumerate(LEVELS):
        expected = plain.weights_of(
            "mlpol", forecasts[..., d], y, gradient=True, slope=lambda x, y, q=level: (y < x) - q
        )
        assert_allclose(run.weights[..., d], expected, atol=1e-9)
    unsorted = (run.weights * forecasts).sum(axis=1)
    assert (np.diff(unsorted) < 0).any()
    assert_allclose(run.forecasts, np.sort(unsorted))
    assert (loss_of("pinball", run.forecasts, y) <= loss_of("pinball", unsorted, y) + 1e-15).all()


@pytest.mark.parametrize("name", ["auto-pinball", "mlpol-pinball"])
def test_quantiles_never_cross_even_if_the_experts_do(name):
    rng = np.random.default_rng(0)
    run = Aggregator(**SETUPS[name]).run(rng.normal(size=(300, 5, 3)), rng.normal(size=300))
    assert (np.diff(run.forecasts) >= 0).all()


def test_twice_the_pinball_loss_is_near_the_crps():
    levels = (np.arange(99) + 0.5) / 99
    aggregator = Aggregator(rule="mlpol", loss="pinball", quantiles=levels)
    assert 2 * aggregator.run([[norm.ppf(levels)]], [0.7]).loss == pytest.approx(0.42164, abs=1e-5)


def test_ridge_is_vovk_azoury_warmuth_around_the_average():
    forecasts, y = make_table(4)
    average = forecasts.mean(axis=1)
    x = forecasts - average[:, None]
    ridge = np.abs(x[0]).max() ** 2 * np.eye(4)
    expected = [
        x[t] @ np.linalg.solve(ridge + x[: t + 1].T @ x[: t + 1], x[:t].T @ (y - average)[:t])
        for t in range(len(y))
    ]
    run = Aggregator(rule="ridge").run(forecasts, y)
    assert_allclose(run.forecasts, average + expected)
    assert_allclose(run.weights.sum(axis=1), 1)


def test_ridge_recovers_from_a_first_round_that_differs_only_by_rounding():
    forecasts, y = make_table(4, n_rounds=300)
    usual = Aggregator(rule="ridge").run(forecasts, y)
    forecasts[0], y[0] = [0.3, 0.1 + 0.2, 0.3, 0.3], 0.3
    run = Aggregator(rule="ridge").run(forecasts, y)
    assert_allclose(run.weights.sum(axis=1), 1)
    assert_allclose(run.weights[-1], usual.weights[-1], atol=0.02)
    assert run.regret <= run.bound


def test_a_discount_lets_ridge_follow_a_change():
    forecasts, y = make_table(4, n_rounds=600)
    steady, nimble = (Aggregator(rule="ridge", discount=it).run(forecasts, y) for it in (1, 0.95))
    assert nimble.loss < 0.5 * steady.loss
    assert nimble.bound is None


@pytest.mark.parametrize("eta", [1, 0.5, 3])
def test_the_market_prices_and_pays_as_its_formulas_say(eta):
    forecasts, y = make_table(5, "log", n_rounds=15, asleep=0.2)
    aggregator = Aggregator(rule="market", loss="log", eta=eta, stake=0.4, tax=0.02, smoothing=0.1)
    run, wealth = aggregator.run(forecasts, y), np.full(4, 0.25)
    for beliefs, truth, prices in zip(0.9 * forecasts + 0.1 / 3, y, run.forecasts, strict=True):
        awake = ~np.isnan(beliefs[:, 0])
        bets = prices * (beliefs[awake] / prices) ** (1 / eta)
        bets /= bets.sum(axis=1, keepdims=True)
        assert_allclose(prices, wealth[awake] @ bets / wealth[awake].sum(), rtol=1e-7)
        wealth[awake] *= 0.6 + 0.4 * (bets / prices)[:, int(truth)]
        wealth = 0.98 * wealth + 0.02 / 4
    assert_allclose(aggregator.weights(), wealth, rtol=1e-7)


def test_the_aggregating_algorithm_is_bayes_rule_under_log_loss():
    forecasts, y = make_table(6, "log")
    run = Aggregator(rule="aggregating", loss="log").run(forecasts, y)
    posterior = softmax(-loss_of("log", forecasts, y[:, None]).cumsum(axis=0), axis=1)
    assert_allclose(run.weights[1:], posterior[:-1])


def test_randomized_hedge_follows_experts_as_often_as_their_weights_say():
    forecasts, y = np.tile([0.0, 1.0, np.nan, 2.0], (4000, 1)), np.full(4000, np.nan)
    y[0] = 0
    options = {"rule": "hedge", "randomized": True, "learning_rate": 0.4}
    run = Aggregator(**options, random_state=1).run(forecasts, y)
    assert_allclose(np.bincount(run.forecasts.astype(int)) / 4000, run.weights[-1, [0, 1, 3]], 0.15)
    assert_array_equal(
        Aggregator(**options, random_state=1).run(forecasts, y).forecasts, run.forecasts
    )
    assert (
        Aggregator(**options, random_state=2).run(forecasts, y).forecasts != run.forecasts
    ).any()


@pytest.mark.parametrize("scale", [1e12, 1e-12])
@pytest.mark.parametrize(
    "name", [*sorted(set(ON_NUMBERS) - {"aggregating", "wsu"}), "auto-pinball", "mlpol-pinball"]
)
def test_the_scale_of_the_data_does_not_matter(name, scale):
    forecasts, y = make_table(7, **SETUPS[name], n_rounds=200, asleep=0.1)
    usual = Aggregator(**SETUPS[name]).run(forecasts, y)
    scaled = Aggregator(**SETUPS[name]).run(scale * forecasts, scale * y)
    assert_allclose(scaled.weights, usual.weights, atol=1e-8)
    assert_allclose(scaled.forecasts / scale, usual.forecasts, atol=1e-8)


@pytest.mark.parametrize("name", ON_NUMBERS)
def test_experts_who_agree_teach_nothing(name):
    """Rounding must not pass for regret."""
    forecasts, y = make_table(8, n_experts=1)
    run = Aggregator(**SETUPS[name]).run(np.tile(forecasts, 7), y)
    assert_allclose(run.weights, 1 / 7)
    assert_allclose(run.forecasts, forecasts[:, 0])


@pytest.mark.parametrize("tiny", [1e-145, 1e-158, 1e-161])
@pytest.mark.parametrize("name", ON_NUMBERS)
def test_a_start_on_vanishing_numbers_is_survived(name, tiny):
    """Naive Bayes gives such probabilities. Their squares make a self-tuned rate overflow."""
    forecasts, y = make_table(9, n_rounds=400, n_experts=2)
    forecasts[:2], y[:2] = [tiny, 3 * tiny], 0
    run = Aggregator(**SETUPS[name]).run(forecasts, y)
    assert np.isfinite(run.weights).all()
    assert run.regret <= run.bound
    assert np.ptp(run.weights[5:, 0]) > 0.05


@each_setup
def test_a_lone_expert_gets_all_the_weight_and_a_true_bound(options):
    forecasts, y = make_table(10, **options, n_experts=1)
    y = np.roll(y, 1)  # A poor expert, whom smoothing helps, and then a perfect one, whom it hurts.
    sure = np.eye(3)[y.astype(int), None] if options.get("loss") == "log" else forecasts
    for advice in (forecasts, sure):
        run = Aggregator(**options).run(advice, y)
        assert_allclose(run.weights, 1)
        assert run.regret <= run.bound + 1e-9


@pytest.mark.parametrize("name", ["auto-log", "mlpol-log", "market", "aggregating-brier"])
def test_certainty_that_proves_wrong_costs_a_finite_loss(name):
    rng = np.random.default_rng(0)
    forecasts, y = np.eye(3)[rng.integers(3, size=(200, 2))], rng.integers(3, size=200)
    run = Aggregator(**SETUPS[name]).run(forecasts, y)
    assert np.isfinite(run.loss)
    assert (run.forecasts >= 0).all()
    assert_allclose(run.forecasts.sum(axis=1), 1)


@pytest.mark.parametrize("name", ["mlpol-log", "aggregating-brier", "wsu-brier"])
def test_one_probability_stands_for_two_classes(name):
    rng = np.random.default_rng(0)
    p, y = rng.random((50, 3)), rng.integers(2, size=50)
    single = Aggregator(**SETUPS[name]).run(p, y)
    both = Aggregator(**SETUPS[name]).run(np.stack([1 - p, p], axis=2), y)
    assert_allclose(single.forecasts, both.forecasts[:, 1])
    if "brier" in name:
        assert single.loss == pytest.approx(np.mean((single.forecasts - y) ** 2))
        assert both.loss == pytest.approx(2 * single.loss)


@pytest.mark.parametrize("seed", range(5))
def test_auto_stays_near_mlpol_where_its_other_candidates_mislead(seed):
    """The errors flip sign and size just when a correction has been learnt."""
    rng = np.random.default_rng(seed)
    y = np.repeat(rng.standard_cauchy(100).clip(-3, 3), rng.integers(1, 5, 100))
    forecasts = y[:, None] * rng.uniform(0, 1, 5) + rng.normal(0, 3, (len(y), 5))
    auto, mlpol = (Aggregator(rule=it).run(forecasts, y) for it in ("auto", "mlpol"))
    assert np.sqrt(auto.loss) <= 1.02 * np.sqrt(mlpol.loss)
