"""The solver's speed, in passes: one pass is the time of np.exp(np.log(beliefs))."""

import subprocess
import sys
import tracemalloc

import numpy as np
from harness import best_times, print_table

from parimutuel import equilibrium

SHAPES = [
    (100_000, 20, 2),
    (100_000, 20, 10),
    (100_000, 100, 10),
    (100_000, 20, 26),
    (2000, 20, 1000),
]


def measure(n_rows, n_agents, n_classes):
    rng = np.random.default_rng(0)
    beliefs = rng.dirichlet(np.ones(n_classes), (n_rows, n_agents))
    terms = {"wealth": rng.dirichlet(np.ones(n_agents)), "eta": 1 + rng.gamma(3, 1, n_agents)}
    prices = equilibrium(beliefs, **terms)
    error = np.abs(
        prices[:100] / equilibrium(beliefs[:100], solver="tatonnement", **terms) - 1
    ).max()
    one_pass, one, two = best_times(
        lambda: np.exp(np.log(beliefs)),
        lambda: equilibrium(beliefs, n_jobs=1, **terms),
        lambda: equilibrium(beliefs, n_jobs=2, **terms),
        repeats=9,
    )
    tracemalloc.start()
    equilibrium(beliefs, n_jobs=2, **terms)
    extra = tracemalloc.get_traced_memory()[1] - prices.nbytes
    tracemalloc.stop()
    return [
        f"{n_agents} × {n_classes}",
        f"{one / n_rows * 1e6:.2f}",
        f"{one / one_pass:.1f}",
        f"{one / two:.2f}×",
        f"{extra / 2**20:.0f}",
        f"{error:.0e}",
    ]


if __name__ == "__main__":
    header = [
        "Agents × classes",
        "µs a row",
        "Passes",
        "Two threads",
        "Extra MB",
        "Off tâtonnement",
    ]
    print_table("equilibrium", header, [measure(*shape) for shape in SHAPES])
    command = [sys.executable, "-m", "parimutuel", "--help"]
    (seconds,) = best_times(lambda: subprocess.run(command, capture_output=True, check=True))
    print(f"\nparimutuel --help: {seconds:.2f} s")
