"""`blend` on many models' files, beside another release; and its largest fit, beside hill climbing.

python benchmarks/blend_speed.py OTHER_CHECKOUT/src [--only commands|fit]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_table

OURS = Path(__file__).resolve().parents[1] / "src"
# The metric, and the numbers of rows, models and classes.
JOBS = [
    ("rmse", 5000, 50, 0),
    ("rmse", 5000, 500, 0),
    ("f1", 5000, 50, 2),
    ("f1", 5000, 500, 2),
    ("log", 3000, 5, 100),
]
LARGEST = (100_000, 300)
CLIMBED_STEPS = 1
SECONDS_FOR_REPEATS = 45


def simulate(n_rows, n_models, n_classes):
    """Ten families of models, which share an error. Each model has another, of its own size."""
    random = np.random.default_rng(0)
    shape = (n_rows, n_classes if n_classes > 2 else 1)
    signal = random.normal(0, 2, shape)
    families = random.normal(0, 0.8, (10, *shape))
    if n_classes > 2:
        y = (signal + random.gumbel(size=shape)).argmax(axis=1)
    else:
        y = (signal + random.logistic(size=shape))[:, 0]
    x = np.empty((n_rows, n_models, max(n_classes, 1)))
    for model in range(n_models):
        score = signal + families[model % 10] + random.normal(0, random.uniform(0.3, 1), shape)
        odds = np.exp(np.c_[np.zeros(n_rows), score] if n_classes == 2 else score)
        x[:, model] = odds / odds.sum(axis=1, keepdims=True) if n_classes else score
    if not n_classes:
        return x[:, :, 0], y
    return x, (y > 0).astype(int) if n_classes == 2 else y


def write_job(folder, metric, n_rows, n_models, n_classes):
    """A CSV file for each model. Returns the command's arguments."""
    x, y = simulate(n_rows, n_models, n_classes)
    (folder / "oof").mkdir(parents=True)
    pd.DataFrame({"y": y}).to_csv(folder / "train.csv", index_label="id")
    for model, own in enumerate(x.swapaxes(0, 1)):
        table = pd.DataFrame(own if n_classes > 2 else {"p": own[:, 1] if n_classes else own})
        table.to_csv(folder / "oof" / f"m{model}.csv", index_label="id", float_format="%.6g")
    truth = ["--truth", folder / "train.csv", "--id", "id", "--target", "y"]
    return ["blend", folder / "oof", *truth, "--metric", metric]


def processor_time(source, arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"PYTHONPATH": str(source), "PARIMUTUEL_COMPILE": "always"}
    command = [sys.executable, "-m", "parimutuel", *arguments]
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def least_times(other, arguments):
    """Of the other release and of this one. They take turns, and a short job is run thrice."""
    times = []
    while len(times) < 3 and np.sum(times) < SECONDS_FOR_REPEATS:
        times.append([processor_time(source, arguments) for source in (other, OURS)])
    return np.min(times, axis=0)


def time_commands(other):
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for n_classes in (2, 100):  # So that nothing is compiled while it is timed.
            small = write_job(Path(scratch, f"small{n_classes}"), "log", 1500, 2, n_classes)
            for source in (other, OURS):
                processor_time(source, small)
        start_up = least_times(other, write_job(Path(scratch, "tiny"), "rmse", 30, 2, 0))
        rows.append(["Start-up: 30 rows × 2", *(f"{own:.1f}" for own in start_up), "", ""])
        for place, job in enumerate(JOBS):
            times = least_times(other, write_job(Path(scratch, str(place)), *job))
            metric, n_rows, n_models, n_classes = job
            name = f"`{metric}`, {n_rows:,} rows × {n_models}"
            name += f", {n_classes} classes" if n_classes > 2 else ""
            ratios = [f"{ours / theirs:.2f}" for theirs, ours in (times, times - start_up)]
            rows.append([name, *(f"{own:.1f}" for own in times), *ratios])
    header = ["Job", "The other release", "This one", "Ratio", "Ratio after start-up"]
    print_table("Processor seconds", header, rows)


def time_fit(metric):
    """Our fit and its peak of memory, the predictions included; then the start of a climb."""
    from blend_rivals import hill_climbing
    from blend_scores import tasks

    from parimutuel.combining.undated import Combination, History
    from parimutuel.targets.kinds.classes import Classes
    from parimutuel.targets.kinds.number import Number

    has_classes = metric == "auc"
    x, y = simulate(*LARGEST, 2 if has_classes else 0)
    target = Classes(["0", "1"], event=1) if has_classes else Number()
    names = list(map(str, range(x.shape[1])))
    start = time.perf_counter()
    Combination.fit(History.of(target, x, y), names, target.find_metric(metric))
    ours = time.perf_counter() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    task = next(task for task in tasks(x) if task.name == metric)
    start = time.perf_counter()
    hill_climbing(x, y, task, most_steps=CLIMBED_STEPS if has_classes else 100)
    return [f"`{metric}`", f"{ours:.1f}", f"{megabytes:,.0f}", f"{time.perf_counter() - start:.1f}"]


def time_fits():
    rows = []
    for metric in ("rmse", "auc"):
        with ProcessPoolExecutor(1) as pool:  # A peak of its own.
            rows.append(pool.submit(time_fit, metric).result())
    header = ["", "Our fit", "Its peak, MB", "Hill climbing; under AUC, only its first step"]
    print_table("{:,} rows × {} models, in seconds".format(*LARGEST), header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--only", choices=["commands", "fit"])
    options = parser.parse_args()
    if options.only != "fit":
        time_commands(options.other)
    if options.only != "commands":
        time_fits()
