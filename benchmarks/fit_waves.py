"""Fit the constants of `auto`'s correction of quantiles, and score each hub with it left out.

The last line that is printed belongs in `experts/rules/auto/settings.py`.
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np
from forecast_sets import LEVELS, coverage, read_seasons, run, score
from harness import print_table
from scipy.optimize import minimize
from scipy.stats import gmean

from parimutuel.experts.rules.auto import settings
from parimutuel.experts.rules.auto.waves import Response

N_CONSTANTS = len(Response._fields)
N_STEPS = 2
NUDGE = 0.1
PENALTY = 0.005
COVERAGE = 0.935  # Asked of the 95% intervals. The least loss alone would leave them under 92%.


def forecast(season, constants):
    with mock.patch.object(settings, "RESPONSE", Response(*map(float, constants))):
        return run(season.rounds).forecasts


def weights_of(season):
    """For each task. They sum the median's loss to 1, and let no large series swamp the rest."""
    rounds = season.revised
    losses = pinball(np.nanmedian(rounds.forecasts, axis=1) - rounds.y[:, None]).sum(axis=1)
    sizes = np.bincount(rounds.series, losses) / np.bincount(rounds.series)
    weights = (sizes[rounds.series] + 1e-12) ** -0.5
    return weights / (weights @ losses)


def pinball(errors):
    return ((errors > 0) - np.array(LEVELS)) * errors


def linearise(season, constants):
    """The weighted errors at these constants, and their slopes in each."""
    weights = weights_of(season)[:, None]
    here = forecast(season, constants)
    nudged = [forecast(season, constants + NUDGE * unit) for unit in np.eye(N_CONSTANTS)]
    return weights * (here - season.revised.y[:, None]), weights * (nudged - here) / NUDGE


def step(seasons, constants):
    """To the best constants, if the forecasts were linear in them."""
    parts = [linearise(season, constants) for season in seasons]
    errors = np.concatenate([errors for errors, _ in parts]) / len(parts)
    slopes = np.concatenate([slopes for _, slopes in parts], axis=1) / len(parts)

    def objective(tried):
        moved = errors + np.tensordot(tried - constants, slopes, 1)
        gradient = np.tensordot(slopes, (moved > 0) - np.array(LEVELS), 2)
        return pinball(moved).sum() + PENALTY * tried @ tried, gradient + 2 * PENALTY * tried

    return minimize(objective, constants, jac=True, method="L-BFGS-B", tol=1e-6).x


def with_wide_tails(seasons, constants):
    """Moved along a line through two trials, to where the intervals cover as is asked."""
    wider = 0.2 * (np.array(Response._fields) == "tails")
    before, after = (
        np.mean([coverage(season.revised, forecast(season, tried)) for season in seasons])
        for tried in (constants, constants + wider)
    )
    return constants + wider * (COVERAGE - before) / (after - before)


def fit(seasons):
    """From zero, so that nothing of a hub that is left out is in the start."""
    constants = np.zeros(N_CONSTANTS)
    for _ in range(N_STEPS):
        constants = step(seasons, constants)
    return with_wide_tails(seasons, constants)


def measure(season, constants):
    rounds, ours = season.revised, forecast(season, constants)
    median = score(rounds, np.nanmedian(rounds.forecasts, axis=1))
    is_shared = ~np.isnan(season.ensemble[:, 0])
    ensemble = score(rounds, season.ensemble, is_shared)
    ratios = score(rounds, ours) / median, score(rounds, ours, is_shared) / ensemble
    return *ratios, coverage(rounds, ours, 2), coverage(rounds, ours)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    seasons = read_seasons(parser.parse_args().data)
    hubs = dict.fromkeys(season.hub for season in seasons.values())
    without = {hub: fit([own for own in seasons.values() if own.hub != hub]) for hub in hubs}
    rows = [[hub, *constants.round(2)] for hub, constants in without.items()]
    print_table("Constants", ["Left out", *Response._fields], rows)

    figures = {name: measure(season, without[season.hub]) for name, season in seasons.items()}
    table = np.array(list(figures.values()))
    figures["all"] = (*gmean(table[:, :2]), *table[:, 2:].mean(axis=0))
    rows = [
        [name, f"{median:.3f}", f"{ensemble:.3f}", f"{half:.0%}", f"{most:.1%}"]
        for name, (median, ensemble, half, most) in figures.items()
    ]
    header = ["", "Over the median", "Over the hub's ensemble", "50% covers", "95% covers"]
    print_table("WIS, with the hub left out", header, rows)
    print(f"\nRESPONSE = {Response(*fit(seasons.values()).round(2).tolist())}")


if __name__ == "__main__":
    main()
