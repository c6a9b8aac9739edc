"""From statsforecast's backtest to a plan that adds up. It needs statsforecast.

The sales are made up: three products in four regions, month by month.
"""

import numpy as np
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoETS, SeasonalNaive, Theta

from parimutuel import forecast

random = np.random.default_rng(0)
months = pd.date_range("2017-01-01", periods=96, freq="MS", name="ds")
season = 1 + 0.3 * np.sin(2 * np.pi * months.month / 12)
sales = pd.DataFrame(index=months)
pairs = []
for product in ("tea", "coffee", "cocoa"):
    trend = np.exp(random.normal(0.003, 0.03, len(months)).cumsum())
    for region in ("north", "south", "east", "west"):
        name = f"{product}/{region}"
        sales[name] = random.poisson(random.uniform(20, 200) * trend * season)
        pairs += [(product, name), (region, name), ("all", name)]

# Each total is a series too, and the models forecast it as they do the others.
totals = pd.DataFrame(pairs, columns=["total", "part"])
for total, parts in totals.groupby("total")["part"]:
    sales[total] = sales[parts].sum(axis=1)
history = sales.melt(var_name="unique_id", value_name="y", ignore_index=False).reset_index()

models = StatsForecast([AutoETS(12), Theta(12), SeasonalNaive(12)], freq="MS")
backtest = models.cross_validation(df=history, h=6, step_size=6, n_windows=6)
future = models.forecast(df=history, h=6)

result = forecast(backtest, future=future, truth=history, totals=totals, interval=80)
print(result)

plan = result.predictions.pivot(index="ds", columns="unique_id", values="forecast")
print(plan[["tea", "coffee", "cocoa", "all"]].round(1))
