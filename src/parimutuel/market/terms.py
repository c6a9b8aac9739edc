"""Everything that a fitted market knows, and the prediction that follows from it."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, Mask, log_softmax
from parimutuel.market.agents import Agents, make_agents
from parimutuel.market.clearing import clear
from parimutuel.market.rows import Batch
from parimutuel.market.specialists import Signals


@dataclass(frozen=True)
class Terms:
    """Arrays have one entry an agent, but `offsets` one a class, and `gate` is (features, agents).

    Agent i believes ∝ ((1 - smoothing) P + smoothing / K) ** (1 / temperature), and stakes
    ∝ wealth · exp(boost). The prediction is softmax(sharpness · log prices + offsets).
    """

    log_wealth: Floats
    eta: Floats
    risk_tolerance: Floats
    smoothing: Floats
    temperature: Floats
    sharpness: float
    offsets: Floats
    signals: Signals | None = None
    boldness: Any = None
    gate: Any = None

    @cached_property
    def agents(self) -> Agents:
        plain = make_agents(self.eta, self.risk_tolerance, len(self.eta))
        floor = self.smoothing / (1 - self.smoothing) / len(self.offsets)
        return plain._replace(floor=floor, power=1 / self.temperature)

    @property
    def members(self) -> Mask:
        """Who trades: those with wealth, and exponential agents, who need none."""
        return (self.log_wealth > -np.inf) | np.isinf(self.eta)

    def boosts(self, batch: Batch) -> Floats:
        """What the row adds to each agent's log wealth."""
        if self.signals is None:
            return np.zeros((1, len(self.eta)))
        return self.boosts_from(self.signals.confidence(batch), self.signals.features(batch))

    def boosts_from(self, confidence: Floats, features: Floats) -> Floats:
        # Not a matrix product, whose rounding would depend on the other rows.
        return np.asarray(self.boldness * confidence + np.einsum("tf,fi->ti", features, self.gate))

    def log_prices(self, batch: Batch) -> Floats:
        """NaN on rows where nobody trades."""
        return clear(batch, self.log_wealth + self.boosts(batch), self.agents)

    def sharpen(self, log_prices: Floats) -> Floats:
        """The logarithm of the prediction."""
        if self.sharpness == 1 and not self.offsets.any():
            return log_prices
        with np.errstate(invalid="ignore"):
            return log_softmax(self.sharpness * log_prices + self.offsets)

    def without(self, agents: Any) -> "Terms":
        """The same market after these agents have left."""
        log_wealth, eta = self.log_wealth.copy(), self.eta.copy()
        log_wealth[agents] = -np.inf
        eta[agents] = np.where(np.isinf(eta[agents]), 1, eta[agents])  # Else it would trade on.
        return replace(self, log_wealth=log_wealth, eta=eta)

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Terms":
        return replace(cls(**state), signals=state["signals"] and Signals(**state["signals"]))
