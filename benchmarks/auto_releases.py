"""`auto` beside earlier releases: its speed, and its loss after taking over from one half-way.

python benchmarks/auto_releases.py DATA OTHER_CHECKOUT/src [--only speed|handover]
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import best_times, print_table
from scipy.stats import gmean

from parimutuel import Aggregator

OURS = Path(__file__).resolve().parents[1] / "src"
LEVELS = np.linspace(0.04, 0.96, 23)


def under(source, function, *arguments):
    """Call one of this file's functions in a process that runs another checkout."""
    code = (
        "import pickle, sys, auto_releases\n"
        "name, arguments = pickle.load(sys.stdin.buffer)\n"
        "pickle.dump(getattr(auto_releases, name)(*arguments), sys.stdout.buffer)"
    )
    paths = os.pathsep.join([str(source), str(Path(__file__).parent)])
    done = subprocess.run(
        [sys.executable, "-c", code],
        input=pickle.dumps((function.__name__, arguments)),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": paths, "PARIMUTUEL_COMPILE": "always"},
        check=True,
    )
    return pickle.loads(done.stdout)


def microseconds_a_round():
    random = np.random.default_rng(0)
    y = random.normal(size=20_000)
    labels = random.integers(3, size=len(y))
    panel = dict(zip(("time", "series"), np.divmod(np.arange(len(y)), 100), strict=True))

    def numbers(n_experts):
        noise = random.uniform(0.1, 1, n_experts) * random.normal(size=(len(y), n_experts))
        return y[:, None] + noise

    def table(forecasts, truths, timing, **options):
        Aggregator(**options).run(forecasts, truths, **timing)

    def service(forecasts):
        aggregator = Aggregator()
        for row, truth in zip(forecasts, y.tolist(), strict=True):
            aggregator.predict(row)
            aggregator.update(row, truth)

    quantiles = numbers(30)[..., None] + 2 * (LEVELS - 0.5)
    beliefs = random.dirichlet([1, 1, 1], (len(y), 10))
    jobs = {
        "10 experts, one series": partial(table, numbers(10), y, {}),
        "100 experts, one series": partial(table, numbers(100), y, {}),
        "10 experts, 100 series": partial(table, numbers(10), y, panel),
        "30 experts, 23 quantiles": partial(
            table, quantiles, y, panel, loss="pinball", quantiles=LEVELS
        ),
        "10 experts, 3 classes": partial(table, beliefs, labels, {}, loss="log"),
        "10 experts, a round a call": partial(service, numbers(10)),
    }
    seconds = best_times(*jobs.values(), clock=time.process_time)
    return dict(zip(jobs, seconds * 1e6 / len(y), strict=True))


def compare_speed(other):
    turns = [[under(source, microseconds_a_round) for source in (OURS, other)] for _ in range(3)]
    rows = []
    for name in turns[0][0]:
        ours, theirs = (min(turn[side][name] for turn in turns) for side in (0, 1))
        rows.append([name, f"{ours:.3g} µs", f"{theirs:.3g} µs", f"{ours / theirs:.2f}"])
    print_table("Time a round", ["", "This release", "The other", "Ratio"], rows)


def save_and_go_on(jobs, folder):
    """The forecasts of each second half."""
    results = {}
    for name, (options, first, second) in jobs.items():
        aggregator = Aggregator(**options)
        aggregator.run(**first)
        aggregator.save(folder / name)
        results[name] = aggregator.run(**second).forecasts
    return results


def halves(rounds):
    dates = np.asarray(rounds.time)
    is_late = dates >= np.sort(dates)[len(dates) // 2]
    columns = {name: getattr(rounds, name) for name in rounds._fields[:5]}
    given = {name: np.asarray(column) for name, column in columns.items() if column is not None}
    return [{name: column[rows] for name, column in given.items()} for rows in (~is_late, is_late)]


def compare_handover(data, other):
    # The other release could not import this.
    from forecast_sets import OTHERS, PANELS, read_football, read_sets, score

    sets = read_sets(data, PANELS | OTHERS) | {"football_odds": read_football(data)}
    jobs = {
        name: ({"loss": rounds.loss, "quantiles": rounds.quantiles}, *halves(rounds))
        for name, rounds in sets.items()
    }
    ratios = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, theirs in under(other, save_and_go_on, jobs, Path(folder)).items():
            *_, second = jobs[name]
            ours = Aggregator.load(Path(folder, name)).run(**second).forecasts
            rest = sets[name]._replace(y=second["y"])
            ratios[f"`{name}`"] = score(rest, ours) / score(rest, theirs)
    ratios["*geometric mean*"] = gmean(list(ratios.values()))
    rows = [[name, f"{ratio:.3f}"] for name, ratio in ratios.items()]
    print_table("Loss on the second half", ["", "Over the other release's"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--only", choices=["speed", "handover"])
    options = parser.parse_args()
    # Python would fall back on the installed package, and compare it with itself.
    if not (options.other / "parimutuel").is_dir():
        parser.error(f"{options.other} holds no folder parimutuel; give a checkout's src")
    if options.only != "speed":
        compare_handover(options.data, options.other)
    if options.only != "handover":
        compare_speed(options.other)


if __name__ == "__main__":
    main()
