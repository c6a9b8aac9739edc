"""A small chain of shops whose sales add up, as Nixtla's libraries would backtest them."""

import numpy as np
import pandas as pd

MODELS = ["ETS", "Theta", "Naive"]
INDEX = ["unique_id", "ds"]


def sales(n_items=4, n_shops=3, n_days=90, seed=0, level=40.0):
    """A row for each day and a column for each series; and the table for `totals`."""
    random = np.random.default_rng(seed)
    sizes = level * random.lognormal(0, 0.5, (n_items, n_shops))
    drift = np.exp(random.normal(0, 0.03, (n_days, n_items, 1)).cumsum(axis=0))
    sold = random.poisson(sizes * drift).astype(float)
    names = {(i, s): f"item{i}/shop{s}" for i in range(n_items) for s in range(n_shops)}
    days = pd.date_range("2024-01-01", periods=n_days, name="ds")
    series = pd.DataFrame({name: sold[:, i, s] for (i, s), name in names.items()}, days)
    pairs = [(f"item{i}", name) for (i, _), name in names.items()]
    pairs += [(f"shop{s}", name) for (_, s), name in names.items()]
    pairs += [("Total", f"shop{s}") for s in range(n_shops)]
    totals = pd.DataFrame(pairs, columns=["total", "part"])
    for total, parts in totals.groupby("total", sort=False)["part"]:
        series = pd.concat([series, series[list(parts)].sum(axis=1).rename(total)], axis=1)
    return series, totals


def forecasts_from(series, n_known, horizon, seed=0):
    """With the truth, where there is one."""
    random = np.random.default_rng([seed, n_known])
    past = series.iloc[:n_known]
    days = pd.date_range(past.index[-1], periods=horizon + 1)[1:]
    rows = pd.MultiIndex.from_product([series.columns, days], names=INDEX).to_frame(index=False)
    levels = [past.ewm(alpha=0.3).mean().iloc[-1], past.iloc[-14:].mean(), past.iloc[-1]]
    for model, level in zip(MODELS, levels, strict=True):
        rows[model] = np.repeat(level.to_numpy(), horizon) * random.lognormal(0, 0.04, len(rows))
    y = series.reindex(days).to_numpy().T.ravel()
    return rows.assign(cutoff=past.index[-1], y=y)


def backtest(series, horizon=5, n_cutoffs=8, step=None):
    step = step or horizon
    starts = len(series) - horizon - step * np.arange(n_cutoffs)[::-1]
    return pd.concat([forecasts_from(series, n, horizon) for n in starts], ignore_index=True)


def future(series, horizon=5):
    return forecasts_from(series, len(series), horizon).drop(columns=["cutoff", "y"])


def with_intervals(table, share=0.3):
    ends = {"lo-80": 1 - share, "hi-80": 1 + share}
    return table.assign(
        **{f"{model}-{end}": table[model] * it for model in MODELS for end, it in ends.items()}
    )


def history(series):
    return series.melt(var_name="unique_id", value_name="y", ignore_index=False).reset_index()


def gaps(plan, totals, column="forecast"):
    """Each total's forecast less the sum of its parts', wherever it has one."""
    times = [name for name in ("cutoff", "ds") if name in plan]
    wide = plan.pivot(index=times, columns="unique_id", values=column)
    found = [
        wide[total] - wide.reindex(columns=parts).sum(axis=1)
        for total, parts in totals.groupby("total")["part"]
        if total in wide
    ]
    return pd.concat(found).dropna().to_numpy()


def has_note(result, text):
    return any(text in note for note in result.summary["notes"])
