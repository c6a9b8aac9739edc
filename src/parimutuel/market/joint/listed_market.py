"""A joint market over outcomes few enough to list: its terms, its prices and its learning."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from parimutuel.core.arrays import Floats, Integers, log_softmax
from parimutuel.market.joint.beliefs import Chunk, View
from parimutuel.market.joint.equilibrium import Demand, Partition, clear
from parimutuel.market.joint.prices import ListedPrices
from parimutuel.market.joint.space import Space

LEAST_BELIEF = 1e-12
# For each agent: log risk tolerance, log of one over its temperature, and log smoothing. Past the
# tolerance's upper bound, views that disagree take long to clear, and sharpness does as well.
_USUAL, _PRIOR_WIDTH = np.array([1.0, 0.0, -5.0]), np.array([2.0, 0.3, 2.0])
_BOUNDS, _SHARPNESS_WIDTH = [(-10, 3), (-3, 3), (-14, -0.1)], 0.3


class _Bet(NamedTuple):
    agent: int
    view: int
    beliefs: Floats  # (cells, rows); even where the agent abstains
    is_made: Floats


@dataclass(frozen=True)
class ListedMarket:
    space: Space
    views: dict[int, View]
    listing: Integers  # The positions, among all outcomes, of those not ruled out.
    house: Floats  # Weights of those.
    risk_tolerance: Floats
    power: Floats
    smoothing: Floats
    sharpness: float = 1.0

    @property
    def outcomes(self) -> Integers:
        return self.space.outcomes()[self.listing]

    @property
    def wealth(self) -> Floats:
        return self.risk_tolerance / self.risk_tolerance.sum()

    @property
    def row_size(self) -> int:
        return 4 * len(self.listing)

    def prices(self, chunk: Chunk, house: Floats | None) -> ListedPrices:
        """`house` has weights of shape (outcomes, rows), in place of the market's own."""
        log_house = _log_house(self.house[:, None] if house is None else house, chunk)
        partitions, bets = self._bets(chunk)
        cleared = clear(log_house, self._demands(partitions, bets)[0], 1e-10)
        log_prices = log_house + self.sharpness * (cleared.log_prices - log_house)
        return ListedPrices(self.outcomes, log_prices, self.space.width)

    def learn(self, chunk: Chunk, truth: Integers, house: Floats) -> Self:
        """By penalised log loss. `truth` holds each row's position in the listing."""
        n_agents = len(self.power)
        start = np.append(np.tile(_USUAL, n_agents), 0)
        start[:-1:3] -= np.log(n_agents)
        widths = np.append(np.tile(_PRIOR_WIDTH, n_agents), _SHARPNESS_WIDTH)
        log_house, (partitions, bets) = _log_house(house, chunk), self._bets(chunk)
        holdings: list[Floats] = []

        def objective(point: Floats) -> tuple[float, Floats]:
            loss, slopes = self._at(point).loss(log_house, partitions, bets, truth, holdings)
            strain = (point - start) / widths
            return (loss + strain @ strain / 2) / len(truth), (slopes + strain / widths) / len(
                truth
            )

        bounds, options = [*_BOUNDS * n_agents, (-2, 2)], {"maxiter": 100, "ftol": 1e-8}
        found = minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return self._at(found.x)

    def loss(
        self,
        log_house: Floats,
        partitions: list[Partition],
        bets: list[_Bet],
        truth: Integers,
        holdings: list[Floats],
        tolerance: float = 1e-5,
    ) -> tuple[float, Floats]:
        """With its slopes in the logarithms of the terms. `holdings` keeps the last equilibrium."""
        demands, tempered = self._demands(partitions, bets)
        cleared = clear(log_house, demands, tolerance, holdings)
        holdings[:], held = cleared.holdings, cleared.log_prices - log_house
        log_prices, rows = log_softmax(log_house + self.sharpness * held, 0), np.arange(len(truth))
        slope = np.exp(log_prices)
        slope[truth, rows] -= 1
        by_view, slopes = (
            cleared.pull_back(self.sharpness * slope, tolerance),
            np.zeros((len(self.power), 3)),
        )
        for (i, v, beliefs, is_made), log_belief in zip(bets, tempered, strict=True):
            in_pooled, in_tolerance = (self.risk_tolerance[i] * is_made * it for it in by_view[v])
            in_scores = self.power[i] * (in_pooled - np.exp(log_belief) * in_pooled.sum(axis=0))
            smoothed = self._smoothed(i, beliefs)
            slopes[i] += [
                (in_pooled * log_belief).sum() + in_tolerance.sum(),
                (in_scores * np.log(smoothed)).sum(),
                (in_scores * (smoothed - beliefs) / smoothed).sum(),
            ]
        return -log_prices[truth, rows].sum(), np.append(
            slopes, self.sharpness * (slope * held).sum()
        )

    def to_state(self) -> dict[str, Any]:
        return {name: it for name, it in vars(self).items() if name not in {"space", "views"}}

    def _at(self, point: Floats) -> Self:
        tolerance, power, smoothing = np.exp(point[:-1]).reshape(-1, 3).T
        terms: Any = {"risk_tolerance": tolerance, "power": power, "smoothing": smoothing}
        return replace(self, **terms, sharpness=float(np.exp(point[-1])))

    def _bets(self, chunk: Chunk) -> tuple[list[Partition], list[_Bet]]:
        """A belief in cells that are all ruled out is shared among the others."""
        outcomes, given = (
            self.outcomes,
            [(i, self.views[i].cells[self.listing], it) for i, it in chunk.on_views.items()],
        )
        for i, j in np.argwhere(~np.isnan(chunk.marginals[:, :, 0]).all(axis=2)):
            given.append((i, outcomes[:, j], chunk.marginals[i, j]))
        partitions: dict[bytes, tuple[int, Partition]] = {}
        bets = []
        for i, cells, beliefs in given:
            if len(possible := np.unique(cells[cells >= 0])) > 1:
                numbered = np.where(cells >= 0, np.searchsorted(possible, cells), -1)
                v, _ = partitions.setdefault(
                    numbered.tobytes(), (len(partitions), Partition(numbered))
                )
                kept = np.nan_to_num(beliefs[possible]) + LEAST_BELIEF
                bets.append(_Bet(i, v, kept / kept.sum(axis=0), 1.0 * ~np.isnan(beliefs[0])))
        return [it for _, it in partitions.values()], bets

    def _smoothed(self, i: int, beliefs: Floats) -> Floats:
        return (1 - self.smoothing[i]) * beliefs + self.smoothing[i] / len(beliefs)

    def _demands(
        self, partitions: list[Partition], bets: list[_Bet]
    ) -> tuple[list[Demand], list[Floats]]:
        tempered = [
            log_softmax(self.power[i] * np.log(self._smoothed(i, beliefs)), 0)
            for i, _, beliefs, _ in bets
        ]
        pooled: list[Any] = [0] * len(partitions)
        tolerances: list[Any] = [0] * len(partitions)
        for (i, v, _, is_made), log_belief in zip(bets, tempered, strict=True):
            pooled[v] += self.risk_tolerance[i] * is_made * log_belief
            tolerances[v] += self.risk_tolerance[i] * is_made
        return list(map(Demand, partitions, pooled, tolerances)), tempered


def _log_house(weights: Floats, chunk: Chunk) -> Floats:
    """Only what is ruled out has no price."""
    log_shares = np.log(weights / weights.sum(axis=0) + LEAST_BELIEF)
    return np.broadcast_to(log_shares, (len(weights), chunk.marginals.shape[-1])).copy()


def count_house(outcomes: Integers, truth: Integers) -> Floats:
    """Each outcome's count, plus imagined rows in which the variables are independent.

    Their number is the one that best predicts each row from the others.
    """
    counts, independent = np.bincount(truth, minlength=len(outcomes)), np.ones(len(outcomes))
    for column in outcomes.T:
        shares = np.bincount(column, counts) + 0.5
        independent *= (shares / shares.sum())[column]
    independent /= independent.sum()
    imagined, seen = np.geomspace(1, 10 * len(truth) + 1, 30)[:, None], counts > 0
    left_out = (counts[seen] - 1 + imagined * independent[seen]) / (len(truth) - 1 + imagined)
    return counts + imagined[np.argmax(np.log(left_out) @ counts[seen])] * independent
