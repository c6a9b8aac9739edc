"""The aggregation rules on real series, with no look-ahead."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_table

from parimutuel import Aggregator

RULES = ["auto", "mlpol", "boa", "adahedge", "fixed-share", "hedge"]
HUB_ENSEMBLES = ["FluSight-ensemble", "FluSight-lop_norm", "UGuelphensemble-GRYPHON"]


def wide(path, loss):
    table = pd.read_csv(path).drop(columns=["date", "rte_dayahead"], errors="ignore")
    y = table.pop("y")
    mean = Aggregator(rule="mlpol", loss=loss).run(table.mean(axis=1).to_frame(), y).loss
    losses = [mean, *(Aggregator(rule=rule, loss=loss).run(table, y).loss for rule in RULES)]
    return np.sqrt(losses) if loss == "square" else losses


def influenza(path):
    """Weighted interval scores by location. A truth is used only after its target week."""
    table = pd.read_csv(path, dtype={"location": str})
    columns = [name for name in table if name.startswith("q0")]
    levels, keys = np.array([float(it[1:]) for it in columns]), ["location", "horizon"]
    rounds = table.groupby(["reference_date", *keys])[["target_end_date", "y"]].first()
    quantiles = {
        model: part.set_index(["reference_date", *keys])[columns].reindex(rounds.index).to_numpy()
        for model, part in table.groupby("model")
    }
    experts = {model: it for model, it in quantiles.items() if model not in HUB_ENSEMBLES}
    rounds = rounds.reset_index()
    timing = {"time": rounds.reference_date, "known_at": rounds.target_end_date}
    forecasts = {
        "mean": np.nanmean(list(experts.values()), axis=0),
        "the hub's ensemble": quantiles["FluSight-ensemble"],
    }
    for rule in ("auto", "mlpol"):
        for name, shared in {", `shared`": True, "": False}.items():
            aggregator = Aggregator(rule=rule, loss="pinball", quantiles=levels, shared=shared)
            run = aggregator.run(experts, rounds.y, series=rounds[keys], **timing)
            forecasts[f"`{rule}`{name}"] = run.forecasts
    errors = {name: it - rounds[["y"]].to_numpy() for name, it in forecasts.items()}
    scores = {name: 2 * (((it > 0) - levels) * it).mean(axis=1) for name, it in errors.items()}
    return pd.DataFrame(scores, index=rounds.location)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "forecasts"
    series = {
        "Weekly load, RMSE": ("electric_load_experts.csv", "square"),
        "Regional load, RMSE": ("regional_load_experts.csv", "square"),
        "Approval, RMSE": ("trump_approval.csv", "square"),
        "Solar flares, log loss": ("solar_flares_c1.csv", "log"),
    }
    rows = [
        [name, *(f"{it:.{1 if it > 10 else 4}f}" for it in wide(folder / file, loss))]
        for name, (file, loss) in series.items()
    ]
    print_table("Series", ["", "Mean", *(f"`{rule}`" for rule in RULES)], rows)

    scores = influenza(folder / "flusight_2023_24.csv.gz")
    places = scores.groupby("location").mean()
    rows = [
        [name, f"{scores[name].mean():.1f}", (places[name] < places["mean"]).sum()]
        for name in scores
    ]
    print_table("Influenza", ["", "WIS", f"Locations below the mean, of {len(places)}"], rows)
