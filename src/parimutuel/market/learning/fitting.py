"""Fitting a market's terms to log loss, as freely as the data support."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from parimutuel.core.arrays import Floats, log_softmax
from parimutuel.core.errors import ConvergenceError
from parimutuel.core.parallel import one_blas_thread
from parimutuel.market.learning.likelihood import KNOBS, Likelihood
from parimutuel.market.rows.batches import MANY_ROWS, Rows
from parimutuel.market.terms import Terms

_MOST_ROUNDS, _STEPS_A_ROUND, _LONGEST_STEP = 8, 12, 2.0
# Most of the way is found as well from samples: their sizes, and the fewest rows that repay each.
_SAMPLES = {5000: MANY_ROWS, 40_000: 300_000}
# A round that changes the total log loss by less than this, plus this share of it, is the last.
_ENOUGH = (0.05, 1e-3)
# On many rows a pass is dear, and a long step where the loss seems flat is apt to waste one.
# So there, steps are planned with a curvature greater by this, plus this share of the loss.
_DAMPING = (2.0, 5e-5)
# With this many rows for each parameter, measuring the curvature anew costs less than a pass.
_ROWS_TO_REMEASURE = 400

# Groups with a parameter for each agent or class, whose prior the evidence may rescale.
_ADAPTED = (*KNOBS, "offsets")
_FACTORS = 2.0 ** np.arange(-4, 3)
_GATE_SPREADS = (0.0, *(2.0 ** np.arange(-6, 3)))
_GATE_TOLL = 4.0  # Features are used only if they make the data e⁴ times as likely.

Spreads = dict[str, float]


class _Fit(NamedTuple):
    theta: Floats
    loss: float
    gradient: Floats


class _Stage:
    """The loss on the rows of a fit, or on a sample of them."""

    def __init__(self, likelihood: Likelihood, rows: Rows, *, is_large_fit: bool) -> None:
        self.likelihood, self._rows, self._is_damped = likelihood, rows.held(), is_large_fit
        n_rows = rows.share * rows.beliefs.shape[0]
        self.remeasures = is_large_fit and n_rows > _ROWS_TO_REMEASURE * likelihood.size
        self._measure = likelihood.curvature(rows)
        self._last: tuple[_Fit, Floats] | None = None

    def evaluate(self, theta: Floats) -> _Fit:
        return _Fit(theta, *self.likelihood.loss(self._rows, theta))

    def curvature(self, fit: _Fit) -> Floats:
        if self._last is None or self._last[0] is not fit:
            self._last = fit, self._measure(fit.theta)
        return self._last[1]

    def inverse(self, fit: _Fit, spread: Floats) -> Floats:
        """Of the curvature of loss plus prior, in units of the prior's spread."""
        damping = _DAMPING[0] + _DAMPING[1] * fit.loss if self._is_damped else 0.0
        factor = _factorise(self.curvature(fit) + damping * np.eye(len(spread)), spread)
        return np.asarray(cho_solve((factor, True), np.eye(len(factor))))


def learn_terms(rows: Rows, start: Terms, fixed: Collection[str], *, alike: bool) -> Terms:
    """Alternate between the most probable terms, and the priors that best explain the data."""
    with one_blas_thread():
        likelihood = Likelihood(rows, start, fixed, alike=alike)
        theta, spreads = np.zeros(likelihood.size), likelihood.spreads | {"gate": 0.0}
        sizes = [size for size, least in _SAMPLES.items() if rows.beliefs.shape[0] > least]
        adapting = False
        for size in [*sizes, None]:
            part = rows.sample(size) if size else rows
            stage = _Stage(likelihood, part, is_large_fit=bool(sizes))
            fit = stage.evaluate(theta)
            for _ in range(_MOST_ROUNDS):
                curvature, before = stage.curvature(fit), fit.loss
                adapted, occam = spreads, 0.0
                if adapting:
                    pull = curvature @ theta - fit.gradient
                    adapted = _adapt_priors(likelihood, spreads, curvature, pull)
                    occam = _degrees_of_freedom(likelihood, adapted, curvature) / 2
                trial = _descend(stage, fit, adapted, occam)
                # Far from the fit, the closed form can wrongly call a parameter needless.
                if trial.loss > before + _complexity(likelihood, spreads, curvature, theta):
                    break
                fit, theta, spreads = trial, trial.theta, adapted
                if adapting and abs(before - fit.loss) < _ENOUGH[0] + _ENOUGH[1] * fit.loss:
                    break
                adapting = True
    if not np.isfinite(fit.loss):
        raise ConvergenceError("the market could not be learned: its log loss is not finite")
    terms = likelihood.terms(theta)
    return replace(terms, log_wealth=log_softmax(terms.log_wealth))


def _per_parameter(likelihood: Likelihood, spreads: Spreads) -> Floats:
    sizes = [block.stop - block.start for block in likelihood.blocks.values()]
    return np.repeat([spreads[name] for name in likelihood.blocks], sizes)


def _factorise(curvature: Floats, spread: Floats) -> Floats:
    """L with L Lᵀ = I + S H S: the free parameters' precision, in units of the prior's spread."""
    free = spread > 0
    scaled = spread[free, None] * curvature[np.ix_(free, free)] * spread[free]
    scaled[np.diag_indices_from(scaled)] *= 1 + 1e-10  # Against rounding, where H is huge.
    return np.asarray(cholesky(np.eye(len(scaled)) + scaled, lower=True))


def _descend(stage: _Stage, fit: _Fit, spreads: Spreads, occam: float) -> _Fit:
    """BFGS on loss plus prior, in units of the prior's spread, starting from Newton's step.

    Sharpness magnifies the noise in every other parameter along with the signal, and a fit
    that ignores this is overconfident. So each unit of log sharpness costs `occam`.
    """
    likelihood = stage.likelihood
    spread = _per_parameter(likelihood, spreads)
    toll = occam * _per_parameter(likelihood, {name: name == "sharpness" for name in spreads})
    free = spread > 0
    inverse = stage.inverse(fit, spread)

    def objective(at: _Fit) -> tuple[float, Floats]:
        standard = at.theta[free] / spread[free]
        slope = (spread * (at.gradient + toll))[free] + standard
        return float(at.loss + toll @ at.theta + standard @ standard / 2), slope

    if fit.theta[~free].any():  # The gate has just been shut.
        fit = stage.evaluate(fit.theta * free)
    value, slope = objective(fit)
    length = 1.0
    for _ in range(_STEPS_A_ROUND):
        step = -inverse @ slope
        if -slope @ step / 2 < (_ENOUGH[0] + _ENOUGH[1] * fit.loss) / 10:
            break
        step *= length / max(1.0, np.abs(spread[free] * step).max() / _LONGEST_STEP)
        theta = fit.theta.copy()
        theta[free] += spread[free] * step
        trial = stage.evaluate(theta)
        new_value, new_slope = objective(trial)
        change = new_slope - slope
        if (bend := change @ step) > 1e-12:
            pulled = inverse @ change / bend
            half = np.outer(step, (1 + change @ pulled) / bend / 2 * step - pulled)
            inverse += half + half.T
        if new_value < value:
            fit, value, slope, length = trial, new_value, new_slope, min(1.0, 2 * length)
            if stage.remeasures:
                inverse = stage.inverse(fit, spread)
        else:
            length /= 3
    return fit


def _adapt_priors(
    likelihood: Likelihood, spreads: Spreads, curvature: Floats, pull: Floats
) -> Spreads:
    """One sweep over the groups, giving each the spread of highest evidence (MacKay 1992).

    Near the current fit the loss is ½ θᵀ H θ - pull · θ, so the evidence has a closed form.
    """

    def evidence(trial: Spreads) -> float:
        spread = _per_parameter(likelihood, trial)
        factor = _factorise(curvature, spread)
        fit = solve_triangular(factor, (spread * pull)[spread > 0], lower=True)
        return float(fit @ fit / 2 - np.log(np.diag(factor)).sum())

    spreads = dict(spreads)
    for name, usual in likelihood.spreads.items():
        if name == "gate":
            costs = {spread: _GATE_TOLL * (spread > 0) for spread in _GATE_SPREADS}
        elif name in _ADAPTED:
            costs = {usual * factor: np.log(factor) ** 2 for factor in _FACTORS}
        else:
            continue
        scores = {it: evidence(spreads | {name: it}) - cost for it, cost in costs.items()}
        spreads[name] = max(scores, key=scores.__getitem__)
    return spreads


def _complexity(
    likelihood: Likelihood, spreads: Spreads, curvature: Floats, theta: Floats
) -> float:
    """What the evidence charges for these parameters: the most that narrower priors can save."""
    spread = _per_parameter(likelihood, spreads)
    standard = theta[spread > 0] / spread[spread > 0]
    volume = np.log(np.diag(_factorise(curvature, spread))).sum()
    return float(standard @ standard / 2 + volume + _GATE_TOLL)


def _degrees_of_freedom(likelihood: Likelihood, spreads: Spreads, curvature: Floats) -> float:
    """How many of the agents' and classes' own parameters the data determine."""
    spread = _per_parameter(likelihood, spreads)
    own = _per_parameter(likelihood, {name: name in {*_ADAPTED, "gate"} for name in spreads})
    factor = _factorise(curvature, spread)
    variance = (solve_triangular(factor, np.eye(len(factor)), lower=True) ** 2).sum(axis=0)
    return float((1 - variance) @ own[spread > 0])
