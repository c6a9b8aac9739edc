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


DESIGNS: dict[tuple[str, int], Entry] = {}
# Each rule's newest design, which is what a new aggregator gets.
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
    """Enrol a rule's class under this name and design.

    A saved or pickled aggregator goes on by its own `design`. So a change to a rule's arithmetic,
    defaults or state is enrolled under the next number, and leaves the earlier designs as they
    are: pickles name their classes, and hold their fields by position.
    """

    def enrol(make: Any) -> Any:
        if (name, design) in DESIGNS:
            raise ValueError(f"the rule {name!r} already has a design {design}")
        entry = DESIGNS[name, design] = Entry(make, options, losses, needs, joins, bounded, design)
        if name not in RULES or design > RULES[name].design:
            RULES[name] = entry
        return make

    return enrol
