"""Time to solve a random 1000 × 1000 zero-sum game, beside SciPy's HiGHS."""

import time

import numpy as np
from harness import print_table
from scipy.optimize import linprog

from parimutuel import solve_game


def by_linear_program(losses, method):
    """Minimise v subject to Aᵀp ≤ v; returns the duality gap."""
    n, m = losses.shape
    found = linprog(
        np.append(np.zeros(n), 1),
        np.column_stack([losses.T, -np.ones(m)]),
        np.zeros(m),
        [np.append(np.ones(n), 0)],
        [1],
        [(0, None)] * n + [(None, None)],
        method,
    )
    return (found.x[:n] @ losses).max() - (losses @ -found.ineqlin.marginals).min()


if __name__ == "__main__":
    game = np.random.default_rng(0).uniform(size=(1000, 1000))
    solve_game(game[:2, :2])
    solvers = {
        "`solve_game`, `tol=1e-4`": lambda: solve_game(game, tol=1e-4).gap,
        "`solve_game`": lambda: solve_game(game).gap,
        "HiGHS, interior point": lambda: by_linear_program(game, "highs-ipm"),
        "HiGHS, its default": lambda: by_linear_program(game, "highs"),
    }
    rows = []
    for name, solve in solvers.items():
        start, gap = time.perf_counter(), solve()
        rows.append([name, f"{time.perf_counter() - start:.2f}", f"{gap / np.ptp(game):.0e}"])
    print_table("A 1000 × 1000 game", ["", "Seconds", "Gap, of the range"], rows)
