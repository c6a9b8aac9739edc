"""Real predictions and truths, arranged as contests of several rounds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from data import UCI, load_uci
from members import predictions as members_predictions

from parimutuel import credit
from parimutuel.evaluation.earned_credit import as_credit
from parimutuel.targets.target import KINDS
from parimutuel.workflows.contest.earnings import earned_in
from parimutuel.workflows.contest.publish import publish
from parimutuel.workflows.contest.timeline import Past, Timeline

N_ROUNDS, MOST_ROWS = 10, 5000
# The methods were chosen on these, and then run on the others.
CHOSEN_ON = ("vehicle", "ionosphere", "waveform", "diamond_cut", "concrete", "diamond_price")
CHOSEN_ON += ("electric_load_experts", "retail_cv", "flusight_2023_24")
HUB = ("reference_date", "target_end_date", ["location", "horizon"])
# The columns of when a forecast is made, of when its truth is known, and of its series.
PANELS = {
    "electric_load_experts": ("date", "date", []),
    "uk_supply": ("date", "date", []),
    "retail_cv": ("cutoff", "ds", ["unique_id", "horizon"]),
    "german_prices": ("date", "date", ["hour"]),
    "flusight_2023_24": HUB,
    "rsv_hub": HUB,
    "flu_metrocast": HUB,
}
MODELS = ("diamond_cut", "credit", "concrete", "diamond_price", "wages")
NAMES = (*UCI, *MODELS, *PANELS)
ENSEMBLES = "(?i)ensemble|lop_norm"


@dataclass(frozen=True)
class Contest:
    kind: str
    predictions: Any
    y: Any
    round: Any
    known_after: Any  # The round after which each truth is recorded.
    series: Any = None
    levels: Any = None

    def losses(self, forecasts):
        """Log, square or pinball loss, of one forecast a row or of each entrant's."""
        if forecasts.ndim == self.predictions.ndim:
            return np.column_stack([self.losses(it) for it in forecasts.swapaxes(0, 1)])
        if self.kind == "classes":
            return -np.log(np.maximum(forecasts[np.arange(len(self.y)), self.y], 1e-15))
        if self.kind == "number":
            return (forecasts - self.y) ** 2
        errors = forecasts - self.y[:, None]
        return (((errors > 0) - self.levels) * errors).mean(axis=1)

    def having(self, *entrants):
        return replace(self, predictions=np.concatenate(entrants, axis=1))

    @property
    def target(self):
        parts = range(self.predictions.shape[-1]) if self.levels is None else self.levels
        return KINDS[self.kind].of_parts(list(parts))

    def credit(self):
        """As the standings would show it."""
        if self.series is None:
            return credit(self.predictions, self.y, levels=self.levels).shares
        metric = self.target.usual_metrics[0]
        timeline = Timeline(
            self.predictions, self.y, self.round, None, self.series, 1.0 * self.known_after
        )
        return as_credit(earned_in(timeline, self.target, metric)).shares

    def play(self, first=0):
        """What the market publishes at the close of each round from `first` on."""
        target = self.target
        market = np.full_like(self.predictions[:, 0], np.nan)
        rounds = [np.flatnonzero(self.round == r) for r in range(self.round.max() + 1)]
        keys = [None if self.series is None else self.series[rows].tolist() for rows in rounds]
        entries = [self.predictions[rows] for rows in rounds]
        for r in range(first, len(rounds)):
            known = np.where(self.known_after < r, self.y, np.nan)
            newest_first = (
                Past(entries[n], known[rounds[n]], keys[n], self.known_after[rounds[n]] - n)
                for n in reversed(range(r))
            )
            timeline = Timeline.of(newest_first, entries[r], keys[r])
            market[rounds[r]] = publish(timeline, target, target.usual_metrics[0]).market
        return market


def load(name, folder, seed=0):
    if name in PANELS:
        path = next((folder / "forecasts").glob(f"{name}.csv*"))
        table = pd.read_csv(path, dtype={"location": str})
        if "model" in table:
            table = table[~table.model.str.contains(ENSEMBLES)]
        return _panel(table, *PANELS[name])
    if name in UCI:
        held_out, y, test, y_test = members_predictions(name, *load_uci(name, folder / "uci"), seed)
        predictions, y = np.concatenate([held_out, test]), np.append(y, y_test)
    else:
        with np.load(folder / "models" / f"{name}.npz") as saved:
            predictions, y = saved["test"].astype(float), saved["y_test"]
    rows = np.random.default_rng(seed).permutation(len(y))[:MOST_ROWS]
    rounds = np.arange(len(rows)) * N_ROUNDS // len(rows)
    kind = "classes" if predictions.ndim == 3 else "number"
    return Contest(kind, predictions[rows], y[rows], rounds, rounds)


def load_season(path):
    """With the truth as it was first reported, and without the hub's own ensemble."""
    table = pd.read_parquet(path).astype({"model": str, "location": str})
    table = table[table.model != "hub"].assign(y=table.y_first)
    day_before = pd.to_datetime(table.week) - pd.Timedelta(days=1)
    table = table.assign(cutoff=pd.to_datetime(table.cutoff), known=day_before)
    return _panel(table, "cutoff", "known", ["location", "horizon"])


def _panel(table, made, known, keys):
    table = table.dropna(subset="y")
    table = table[table[made].isin(np.unique(table[made])[-120:])]
    if "ds" in table:
        table["horizon"] = table.groupby(["unique_id", made]).ds.rank()
    levels, index = None, [made, *keys]
    if "model" in table:
        columns = [name for name in table if name.startswith("q0")]
        levels = np.array([float(name[1:]) for name in columns])
        rows = table.groupby(index)[[known, "y"]].first()
        by_model = [it.set_index(index)[columns] for _, it in table.groupby("model")]
        predictions = np.stack([it.reindex(rows.index) for it in by_model], axis=1)
        table = rows.reset_index()
    else:
        table = table.sort_values(index)
        experts = table.drop(columns=[*index, known, "y"])
        predictions = experts.loc[:, ~experts.columns.str.contains(ENSEMBLES)].to_numpy(float)
    dates, rounds = np.unique(table[made], return_inverse=True)
    known_after = np.searchsorted(dates, table[known], "right") - 1
    known_after[table[known] > dates[-1]] = len(dates)
    series = table.groupby(keys).ngroup().to_numpy() if keys else np.zeros(len(table), int)
    kind = "number" if levels is None else "quantiles"
    return Contest(kind, predictions, table.y.to_numpy(float), rounds, known_after, series, levels)
