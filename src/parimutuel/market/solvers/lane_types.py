"""Names for what holds one value for each of `WIDTH` rows.

These are numba's types, made in `core/lanes.py`, and Python has no class for them.
"""

from typing import Any

LaneArray = Any  # Each entry has a number for each row.
LaneMask = Any  # A truth value for each row.
