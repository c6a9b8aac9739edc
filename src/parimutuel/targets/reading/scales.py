"""The logarithms as which predictions of a number may be saved."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.tables.sentinels import is_sentinel

_LARGEST_LOG = 300  # Anything so large is wild, and must not overflow.


class Scale(NamedTuple):
    title: str
    raised: Callable[[Floats], Floats]

    def undo(self, logs: Floats) -> Floats:
        """A code such as -999 stays one."""
        return np.where(is_sentinel(logs), logs, self.raised(np.minimum(logs, _LARGEST_LOG)))


# By the `form` of a model's reading. The first is the usual one.
SCALES = {
    "log1p": Scale("log(1 + x)", np.expm1),
    "log": Scale("log(x)", np.exp),
    "log10": Scale("log10(x)", lambda logs: 10**logs),
}
