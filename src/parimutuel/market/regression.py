"""Logistic regression under a normal prior."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from parimutuel.core.arrays import Floats, Integers, log_softmax, softmax
from parimutuel.core.losses import of_truth
from parimutuel.core.parallel import reduce_chunks, row_chunks
from parimutuel.market.rows.batches import Selection, Sums, add_sums

_SPREADS = 2.0 ** np.arange(-10, 0.5, 0.5)  # Of the prior, to choose from.
_LONGEST_MOVE = 2  # Among those, from one fit to the next.
_TOLL = 3.0  # A regression is used only if it makes the data e³ times as likely.

_MOST_STEPS = 100
_SMALL_SLOPE = 0.03  # A fit ends about this many standard deviations from the optimum.


class Regression(NamedTuple):
    """Logistic regression on `x`, on top of `base`, in contrasts between the classes."""

    x: Floats
    base: Floats
    y: Integers
    weight: Floats
    contrasts: Floats
    n_jobs: int | None

    @property
    def origin(self) -> Floats:
        """The parameters that change nothing."""
        return np.zeros(len(self.contrasts) * self.x.shape[1])

    def weights(self, theta: Floats) -> Floats:
        return theta.reshape(len(self.contrasts), -1).T @ self.contrasts

    def take(self, rows: Selection) -> Self:
        return self._replace(
            x=self.x[rows], base=self.base[rows], y=self.y[rows], weight=self.weight[rows]
        )

    def scores(self, theta: Floats) -> Floats:
        """Log probabilities, but for a constant in each row."""
        # Class by class in memory, since sums along short rows are slow otherwise.
        scores = (self.weights(theta).T @ self.x.T).T
        scores += self.base
        return scores

    def loss(self, scores: Floats) -> float:
        """The total log loss."""
        return float(-self.weight @ of_truth(log_softmax(scores), self.y))

    def objective(self, spread: float, theta: Floats) -> tuple[float, Floats]:
        """The loss plus the prior's penalty, and its gradient."""
        log_p = log_softmax(self.scores(theta))
        errors = np.exp(log_p)
        errors[np.arange(len(errors)), self.y] -= 1
        gradient = self.contrasts @ (errors.T * self.weight) @ self.x
        value = theta @ theta / 2 / spread**2 - self.weight @ of_truth(log_p, self.y)
        return float(value), gradient.ravel() + theta / spread**2

    def derivatives(self, theta: Floats) -> Sums:
        """The gradient and the Hessian of the loss."""
        parts = [self.take(rows) for rows in row_chunks(*self.x.shape)]
        return reduce_chunks(partial(_derivatives, theta), add_sums, parts, self.n_jobs)


def _derivatives(theta: Floats, model: Regression) -> tuple[Floats, Floats]:
    x = model.x.T.copy()
    weight = model.weight
    contrasts = model.contrasts
    p = softmax(model.scores(theta)).T
    mean = contrasts @ p
    gradient = ((mean - contrasts[:, model.y]) * weight) @ x.T
    hessian = np.empty((len(contrasts), len(x), len(contrasts), len(x)))
    scaled = np.empty_like(x)
    for a, b in zip(*np.triu_indices(len(contrasts)), strict=True):
        bend = (contrasts[a] * contrasts[b]) @ p - mean[a] * mean[b]
        hessian[a, :, b] = hessian[b, :, a] = np.multiply(x, weight * bend, out=scaled) @ x.T
    return gradient.ravel(), hessian.reshape(len(theta), -1)


class Fit(NamedTuple):
    theta: Floats
    spread: float  # Of the prior.
    freedom: float  # How many of the parameters the data determine.
    evidence: float  # Its logarithm, less that of having no regression.


def most_probable(model: Regression) -> Fit | None:
    """Under the prior of highest evidence (MacKay 1992). None, unless it earns its place."""
    theta = model.origin
    _, _, gains = _weigh_spreads(model, theta)
    place = int(np.argmax(gains))
    if gains[place] < _TOLL:
        return None
    loss_without = model.loss(model.base)
    fits: dict[int, Fit] = {}
    while place not in fits:
        spread = _SPREADS[place]
        theta = fit_under(model, theta, spread)
        freedoms, volumes, gains = _weigh_spreads(model, theta)
        penalised_loss, _ = model.objective(spread, theta)
        evidence = loss_without - penalised_loss - volumes[place]
        fits[place] = Fit(theta, spread, freedoms[place], evidence)
        # The gains are trustworthy only near this fit.
        nearby = np.flatnonzero(np.abs(np.arange(len(gains)) - place) <= _LONGEST_MOVE)
        place = int(nearby[np.argmax(gains[nearby])])
    best = max(fits.values(), key=lambda fit: fit.evidence)
    return best if best.evidence > _TOLL else None


def _weigh_spreads(model: Regression, theta: Floats) -> tuple[Floats, Floats, Floats]:
    """Each spread's freedom, Occam penalty and gain in evidence, if the loss were quadratic."""
    gradient, hessian = model.derivatives(theta)
    values, vectors = np.linalg.eigh(hessian)
    values = np.maximum(values, 0)
    pull = vectors.T @ (hessian @ theta - gradient)
    precisions = values + _SPREADS[:, None] ** -2
    volumes = np.log1p(values * _SPREADS[:, None] ** 2).sum(axis=1) / 2
    gains = (pull**2 / precisions).sum(axis=1) / 2 - volumes
    return (values / precisions).sum(axis=1), volumes, gains


def fit_under(model: Regression, theta: Floats, spread: float) -> Floats:
    """The most probable parameters under one prior, found from `theta` with no Hessian."""
    n_contrasts = len(model.contrasts)
    p = softmax(model.scores(theta))
    bend = model.weight * (1 - (p**2).sum(axis=1)) / n_contrasts
    # In these units the objective curves about equally in every parameter.
    units = np.tile((bend @ model.x**2 + spread**-2) ** -0.5, n_contrasts)

    def objective(scaled: Floats) -> tuple[float, Floats]:
        value, gradient = model.objective(spread, units * scaled)
        return value, units * gradient

    options = {"gtol": _SMALL_SLOPE, "maxiter": _MOST_STEPS}
    found = minimize(objective, theta / units, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(units * found.x)
