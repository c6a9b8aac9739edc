"""On whole seasons of hubs: whether credit follows the score, and which truths are held."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from contests import load, load_season
from harness import print_table
from hosting import median
from scipy.stats import spearmanr

from parimutuel.core.arrays import answering
from parimutuel.evaluation.skill import pair_with, skill
from parimutuel.targets.screen.doubts import find_doubtful, measure_misses

OTHER_PANELS = ("retail_cv", "german_prices", "uk_supply", "electric_load_experts")


def follows_score(contest):
    """Among the entrants that answer half: their number, and credit's rank correlation."""
    answered = answering(contest.predictions).mean(axis=0)
    losses = contest.losses(contest.predictions)
    skills = skill(pair_with(losses, contest.losses(median(contest)))).skill
    is_ranked = answered >= 0.5
    for_each = contest.credit()[is_ranked] / answered[is_ranked]
    return is_ranked.sum(), spearmanr(for_each, skills[is_ranked]).statistic


def held(contest):
    """The real truths that are held; and the share of rounds in which one typed x100 is."""
    random = np.random.default_rng(0)
    n_real = 0
    are_caught = []
    for number in np.unique(contest.round):
        rows = contest.round == number
        predictions, y = contest.predictions[rows], contest.y[rows]
        n_real += find_doubtful(measure_misses(contest.target, predictions, y), y).sum()
        if (y > 0).any():
            row = random.choice(np.flatnonzero(y > 0))
            y[row] *= 100
            are_caught.append(find_doubtful(measure_misses(contest.target, predictions, y), y)[row])
    return n_real, np.mean(are_caught)


def report(title, contests):
    figures = {name: [*follows_score(own), len(own.y), *held(own)] for name, own in contests}
    _, correlations, n_truths, n_held, caught = np.transpose(list(figures.values()))
    figures["all"] = [
        "",
        correlations.mean(),
        int(n_truths.sum()),
        int(n_held.sum()),
        caught.mean(),
    ]
    rows = [
        [name, n_ranked, f"{correlation:.2f}", f"{n_real} of {n_all:,}", f"{share:.0%}"]
        for name, (n_ranked, correlation, n_all, n_real, share) in figures.items()
    ]
    print_table(title, ["", "Entrants", "Rank correlation", "Real truths held", "Typos held"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    warnings.filterwarnings("ignore", "All-NaN")
    paths = sorted((folder / "seasons").glob("*.parquet"))
    report("Seasons", ((path.stem, load_season(path)) for path in paths))
    report("Other panels", ((name, load(name, folder)) for name in OTHER_PANELS))
