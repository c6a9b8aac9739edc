"""The objects that the releases saved: how each was made, and how it is used once loaded.

The recorded numbers depend on every line of a case, so add cases and change none.
"""

from collections.abc import Callable
from contextlib import chdir
from dataclasses import astuple
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from release.members import Centroids, Slope, is_not_a_rout, marginal_utility, quartic, winner

import parimutuel as pm

random = np.random.RandomState(0)  # Unlike `default_rng`, its stream is the same in every NumPy.
EARLY = slice(40)
LATE = slice(40, 48)
NAMES = ["a", "b", "c"]
CLASSES = np.array(["n/x", "n/y", "s"])
K = np.arange(48) % 3
X = random.normal(size=(48, 3)) + 2 * np.eye(3)[K]
LABELS = CLASSES[K]
AMOUNTS = X @ [1, 0.5, 0] + random.normal(size=48)
TRUTHS = random.uniform(0.3, 0.7, 48)
NUMBERS = TRUTHS[:, None] + random.uniform(-1, 1, (48, 3)) * [0.1, 0.2, 0.25]
BELIEFS = np.exp(random.normal(size=(48, 3, 3)) + np.eye(3)[K, None] * [[2], [1], [0]])
BELIEFS /= BELIEFS.sum(axis=2, keepdims=True)
LEVELS = [0.1, 0.5, 0.9]
TAGS = pd.DataFrame({"cat": K == 0, "pet": K < 2, "wild": X[:, 2] > 1}).astype(int)
GOALS = pd.DataFrame({"home": K, "away": np.where(X[:, 0] > 0.5, 1, K)})


class Case(NamedTuple):
    make: Callable[[], Any]
    use: Callable[[Any], list[Any]]  # Predicts, learns more, and predicts again.
    load: Callable[[Any], Any] | None = None  # If it is also saved as JSON.
    compiles_a_rule: bool = False


def numbers(case, subject):
    return np.concatenate([np.asarray(part, float).ravel() for part in case.use(subject)])


def by_name(table, rows):
    return {name: table[rows, i] for i, name in enumerate(NAMES)}


def rounds_for(aggregator):
    if aggregator.loss in ("log", "brier"):
        return BELIEFS, K
    spread = np.multiply.outer([0.1, 0.2, 0.3], [-1, 0, 1])
    return NUMBERS[..., None] + spread if aggregator.loss == "pinball" else NUMBERS, TRUTHS


def make_aggregator(cls, options):
    """Two series, with two rounds open, in one of which an expert sleeps."""
    aggregator = cls(**options)
    table, y = rounds_for(aggregator)
    aggregator.run(by_name(table, slice(20)), y[:20], series=["east", "west"] * 10)
    aggregator.issue(by_name(table, 20), key="first", series="east")
    aggregator.issue({"a": table[21, 0], "c": table[21, 2]}, key=("second", 2), series="east")
    return aggregator


def use_aggregator(aggregator):
    table, y = rounds_for(aggregator)
    seen = [aggregator.predict(by_name(table, 22), series="west"), aggregator.bound_ or -1]
    aggregator.settle(("second", 2), y[21])
    aggregator.settle("first", y[20])
    run = aggregator.run(by_name(table, LATE), y[LATE], series=["east", "north"] * 4)
    return [*seen, run.forecasts, run.regret, aggregator.weights("east")]


def aggregator(cls=pm.Aggregator, **options):
    own = {"loss": quartic} if options.get("loss") is quartic else {}
    make = partial(make_aggregator, cls, options)
    return Case(make, use_aggregator, partial(cls.load, **own), compiles_a_rule=True)


def player(rule):
    def play(player, rows):
        for losses in NUMBERS[rows]:
            player.update(losses[player.act()] if rule == "exp3" else losses)
        return player

    def make():
        return play(pm.Player(3, rule=rule, random_state=0), EARLY)

    def use(player):
        before = player.strategy
        play(player, LATE)
        return [before, player.strategy, player.average_strategy, player.bound_]

    return Case(make, use, compiles_a_rule=True)


def market(method="fit", features=None, **options):
    def given(rows):
        return {"features": None if features is None else features[rows]}

    def make():
        fit = getattr(pm.Market(**options), method)
        return fit(by_name(BELIEFS, EARLY), LABELS[EARLY], **given(EARLY))

    def use(market):
        beliefs = by_name(BELIEFS, LATE)
        before = market.predict_proba(beliefs, **given(LATE))
        market.partial_fit(beliefs, LABELS[LATE], **given(LATE))
        return [before, market.predict_proba(beliefs, **given(LATE)), market.wealth_]

    return Case(make, use, pm.Market.load)


def estimator(cls, *arguments, y=LABELS, by="fit", columns=None, **options):
    """`columns` holds the other arguments of fitting, with a value for each row."""

    def given(rows):
        return {name: column[rows] for name, column in (columns or {}).items()}

    def output(model):
        tasks = given(LATE) if cls is pm.MultiTaskPerceptron else {}
        names = [name for name in ("decision_function", "predict_proba") if hasattr(model, name)]
        values = getattr(model, [*names, "predict"][0])(X[LATE], **tasks)
        return values == "s" if values.dtype.kind in "UO" else values

    def make():
        return getattr(cls(*arguments, **options), by)(X[EARLY], y[EARLY], **given(EARLY))

    def use(model):
        before = output(model)
        after = output(model.partial_fit(X[LATE], y[LATE], **given(LATE)))
        return [before, after, getattr(model, "cumulative_loss_", 0)]

    return Case(make, use, compiles_a_rule=cls is pm.AggregatingRegressor)


def result(make, *names, compiles_a_rule=False):
    return Case(make, lambda made: [getattr(made, name) for name in names], None, compiles_a_rule)


def panel():
    """Series that share dates, with a wild forecast and a wild truth on each side of the save."""
    forecasts = 100 + 10 * NUMBERS
    forecasts[[30, 43], 1] = -999
    y = 100 + 10 * TRUTHS
    y[[38, 45]] = 1e6
    series = np.resize(["east", "west"], 48)

    def run(aggregator, rows):
        dates = np.arange(48)[rows] // 2
        return aggregator.run(by_name(forecasts, rows), y[rows], time=dates, series=series[rows])

    def make():
        aggregator = pm.Aggregator()
        run(aggregator, EARLY)
        return aggregator

    def use(aggregator):
        later = run(aggregator, LATE)
        return [later.forecasts, later.weights, later.wild_forecasts, later.wild_truths]

    return Case(make, use, pm.Aggregator.load, compiles_a_rule=True)


def joint(beliefs, Y, given, house=None, **options):
    """`beliefs` gives those for some rows."""

    def make():
        return pm.JointMarket(**options).fit(beliefs(EARLY), Y[EARLY], house=house)

    def use(market):
        late = beliefs(LATE)
        return [
            *market.predict_proba(late),
            market.predict(late) == Y[LATE].to_numpy(),
            market.log_price(late, Y[LATE]),
            market.price(late, given),
            *market.predict_proba(late, given=given),
            market.wealth_,
        ]

    return Case(make, use, pm.JointMarket.load)


def on_labels(rows):
    frames = by_name(BELIEFS, rows)
    frames = {name: pd.DataFrame(cells, columns=TAGS.columns) for name, cells in frames.items()}
    frames["c"] = frames["c"][["pet"]]
    return frames


def on_variables(rows):
    columns = [f"size={size}" for size in CLASSES]
    sizes = pd.DataFrame(BELIEFS[rows, 0], columns=columns)
    return {"a": sizes, "b": pd.DataFrame({"pet": BELIEFS[rows, 1, 0]})}


def on_views(rows):
    return {"winner": BELIEFS[rows, 0], "home": BELIEFS[rows, 1]}


def several_targets(Y):
    def use(model):
        return [*model.predict_proba(X[LATE]), model.predict(X[LATE]) == Y[LATE]]

    return Case(lambda: pm.MarketClassifier(CLASSIFIERS).fit(X[EARLY], Y[EARLY]), use)


def apply_saved_blend():
    """The only `Result` that pickles: the others hold the functions that draw their plots."""
    frames = {
        name: pd.DataFrame({"guess": cells}) for name, cells in by_name(NUMBERS, EARLY).items()
    }
    with TemporaryDirectory() as folder, chdir(folder):
        pm.blend(frames, pd.DataFrame({"y": TRUTHS[EARLY]}), target="y", metric="rmse").save(
            "b.json"
        )
        return pm.blend(load="b.json", test=frames)


def input_error():
    table = pd.DataFrame({"day": [1, 2], "a": ["1", "one"], "y": [1, 2]})
    try:
        pm.forecast(table, target="y", time="day")
    except pm.InputError as error:
        return error
    raise AssertionError("a word was taken for a forecast")


CLASSIFIERS = [("first", Centroids(0)), ("second", Centroids(1))]
REGRESSORS = [("first", Slope(0)), ("second", Slope(1))]
TASKS = {"tasks": np.arange(48) % 2}
RULES = "auto mlpol boa hedge adahedge fixed-share aggregating ridge wsu regret-matching"
TRADES = ("prices", "investments", "effective_beliefs", "payouts")
# Its encoder of features is made of scikit-learn's, so it loads under one version only.
TIED_TO_SCIKIT_LEARN = ["classifier-specialists"]

CASES = {
    **{f"rule-{rule}": aggregator(rule=rule) for rule in RULES.split()},
    "rule-market": aggregator(rule="market", loss="log"),
    "rule-randomized": aggregator(rule="hedge", randomized=True, random_state=0),
    "rule-auto-log": aggregator(loss="log"),
    "rule-auto-quantiles": aggregator(loss="pinball", quantiles=LEVELS),
    "rule-auto-pool": aggregator(pool=True),
    "rule-auto-own-loss": aggregator(loss=quartic),
    "rule-mlpol-quantiles": aggregator(rule="mlpol", loss="pinball", quantiles=LEVELS),
    "rule-mlpol-shared": aggregator(rule="mlpol", shared=True),
    "rule-auto-unused": Case(
        pm.Aggregator, lambda new: [new.run(NUMBERS, TRUTHS).forecasts], pm.Aggregator.load, True
    ),
    "rule-auto-absolute": aggregator(loss="absolute", bounds=(0, 1)),
    "rule-auto-percentage": aggregator(loss="percentage"),
    "rule-auto-brier": aggregator(loss="brier"),
    "rule-auto-shared": aggregator(shared=True),
    "rule-auto-panel": panel(),
    "rule-median": aggregator(rule="median"),
    "rule-weighted-median": aggregator(rule="weighted-median"),
    "wagering": aggregator(pm.WageringPool),
    **{f"player-{rule}": player(rule) for rule in ("hedge", "regret-matching", "exp3")},
    "market": market(),
    "market-features": market(features=pd.DataFrame(X, columns=["u", "v", "w"])),
    "market-online": market(learn="online", random_state=0),
    "market-stream": market("partial_fit"),
    "joint-labels": joint(on_labels, TAGS, {"cat": 0}),
    "joint-parents": joint(on_labels, TAGS, {"cat": 0}, parents={"cat": "pet"}),
    "joint-listed": joint(on_labels, TAGS, {"cat": 0}, method="equilibrium"),
    "joint-unlearned": joint(on_labels, TAGS, {"cat": 0}, learn="none", risk_tolerance=5),
    "joint-variables": joint(on_variables, TAGS[["pet"]].assign(size=LABELS), {"size": "s"}),
    "joint-views": joint(
        on_views,
        GOALS,
        {"home": 1},
        house=np.arange(1.0, 10).reshape(3, 3) / 45,
        variables={"home": range(3), "away": range(3)},
        views={"winner": winner, "home": ["home"]},
        possible=is_not_a_rout,
    ),
    "classifier-labels": several_targets(TAGS.to_numpy()),
    "classifier-targets": several_targets(GOALS.to_numpy()),
    "classifier": estimator(pm.MarketClassifier, CLASSIFIERS, specialists=False),
    "classifier-specialists": estimator(pm.MarketClassifier, CLASSIFIERS),
    "classifier-stream": estimator(pm.MarketClassifier, CLASSIFIERS, by="partial_fit"),
    "regressor": estimator(pm.AggregatingRegressor, REGRESSORS, y=AMOUNTS),
    "regressor-stream": estimator(pm.AggregatingRegressor, REGRESSORS, y=AMOUNTS, by="partial_fit"),
    "ridge": estimator(pm.OnlineRidge, y=AMOUNTS, discount=0.9),
    "ridge-kernel": estimator(pm.OnlineRidge, y=AMOUNTS, kernel="rbf", algorithm="vaw"),
    "gradient-classifier": estimator(pm.OnlineGradientClassifier),
    "gradient-regressor": estimator(pm.OnlineGradientRegressor, y=AMOUNTS),
    "ranker": estimator(pm.OnlineRanker, y=AMOUNTS, window=5),
    "p-norm": estimator(pm.PNormPerceptron, p=5),
    "multikernel": estimator(pm.MultiKernelPerceptron, ["linear", "rbf"], p=3),
    "multitask": estimator(pm.MultiTaskPerceptron, columns=TASKS),
    "multitask-graph": estimator(pm.MultiTaskPerceptron, columns=TASKS, graph=[(0, 1)]),
    "multitask-schatten": estimator(pm.MultiTaskPerceptron, columns=TASKS, p=4),
    "hierarchy": estimator(pm.HierarchicalClassifier),
    "hierarchy-perceptron": estimator(pm.HierarchicalClassifier, estimator="perceptron"),
    "hierarchy-members": estimator(pm.HierarchicalClassifier, estimator=Centroids(2)),
    "to-batch": estimator(pm.OnlineToBatch, pm.PNormPerceptron()),
    "to-batch-select": estimator(
        pm.OnlineToBatch, pm.OnlineRidge(), y=AMOUNTS, method="select", spacing=0.5
    ),
    "run": result(
        lambda: pm.Aggregator().run(NUMBERS[LATE], TRUTHS[LATE]),
        *("forecasts", "weights", "loss", "n_missing", "regret", "bound"),
        compiles_a_rule=True,
    ),
    "hindsight": result(lambda: pm.oracle(NUMBERS[LATE], TRUTHS[LATE]), "forecasts", "weights"),
    "trades": result(lambda: pm.trades(BELIEFS[0], eta=2), *TRADES),
    "explanation": result(
        lambda: pm.Market(learn="none", eta=2).explain(BELIEFS[0]), *TRADES, "stakes", "moves"
    ),
    "solution": Case(lambda: pm.solve_game([[0, 1], [2, -1]]), astuple),
    "guarantee": result(lambda: pm.OnlineRidge().fit(X, AMOUNTS).guarantee(), "loss", "bound"),
    "utility": Case(
        lambda: pm.Utility(marginal_utility),
        lambda utility: [pm.equilibrium(BELIEFS[:1], utility=utility)],
    ),
    "credit": result(lambda: pm.credit(NUMBERS, TRUTHS), "shares", "house"),
    "result": Case(apply_saved_blend, lambda done: [done.predictions, done.summary["rows"]]),
    "input-error": Case(input_error, lambda error: [error.line, error.column == "a"]),
}
