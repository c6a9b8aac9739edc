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
# data sets, so no benchmark is wholly new to them. `fitting` rescales the own parts' widths by
# the evidence; the centres and the shared widths stay. docs/methods/market.md spells them out.
# b is 1/η: η = 1 is the mixture, and the largest η is within 0.1% of the log pool.
KNOBS = {
    "wealth": Knob(centre=0.0, shared=0.0, own=2.5),
    "b": Knob(centre=-1.0, shared=2.0, own=1.0, low=-7.0, high=1.0),
    "power": Knob(centre=0.0, shared=0.4, own=0.8, low=-4.0, high=1.6),
    "floor": Knob(centre=-10.0, shared=5.0, own=1.0, low=-30.0, high=2.0),
    "boldness": Knob(centre=0.0, shared=0.2, own=0.15),
}
# Log wealth also grows with merit, so that one parameter can silence many useless agents.
_MERIT = Knob(centre=3.0, shared=2.5, own=0.0)
_SHARPNESS_SPREAD = 0.4
_OFFSETS_SPREAD = 0.3
_GATE_SPREAD = 0.1
_LARGEST_LOG_SHARPNESS = 20
# The priors of agents' own parts narrow with fewer rows an agent than this, and among like agents.
_ROWS_AN_AGENT = 15
_FREEDOM_IF_ALIKE = 0.1

# Limits that keep the curvature matrix small. Past them agents share a term, classes go
# without offsets, and features are reduced to principal components.
_MOST_AGENTS = {"wealth": 2000, "power": 200, "b": 64, "floor": 64, "boldness": 64}
_MOST_OFFSETS = 500
_MOST_GATE_ENTRIES = 600
_MOST_DIRECTIONS = 64

# The curvature is measured on this many rows, or this many for each parameter if that is more.
_CURVATURE_ROWS = 8000
_CURVATURE_ROWS_A_PARAMETER = 20
_CURVATURE_ROOTS = 3  # A row. That is exact for up to four classes.
_SIGN_PATTERNS = 509
_PATTERN_STEPS = 2003  # A prime, so that no simple fraction lies on the edge of a step.
_TINY = 1e-300


class _Group(NamedTuple):
    """Parameters that have one prior."""

    size: int
    spread: float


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
        _, n_agents, n_classes = rows.beliefs.shape
        self.start = start
        self._roughly = rows.are_dear
        self._has_many_rows = rows.are_many
        self._knobs = {name: knob for name, knob in KNOBS.items() if name not in fixed}
        self._merit, attendance = measure_merit(rows)

        # With few rows an agent, the priors expect less to be learned about each.
        members = start.log_wealth > -np.inf
        rows_an_agent = attendance[members].mean() / members.sum()
        freedom = min(1.0, rows_an_agent / _ROWS_AN_AGENT)
        if alike:
            freedom *= _FREEDOM_IF_ALIKE

        groups = {"sharpness": _Group(1, _SHARPNESS_SPREAD)}
        if n_classes <= _MOST_OFFSETS:
            groups["offsets"] = _Group(n_classes, _OFFSETS_SPREAD)
        for name, knob in self._knobs.items():
            if knob.shared:
                groups[f"shared {name}"] = _Group(1, knob.shared)
            may_differ = name == "wealth" or not alike
            if may_differ and n_agents <= _MOST_AGENTS[name]:
                groups[name] = _Group(n_agents, knob.own * freedom)
        if "wealth" not in fixed and not alike:
            groups["merit"] = _Group(1, _MERIT.shared)

        self._directions = np.empty((0, 0))
        if "boldness" not in fixed:
            signals = measure_signals(rows)
            n_features = len(signals.centre)
            gate = np.zeros((n_features, n_agents))
            self.start = replace(start, signals=signals, gate=gate)
            most = int(np.clip(_MOST_GATE_ENTRIES // n_agents, 1, _MOST_DIRECTIONS))
            self._directions = main_directions(rows, signals, most)
            if n_features:
                groups["gate"] = _Group(self._directions.shape[1] * n_agents, _GATE_SPREAD)

        self.spreads = {name: group.spread for name, group in groups.items()}
        self.blocks: dict[str, slice] = {}
        self.size = 0
        for name, group in groups.items():
            self.blocks[name] = slice(self.size, self.size + group.size)
            self.size += group.size

    def terms(self, theta: Floats) -> Terms:
        n_agents = len(self.start.eta)
        value = {
            name: np.clip(self._unbounded(theta, name), knob.low, knob.high)
            for name, knob in self._knobs.items()
        }
        (log_sharpness,) = theta[self.blocks["sharpness"]]
        log_sharpness = np.clip(log_sharpness, -_LARGEST_LOG_SHARPNESS, _LARGEST_LOG_SHARPNESS)
        changes: dict[str, Any] = {"sharpness": float(np.exp(log_sharpness))}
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
        sample = rows.sample(max(_CURVATURE_ROWS, _CURVATURE_ROWS_A_PARAMETER * self.size))
        scale = rows.share / sample.share
        held = sample.held()

        def at(theta: Floats) -> Floats:
            (information,) = held.sum(partial(self._batch_curvature, self._point(theta)))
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
        loss = -float((weight * priced.log_prediction[truth]).sum())
        return loss, gradient[0]

    def _batch_curvature(self, point: _Point, batch: Batch) -> tuple[Floats]:
        priced = self._price(point.terms, batch)
        root_weight = np.sqrt(priced.batch.weight)[:, None]
        p = np.exp(priced.log_prediction)
        roots = [_random_root(p, priced.batch.numbers)] if self._has_many_rows else _roots(p)
        information = np.zeros((self.size, self.size))
        for root in roots:
            scores = self._pull_back(point, priced, root_weight * root, summed=False)
            information += scores.T @ scores
        return (information,)

    def _price(self, terms: Terms, batch: Batch) -> _Priced:
        n_rows, n_agents, _ = batch.beliefs.shape
        confidence = np.zeros((n_rows, n_agents))
        features = np.empty((n_rows, 0))
        log_stakes = terms.log_wealth + confidence
        if terms.signals is not None:
            confidence = terms.signals.confidence(batch)
            features = terms.signals.features(batch)
            log_stakes += terms.boosts_from(confidence, features)
        u = clear(batch, log_stakes, terms.agents, roughly=self._roughly)
        is_used = ~np.isnan(u[:, 0]) & (batch.weight > 0)
        used = slice(None) if is_used.all() else is_used  # A slice copies nothing.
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
        terms = point.terms
        u = priced.log_prices
        by_term = sensitivities(
            priced.batch.beliefs,
            priced.log_stakes,
            terms.agents,
            u,
            terms.sharpness * slope,
            roughly=self._roughly,
        )
        by_stake = by_term[:, TERMS.index("wealth")]
        by_group = {
            "boldness": by_stake * priced.confidence,
            "offsets": slope,
            "sharpness": terms.sharpness * np.einsum("tk,tk->t", slope, u)[:, None],
        }
        if summed:
            by_gate = (priced.directions.T @ by_stake)[None]
            by_term = by_term.sum(axis=0, keepdims=True)
            by_group = {name: np.einsum("tp->p", rows)[None] for name, rows in by_group.items()}
        else:
            by_gate = priced.directions[:, :, None] * by_stake[:, None]
        by_group |= dict(zip(TERMS, by_term.swapaxes(0, 1), strict=True))
        n_rows, n_directions, n_agents = by_gate.shape
        by_group["gate"] = by_gate.reshape(n_rows, n_directions * n_agents)
        for name, is_inside in point.is_inside.items():
            by_group[name] = by_group[name] * is_inside  # A knob at its limit has no slope.
            by_group[f"shared {name}"] = by_group[name].sum(axis=1, keepdims=True)
        by_group["merit"] = by_group["wealth"] @ self._merit[:, None]
        return np.hstack([by_group[name] for name in self.blocks])


def _roots(p: Floats) -> Iterator[Floats]:
    """diag p - p pᵀ is a sum of squares: each class against all that are less likely.

    With many classes, the last root stands for all that the likeliest leave.
    """
    rest = p.copy()
    n_roots = p.shape[1] - 1
    is_exact = n_roots <= _CURVATURE_ROOTS
    for _ in range(n_roots if is_exact else _CURVATURE_ROOTS - 1):
        likeliest = np.arange(len(rest)), rest.argmax(axis=1)
        top = rest[likeliest]
        rest[likeliest] = 0
        remainder = rest.sum(axis=1) + _TINY
        contrast = -rest / remainder[:, None]
        contrast[likeliest] = 1
        yield np.sqrt(top * remainder / (top + remainder))[:, None] * contrast
    if not is_exact:
        yield _root_of_rest(rest)


def _root_of_rest(rest: Floats) -> Floats:
    """Its signs follow the ranks of the classes, so that no order of rows or classes matters."""
    total = rest.sum(axis=1, keepdims=True) + _TINY
    order = np.argsort(rest, axis=1)
    ranked = np.take_along_axis(rest, order, axis=1) / total
    patterns = (ranked[:, -1] * _PATTERN_STEPS).astype(np.intp)
    root = np.empty_like(rest)
    np.put_along_axis(root, order, np.sqrt(total) * _random_root(ranked, patterns), axis=1)
    return root


def _random_root(p: Floats, numbers: Integers) -> Floats:
    """One vector a row, whose square is diag p - p pᵀ on average. Its signs follow `numbers`."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_SIGN_PATTERNS, p.shape[1]))
    root = np.sqrt(p) * signs[numbers % _SIGN_PATTERNS]
    return np.asarray(root - p * root.sum(axis=1, keepdims=True))
