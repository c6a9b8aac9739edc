"""Made-up sales in the shape of the M5 contest: 3,049 items in 10 stores, and their totals."""

import numpy as np
import pandas as pd

N_DAYS, N_CUTOFFS, N_MODELS = 28, 3, 8
STORES = [
    f"{state}_{n}" for state, count in [("CA", 4), ("TX", 3), ("WI", 3)] for n in range(count)
]
LEVELS = [[], ["state"], ["store"], ["category"], ["department"], ["item"], ["item", "state"]]
LEVELS += [[place, kind] for place in ("state", "store") for kind in ("category", "department")]


def hierarchy():
    """The table for `totals`, which makes 42,840 series."""
    leaves = pd.MultiIndex.from_product([range(3049), STORES], names=["n", "store"]).to_frame(False)
    leaves["item"] = "item" + leaves.n.astype(str)
    leaves["department"] = "department" + (leaves.n % 7).astype(str)
    leaves["category"] = "category" + (leaves.n % 7 // 3).astype(str)
    leaves["state"] = leaves.store.str[:2]
    part = leaves.item + "/" + leaves.store
    names = [
        list(map("/".join, leaves[level].to_numpy())) if level else "Total" for level in LEVELS
    ]
    return pd.concat([pd.DataFrame({"total": name, "part": part}) for name in names])


def backtest(summing, names, seed=0):
    """`summing` is (totals, leaves), and `names` has the totals first."""
    random = np.random.default_rng(seed)
    sizes = random.lognormal(-0.5, 1.3, (summing.shape[1], 1))
    week = 1 + 0.3 * np.sin(np.arange(N_DAYS) * 2 * np.pi / 7)
    windows = []
    for n in range(N_CUTOFFS):
        of_leaves = sizes * random.lognormal(0, 0.15, sizes.shape) * week
        sold = random.poisson(of_leaves)
        means, y = (np.vstack([summing @ own, own]) for own in (of_leaves, sold))
        cutoff = np.datetime64("2016-02-28", "s") + np.timedelta64(N_DAYS * n, "D")
        days = cutoff + np.arange(1, N_DAYS + 1).astype("m8[D]")
        window = {"unique_id": np.repeat(names, N_DAYS), "ds": np.tile(days, len(names))}
        window |= {"cutoff": cutoff, "y": y.ravel()}
        for model in range(N_MODELS):
            lasting = random.lognormal(0, 0.1 + 0.04 * model, (len(names), 1))
            forecasts = means * lasting * random.lognormal(0, 0.1, means.shape)
            window[f"model{model}"] = forecasts.ravel().astype(np.float32)
        windows.append(pd.DataFrame(window))
    return pd.concat(windows).sort_values("unique_id", kind="stable", ignore_index=True)
