"""The plot of an aggregator's run. It draws on `ax`, or on new axes, and returns them."""

from datetime import date

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from parimutuel.experts.replay import Run
from parimutuel.report.canvas import draw_chart
from parimutuel.report.charts.axes import as_moments
from parimutuel.report.weights import weights_chart


def plot_weights(run: Run, *, time: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """The heaviest experts' weights over the rounds of `Aggregator.run`.

    Weights are averaged over quantile levels and over rounds of the same `time`, and in a long
    run over stretches of rounds.
    """
    when = np.arange(len(run.weights)) if time is None else np.asarray(time)
    if when.size and isinstance(when[0], date):  # Python's own, perhaps with a time zone.
        when = as_moments(dates.date2num(when) - dates.date2num(date(1970, 1, 1)))
    return draw_chart(weights_chart(run, when), ax)
