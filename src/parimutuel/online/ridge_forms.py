"""Ridge regression of several targets at once, over features (primal) or over examples (dual).

For each row both give m, the ridge prediction from the rows before it, and s = xᵀA⁻¹x.
Both keep `objective`, the least penalised loss J in hindsight, and `leverage`, Σ s/(1+s).
Learning returns a new form, so a failure leaves the old one as it was.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import LinAlgError, cholesky, solve_triangular

from parimutuel.core import least_squares
from parimutuel.core.arrays import Floats
from parimutuel.core.jit import frozen, kernel
from parimutuel.online.kernels import Kernel
from parimutuel.online.limits import MAX_RIDGE_EXAMPLES, MAX_RIDGE_FEATURES, check_size
from parimutuel.online.one_row import MATRIX, ROW, VECTOR, Row, entry_point
from parimutuel.online.rows import Rows, as_one_row, as_rows, linear_scores, load, scatter, stack

# Lost in rounding beside one row, so the intercept is free, as in scikit-learn's Ridge.
_INTERCEPT_PENALTY = 1e-16
_BLOCK = 512


def vovk_azoury_warmuth(m: Floats, s: Floats) -> Floats:
    return m / (1 + s[:, None])


class Primal(NamedTuple):
    alpha: float
    discount: float
    constant: float  # A large constant feature needs a small weight, which costs no penalty.
    factor: Floats
    ridge: Floats
    weights: Floats
    objective: Floats
    leverage: float = 0.0
    n_rows: int = 0

    @classmethod
    def start(
        cls, n_features: int, n_targets: int, alpha: float, intercept: bool, discount: float = 1.0
    ) -> Self:
        check_size(n_features, MAX_RIDGE_FEATURES, "features", "Use kernel='linear'.")
        width = n_features + intercept
        factor = np.zeros((width, width + n_targets))
        np.fill_diagonal(factor, np.sqrt(alpha))
        constant = intercept * (alpha / _INTERCEPT_PENALTY) ** 0.5
        weights, objective = np.zeros((n_targets, width)), np.zeros(n_targets)
        return cls(alpha, discount, constant, factor, np.full(width, alpha), weights, objective)

    @property
    def squared_targets(self) -> Floats:
        """Σy², discounted. The rotations only move it between the factor and the objective."""
        return self.objective + np.square(self.factor[:, len(self.factor) :]).sum(axis=0)

    def learn(self, X: Any, targets: Floats) -> tuple[Self, Floats, Floats]:
        """The form after these rows, and their m and s."""
        factor, ridge, weights = self.factor.copy(), self.ridge.copy(), self.weights.copy()
        objective, m, s = self.objective.copy(), np.empty(targets.shape), np.empty(len(targets))
        leverage = _learn_rows(
            as_rows(X, self.constant), frozen(targets), self.alpha, self.discount, self.n_rows,
            self.leverage, factor, ridge, objective, weights, m, s,
        )  # fmt: skip
        if not np.isfinite(leverage + m.sum() + weights.sum()):
            raise ValueError(
                f"the regression overflowed: discount={self.discount} forgets too fast for "
                f"{X.shape[1]} features, or alpha={self.alpha} is too small for their size"
            )
        after = self._replace(factor=factor, ridge=ridge, weights=weights, objective=objective)
        return after._replace(leverage=leverage, n_rows=self.n_rows + len(s)), m, s

    def learn_one(self, row: Row, target: float) -> tuple["Primal", float, float] | None:
        """The same for one unchecked row and target; None if it is out of range or overflows."""
        alpha, discount, constant, factor, ridge, weights, objective, leverage, n_rows = self
        factor, ridge, weights = factor.copy(), ridge.copy(), weights.copy()
        objective = objective.copy()
        finite, leverage, m, s = _learn_one()(
            row, constant, target, alpha, discount, n_rows, leverage, factor, ridge, objective,
            weights,
        )  # fmt: skip
        state = factor, ridge, weights, objective, leverage, n_rows + 1
        return (Primal(alpha, discount, constant, *state), m, s) if finite else None

    def predict(self, X: Any, *, shrink: bool) -> Floats:
        m = linear_scores(X, self.constant, self.weights)
        if not shrink:
            return m
        s = np.empty(len(m))
        _measure_rows(as_rows(X, self.constant), frozen(self.factor), s)
        return vovk_azoury_warmuth(m, s)


class Dual(NamedTuple):
    """L Lᵀ = K + aI. The intercept is a regression of L⁻¹y on L⁻¹1."""

    alpha: float
    kernel: Kernel
    intercept: bool
    examples: Any
    targets: Floats
    lower: Floats
    whitened: Floats  # L⁻¹[1 | targets], with 0 for 1 if there is no intercept.
    leverage: float = 0.0

    @classmethod
    def start(cls, X: Any, n_targets: int, alpha: float, intercept: bool, kernel: Kernel) -> Self:
        targets, lower, whitened = (np.empty((0, it)) for it in (n_targets, 0, 1 + n_targets))
        return cls(alpha, kernel, intercept, X[:0].copy(), targets, lower, whitened)

    @property
    def objective(self) -> Floats:
        offset = self.offsets()[0][-1]
        residuals = self.whitened[:, 1:] - self.whitened[:, :1] * offset
        return self.alpha * np.square(residuals).sum(axis=0)

    @property
    def squared_targets(self) -> Floats:
        return np.square(self.targets).sum(axis=0)

    def offsets(self) -> tuple[Floats, Floats]:
        """The intercepts after 0, 1, 2... rows, and their precision."""
        products = self.alpha * self.whitened[:, :1] * self.whitened
        sums = np.cumsum(np.vstack([np.zeros(products.shape[1]), products]), axis=0)
        precision = sums[:, 0] + _INTERCEPT_PENALTY
        return sums[:, 1:] / precision[:, None], precision

    def learn(self, X: Any, targets: Floats) -> tuple[Self, Floats, Floats]:
        """The form after these rows, and their m and s. Row t of L holds that round's v."""
        old, n_rows = len(self.lower), len(self.lower) + len(targets)
        advice = f"A linear model of up to {MAX_RIDGE_FEATURES:,} features stores none."
        check_size(n_rows, MAX_RIDGE_EXAMPLES, "stored examples", advice)
        v = self._whiten(X)
        corner = self._cholesky(self.kernel(X, X) - v @ v.T if old else self.kernel(X, X).copy())
        given = np.column_stack([np.full(len(targets), float(self.intercept)), targets])
        known = v @ self.whitened
        z = solve_triangular(corner, given - known, lower=True, check_finite=False)
        after = self._replace(
            examples=stack(self.examples, X),
            targets=np.vstack([self.targets, targets]),
            lower=np.block([[self.lower, np.zeros(v.T.shape)], [v, corner]]) if old else corner,
            whitened=np.vstack([self.whitened, z]),
        )
        fitted, rho = known + np.tril(corner, -1) @ z, corner.diagonal()
        offset, precision = (it[old:-1] for it in after.offsets())
        m, s = self._add_offset(fitted, rho**2 - self.alpha, offset, precision)
        return after._replace(leverage=self.leverage + float((s / (1 + s)).sum())), m, s

    def predict(self, X: Any, *, shrink: bool) -> Floats:
        offset, precision = (it[-1] for it in self.offsets())
        dual = _solve(self.lower, self.whitened, trans="T")
        parts = []
        for start in range(0, X.shape[0], _BLOCK):
            block = X[start : start + _BLOCK]
            values = self.kernel(block, self.examples)
            unexplained = np.zeros(len(values))
            if shrink:
                explained = np.square(_solve(self.lower, values.T)).sum(axis=0)
                unexplained = self.kernel(block, block).diagonal() - explained
            m, s = self._add_offset(values @ dual, unexplained, offset, precision)
            parts.append(vovk_azoury_warmuth(m, s) if shrink else m)
        return np.concatenate(parts)

    def _add_offset(
        self, fitted: Floats, unexplained: Floats, offset: Floats, precision: Any
    ) -> tuple[Floats, Floats]:
        """m and s, from v·whitened and k(x, x) - v·v."""
        gap = self.intercept - fitted[:, 0]
        s = np.maximum(unexplained, 0) / self.alpha + gap**2 / precision
        return fitted[:, 1:] + gap[:, None] * offset, s

    def _whiten(self, X: Any) -> Floats:
        return _solve(self.lower, self.kernel(self.examples, X)).T

    def _cholesky(self, gram: Floats) -> Floats:
        gram.flat[:: len(gram) + 1] += self.alpha
        try:
            return cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:
            raise ValueError(
                "the kernel is not positive semi-definite on these rows, or "
                f"alpha={self.alpha} is lost in rounding beside its values; scale X or raise alpha"
            ) from None


def _solve(lower: Floats, right: Floats, trans: str = "N") -> Floats:
    if not len(lower):
        return right
    return solve_triangular(lower, right, lower=True, trans=trans, check_finite=False)


@kernel
def _measure_rows(rows: Rows, factor: Any, s: Any) -> None:
    v = np.empty(factor.shape[1])
    for t in range(rows.n_rows):
        scatter(rows, load(rows, t), v)
        s[t] = least_squares.whiten(factor, v)


@kernel
def _learn_rows(
    rows: Rows, targets: Any, alpha: float, discount: float, turn: int, leverage: float,
    factor: Any, ridge: Any, objective: Any, weights: Any, m: Any, s: Any,
) -> float:  # fmt: skip
    width, n_targets = len(factor), len(objective)
    row = np.empty(width + n_targets)
    for t in range(rows.n_rows):
        scatter(rows, load(rows, t), row)
        for k in range(n_targets):
            row[width + k] = targets[t, k]
        s[t] = least_squares.rotate_in(factor, row)
        leverage = discount * (leverage + s[t] / (1 + s[t]))
        for k in range(n_targets):
            m[t, k] = targets[t, k] - row[width + k]
            objective[k] = discount * (objective[k] + row[width + k] ** 2 / (1 + s[t]))
        if discount < 1:
            least_squares.forget(factor, ridge, turn + t, alpha, discount, row)
            for k in range(n_targets):
                objective[k] += row[width + k] ** 2
    for k in range(n_targets):
        least_squares.solve(factor, k, weights[k])
    return leverage


@kernel
def _learn_row(
    row: Row, constant: float, target: float, alpha: float, discount: float, turn: int,
    leverage: float, factor: Any, ridge: Any, objective: Any, weights: Any,
) -> tuple[bool, float, float, float]:  # fmt: skip
    rows, targets, m, s = as_one_row(row, constant), np.empty((1, 1)), np.empty((1, 1)), np.empty(1)
    if not rows.n_rows:
        return False, 0.0, 0.0, 0.0
    targets[0, 0] = target
    leverage = _learn_rows(
        rows, targets, alpha, discount, turn, leverage, factor, ridge, objective, weights, m, s
    )
    total = leverage + m[0, 0]
    for weight in weights[0]:
        total += weight
    return math.isfinite(total), leverage, m[0, 0], s[0]


_learn_one = entry_point(
    _learn_row, ROW, 0.0, 0.0, 0.0, 0.0, 0, 0.0, MATRIX, VECTOR, VECTOR, MATRIX
)
