"""Positions in a table."""

import numpy as np

from parimutuel.core.arrays import Integers


def narrowed(rows: Integers) -> Integers:
    """The positions in half the room. They are to be looked up by, and not multiplied."""
    return np.asarray(rows, np.int32 if len(rows) < 2**30 else np.intp)
