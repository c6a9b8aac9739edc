"""A market's log loss as a function of one vector of parameters, with exact derivatives."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.market.learning.influence import measure_merit
from parimutuel.market.rows.batches import Batch, Rows
from parimutuel.market.solvers.clearing import clear
from parimutuel.market.solvers.sensitivity import TERMS, sensitivities
from parimutuel.market.specialists import main_directions, measure_signals
from parimutuel.market.terms import Terms


class Knob(NamedTuple):
    """A term on a log scale: centre + a part that all agents share + each agent's own part.

    The parts have normal priors of these standard deviations.
    """

    centre: float
    shared: float
    own: float
    low: float = -np.inf
    high: float = np.inf


# These priors, and the constants below, are ours: round numbers, neither taken from the paper
# nor derived. They were settled while the market was developed on other splits of the benchmarks'
# data sets, so no benchmark is wholly new to them. `learning` rescales the own parts' widths by
# the evidence; the centres and the shared widths stay. docs/methods/market.md spells them out.
# b is 1/η: η = 1 is the mixture, and the largest η is within 0.1% of the log pool.
KNOBS = {
    "wealth": Knob(0.0, 0.0, 2.5),
    "b": Knob(-1.0, 2.0, 1.0, -7.0, 1.0),
    "power": Knob(0.0, 0.4, 0.8, -4.0, 1.6),
    "floor": Knob(-10.0, 5.0, 1.0, -30.0, 2.0),
    "boldness": Knob(0.0, 0.2, 0.15),
}
# Log wealth also grows with merit, so that one parameter can silence many useless agents.
_MERIT = Knob(3.0, 2.5, 0.0)
_SHARPNESS, _OFFSETS, _GATE = 0.4, 0.3, 0.1
_ROWS_AN_AGENT, _FREEDOM_IF_ALIKE = 15, 0.1

# Limits that keep the curvature matrix small. Past them agents share a term, classes go
# without offsets, and features are reduced to principal components.
_MOST_AGENTS = {"wealth": 2000, "power": 200, "b": 64, "floor": 64, "boldness": 64}
_MOST_OFFSETS, _MOST_GATE_ENTRIES, _MOST_DIRECTIONS = 500, 600, 64
_CURVATURE_ROWS, _CURVATURE_CLASSES, _SIGN_PATTERNS = 8000, 3, 509


class _Point(NamedTuple):
    """What all batches need of one vector of parameters."""

    terms: Terms
    is_inside: dict[str, Mask]  # For each knob, the agents that are not at one of its limits.


class _Priced(NamedTuple):
    """The rows of a batch that count, and what their derivatives need."""

    batch: Batch
    log_stakes: Floats
    log_prices: Floats
    log_prediction: Floats
    confidence: Floats
    directions: Floats


class Likelihood:
    """`blocks` gives each group of parameters its place in the vector, `spreads` its prior.

    Terms named in `fixed` stay as they are in `start`. Agents that are `alike`, such as the
    trees of a forest, share every term but wealth.
    """

    def __init__(self, rows: Rows, start: Terms, fixed: Collection[str], *, alike: bool) -> None:
        self.start, self._roughly = start, rows.are_many
        _, n_agents, n_classes = rows.beliefs.shape
        merit, attendance = measure_merit(rows)
        # With few rows an agent, the priors expect less to be learned about each.
        members = start.log_wealth > -np.inf
        freedom = min(1.0, attendance[members].mean() / members.sum() / _ROWS_AN_AGENT)
        if alike:
            freedom *= _FREEDOM_IF_ALIKE
        self._knobs = {name: knob for name, knob in KNOBS.items() if name not in fixed}
        groups = {"sharpness": (1, _SHARPNESS)}
        if n_classes <= _MOST_OFFSETS:
            groups["offsets"] = (n_classes, _OFFSETS)
        for name, knob in self._knobs.items():
            if knob.shared:
                groups[f"shared {name}"] = (1, knob.shared)
            if n_agents <= _MOST_AGENTS[name] and (name == "wealth" or not alike):
                groups[name] = (n_agents, knob.own * freedom)
        self._merit = merit
        if "wealth" not in fixed and not alike:
            groups["merit"] = (1, _MERIT.shared)
        self._directions = np.empty((0, 0))
        if "boldness" not in fixed:
            signals = measure_signals(rows)
            gate = np.zeros((len(signals.centre), n_agents))
            self.start = replace(start, signals=signals, gate=gate)
            most = int(np.clip(_MOST_GATE_ENTRIES // n_agents, 1, _MOST_DIRECTIONS))
            self._directions = main_directions(rows, signals, most)
            if len(gate):
                groups["gate"] = (self._directions.shape[1] * n_agents, _GATE)
        ends = np.cumsum([size for size, _ in groups.values()])
        self.size = int(ends[-1])
        self.spreads = {name: spread for name, (_, spread) in groups.items()}
        self.blocks = {
            name: slice(end - groups[name][0], end) for name, end in zip(groups, ends, strict=True)
        }

    def terms(self, theta: Floats) -> Terms:
        n_agents = len(self.start.eta)
        value = {
            name: np.clip(self._unbounded(theta, name), knob.low, knob.high)
            for name, knob in self._knobs.items()
        }
        changes: dict[str, Any] = {
            "sharpness": float(np.exp(theta[self.blocks["sharpness"]].clip(-20, 20)[0]))
        }
        if "offsets" in self.blocks:
            changes["offsets"] = theta[self.blocks["offsets"]]
        if "wealth" in value:
            changes["log_wealth"] = self.start.log_wealth + value["wealth"]
        if "merit" in self.blocks:
            changes["log_wealth"] += (_MERIT.centre + theta[self.blocks["merit"]]) * self._merit
        if "b" in value:
            changes["eta"] = np.exp(-value["b"])
        if "power" in value:
            changes["temperature"] = np.exp(-value["power"])
        if "floor" in value:
            changes["smoothing"] = 1 / (1 + np.exp(-value["floor"]))
        if "boldness" in value:
            changes["boldness"] = value["boldness"]
        if "gate" in self.blocks:
            changes["gate"] = self._directions @ theta[self.blocks["gate"]].reshape(-1, n_agents)
        return replace(self.start, **changes)

    def loss(self, rows: Rows, theta: Floats) -> tuple[float, Floats]:
        """The weighted sum of the rows' log losses, and its gradient."""
        loss, gradient = rows.sum(partial(self._batch_loss, self._point(theta)))
        return loss, gradient

    def curvature(self, rows: Rows) -> Callable[[Floats], Floats]:
        """The Fisher information as a function of theta, from a sample if there are many rows."""
        sample = rows.sample(max(_CURVATURE_ROWS, 20 * self.size))
        scale, sample = rows.share / sample.share, sample.held()

        def at(theta: Floats) -> Floats:
            (information,) = sample.sum(partial(self._batch_curvature, self._point(theta)))
            return np.asarray(scale * information)

        return at

    def _unbounded(self, theta: Floats, name: str) -> Floats:
        value = np.full(len(self.start.eta), self._knobs[name].centre)
        for part in (name, f"shared {name}"):
            if part in self.blocks:
                value += theta[self.blocks[part]]
        return value

    def _point(self, theta: Floats) -> _Point:
        is_inside = {}
        for name, knob in self._knobs.items():
            value = self._unbounded(theta, name)
            is_inside[name] = (value > knob.low) & (value < knob.high)
        return _Point(self.terms(theta), is_inside)

    def _batch_loss(self, point: _Point, batch: Batch) -> tuple[float, Floats]:
        priced = self._price(point.terms, batch)
        truth = np.arange(len(priced.batch.y)), priced.batch.y
        error = np.exp(priced.log_prediction)
        error[truth] -= 1
        weight = priced.batch.weight
        gradient = self._pull_back(point, priced, weight[:, None] * error, summed=True)
        return -float((weight * priced.log_prediction[truth]).sum()), gradient[0]

    def _batch_curvature(self, point: _Point, batch: Batch) -> tuple[Floats]:
        priced = self._price(point.terms, batch)
        information, size = np.zeros((self.size, self.size)), np.sqrt(priced.batch.weight)[:, None]
        p = np.exp(priced.log_prediction)
        for root in [_random_root(p, priced.batch.numbers)] if self._roughly else _roots(p):
            scores = self._pull_back(point, priced, size * root, summed=False)
            information += scores.T @ scores
        return (information,)

    def _price(self, terms: Terms, batch: Batch) -> _Priced:
        n_rows, n_agents, _ = batch.beliefs.shape
        confidence, features = np.zeros((n_rows, n_agents)), np.empty((n_rows, 0))
        log_stakes = terms.log_wealth + confidence
        if terms.signals is not None:
            confidence, features = terms.signals.confidence(batch), terms.signals.features(batch)
            log_stakes += terms.boosts_from(confidence, features)
        u = clear(batch, log_stakes, terms.agents, roughly=self._roughly)
        counts = ~np.isnan(u[:, 0]) & (batch.weight > 0)
        used = slice(None) if counts.all() else counts
        directions = features[used] @ self._directions
        return _Priced(
            batch.take(used),
            log_stakes[used],
            u[used],
            terms.sharpen(u[used]),
            confidence[used],
            directions,
        )

    def _pull_back(self, point: _Point, priced: _Priced, slope: Floats, *, summed: bool) -> Floats:
        """From a slope in the prediction's logits to one in theta: for each row, or their sum."""
        terms, u = point.terms, priced.log_prices
        market = priced.batch.beliefs, priced.log_stakes, terms.agents, u
        found = sensitivities(*market, terms.sharpness * slope, roughly=self._roughly)
        by_stake = found[:, TERMS.index("wealth")]
        by = {
            "boldness": by_stake * priced.confidence,
            "offsets": slope,
            "sharpness": terms.sharpness * np.einsum("tk,tk->t", slope, u)[:, None],
        }
        if summed:
            gate, found = (priced.directions.T @ by_stake)[None], found.sum(axis=0, keepdims=True)
            by = {name: np.einsum("tp->p", values)[None] for name, values in by.items()}
        else:
            gate = priced.directions[:, :, None] * by_stake[:, None]
        by |= dict(zip(TERMS, found.swapaxes(0, 1), strict=True))
        by["gate"] = gate.reshape(len(gate), gate.shape[1] * gate.shape[2])
        for name, is_inside in point.is_inside.items():
            by[name] = by[name] * is_inside
            by[f"shared {name}"] = by[name].sum(axis=1, keepdims=True)
        by["merit"] = by["wealth"] @ self._merit[:, None]
        return np.hstack([by[name] for name in self.blocks])


def _roots(p: Floats) -> Iterator[Floats]:
    """diag p - p pᵀ is a sum of squares: each class against all that are less likely."""
    rest = p.copy()
    for _ in range(min(_CURVATURE_CLASSES, p.shape[1] - 1)):
        likeliest = np.arange(len(rest)), rest.argmax(axis=1)
        top = rest[likeliest]
        rest[likeliest] = 0
        remainder = rest.sum(axis=1) + 1e-300
        contrast = -rest / remainder[:, None]
        contrast[likeliest] = 1
        yield np.sqrt(top * remainder / (top + remainder))[:, None] * contrast


def _random_root(p: Floats, numbers: Integers) -> Floats:
    """One vector a row, whose square is diag p - p pᵀ on average. Its signs follow `numbers`."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_SIGN_PATTERNS, p.shape[1]))
    root = np.sqrt(p) * signs[numbers % _SIGN_PATTERNS]
    return np.asarray(root - p * root.sum(axis=1, keepdims=True))
