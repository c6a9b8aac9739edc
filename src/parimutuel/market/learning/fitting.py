"""Fitting a market's terms to log loss, as freely as the data support."""

from collections.abc import Collection, Mapping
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

_MOST_ROUNDS = 8
_STEPS_A_ROUND = 12
_LONGEST_STEP = 2.0  # In any one parameter.
# A large fit starts on samples. These are their sizes, each with the fewest rows that repay it.
_SAMPLES = {5000: MANY_ROWS, 40_000: 300_000}
# A round that changes the total log loss by less than this, plus this share of it, is the last.
_SMALL_CHANGE = 0.05
_SMALL_SHARE = 1e-3
# A step is taken if it is expected to gain this share of such a change.
_LEAST_GAIN = 0.1
_LEAST_GAIN_IF_LARGE = 0.3
# In a large fit a pass is dear, and a long step where the loss seems flat is apt to waste one.
# So there, steps are planned with a curvature greater by this, plus this share of the loss.
_DAMPING = 2.0
_DAMPING_SHARE = 5e-5
# With this many rows for each parameter, measuring the curvature anew costs less than a pass.
_ROWS_TO_REMEASURE = 400
# BFGS learns from a step only if the slope rose along it by more than rounding.
_LEAST_BEND = 1e-12

# Groups with a parameter for each agent or class, whose prior the evidence may rescale.
_ADAPTED = (*KNOBS, "offsets")
_FACTORS = 2.0 ** np.arange(-4, 3)  # By which a prior may be rescaled.
_GATE_SPREADS = (0.0, *(2.0 ** np.arange(-6, 3)))
_GATE_TOLL = 4.0  # Features are used only if they make the data e⁴ times as likely.

Spreads = dict[str, float]  # The standard deviation of the prior, for each group of parameters.


class _Fit(NamedTuple):
    theta: Floats
    loss: float
    gradient: Floats


class _Stage:
    """The loss on the rows of a fit, or on a sample of them."""

    def __init__(self, likelihood: Likelihood, rows: Rows, *, is_large_fit: bool) -> None:
        self.likelihood = likelihood
        self._rows = rows.held()
        self._is_damped = is_large_fit
        self.least_gain = _LEAST_GAIN_IF_LARGE if is_large_fit else _LEAST_GAIN
        n_rows = rows.share * rows.n_rows
        self.remeasures = is_large_fit and n_rows > _ROWS_TO_REMEASURE * likelihood.size
        self._measure = likelihood.curvature(rows)
        self._measured_at: _Fit | None = None
        self._curvature = np.empty((0, 0))

    def evaluate(self, theta: Floats) -> _Fit:
        return _Fit(theta, *self.likelihood.loss(self._rows, theta))

    def curvature(self, fit: _Fit) -> Floats:
        if self._measured_at is not fit:
            self._curvature = self._measure(fit.theta)
            self._measured_at = fit
        return self._curvature

    def inverse(self, fit: _Fit, spread: Floats) -> Floats:
        """Of the curvature of loss plus prior, in units of the prior's spread."""
        damping = _DAMPING + _DAMPING_SHARE * fit.loss if self._is_damped else 0.0
        factor = _factorise(self.curvature(fit) + damping * np.eye(len(spread)), spread)
        return np.asarray(cho_solve((factor, True), np.eye(len(factor))))


def learn_terms(rows: Rows, start: Terms, fixed: Collection[str], *, alike: bool) -> Terms:
    """Alternate between the most probable terms, and the priors that best explain the data."""
    with one_blas_thread():
        likelihood = Likelihood(rows, start, fixed, alike=alike)
        theta = np.zeros(likelihood.size)
        spreads = likelihood.spreads | {"gate": 0.0}  # Features start unused.
        samples = [rows.sample(size) for size, least in _SAMPLES.items() if rows.n_rows > least]
        adapting = False  # The first round keeps the usual priors.
        for part in [*samples, rows]:
            stage = _Stage(likelihood, part, is_large_fit=rows.are_dear)
            fit = stage.evaluate(theta)
            for _ in range(_MOST_ROUNDS):
                curvature = stage.curvature(fit)
                loss_before = fit.loss
                adapted = spreads
                occam = 0.0
                if adapting:
                    pull = curvature @ theta - fit.gradient
                    adapted = _adapt_priors(likelihood, spreads, curvature, pull)
                    occam = _degrees_of_freedom(likelihood, adapted, curvature) / 2
                trial = _descend(stage, fit, adapted, occam)
                # Far from the fit, the closed form can wrongly call a parameter needless.
                if trial.loss > loss_before + _complexity(likelihood, spreads, curvature, theta):
                    break
                fit = trial
                theta = trial.theta
                spreads = adapted
                if adapting and abs(loss_before - fit.loss) < _small_change(fit):
                    break
                adapting = True
    if not np.isfinite(fit.loss):
        raise ConvergenceError("the market could not be learned: its log loss is not finite")
    terms = likelihood.terms(theta)
    return replace(terms, log_wealth=log_softmax(terms.log_wealth))


def _small_change(fit: _Fit) -> float:
    return _SMALL_CHANGE + _SMALL_SHARE * fit.loss


def _per_parameter(likelihood: Likelihood, by_group: Mapping[str, float]) -> Floats:
    """Each group's value, repeated for each of its parameters."""
    sizes = [block.stop - block.start for block in likelihood.blocks.values()]
    return np.repeat([by_group[name] for name in likelihood.blocks], sizes)


def _is_among(likelihood: Likelihood, groups: Collection[str]) -> Floats:
    """1 for each parameter of these groups, and 0 for the others."""
    return _per_parameter(likelihood, {name: float(name in groups) for name in likelihood.blocks})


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
    toll = occam * _is_among(likelihood, {"sharpness"})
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
        expected_gain = -slope @ step / 2
        if expected_gain < stage.least_gain * _small_change(fit):
            break
        longest = np.abs(spread[free] * step).max()
        step *= length / max(1.0, longest / _LONGEST_STEP)
        theta = fit.theta.copy()
        theta[free] += spread[free] * step
        trial = stage.evaluate(theta)
        new_value, new_slope = objective(trial)
        _update_inverse(inverse, step, new_slope - slope)
        if new_value < value:
            fit = trial
            value, slope = new_value, new_slope
            length = min(1.0, 2 * length)
            if stage.remeasures:
                inverse = stage.inverse(fit, spread)
        else:
            length /= 3
    return fit


def _update_inverse(inverse: Floats, step: Floats, change: Floats) -> None:
    """BFGS's update of the inverse curvature, in place, from a step and the change in slope."""
    bend = change @ step
    if bend > _LEAST_BEND:
        pulled = inverse @ change / bend
        half = np.outer(step, (1 + change @ pulled) / bend / 2 * step - pulled)
        inverse += half + half.T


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
            costs = {spread: _GATE_TOLL if spread > 0 else 0.0 for spread in _GATE_SPREADS}
        elif name in _ADAPTED:
            costs = {usual * factor: np.log(factor) ** 2 for factor in _FACTORS}
        else:
            continue
        scores = {
            spread: evidence(spreads | {name: spread}) - cost for spread, cost in costs.items()
        }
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
    is_own = _is_among(likelihood, {*_ADAPTED, "gate"})
    factor = _factorise(curvature, spread)
    variance = (solve_triangular(factor, np.eye(len(factor)), lower=True) ** 2).sum(axis=0)
    return float((1 - variance) @ is_own[spread > 0])
