"""Regret is at most the reported bound, which is at most the published one, whatever happens."""

import numpy as np
import pytest
from experts.tables import ONE_WORKER, SETUPS, at_most, each_setup, loss_of, make_table
from numpy import log, sqrt
from scipy.special import logsumexp

from parimutuel import Aggregator, oracle

pytestmark = ONE_WORKER

N, T = 5, 200
OPPONENTS = {
    "random": lambda rng, t, w: rng.random(N),
    "punishes the leader": lambda rng, t, w: 1.0 * (w == w.max()) * rng.uniform(0.9, 1, N),
    "spares the last": lambda rng, t, w: 1.0 * (np.arange(N) != w.argmin()),
    "hides a good expert": lambda rng, t, w: np.append(0.3, w[1:] >= np.median(w[1:])),
    "changes the leader": lambda rng, t, w: 1.0 * (np.arange(N) != (t > T / 3)),
}
each_opponent = pytest.mark.parametrize("opponent", OPPONENTS)
with_sleepers = pytest.mark.parametrize("asleep", [0, 0.3])


def duel(options, opponent, asleep=0.0, *, jumps=False):
    """The weights and regrets of each round, the opponent choosing losses after seeing weights."""
    options = {"loss": "absolute", "gradient": False} | options
    aggregator, rng, table = Aggregator(**options), np.random.default_rng(0), []
    for t in range(T):
        losses = OPPONENTS[opponent](rng, t, aggregator.weights() if t else np.full(N, 1 / N))
        losses *= 1e12 ** (t // 40 % 3 - 1) if jumps else 1
        losses[(rng.random(N) < asleep) & (np.arange(N) != t % N)] = np.nan
        table.append(losses)
        aggregator.update(losses ** (0.5 if options["loss"] == "square" else 1), 0.0)
        assert at_most(aggregator.regret_, aggregator.bound_)
    table = np.array(table)
    advice = table ** (0.5 if options["loss"] == "square" else 1)
    p = Aggregator(**options).run(advice, np.zeros(T)).weights
    r = np.nan_to_num(np.nansum(p * table, axis=1, keepdims=True) - table)
    assert at_most(r.sum(axis=0), aggregator.bound_)
    return aggregator, p, r


def best_switching(r, switches):
    """The greatest regret against any sequence of experts with so many switches."""
    best = np.zeros((switches + 1, r.shape[1]))
    for row in r:
        best[1:] = np.maximum(best[1:], best[:-1].max(axis=1, keepdims=True))
        best += row
    return best.max()


@with_sleepers
@each_opponent
def test_hedge(opponent, asleep):
    anytime, _, r = duel({"rule": "hedge", "bounds": (0, 1)}, opponent, asleep)
    rates = 2 * sqrt(log(N) / np.arange(1, T + 1))
    assert anytime.bound_ == pytest.approx(log(N) / rates[-1] + rates @ np.ptp(r, axis=1) ** 2 / 8)
    assert at_most(anytime.bound_, sqrt(T * log(N)))
    tuned, _, _ = duel({"rule": "hedge", "learning_rate": sqrt(8 * log(N) / T)}, opponent, asleep)
    assert at_most(tuned.bound_, sqrt(T * log(N) / 2))


@pytest.mark.parametrize(("asleep", "jumps"), [(0, False), (0.3, False), (0.3, True)])
@each_opponent
class TestRulesThatNeedNoRange:
    def test_hedge(self, opponent, asleep, jumps):
        aggregator, _, r = duel({"rule": "hedge"}, opponent, asleep, jumps=jumps)
        assert at_most(aggregator.bound_, np.ptp(r, axis=1).sum() + np.ptp(r) * sqrt(T * log(N)))

    def test_adahedge(self, opponent, asleep, jumps):
        aggregator, p, r = duel({"rule": "adahedge"}, opponent, asleep, jumps=jumps)
        s = np.ptp(r, axis=1)
        assert at_most(aggregator.bound_, sqrt(log(N) * s @ s) + 2 * s.max())
        variance = (p * r**2).sum()  # Over those awake, which is no less than over all.
        assert at_most(
            aggregator.bound_, 2 * sqrt(variance * log(N)) + s.max() * (4 / 3 * log(N) + 2)
        )

    def test_fixed_share(self, opponent, asleep, jumps):
        aggregator, _, r = duel({"rule": "fixed-share"}, opponent, asleep, jumps=jumps)
        s, kappa = np.ptp(r, axis=1), log(N)
        gaps = aggregator.bound_ / (1 + (log(N * T) + log(T)) / kappa)
        assert at_most(gaps, sqrt(kappa * s @ s) / 2 + s.max())
        for m in (0, 1, 4):
            assert at_most(
                best_switching(r, m), gaps * (1 + ((m + 1) * log(N * T) + log(T)) / kappa)
            )

    def test_mlpol(self, opponent, asleep, jumps):
        aggregator, _, r = duel({"rule": "mlpol"}, opponent, asleep, jumps=jumps)
        sizes = np.abs(r).max(axis=1)
        growth = log(sizes.max() / sizes[sizes > 0][0])
        each = sqrt(N * (sizes.max() ** 2 + (r**2).sum(axis=0)))
        each *= 1 + growth + sqrt(np.log2(1 + T) + 3 * growth)
        assert at_most(r.sum(axis=0), each)
        assert 0.9 * each.max() <= aggregator.bound_ <= each.max() * (1 + 1e-9)

    def test_boa(self, opponent, asleep, jumps):
        aggregator, _, r = duel({"rule": "boa"}, opponent, asleep, jumps=jumps)
        r = r[np.abs(r).any(axis=1).argmax() :]
        largest = np.maximum.accumulate(np.abs(r).max(axis=1))
        v = np.linalg.norm(r[1:] * (largest[:-1] / largest[1:])[:, None], axis=0)
        tau = np.maximum(2 * largest[-1], v / sqrt(log(N)))
        potential = 1 + log(tau / (2 * largest[0])).mean()
        each = largest[-1] + 2 * sqrt(log(N) + 0.25) * v + tau * (log(N) + log(potential))
        assert at_most(r.sum(axis=0), each)
        assert aggregator.bound_ == pytest.approx(each.max())

    def test_regret_matching(self, opponent, asleep, jumps):
        aggregator, _, r = duel({"rule": "regret-matching"}, opponent, asleep, jumps=jumps)
        assert aggregator.bound_ == pytest.approx(np.linalg.norm(r))


@pytest.mark.parametrize("tax", [0.02, None])
@with_sleepers
@each_opponent
def test_fixed_share_at_a_fixed_rate_tracks_the_best_sequence(opponent, asleep, tax):
    aggregator, _, r = duel(
        {"rule": "fixed-share", "learning_rate": 0.7, "tax": tax}, opponent, asleep
    )
    for m in (4, 1, 0):
        cost = (
            log(N) + m * log(N / tax) - (T - 1 - m) * log(1 - tax) if tax else (m + 1) * log(N * T)
        )
        bound = cost / 0.7 + 0.7 * (np.ptp(r, axis=1) ** 2).sum() / 8
        assert at_most(best_switching(r, m), bound)
    assert at_most(aggregator.bound_, bound)


@each_opponent
def test_the_weighted_score_update(opponent):
    options = {"rule": "wsu", "loss": "square", "gradient": None}
    tuned, _, r = duel(options | {"learning_rate": (rate := sqrt(log(N) / T))}, opponent)
    each = log(N) / rate + rate * (r**2).sum(axis=0)
    assert at_most(r.sum(axis=0), each)
    assert tuned.bound_ == pytest.approx(each.max())
    assert at_most(tuned.bound_, 2 * sqrt(T * log(N)))

    anytime, _, r = duel(options, opponent)
    t = np.arange(1, T + 1)
    rates = np.minimum(0.5, sqrt(log(N * t) / t))
    each = log(N * T**2) / rates[-1] + rates @ r**2
    assert at_most(r.sum(axis=0), each)
    assert anytime.bound_ == pytest.approx(each.max())


def test_the_weighted_score_update_catches_up_with_a_new_leader():
    forecasts = np.repeat([[0.0, 1.0], [1.0, 0.0]], [33_333, 66_667], axis=0)
    run = Aggregator(rule="wsu").run(forecasts, np.zeros(100_000))
    assert run.regret <= run.bound < 5000


@with_sleepers
@each_setup
def test_every_rule_keeps_its_bound_when_truth_is_the_worst_for_its_forecast(options, asleep):
    loss, aggregator, regrets = options.get("loss", "square"), Aggregator(**options), 0
    for advice in make_table(1, loss, n_rounds=150, asleep=asleep / 2)[0]:
        forecast = np.asarray(aggregator.predict(advice))
        seen = np.nanmean(advice) if options.get("randomized") else forecast
        y = max(
            [0.0, 1.0, 2.0] if loss in ("log", "brier") else [0.0, 1.0],
            key=lambda it, x=seen: loss_of(loss, x, it),
        )
        aggregator.update(advice, y)
        regrets += np.nan_to_num(loss_of(loss, forecast, y) - loss_of(loss, advice, y))
        assert aggregator.bound_ is None or at_most(aggregator.regret_, aggregator.bound_)
    assert aggregator.regret_ == pytest.approx(regrets.max())
    needs_all = options.get("rule", "auto") in ("auto", "ridge")
    assert (aggregator.bound_ is None) == bool(asleep and needs_all)
    assert ("No bound" in aggregator.guarantee_) == (aggregator.bound_ is None)


@pytest.mark.parametrize("loss", ["square", "absolute", "percentage"])
@pytest.mark.parametrize("rule", ["mlpol", "boa", "adahedge", "hedge", "regret-matching"])
def test_the_gradient_trick_competes_with_the_best_blend(rule, loss):
    rng = np.random.default_rng(0)
    y = rng.uniform(3, 4, 3000)
    forecasts = rng.normal(y[:, None] + [-1, 2, 3], 0.05)
    best = oracle(forecasts, y, loss=loss).loss
    run, without = (
        Aggregator(rule=rule, loss=loss, gradient=it).run(forecasts, y) for it in (True, False)
    )
    assert at_most(3000 * (run.loss - best), run.bound)
    assert run.loss < 0.2 * without.loss


def test_the_gradient_trick_on_probabilities_and_quantiles():
    for name in ("mlpol-log", "mlpol-pinball"):
        options = SETUPS[name]
        forecasts, y = make_table(2, **options, n_rounds=1000)
        run = Aggregator(**options).run(forecasts, y)
        best = oracle(forecasts, y, loss=options["loss"], quantiles=options.get("quantiles"))
        assert at_most(1000 * (run.loss - best.loss), run.bound)
        assert (
            run.loss
            < oracle(
                forecasts,
                y,
                loss=options["loss"],
                quantiles=options.get("quantiles"),
                kind="expert",
            ).loss
        )


@with_sleepers
@pytest.mark.parametrize(("loss", "rate"), [("square", 2 / 25), ("log", 1), ("brier", 1)])
def test_the_aggregating_algorithm_never_loses_more_than_the_mix_loss(loss, rate, asleep):
    rng = np.random.default_rng(0)
    if loss == "square":
        forecasts, y = rng.beta(0.3, 0.3, (T, N)) * 5 - 2, rng.choice([-2, 3], T)
        outcomes, bounds = np.linspace(-2, 3, 41), (-2, 3)
    else:
        forecasts, y = rng.dirichlet([0.4] * 4, (T, N)) * 0.999 + 0.00025, rng.integers(4, size=T)
        outcomes, bounds = range(4), None
    forecasts[:, 1:][rng.random((T, N - 1)) < asleep] = np.nan
    run = Aggregator(rule="aggregating", loss=loss, bounds=bounds).run(forecasts, y)
    for outcome in outcomes:
        losses = np.nan_to_num(loss_of(loss, forecasts, outcome))
        mix_loss = -logsumexp(-rate * losses, b=run.weights, axis=1) / rate
        assert at_most(loss_of(loss, run.forecasts, outcome), mix_loss)
    assert run.regret <= run.bound == pytest.approx(log(N) / rate)


def test_logarithmic_agents_who_stake_everything_have_the_regret_of_bayes():
    forecasts, y = make_table(3, "log", n_rounds=400)
    options = {"rule": "market", "loss": "log", "stake": 1, "tax": 0, "smoothing": 1e-12}
    run = Aggregator(**options).run(forecasts[:200], y[:200])
    assert run.bound == pytest.approx(log(4))
    assert 0.99 * run.bound < run.regret <= run.bound
    assert "logarithmic" in Aggregator(**options, eta=2).run(forecasts, y).guarantee


def test_randomized_hedge_keeps_its_bound_on_most_draws():
    losses = np.random.default_rng(0).random((T, 2)) < [0.3, 0.7]
    options = {"rule": "hedge", "loss": "absolute", "bounds": (0, 1)}
    mean = Aggregator(**options).run(losses, np.zeros(T))
    runs = [
        Aggregator(**options, randomized=True, random_state=seed).run(losses, np.zeros(T))
        for seed in range(100)
    ]
    regrets = np.array([run.regret for run in runs])
    assert regrets.mean() == pytest.approx(mean.regret, abs=4 * regrets.std() / 10)
    assert mean.bound < runs[0].bound <= mean.bound + sqrt(T * log(20) / 2)
    assert (regrets <= runs[0].bound).mean() >= 0.95
    assert "probability 0.95" in runs[0].guarantee


def late_duel(aggregator, opponent, longest):
    """The regret, and how many rounds were open at each issue, under random delays."""
    rng, due, n_open, regret = np.random.default_rng(0), {}, [], 0
    for t in range(T):
        for key in [key for key, when in due.items() if when <= t]:
            aggregator.settle(key, 0.0)
            del due[key]
        losses = OPPONENTS[opponent](rng, t, aggregator.weights() if t else np.full(N, 1 / N))
        n_open.append(len(due))
        regret += aggregator.issue(losses, key=t) - losses
        due[t] = t + 1 + rng.integers(longest + 1)
    for key in due:
        aggregator.settle(key, 0.0)
    assert aggregator.regret_ == pytest.approx(regret.max())
    return regret.max(), n_open


@pytest.mark.parametrize("longest", [1, 8])
@each_opponent
class TestLateTruth:
    def test_one_hedge_pays_for_the_open_rounds(self, opponent, longest):
        aggregator = Aggregator(rule="hedge", loss="absolute", learning_rate=0.1)
        regret, n_open = late_duel(aggregator, opponent, longest)
        assert at_most(regret, log(N) / 0.1 + 0.1 * (T / 8 + sum(n_open) / 4))
        assert aggregator.bound_ is None
        assert "pool" in aggregator.guarantee_

    def test_a_pool_keeps_the_guarantee(self, opponent, longest):
        aggregator = Aggregator(rule="hedge", loss="absolute", bounds=(0, 1), pool=True)
        regret, n_open = late_duel(aggregator, opponent, longest)
        assert at_most(regret, aggregator.bound_)
        assert at_most(aggregator.bound_, sqrt((max(n_open) + 1) * T * log(N)))


@pytest.mark.parametrize("rule", ["mlpol", "boa", "adahedge", "fixed-share"])
def test_bounds_hold_over_a_long_run(rule):
    losses = np.random.default_rng(0).random((300_000, 3)) * [1, 1, 0.98]
    run = Aggregator(rule=rule, loss="absolute", gradient=False).run(losses, np.zeros(len(losses)))
    assert run.regret <= run.bound < 0.05 * len(losses)
    assert run.weights[-50_000:, 2].mean() > 0.9
