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
# How closely the market is cleared for a prediction, and for a step of learning.
_ACCURACY = 1e-10
_LEARNING_ACCURACY = 1e-5

# Each agent has three terms: the logs of its risk tolerance, of one over its temperature, and of
# its smoothing. They have normal priors.
_N_TERMS = 3
_PRIOR_CENTRES = np.array([1.0, 0.0, -5.0])
_PRIOR_WIDTHS = np.array([2.0, 0.3, 2.0])
# Past the tolerance's upper bound, views that disagree take long to clear, and sharpness serves.
_BOUNDS = [(-10, 3), (-3, 3), (-14, -0.1)]
# The log of the sharpness comes last.
_SHARPNESS_WIDTH = 0.3
_SHARPNESS_BOUNDS = (-2, 2)


class _Bet(NamedTuple):
    agent: int
    view: int
    beliefs: Floats  # (cells, rows); even where the agent abstains
    is_made: Floats  # (rows,); 0 where it abstains, and else 1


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
        demands, _ = self._demands(partitions, bets)
        cleared = clear(log_house, demands, _ACCURACY)
        log_prices = log_house + self.sharpness * (cleared.log_prices - log_house)
        return ListedPrices(self.outcomes, log_prices, self.space.width)

    def learn(self, chunk: Chunk, truth: Integers, house: Floats) -> Self:
        """By penalised log loss. `truth` holds each row's position in the listing."""
        n_agents = len(self.power)
        start = np.append(np.tile(_PRIOR_CENTRES, n_agents), 0)
        start[:-1:_N_TERMS] -= np.log(n_agents)  # The agents share the usual risk tolerance.
        widths = np.append(np.tile(_PRIOR_WIDTHS, n_agents), _SHARPNESS_WIDTH)
        log_house = _log_house(house, chunk)
        partitions, bets = self._bets(chunk)
        holdings: list[Floats] = []

        def objective(point: Floats) -> tuple[float, Floats]:
            loss, slopes = self._at(point).loss(log_house, partitions, bets, truth, holdings)
            standard = (point - start) / widths
            penalised = loss + standard @ standard / 2
            gradient = slopes + standard / widths
            return penalised / len(truth), gradient / len(truth)

        bounds = [*(_BOUNDS * n_agents), _SHARPNESS_BOUNDS]
        options = {"maxiter": 100, "ftol": 1e-8}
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
        tolerance: float = _LEARNING_ACCURACY,
    ) -> tuple[float, Floats]:
        """With its slopes in the logarithms of the terms. `holdings` keeps the last equilibrium."""
        demands, tempered = self._demands(partitions, bets)
        cleared = clear(log_house, demands, tolerance, holdings)
        holdings[:] = cleared.holdings
        held = cleared.log_prices - log_house
        log_prices = log_softmax(log_house + self.sharpness * held, 0)
        rows = np.arange(len(truth))
        loss = -log_prices[truth, rows].sum()

        slope = np.exp(log_prices)
        slope[truth, rows] -= 1
        by_view = cleared.pull_back(self.sharpness * slope, tolerance)
        in_terms = np.zeros((len(self.power), _N_TERMS))
        for (i, v, beliefs, is_made), log_belief in zip(bets, tempered, strict=True):
            weight = self.risk_tolerance[i] * is_made
            in_pooled, in_tolerance = (weight * part for part in by_view[v])
            in_scores = self.power[i] * (in_pooled - np.exp(log_belief) * in_pooled.sum(axis=0))
            smoothed = self._smoothed(i, beliefs)
            in_terms[i] += [
                (in_pooled * log_belief).sum() + in_tolerance.sum(),
                (in_scores * np.log(smoothed)).sum(),
                (in_scores * (smoothed - beliefs) / smoothed).sum(),
            ]
        in_sharpness = self.sharpness * (slope * held).sum()
        return loss, np.append(in_terms, in_sharpness)

    def to_state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in {"space", "views"}}

    def _at(self, point: Floats) -> Self:
        tolerance, power, smoothing = np.exp(point[:-1]).reshape(-1, _N_TERMS).T
        sharpness = float(np.exp(point[-1]))
        return replace(
            self, risk_tolerance=tolerance, power=power, smoothing=smoothing, sharpness=sharpness
        )

    def _bets(self, chunk: Chunk) -> tuple[list[Partition], list[_Bet]]:
        """A belief in cells that are all ruled out is shared among the others."""
        # Each is an agent, the cell of each listed outcome, and its beliefs in the cells.
        given = [
            (i, self.views[i].cells[self.listing], beliefs) for i, beliefs in chunk.on_views.items()
        ]
        outcomes = self.outcomes
        has_beliefs = ~np.isnan(chunk.marginals[:, :, 0]).all(axis=2)
        for i, j in np.argwhere(has_beliefs):
            given.append((i, outcomes[:, j], chunk.marginals[i, j]))

        partitions: list[Partition] = []
        view_of: dict[bytes, int] = {}  # Agents who cut the outcomes alike share one view.
        bets = []
        for i, cells, beliefs in given:
            possible = np.unique(cells[cells >= 0])
            if len(possible) < 2:
                continue
            renumbered = np.where(cells >= 0, np.searchsorted(possible, cells), -1)
            key = renumbered.tobytes()
            if key not in view_of:
                view_of[key] = len(partitions)
                partitions.append(Partition(renumbered))
            kept = np.nan_to_num(beliefs[possible]) + LEAST_BELIEF
            is_made = (~np.isnan(beliefs[0])).astype(float)
            bets.append(_Bet(i, view_of[key], kept / kept.sum(axis=0), is_made))
        return partitions, bets

    def _smoothed(self, i: int, beliefs: Floats) -> Floats:
        return (1 - self.smoothing[i]) * beliefs + self.smoothing[i] / len(beliefs)

    def _demands(
        self, partitions: list[Partition], bets: list[_Bet]
    ) -> tuple[list[Demand], list[Floats]]:
        """With each bet's log beliefs, once they are smoothed and tempered."""
        tempered = [
            log_softmax(self.power[i] * np.log(self._smoothed(i, beliefs)), 0)
            for i, _, beliefs, _ in bets
        ]
        pooled = [np.zeros(()) for _ in partitions]
        tolerances = [np.zeros(()) for _ in partitions]
        for (i, v, _, is_made), log_belief in zip(bets, tempered, strict=True):
            weight = self.risk_tolerance[i] * is_made
            pooled[v] = pooled[v] + weight * log_belief
            tolerances[v] = tolerances[v] + weight
        return list(map(Demand, partitions, pooled, tolerances)), tempered


def _log_house(weights: Floats, chunk: Chunk) -> Floats:
    """Only what is ruled out has no price."""
    log_shares = np.log(weights / weights.sum(axis=0) + LEAST_BELIEF)
    return np.broadcast_to(log_shares, (len(weights), chunk.marginals.shape[-1])).copy()


def count_house(outcomes: Integers, truth: Integers) -> Floats:
    """Each outcome's count, plus imagined rows in which the variables are independent.

    Their number is the one that best predicts each row from the others.
    """
    counts = np.bincount(truth, minlength=len(outcomes))
    independent = np.ones(len(outcomes))
    for column in outcomes.T:
        shares = np.bincount(column, counts) + 0.5
        independent *= (shares / shares.sum())[column]
    independent /= independent.sum()
    imagined = np.geomspace(1, 10 * len(truth) + 1, num=30)[:, None]
    seen = counts > 0
    left_out = (counts[seen] - 1 + imagined * independent[seen]) / (len(truth) - 1 + imagined)
    best = np.argmax(np.log(left_out) @ counts[seen])
    return counts + imagined[best] * independent
