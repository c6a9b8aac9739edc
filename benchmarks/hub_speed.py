"""A made-up hub the size of a FluSight season, against the time that pandas takes to read it."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from harness import print_table
from scipy.stats import norm

from parimutuel import forecast

N_MODELS, N_ROUNDS, N_HORIZONS = 30, 30, 4
LEVELS = np.array([0.01, 0.025, *(n / 20 for n in range(1, 20)), 0.975, 0.99])
PLACES = np.array([f"{n:02}" for n in range(1, 54)])
WEEKS = np.datetime64("2023-10-14") + 7 * np.arange(N_ROUNDS + N_HORIZONS)


def write_config(folder):
    ids = {"reference_date": WEEKS[:N_ROUNDS].astype(str), "horizon": np.arange(N_HORIZONS)}
    ids |= {"location": PLACES, "target_end_date": WEEKS.astype(str)}
    task = {
        "task_ids": {name: {"optional": it.tolist()} for name, it in ids.items()},
        "output_type": {"quantile": {"output_type_id": {"required": LEVELS.tolist()}}},
    }
    entry = {"round_id_from_variable": True, "round_id": "reference_date", "model_tasks": [task]}
    (folder / "hub-config").mkdir()
    (folder / "hub-config/tasks.json").write_text(json.dumps({"rounds": [entry]}))


def write_csv(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def write_season(folder, random):
    """Every week revises the recent counts upward."""
    steps = random.normal(0, 0.2, (len(PLACES), len(WEEKS)))
    y = np.exp(random.normal(5, 1, (len(PLACES), 1)) + steps.cumsum(axis=1))
    place, version, week = np.nonzero(np.tri(len(WEEKS)) * np.ones((len(PLACES), 1, 1)))
    write_csv(
        folder / "target-data/time-series.csv",
        target_end_date=WEEKS[week],
        as_of=WEEKS[version] + 4,
        location=PLACES[place],
        observation=(y[place, week] * (1 - 0.1 * 0.5 ** (version - week))).round(),
    )
    place, horizon, level = np.indices((len(PLACES), N_HORIZONS, len(LEVELS))).reshape(3, -1)
    for model, week in np.ndindex(N_MODELS, N_ROUNDS):
        z = random.normal(size=(len(PLACES), N_HORIZONS))[place, horizon] + norm.ppf(LEVELS)[level]
        write_csv(
            folder / f"model-output/team{model}-a/{WEEKS[week]}-team{model}-a.csv",
            reference_date=WEEKS[week + 0 * place],
            horizon=horizon,
            location=PLACES[place],
            target_end_date=WEEKS[week + horizon],
            output_type=["quantile"] * len(place),
            output_type_id=LEVELS[level],
            value=(y[place, week + horizon] * np.exp((0.1 + model / 100) * z)).round(2),
        )


def cpu_seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_config(folder)
        write_season(folder, np.random.default_rng(0))
        forecast(folder, round=str(WEEKS[2]))  # So that compiling is not timed.
        reading = cpu_seconds(lambda: [len(pd.read_csv(it)) for it in folder.rglob("*.csv")])
        ours = cpu_seconds(lambda: forecast(folder))
    row = [f"{reading:.1f}", f"{ours:.1f}", f"{ours / reading:.1f}"]
    print_table("A season", ["pandas reading, CPU s", "`forecast`, CPU s", "Ratio"], [row])
