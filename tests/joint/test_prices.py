"""A joint market's answers agree with each other, and with sums over every outcome."""

import itertools
import pickle
from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, rel_entr, softmax

from parimutuel import JointMarket, equilibrium
from parimutuel.market.joint import product_learning

NAMES = ["animal", "cat", "dog", "indoors"]
OUTCOMES = np.array(list(itertools.product([0, 1], repeat=4)))
PARENTS = {"cat": "animal", "dog": "animal"}


def labelled(n_rows=150, seed=0):
    """Cats are never dogs, which no agent knows. The second agent sees two labels only."""
    random = np.random.default_rng(seed)
    kind = random.choice(3, n_rows)
    Y = np.c_[kind > 0, kind == 1, kind == 2, random.random(n_rows) < 0.2 + 0.6 * (kind == 1)] * 1
    beliefs = expit(2 * Y[:, None] - 1 + 1.5 * random.normal(size=(n_rows, 3, 4)))
    beliefs[:, 1, :2] = beliefs[::5, 2] = np.nan
    return beliefs, pd.DataFrame(Y, columns=NAMES)


@pytest.fixture(scope="module", params=["product", "equilibrium"])
def market(request):
    return JointMarket(parents=PARENTS, method=request.param).fit(*labelled())


NEW = labelled(6, 1)[0]


def every_price(market, beliefs=NEW, outcomes=OUTCOMES, **options):
    asked = (np.tile(it, (6, 1)) for it in outcomes)
    return np.exp([market.log_price(beliefs, it, **options) for it in asked]).T


def test_all_answers_agree_with_the_prices_of_whole_outcomes(market):
    prices = every_price(market)
    assert_allclose(prices.sum(axis=1), 1)
    assert_array_equal(prices[0] == 0, (OUTCOMES[:, 1:3] > OUTCOMES[:, :1]).any(axis=1))
    assert (prices[:, -1] > 0).all()  # Both a cat and a dog: unseen, but not ruled out.
    assert_allclose(market.predict_proba(NEW), prices @ OUTCOMES)
    assert_array_equal(market.predict(NEW), OUTCOMES[prices.argmax(axis=1)])
    event = OUTCOMES[:, 1] != OUTCOMES[:, 3]
    assert_allclose(market.price(NEW, lambda y: y.cat != y.indoors), prices @ event)
    assert_allclose(market.price(NEW, {"cat": {0, 1}, "dog": 1}), prices @ OUTCOMES[:, 2])
    drawn = market.sample(NEW, 4000, random_state=0) @ [8, 4, 2, 1]
    assert_allclose([np.bincount(it, minlength=16) / 4000 for it in drawn], prices, atol=0.03)
    assert (np.take_along_axis(prices, drawn, 1) > 0).all()


def test_conditional_prices(market):
    known = np.full((6, 4), np.nan)
    known[:3, 1], known[2:5, 3] = [0, 1, 1], [0, 0, 1]
    fits = ((known[:, None] == OUTCOMES) | np.isnan(known[:, None])).all(axis=2)
    prices = every_price(market) * fits
    assert_allclose(np.exp(market.log_price(NEW, known)), prices.sum(axis=1))
    prices /= prices.sum(axis=1, keepdims=True)
    assert_allclose(every_price(market, given=known), prices, atol=1e-12)
    assert_allclose(market.predict_proba(NEW, given=known), prices @ OUTCOMES, atol=1e-12)
    assert_array_equal(market.predict(NEW, given=known), OUTCOMES[prices.argmax(axis=1)])
    assert (market.sample(NEW, 50, given={"cat": 1})[:, :, :2] == 1).all()
    with pytest.raises(ValueError, match="row 0 has been ruled out"):
        market.predict(NEW, given={"cat": 1, "animal": 0})


def test_it_learns_what_no_agent_knows(market):
    beliefs, Y = labelled(300, 2)
    mean = np.nanmean(beliefs, axis=1)
    assert (
        market.log_price(beliefs, Y).mean()
        > np.log(np.where(Y, mean, 1 - mean)).sum(axis=1).mean() + 0.5
    )
    assert (market.importance(beliefs, Y) > 0).all()
    assert market.wealth_.sum() == pytest.approx(1)


def test_saving_pickling_and_dask(market, tmp_path):
    market.save(tmp_path / "market.json")
    for copy in (JointMarket.load(tmp_path / "market.json"), pickle.loads(pickle.dumps(market))):
        assert_allclose(every_price(copy), every_price(market), rtol=1e-12)
    lazy, Y = da.from_array(NEW, chunks=(4, 2, 3)), labelled(6, 1)[1]
    assert_allclose(market.predict_proba(lazy).compute(), market.predict_proba(NEW))
    assert_allclose(market.log_price(lazy, Y).compute(), market.log_price(NEW, Y))


def test_frames_are_matched_by_name():
    beliefs, Y = labelled()
    frames = {
        name: pd.DataFrame(beliefs[:, i], columns=NAMES).dropna(axis=1, how="all")
        for i, name in enumerate("abc")
    }
    expected = JointMarket().fit(beliefs, Y).predict_proba(beliefs)
    muddled = {name: pl.from_pandas(frames[name].iloc[:, ::-1]) for name in "cab"}
    found = JointMarket().fit(muddled, Y.iloc[:, ::-1]).predict_proba(frames)
    assert_allclose(found[:, ::-1], expected, atol=2e-3)


@pytest.mark.parametrize("method", ["product", "equilibrium"])
def test_variables_with_several_values(method):
    random = np.random.default_rng(0)
    size = random.integers(0, 3, 200)
    Y = pd.DataFrame(
        {"size": np.array(["l", "m", "s"])[size], "heavy": size + random.random(200) < 1.3}
    )
    tables = [
        softmax(np.eye(3)[size] + random.normal(size=(200, 3)), axis=1),
        np.full((200, 2), 0.5),
    ]
    named = pd.DataFrame(tables[0] ** 2 / (tables[0] ** 2).sum(axis=1, keepdims=True)).set_axis(
        ["size=l", "size=m", "size=s"], axis=1
    )
    market = JointMarket(method=method).fit({"lists": tables, "named": named}, Y)
    new = {"lists": [it[:6] for it in tables], "named": named[:6]}
    outcomes = np.array(list(itertools.product("lms", [False, True])), object)
    prices = every_price(market, new, outcomes).reshape(6, 3, 2)
    sizes, weights = market.predict_proba(new)
    assert_allclose(prices.sum(axis=2), sizes)
    assert_allclose(prices.sum(axis=1), weights)
    assert_array_equal(market.predict(new), outcomes[prices.reshape(6, -1).argmax(axis=1)])
    assert (market.predict_proba(new, given={"size": "l"})[1][:, 1] > 0.8).all()


@given(st.integers(0, 1000), st.integers(2, 5), st.integers(1, 4))
def test_one_variable_gives_the_ordinary_equilibrium(seed, n_classes, n_agents):
    random = np.random.default_rng(seed)
    beliefs, tolerances = (
        random.dirichlet(np.full(n_classes, 2), (3, 1 + n_agents)),
        random.uniform(0.2, 5, n_agents),
    )
    market = JointMarket(
        variables={"y": "abcde"[:n_classes]}, learn="none", risk_tolerance=tolerances
    )
    (prices,) = market.predict_proba(beliefs[:, 1:], house=beliefs[:, 0])
    assert_allclose(prices, equilibrium(beliefs, eta=np.inf, risk_tolerance=[1, *tolerances]), 1e-7)


VIEWS = {
    "result": lambda y: np.sign(y.home - y.away),
    "over": lambda y: y.home + y.away > 1,
    "both": ["away", "home"],
}
GOALS = {"home": range(3), "away": range(2)}


@pytest.mark.parametrize("seed", range(4))
def test_partial_views_clear_where_the_agents_divergences_are_least(seed):
    """An equilibrium of exponential agents minimises KL(c, H) + Σ w KL(c on the view, P)."""
    random, (home, away) = np.random.default_rng(seed), np.indices((3, 2)).reshape(2, -1)
    cells = {
        "result": np.sign(home - away) + 1,
        "over": 1 * (home + away > 1),
        "both": 3 * away + home,
    }
    beliefs = {name: random.dirichlet(np.ones(it.max() + 1), 1) for name, it in cells.items()}
    house, weights = (
        random.dirichlet(np.ones(6)),
        dict(zip(cells, random.uniform(0.5, 8, 3), strict=True)),
    )

    def divergence(scores):
        c = softmax(scores)
        parts = (
            weights[it] * rel_entr(np.bincount(cells[it], c), beliefs[it][0]).sum() for it in cells
        )
        return rel_entr(c, house).sum() + sum(parts)

    expected = softmax(minimize(divergence, np.zeros(6), tol=1e-10).x)
    market = JointMarket(variables=GOALS, views=VIEWS, learn="none", risk_tolerance=weights)
    prices = [
        market.price(beliefs, {"home": h, "away": a}, house=house.reshape(3, 2))[0]
        for h, a in zip(home, away, strict=True)
    ]
    assert_allclose(prices, expected, atol=1e-5)


def test_a_specialist_moves_only_the_odds_within_its_classes(tmp_path):
    views = {"coarse": lambda y: y.pet == "fish", "fine": lambda y: y.pet.where(y.pet != "fish")}
    market = JointMarket(
        variables={"pet": ["cat", "dog", "fish"]}, views=views, learn="none", risk_tolerance=1000
    )
    beliefs = {
        "coarse": [0.2, 0.2],
        "fine": pd.DataFrame({"dog": [0.25, np.nan], "cat": [0.75, np.nan]}),
    }
    assert_allclose(market.predict_proba(beliefs)[0], [[0.6, 0.2, 0.2], [0.4, 0.4, 0.2]], atol=1e-3)
    market.possible = lambda y: y.pet != "dog"
    market.fit(beliefs, pd.Series(["cat", "fish"], name="pet")).save(tmp_path / "market.json")
    loaded = JointMarket.load(tmp_path / "market.json").fit(beliefs, ["cat", "fish"])
    assert_allclose(loaded.predict_proba(beliefs)[0], [[0.8, 0, 0.2]] * 2, atol=1e-3)


def slopes_by_differences(loss, point):
    steps = 1e-5 * np.eye(point.size).reshape(-1, *point.shape)
    return np.reshape([(loss(point + it) - loss(point - it)) / 2e-5 for it in steps], point.shape)


def test_the_products_slopes():
    beliefs, Y = labelled(40)
    fitted = JointMarket(parents=PARENTS).fit(beliefs, Y)._market
    own = np.array([fitted.seen.outcomes.tolist().index(it) for it in Y.to_numpy().tolist()])
    rows = product_learning.Rows(
        np.stack([1 - beliefs, beliefs], 3).transpose(1, 2, 3, 0),
        Y.to_numpy(),
        own,
        np.linspace(0.2, 2, 40),
    )
    for name, slope in product_learning.log_loss(fitted, rows, None)[1]._asdict().items():

        def loss(value, name=name):
            trial = replace(fitted, terms=fitted.terms._replace(**{name: value}))
            return product_learning.log_loss(trial, rows, None)[0]

        assert_allclose(
            slope,
            slopes_by_differences(loss, getattr(fitted.terms, name)),
            1e-4,
            1e-6,
            err_msg=name,
        )


def test_the_equilibriums_slopes():
    from parimutuel.market.joint.beliefs import Beliefs

    random = np.random.default_rng(0)
    views = {
        "result": VIEWS["result"],
        "over": VIEWS["over"],
        "part": lambda y: y.home.where(y.away == 1),
    }
    beliefs = {
        name: random.dirichlet(np.ones(n), 9) for name, n in zip(views, (3, 2, 3), strict=True)
    }
    beliefs["over"][::3] = np.nan
    fitted = JointMarket(variables=GOALS, views=views, learn="none")._ready(beliefs, None)._market
    bets = fitted._bets(Beliefs(beliefs, fitted.space, list(views), fitted.views).take(slice(9)))
    given = random.normal(size=(6, 9)), *bets, random.integers(0, 6, 9)
    point = random.normal(-0.5, 0.2, 10)
    expected = slopes_by_differences(lambda it: fitted._at(it).loss(*given, [], 1e-12)[0], point)
    assert_allclose(fitted._at(point).loss(*given, [], 1e-12)[1], expected, 1e-5, 1e-7)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 1, 3), (30, 2, 1), (30, 1, 70)])
def test_few_rows_certainties_and_labels_never_seen(shape):
    random = np.random.default_rng(0)
    beliefs, Y = random.integers(0, 2, shape) * 1.0, random.random((shape[0], shape[2])) < 0.1
    market = JointMarket().fit(beliefs, Y)
    assert np.isfinite(market.log_price(beliefs, ~Y)).all()
    assert np.isfinite(market.predict_proba(beliefs * np.nan)).all()


def spoil(array, place, value):
    array = np.array(array, float)
    array[place] = value
    return array


B, Y = labelled(20)


@pytest.mark.parametrize(
    ("options", "beliefs", "truth", "message"),
    [
        ({}, spoil(B, (3, 0, 2), 1.5), Y, "row 3, agent 0, variable 'dog'.*negative"),
        ({}, B[:, :, :3], Y, "shape of 4 labels"),
        ({}, B[:5], Y, "Y has 20 rows, but the beliefs have 5"),
        ({}, B, spoil(Y, (4, 1), np.nan), "row 4 of Y has no value for 1"),
        ({}, {"a": Y.rename(columns={"cat": "cow"})}, Y, "the column 'cow'"),
        ({"parents": {"animal": "cat"}}, B, Y, "'animal' without its parent"),
        ({"parents": {"cat": "dog", "dog": "cat"}}, B, Y, "among its own parents"),
        ({"possible": lambda y: y.cat == 0}, B, Y, "has been ruled out"),
        (
            {"method": "equilibrium"},
            np.full((2, 1, 100), 0.5),
            np.eye(2, 100),
            r"about 10\^30 outcomes",
        ),
    ],
)
def test_bad_input_is_named(options, beliefs, truth, message):
    with pytest.raises(ValueError, match=message):
        JointMarket(**options).fit(beliefs, truth)
