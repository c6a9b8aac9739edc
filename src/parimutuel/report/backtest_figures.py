"""The figures of a forecast's report."""

from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from parimutuel.combining.dated import Rounds
from parimutuel.core.arrays import Floats, Integers, Moments
from parimutuel.evaluation.backtest import Backtest, horizons
from parimutuel.evaluation.gains import most_regretted
from parimutuel.report.summary import Figure
from parimutuel.targets.metric import Metric

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SERIES = 4
_MOST_POINTS = 400
_WIDE = (10.5, 2.9)


def series_name(key: tuple[str, ...]) -> str:
    return " / ".join(key)


def choose_figures(rounds: Rounds, test: Backtest, metric: Metric) -> list[Figure]:
    """Of many series, those that lose the most are drawn."""
    losses = np.bincount(rounds.series, np.nan_to_num(test.combined))
    is_nearest = horizons(rounds) == 0
    figures = []
    for series in np.argsort(-losses, kind="stable")[:_MOST_SERIES]:
        rows = np.flatnonzero((rounds.series == series) & is_nearest)
        figures.append(_forecast_figure(rounds, test, rows, len(losses)))
    run = replace(test.run, experts=rounds.experts)
    averaged = ", averaged over the series" if len(losses) > 1 else ""
    figures.append(
        Figure(
            "Weights over time",
            f"Each expert's share{averaged}.",
            lambda ax: _plots().plot_weights(run, time=rounds.time, ax=ax),
            _WIDE,
        )
    )
    if not np.isnan(test.combined).all():
        figures.append(_regret_figure(rounds, test, metric))
    return figures


def _regret_figure(rounds: Rounds, test: Backtest, metric: Metric) -> Figure:
    i = most_regretted(test)

    def draw(ax: "Axes") -> None:
        own = ~np.isnan(test.experts[:, i] + test.uncalibrated)
        counts = np.where(own.cumsum(), own.cumsum(), np.nan)
        ours = np.where(own, test.uncalibrated, 0).cumsum() / counts
        theirs = np.where(own, test.experts[:, i], 0).cumsum() / counts

        def gaps(losses: Floats, rows: Integers) -> tuple[Moments, Floats]:
            score = np.vectorize(metric.from_loss, otypes=[float])
            with np.errstate(invalid="ignore"):
                return rounds.time[rows], score(losses) - score(theirs[rows])

        ends = np.searchsorted(rounds.time, np.unique(rounds.time), "right") - 1
        step = 1 + len(ends) // _MOST_POINTS
        ends = ends[::-step][::-1]  # Thinned from the end, so that the last time is drawn.
        curves = {"regret": gaps(ours[ends], ends)}
        if test.scored_bound is not None:
            n_issued, _, bounds = map(np.array, zip(*test.trace(), strict=True))
            rows = n_issued - 1
            curves["bound"] = gaps(theirs[rows] + bounds / counts[rows], rows)
        _plots().plot_regret(curves, f"Excess {metric.title}", ax)

    caption = (
        f"The {metric.title} so far, less that of {rounds.experts[i]} on its own {rounds.noun}s."
    )
    return Figure("Regret", caption, draw, _WIDE)


def _forecast_figure(rounds: Rounds, test: Backtest, rows: Integers, n_series: int) -> Figure:
    name = series_name(rounds.keys[rounds.series[rows[0]]])
    target = rounds.target
    has_classes = target.is_bounded
    shown = -1 if len(target.columns) == 2 else 0  # The class whose probability is drawn.
    caption = f"The latest {rounds.noun}s, by the time at which each was forecast."
    if len(rows) < (rounds.series == rounds.series[rows[0]]).sum():
        caption += " The nearest horizon."
    if has_classes:
        caption += f" The probability of {target.columns[shown]}, and whether it came."
    if n_series > _MOST_SERIES:
        caption += f" One of the {_MOST_SERIES} series, of {n_series:,}, with the largest loss."

    def draw(ax: "Axes") -> None:
        y = rounds.y[rows]
        ours = test.forecasts[rows]
        theirs = rounds.forecasts[rows]
        if has_classes:
            y = target.certain(y)[:, shown]
        if target.shape and not test.fan:
            ours = ours[:, shown]
            theirs = theirs[:, :, shown]
        if test.fan:
            middle, bands = _quantile_bands(test.fan.quantiles[rows], np.array(test.fan.levels))
            if ours.ndim == 2:
                ours = middle
        else:
            bands = {"experts' range": (np.fmin.reduce(theirs, 1), np.fmax.reduce(theirs, 1))}
        _plots().plot_forecast(rounds.time[rows], y, ours, bands, ax)

    title = f"Forecast and truth: {name}" if name else "Forecast and truth"
    return Figure(title, caption, draw, _WIDE)


def _quantile_bands(
    forecasts: Floats, levels: Floats
) -> tuple[Floats, dict[str, tuple[Floats, Floats]]]:
    """The levels nearest to the median, and to the central 95%, 80% and 50%."""

    def nearest(level: float) -> int:
        return int(np.abs(levels - level).argmin())

    def name(a: int, b: int) -> str:
        if np.isclose(levels[a] + levels[b], 1):
            return f"{100 * (levels[b] - levels[a]):g}% interval"
        return f"quantiles {levels[a]:g} to {levels[b]:g}"

    ends = [(nearest(tail), nearest(1 - tail)) for tail in (0.025, 0.1, 0.25)]
    bands = {name(a, b): (forecasts[:, a], forecasts[:, b]) for a, b in ends if a < b}
    return forecasts[:, nearest(0.5)], bands


def _plots() -> ModuleType:
    """Matplotlib is slow to import, and most runs draw nothing."""
    from parimutuel.report import forecast_plots

    return forecast_plots
