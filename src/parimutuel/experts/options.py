"""From an aggregator's options to its rule, refusing what the rule cannot do."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from parimutuel.core.checks import check_choice, check_range
from parimutuel.experts.by_level import ByLevel
from parimutuel.experts.losses import PINBALL, Loss, spread_of
from parimutuel.experts.problem import loss_name
from parimutuel.experts.rules import RULES, Rule
from parimutuel.market.agents import ETA_RANGE

_SWITCHES = ("gradient", "randomized")
_RANGES = {
    "learning_rate": (0, np.inf, "()"),
    "tax": (0, 0.5, "[]"),
    "stake": (0, 1, "(]"),
    "eta": (*ETA_RANGE, "[]"),
    "smoothing": (0, 1, "()"),
    "discount": (0, 1, "(]"),
}


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    """The options of `Aggregator`, which documents them."""

    rule: str = "auto"
    loss: Any = "square"
    quantiles: Any = None
    classes: Any = None
    bounds: Any = None
    experts: Any = None
    shared: bool = False
    pool: bool = False
    gradient: bool | None = None
    learning_rate: float | None = None
    randomized: bool | None = None
    random_state: Any = None
    tax: float | None = None
    stake: float | None = None
    eta: float | None = None
    smoothing: float | None = None
    discount: float | None = None

    def __post_init__(self) -> None:
        check_options(self)


def check_options(options: Options) -> dict[str, Any]:
    """The settings that the user has given the rule."""
    check_choice(options.rule, RULES, "rule")
    entry, loss = RULES[options.rule], loss_name(options.loss)
    if loss not in entry.losses:
        raise ValueError(
            f"the rule {options.rule!r} needs {entry.needs} ({', '.join(entry.losses)}), "
            f"so it cannot take the {loss} loss; 'auto' takes any"
        )
    given = {it: vars(options)[it] for it in (*_SWITCHES, *_RANGES)}
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        if name not in entry.options:
            takers = ", ".join(rule for rule, it in RULES.items() if name in it.options)
            raise ValueError(f"the rule {options.rule!r} has no {name}; that is for {takers}")
        if name in _RANGES:
            check_range(value, name, *_RANGES[name])
    if given.get("gradient") and given.get("randomized"):
        raise ValueError("a randomized rule follows one expert, so it has no gradient to take")
    return {name: (float if name in _RANGES else bool)(value) for name, value in given.items()}


def bounds_for(options: Options) -> Any:
    is_needed = RULES[options.rule].bounded and options.loss == "square"
    return (0, 1) if is_needed and options.bounds is None else options.bounds


def draw_seed(options: Options) -> int:
    is_drawn = bool(options.randomized)
    return int(np.random.default_rng(options.random_state).integers(2**62)) if is_drawn else 0


def make_rule(options: Options, loss: Loss, seed: int) -> Rule:
    """A rule that asks for the loss itself sees to quantile levels itself."""
    make, settings = RULES[options.rule].make, check_options(options)
    known = {"loss": loss, "seed": seed, "spread": 0.0 if options.gradient else spread_of(loss)}
    wanted = inspect.signature(make).parameters
    rule = make(**settings, **{name: it for name, it in known.items() if name in wanted})
    return ByLevel(rule) if loss.kind == PINBALL and "loss" not in wanted else rule
