"""Small jobs from start to finish, in seconds: with an empty cache, again, and compiled ahead.

python benchmarks/first_run.py [DATA] [--beside OTHER_CHECKOUT/src] [--only WORD] [--cpu]
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import best_times, print_table

ROOT = Path(__file__).resolve().parents[1]
DATED = ["--target", "y", "--time", "date"]
SERIES = {
    "electric_load_experts": [],
    "uk_supply": [],
    "trump_approval": [],
    "solar_flares_c1": ["--loss", "log"],
}


def forecast_job(folder, n_rows, n_experts):
    random = np.random.default_rng(0)
    y = random.normal(size=n_rows).cumsum()
    table = {f"e{i}": y + random.normal(0, 1 + i / 4, n_rows) for i in range(n_experts)}
    path = folder / f"forecasts_{n_rows}.csv"
    pd.DataFrame({"date": pd.date_range("2020", periods=n_rows), **table, "y": y}).to_csv(
        path, index=False
    )
    return f"forecast, {n_rows:,} rows × {n_experts}", ["forecast", path, *DATED]


def hub_job(folder, n_weeks=20, n_places=4, n_models=5):
    """A hub's quantiles as one long table, which every release reads."""
    random, levels = np.random.default_rng(0), [0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975]
    weeks = pd.date_range("2024", periods=n_weeks, freq="W")
    y = np.repeat(100 + random.normal(0, 5, (n_weeks, n_places)).cumsum(axis=0), n_models)
    rows = pd.MultiIndex.from_product([weeks, range(n_places), range(n_models)])
    table = rows.to_frame(name=["date", "place", "model"]).assign(y=y)
    centres = random.normal(y, 5)
    table = table.assign(**{f"q{it}": centres + 20 * (it - 0.5) for it in levels})
    table.to_csv(path := folder / "quantiles.csv", index=False)
    name = f"forecast, {n_weeks * n_places} rounds × {n_models} × {len(levels)} quantiles"
    return name, ["forecast", path, *DATED, "--key", "place", "--expert", "model"]


def blend_job(folder, n_rows, n_models, n_classes=None):
    random, name = np.random.default_rng(0), f"{n_classes} classes" if n_classes else "a number"
    y = random.integers(n_classes, size=n_rows) if n_classes else random.normal(size=n_rows)
    signal = 2 * np.eye(n_classes)[y] if n_classes else 3 * y[:, None]
    common_error, models = random.normal(size=signal.shape), folder / name
    models.mkdir()
    for i in range(n_models):
        x = signal + common_error + random.normal(0, 1 + i / 4, signal.shape)
        table = pd.DataFrame(np.exp(x) / np.exp(x).sum(axis=1, keepdims=True))
        (table if n_classes else pd.DataFrame({"y": x[:, 0] / 3})).to_csv(
            models / f"m{i}.csv", index_label="id"
        )
    pd.DataFrame({"y": y}).to_csv(truth := folder / f"{name}.csv", index_label="id")
    command = ["blend", *sorted(models.iterdir()), "--truth", truth, "--id", "id", "--target", "y"]
    loss = [] if n_classes else ["--loss", "square"]
    return f"blend, {n_rows:,} rows × {n_models}, {name}", [*command, *loss]


def make_jobs(folder, data):
    jobs = [forecast_job(folder, 200, 3), forecast_job(folder, 1000, 10), hub_job(folder)]
    for name, options in SERIES.items() if data else ():
        path = data / "forecasts" / f"{name}.csv"
        jobs.append((f"forecast, {name}", ["forecast", path, *DATED, *options]))
    shapes = [(500, 3, 2), (3000, 5, 3), (1000, 5, 10), (2000, 5)]
    return [*jobs, *(blend_job(folder, *shape) for shape in shapes)]


def seconds(source, cache, command, clock, repeats=1):
    """The least of so many runs; NaN for a job that another checkout refuses."""
    environment = os.environ | {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": str(cache)}
    environment["PARIMUTUEL_COMPILE"] = "auto"
    line = [sys.executable, "-m", "parimutuel", *command]

    def run():
        subprocess.run(line, env=environment, capture_output=True, check=True)

    try:
        return best_times(run, repeats=repeats, clock=clock)[0]
    except subprocess.CalledProcessError as error:
        if source == ROOT / "src":
            raise SystemExit(error.stderr.decode()) from None
        print(source, *command[:2], error.stderr.decode().splitlines()[-1:], file=sys.stderr)
        return np.nan


def first_and_later(source, command, clock, repeats):
    with tempfile.TemporaryDirectory() as cache:
        first = seconds(source, cache, command, clock)
        later = seconds(source, cache, command, clock, repeats)
    return [first, later, first / later]


def processor_time():
    return os.times().children_user + os.times().children_system


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="folder of data, for the public series")
    parser.add_argument("--beside", type=Path, help="the src folder of another checkout")
    parser.add_argument("--only", default="", help="the jobs whose names hold this")
    parser.add_argument("--cpu", action="store_true", help="time the processor, not the clock")
    parser.add_argument("--repeats", type=int, default=2, help="of each run but the first")
    options = parser.parse_args()
    clock, ours = processor_time if options.cpu else time.perf_counter, ROOT / "src"
    for source in filter(None, [ours, options.beside]):
        compileall.compile_dir(source, quiet=1)  # As pip does.

    header = ["Job", "First", "Later", "First / later", "Compiled ahead", "First / that"]
    header += ["Beside: first", "Later", "First / later"] if options.beside else []
    with tempfile.TemporaryDirectory() as name:
        warm = Path(name, "warm")
        ahead = seconds(ours, warm, ["compile"], clock)

        def row(job, command):
            times = first_and_later(ours, command, clock, options.repeats)
            compiled = seconds(ours, warm, command, clock, options.repeats)
            times += [compiled, times[0] / compiled]
            if options.beside:
                times += first_and_later(options.beside, command, clock, options.repeats)
            return [job, *("" if np.isnan(it) else f"{it:.1f}" for it in times)]

        jobs = [it for it in make_jobs(Path(name), options.data) if options.only in it[0]]
        title = f"Seconds for small jobs; `parimutuel compile` took {ahead:.0f}"
        print_table(title, header, [row(*job) for job in jobs])


if __name__ == "__main__":
    main()
