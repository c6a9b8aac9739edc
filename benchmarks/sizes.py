"""Time and peak memory of each command, at a usual size and at ten times that.

python benchmarks/sizes.py [WORD ...] [--times 1 10] [--beside OTHER_CHECKOUT/src] [--repeats N]

Needs Linux, and 15 GB in the temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import print_table
from scipy.special import softmax
from sklearn.datasets import make_classification

OURS = Path(__file__).resolve().parents[1] / "src"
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


class Usage(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.1f} s ({self.processor_seconds:.1f}), {self.megabytes:,.0f} MB"


def run(source, command, folder):
    words = [sys.executable, "-m", "parimutuel", *command.split(), "--target", "y"]
    # Or the small run that comes first would be interpreted, and compile nothing.
    environment = os.environ | {"PYTHONPATH": str(source), "PARIMUTUEL_COMPILE": "always"}
    start = time.perf_counter()
    child = subprocess.Popen(
        [*words, "--out", "o.parquet"], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed under {source}")
    seconds = time.perf_counter() - start
    return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def measure(write, n_rows, command, sources, repeats=1):
    """Each checkout's quickest run. They take turns, on the same files."""
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts at its parent's.
        with get_context("fork").Pool(1) as pool:
            pool.apply(write, (Path(folder), n_rows))
        runs = [[run(it, command, folder) for it in sources] for _ in range(repeats)]
    return [min(own) for own in zip(*runs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the jobs whose names hold one of these")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10], help="the usual size")
    parser.add_argument("--beside", type=Path, help="the src folder of another checkout")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    if options.beside and not (options.beside / "parimutuel").is_dir():
        parser.error(f"{options.beside} has no folder parimutuel")
    sources, rows = [OURS, *([options.beside.resolve()] if options.beside else [])], []
    for about, write, usual, command in JOBS:
        name = f"`{command.split()[0]}`: {about}"
        if not any(word in name for word in options.words or [""]):
            continue
        measure(write, min(usual, 3000), command, sources)  # Compiles.
        for n_rows in (usual * it for it in options.times):
            ours, *others = measure(write, n_rows, command, sources, options.repeats)
            ratios = [f"{ours.seconds / it.seconds:.2f}" for it in others]
            rows.append([name, f"{n_rows:,}", ours, *others, *ratios])
    header = ["", "Rows", "Time (processor), memory"]
    print_table("Commands", header + ["Beside", "Time over that"] * bool(options.beside), rows)


if __name__ == "__main__":
    main()
