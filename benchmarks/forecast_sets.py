"""The real forecasts that `auto` is measured on, as an `Aggregator` takes them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from parimutuel import Aggregator
from parimutuel.experts.losses import losses_of
from parimutuel.experts.problem import Problem
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast_tables import read_forecasts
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
    "regional_load_experts": {"ignored": ["rte_dayahead"], "loss": "square"},
    "solar_flares_c1": {"loss": "log"},
    "spf_recession": {"target": "y_first", "time": "issued", "known_at": "target", "loss": "brier"}
    | {"keys": ["horizon"], "expert": "forecaster", "ignored": ["y_last", "0"]},
}
# A season's hub, by the start of its name.
HUBS = {
    "us_flu": "FluSight",
    "us_rsv": "RSV",
    "metro": "MetroCast",
    "ontario": "Ontario",
    "europe_cases": "European COVID-19",
    "europe": "RespiCast",
}
LEVELS = [0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975]


class Rounds(NamedTuple):
    forecasts: np.ndarray
    y: np.ndarray
    time: object = None
    series: object = None
    known_at: object = None
    loss: str = "square"
    quantiles: list | None = None


class Season(NamedTuple):
    rounds: Rounds  # With the truth as first reported.
    revised: Rounds
    ensemble: np.ndarray  # The hub's own forecasts.
    hub: str


def run(rounds, forecasts=None, y=None, **options):
    aggregator = Aggregator(loss=rounds.loss, quantiles=rounds.quantiles, **options)
    forecasts = rounds.forecasts if forecasts is None else forecasts
    timing = {"time": rounds.time, "series": rounds.series, "known_at": rounds.known_at}
    return aggregator.run(forecasts, rounds.y if y is None else y, **timing)


def score(rounds, forecasts, counted=slice(None)):
    """The mean loss, or its root for the square loss."""
    problem = Problem(rounds.loss, forecasts.shape[1:], rounds.quantiles, None)
    losses = losses_of(problem.loss, problem.advice(forecasts[:, None], None), rounds.y)
    return np.nanmean(losses[counted]) ** (0.5 if rounds.loss == "square" else 1)


def coverage(rounds, forecasts, level=0):
    """Of the interval between this quantile and its mirror."""
    is_scored = ~np.isnan(rounds.y + forecasts[:, 0])
    is_within = (forecasts[:, level] <= rounds.y) & (rounds.y <= forecasts[:, -1 - level])
    return is_within[is_scored].mean()


def read(path, options):
    source = as_source(path, "table")
    panel = read_forecasts([source], Request(**options), ReadOptions())
    rounds = panel.rounds
    terms = rounds.target.rule_terms(panel.metric)
    forecasts = terms.to_rule(rounds.forecasts)
    timing = rounds.time, rounds.series, rounds.known_at
    return Rounds(forecasts, rounds.y, *timing, terms.loss, terms.quantiles)


def read_sets(data, sets):
    usual = {"target": "y", "time": "date"}
    paths = {name: next((data / "forecasts").glob(f"{name}.csv*")) for name in sets}
    return {name: read(paths[name], usual | options) for name, options in sets.items()}


def read_football(data):
    table = pd.read_csv(data / "forecasts/football_odds_england.csv.gz").sort_values("date")
    beliefs = 1 / table.filter(regex="_[HDA]$").to_numpy().reshape(len(table), -1, 3)
    y = table["result"].map("HDA".index).to_numpy(float)
    beliefs /= beliefs.sum(axis=2, keepdims=True)
    return Rounds(beliefs, y, table["date"], table["division"], None, "log")


def read_seasons(data):
    return {path.stem: _read_season(path) for path in sorted(data.glob("seasons/*.parquet"))}


def _read_season(path):
    table = pd.read_parquet(path).astype({"model": str, "location": str})
    groups = table.groupby(["cutoff", "location", "horizon"])
    tasks = groups.first().reset_index()
    model, names = pd.factorize(table.model)
    forecasts = np.full((len(tasks), len(names), len(LEVELS)), np.nan)
    forecasts[groups.ngroup(), model] = np.sort(table[[f"q{level}" for level in LEVELS]])
    is_ensemble = names == "hub"
    rounds = Rounds(
        forecasts[:, ~is_ensemble],
        tasks.y_first.to_numpy(float),
        pd.to_datetime(tasks.cutoff).to_numpy(),
        tasks.groupby(["location", "horizon"]).ngroup().to_numpy(),
        (pd.to_datetime(tasks.week) - pd.Timedelta(days=1)).to_numpy(),
        "pinball",
        LEVELS,
    )
    hub = next(hub for start, hub in HUBS.items() if path.stem.startswith(start))
    revised = rounds._replace(y=tasks.y.to_numpy(float))
    return Season(rounds, revised, forecasts[:, is_ensemble][:, 0], hub)


def read_other_quantiles(data):
    """Panels that are no epidemics. Only the daily sales came with quantiles."""
    names = "retail_cv", "temperature_ensemble", "rain_ensemble", "german_prices"
    sets = read_sets(data, {name: PANELS[name] for name in names})
    nixtla = {"target": "y"}
    sets["tourism"] = read(data / "plans/tourism_backtest.csv.gz", nixtla)
    sets = {name: _with_quantiles(rounds) for name, rounds in sets.items()}
    return sets | {"m5_backtest": read(data / "plans/m5_backtest.csv", nixtla)}


def _with_quantiles(rounds):
    """From each model's own errors, in hindsight, so that its intervals hold from the start."""
    errors = pd.DataFrame(rounds.y[:, None] - rounds.forecasts)
    scales = errors.abs().groupby(rounds.series).transform("mean").to_numpy() + 1e-9
    shapes = np.nanquantile(errors / scales, LEVELS, axis=0).T
    forecasts = rounds.forecasts[..., None] + scales[..., None] * shapes
    if np.nanmin(rounds.y) >= 0:
        forecasts = forecasts.clip(0)
    return rounds._replace(forecasts=forecasts, loss="pinball", quantiles=LEVELS)


def read_single_series():
    """Real series that had no part in the design, each with six simple forecasters."""
    from statsmodels import datasets

    economy = datasets.macrodata.load_pandas().data.drop(columns=["year", "quarter"])
    sea = datasets.elnino.load_pandas().data.drop(columns="YEAR")
    series = {name: (economy[name], 4) for name in economy}
    series["co2"] = datasets.co2.load_pandas().data.co2.interpolate(), 52
    series["elnino"] = pd.Series(sea.to_numpy().ravel()), 12
    series["sunspots"] = datasets.sunspots.load_pandas().data.SUNACTIVITY, 11
    return {
        name: _with_simple_forecasts(y, period, ("square", "absolute")[number % 2])
        for number, (name, (y, period)) in enumerate(series.items())
    }


def _with_simple_forecasts(y, period, loss):
    last = y.shift()
    changes = y.diff()
    forecasts = [
        last,
        y.shift(period),
        last.ewm(alpha=0.5).mean(),
        last.ewm(alpha=0.1).mean(),
        last + changes.shift(period),
        last + changes.shift().ewm(alpha=0.1).mean(),
    ]
    rows = slice(period + 1, None)
    return Rounds(np.transpose(forecasts)[rows], y.to_numpy(float)[rows], loss=loss)
