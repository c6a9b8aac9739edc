"""The date that each of a hub's tasks is about."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parimutuel.inputs.hub.config import DAYS_IN, LONGEST_HORIZON, Hub
from parimutuel.inputs.hub.truth import DATE, DAY, Truth, is_filled_in

_DAYS_IN_MONTH = range(28, 32)


def find_time_unit(truth: Truth) -> str | None:
    """The step between the truth's dates, for a target that does not state its own."""
    dated = [frame for frame in truth if frame is not None and DATE in frame]
    if not dated:
        return None
    steps = np.diff(np.unique(dated[0][DATE].dropna())) // DAY
    least_step = min(steps, default=0)
    if least_step in _DAYS_IN_MONTH:
        return "month"
    return next((unit for unit, n_days in DAYS_IN.items() if n_days == least_step), None)


def target_dates(
    hub: Hub, unit: str | None, tasks: pd.DataFrame, origins: NDArray[np.datetime64]
) -> NDArray[np.datetime64]:
    """The date that each task is about: as given, or its horizon after its origin; else NaT."""
    if is_filled_in(tasks, hub.target_date):
        return as_dates(tasks[hub.target_date])
    if not is_filled_in(tasks, hub.horizon):
        return np.full(len(tasks), np.datetime64("NaT", "us"))

    if hub.horizon_origin in tasks:
        own_origins = as_dates(tasks[hub.horizon_origin])
        origins = np.where(np.isnat(own_origins), origins, own_origins)
    return dates_ahead(origins, tasks[hub.horizon], unit)


def dates_ahead(
    origins: NDArray[np.datetime64], cells: pd.Series, unit: str | None
) -> NDArray[np.datetime64]:
    """`cells` hold each task's horizon. NaT where that is no number, or the unit is not known."""
    horizons = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    horizons = np.where(np.abs(horizons) <= LONGEST_HORIZON, horizons, np.nan)
    if unit == "month":
        pairs = zip(pd.to_datetime(origins), horizons, strict=True)
        return np.array([_add_months(origin, n_months) for origin, n_months in pairs], "M8[us]")
    days = horizons * DAYS_IN.get(unit or "", np.nan)
    return (origins + pd.to_timedelta(days, "D").to_numpy()).astype("M8[us]")


def spanning_offset(
    reached: NDArray[np.datetime64], allowed: NDArray[np.datetime64]
) -> np.timedelta64:
    """What moves the dates `reached` among those `allowed`, with the same ends; else zero."""
    reached = reached[~np.isnat(reached)]
    allowed = allowed[~np.isnat(allowed)]
    if len(reached) and len(allowed):
        offset: np.timedelta64 = allowed.min() - reached.min()
        moved = reached + offset
        if moved.max() == allowed.max() and np.isin(moved, allowed).all():
            return offset
    return 0 * DAY


def as_dates(cells: pd.Series) -> NDArray[np.datetime64]:
    return pd.to_datetime(cells, format="%Y-%m-%d", errors="coerce").to_numpy("M8[us]")


def _add_months(origin: pd.Timestamp, n_months: float) -> np.datetime64:
    if np.isnan(n_months):
        return np.datetime64("NaT", "us")
    if origin.is_month_end:
        return (origin + pd.offsets.MonthEnd(int(n_months))).to_datetime64()
    return (origin + pd.DateOffset(months=int(n_months))).to_datetime64()
