"""Intervals around the combined forecast, beside simpler ones; and recalibrated quantiles."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_table

from parimutuel import forecast

ALPHA, LEVELS, LEAST_ERRORS = 0.1, [0.05, 0.95], 10
WEATHER = {"time": "issued", "known_at": "valid", "key": "station"}
# The method's settings were chosen on the first four.
POINTS = {
    "Retail": ("retail_cv.csv.gz", {"time": "cutoff", "known_at": "ds", "key": "unique_id"}),
    "Temperature": ("temperature_ensemble.csv.gz", WEATHER),
    "Weekly load": ("electric_load_experts.csv", {"time": "date"}),
    "Approval": ("trump_approval.csv", {"time": "date"}),
    "Rain": ("rain_ensemble.csv.gz", WEATHER),
    "German prices": (
        "german_prices.csv.gz",
        {"time": "date", "key": "hour", "ignore": ["DNN_Ensemble", "LEAR_Ensemble"]},
    ),
    "UK supply": ("uk_supply.csv", {"time": "date"}),
    "Regional load": ("regional_load_experts.csv", {"time": "date", "ignore": "rte_dayahead"}),
}
ABSOLUTE = {"Retail", "Rain", "German prices"}
HUB = {"time": "reference_date", "known_at": "target_end_date", "key": ["location", "horizon"]}
# And those of recalibration on the first two.
HUBS = {
    "MetroCast": (
        "flu_metrocast.csv.gz",
        ["epiENGAGE-ensemble_mean", "epiENGAGE-lop_norm", "FluSight-ensemble"],
    ),
    "RSV": ("rsv_hub.csv.gz", ["RSVHub-ensemble"]),
    "FluSight": (
        "flusight_2023_24.csv.gz",
        ["FluSight-ensemble", "FluSight-lop_norm", "UGuelphensemble-GRYPHON"],
    ),
}


def combine(path, options, loss):
    """A row for each round, with its truth and its 90% interval."""
    table, time, key = pd.read_csv(path), options["time"], options.get("key")
    ours = forecast(table, target="y", loss=loss, interval=90, **options).predictions
    ids = [name for name in ours if name in table]
    for frame in (ours, table):
        frame["repeat"] = frame.groupby(ids).cumcount()
    rounds = ours.merge(table, "left", [*ids, "repeat"])
    rounds["time"], rounds["known"] = rounds[time], rounds[options.get("known_at", time)]
    rounds["series"] = rounds[key].astype(str) if key else ""
    if "ds" in ids:  # Each horizon has errors of its own size.
        rounds["series"] += rounds.groupby([time, key]).ds.rank().astype(str)
    return rounds.assign(error=rounds.y - rounds.forecast)


def empirical(past, now, is_pooled, alpha=ALPHA):
    """Quantiles of past errors: all series', or each one's own once it has enough."""
    levels = np.clip([alpha / 2, 1 - alpha / 2], 0, 1)
    ends = np.tile(past.error.quantile(levels).to_numpy(), (len(now), 1))
    if not is_pooled:
        groups = past.groupby("series").error
        own = pd.concat([groups.quantile(it) for it in levels], axis=1)
        own = own[groups.size() >= LEAST_ERRORS].reindex(now.series).to_numpy()
        ends = np.where(np.isnan(own), ends, own)
    return now[["forecast"]].to_numpy() + ends


def rivals(rounds, start, is_pooled):
    """Quantiles fixed at the warm-up's end; those of all errors so far; and those under ACI."""
    ends = np.full((3, len(rounds), 2), np.nan)
    known, alpha, counted = rounds.dropna(subset="error"), ALPHA, pd.Index([])
    ends[0] = empirical(known[known.known < start], rounds, is_pooled)
    for time, now in rounds.groupby("time"):
        past = known[known.known < time]
        new, counted = past.index.difference(counted), past.index
        low, high = ends[2, new].T
        if (is_issued := ~np.isnan(low)).any():
            missed = ((past.y[new] < low) | (past.y[new] > high))[is_issued].mean()
            alpha += 0.01 * (ALPHA - missed)
        if len(past):
            ends[1, now.index] = empirical(past, now, is_pooled)
            ends[2, now.index] = empirical(past, now, is_pooled, alpha)
    return np.maximum(ends, 0) if known.y.min() >= 0 else ends


def judge(ends, y):
    low, high = ends.T
    outside = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return (high - low + 2 / ALPHA * outside).mean(), (outside == 0).mean()


def point_row(path, options, loss):
    rounds = combine(path, options, loss)
    times = rounds.time.unique()
    start = times[len(times) // 5]
    scored = ((rounds.time >= start) & rounds.error.notna()).to_numpy()
    y = rounds.y.to_numpy()[scored]
    score, coverage = judge(rounds[[f"q{it}" for it in LEVELS]].to_numpy()[scored], y)
    ways = [rivals(rounds, start, it) for it in {True, rounds.series.nunique() == 1}]
    best = [min(judge(it[k][scored], y) for it in ways) for k in range(3)]
    return [f"{coverage:.1%}", f"{score:.5g}", *(f"{score / s:.3f} ({c:.1%})" for s, c in best)]


def hub_row(path, ensembles):
    told = forecast(path, target="y", expert="model", ignore=ensembles, recalibrate=True, **HUB)
    after, before = told.summary, told.summary["uncalibrated"]
    shares = [
        {it["nominal"]: it["coverage"] for it in side["intervals"]} for side in (before, after)
    ]
    cells = [" → ".join(f"{side[nominal]:.1%}" for side in shares) for nominal in (0.5, 0.9)]
    return [*cells, f"{after['combination']['score'] / before['score']:.3f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "forecasts"
    rows = [
        [name, *point_row(folder / file, options, "absolute" if name in ABSOLUTE else "square")]
        for name, (file, options) in POINTS.items()
    ]
    header = ["", "Coverage", "Interval score", "Over fixed", "Over growing", "Over ACI"]
    print_table("90% intervals", header, rows)
    rows = [[name, *hub_row(folder / file, ensembles)] for name, (file, ensembles) in HUBS.items()]
    print_table("Recalibration", ["", "50% covers", "90% covers", "WIS, after over before"], rows)
