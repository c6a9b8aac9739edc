"""Numbers as a reader is shown them."""

import math


def figure(value: float, digits: int = 4) -> str:
    """A number with this many decimals, or where that would mislead, significant digits."""
    if math.isnan(value):
        return "n/a"
    if abs(value) >= 1e9 or 0 < abs(value) < 10.0 ** (1 - digits):
        return f"{value:.{digits - 1}g}"
    whole_digits = len(str(int(abs(value))))
    return f"{value:.{max(0, digits + 1 - whole_digits)}f}"
