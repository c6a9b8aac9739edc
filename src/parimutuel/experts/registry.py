"""Which rules there are, and what each can do."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from parimutuel.experts.losses import LOSSES

Maker = TypeVar("Maker")

ANY_LOSS = (*LOSSES, "own")


class Entry(NamedTuple):
    make: Callable[..., Any]
    options: tuple[str, ...]  # Those of `Aggregator` that it takes.
    losses: tuple[str, ...]
    needs: str  # Why it takes no other loss.
    joins: bool  # Whether an expert who joins late is the same to it as one who has slept.
    bounded: bool  # Whether numbers must lie within `bounds`.
    design: int


RULES: dict[str, Entry] = {}


def rule(
    name: str,
    *,
    options: tuple[str, ...] = (),
    losses: tuple[str, ...] = ANY_LOSS,
    needs: str = "",
    joins: bool = False,
    bounded: bool = False,
    design: int = 1,
) -> Callable[[Maker], Maker]:
    """Enrol a rule's class under this name.

    Saved files and pickles hold a rule's state by position, and name its `design`. So a change to
    that state takes the next number, and a migration such as `earlier_auto/migration.py`.
    """

    def enrol(make: Any) -> Any:
        RULES[name] = Entry(make, options, losses, needs, joins, bounded, design)
        return make

    return enrol
