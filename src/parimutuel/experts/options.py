"""From an aggregator's options to its rule, refusing what the rule cannot do."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from parimutuel.core.checks import check_choice, check_range, listed
from parimutuel.experts.by_level import ByLevel
from parimutuel.experts.learners import Learners
from parimutuel.experts.losses import PINBALL, Loss, spread_of
from parimutuel.experts.problem import Problem, loss_name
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

    _design = 1  # That of a pickle which names none.
    _seed = 0

    def __post_init__(self) -> None:
        """Faults show now, not at the first round. Lists are copied, so that they stay put."""
        for name in ("quantiles", "classes", "bounds", "experts"):
            vars(self)[name] = _as_list(getattr(self, name), name)
        check_choice(self.rule, RULES, "rule")
        self._design = RULES[self.rule].design
        check_options(self)
        if self.experts is not None and len(set(self.experts)) < max(len(self.experts), 1):
            raise ValueError(f"experts must be names that differ, not [{listed(self.experts, 20)}]")
        shape = vector_shape(self)
        problem = Problem(self.loss, shape, self.quantiles, self.classes, bounds_for(self))
        make_rule(self, problem.loss).sizes(len(self.experts or [None]), problem.width)
        if self.randomized:
            self._seed = int(np.random.default_rng(self.random_state).integers(2**62))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dataclass_fields__ and name in vars(self):
            raise AttributeError(f"{name} cannot be changed, since what is learnt depends on it")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        options = ((it.name, getattr(self, it.name), it.default) for it in fields(self))
        given = (f"{name}={value!r}" for name, value, default in options if value != default)
        return f"{type(self).__name__}({', '.join(given)})"


def _as_list(value: Any, name: str) -> list[Any] | None:
    value = value.tolist() if isinstance(value, np.ndarray) and value.dtype.kind != "M" else value
    if name == "quantiles" and isinstance(value, float | np.floating):
        return [value]
    if isinstance(value, str | set | frozenset) or not isinstance(value, Iterable | None):
        raise ValueError(f"{name} must be a list, not {value!r}")
    return None if value is None else list(value)


def check_options(options: Options) -> dict[str, Any]:
    """The settings that the user has given the rule."""
    entry, loss = RULES[options.rule], loss_name(options.loss)
    if loss not in entry.losses:
        raise ValueError(
            f"the rule {options.rule!r} needs {entry.needs} ({', '.join(entry.losses)}), "
            f"so it cannot take the {loss} loss; 'auto' takes any"
        )
    for name in (*_SWITCHES, "shared", "pool"):
        if (value := getattr(options, name)) not in (None, False, True):
            raise ValueError(f"{name} must be True or False, not {value!r}")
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


def vector_shape(options: Options) -> tuple[int, ...]:
    """The shape of a forecast, or () unless the options show that one number will not do."""
    if options.loss == "pinball" and len(options.quantiles or ()) > 1:
        return (len(options.quantiles),)
    if options.loss in ("log", "brier") and len(options.classes or ()) > 2:
        return (len(options.classes),)
    return ()


def make_rule(options: Options, loss: Loss) -> Rule:
    """A rule that asks for the loss itself sees to quantile levels itself."""
    make, settings = RULES[options.rule].make, check_options(options)
    spread = 0.0 if options.gradient else spread_of(loss)
    known = {"loss": loss, "seed": options._seed, "spread": spread, "shared": options.shared}
    wanted = inspect.signature(make).parameters
    rule = make(**settings, **{name: it for name, it in known.items() if name in wanted})
    return ByLevel(rule) if loss.kind == PINBALL and "loss" not in wanted else rule


def make_learners(
    options: Options, shape: Any, classes: Any, names: list[Any] | None, n_experts: int
) -> Learners:
    """Ones that have seen no round, for forecasts of this shape."""
    problem = Problem(options.loss, shape, options.quantiles, classes, bounds_for(options))
    return Learners(make_rule(options, problem.loss), problem, names, n_experts)
