"""An aggregator's saved form, which every later release must go on reading."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

from parimutuel.core.files import PathLike
from parimutuel.core.state import load_state, save_state
from parimutuel.experts.desk import Ticket
from parimutuel.experts.problem import loss_name
from parimutuel.experts.rules import RULES

if TYPE_CHECKING:
    from parimutuel.experts.aggregator import Aggregator

Loaded = TypeVar("Loaded", bound="Aggregator")


def save_aggregator(aggregator: "Aggregator", path: PathLike) -> None:
    """Options left unset are left out, so that a release with fewer of them can read the file."""
    options = {field.name: getattr(aggregator, field.name) for field in fields(aggregator)}
    options |= {"random_state": None, "loss": loss_name(aggregator.loss)}
    state = {
        "options": {name: value for name, value in options.items() if value is not None},
        "design": RULES[aggregator.rule].design,
        "seed": aggregator._seed,
        "desk": aggregator._desk and aggregator._desk.to_state(),
        "open": [[key, *(ticket or ())] for key, ticket in aggregator._open.items()],
    }
    save_state(path, "Aggregator", state)


def load_aggregator(cls: type[Loaded], path: PathLike, loss: Any) -> Loaded:
    loaded = load_state(
        path, "Aggregator", lambda state: _objection(cls, state, loss) or _restore(cls, state, loss)
    )
    if isinstance(loaded, str):
        raise ValueError(f"{path} {loaded}")
    return loaded


def _objection(cls: type["Aggregator"], state: dict[str, Any], loss: Any) -> str | None:
    """Why a file that is whole cannot be opened."""
    options = state["options"]
    rule, known = options["rule"], {field.name for field in fields(cls)}
    if rule not in RULES or state["design"] > RULES[rule].design or set(options) - known:
        return f"holds a newer parimutuel's form of the rule {rule!r}: upgrade to open it"
    if cls.rule == "wsu" != rule:
        return f"holds an Aggregator with the rule {rule!r}, not a {cls.__name__}"
    if options["loss"] == "own" and not callable(loss):
        return "was saved with a loss of your own; pass that function again as loss="
    if options["loss"] != "own" and loss is not None:
        return f"was saved with the {options['loss']} loss, so it takes no loss="
    return None


def _restore(cls: type[Loaded], state: dict[str, Any], loss: Any) -> Loaded:
    aggregator = cls(**state["options"] | ({} if loss is None else {"loss": loss}))
    aggregator._seed = int(state["seed"])
    aggregator._open = {key: Ticket(*ticket) if ticket else None for key, *ticket in state["open"]}
    if saved := state["desk"]:
        desk = aggregator._new_desk(saved["shape"], saved["classes"], None, saved["n_experts"])
        aggregator._desk = desk.restored(saved, [it for it in aggregator._open.values() if it])
    return aggregator
