"""Rounds a second, beside river's EWARegressor on the same forecasts.

Each of river's experts only looks its forecast up, and each round is one prediction and one update.
"""

import time

import numpy as np
from harness import best_times, print_table
from river import base, ensemble

from parimutuel import Aggregator

N_ROUNDS, N_SLOW_ROUNDS = 100_000, 2000


class Lookup(base.Regressor):
    def __init__(self, name):
        self.name = name

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x[self.name]


def simulate(n_rounds, n_experts):
    rng = np.random.default_rng(0)
    y = rng.normal(size=n_rounds)
    noise = rng.uniform(0.1, 1, n_experts) * rng.normal(size=(n_rounds, n_experts))
    return y[:, None] + noise, y


def measure(n_experts):
    forecasts, y = simulate(N_ROUNDS, n_experts)
    truths = y[:N_SLOW_ROUNDS].tolist()
    arrays = list(forecasts[:N_SLOW_ROUNDS])
    named = [dict(enumerate(row.tolist())) for row in arrays]

    def river():
        model = ensemble.EWARegressor([Lookup(i) for i in range(n_experts)])
        for row, truth in zip(named, truths, strict=True):
            model.predict_one(row)
            model.learn_one(row, truth)

    def one_by_one(rows):
        model = Aggregator(rule="mlpol")
        for row, truth in zip(rows, truths, strict=True):
            model.predict(row)
            model.update(row, truth)

    jobs = {
        "river": (river, N_SLOW_ROUNDS),
        "`run`, mlpol": (lambda: Aggregator(rule="mlpol").run(forecasts, y), N_ROUNDS),
        "`run`, auto": (lambda: Aggregator().run(forecasts, y), N_ROUNDS),
        "mlpol, a round a call, arrays": (lambda: one_by_one(arrays), N_SLOW_ROUNDS),
        "mlpol, a round a call, by name": (lambda: one_by_one(named), N_SLOW_ROUNDS),
    }
    times = best_times(*(job for job, _ in jobs.values()), repeats=9, clock=time.process_time)
    times /= [n_rounds for _, n_rounds in jobs.values()]
    return {
        name: f"{seconds * 1e6:.3g} µs ({times[0] / seconds:.3g}×)"
        for name, seconds in zip(jobs, times, strict=True)
    }


def growth(rule):
    forecasts, y = simulate(10 * N_ROUNDS, 10)
    short, long = best_times(
        lambda: Aggregator(rule=rule).run(forecasts[:N_ROUNDS], y[:N_ROUNDS]),
        lambda: Aggregator(rule=rule).run(forecasts, y),
        clock=time.process_time,
    )
    return long / short


if __name__ == "__main__":
    few, many = measure(10), measure(100)
    rows = [[name, few[name], many[name]] for name in few]
    print_table("Time a round (rounds a second over river's)", ["", "10 experts", "100"], rows)
    for name in ("mlpol", "auto"):
        print(f"\nTen times the rounds take {name} {growth(name):.1f} times as long.")
