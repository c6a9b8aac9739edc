"""Credit goes to knowing what others do not, and cannot be had by copying, noise or boasting."""

import numpy as np
import pandas as pd
import pytest
from entrants import KINDS, LEVELS, contest, with_noise
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import blend, credit, forecast, near_copies
from parimutuel.targets import wagers


def shares(kind, y, *entrants):
    found = credit(np.concatenate(entrants, axis=1), y, levels=LEVELS[kind])
    assert found.shares.sum() + found.house == pytest.approx(1)
    return found.shares


@pytest.mark.parametrize("kind", KINDS)
def test_copies_noise_and_overstatement_gain_nothing(kind):
    (x, y), random = contest(kind), np.random.default_rng(1)
    honest = shares(kind, y, x)
    assert 0.2 < honest[0] < 0.8
    for size in (0, 0.01, 0.3):
        copied = shares(kind, y, x, with_noise(kind, x[:, [0] * 5], size))
        assert copied[0] + copied[-5:].sum() == pytest.approx(honest[0], abs=0.02)
    assert shares(kind, y, x, random.permutation(x))[x.shape[1] :].sum() < 0.01
    own = x[:, :1]
    if kind == "classes":
        bolder = own**3 / (own**3).sum(axis=2, keepdims=True)
    else:
        bolder = 1.5 * own if kind == "number" else (own + 2 * own[:, :, 1:2]) / 3
    assert shares(kind, y, bolder, x[:, 1:])[0] == pytest.approx(honest[0], abs=0.005)


@pytest.mark.parametrize("kind", KINDS)
def test_the_order_of_entrants_does_not_matter(kind):
    x, y = contest(kind, 200)
    x = x[:, [0, 0, 1, 2, 3, 4]]
    x[:50, 3] = np.nan
    assert_array_equal(shares(kind, y, x[:, ::-1])[::-1], shares(kind, y, x))


def test_wealth_is_where_the_papers_batch_update_comes_to_rest(monkeypatch):
    x, y = contest("classes", 3000)
    monkeypatch.setattr(
        wagers, "recalibrate_classes", lambda p, y, _: p[np.arange(len(y)), y, None]
    )
    house = np.broadcast_to(np.bincount(y) / len(y), x[:, :1].shape)
    given, wealth = np.hstack([x, house])[np.arange(len(y)), :, y], np.full(6, 1 / 6)
    for _ in range(2000):
        wealth *= (given / (given @ wealth)[:, None]).mean(axis=0)
    assert_allclose(np.append(*credit(x, y)), wealth, atol=0.01)


def test_numbers_share_as_least_squares_would():
    parts = np.random.default_rng(0).normal(size=(5000, 3)) * [1, 1.2, 1.5]
    # Minimising Σ (1 - w)² v over the simplex makes 1 - w proportional to 1 / v.
    precision = 1 / parts.var(axis=0)
    expected = 1 - 2 * precision / precision.sum()
    assert_allclose(credit(parts, parts.sum(axis=1)).shares, expected, atol=0.03)


def test_credit_is_earned_only_on_rows_answered():
    x, y = contest("number")
    oracle = np.where(np.arange(len(y)) < len(y) / 10, y, np.nan)
    found = credit(np.c_[x, oracle, np.nan * y], y).shares
    assert_allclose(found[-2:], [0.1, 0], atol=0.005)


def test_rows_with_no_truth_or_no_answer_are_left_out():
    x, y = contest("number")
    more = np.vstack([x, x, np.nan * x]), np.r_[y, np.nan * y, y]
    assert_array_equal(credit(*more).shares, credit(x, y).shares)


def test_one_wild_truth_does_not_decide_everything():
    x, y = contest("number")
    assert_allclose(credit(x, np.r_[1e200, y[1:]]).shares, credit(x, y).shares, atol=0.02)


def test_blend_and_forecast_show_credit():
    x, y = contest("number", 200)
    expected = dict(zip("abcde", credit(x, y).shares, strict=True))
    table = pd.DataFrame(x, columns=list(expected)).assign(y=y, id=range(200))
    models = {name: table[["id", name]] for name in expected}
    blended = blend(models, table, target="y", id="id", loss="square")
    assert blended.summary["credit"]["shares"] == pytest.approx(expected, abs=0.02)
    for result in (blended, forecast(table, target="y", time="id")):
        shares = result.summary["credit"]["shares"]
        assert max(shares, key=shares.get) == "a"
        assert "Credit" in repr(result)
        assert f"{shares['a']:.3f}" in repr(result)


@pytest.mark.parametrize("n_rows", [0, 5, 500])
def test_the_house_has_what_nobody_earns(n_rows):
    random = np.random.default_rng(0)
    assert credit(random.normal(size=(n_rows, 4)), random.normal(size=n_rows)).house == 1


@pytest.mark.parametrize("kind", KINDS)
def test_near_copies_are_paired_even_as_a_majority(kind):
    x, _ = contest(kind)
    assert near_copies(x) == []
    crowd = np.concatenate([x, with_noise(kind, x[:, [2] * 9], 0.01)], axis=1)
    family = [2, *range(5, 14)]
    assert near_copies(crowd) == [(i, j) for i in family for j in family if i < j]


def test_absurd_entrants_do_not_make_the_others_look_alike():
    x, _ = contest("number")
    assert near_copies(np.c_[x, 1000 * x[:, :2], 1e12 + 0 * x[:, 0]]) == []


@pytest.mark.parametrize(
    ("predictions", "truth", "levels", "message"),
    [
        ([1, 2], [1, 2], None, r"shape \(rows, entrants\)"),
        ([[1, 2]], [1, 2], None, "there are 1 rows"),
        ([[1, np.inf]], [1], None, "row 0, entrant 1: a value is infinite"),
        ([[[0.5, 0.9]]], [1], None, "row 0, entrant 0: the probabilities sum to 1.4"),
        ([[[0.5, 0.5]]], [2], None, "the truth 2 is no class's position"),
        ([[[1, 2]]], [1], [0.5], "1 levels, but 2 quantiles"),
        ([[[1, 2]]], [1], [0.9, 0.1], "levels must rise"),
        ([[[1, np.nan]]], [1], [0.1, 0.9], "give every value, or none"),
    ],
)
def test_faults_are_named(predictions, truth, levels, message):
    with pytest.raises(ValueError, match=message):
        credit(predictions, truth, levels=levels)


def test_poor_rivals_do_not_share_a_stars_credit_by_looking_like_its_copies():
    random = np.random.default_rng(0)
    y = random.normal(50, 10, 300)
    x = y[:, None] + random.normal(0, [0.4, 2, 2.5, 3, 3, 3.5], (300, 6))
    assert credit(x, y).shares[0] > 0.8
