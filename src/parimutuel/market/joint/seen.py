"""The house's bets on the whole outcomes that it has seen.

    t(y) = (1 + λ n(y) / (N π₀(y)^γ))^a

It is 1 on every other outcome, so sums over all outcomes need only a short correction.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from parimutuel.core.arrays import Floats, Integers, log
from parimutuel.market.joint.space import Codes

MOST_SEEN = 1000


@dataclass(frozen=True)
class Seen:
    outcomes: Integers  # (seen, variables)
    counts: Floats
    least: float  # Outcomes seen less often are left out, to keep the list short.
    log_base: Floats  # (variables, values): the base rates, whose product is π₀
    n_rows: int

    @classmethod
    def among(cls, truth: Codes, log_base: Floats) -> tuple[Self, Integers]:
        """With each row's position in the list, or -1."""
        # Each row is viewed as one string of bytes, which sorts far quicker than a row of numbers.
        n_bytes = truth.shape[1] * truth.itemsize
        as_bytes = np.ascontiguousarray(truth).view(f"V{n_bytes}")[:, 0]
        _, first_rows, which, counts = np.unique(
            as_bytes, return_index=True, return_inverse=True, return_counts=True
        )
        least = 1
        if len(counts) > MOST_SEEN:
            least = np.sort(counts)[-MOST_SEEN - 1] + 1
        kept = counts >= least
        seen = cls(
            outcomes=truth[first_rows[kept]].astype(np.intp),
            counts=counts[kept].astype(float),
            least=least,
            log_base=log_base,
            n_rows=len(truth),
        )
        positions = np.where(kept, kept.cumsum() - 1, -1)
        return seen, positions[which]

    def log_tilt(self, terms: Floats, *, less: int = 0) -> tuple[Floats, Floats]:
        """log t, and its slopes in (log λ, γ, log a). `less` is taken from each count first."""
        log_lambda, gamma, log_power = terms
        counts = self.counts - less
        frequency = np.where(counts >= self.least, counts, 0) / self.n_rows
        log_independent = self.sum_over(self.log_base[:, :, None])[:, 0]
        log_ratio = log_lambda + log(frequency) - gamma * log_independent
        power = np.exp(log_power)
        tilt = power * np.logaddexp(0, log_ratio)
        slope = power * expit(log_ratio)
        return tilt, np.array([slope, -slope * log_independent, tilt])

    def sum_over(self, by_value: Floats) -> Floats:
        """From shape (variables, values, rows) to the sum for each outcome: (seen, rows)."""
        usual, departures = self._as_departures
        flat = by_value.reshape(len(usual), -1)
        return usual @ flat + departures @ flat

    def spread(self, by_outcome: Floats) -> Floats:
        """The transpose of `sum_over`."""
        usual, departures = self._as_departures
        flat = np.outer(usual, by_outcome.sum(axis=0)) + departures.T @ by_outcome
        return flat.reshape(*self.log_base.shape, -1)

    @cached_property
    def _as_departures(self) -> tuple[Floats, csr_array]:
        """Outcomes are sparse as departures from the commonest values."""
        commonest = self.log_base.argmax(axis=1)
        width = self.log_base.shape[1]
        outcome, variable = np.nonzero(self.outcomes != commonest)
        # A departure adds the outcome's own value, and takes away the commonest.
        added = variable * width + self.outcomes[outcome, variable]
        removed = variable * width + commonest[variable]
        signs = np.repeat([1.0, -1.0], len(outcome))
        places = np.tile(outcome, 2), np.append(added, removed)
        departures = csr_array((signs, places), shape=(len(self.counts), self.log_base.size))
        usual = np.eye(width)[commonest].ravel()
        return usual, departures


def log_excess(log_tilt: Floats) -> Floats:
    """log(t − 1)."""
    return log_tilt + log(-np.expm1(-log_tilt))
