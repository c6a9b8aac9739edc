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

_LEAST_WEIGHT = 1e-100  # Divided by in place of 0, where every agent abstains.


class Terms(NamedTuple):
    """What is learned. Each is 0 where it has no effect, but for the first two and the last."""

    log_weight: Floats  # (agents,)
    log_smoothing: Floats  # (agents,)
    own_weight: Floats  # (agents, variables): an agent's departure from its weight
    sharpness: Floats  # (variables,), less 1
    shared: Floats  # For all variables: the base rates' power, less 1; the offset of a label's 1
    offset: Floats  # (variables, values)
    across: Floats  # (variables × values, components): how other variables' beliefs move z
    pairs: Floats  # (variables, values, values)
    house: Floats  # log λ, γ and log a


class Evidence(NamedTuple):
    """What z is made from."""

    log_ratios: Floats  # (agents, variables, values, rows): of beliefs to base rates; 0 if none
    is_made: Floats  # (agents, variables, rows): 1 where there is a belief, and else 0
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
        weights = np.exp(self.terms.log_weight)
        return weights / weights.sum()

    @property
    def row_size(self) -> int:
        return len(self.seen.counts) + len(self.voices) * self.space.is_value.size

    def prices(self, chunk: Chunk, house: Floats | None = None) -> "ProductPrices":
        """`house` is always None: only a listed market can be given one."""
        return ProductPrices(self, self.unary(self.evidence(chunk.marginals)))

    def smoothed(self, beliefs: Floats) -> Floats:
        share = np.exp(self.terms.log_smoothing)[:, None, None, None]
        smoothed = (1 - share) * beliefs
        smoothed += share / self.space.sizes[:, None, None]
        return smoothed

    def evidence(self, beliefs: Floats) -> Evidence:
        is_made = (~np.isnan(beliefs[:, :, 0])).astype(float)
        log_base = self.seen.log_base[:, :, None]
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
        present = np.maximum(np.tensordot(weights, evidence.is_made, 1), _LEAST_WEIGHT)[:, None]
        return np.tensordot(weights, evidence.log_ratios, 1) / present, present

    def unary(self, evidence: Evidence) -> Floats:
        """z. Those present on a row take over the weight of those who abstain."""
        terms = self.terms
        extra_power, label_offset = terms.shared
        fixed = (1 + extra_power) * self.seen.log_base + terms.offset
        fixed[self.space.is_label, 1:2] += label_offset
        pooled, _ = self.pooled(evidence)
        gain = np.exp(terms.log_weight).sum() * (1 + terms.sharpness)[:, None, None]
        z = fixed[:, :, None] + gain * pooled
        z += np.einsum("ij,ijkt->jkt", terms.own_weight, evidence.log_ratios)
        z += (terms.across @ evidence.components).reshape(z.shape)
        # Pairs act on departures from the consensus, so they leave the marginals nearly alone.
        for j, parent in self.tree.edges:
            z[j] -= terms.pairs[j] @ evidence.consensus[parent]
            z[parent] -= terms.pairs[j].T @ evidence.consensus[j]
        return z

    def to_state(self) -> dict[str, Any]:
        return {
            "terms": self.terms._asdict(),
            "tree": self.tree._asdict(),
            "seen": {field.name: getattr(self.seen, field.name) for field in fields(self.seen)},
            "ruled_out": self.ruled_out,
            "voices": self.voices,
            "basis": self.basis,
        }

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
        self._market = market
        self._unary = unary
        self._pairs = np.where(market.ruled_out, -np.inf, market.terms.pairs)
        log_tilt, _ = market.seen.log_tilt(market.terms.house)
        self._log_tilt = log_tilt[:, None]

    def sums(self, allowed: Mask | None) -> tuple[Sums, Floats]:
        """Over the tree; and the scores of the outcomes seen, before their tilt."""
        seen = self._market.seen
        tree = self._market.tree
        scores = seen.sum_over(self._unary) + tree.pair_sums(self._pairs, seen.outcomes)[:, None]
        if allowed is not None:
            n_forbidden_values = seen.sum_over((~allowed).astype(float))
            scores = np.where(n_forbidden_values > 0.5, -np.inf, scores)
        return Sums(tree, self._within(allowed), self._pairs), scores

    def log_mass(self, allowed: Mask | None) -> Floats:
        _, parts = self._parts(allowed)
        return log_sum_exp(parts, 0)[0]

    def marginals(self, allowed: Mask | None) -> Floats:
        sums, shares = self._shares(allowed)
        of_tree, _ = sums.marginals(shares[0])
        of_seen = self._market.seen.spread(shares[1:])
        marginals = (of_tree + of_seen).clip(0, 1)
        return marginals if allowed is None else marginals * allowed

    def likeliest(self, allowed: Mask | None) -> Integers:
        """Since t ≥ 1, it is the tree's likeliest or one that was seen."""
        best, outcome = maximum(self._market.tree, self._within(allowed), self._pairs)
        _, scores = self.sums(allowed)
        choice = np.vstack([best, scores + self._log_tilt]).argmax(axis=0)
        return self._chosen(choice, outcome)

    def sample(self, allowed: Mask | None, n: int, random: np.random.Generator) -> Integers:
        sums, shares = self._shares(allowed)
        of_tree = sums.sample(n, random)
        return self._chosen(draw(shares, n, random), of_tree)

    def listed(self) -> ListedPrices:
        space = self._market.space
        seen = self._market.seen
        outcomes = space.outcomes()
        scores = sum(z[column] for z, column in zip(self._unary, outcomes.T, strict=True))
        scores = scores + self._market.tree.pair_sums(self._pairs, outcomes)[:, None]
        seen_places = np.ravel_multi_index(tuple(seen.outcomes.T), tuple(space.sizes))
        scores[seen_places] += self._log_tilt
        return ListedPrices(outcomes, scores, space.width)

    def _chosen(self, choice: Integers, outcomes: Integers) -> Integers:
        """A choice of 0 keeps the tree's outcome, and n replaces it by the nth that was seen."""
        is_seen = choice > 0
        outcomes[is_seen] = self._market.seen.outcomes[choice[is_seen] - 1]
        return outcomes

    def _within(self, allowed: Mask | None) -> Floats:
        is_in = self._market.space.is_value[:, :, None]
        if allowed is not None:
            is_in = is_in & allowed
        return np.where(is_in, self._unary, -np.inf)

    def _parts(self, allowed: Mask | None) -> tuple[Sums, Floats]:
        """With the log mass of each part of the mixture: the tree, then each outcome seen."""
        sums, scores = self.sums(allowed)
        return sums, np.vstack([sums.log_total, scores + log_excess(self._log_tilt)])

    def _shares(self, allowed: Mask | None) -> tuple[Sums, Floats]:
        sums, parts = self._parts(allowed)
        shares = np.exp(parts - parts.max(axis=0))
        return sums, shares / shares.sum(axis=0)
