"""Time and peak memory of each command, at a usual size and at ten times that.

Needs Linux, and 15 GB in the temporary folder. Name commands to measure only those.
"""

import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_table
from scipy.special import softmax
from sklearn.datasets import make_classification

rng = np.random.default_rng(0)


def table_to_classify(folder, n_rows):
    X, y = make_classification(n_rows, 20, n_informative=8, n_classes=4, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(folder / "t.csv", index=False)


def files_to_blend(folder, n_rows):
    y = rng.integers(10, size=n_rows)
    pd.DataFrame({"id": range(n_rows), "y": y}).to_parquet(folder / "truth.parquet")
    signal = 2 * np.eye(10)[y] + rng.normal(size=(n_rows, 10))
    (folder / "models").mkdir()
    for i in range(20):
        beliefs = softmax(signal + (0.5 + i / 10) * rng.normal(size=signal.shape), axis=1)
        table = pd.DataFrame(beliefs, columns=list("0123456789")).assign(id=range(n_rows))
        table.to_parquet(folder / f"models/{i}.parquet", use_dictionary=False)


def wide_table(folder, n_rows):
    y = rng.normal(size=n_rows).cumsum()
    table = pd.DataFrame(y[:, None] + rng.normal(size=(n_rows, 10))).add_prefix("expert").round(4)
    table["date"] = pd.date_range("2000-01-01", periods=n_rows, freq="min")
    table.assign(y=y).to_csv(folder / "t.csv", index=False)


def hub_table(folder, n_rows):
    week, place, model = np.indices((50, n_rows // 1500, 30)).reshape(3, -1)
    y = rng.normal(size=(50, place.max() + 1))[week, place]
    centre, levels = y + rng.normal(size=len(y)), np.arange(1, 24) / 24
    quantiles = {f"q{it:.3f}": (centre + np.log(it / (1 - it))).round(3) for it in levels}
    table = pd.DataFrame({"week": week, "place": place, "model": model, "y": y, **quantiles})
    table.to_csv(folder / "t.csv", index=False)


JOBS = [
    ("20 features, 4 classes", table_to_classify, 2000, "classify t.csv --test t.csv"),
    (
        "20 Parquet files, 10 classes",
        files_to_blend,
        200_000,
        "blend models --truth truth.parquet --id id --test models",
    ),
    ("wide, 10 experts", wide_table, 100_000, "forecast t.csv --time date"),
    (
        "long, 30 experts, 23 quantiles",
        hub_table,
        30_000,
        "forecast t.csv --time week --key place --expert model",
    ),
]


def measure(write, n_rows, command):
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts at its parent's.
        with get_context("fork").Pool(1) as pool:
            pool.apply(write, (Path(folder), n_rows))
        words = [sys.executable, "-m", "parimutuel", *command.split(), "--target", "y"]
        start = time.perf_counter()
        child = subprocess.Popen([*words, "--out", "o.parquet"], cwd=folder, stdout=subprocess.PIPE)
        child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"{command} failed")
        return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss * 1024 / 1e6:,.0f} MB"


if __name__ == "__main__":
    rows = []
    for about, write, n_rows, command in JOBS:
        if (name := command.split()[0]) in (sys.argv[1:] or [name]):
            measure(write, min(n_rows, 3000), command)  # Compiles.
            sizes = [measure(write, size, command) for size in (n_rows, 10 * n_rows)]
            rows.append([f"`{name}`: {about}", f"{n_rows:,}", *sizes])
    print_table("Commands", ["", "Rows", "At that size", "At ten times that"], rows)
