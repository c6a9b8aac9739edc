"""The server's limits on size and rate. The manual's page for organisers states them."""

import math
import time

from limits import RateLimitItem, parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from parimutuel.core.arrays import Floats
from parimutuel.server.refusal import Refusal
from parimutuel.tables.table import Table

UPLOAD_BYTES = 100 * 10**6
EXPANDED_BYTES = 250 * 10**6  # Of an upload, once unpacked.
ROWS = 2_000_000
NUMBERS_A_ROUND = 25_000_000  # rows × classes or levels
PARTS = 1000  # classes or levels
ID_COLUMNS = 8
REPEATS = 400  # Rounds that are scheduled at once.
DAYS_APART = 366  # Between those rounds.
LARGEST_NUMBER = 1e50  # The variance of squared errors must not overflow.
DESCRIPTION = 50_000  # characters
ATTACHMENTS = 50
TOTALS = 1000  # In one table.
ROWS_OF_TOTALS = 10_000

UPLOADS = parse("60/minute")  # By one entrant, with checks and refused files.
WRONG_PASSWORDS = parse("10/15 minutes")  # For one name, from one address.
SIGN_INS = parse("1000/15 minutes")  # From one address, which a whole lecture hall may share.
SIGN_UPS = parse("1000/hour")  # Likewise.
NEW_TOKENS = parse("100/day")  # For one entrant or organiser.

counts = MemoryStorage()
_limiter = MovingWindowRateLimiter(counts)


def spend(rate: RateLimitItem, what: str, *who: object) -> None:
    """Count one of `what`, or refuse it."""
    key = what, *map(str, who)
    if _limiter.hit(rate, *key):
        return
    reset_time = _limiter.get_window_stats(rate, *key).reset_time
    wait = max(1, math.ceil(reset_time - time.time()))
    text = f"Too many {what}: the limit is {rate}. Try again in {wait:,} s."
    raise Refusal(429, text, retry_after=wait)


def forget(rate: RateLimitItem, what: str, *who: object) -> None:
    _limiter.clear(rate, what, *map(str, who))


def refuse_large_numbers(table: Table, columns: list[str], values: Floats) -> None:
    """`values` were read from these columns. Only probabilities may have come from fewer."""
    for name, numbers in zip(columns, values.T, strict=False):
        reason = f"is larger than {LARGEST_NUMBER:g}, which is the limit"
        table.refuse(abs(numbers) > LARGEST_NUMBER, name, reason)
