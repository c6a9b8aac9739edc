"""The screen takes slips, and leaves long tails, rare events and models that see further."""

import numpy as np
import pandas as pd
import pytest
from commands import read, run
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm

import parimutuel
from parimutuel.combining.undated import History
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.targets.screen import consensus

NUMBER = Number()


def plain(n_rows, n_models, seed, level=1000):
    random = np.random.default_rng(seed)
    signal = random.normal(level, 0.3 * level, n_rows)
    errors = random.normal(0, 0.02 * level, (n_rows, n_models + 1))
    return signal[:, None] + errors[:, 1:], signal + errors[:, 0]


def wild_among(new, held_out, y, target=NUMBER):
    """The cells of the new rows that are set aside."""
    return np.argwhere(History.of(target, held_out, y).screen.find(target, new)).tolist()


@settings(max_examples=30)
@given(
    n_models=st.integers(1, 6),
    value=st.sampled_from([-999, 99999, 1e12, -1e200]),
    row=st.integers(0, 199),
    seed=st.integers(0, 1000),
)
def test_one_slip_is_found_wherever_it_is(n_models, value, row, seed):
    held_out, y = plain(200, n_models, seed, level=100)
    new, _ = plain(200, n_models, seed + 1, level=100)
    spoiled = held_out.copy()
    spoiled[row, 0] = new[row, 0] = value
    assert wild_among(new, held_out, y) == [[row, 0]]
    assert np.argwhere(History.of(NUMBER, spoiled, y).wild.predictions).tolist() == [[row, 0]]
    y[row] = value
    wild = History.of(NUMBER, held_out, y).wild
    assert (np.flatnonzero(wild.truths).tolist(), wild.predictions.any()) == ([row], False)


@settings(max_examples=20)
@given(unit=st.floats(1e-6, 1e6), origin=st.floats(-1e3, 1e3), order=st.permutations(range(4)))
def test_neither_units_nor_the_order_of_models_matter(unit, origin, order):
    held_out, y = plain(100, 4, seed=0)
    new, _ = plain(100, 4, seed=1)
    new[7, 2] *= 10
    moved = [unit * (values + origin) for values in (new[:, order], held_out[:, order], y)]
    assert wild_among(*moved) == [[7, order.index(2)]]


def test_of_two_models_the_one_beyond_the_truths_is_blamed():
    new, _ = plain(100, 2, seed=1)
    new[5, 1] = -700
    assert wild_among(new, *plain(500, 2, seed=0)) == [[5, 1]]


@pytest.mark.parametrize("models", [[0, 1], [0, 1, 2]])
def test_a_code_is_no_majority(models):
    new, _ = plain(100, 3, seed=1, level=60)
    new[5, models] = -999
    assert wild_among(new, *plain(300, 3, seed=0, level=60)) == [[5, model] for model in models]


def test_one_quantile_among_many_is_seen():
    levels = np.arange(1, 24) / 24
    held_out, y = plain(300, 3, seed=0, level=60)
    held_out = held_out[..., None] + 2 * norm.ppf(levels)
    new = held_out.copy()
    new[7, 0, 0] = -150
    assert wild_among(new, held_out, y, Quantiles.at(levels)) == [[7, 0]]


@pytest.mark.parametrize(("n_rows", "n_slips"), [(9, 1), (500, 4)])
def test_several_slips_or_few_truths(n_rows, n_slips):
    held_out, y = plain(n_rows, 3, seed=0)
    y[:n_slips] *= 1000
    assert np.flatnonzero(History.of(NUMBER, held_out, y).wild.truths).tolist() == [*range(n_slips)]


@pytest.mark.parametrize("share_of_zeros", [0, 0.97])
def test_a_long_tail_of_truths_is_kept(share_of_zeros):
    random = np.random.default_rng(0)
    means = random.lognormal(0, 1, 3000)
    y = means * random.lognormal(0, 1.2, 3000) * (random.random(3000) >= share_of_zeros)
    held_out = (y.mean() * means / means.mean())[:, None] * random.lognormal(0, 0.2, (3000, 4))
    assert not History.of(NUMBER, held_out, y).wild.truths.any()


def test_a_model_that_extrapolates_is_kept_beside_trees_that_cannot():
    random = np.random.default_rng(0)

    def rows(low, high):
        x = random.uniform(low, high, 500)
        rest = random.uniform(0, 10, 500)
        trees = (3 * np.minimum(x, 10) + rest)[:, None] + random.normal(0, 0.4, (500, 3))
        return np.column_stack([3 * x + rest, trees]), 3 * x + rest + random.normal(size=500)

    assert wild_among(rows(10, 16)[0], *rows(0, 10)) == []


def test_two_models_bear_each_other_out_unless_they_say_the_very_same():
    new, _ = plain(100, 6, seed=1)
    new[3, :2] += [500, 560]
    new[8, :2] = new[8].max() + 500
    assert wild_among(new, *plain(300, 6, seed=0)) == [[8, 0], [8, 1]]


def test_a_model_that_foresaw_rare_events_may_foresee_many():
    random = np.random.default_rng(0)

    def rows(share):
        usual = random.normal(100, 20, 2000)
        events = 150 * (random.random(2000) < share)
        predictions = usual[:, None] + random.normal(0, 2, (2000, 4))
        predictions[:, 0] += events
        return predictions, usual + events + random.normal(0, 5, 2000)

    assert wild_among(rows(0.3)[0], *rows(0.005)) == []


@pytest.mark.parametrize("spoil", [np.flip, np.zeros_like, np.log, lambda values: 100 * values])
def test_a_table_that_has_gone_astray_is_set_aside_whole(spoil):
    new, _ = plain(300, 4, seed=1)
    new[:, 1] = spoil(np.abs(new[:, 1]))
    assert wild_among(new, *plain(300, 4, seed=0)) == [[row, 1] for row in range(300)]


@pytest.mark.parametrize("spoil", [np.flip, np.log])
def test_so_it_is_where_the_truths_are_noisy(spoil):
    held_out, y = plain(300, 3, seed=0)
    new, _ = plain(130, 3, seed=1)
    new[:, 1] = spoil(np.abs(new[:, 1]))
    y += np.random.default_rng(2).normal(0, 300, 300)
    assert wild_among(new, held_out, y) == [[row, 1] for row in range(130)]


def test_a_false_certainty_is_set_aside_but_a_habit_of_certainty_is_not():
    random = np.random.default_rng(0)
    logits = random.normal(0, 1, 400)
    y = 1.0 * (random.random(400) < expit(logits))
    chances = expit(logits[:, None] + random.normal(0, 0.3, (400, 4)))
    chances[:, 3] = chances[:, 3].round()
    held_out = np.stack([1 - chances, chances], axis=-1)
    new = held_out.copy()
    new[logits.argmax(), 0] = [1, 0]
    assert wild_among(new, held_out, y, Classes(["0", "1"])) == [[logits.argmax(), 0]]


def test_keep_wild_keeps_them():
    held_out, y = plain(200, 3, seed=0)
    held_out[3, 0] = y[9] = 99999
    history = History.of(NUMBER, held_out, y, keep_wild=True)
    assert np.array_equal(history.predictions[:], held_out)
    assert np.array_equal(history.y, y)


def test_a_code_is_found_where_honest_misses_are_as_large():
    random = np.random.default_rng(0)
    y = random.lognormal(8, 0.5, 300)
    held_out = y[:, None] * random.lognormal(0, 0.5, (300, 4))
    new = held_out.copy()
    new[205, 0] = -999
    assert wild_among(new, held_out, y) == [[205, 0]]
    table = pd.DataFrame(new, columns=list("abcd")).assign(day=range(300), y=y)
    notes = parimutuel.forecast(table, target="y", time="day").summary["notes"]
    assert any("row 206, column 'a'" in note for note in notes)


def test_an_expert_who_sees_a_change_is_followed_once_a_truth_bears_it_out():
    random = np.random.default_rng(0)
    has_changed = np.arange(600) >= 400
    table = pd.DataFrame(1e-5 * random.lognormal(0, 0.2, (600, 3)), columns=["keen", "a", "b"])
    table.loc[has_changed, "keen"] = 1 - 1e-5
    table = table.assign(day=range(600), y=1 * has_changed)
    result = parimutuel.forecast(table, target="y", time="day", loss="log")
    assert result.summary["set_aside"]["predictions"] == 1
    assert result.predictions.forecast[410:].min() > 0.5


def test_no_forecast_is_screened_by_a_later_truth():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(0.3, 0.7, (200, 3)), columns=["a", "b", "c"])
    table.loc[100:, "a"] = 0
    table = table.assign(day=range(200), y=random.integers(0, 2, 200))
    other = table.assign(y=np.where(table.day < 105, table.y, 0))
    first, second = (
        parimutuel.forecast(rows, target="y", time="day", loss="log").predictions.forecast
        for rows in (table, other)
    )
    assert first[:106].tolist() == second[:106].tolist()
    assert first[150] != second[150]


def test_regress_keeps_large_truths_that_the_features_explain(folder):
    random = np.random.default_rng(0)

    def rows(n_rows, n_large):
        size = np.append(random.uniform(40, 60, n_large), random.uniform(1, 3, n_rows - n_large))
        return pd.DataFrame({"size": size, "y": 100 * size + random.normal(0, 5, n_rows)})

    rows(150, 3).sample(frac=1, random_state=0).to_csv("train.csv", index=False)
    new = rows(100, 1)
    new[["size"]].to_csv("new.csv", index=False)
    told = run("regress train.csv --target y --test new.csv --out out.csv")
    assert "neither learned nor scored" not in told
    assert read("out.csv").y[0] == pytest.approx(new.y[0], rel=0.02)


@pytest.mark.parametrize("target", [NUMBER, Quantiles.at([0.1, 0.5, 0.9])])
def test_the_consensus_of_a_few_rows_at_a_time_is_that_of_all(target, monkeypatch):
    x, y = plain(100, 4, 0)
    x[::3, :2] = np.nan
    x[[3, 20, 99], [2, 1, 3]] = [1e6, -999, 1e200]
    x = target.certain(x)
    truths = target.certain(y)
    known = consensus.TruthRange(truths.mean(axis=0), 1000, truths.min(axis=0), truths.max(axis=0))
    whole = consensus.Consensus.of(target, x, known)
    monkeypatch.setattr(consensus, "_CACHED_NUMBERS", 30)
    for found, expected in zip(consensus.Consensus.of(target, x, known), whole, strict=True):
        np.testing.assert_array_equal(found, expected)
    assert np.argwhere(whole.is_void).tolist() == [[20, 1], [99, 3]]
