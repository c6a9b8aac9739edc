"""The hosted market on real predictions: what it publishes, what spoils it, and its credit."""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from contests import CHOSEN_ON, NAMES, load
from harness import print_table

from parimutuel.evaluation.skill import pair_with, skill


def ratio(contest, ours, theirs):
    """Of total losses, on the rows that both predict."""
    ours, theirs = contest.losses(ours), contest.losses(theirs)
    both = ~np.isnan(ours + theirs)
    return ours[both].sum() / theirs[both].sum()


def ranking(contest, rows=slice(None)):
    """The entrants that answer at least half of these rows, best first."""
    losses = contest.losses(contest.predictions)[rows]
    order = np.argsort(-skill(pair_with(losses, contest.losses(median(contest))[rows])).skill)
    return order[np.isnan(losses[:, order]).mean(axis=0) <= 0.5]


def median(contest):
    middle = np.nanmedian(contest.predictions, axis=1)
    return middle / middle.sum(axis=1, keepdims=True) if contest.kind == "classes" else middle


def noisy(contest, entrant, size, n_copies, random):
    """Copies, with noise of `size` times the usual difference between entrants."""
    x = contest.predictions
    copies = np.repeat(x[:, [entrant]], n_copies, axis=1)
    if contest.kind == "classes":
        copies = copies * np.exp(size * random.normal(size=copies.shape))
        return copies / copies.sum(axis=2, keepdims=True)
    noise = random.normal(size=copies.shape[:2]).reshape(len(x), n_copies, *[1] * (x.ndim - 2))
    spread = np.nanstd(x, axis=1, keepdims=True)
    return copies + size * noise * (spread.mean(axis=2, keepdims=True) if x.ndim == 3 else spread)


def overstated(contest, x, power):
    if contest.kind == "classes":
        return x**power / (x**power).sum(axis=-1, keepdims=True)
    if contest.kind == "number":
        return np.nanmean(x) + power**0.5 * (x - np.nanmean(x))
    middle = x[..., [len(contest.levels) // 2]]
    return middle + (x - middle) / power


def absurdities(contest, x):
    if contest.kind == "classes":
        sure = np.eye(x.shape[1])
        return [sure[(contest.y + 1) % len(sure)], sure[0 * contest.y]]
    return [0 * x + 1e12, 0 * x - 999, 1000 * x]


def published(contest):
    market, x = contest.play(), contest.predictions
    rivals = [np.nanmean(x, axis=1), median(contest), x[:, ranking(contest)[0]]]
    cells = [f"{ratio(contest, market, it):.3f}" for it in rivals]
    if contest.series is not None:
        return [*cells, ""]
    private = (contest.round >= 3).astype(int)
    fixed = replace(contest, round=private, known_after=private)
    winner = x[:, ranking(contest, private == 1)[0]]
    return [*cells, f"{ratio(contest, fixed.play(first=1), winner):.3f}"]


def spoiled(contest):
    """Over the last rounds, in which the best entrant so far turns absurd."""
    x, random = contest.predictions, np.random.default_rng(0)
    first = contest.round.max() + 1 - (3 if contest.round.max() < 100 else 15)
    if contest.levels is not None:  # The season's peak, and not its quiet end.
        contest = take(contest, contest.round < (contest.round.max() + 1) * 2 // 3)
        x, first = contest.predictions, contest.round.max() - 2
    late = contest.round >= first
    order = ranking(contest, ~late)
    best = next(i for i in order if np.isnan(x[late, i]).mean() < 0.5)

    def turned(answers, rows):
        changed = x.copy()
        changed[rows, best] = answers[rows]
        return contest.having(changed).play(first)

    def worst(rows):
        markets = [turned(it, rows) for it in absurdities(contest, x[:, best])]
        return max(markets, key=lambda it: np.nansum(contest.losses(it)))

    honest, absent = contest.play(first), turned(np.nan * x[:, best], late)
    always, sometimes = worst(late), worst(late & (random.random(len(x)) < 0.05))
    crowds = [noisy(contest, order[-1], size, 2 * x.shape[1], random) for size in (0, 0.05, 0.5)]
    markets = [(always, absent), (always, honest), (sometimes, honest)]
    markets += [(contest.having(x, it).play(first), honest) for it in crowds]
    blind = replace(contest, known_after=contest.known_after + 1000)
    markets += [(blind.having(x, crowds[1]).play(first), blind.play(first))]
    return [f"{ratio(contest, *pair) - 1:+.1%}" for pair in markets]


def take(contest, rows):
    names = ["predictions", "y", "round", "known_after"] + ["series"] * (contest.series is not None)
    return replace(contest, **{name: getattr(contest, name)[rows] for name in names})


def gamed(contest):
    """The most that any of three entrants gains: the richest two, and the poorest."""
    x, random = contest.predictions, np.random.default_rng(0)

    def shares(*entrants):
        return contest.having(*entrants).credit()

    honest, gains = shares(x), []
    for i in np.argsort(-honest)[[0, 1, -1]]:
        copied = [shares(x, noisy(contest, i, size, 5, random)) for size in (0, 0.05, 0.2, 0.5)]
        gains.append([it[i] + it[-5:].sum() - honest[i] for it in copied])
        bolder = [overstated(contest, x[:, [i]], power) for power in (1.5, 4)]
        gains[-1].append(max(shares(it, np.delete(x, i, 1))[0] for it in bolder) - honest[i])
    noise = [random.permutation(x[:, [i % x.shape[1]]]) for i in range(5)]
    return [f"{it:+.3f}" for it in np.max(gains, axis=0)] + [f"{shares(x, *noise)[-5:].sum():.3f}"]


TABLES = {
    "published": (published, ["Mean", "Median", "Best entrant", "Fixed test set: winner"]),
    "spoiled": (
        spoiled,
        [
            *("Absurd, over absent", "Absurd, over honest", "On 5% of rows"),
            *("Exact copies", "Noise 0.05", "Noise 0.5", "Noise 0.05, no history"),
        ],
    ),
    "gamed": (gamed, ["Exact copies", "Noise 0.05", "0.2", "0.5", "Overstated", "Five of noise"]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--tables", nargs="+", default=list(TABLES))
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Mean of empty|All-NaN|Degrees of freedom")
    contests = {name + "*" * (name in CHOSEN_ON): load(name, options.data) for name in options.sets}
    for title, (measure, header) in TABLES.items():
        if title in options.tables:
            rows = ([name, *measure(it)] for name, it in contests.items())
            print_table(title, ["", *header], rows)
