"""An 80% interval's width, plus ten times the distance by which it misses."""

import numpy as np

from parimutuel.targets.metric import Metric, enrol


def winkler(intervals, y):
    lower, upper = intervals.T
    return upper - lower + 10 * np.maximum(0, np.maximum(lower - y, y - upper))


enrol(Metric("winkler", "Winkler score", "interval", winkler))
