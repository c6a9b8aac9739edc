"""`JointMarket` against its rivals: python benchmarks/joint.py DATA [TABLE]..."""

import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import gmean, poisson
from sklearn.linear_model import LogisticRegression

from parimutuel import JointMarket, Market

SETS = ["emotions", "enron", "yeast", "medical"]
GOALS = np.arange(7)  # The last stands for six or more.


def label_loss(p, Y):
    return -np.log(np.maximum(np.where(Y, p, 1 - p), 1e-15)).sum(axis=1).mean()


def market_for_each_label(beliefs, Y, test):
    def both(p):
        return np.stack([1 - p, p], axis=2)

    markets = (
        Market(classes=[0, 1]).fit(both(beliefs[:, :, j]), Y[:, j]) for j in range(Y.shape[1])
    )
    return np.array([it.predict_proba(both(test[:, :, j]))[:, 1] for j, it in enumerate(markets)]).T


def stacked_chain(beliefs, Y, test, Y_test):
    """Each label's probability given the true labels before it, so that their product is joint."""

    def features(p, known, j):
        return np.c_[logit(0.98 * p[:, :, j] + 0.01), 2 * known[:, :j], 2 * p.mean(axis=1)]

    columns = []
    for j, y in enumerate(Y.T):
        if y.min() == y.max():
            columns.append(np.full(len(test), (y.sum() + 0.5) / (len(y) + 1)))
        else:
            model = LogisticRegression(C=0.3, max_iter=1000).fit(features(beliefs, Y, j), y)
            columns.append(model.predict_proba(features(test, Y_test, j))[:, 1])
    return np.array(columns).T


def labels(data):
    rows = {}
    for name in SETS:
        arrays = np.load(data / f"joint/{name}.npz")
        beliefs, test = (arrays[it].astype(float) for it in ("held_out", "test"))
        Y, Y_test = (arrays[it].astype(int) for it in ("y_held_out", "y_test"))
        apart, joint = market_for_each_label(beliefs, Y, test), JointMarket().fit(beliefs, Y)
        rows[name] = {
            "mean": label_loss(test.mean(axis=1), Y_test),
            "a Market each": label_loss(apart, Y_test),
            "stacked chain": label_loss(stacked_chain(beliefs, Y, test, Y_test), Y_test),
            "JointMarket": -joint.log_price(test, Y_test).mean(),
            "its marginals": label_loss(joint.predict_proba(test), Y_test),
            "exact match, each": ((apart > 0.5) == Y_test).all(axis=1).mean(),
            "exact match, joint": (joint.predict(test) == Y_test).all(axis=1).mean(),
        }
        if Y.shape[1] < 10:
            exact = JointMarket(method="equilibrium").fit(beliefs, Y)
            print(f"{name}, as an equilibrium: {-exact.log_price(test, Y_test).mean():.3f}")
    table = pd.DataFrame(rows).T
    print(table.round(3).to_string())
    for ours, rival in [
        ("JointMarket", "a Market each"),
        ("JointMarket", "stacked chain"),
        ("its marginals", "a Market each"),
    ]:
        print(f"{ours} / {rival}: {gmean(table[ours] / table[rival]):.3f}")


def forms(data):
    """The two methods, within the held-out rows, on a set's commonest labels."""
    for name, n_labels, n_folds in [("emotions", 6, 3), ("enron", 4, 3), ("enron", 7, 1)]:
        arrays = np.load(data / f"joint/{name}.npz")
        kept = np.argsort(-arrays["y_held_out"].mean(axis=0))[:n_labels]
        beliefs, Y = arrays["held_out"][:, :, kept], arrays["y_held_out"][:, kept]
        folds = [np.random.default_rng(0).permutation(len(Y)) % 3 == k for k in range(n_folds)]
        for method in ("product", "equilibrium"):
            markets = [(JointMarket(method=method).fit(beliefs[~it], Y[~it]), it) for it in folds]
            loss = -np.mean([market.log_price(beliefs[it], Y[it]).mean() for market, it in markets])
            print(f"{name}, {n_labels} labels, {method}: {loss:.3f}")


def poisson_scores(rates):
    """Shape (matches, home goals, away goals)."""
    each = poisson.pmf(GOALS, rates[:, :, None])
    each[:, :, -1] = poisson.sf(GOALS[-2], rates)
    return each[:, 0, :, None] * each[:, 1, None]


def matched_poissons(result, total):
    """Two rates a match, by least squares on the five probabilities that the odds imply."""
    margin, goals = GOALS[:, None] - GOALS, GOALS[:, None] + GOALS
    events = np.array([margin > 0, margin == 0, margin < 0, goals < 2.5, goals > 2.5])
    implied = np.c_[result, total]

    def misfit(log_rates):
        return np.tensordot(poisson_scores(np.exp(log_rates)), events, [(1, 2), (1, 2)]) - implied

    log_rates = np.zeros((len(implied), 2))
    for _ in range(10):  # Gauss-Newton, for all matches at once.
        now = misfit(log_rates)
        slopes = np.stack([(misfit(log_rates + 1e-6 * it) - now) / 1e-6 for it in np.eye(2)], 2)
        log_rates -= (np.linalg.pinv(slopes) @ now[:, :, None])[:, :, 0].clip(-0.5, 0.5)
    return poisson_scores(np.exp(log_rates))


def football(data):
    matches = pd.read_csv(data / "joint/football_scores.csv.gz")
    Y, n = matches[["home_goals", "away_goals"]].clip(upper=6), 2 * len(matches) // 3

    def implied(*outcomes):
        odds = matches[[f"odds_{it}" for it in outcomes]].to_numpy()
        return 1 / odds / (1 / odds).sum(axis=1, keepdims=True)

    beliefs = {"result": implied("H", "D", "A"), "total": implied("under", "over")}
    views = {
        "result": lambda y: np.sign(y.away_goals - y.home_goals),
        "total": lambda y: y.home_goals + y.away_goals > 2.5,
    }
    house = matched_poissons(*beliefs.values())
    print(f"two Poissons: {-np.log(house[np.arange(len(Y)), *Y.to_numpy().T])[n:].mean():.4f}")
    for names, own in [(["result"], None), (list(views), None), (list(views), house)]:
        (early, early_house), (late, late_house) = (
            ({it: beliefs[it][rows] for it in names}, None if own is None else own[rows])
            for rows in (slice(n), slice(n, None))
        )
        market = JointMarket(
            variables=dict.fromkeys(Y, GOALS), views={it: views[it] for it in names}
        )
        loss = -market.fit(early, Y[:n], house=early_house).log_price(late, Y[n:], house=late_house)
        print(f"{names}, house of {'counts' if own is None else 'Poissons'}: {loss.mean():.4f}")


def made_up(n_rows, n_labels, n_agents=10):
    """Labels that come in topics. The beliefs are single precision, and made a block at a time."""
    random = np.random.default_rng(0)
    topics = random.random((50, n_labels)) < 3 / n_labels
    beliefs, Y = (
        np.empty((n_rows, n_agents, n_labels), np.float32),
        np.empty((n_rows, n_labels), bool),
    )
    for start in range(0, n_rows, 1000):
        y = topics[random.integers(0, 50, 1000)] ^ (
            random.random((1000, n_labels)) < 0.5 / n_labels
        )
        noise = random.standard_normal((1000, n_agents, n_labels), np.float32)
        shared = 3 * y - 3 + random.standard_normal(y.shape, np.float32)
        beliefs[start : start + 1000], Y[start : start + 1000] = expit(shared[:, None] + noise), y
    return beliefs, Y


def sizes(_):
    for n_rows, n_labels in [(100_000, 100), (1_000_000, 100), (100_000, 1000)]:
        beliefs, Y = made_up(n_rows, n_labels)
        tracemalloc.start()
        start = time.process_time()
        market = JointMarket(n_jobs=1).fit(beliefs, Y)
        fitted, fit_peak = time.process_time(), tracemalloc.get_traced_memory()[1]
        tracemalloc.reset_peak()
        market.predict_proba(beliefs)
        print(
            f"{n_rows:,} × 10 × {n_labels:,} ({beliefs.nbytes / 1e6:,.0f} MB): "
            f"fit {fitted - start:.0f} s, {fit_peak / 1e6:,.0f} MB; marginals "
            f"{time.process_time() - fitted:.0f} s, "
            f"{tracemalloc.get_traced_memory()[1] / 1e6:,.0f} MB",
            flush=True,
        )
        tracemalloc.stop()
        del beliefs


if __name__ == "__main__":
    tables = {it.__name__: it for it in (labels, forms, football, sizes)}
    for name in sys.argv[2:] or tables:
        tables[name](Path(sys.argv[1]))
