"""Windows for submissions that are too long to be deadlines."""

from dataclasses import replace

import numpy as np

from parimutuel.core.checks import plural
from parimutuel.core.errors import Note
from parimutuel.inputs.hub.config import Hub, Round

# A hub that takes files for longer than this after a round's date does so to let late ones in.
_MOST_DAYS_LATE = 56


def close_long_windows(hub: Hub, newest_truth: np.datetime64) -> tuple[Hub, list[Note]]:
    """Such a round closes on its own date, once the hub's truth has reached that date.

    Otherwise it would learn from the truths that it forecasts, or wait a year to be scored.
    """
    overtaken = {
        name: replace(round, last_day=round.date)
        for name, round in hub.rounds.items()
        if _is_long(round) and round.date <= newest_truth
    }
    if not overtaken:
        return hub, []
    text = (
        f"The hub takes files for {plural(len(overtaken), 'round')} until long after their truth "
        "came out, so each counts as having closed at the end of its own date."
    )
    return replace(hub, rounds=hub.rounds | overtaken), [Note(text)]


def _is_long(round: Round) -> bool:
    if round.closes:  # A server has kept to this deadline.
        return False
    latest_deadline = round.date + np.timedelta64(_MOST_DAYS_LATE, "D")
    return bool(round.first_day <= round.date and round.last_day > latest_deadline)
