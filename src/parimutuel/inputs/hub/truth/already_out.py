"""Tasks whose truth was already out when their round closed. They count in no headline score."""

import numpy as np
import pandas as pd

from parimutuel.core.arrays import Mask
from parimutuel.core.checks import plural
from parimutuel.inputs.hub.truth import DAY


def describe_already_out(n_tasks: int) -> str:
    return (
        f"The scores leave out {plural(n_tasks, 'task')} whose truth was already out: the horizon "
        "is negative, or a version dated before the deadline has the truth."
    )


def find_already_out(
    horizons: pd.Series, dates: pd.Series, first_versions: pd.Series, deadlines: pd.Series
) -> Mask:
    """Each argument has a cell for each task. A round's tasks are known by their deadline.

    `first_versions` holds the earliest `as_of` that has the task's truth. A truth with no `as_of`
    shows nothing, since an organiser may have loaded it early and kept it sealed.
    """
    is_behind = pd.to_numeric(horizons, errors="coerce") < 0
    # A round that only looks back is a nowcast, or an exercise on old data, and is scored whole.
    has_other_horizons = ~is_behind.groupby(deadlines).transform("all")
    is_past = dates < deadlines
    looks_ahead = (dates >= deadlines).groupby(deadlines).transform("any")
    was_published = is_past & (first_versions + DAY <= deadlines)
    return np.asarray((is_behind & has_other_horizons) | (was_published & looks_ahead), bool)
