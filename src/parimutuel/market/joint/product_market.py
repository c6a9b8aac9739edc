"""A joint market whose cost is linear in the number of variables.

    c(y) ∝ exp(Σ_j z_j(y_j) + Σ_tree J(y_j, y_parent)) · t(y)

The agents price each variable, in z. The house bets on pairs of variables that form a tree, in J,
and on the whole outcomes that it has seen, in t. Arrays have the rows last.
"""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask, log_sum_exp
from parimutuel.market.joint.beliefs import Chunk
from parimutuel.market.joint.prices import ListedPrices, draw
from parimutuel.market.joint.seen import Seen, log_excess
from parimutuel.market.joint.space import Space
from parimutuel.market.joint.tree import Sums, Tree, maximum


class Terms(NamedTuple):
    """What is learned. Each is 0 where it has no effect, but for the first two and the last."""

    log_weight: Floats  # (agents,)
    log_smoothing: Floats  # (agents,)
    own_weight: Floats  # (agents, variables): an agent's departure from its weight
    sharpness: Floats  # (variables,), less 1
    shared: (
        Floats  # Of all variables: the base rates' power, less 1; and the offset of a label's 1.
    )
    offset: Floats  # (variables, values)
    across: Floats  # (variables × values, components): how other variables' beliefs move z
    pairs: Floats  # (variables, values, values)
    house: Floats  # log λ, γ and log a


class Evidence(NamedTuple):
    """What z is made from."""

    log_ratios: Floats  # (agents, variables, values, rows): of beliefs to base rates; 0 if none
    is_made: Floats  # (agents, variables, rows)
    consensus: Floats  # (variables, values, rows): a mean of the beliefs
    components: Floats  # (components, rows): of the consensus


@dataclass(frozen=True)
class ProductMarket:
    space: Space
    terms: Terms
    tree: Tree
    seen: Seen
    ruled_out: Mask  # Shaped as the pairs.
    voices: Floats  # The agents' weights in the consensus.
    basis: Floats  # (components, variables × values)

    @property
    def wealth(self) -> Floats:
        return np.exp(self.terms.log_weight) / np.exp(self.terms.log_weight).sum()

    @property
    def row_size(self) -> int:
        return len(self.seen.counts) + len(self.voices) * self.space.is_value.size

    def prices(self, chunk: Chunk, house: None = None) -> "ProductPrices":
        return ProductPrices(self, self.unary(self.evidence(chunk.marginals)))

    def smoothed(self, beliefs: Floats) -> Floats:
        share = np.exp(self.terms.log_smoothing)[:, None, None, None]
        smoothed = (1 - share) * beliefs
        smoothed += share / self.space.sizes[:, None, None]
        return smoothed

    def evidence(self, beliefs: Floats) -> Evidence:
        is_made, log_base = 1.0 * ~np.isnan(beliefs[:, :, 0]), self.seen.log_base[:, :, None]
        beliefs = np.where(is_made[:, :, None], beliefs, 0)
        log_ratios = self.smoothed(beliefs)
        np.log(log_ratios, out=log_ratios)
        log_ratios -= log_base
        log_ratios *= is_made[:, :, None]
        base = np.exp(log_base) * self.space.is_value[:, :, None]
        total = np.tensordot(self.voices, is_made, 1)[:, None]
        mean = np.tensordot(self.voices, beliefs, 1) / np.where(total, total, 1)
        consensus = np.where(total, mean, base)
        components = self.basis @ (consensus - base).reshape(self.basis.shape[1], -1)
        return Evidence(log_ratios, is_made, consensus, components)

    def pooled(self, evidence: Evidence) -> tuple[Floats, Floats]:
        """The weighted mean of the log ratios, and the weight of the agents in it."""
        weights = np.exp(self.terms.log_weight)
        present = np.maximum(np.tensordot(weights, evidence.is_made, 1), 1e-100)[:, None]
        return np.tensordot(weights, evidence.log_ratios, 1) / present, present

    def unary(self, evidence: Evidence) -> Floats:
        """z. Those present on a row take over the weight of those who abstain."""
        terms, space = self.terms, self.space
        fixed = (1 + terms.shared[0]) * self.seen.log_base + terms.offset
        fixed[space.is_label, 1:2] += terms.shared[1]
        gain = np.exp(terms.log_weight).sum() * (1 + terms.sharpness)[:, None, None]
        z = fixed[:, :, None] + gain * self.pooled(evidence)[0]
        z += np.einsum("ij,ijkt->jkt", terms.own_weight, evidence.log_ratios)
        z += (terms.across @ evidence.components).reshape(z.shape)
        # Pairs act on departures from the consensus, so they leave the marginals nearly alone.
        for j, parent in self.tree.edges:
            z[j] -= terms.pairs[j] @ evidence.consensus[parent]
            z[parent] -= terms.pairs[j].T @ evidence.consensus[j]
        return z

    def to_state(self) -> dict[str, Any]:
        seen = {it.name: getattr(self.seen, it.name) for it in fields(self.seen)}
        parts = {"terms": self.terms._asdict(), "tree": self.tree._asdict(), "seen": seen}
        return parts | {name: getattr(self, name) for name in ("ruled_out", "voices", "basis")}

    @classmethod
    def from_state(cls, space: Space, state: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "terms": Terms(**state["terms"]),
            "tree": Tree(**state["tree"]),
            "seen": Seen(**state["seen"]),
        }
        return cls(space, **state | parts)


class ProductPrices:
    """A mixture of the tree's distribution and, by t − 1, of the outcomes seen."""

    def __init__(self, market: ProductMarket, unary: Floats) -> None:
        self._market, self._unary = market, unary
        self._pairs = np.where(market.ruled_out, -np.inf, market.terms.pairs)
        self._log_tilt = market.seen.log_tilt(market.terms.house)[0][:, None]

    def sums(self, allowed: Mask | None) -> tuple[Sums, Floats]:
        """Over the tree; and the scores of the outcomes seen, before their tilt."""
        seen, tree = self._market.seen, self._market.tree
        scores = seen.sum_over(self._unary) + tree.pair_sums(self._pairs, seen.outcomes)[:, None]
        if allowed is not None:
            scores = np.where(seen.sum_over((~allowed).astype(float)) > 0.5, -np.inf, scores)
        return Sums(tree, self._within(allowed), self._pairs), scores

    def log_mass(self, allowed: Mask | None) -> Floats:
        return log_sum_exp(self._parts(allowed)[1], 0)[0]

    def marginals(self, allowed: Mask | None) -> Floats:
        sums, shares = self._shares(allowed)
        both = sums.marginals(shares[0])[0] + self._market.seen.spread(shares[1:])
        return both.clip(0, 1) * (True if allowed is None else allowed)

    def likeliest(self, allowed: Mask | None) -> Integers:
        """Since t ≥ 1, it is the tree's likeliest or one that was seen."""
        best, outcome = maximum(self._market.tree, self._within(allowed), self._pairs)
        choice = np.vstack([best, self.sums(allowed)[1] + self._log_tilt]).argmax(axis=0)
        outcome[choice > 0] = self._market.seen.outcomes[choice[choice > 0] - 1]
        return outcome

    def sample(self, allowed: Mask | None, n: int, random: np.random.Generator) -> Integers:
        sums, shares = self._shares(allowed)
        outcomes, choice = sums.sample(n, random), draw(shares, n, random)
        outcomes[choice > 0] = self._market.seen.outcomes[choice[choice > 0] - 1]
        return outcomes

    def listed(self) -> ListedPrices:
        space, seen = self._market.space, self._market.seen
        outcomes = space.outcomes()
        scores = sum(z[column] for z, column in zip(self._unary, outcomes.T, strict=True))
        scores = scores + self._market.tree.pair_sums(self._pairs, outcomes)[:, None]
        scores[np.ravel_multi_index(tuple(seen.outcomes.T), tuple(space.sizes))] += self._log_tilt
        return ListedPrices(outcomes, scores, space.width)

    def _within(self, allowed: Mask | None) -> Floats:
        is_in = self._market.space.is_value[:, :, None] & (True if allowed is None else allowed)
        return np.where(is_in, self._unary, -np.inf)

    def _parts(self, allowed: Mask | None) -> tuple[Sums, Floats]:
        sums, scores = self.sums(allowed)
        return sums, np.vstack([sums.log_total, scores + log_excess(self._log_tilt)])

    def _shares(self, allowed: Mask | None) -> tuple[Sums, Floats]:
        sums, parts = self._parts(allowed)
        shares = np.exp(parts - parts.max(axis=0))
        return sums, shares / shares.sum(axis=0)
