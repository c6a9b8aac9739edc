"""Where pickles of the first design of `auto` look for its parts. See `core/old_pickles.py`."""

from parimutuel.core.old_pickles import Retired

InverseLoss = RecentError = LeastMeanSquares = Recalibrated = Kelly = Retired
