"""The demo's models of the epidemic. Each sees only what had been reported when it forecast.

A model takes the logs of the counts, by week and place, and gives theirs some weeks after the last.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtri

from parimutuel.core.arrays import Floats
from parimutuel.server.runtime.demo.epidemic import WEEKS_A_YEAR

Model = Callable[[Floats, int], Floats]

LEVELS = [0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975]
_N_CHECKED = 8  # A model's intervals come from its errors on this many of the latest weeks.

_DAMPING = 0.75  # The share of a week's growth that goes on into the next.
_USUAL_SHORTFALL = np.array([0.04, 0.15])  # Of the last two weeks' logs, before they are revised.


def _no_change(logs: Floats, ahead: int) -> Floats:
    return logs[-1]


def _own_trend(logs: Floats, ahead: int) -> Floats:
    """It takes late reports for a fall, and so runs low."""
    return logs[-1] + _growth(logs) * _damped(ahead)


def _revised_trend(logs: Floats, ahead: int) -> Floats:
    return _own_trend(_revised(logs), ahead)


def _shared_trend(logs: Floats, ahead: int) -> Floats:
    """Steady in the small places, but blind to one that is early or late."""
    logs = _revised(logs)
    return logs[-1] + np.median(_growth(logs)) * _damped(ahead)


def _last_year(logs: Floats, ahead: int) -> Floats:
    """It expects the same turns as a year ago, which no trend can foresee."""
    year_ago = len(logs) - 1 - WEEKS_A_YEAR

    def smoothed(week: int) -> Floats:
        return logs[week - 1 : week + 2].mean(axis=0)

    return _revised(logs)[-1] + smoothed(year_ago + ahead) - smoothed(year_ago)


BENCHMARK = "flat-baseline"
MODELS: dict[str, Model] = {
    BENCHMARK: _no_change,
    "trend-simple": _own_trend,
    "trend-revised": _revised_trend,
    "trend-shared": _shared_trend,
    "last-year": _last_year,
}


def _growth(logs: Floats) -> Floats:
    """For a week, over the last two."""
    return (logs[-1] - logs[-3]) / 2


def _damped(ahead: int) -> float:
    return sum(_DAMPING**week for week in range(1, ahead + 1))


def _revised(logs: Floats) -> Floats:
    revised = logs.copy()
    revised[-len(_USUAL_SHORTFALL) :] += _USUAL_SHORTFALL[:, None]
    return revised


def quantiles(model: Model, reports: Sequence[Floats], ahead: int) -> Floats:
    """By place and level. `reports` has the counts as they stood after each week so far."""
    logs = np.log1p(reports[-1])
    checked = range(len(reports) - _N_CHECKED, len(reports))
    errors = [logs[week] - model(np.log1p(reports[week - ahead]), ahead) for week in checked]
    spread = np.sqrt(np.mean(np.square(errors), axis=0))
    in_logs = model(logs, ahead)[:, None] + spread[:, None] * ndtri(LEVELS)
    return np.expm1(in_logs).clip(0).round(1)
