"""Price exact scores from odds on the result and total goals: python joint_football.py SCORES.csv

The table is in time order, with the columns odds_H, odds_D, odds_A, odds_under and odds_over (2.5
goals), home_goals and away_goals. No bookmaker was asked for a score.
"""

import sys

import numpy as np
import pandas as pd

from parimutuel import JointMarket

matches = pd.read_csv(sys.argv[1])
scores = matches[["home_goals", "away_goals"]].clip(upper=6)
past, future = matches[: 2 * len(matches) // 3], matches[2 * len(matches) // 3 :]


def beliefs(rows):
    def implied(*cells):
        inverse = pd.DataFrame({cell: 1 / rows[f"odds_{cell}"] for cell in cells})
        return inverse.div(inverse.sum(axis=1), axis=0)  # Without the margin.

    return {"result": implied("H", "D", "A"), "total": implied("under", "over")}


market = JointMarket(
    variables=dict.fromkeys(scores, range(7)),
    views={
        "result": lambda y: np.sign(y.home_goals - y.away_goals).map({1: "H", 0: "D", -1: "A"}),
        "total": lambda y: np.where(y.home_goals + y.away_goals > 2.5, "over", "under"),
    },
).fit(beliefs(past), scores.loc[past.index])

loss = -market.log_price(beliefs(future), scores.loc[future.index]).mean()
print(f"Log loss of the exact score: {loss:.4f}")
last = beliefs(future[-1:])
print("The last match's likeliest score:", market.predict(last)[0])
print("Both teams score:", market.price(last, lambda y: (y > 0).all(axis=1))[0].round(3))
wins = market.price(last, lambda y: y.home_goals > y.away_goals, given={"away_goals": 1})
print("The home team wins, if it concedes one:", wins[0].round(3))
