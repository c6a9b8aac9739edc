"""`auto` on real panels: its loss, its loss with panels left out, and the cost of wild cells."""

import argparse
from collections import namedtuple
from functools import partial
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from harness import print_table
from scipy.stats import gmean

from parimutuel import Aggregator
from parimutuel.experts.losses import losses_of
from parimutuel.experts.problem import Problem
from parimutuel.experts.registry import DESIGNS
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast_layouts import Given, read_layout
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import as_source

HUB = {"time": "reference_date", "known_at": "target_end_date", "expert": "model"}
HUB["keys"] = ["location", "horizon"]
WEATHER = {"time": "issued", "known_at": "valid", "keys": ["station"]}
PANELS = {
    "flu_metrocast": HUB
    | {"ignored": ["epiENGAGE-ensemble_mean", "epiENGAGE-lop_norm", "FluSight-ensemble"]},
    "rsv_hub": HUB | {"ignored": ["RSVHub-ensemble"]},
    "flusight_2023_24": HUB
    | {"ignored": ["FluSight-ensemble", "FluSight-lop_norm", "UGuelphensemble-GRYPHON"]},
    "retail_cv": {"time": "cutoff", "known_at": "ds", "keys": ["unique_id"], "loss": "absolute"},
    "temperature_ensemble": WEATHER,
    "rain_ensemble": WEATHER | {"loss": "absolute"},
    "german_prices": {"keys": ["hour"], "loss": "absolute"}
    | {"ignored": ["DNN_Ensemble", "LEAR_Ensemble"]},
    "uk_supply": {},
}
OTHERS = {
    "electric_load_experts": {},
    "trump_approval": {},
    "regional_load_experts": {"ignored": ["rte_dayahead"]},
    "solar_flares_c1": {"loss": "log"},
    "spf_recession": {"target": "y_first", "time": "issued", "known_at": "target", "loss": "brier"}
    | {"keys": ["horizon"], "expert": "forecaster", "ignored": ["y_last", "0"]},
}
SETTINGS = {"rate": (0.25, 0.5, 1), "penalty": (20, 60), "caution": (0.25, 1, 4)}
SETTINGS["median"] = (0.125, 1)
SPOILERS = {"−999": lambda x: 0 * x - 999, "×1000": lambda x: 1000 * x}


# A table as an `Aggregator` takes it.
Rounds = namedtuple("Rounds", "forecasts y time series known_at loss quantiles")


def read(folder, name, options):
    source = as_source(next(folder.glob(f"{name}.csv*")), "table")
    request = Request(**{"target": "y", "time": "date"} | options)
    panel = read_layout(Given(source, request, ReadOptions()))
    rounds = panel.rounds
    terms = rounds.target.rule_terms(panel.metric)
    forecasts = terms.to_rule(rounds.forecasts)
    timing = rounds.time, rounds.series, rounds.known_at
    return Rounds(forecasts, rounds.y, *timing, terms.loss, terms.quantiles)


def read_football(folder):
    table = pd.read_csv(folder / "football_odds_england.csv.gz").sort_values("date")
    beliefs = 1 / table.filter(regex="_[HDA]$").to_numpy().reshape(len(table), -1, 3)
    y = table["result"].map("HDA".index).to_numpy(float)
    beliefs /= beliefs.sum(axis=2, keepdims=True)
    return Rounds(beliefs, y, table["date"], table["division"], None, "log", None)


def run(rounds, forecasts=None, y=None, design=None, **options):
    options |= {"loss": rounds.loss, "quantiles": rounds.quantiles}
    aggregator = Aggregator._of_design(design, options) if design else Aggregator(**options)
    forecasts = rounds.forecasts if forecasts is None else forecasts
    timing = {"time": rounds.time, "series": rounds.series, "known_at": rounds.known_at}
    return aggregator.run(forecasts, rounds.y if y is None else y, **timing)


def score(rounds, forecasts, counted=slice(None)):
    """The mean loss, or its root for the square loss."""
    problem = Problem(rounds.loss, forecasts.shape[1:], rounds.quantiles, None)
    losses = losses_of(problem.loss, problem.advice(forecasts[:, None], None), rounds.y)
    return np.nanmean(losses[counted]) ** (0.5 if rounds.loss == "square" else 1)


def baseline(rounds):
    mean = score(rounds, np.nanmean(rounds.forecasts, axis=1))
    return min(mean, score(rounds, run(rounds, rule="median").forecasts))


def compare(title, sets):
    methods = {
        "`auto`": {},
        "With `shared`": {"shared": True},
        "First design": {"design": 1},
        "`mlpol`": {"rule": "mlpol"},
        "`weighted-median`, shared": {"rule": "weighted-median", "shared": True},
    }
    rows, ratios = [], []
    for name, rounds in sets.items():
        runs, best = [run(rounds, **it) for it in methods.values()], baseline(rounds)
        ratios.append([score(rounds, it.forecasts) / best for it in runs])
        wild = f"{runs[0].wild_forecasts.sum()}, {runs[0].wild_truths.sum()}"
        rows.append([f"`{name}`, {rounds.loss}", *(f"{it:.3f}" for it in ratios[-1]), wild])
    rows.append(["*geometric mean*", *(f"{it:.3f}" for it in gmean(ratios)), ""])
    print_table(title, ["", *methods, "Wild forecasts, truths"], rows)


def leave_out(panels):
    """Each panel is scored with the settings that are best on the others; the hubs also as one."""
    entry, best, ratios = DESIGNS["auto", 2], [baseline(it) for it in panels.values()], []
    for values in product(*SETTINGS.values()):
        make = partial(entry.make, **dict(zip(SETTINGS, values, strict=True)))
        with mock.patch.dict(DESIGNS, {("auto", 2): entry._replace(make=make)}):
            ratios.append([score(it, run(it).forecasts) for it in panels.values()])
    ratios, places = np.array(ratios) / best, np.arange(len(panels))
    rows = []
    for name, groups in {"each panel": places, "the three hubs as one": places.clip(2)}.items():
        held = [ratios[gmean(ratios[:, groups != groups[p]], axis=1).argmin(), p] for p in places]
        rows.append([name, *(f"{it:.3f}" for it in [*held, gmean(held)])])
    print_table(
        "Settings chosen on the other panels", ["Left out", *panels, "geometric mean"], rows
    )
    overall = gmean(ratios, axis=1)
    print(f"\nThe {len(overall)} settings give from {overall.min():.3f} to {overall.max():.3f}.")


def spoil(rounds, n_trials):
    """The worst loss with spoilt cells, over that with them empty. Large rounds are hit most."""
    x, y, rng, worst = rounds.forecasts, rounds.y, np.random.default_rng(1), {}
    awake = ~np.isnan(x.reshape(*x.shape[:2], -1)[:, :, 0])

    def note(kind, spoilt, empty, start=0):
        counted = ~np.isnan(empty.forecasts.reshape(len(y), -1)[:, 0])
        counted[:start] = False
        ratio = score(rounds, spoilt.forecasts, counted) / score(rounds, empty.forecasts, counted)
        worst[kind] = max(worst.get(kind, 0), ratio)

    def with_cells(values, where, change):
        values = values.copy()
        values[where] = change(values[where])
        return values

    sizes = np.nan_to_num(np.abs(y[:-60]))
    for t in [0, *rng.choice(len(sizes), n_trials - 1, p=sizes / sizes.sum())]:
        i = rng.choice(np.flatnonzero(awake[t]))
        empty = run(rounds, with_cells(x, (t, i), lambda it: np.nan))
        unknown = run(rounds, y=with_cells(y, t, lambda it: np.nan))
        for change in SPOILERS.values():
            note("A forecast", run(rounds, with_cells(x, (t, i), change)), empty)
            note("A truth", run(rounds, y=with_cells(y, t, change)), unknown, t + 50)
        switched, gone = (
            run(rounds, with_cells(x, np.s_[t:, i], it))
            for it in (SPOILERS["×1000"], lambda it: np.nan)
        )
        note("An expert turns ×1000", switched, gone)
        newcomer = with_cells(1000 * x[:, [i]], np.s_[:t], lambda it: np.nan)
        note("A newcomer at ×1000", run(rounds, np.hstack([x, newcomer])), run(rounds))
    return worst


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=8, help="of spoilt cells, for each set")
    options = parser.parse_args()
    folder = options.data / "forecasts"
    panels, others = (
        {name: read(folder, name, it) for name, it in sets.items()} for sets in (PANELS, OTHERS)
    )
    compare("Loss over the better of the mean and the median", panels)
    compare("The same on other sets", others | {"football_odds": read_football(folder)})
    leave_out(panels)
    numbers = {n: it for n, it in (panels | others).items() if it.loss not in ("log", "brier")}
    worst = pd.DataFrame({name: spoil(it, options.trials) for name, it in numbers.items()})
    rows = [[kind, f"{row.max():.3f}", f"`{row.idxmax()}`"] for kind, row in worst.iterrows()]
    print_table("Loss with spoilt cells, over that with them empty", ["", "Worst", "On"], rows)
