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


def amount(value: float, *, keeps_zeros: bool = False, like: float | None = None) -> str:
    """A number as a newspaper would print it: whole, or to four significant digits.

    A part of a sum can be given as many decimals as the sum has, by passing that as `like`.

    Examples:
        >>> [amount(value) for value in (45.0, 45.237, 12345.6, 0.0000464)]
        ['45', '45.24', '12,346', '0.0000464']
    """
    if math.isnan(value):
        return "n/a"
    if value == 0:
        return "0"
    size = abs(like or value)
    if not 1e-10 <= size < 1e15:
        return f"{value:.3g}"
    n_decimals = max(0, 3 - math.floor(math.log10(size)))
    text = f"{value:,.{n_decimals}f}"
    return text if keeps_zeros or not n_decimals else text.rstrip("0").rstrip(".")


def percent(share: float, number_format: str = ".1") -> str:
    """`number_format` gives the decimals, after a + if the sign is always wanted."""
    if abs(share) >= 100:
        return "over 9,999%" if share > 0 else "under −9,999%"
    sign, _, digits = number_format.partition(".")
    return f"{share:{sign}z.{digits}%}".replace("-", "−")
