"""`forecast` on a table of the M5 contest's size, beside another release; and on ten, by Dask.

python benchmarks/large_tables.py OTHER_CHECKOUT/src [--only table|cluster]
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
import walmart
from harness import print_table

OURS = Path(__file__).resolve().parents[1] / "src"
N_COPIES, N_FILES = 10, 9


def make_table(seed=0):
    from parimutuel.combining.totals.hierarchy import Hierarchy

    hierarchy = Hierarchy.of(walmart.hierarchy().to_numpy())
    return walmart.backtest(hierarchy.summing, hierarchy.names, seed)


def write_tables(folder):
    import pyarrow as pa
    import pyarrow.csv

    table = make_table()
    table.to_parquet(folder / "m5.parquet")
    with_days = pa.table(table.astype(dict.fromkeys(["ds", "cutoff"], "date32[pyarrow]")))
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(with_days, folder / "m5.csv", options)


def write_copies(folder):
    """Each file has whole series."""
    folder.mkdir()
    for copy in range(N_COPIES):
        table = make_table(copy)
        table["unique_id"] = f"{copy}/" + table.unique_id
        n_rows = len(table) // N_FILES
        for n in range(N_FILES):
            table[n * n_rows : (n + 1) * n_rows].to_parquet(folder / f"part.{copy}{n}.parquet")


def apart(function, *arguments):
    """A child's peak memory starts from its parent's, so the parent must stay small."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(function, *arguments).result()


def measure(source, table):
    """Seconds, processor seconds and megabytes."""
    command = ["-m", "parimutuel", "forecast", table, "--out", table.with_stem("out")]
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *command],
        stdout=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": str(source)},
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert not status
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def compare_releases(folder, other):
    apart(write_tables, folder)
    rows = []
    for name in ("m5.parquet", "m5.csv"):
        turns = [[measure(source, folder / name) for source in (OURS, other)] for _ in range(3)]
        ours, theirs = np.min(turns, axis=0)
        cells = zip(ours, theirs, ("s", "s", "MB"), strict=True)
        rows.append([name, *(f"{a:,.1f} / {b:,.1f} {unit} = {a / b:.2f}" for a, b, unit in cells)])
    print_table("This release / the other", ["", "Time", "Processor time", "Memory"], rows)


def run_on_cluster(folder):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    from parimutuel import forecast

    apart(write_copies, folder / "ten.parquet")
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GB"}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        Client(cluster) as client,
    ):
        workers = client.run(os.getpid)
        start = time.perf_counter()
        result = forecast(dd.read_parquet(folder / "ten.parquet"))
        result.save(folder / "plan.parquet")
        seconds = time.perf_counter() - start
        assert client.run(os.getpid) == workers, "a worker was restarted"
        of_workers = max(client.run(peak_megabytes).values())
    of_client = peak_megabytes()
    n_rows = len(pd.read_parquet(folder / "plan.parquet", columns=["forecast"]))
    row = [f"{n_rows:,}", f"{seconds:.0f} s", f"{of_workers:,.0f} MB", f"{of_client:,.0f} MB"]
    print_table("Two workers of 2 GB", ["Rows", "Time", "A worker's peak", "The client's"], [row])


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--only", choices=["table", "cluster"])
    arguments = parser.parse_args()
    if not (arguments.other / "parimutuel").is_dir():
        parser.error(f"{arguments.other} holds no folder parimutuel; give a checkout's src")
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only != "cluster":
            compare_releases(Path(scratch), arguments.other)
        if arguments.only != "table":
            run_on_cluster(Path(scratch))
