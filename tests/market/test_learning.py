"""What `learn="auto"` achieves on data whose best prediction is known."""

import numpy as np
import pytest
from markets import draw_labels, log_loss, noisy_agents
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from parimutuel import Market
from parimutuel.market.learning import fitting


def held_out_loss(beliefs, y, n_train, features=None, **options):
    seen, unseen = (None, None) if features is None else np.split(features, [n_train])
    market = Market(**options).fit(beliefs[:n_train], y[:n_train], features=seen)
    return log_loss(market.predict_proba(beliefs[n_train:], features=unseen), y[n_train:])


def regional_agents(n_rows):
    """Each agent is right on one side of the first feature, and as sure but wrong on the other."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(n_rows, 3))
    beliefs = softmax(rng.normal(0, 3, (n_rows, 2, 4)), axis=2)
    truth = beliefs[np.arange(n_rows), (features[:, 0] > 0).astype(int)]
    return beliefs, draw_labels(rng, truth), features, truth


@pytest.mark.parametrize("rule", ["mixture", "log pool"])
def test_it_reaches(rule):
    rng = np.random.default_rng(0)
    beliefs, weights = softmax(rng.normal(0, 3, (4000, 3, 4)), axis=2), np.array([0.5, 0.3, 0.2])
    rules = {"mixture": weights @ beliefs, "log pool": softmax(weights @ np.log(beliefs), axis=1)}
    truth = rules.pop(rule)
    predicted = Market().fit(beliefs, draw_labels(rng, truth)).predict_proba(beliefs)
    ours, other = (
        (truth * np.log(truth / it)).sum(1).mean() for it in (predicted, *rules.values())
    )
    assert ours < 0.01
    assert other > 0.1


def test_it_does_not_overfit_a_hundred_rows():
    """Twenty equal agents: their plain log pool is all but the truth, so learning can only lose."""
    ratios = []
    for seed in range(6):
        beliefs, y = noisy_agents(seed, 2100, noise=[1.0] * 20)
        pool = softmax(np.log(beliefs[100:]).mean(axis=1), axis=1)
        ratios.append(held_out_loss(beliefs, y, 100) / log_loss(pool, y[100:]))
    assert np.mean(ratios) < 1.06
    assert max(ratios) < 1.15


def test_it_learns_little_from_noise():
    losses = []
    for rng in map(np.random.default_rng, range(6)):
        beliefs, y = rng.dirichlet(np.ones(3), (2100, 10)), rng.integers(3, size=2100)
        losses.append(held_out_loss(beliefs, y, 100, rng.normal(size=(2100, 20))))
    assert np.mean(losses) < 1.06 * np.log(3)


@pytest.mark.parametrize("kind", ["useless", "duplicated", "overconfident", "certain"])
def test_bad_agents_do_not_drag_it_down(kind):
    beliefs, y = noisy_agents(1, 4000)
    weakest = beliefs[:, [2] * 10]
    extra = {
        "useless": np.random.default_rng(0).dirichlet([0.3] * 3, (4000, 10)),
        "duplicated": weakest,
        "overconfident": softmax(20 * np.log(noisy_agents(1, 4000, [3.0] * 10)[0]), axis=2),
        "certain": np.eye(3)[weakest.argmax(axis=2)],
    }[kind]
    crowded = np.concatenate([beliefs, extra], axis=1)
    assert held_out_loss(crowded, y, 1000) < 1.02 * held_out_loss(beliefs, y, 1000)


def test_it_calibrates_a_lone_overconfident_agent():
    beliefs, y = noisy_agents(2, 4000, noise=[0.0])
    sharpened = softmax(4 * np.log(beliefs), axis=2)
    assert held_out_loss(sharpened, y, 1000) < 1.02 * log_loss(beliefs[1000:, 0], y[1000:])


def test_it_learns_through_abstentions():
    beliefs, y = noisy_agents(3, 3000, noise=(0.3, 0.3, 3.0, 3.0))
    gappy = beliefs.copy()
    gappy[np.random.default_rng(0).random((3000, 4)) < 0.5] = np.nan
    market = Market().fit(gappy[:1500], y[:1500])
    assert market.n_skipped_ == np.isnan(gappy[:1500]).all(axis=(1, 2)).sum() > 0
    loss = log_loss(market.predict_proba(beliefs[1500:]), y[1500:])
    assert loss < 1.05 * log_loss(beliefs[1500:, :2].mean(axis=1), y[1500:])


def test_an_agent_never_heard_from_gets_no_wealth():
    beliefs, y = noisy_agents(4, 100)
    beliefs[:, 1] = np.nan
    assert Market().fit(beliefs, y).wealth_[1] == 0
    with pytest.raises(ValueError, match="no agent with wealth takes part"):
        Market().fit(beliefs[:, [1]], y)


@pytest.mark.parametrize("y", [[0], [0, 0, 0], [0, 1] * 20])
def test_few_rows_and_perfect_agents_give_finite_predictions(y):
    market = Market(classes=[0, 1]).fit(np.eye(2)[y][:, None].repeat(2, axis=1), y)
    predicted = market.predict_log_proba([[[1, 0], [1, 0]], [[1, 0], [0, 1]]])
    assert np.isfinite(predicted).all()
    assert predicted[0, 0] > np.log(0.9)


def test_the_scale_of_fractional_weights_does_not_matter():
    beliefs, y = noisy_agents(5, 100)
    weight = np.random.default_rng(0).random(100)
    small, large = (Market().fit(beliefs, y, weight * scale) for scale in (1e-9, 1e6))
    assert_allclose(small.predict_proba(beliefs), large.predict_proba(beliefs), rtol=1e-6)


def test_given_terms_stay_fixed():
    beliefs, y = noisy_agents(6, 200)
    market = Market(wealth=[1, 0, 3], eta=[1, 2, 3], smoothing=0.1).fit(beliefs, y)
    market.partial_fit(beliefs, y)
    assert_allclose(market.wealth_, [0.25, 0, 0.75])
    assert_array_equal(market.eta_, [1, 2, 3])
    assert_array_equal(market.smoothing_, 0.1)
    assert market.temperature_[2] > market.temperature_[0]


def test_specialists_find_their_regions():
    beliefs, y, features, truth = regional_agents(3000)
    features = features * [1e6, 1, 0] + [1e9, 0, 5]
    features[::7, 1] = np.nan
    gated = held_out_loss(beliefs, y, 1000, features)
    assert gated < 1.15 * log_loss(truth[1000:], y[1000:])
    assert gated < 0.75 * held_out_loss(beliefs, y, 1000, specialists=False)


def test_a_round_that_wrongly_shuts_the_gate_is_undone(monkeypatch):
    adapt = fitting._adapt_priors

    def misjudge(likelihood, spreads, *rest):
        return adapt(likelihood, spreads, *rest) | {"gate": 0.0 if spreads["gate"] else 2.0}

    monkeypatch.setattr(fitting, "_adapt_priors", misjudge)
    monkeypatch.setattr(fitting, "_MOST_ROUNDS", 3)
    beliefs, y, features, truth = regional_agents(3000)
    assert held_out_loss(beliefs, y, 1000, features) < 1.2 * log_loss(truth[1000:], y[1000:])


@pytest.mark.parametrize("samples", [{}, {100: 100}])
def test_masked_features_are_gaps(samples, monkeypatch):
    monkeypatch.setattr(fitting, "_SAMPLES", samples)
    beliefs, y, features, _ = regional_agents(200)
    masked = np.ma.masked_where(features > 1, features)
    found, expected = (
        Market().fit(beliefs, y, features=it).predict_proba(beliefs, features=it)
        for it in (masked, masked.filled(np.nan))
    )
    assert_array_equal(found, expected)


def test_useless_features_cost_little():
    beliefs, y = noisy_agents(7, 3000)
    features = np.random.default_rng(0).normal(size=(3000, 30))
    plain = held_out_loss(beliefs, y, 500, specialists=False)
    assert held_out_loss(beliefs, y, 500, features) < 1.01 * plain


def test_features_must_match_the_fit():
    beliefs, y, features, _ = regional_agents(50)
    market = Market().fit(beliefs, y, features=features)
    with pytest.raises(ValueError, match="fitted with 3 features, but is given none"):
        market.predict(beliefs)
    with pytest.raises(ValueError, match="features are for specialists"):
        Market(learn="batch").fit(beliefs, y, features=features)
    features[4, 1] = np.inf
    with pytest.raises(ValueError, match="row 4: feature 1 is infinite"):
        market.predict(beliefs, features=features)


def test_a_fit_that_starts_on_samples_ends_where_one_on_all_rows_does(monkeypatch):
    beliefs, y = noisy_agents(8, 9000)
    losses = []
    for samples in ({}, {300: 600, 2000: 4000}):
        monkeypatch.setattr(fitting, "_SAMPLES", samples)
        losses.append(log_loss(Market().fit(beliefs, y).predict_proba(beliefs), y))
    assert losses[1] == pytest.approx(losses[0], rel=5e-4)
