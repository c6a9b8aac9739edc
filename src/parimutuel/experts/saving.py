"""An aggregator's saved form, which every later release must go on reading."""

from collections.abc import Hashable
from dataclasses import fields
from typing import Any, TypeVar

from parimutuel.core.files import PathLike
from parimutuel.core.state import load_state, save_state
from parimutuel.experts.earlier_auto.migration import migrate
from parimutuel.experts.learners import Learners, OpenRound
from parimutuel.experts.options import Options, make_learners
from parimutuel.experts.problem import loss_name
from parimutuel.experts.rules import RULES

Loaded = TypeVar("Loaded", bound=Options)
# None for a round that was issued before any expert had spoken.
OpenRounds = dict[Hashable, OpenRound | None]

_LEARNERS = "desk"  # Their key in the file.


def save_aggregator(
    path: PathLike, options: Options, learners: Learners | None, open_rounds: OpenRounds
) -> None:
    """Options left unset are left out, so that a release with fewer of them can read the file."""
    given = {field.name: getattr(options, field.name) for field in fields(options)}
    given |= {"random_state": None, "loss": loss_name(options.loss)}
    state = {
        "options": {name: value for name, value in given.items() if value is not None},
        "design": options._design,
        "seed": options._seed,
        _LEARNERS: learners and learners.to_state(),
        "open": [[key, *(issued or ())] for key, issued in open_rounds.items()],
    }
    save_state(path, "Aggregator", state)


def load_aggregator(
    path: PathLike, cls: type[Loaded], loss: Any
) -> tuple[Loaded, Learners | None, OpenRounds]:
    """What `save_aggregator` was given, with the options as a `cls`."""
    loaded = load_state(
        path, "Aggregator", lambda state: _objection(cls, state, loss) or _restore(cls, state, loss)
    )
    if isinstance(loaded, str):
        raise ValueError(f"{path} {loaded}")
    return loaded


def restore_state(
    options: Options, design: int, saved: dict[str, Any] | None, open_rounds: OpenRounds
) -> tuple[Learners | None, OpenRounds]:
    """In today's design of the rule, from what `Learners.to_state` gave under this one."""
    if not saved:
        return None, open_rounds
    blank = make_learners(options, saved["shape"], saved["classes"], None, saved["n_experts"])
    if design != RULES[options.rule].design:
        return migrate(design, blank, saved, open_rounds)
    issued = [issued for issued in open_rounds.values() if issued]
    return blank.restored(saved, issued), open_rounds


def _objection(cls: type[Options], state: dict[str, Any], loss: Any) -> str | None:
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


def _restore(
    cls: type[Loaded], state: dict[str, Any], loss: Any
) -> tuple[Loaded, Learners | None, OpenRounds]:
    own_loss = {} if loss is None else {"loss": loss}
    options = cls(**state["options"] | own_loss)
    options._seed = int(state["seed"])
    open_rounds = {key: OpenRound(*issued) if issued else None for key, *issued in state["open"]}
    return options, *restore_state(options, state["design"], state[_LEARNERS], open_rounds)
