"""Forecasters of solar flares stake one unit a day on their probabilities.

Give the path of a CSV file with the columns date, y (0 or 1), and a probability for each
forecaster, empty where there is none. It is written for the data of Leka & Park (2019),
doi:10.7910/DVN/HYP74O.
"""

import sys

import pandas as pd

from parimutuel import WageringPool

if len(sys.argv) != 2:
    sys.exit(__doc__)
reports = pd.read_csv(sys.argv[1], index_col="date")
truth = reports.pop("y")

pool = WageringPool()
run = pool.run(reports, truth)
paid = pd.DataFrame(pool.payouts(reports.iloc[t], y) for t, y in enumerate(truth))
table = pd.DataFrame(
    {
        "days": reports.count(),
        "Brier score": reports.sub(truth, axis=0).pow(2).mean(),
        "profit": (paid - 1).sum(),
        "weight": pool.weights(),
    }
)
print(table.sort_values("profit", ascending=False).round(3))
print(f"The pool's Brier score is {run.loss:.3f}, and its regret {run.regret:.1f}. {run.guarantee}")
