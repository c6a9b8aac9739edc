"""Predictions of a number, blended by weights that are fitted to the metric."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.optimize import minimize

from parimutuel.blending.aim import Aim
from parimutuel.blending.blender import Kind, Term, blender
from parimutuel.blending.linear import fit_linear
from parimutuel.blending.stand_ins import StandIns
from parimutuel.core.arrays import Floats, Mask, any_answered
from parimutuel.core.losses import rmse
from parimutuel.core.parallel import at_most_rows, one_blas_thread, row_chunks
from parimutuel.experts.regression import Blend, fit_blend

# Past so many numbers or rows, a sample pins the weights down as well.
_MOST_CELLS, _MOST_ROWS, _MOST_SEARCHED = 2**23, 500_000, 20_000
_CAUTION = 100  # rows


@blender
@dataclass(frozen=True)
class NumberBlender:
    blend: Blend
    names: list[str]
    prior: float = np.nan
    floor: float | None = None  # If given, log(1 + x) is blended, of predictions raised to this.
    aim: Aim = Aim()  # noqa: RUF009
    max_agents: int | None = None
    stand_ins: StandIns | None = None  # 0.1.0 saved none.

    kind: ClassVar[Kind] = Kind("number", "square", False, ("rmse", "mae"), "blend", "Blend")

    @classmethod
    def fit(
        cls,
        predictions: Any,
        y: Any,
        names: list[str],
        classes: Any,
        max_agents: int | None,
        aim: Aim | None = None,
    ) -> Self:
        most = int(np.clip(_MOST_CELLS // len(names), 100 * len(names), _MOST_ROWS))
        rows, aim = at_most_rows(len(y), most), aim or Aim()
        x, y = predictions[rows], y[rows]
        if aim.cost is not None:
            return cls._search(x, y, names, max_agents, aim)
        floor = float(y.min()) if aim.in_logs else None
        with one_blas_thread():
            blend, stand_ins = _fit(_onto_scale(x, floor), _onto_scale(y, floor), aim, max_agents)
        return cls(blend, names, y.mean(), floor, aim, max_agents, stand_ins)

    @classmethod
    def _search(cls, x: Floats, y: Floats, names: list[str], most: int | None, aim: Aim) -> Self:
        """The best of the usual fits by the metric, then shifted and stretched to suit it."""
        aims = [Aim(), Aim(0.5), Aim(0.1), Aim(0.9)]
        aims += [Aim(0.5, is_relative=True), Aim(in_logs=True)] * bool(y.min() > 0)
        fits = [cls.fit(x, y, names, None, most, it) for it in aims]
        rows = at_most_rows(len(y), _MOST_SEARCHED)
        x, y = x[rows], y[rows]

        def cost(fitted: NumberBlender) -> float:
            found = aim.cost(np.nan_to_num(fitted.predict(x), nan=fitted.prior), y)  # type: ignore[misc]
            return float(np.nan_to_num(found, nan=np.inf))

        best = min(fits, key=cost)
        blend, truths = best.blend, _onto_scale(y, best.floor)
        centre = truths.mean()
        error = np.nanmean(np.abs(best._blended(x) - truths))

        def moved(by: Any) -> Any:
            stretch = 1 + by[1] * error / (truths.std() or 1)
            intercept = centre + stretch * (blend.intercept - centre) + by[0] * error
            changed = blend._replace(intercept=intercept, slope=blend.slope * stretch)
            return replace(best, blend=changed, aim=aim)

        settings = {"initial_simplex": [[0, 0], [0.3, 0], [0, 0.2]], "maxfev": 60}
        found = minimize(lambda by: cost(moved(by)), [0, 0], method="Nelder-Mead", options=settings)
        return moved(found.x)

    def refit(self, predictions: Any, y: Any, features: Any = None) -> Self:
        return self.fit(predictions, y, self.names, None, self.max_agents, self.aim)

    def predict(self, predictions: Any, features: Any = None) -> Floats:
        chunks = row_chunks(*predictions.shape)
        found = np.concatenate([np.empty(0), *(self._blended(predictions[it]) for it in chunks)])
        return found if self.floor is None else np.maximum(np.expm1(found), 0)

    def decide(self, predictions: Any) -> Floats:
        return self.predict(predictions)

    def importance(self, predictions: Any, y: Any, features: Any = None) -> Floats:
        def loss(absent: Any) -> float:
            found = self.predict(np.where(absent, np.nan, predictions))
            return rmse(np.nan_to_num(found, nan=self.prior), y)

        return np.subtract(list(map(loss, np.eye(len(self.names), dtype=bool))), loss(False))

    @property
    def classes(self) -> None:
        return None

    @property
    def members(self) -> Mask:
        return self.blend.members

    @property
    def terms(self) -> dict[str, Term]:
        return {"weight": Term("Weight", self.blend.weights, ".3f")}

    @property
    def overall(self) -> dict[str, Any]:
        return {"intercept": self.blend.intercept, "slope": self.blend.slope}

    @property
    def remarks(self) -> list[str]:
        _, intercept, slope, _ = self.blend
        scale = "" if self.floor is None else ", on the scale of log(1 + x)"
        text = f"The blend is {intercept:.4g} + {slope:.4g} × the weighted mean{scale}."
        return [text] if intercept or slope != 1 or scale else []

    def to_state(self) -> dict[str, Any]:
        return {
            "blend": self.blend._asdict(),
            "names": self.names,
            "floor": self.floor,
            "stand_ins": self.stand_ins and self.stand_ins._asdict(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        blend, stand_ins = Blend(**state["blend"]), state.get("stand_ins")
        stand_ins = stand_ins and StandIns(**stand_ins)
        return cls(blend, state["names"], floor=state.get("floor"), stand_ins=stand_ins)

    def _blended(self, predictions: Floats) -> Floats:
        x = np.array(_onto_scale(predictions, self.floor), float)
        if self.stand_ins:
            x[:, self.members] = self.stand_ins.fill(x[:, self.members])
        return self.blend.predict(x)


def _onto_scale(values: Floats, floor: float | None) -> Floats:
    return values if floor is None else np.log1p(np.maximum(values, floor))


def _fit(x: Floats, y: Floats, aim: Aim, most: int | None) -> tuple[Blend, StandIns]:
    convex = fit_blend(x, y, most=most)
    members = _worth_a_weight(x, y, convex)
    rows = any_answered(x[:, members])
    stand_ins = StandIns.fit(x[:, members], convex.predict(x), convex.shares[members])
    x, y = stand_ins.fill(x[rows][:, members]), y[rows]
    weight = 1 / np.abs(y) if aim.is_relative else np.ones(len(y))
    coefficients, intercept = fit_linear(x, y, aim.level, weight / weight.mean())
    if aim.level is None:  # With few rows, a weighted mean is the safer.
        plain = convex.slope * convex.shares[members] / convex.shares[members].sum()
        share = _CAUTION / (_CAUTION + len(y))
        coefficients = coefficients + share * (plain - coefficients)
        intercept += share * (convex.intercept - intercept)
    weights, slope = np.zeros(len(members)), float(coefficients.sum())
    if abs(slope) < 1e-9:
        slope = 1.0
    weights[members] = coefficients / slope
    return Blend(weights, intercept, slope, members), stand_ins


def _worth_a_weight(x: Floats, y: Floats, convex: Blend) -> Mask:
    """All but the models that hardly follow the truth, and explain none of what the rest miss."""
    residuals = y - convex.predict(x)
    following, explaining = np.zeros((2, x.shape[1]))
    for i in np.flatnonzero(convex.members):
        rows = ~np.isnan(x[:, i])
        if rows.any():
            following[i] = abs(_correlation(x[rows, i], y[rows]))
            own = residuals[rows] + convex.slope * convex.weights[i] * x[rows, i]
            explaining[i] = abs(_correlation(x[rows, i], own)) * np.sqrt(rows.sum())
    is_alone = (~np.isnan(x) & (np.isnan(x).sum(axis=1) == x.shape[1] - 1)[:, None]).any(axis=0)
    usual = following[np.argmax(convex.weights)]
    is_worthy = (following >= 0.3 * usual) | (explaining > 3.5) | is_alone
    return convex.members & is_worthy & ~np.isnan(x).all(axis=0)


def _correlation(first: Floats, second: Floats) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or np.inf))
