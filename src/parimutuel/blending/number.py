"""Predictions of a number, blended by weights that are fitted to the metric."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from parimutuel.blending.aim import LEAST_SQUARES, Aim
from parimutuel.blending.blender import Blender, Cost, Term
from parimutuel.blending.linear import Stress, fit_linear
from parimutuel.blending.plain_mean import share_of_mean
from parimutuel.blending.predictions import Predictions
from parimutuel.blending.stand_ins import StandIns
from parimutuel.blending.weights import weights_at
from parimutuel.blending.worth import INDEPENDENT, Worth
from parimutuel.core.arrays import Floats, Mask, Truths, answering, any_answered
from parimutuel.core.averages import weighted_quantile
from parimutuel.core.parallel import at_most_rows, one_blas_thread, row_chunks
from parimutuel.core.state import State
from parimutuel.experts.regression import Blend, fit_blend

# Past so many numbers or rows, a sample pins the weights down as well.
_MOST_CELLS = 2**23
_MOST_ROWS = 500_000
_LEAST_ROWS_A_MODEL = 100
_MOST_CONVEX_CELLS = 500_000
_LEAST_CONVEX_ROWS = 1000
_MOST_ROWS_SEARCHED = 20_000
# With this many rows, a weighted mean counts as much as the freer fit.
_CAUTION = 100
_ROWS_A_WEIGHT = 3  # With no more rows for each of its weights, that mean is no safer.
# A model is worth a weight if it follows the truth this well, relative to the leading model; or
# if it explains the others' errors by this many standard errors.
_LEAST_FOLLOWING = 0.3
_LEAST_EXPLAINING = 3.5


@dataclass(frozen=True)
class NumberBlender(Blender):
    blend: Blend
    names: list[str]
    prior: float = np.nan
    floor: float | None = None  # If given, log(1 + x) is blended, of predictions raised to this.
    aim: Aim = LEAST_SQUARES
    max_agents: int | None = None
    stand_ins: StandIns | None = None  # The first release saved none.

    saved_as: ClassVar[str] = "Blend"

    @classmethod
    def fit(
        cls,
        predictions: Predictions,
        y: Truths,
        names: list[str],
        max_agents: int | None = None,
        aim: Aim = LEAST_SQUARES,
        worth: Worth = INDEPENDENT,
    ) -> "NumberBlender":
        most = np.clip(_MOST_CELLS // len(names), _LEAST_ROWS_A_MODEL * len(names), _MOST_ROWS)
        rows = at_most_rows(len(y), int(most))
        x = predictions[rows]
        y = y[rows]
        worth = worth.take(rows)
        if aim.cost is not None:
            return replace(cls._search(x, y, worth, names, max_agents, aim.cost), aim=aim)
        floor = float(y.min()) if aim.in_logs else None
        with one_blas_thread():
            blend, stand_ins = _fit(
                _onto_scale(x, floor), _onto_scale(y, floor), worth, aim, max_agents
            )
        prior = np.average(y, weights=worth.weight)
        return cls(blend, names, prior, floor, aim, max_agents, stand_ins)

    @classmethod
    def _search(
        cls,
        x: Floats,
        y: Floats,
        worth: Worth,
        names: list[str],
        max_agents: int | None,
        cost: Cost,
    ) -> "NumberBlender":
        """The best of the usual fits by the cost, then shifted and stretched to suit it."""
        aims = [LEAST_SQUARES, Aim(level=0.5), Aim(level=0.1), Aim(level=0.9)]
        if y.min() > 0:
            aims += [Aim(level=0.5, is_relative=True), Aim(in_logs=True)]
        fits = [cls.fit(x, y, names, max_agents, aim, worth) for aim in aims]
        rows = at_most_rows(len(y), _MOST_ROWS_SEARCHED)
        x = x[rows]
        y = y[rows]
        weight = weights_at(worth.weight, rows)

        def cost_of(fitted: NumberBlender) -> float:
            combined = np.nan_to_num(fitted.predict(x), nan=fitted.prior)
            return float(np.nan_to_num(cost(combined, y, weight), nan=np.inf))

        best = min(fits, key=cost_of)
        blend = best.blend
        truths = _onto_scale(y, best.floor)
        centre = truths.mean()
        error = np.nanmean(np.abs(best._blended(x) - truths))

        def moved(shift: float, widening: float) -> NumberBlender:
            """Both are in units of the usual error."""
            stretch = 1 + widening * error / (truths.std() or 1)
            intercept = centre + stretch * (blend.intercept - centre) + shift * error
            changed = blend._replace(intercept=intercept, slope=blend.slope * stretch)
            return replace(best, blend=changed)

        found = minimize(
            lambda move: cost_of(moved(*move)),
            [0, 0],
            method="Nelder-Mead",
            options={"initial_simplex": [[0, 0], [0.3, 0], [0, 0.2]], "maxfev": 60},
        )
        return moved(*found.x)

    def refit(
        self,
        predictions: Predictions,
        y: Truths,
        features: Floats | None = None,
        worth: Worth = INDEPENDENT,
    ) -> "NumberBlender":
        return self.fit(predictions, y, self.names, self.max_agents, self.aim, worth)

    def predict(self, predictions: Predictions, features: Floats | None = None) -> Floats:
        parts = [self._blended(predictions[rows]) for rows in row_chunks(*predictions.shape)]
        return self._off_scale(np.concatenate([np.empty(0), *parts]))

    def without_each(self, predictions: Floats) -> Floats:
        if self.stand_ins is None:
            return super().without_each(predictions)
        blend = self.blend
        x = _onto_scale(predictions[:, blend.members], self.floor)
        sums = self.stand_ins.sums_without_each(x, blend.weights[blend.members])
        found = np.repeat(self.predict(predictions)[:, None], len(self.names), axis=1)
        found[:, blend.members] = self._off_scale(blend.intercept + blend.slope * sums)
        return found

    @property
    def members(self) -> Mask:
        return self.blend.members

    @property
    def terms(self) -> dict[str, Term]:
        return {"weight": Term("Weight", self.blend.weights, ".3f")}

    @property
    def overall(self) -> State:
        return {"intercept": self.blend.intercept, "slope": self.blend.slope}

    @property
    def remarks(self) -> list[str]:
        intercept = self.blend.intercept
        slope = self.blend.slope
        if not intercept and slope == 1 and self.floor is None:
            return []
        scale = "" if self.floor is None else ", on the scale of log(1 + x)"
        return [f"The blend is {intercept:.4g} + {slope:.4g} × the weighted mean{scale}."]

    def to_state(self) -> State:
        return {
            "blend": self.blend._asdict(),
            "names": self.names,
            "floor": self.floor,
            "stand_ins": self.stand_ins._asdict() if self.stand_ins else None,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        stand_ins = state.get("stand_ins")
        return cls(
            Blend(**state["blend"]),
            state["names"],
            floor=state.get("floor"),
            stand_ins=StandIns(**stand_ins) if stand_ins else None,
        )

    def _blended(self, predictions: Floats) -> Floats:
        x = np.array(_onto_scale(predictions, self.floor), float)
        if self.stand_ins:
            x[:, self.members] = self.stand_ins.fill(x[:, self.members])
        return self.blend.predict(x)

    def _off_scale(self, blended: Floats) -> Floats:
        return blended if self.floor is None else np.maximum(np.expm1(blended), 0)


class _Line(NamedTuple):
    coefficients: Floats
    intercept: float

    def toward(self, other: "_Line", share: float) -> "_Line":
        coefficients = self.coefficients + share * (other.coefficients - self.coefficients)
        return _Line(coefficients, self.intercept + share * (other.intercept - self.intercept))


def _onto_scale(values: Floats, floor: float | None) -> Floats:
    return values if floor is None else np.log1p(np.maximum(values, floor))


def _fit(
    x: Floats, y: Floats, worth: Worth, aim: Aim, max_agents: int | None
) -> tuple[Blend, StandIns]:
    counts = worth.counts(len(y))
    # A model with no answers gets no weight, but would cost the fit as much time as any other.
    convex = _fit_among(x, y, counts, np.asarray(answering(x).any(axis=0)), max_agents)
    members = _worth_a_weight(x, y, convex)
    if members.any() and convex.weights[~members].any():
        # Its intercept and slope made up for models that are now left out.
        convex = _fit_among(x, y, counts, members)
    stand_ins = StandIns.fit(x[:, members], convex.predict(x), convex.shares[members])
    rows = any_answered(x[:, members])
    x = stand_ins.fill(x[rows][:, members])
    y = y[rows]
    scales = 1 / np.abs(y) if aim.is_relative else np.ones(len(y))
    stress = Stress(counts[rows], scales / np.average(scales, weights=counts[rows]))
    line = _Line(*fit_linear(x, y, aim.level, stress))
    if aim.level is None:
        line = _toward_convex(line, convex, members, stress.counts.sum())
    coefficients, intercept = _toward_mean(line, x, y, aim.level, stress)
    slope = float(coefficients.sum())
    if abs(slope) < 1e-9:
        slope = 1.0
    weights = np.zeros(len(members))
    weights[members] = coefficients / slope
    return Blend(weights, intercept, slope, members), stand_ins


def _toward_convex(line: _Line, convex: Blend, members: Mask, n_rows: float) -> _Line:
    """With few rows, a weighted mean is the safer."""
    shares = convex.shares[members]
    crowding = _ROWS_A_WEIGHT * np.count_nonzero(convex.weights) / n_rows
    share = _CAUTION / (_CAUTION + n_rows) * max(1 - crowding, 0)
    return line.toward(_Line(convex.slope * shares / shares.sum(), convex.intercept), share)


def _toward_mean(line: _Line, x: Floats, y: Floats, level: float | None, stress: Stress) -> _Line:
    """For a quantile, the mean is shifted to it."""
    errors = y - x.mean(axis=1)
    shift = 0.0
    slopes = errors
    if level is not None:
        shift = float(weighted_quantile(errors, level, stress.weight))
        slopes = (level - 0.5 + np.sign(errors - shift) / 2) * (errors != shift)
    share = share_of_mean(x, y, stress.scales * slopes, stress.counts)
    return line.toward(_Line(np.full(x.shape[1], 1 / x.shape[1]), shift), share)


def _fit_among(
    x: Floats, y: Floats, counts: Floats, models: Mask, max_agents: int | None = None
) -> Blend:
    if max_agents is None:  # Then it only steadies the freer fit, and a sample will do.
        most = max(_LEAST_CONVEX_ROWS, _MOST_CONVEX_CELLS // x.shape[1])
        answered = np.flatnonzero(any_answered(x if models.all() else x[:, models]))
        if len(answered) > most:
            rows = answered[at_most_rows(len(answered), most)]
            x = x[rows]
            y = y[rows]
            counts = counts[rows]
    if models.all() or not models.any():
        return fit_blend(x, y, counts, max_agents)
    own = fit_blend(x[:, models], y, counts, max_agents)
    weights = np.zeros(len(models))
    weights[models] = own.weights
    members = np.zeros(len(models), bool)
    members[models] = own.members
    return Blend(weights, own.intercept, own.slope, members)


def _worth_a_weight(x: Floats, y: Floats, convex: Blend) -> Mask:
    """All but the models that hardly follow the truth, and explain none of what the rest miss."""
    residuals = y - convex.predict(x)
    x = np.asfortranarray(x)  # It is read a model at a time.
    answers = ~np.isnan(x)
    following = np.zeros(x.shape[1])
    explaining = np.zeros(x.shape[1])
    for model in np.flatnonzero(convex.members & answers.any(axis=0)):
        rows = answers[:, model]
        own = x[rows, model]
        missed_by_others = residuals[rows] + convex.slope * convex.weights[model] * own
        following[model] = abs(_correlation(own, y[rows]))
        explaining[model] = abs(_correlation(own, missed_by_others)) * np.sqrt(rows.sum())
    follows = following >= _LEAST_FOLLOWING * following[np.argmax(convex.weights)]
    explains = explaining > _LEAST_EXPLAINING
    is_ever_alone = answers[answers.sum(axis=1) == 1].any(axis=0)
    return convex.members & answers.any(axis=0) & (follows | explains | is_ever_alone)


def _correlation(first: Floats, second: Floats) -> float:
    first = first - first.mean()
    second = second - second.mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or np.inf))
