"""A made-up hub of 50 models, 53 places, 23 quantiles and 90 rounds, in processor seconds.

python benchmarks/hub_speed.py [--beside OTHER_CHECKOUT/src] [--rounds N]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from harness import print_table
from scipy.stats import norm

OURS = Path(__file__).resolve().parents[1] / "src"
N_MODELS = 50
N_HORIZONS = 4
LEVELS = np.array([0.01, 0.025, *(n / 20 for n in range(1, 20)), 0.975, 0.99])
PLACES = np.array([f"{n:02}" for n in range(1, 54)])


def write_csv(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


class MadeUpHub:
    """Its folder grows by a week at a time, and every week revises the recent counts upward."""

    def __init__(self, folder, n_rounds):
        self.folder = folder
        self.n_written = 0
        self.weeks = np.datetime64("2023-10-14") + 7 * np.arange(n_rounds + N_HORIZONS)
        self.random = np.random.default_rng(0)
        steps = self.random.normal(0, 0.2, (len(PLACES), len(self.weeks)))
        self.y = np.exp(self.random.normal(5, 1, (len(PLACES), 1)) + steps.cumsum(axis=1))
        self._write_config(n_rounds)

    def grow_to(self, n_rounds):
        for week in range(self.n_written, n_rounds):
            for model in range(N_MODELS):
                self._write_forecasts(model, week)
        self.n_written = n_rounds
        self._write_truth()

    def _write_config(self, n_rounds):
        ids = {
            "reference_date": self.weeks[:n_rounds].astype(str),
            "horizon": np.arange(N_HORIZONS),
            "location": PLACES,
            "target_end_date": self.weeks.astype(str),
        }
        task = {
            "task_ids": {name: {"optional": cells.tolist()} for name, cells in ids.items()},
            "output_type": {"quantile": {"output_type_id": {"required": LEVELS.tolist()}}},
        }
        round = {"round_id_from_variable": True, "round_id": "reference_date"}
        config = {"rounds": [round | {"model_tasks": [task]}]}
        (self.folder / "hub-config").mkdir(parents=True)
        (self.folder / "hub-config/tasks.json").write_text(json.dumps(config))

    def _write_truth(self):
        is_out = np.tri(self.n_written) * np.ones((len(PLACES), 1, 1))
        place, version, week = np.nonzero(is_out)
        write_csv(
            self.folder / "target-data/time-series.csv",
            target_end_date=self.weeks[week],
            as_of=self.weeks[version] + 4,
            location=PLACES[place],
            observation=(self.y[place, week] * (1 - 0.1 * 0.5 ** (version - week))).round(),
        )

    def _write_forecasts(self, model, week):
        place, horizon, level = np.indices((len(PLACES), N_HORIZONS, len(LEVELS))).reshape(3, -1)
        errors = self.random.normal(size=(len(PLACES), N_HORIZONS))
        z = errors[place, horizon] + norm.ppf(LEVELS)[level]
        write_csv(
            self.folder / f"model-output/team{model}-a/{self.weeks[week]}-team{model}-a.csv",
            reference_date=np.full(len(place), self.weeks[week]),
            horizon=horizon,
            location=PLACES[place],
            target_end_date=self.weeks[week + horizon],
            output_type=["quantile"] * len(place),
            output_type_id=LEVELS[level],
            value=(self.y[place, week + horizon] * np.exp((0.1 + model / 100) * z)).round(2),
        )


def measure(source, *arguments):
    """A command's processor seconds, and its most memory in MB."""
    line = [sys.executable, "-m", "parimutuel", *arguments]
    environment = os.environ | {"PYTHONPATH": str(source)}
    process = subprocess.Popen(line, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def measure_release(source, scratch, n_rounds):
    hub = MadeUpHub(scratch / "hub", n_rounds)

    def import_up_to(n_imported):
        hub.grow_to(n_imported)
        return measure(source, "import", hub.folder, "--name", "big", "--data", scratch / "data")

    import_up_to(9)  # This also compiles what is needed.
    figures = {"`import`, adding week 10": import_up_to(10)}
    shutil.rmtree(scratch / "data")
    figures[f"`import`, {n_rounds - 1} weeks"] = import_up_to(n_rounds - 1)
    figures[f"`import`, adding week {n_rounds}"] = import_up_to(n_rounds)
    measure(source, "forecast", hub.folder, "--round", str(hub.weeks[8]))
    figures[f"`forecast`, {n_rounds} weeks"] = measure(source, "forecast", hub.folder)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, help="the source of another release")
    parser.add_argument("--rounds", type=int, default=90)
    options = parser.parse_args()
    releases = []
    for source in filter(None, [OURS, options.beside]):
        with tempfile.TemporaryDirectory() as scratch:
            releases.append(measure_release(source, Path(scratch), options.rounds))
    rows = []
    for job in releases[0]:
        figures = [release[job] for release in releases]
        cells = [f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in figures]
        if options.beside:
            cells.append(f"{figures[0][0] / figures[1][0]:.2f}")
        rows.append([job, *cells])
    others = ["The other", "Ratio of times"] if options.beside else []
    print_table("A large hub", ["", "This release", *others], rows)


if __name__ == "__main__":
    main()
