"""Codes such as -999 and 99999, which people type where they have no value."""

import numpy as np

from parimutuel.core.arrays import Floats, Mask

_RUNS_OF_NINES = 10.0 ** np.arange(3, 16) - 1
_LEAST_SLIPS = 3
_ROWS_A_SLIP = 1000


def is_sentinel(values: Floats) -> Mask:
    return np.isin(np.abs(values), _RUNS_OF_NINES)


def may_hold_sentinels(values: Floats) -> bool:
    """Whether any is as large as one, which is quick to see."""
    return bool((values >= _RUNS_OF_NINES[0]).any() or (values <= -_RUNS_OF_NINES[0]).any())


def count_slips_allowed(n_rows: int) -> int:
    """So few odd cells in a column may be mistakes. More are taken to be meant."""
    return max(_LEAST_SLIPS, n_rows // _ROWS_A_SLIP)
