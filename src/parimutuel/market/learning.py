"""Fitting a market's terms to log loss, as freely as the data support."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from parimutuel.core.arrays import Floats, log_softmax
from parimutuel.core.errors import ConvergenceError
from parimutuel.core.parallel import one_blas_thread
from parimutuel.market.likelihood import KNOBS, Likelihood
from parimutuel.market.rows import Rows
from parimutuel.market.terms import Terms

_MOST_ROUNDS, _STEPS_A_ROUND = 8, 12
# A round that changes the total log loss by less than this, plus this share of it, is the last.
_ENOUGH = (0.05, 5e-4)

# Groups with a parameter for each agent or class, whose prior the evidence may rescale.
_ADAPTED = (*KNOBS, "offsets")
_FACTORS = 2.0 ** np.arange(-4, 3)
_GATE_SPREADS = (0.0, *(2.0 ** np.arange(-6, 3)))
_GATE_TOLL = 4.0  # Features are used only if they make the data e⁴ times as likely.

Spreads = dict[str, float]


def learn_terms(rows: Rows, start: Terms, fixed: Collection[str], *, alike: bool) -> Terms:
    """Alternate between the most probable terms, and the priors that best explain the data."""
    with one_blas_thread():
        likelihood = Likelihood(rows, start, fixed, alike=alike)
        theta, spreads = np.zeros(likelihood.size), likelihood.spreads | {"gate": 0.0}
        loss, gradient = likelihood.loss(rows, theta)
        for round_ in range(_MOST_ROUNDS):
            curvature, occam, before = likelihood.curvature(rows, theta), 0.0, loss
            if round_ > 0:
                pull = curvature @ theta - gradient
                spreads = _adapt_priors(likelihood, spreads, curvature, pull)
                occam = _degrees_of_freedom(likelihood, spreads, curvature) / 2
            theta = _descend(likelihood, rows, theta, spreads, curvature, occam)
            loss, gradient = likelihood.loss(rows, theta)
            if round_ > 0 and abs(before - loss) < _ENOUGH[0] + _ENOUGH[1] * loss:
                break
    if not np.isfinite(loss):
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


def _descend(
    likelihood: Likelihood,
    rows: Rows,
    theta: Floats,
    spreads: Spreads,
    curvature: Floats,
    occam: float,
) -> Floats:
    """L-BFGS on loss plus prior, in coordinates in which the curvature is the identity.

    Sharpness magnifies the noise in every other parameter along with the signal, and a fit
    that ignores this is overconfident. So each unit of log sharpness costs `occam`.
    """
    spread = _per_parameter(likelihood, spreads)
    factor, free = _factorise(curvature, spread), spread > 0
    toll = occam * _per_parameter(likelihood, dict.fromkeys(spreads, 0.0) | {"sharpness": 1.0})
    spread = spread[free]

    def place(x: Floats) -> Floats:
        moved = np.zeros(len(theta))
        moved[free] = theta[free] + spread * solve_triangular(factor, x, lower=True, trans="T")
        return moved

    def objective(x: Floats) -> tuple[float, Floats]:
        moved = place(x)
        loss, gradient = likelihood.loss(rows, moved)
        standard = moved[free] / spread
        slope = spread * (gradient + toll)[free] + standard
        value = loss + toll @ moved + standard @ standard / 2
        return float(value), solve_triangular(factor, slope, lower=True, check_finite=False)

    options = {"maxiter": _STEPS_A_ROUND, "maxfun": 2 * _STEPS_A_ROUND, "gtol": 0.02, "ftol": 1e-5}
    found = minimize(objective, np.zeros(len(spread)), jac=True, method="L-BFGS-B", options=options)
    return place(found.x)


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


def _degrees_of_freedom(likelihood: Likelihood, spreads: Spreads, curvature: Floats) -> float:
    """How many of the agents' and classes' own parameters the data determine."""
    spread = _per_parameter(likelihood, spreads)
    own = _per_parameter(likelihood, {name: name in {*_ADAPTED, "gate"} for name in spreads})
    factor = _factorise(curvature, spread)
    variance = (solve_triangular(factor, np.eye(len(factor)), lower=True) ** 2).sum(axis=0)
    return float((1 - variance) @ own[spread > 0])
