"""Combine the odds of bookmakers who come and go: python football.py ODDS.csv

The table has the columns date and result (H, D or A), and <bookmaker>_H, _D and _A with
decimal odds, as football-data.co.uk publishes them.
"""

import sys

import pandas as pd

from parimutuel import Aggregator

matches = pd.read_csv(sys.argv[1])
results = ["H", "D", "A"]
beliefs = {}
for bookmaker in [name.removesuffix("_H") for name in matches if name.endswith("_H")]:
    implied = 1 / matches[[f"{bookmaker}_{result}" for result in results]].to_numpy()
    beliefs[bookmaker] = implied / implied.sum(axis=1, keepdims=True)  # Without the margin.

for rule in ("auto", "aggregating"):
    aggregator = Aggregator(rule=rule, loss="brier", classes=results)
    # Matches of one date cannot learn from each other.
    run = aggregator.run(beliefs, matches.result, time=matches.date)
    print(
        f"{rule}: Brier score {run.loss:.4f}, regret {run.regret:.2f} in {len(matches):,} matches"
    )
