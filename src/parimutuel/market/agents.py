"""What the solvers need to know about the agents."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats, Mask, log, log_softmax
from parimutuel.core.checks import as_floats, listed, refuse_first

# Outside this range rounding alone would move prices by more than 1e-9.
ETA_RANGE = (1e-3, 1e6)

Names = Sequence[Any] | None
# One number for all the agents, one for each in their order, or a mapping by name.
PerAgent = ArrayLike | Mapping[Any, float]


class Agents(NamedTuple):
    """One entry an agent. Each trades on beliefs ∝ (P + floor) ** power.

    An isoelastic agent has b = 1/η and tolerance 0; an exponential one has b = 0.
    """

    b: Floats
    tolerance: Floats
    floor: Floats
    power: Floats


def make_agents(
    eta: PerAgent, risk_tolerance: PerAgent, n_agents: int, names: Names = None
) -> Agents:
    """Agents who trade on their beliefs as given."""
    eta = per_agent(eta, "eta", n_agents, names)
    tolerance = per_agent(risk_tolerance, "risk_tolerance", n_agents, names)
    low, high = ETA_RANGE
    is_exponential = eta == np.inf
    allowed = ((eta >= low) & (eta <= high)) | is_exponential
    require(allowed, eta, "eta", f"between {low:g} and {high:g}, or inf", names)
    allowed = np.isfinite(tolerance) & (tolerance > 0)
    require(allowed, tolerance, "risk_tolerance", "positive and finite", names)
    return Agents(
        b=1 / eta,
        tolerance=np.where(is_exponential, tolerance, 0.0),
        floor=np.zeros(n_agents),
        power=np.ones(n_agents),
    )


def log_shares(wealth: PerAgent | None, n_agents: int, names: Names = None) -> Floats:
    """The logarithms of the wealths, scaled to sum to 1; None means equal."""
    shares = per_agent(1.0 if wealth is None else wealth, "wealth", n_agents, names)
    require(np.isfinite(shares) & (shares >= 0), shares, "wealth", "finite and not negative", names)
    if not shares.any():
        raise ValueError("every wealth is 0; at least one agent must have some")
    return log_softmax(log(shares))


def per_agent(value: PerAgent, option: str, n_agents: int, names: Names) -> Floats:
    """One number for each agent, from one for all, a sequence, or a mapping by name."""
    value = by_name(value, names)
    if isinstance(value, Mapping):
        if names is None or set(value) != set(names):
            known = "have no names" if names is None else f"are {listed(names)}"
            raise ValueError(f"{option} names {listed(list(value))}, but the agents {known}")
        value = [value[name] for name in names]
    numbers = as_floats(value, option)
    if numbers.shape not in {(), (n_agents,)}:
        raise ValueError(
            f"{option} must be one number or one for each of the {n_agents} agents, "
            f"but has shape {numbers.shape}"
        )
    return np.broadcast_to(numbers, n_agents).copy()


def by_name(value: Any, names: Names) -> PerAgent:
    """A pandas Series as a mapping, if both it and the agents have names; else the value."""
    is_series = hasattr(value, "index") and hasattr(value, "to_frame")
    if names is None or not is_series:
        return value
    is_numbered = hasattr(value.index, "step")  # As pandas leaves a Series that was given no names.
    return value if is_numbered else value.to_dict()


def require(allowed: Mask, values: Floats, option: str, rule: str, names: Names) -> None:
    refuse_first(
        ~allowed, lambda i: f"{option} of {agent_label(i, names)} is {values[i]}; it must be {rule}"
    )


def agent_label(index: int, names: Names) -> str:
    return f"agent {index if names is None else listed([names[index]])}"
