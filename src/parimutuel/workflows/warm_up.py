"""Small jobs on made-up data, which between them compile all that the commands use."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parimutuel.core.compile_cache import cache_folders, can_write
from parimutuel.core.dispatch import compiling
from parimutuel.core.progress import counted
from parimutuel.market.model import Market
from parimutuel.market.prices import equilibrium
from parimutuel.market.rows.batches import MANY_ROWS
from parimutuel.workflows.blend import blend
from parimutuel.workflows.forecast import forecast

_N_ROWS, _MODELS = 60, ("a", "b", "c")


def warm_up() -> Path:
    """Compile the markets and the default rule; return the folder that keeps the result."""
    folders, jobs = cache_folders(), _jobs()
    if not can_write(folders[-1]):
        raise PermissionError(
            f"cannot write to {folders[0]}; set NUMBA_CACHE_DIR to a folder that can be written"
        )
    with compiling("always"):
        for job in counted(jobs, "Compiling", len(jobs)):
            job()
    return folders[-1]


def _jobs() -> list[Callable[[], Any]]:
    random, rows = np.random.default_rng(0), np.arange(_N_ROWS)
    y, labels = random.normal(size=_N_ROWS), rows % 3
    numbers = {model: y + random.normal(size=_N_ROWS) for model in _MODELS}
    quantiles = {f"{it}_q{q}": numbers[it] + q for it in _MODELS for q in (0.1, 0.5, 0.9)}
    beliefs = np.array([random.dirichlet(1 + np.eye(3)[k], len(_MODELS)) for k in labels])
    many = np.resize(rows, MANY_ROWS + 1)
    held_out = {it: pd.DataFrame(beliefs[:, i]) for i, it in enumerate(_MODELS)}

    def replay(columns: dict[str, Any], **options: Any) -> Any:
        table = pd.DataFrame({"time": rows, **columns, "y": y})
        return forecast(table, target="y", time="time", **options)

    return [
        partial(blend, held_out, pd.DataFrame({"y": labels}), target="y"),
        partial(equilibrium, beliefs, eta=[1, 2, np.inf]),  # As for rows that are hard to price.
        partial(Market().fit, beliefs[many], labels[many]),
        partial(Market().partial_fit, beliefs, labels),
        partial(replay, numbers, interval=90),
        partial(replay, quantiles, loss="pinball", recalibrate=True),
    ]
