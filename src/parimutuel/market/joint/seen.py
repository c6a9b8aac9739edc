"""The house's bets on the whole outcomes that it has seen.

    t(y) = (1 + λ n(y) / (N π₀(y)^γ))^a

It is 1 on every other outcome, so sums over all outcomes need only a short correction.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from parimutuel.core.arrays import Floats, Integers, log

MOST_SEEN = 1000


@dataclass(frozen=True)
class Seen:
    outcomes: Integers  # (seen, variables)
    counts: Floats
    least: float  # Outcomes seen less often are left out, to keep the list short.
    log_base: Floats  # (variables, values): the base rates, whose product is π₀
    n_rows: int

    @classmethod
    def among(cls, truth: Any, log_base: Floats) -> tuple[Self, Integers]:
        """With each row's position in the list, or -1."""
        whole = np.ascontiguousarray(truth).view(f"V{truth.shape[1] * truth.itemsize}")[:, 0]
        _, first, which, counts = np.unique(whole, True, True, True)
        least = np.sort(counts)[-MOST_SEEN - 1] + 1 if len(counts) > MOST_SEEN else 1
        kept = counts >= least
        seen = cls(
            truth[first[kept]].astype(np.intp),
            counts[kept].astype(float),
            least,
            log_base,
            len(truth),
        )
        return seen, np.where(kept, kept.cumsum() - 1, -1)[which]

    def log_tilt(self, terms: Floats, *, less: int = 0) -> tuple[Floats, Floats]:
        """log t, and its slopes in (log λ, γ, log a). `less` is taken from each count first."""
        counts, (log_lambda, gamma, log_power) = self.counts - less, terms
        log_independent = self.sum_over(self.log_base[:, :, None])[:, 0]
        ratio = (
            log_lambda
            + log((counts >= self.least) * counts / self.n_rows)
            - gamma * log_independent
        )
        tilt, slope = np.exp(log_power) * np.logaddexp(0, ratio), np.exp(log_power) * expit(ratio)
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
    def _as_departures(self) -> tuple[Floats, Any]:
        """Outcomes are sparse as departures from the commonest values."""
        commonest, width = self.log_base.argmax(axis=1), self.log_base.shape[1]
        s, j = np.nonzero(self.outcomes != commonest)
        places = np.tile(s, 2), np.append(j * width + self.outcomes[s, j], j * width + commonest[j])
        departures = csr_array(
            (np.repeat([1.0, -1.0], len(s)), places), (len(self.counts), self.log_base.size)
        )
        return np.eye(width)[commonest].ravel(), departures


def log_excess(log_tilt: Floats) -> Floats:
    """log(t − 1)."""
    return log_tilt + log(-np.expm1(-log_tilt))
