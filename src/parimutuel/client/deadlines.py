"""A contest's rounds, and whether a file that names none of them has missed its own."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self

from parimutuel.core.errors import InputError

# So long after a deadline, a file may well have been meant to meet it.
_LONGEST_DOUBT = timedelta(hours=1)
_SHARE_IN_DOUBT = 0.1  # Of the time to the next deadline, so that hourly rounds stay usable.


class ListedRound(NamedTuple):
    """A round, as the server lists it."""

    name: str
    state: str
    opens: datetime
    closes: datetime

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        opens = datetime.fromisoformat(fields["opens"])
        closes = datetime.fromisoformat(fields["closes"])
        return cls(fields["name"], fields["state"], opens, closes)

    @property
    def is_closed(self) -> bool:
        return self.state in {"closing", "closed"}

    @property
    def deadline(self) -> str:
        return f"{self.closes.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def refuse_if_likely_late(closed: ListedRound, current: ListedRound) -> None:
    """Rounds often ask for the same ids, so the server would take a late file for the next."""
    doubt = min(_LONGEST_DOUBT, _SHARE_IN_DOUBT * (current.closes - closed.closes))
    follows_at_once = current.opens <= closed.closes
    if follows_at_once and datetime.now(UTC) < closed.closes + doubt:
        raise InputError(
            f"the round {closed.name!r} has just closed, at {closed.deadline}, so nothing was "
            f"sent. The round {current.name!r} is open",
            advice="if the predictions are for that one, name it with {round}",
        )
