"""Small jobs on made-up data, which between them compile all that the commands use."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from parimutuel.core.compile_cache import cache_folders, can_write
from parimutuel.core.dispatch import compiling
from parimutuel.core.progress import counted
from parimutuel.market.model import Market
from parimutuel.market.prices import equilibrium
from parimutuel.market.rows.batches import MANY_ROWS
from parimutuel.workflows.blend import blend
from parimutuel.workflows.forecast import forecast
from parimutuel.workflows.result import Result

_N_ROWS = 60
_MODELS = ("a", "b", "c")
_LEVELS = (0.1, 0.5, 0.9)


def warm_up() -> Path:
    """Compile the markets and the default rule; return the folder that keeps the result."""
    folders = cache_folders()
    jobs = _jobs()
    if not can_write(folders[-1]):
        raise PermissionError(
            f"cannot write to {folders[0]}; set NUMBA_CACHE_DIR to a folder that can be written"
        )
    with compiling("always"):
        for job in counted(jobs, "Compiling", len(jobs)):
            job()
    return folders[-1]


def _jobs() -> list[Callable[[], object]]:
    random = np.random.default_rng(0)
    rows = np.arange(_N_ROWS)
    y = random.normal(size=_N_ROWS)
    labels = rows % 3
    numbers = {model: y + random.normal(size=_N_ROWS) for model in _MODELS}
    quantiles = {
        f"{model}_q{level}": numbers[model] + level for model in _MODELS for level in _LEVELS
    }
    beliefs = np.array([random.dirichlet(1 + np.eye(3)[k], len(_MODELS)) for k in labels])
    many = np.resize(rows, MANY_ROWS + 1)
    held_out = {model: pd.DataFrame(beliefs[:, i]) for i, model in enumerate(_MODELS)}

    def replay(columns: Mapping[str, ArrayLike], **options: Any) -> Result:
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
