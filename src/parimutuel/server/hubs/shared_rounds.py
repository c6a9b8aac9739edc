"""A hub's rounds. Each is the round of one name in every contest that has it."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.truth import DAY
from parimutuel.server.models import Hub, Round

# A hub's round has the first of these states that any of its parts has.
_STATES = ("open", "scheduled", "closing", "closed")


@dataclass(frozen=True)
class SharedRound:
    name: str
    parts: list[Round]  # In the order of the hub's contests.

    @property
    def state(self) -> str:
        return self.lead.state

    @property
    def lead(self) -> Round:
        """The part that gives its state and its times, should they differ."""
        return min(self.parts, key=lambda part: (_STATES.index(part.state), part.closes))

    @property
    def opens(self) -> datetime:
        return self.lead.opens

    @property
    def closes(self) -> datetime:
        return self.lead.closes

    @property
    def n_questions(self) -> int:
        return sum(part.n_questions for part in self.parts)


def of_hub(hub: Hub) -> list[SharedRound]:
    """In the order of their deadlines."""
    stored = Round.objects.filter(contest__hub=hub).prefetch_related("contest")
    by_name = defaultdict(list)
    for round in stored.order_by("contest"):
        by_name[round.name].append(round)
    shared = [SharedRound(name, parts) for name, parts in by_name.items()]
    return sorted(shared, key=lambda round: (round.closes, round.name))


def next_to_close(rounds: list[SharedRound]) -> SharedRound | None:
    """The open one that closes first, or else the next that is scheduled."""
    coming = [round for round in rounds if round.state in {"open", "scheduled"}]
    return min(coming, key=lambda round: (round.state != "open", round.closes), default=None)


def for_listing(hub: Hub) -> list[SharedRound]:
    """The newest first. Those that have not opened come last, since a season of them is long."""
    rounds = of_hub(hub)
    begun = [round for round in rounds if round.state != "scheduled"]
    scheduled = [round for round in rounds if round.state == "scheduled"]
    return begun[::-1] + scheduled


def listed_deadline(hub_round: config.Round, zone: ZoneInfo) -> datetime:
    """As `tasks.json` has it, wherever it has been moved to here."""
    return hub_round.closes or start_of(hub_round.last_day + DAY, zone)


def start_of(day: np.datetime64, zone: ZoneInfo) -> datetime:
    return datetime.fromisoformat(str(day)).replace(tzinfo=zone)
