"""Everything that a fitted market knows, and the prediction that follows from it."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask, log_softmax
from parimutuel.market.agents import Agents, make_agents
from parimutuel.market.crossing import Crossing
from parimutuel.market.rows.batches import Batch
from parimutuel.market.solvers.clearing import clear
from parimutuel.market.specialists import Signals


@dataclass(frozen=True)
class Terms:
    """Arrays have one entry an agent, but `offsets` one a class, and `gate` is (features, agents).

    Agent i believes ∝ ((1 - smoothing) P + smoothing / K) ** (1 / temperature), and stakes
    ∝ wealth · exp(boost). The prediction is softmax(sharpness · log prices + offsets), to which
    any terms across classes are added.
    """

    log_wealth: Floats
    eta: Floats
    risk_tolerance: Floats
    smoothing: Floats
    temperature: Floats
    sharpness: float
    offsets: Floats
    signals: Signals | None = None
    boldness: Floats | None = None  # This and `gate` are set whenever `signals` is.
    gate: Floats | None = None
    crossing: Crossing | None = None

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
        assert self.boldness is not None
        assert self.gate is not None
        boosts = self.boldness * confidence
        if len(self.gate):  # Not a matrix product, whose rounding would depend on the other rows.
            boosts += np.einsum("tf,fi->ti", features, self.gate)
        return boosts

    def log_prices(
        self, batch: Batch, boosts: Floats | None = None, *, roughly: bool = False
    ) -> Floats:
        """NaN on rows where nobody trades. Pass the batch's `boosts` if they are at hand."""
        if boosts is None:
            boosts = self.boosts(batch)
        return clear(batch, self.log_wealth + boosts, self.agents, roughly=roughly)

    def sharpen(self, log_prices: Floats) -> Floats:
        if self.sharpness == 1 and not self.offsets.any():
            return log_prices
        with np.errstate(invalid="ignore"):
            return log_softmax(self.sharpness * log_prices + self.offsets)

    def log_prediction(self, batch: Batch, log_prices: Floats | None = None) -> Floats:
        """NaN on rows where nobody trades."""
        if log_prices is None:
            log_prices = self.log_prices(batch)
        sharpened = self.sharpen(log_prices)
        if self.crossing is None:
            return sharpened
        with np.errstate(invalid="ignore"):
            return self.crossing.adjust(batch.beliefs, self.members, sharpened)

    def without(self, agents: int | Integers | Mask) -> "Terms":
        """The same market after these agents have left."""
        log_wealth = self.log_wealth.copy()
        log_wealth[agents] = -np.inf
        # An exponential agent would trade on without wealth, so it is made logarithmic.
        eta = self.eta.copy()
        eta[agents] = np.where(np.isinf(eta[agents]), 1, eta[agents])
        return replace(self, log_wealth=log_wealth, eta=eta)

    def moved(self, places: Integers, opening: "Terms", *, keeps_wealth: bool) -> "Terms":
        """For other agents: each one's place among these, or -1 if it starts as in `opening`."""
        is_old = places >= 0

        def carried(old: Floats, new: Floats | float = 0.0) -> Floats:
            return np.where(is_old, old[..., places], new)

        log_wealth = log_softmax(opening.log_wealth)
        kept = self.log_wealth[places[is_old]]
        if keeps_wealth and (kept > -np.inf).any():
            # Those who stay keep their proportions, and together hold their share by headcount.
            log_wealth[is_old] = log_softmax(kept) + np.log(is_old.mean())

        signals = self.signals
        if signals is not None:
            signals = replace(signals, usual_confidence=carried(signals.usual_confidence))

        crossing = self.crossing
        if crossing is not None:
            weights = crossing.weights
            staying = weights[places] * is_old[:, None, None]
            # One that leaves is taken, like one that abstains, to agree with the market.
            market = weights.sum(axis=0) - staying.sum(axis=0)
            crossing = replace(crossing, weights=np.concatenate([staying, market[None]]))

        return replace(
            self,
            log_wealth=log_wealth,
            eta=carried(self.eta, opening.eta),
            risk_tolerance=carried(self.risk_tolerance, opening.risk_tolerance),
            smoothing=carried(self.smoothing, opening.smoothing),
            temperature=carried(self.temperature, opening.temperature),
            signals=signals,
            boldness=None if self.boldness is None else carried(self.boldness),
            gate=None if self.gate is None else carried(self.gate),
            crossing=crossing,
        )

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Terms":
        signals = state["signals"]
        crossing = state.get("crossing")  # The first release saved none.
        return replace(
            cls(**state),
            signals=Signals(**signals) if signals else None,
            crossing=Crossing(**crossing) if crossing else None,
        )
