"""What is done to the rule's forecasts afterwards: adding up, and making or mending intervals.

Each step looks across all series, but needs none of the experts' forecasts.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from parimutuel.combining.future import extra_widths
from parimutuel.combining.parts import Combined, gather_outline
from parimutuel.combining.rounds import Rounds, changes
from parimutuel.combining.totals import add_up
from parimutuel.combining.totals.checks import check_truths
from parimutuel.combining.totals.hierarchy import Hierarchy
from parimutuel.combining.vintages import Stage
from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.parts import Parts
from parimutuel.evaluation.conformal import Timing, conformal_quantiles, expert_spread
from parimutuel.evaluation.recalibration import recalibrated
from parimutuel.targets.kinds.quantiles.columns import inner_levels

# Of quantiles made from point forecasts: the hubs' levels, at which WIS is close to CRPS.
_LEVELS = (0.01, 0.025, *(n / 20 for n in range(1, 20)), 0.975, 0.99)


class Finish(NamedTuple):
    """What is asked for."""

    coverages: Sequence[float] = ()  # Of intervals around point forecasts.
    recalibrate: bool = False  # For quantiles.
    hierarchy: Hierarchy | None = None

    def levels_for(self, rounds: Rounds) -> list[float]:
        """Those of the fan, if there is one."""
        if self.coverages:
            return sorted({*_LEVELS, *ends_of(self.coverages)})
        levels = rounds.target.levels or []
        return levels if len(levels) > 1 else []


class Final(NamedTuple):
    """Each array has an entry for each round."""

    forecasts: Floats
    fan: Floats | None  # The combination as quantiles.
    is_open: Mask  # As in `AddedUp`.

    def take(self, rows: Integers) -> "Final":
        forecasts = self.forecasts[rows]
        fan = None
        if self.fan is self.forecasts:  # Quantiles are their own fan, and are not copied twice.
            fan = forecasts
        elif self.fan is not None:
            fan = self.fan[rows]
        return Final(forecasts, fan, self.is_open[rows])


class Finished(NamedTuple):
    combined: Combined
    final: Final


def ends_of(coverages: Sequence[float]) -> list[float]:
    """The levels at which central intervals begin and end."""
    ends = {0.5 + side * coverage / 2 for coverage in coverages for side in (-1, 1)}
    return sorted({round(end, 9) for end in ends})


def finish(parts: Parts[Combined], asked: Finish) -> Parts[Finished]:
    if len(parts) == 1 or not any(asked):
        return parts.map(partial(_finish_alone, asked))
    whole = gather_outline(parts)
    spread = np.concatenate(parts.gather(partial(_spread, asked)))[whole.order]
    plan = [Stage(0, len(spread), whole.rounds.y)]
    final = _finish(whole.rounds, whole.forecasts, spread, plan, asked)
    return parts.map(Finished, [final.take(rows) for rows in whole.rows_of_parts])


def _finish_alone(asked: Finish, part: Combined) -> Finished:
    spread = _spread(asked, part)
    return Finished(part, _finish(part.rounds, part.forecasts, spread, part.stages, asked))


def _spread(asked: Finish, part: Combined) -> Floats:
    rounds = part.rounds
    return expert_spread(rounds.forecasts) if asked.coverages else np.zeros(len(rounds.y))


def _finish(
    rounds: Rounds, forecasts: Floats, spread: Floats, plan: list[Stage], asked: Finish
) -> Final:
    is_open = np.zeros(len(forecasts), bool)
    if asked.hierarchy:
        check_truths(rounds, asked.hierarchy)
        forecasts, is_open = add_up(rounds, forecasts, asked.hierarchy, plan)
    levels = asked.levels_for(rounds)
    if asked.coverages:
        widen = partial(conformal_quantiles, forecasts, spread=spread, levels=np.array(levels))
        fan = _calibrate_in_stages(widen, rounds, plan)
        _widen_beyond_backtest(fan, forecasts, rounds)
        return Final(forecasts, fan, is_open)
    if levels and asked.recalibrate:
        stretch = partial(recalibrated, forecasts, levels=inner_levels(levels))
        forecasts = _calibrate_in_stages(stretch, rounds, plan)
    return Final(forecasts, forecasts if levels else None, is_open)


def _calibrate_in_stages(
    calibrate: Callable[..., Floats], rounds: Rounds, plan: list[Stage]
) -> Floats:
    starts = np.append(np.flatnonzero(changes(rounds.time)), len(rounds.y))
    horizons = rounds.horizons
    if rounds.is_future is not None:  # Those beyond the backtest start from its last horizon.
        horizons = np.minimum(horizons, horizons[~rounds.is_future].max(initial=0))
    parts = []
    for start, stop, y in plan:
        timing = Timing(starts[starts <= stop], rounds.settlements(y), rounds.series, horizons)
        parts.append(calibrate(y=y, timing=timing)[start:stop])
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _widen_beyond_backtest(fan: Floats, forecasts: Floats, rounds: Rounds) -> None:
    widths = extra_widths(rounds, forecasts)
    rows = np.flatnonzero(widths > 1)
    centres = forecasts[rows, None]
    wider = centres + (fan[rows] - centres) * widths[rows, None]
    is_signed = np.bincount(rounds.series, rounds.y < 0)[rounds.series[rows]] > 0
    may_be_negative = is_signed[:, None] | (centres < 0)
    fan[rows] = np.where(may_be_negative, wider, np.maximum(wider, 0))
