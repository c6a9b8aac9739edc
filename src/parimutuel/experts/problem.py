"""What is being forecast, and how users' forecasts and truths map to the loop's arrays."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import (
    as_floats,
    check_choice,
    find_improbable,
    find_missing,
    listed,
    refuse_first,
)
from parimutuel.core.labels import as_labels, check_classes, distinct
from parimutuel.core.losses import LEAST_FORECAST
from parimutuel.experts.callback import Callback
from parimutuel.experts.losses import (
    BRIER,
    LEAST_DIVISOR,
    LOG,
    LOSSES,
    OWN,
    PERCENTAGE,
    PINBALL,
    SQUARE,
    Loss,
)

Names = Sequence[Any] | None


def loss_name(loss: Any) -> str:
    if callable(loss):
        return "own"
    check_choice(loss, LOSSES, "loss")
    return str(loss)


def as_forecasts(forecasts: Any) -> tuple[Floats, list[Any] | None]:
    """Shape (rounds, experts) or (rounds, experts, width), and the experts' names if given."""
    names = None
    if isinstance(forecasts, Mapping):
        names = list(forecasts)
        tables = [as_floats(own, f"the forecasts of {name!r}") for name, own in forecasts.items()]
        shapes = {table.shape for table in tables}
        if len(shapes) != 1 or shapes == {()}:
            raise ValueError(f"each expert's forecasts must be an array of one shape, not {shapes}")
        forecasts = np.stack(tables, axis=1)
    elif hasattr(forecasts, "columns"):  # pandas numbers the columns of a frame with no names.
        names = None if hasattr(forecasts.columns, "step") else list(forecasts.columns)
        if hasattr(forecasts, "iloc"):
            forecasts = forecasts.to_numpy(na_value=np.nan, dtype=_common_type(forecasts))
    values = as_floats(forecasts, "forecasts")
    if values.ndim not in {2, 3} or 0 in values.shape[1:]:
        raise ValueError(
            "forecasts must have shape (rounds, experts), with one more axis for quantile levels "
            f"or classes, not {values.shape}"
        )
    return values, names


def as_one_round(forecasts: Any) -> tuple[list[Any] | None, Floats]:
    """The experts' names if given, and an entry for each."""
    names = None
    if type(forecasts) is np.ndarray and forecasts.dtype == float:
        return names, forecasts
    if isinstance(forecasts, (dict, Mapping)):  # The first test is the quick one.
        names = list(forecasts)
        forecasts = list(forecasts.values())
        with suppress(TypeError, ValueError):
            return names, np.array(forecasts, float)
    elif hasattr(forecasts, "iloc") and not hasattr(forecasts.index, "step"):
        names = list(forecasts.index)
    if isinstance(forecasts, list | tuple):  # One NaN or None stands for a whole vector of them.
        with suppress(ValueError):
            return names, as_floats(forecasts, "forecasts")
        entries = [as_floats(entry, "forecasts") for entry in forecasts]
        blank = np.full(max(entry.shape for entry in entries), np.nan)
        forecasts = [blank if not entry.shape and np.isnan(entry) else entry for entry in entries]
    return names, as_floats(forecasts, "forecasts")


def _common_type(frame: Any) -> type:
    is_numeric = all(getattr(dtype, "kind", "O") in "fiub" for dtype in frame.dtypes)
    return float if is_numeric else object


class Problem:
    """A loss, and the shape of one expert's forecast: () or (levels or classes,)."""

    def __init__(
        self,
        loss: Any,
        shape: tuple[int, ...],
        quantiles: ArrayLike | None,
        classes: ArrayLike | None,
        bounds: ArrayLike | None = None,
    ) -> None:
        name = loss_name(loss)
        kind = OWN if name == "own" else LOSSES.index(name)
        self.shape = shape
        self.is_probability = kind in {LOG, BRIER}
        if shape:
            self.width = shape[0]
        else:  # A lone probability stands for two classes.
            self.width = 2 if self.is_probability else 1
        self.n_levels = self.width if kind == PINBALL else 1
        if shape and kind not in {PINBALL, LOG, BRIER}:
            raise ValueError(
                f"each forecast holds {shape[0]} numbers, but the {name} loss takes one; "
                'use loss="pinball" for quantiles, and "log" or "brier" for classes'
            )
        if quantiles is not None and kind != PINBALL:
            raise ValueError('quantiles are for loss="pinball"')
        if classes is not None and not self.is_probability:
            raise ValueError('classes are for loss="log" or "brier"')
        self.classes = None if classes is None else check_classes(classes).tolist()
        if self.is_probability and (self.width < 2 or len(self.labels) != self.width):
            raise ValueError(
                f"the forecasts are for {self.width} classes; there must be two or more, "
                f"and as many as {listed(self.labels)}"
            )
        if bounds is not None and self.is_probability:
            raise ValueError("bounds are for forecasts of numbers, not of probabilities")
        self._is_bounded = bounds is not None
        largest = 1e150 if kind in {SQUARE, PERCENTAGE} else 1e290  # Else a loss could overflow.
        low, high = (-largest, largest) if bounds is None else _check_bounds(bounds)
        self.callback = Callback(loss) if kind == OWN else None
        levels = _check_levels(quantiles, self.width) if kind == PINBALL else np.zeros(self.width)
        scale = 0.5 if kind == BRIER and not shape else 1 / self.n_levels
        self._attach(Loss(kind, scale, low, high, 0, levels))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._attach(self.loss._replace(levels=np.array(self.loss.levels)))

    @property
    def is_bounded(self) -> bool:
        return self._is_bounded

    @property
    def labels(self) -> list[Any]:
        return list(range(self.width)) if self.classes is None else self.classes

    def advice(self, values: Floats, names: Names) -> Floats:
        """Shape (rounds, width, experts). The loop checks the range of numbers."""
        if values.shape[2:] != self.shape:
            raise ValueError(
                f"each forecast must have shape {self.shape}, as before, not {values.shape[2:]}"
            )
        if not self.shape:
            if not self.is_probability:
                return np.ascontiguousarray(values[:, None])
            refuse_first(
                (values < 0) | (values > 1),
                lambda t, i: f"{_place(t, i, names)}: {values[t, i]} is not a probability",
            )
            values = np.stack([1 - values, values], axis=2)
        if self.is_probability:
            fault = find_improbable(values)
            if fault:
                (t, i), reason = fault
                raise ValueError(f"{_place(t, i, names)}: the probabilities {reason}")
            least = LEAST_FORECAST if self.loss.kind == LOG else 0.0
            values = np.maximum(values, least)
            values /= values.sum(axis=2, keepdims=True)
        else:
            missing = np.isnan(values)
            refuse_first(
                missing != missing[:, :, :1],
                lambda t, i, _: f"{_place(t, i, names)}: give every quantile, or none to sleep",
            )
        return np.ascontiguousarray(values.swapaxes(1, 2))

    def truth(self, y: Any, n_rounds: int) -> Floats:
        """Numbers, or the positions of classes; NaN where unknown."""
        if self.is_probability:
            truth = self._positions(as_labels(y))
        else:
            truth = as_floats(y.to_numpy(na_value=np.nan) if _is_nullable(y) else y, "y")
            truth = truth[:, 0] if truth.shape[1:] == (1,) else truth
        if truth.shape != (n_rounds,):
            raise ValueError(f"there are {n_rounds} rounds, but y has shape {truth.shape}")
        return truth

    def present(self, forecasts: Floats) -> Floats:
        """From shape (rounds, width) to the shape that the user's forecasts have."""
        return forecasts if self.shape else forecasts[:, -1]

    def present_weights(self, weights: Floats) -> Floats:
        """From shape (rounds, levels, experts) to the order of axes that the forecasts have."""
        return weights.swapaxes(1, 2) if self.shape and not self.is_probability else weights[:, 0]

    def check_range(self, advice: Floats, y: Floats, names: Names, first: int = 0) -> None:
        """Name the first number that the loss cannot take. Rounds count from `first`."""
        low, high = self.loss.low, self.loss.high
        rule = f"is outside the bounds ({low:g}, {high:g})"
        if self._is_bounded:
            rule += "; pass bounds that hold every forecast and truth"
        refuse_first(
            (advice < low) | (advice > high),
            lambda t, d, i: f"{_place(first + t, i, names)}: {advice[t, d, i]} {rule}",
        )
        refuse_first(
            (y < low) | (y > high), lambda t: f"round {first + t}: the truth {y[t]} {rule}"
        )
        refuse_first(
            (np.abs(y) < LEAST_DIVISOR) & (self.loss.kind == PERCENTAGE),
            lambda t: f"round {first + t}: the truth {y[t]:g} has no percentage error",
        )

    def _attach(self, loss: Loss) -> None:
        self.loss = loss._replace(address=self.callback.address if self.callback else 0)

    def _positions(self, labels: NDArray[Any]) -> Floats:
        known = ~find_missing(labels)
        place = {label: k for k, label in enumerate(self.labels)}
        positions = np.full(len(labels), math.nan)
        positions[known] = [place.get(label, -1) for label in labels[known].tolist()]

        def describe(t: int) -> str:
            truth = listed(labels[t : t + 1])
            text = f"round {t}: the truth {truth} is not one of the classes {listed(self.labels)}"
            if self.classes is None:
                text += "; name them with classes="
            return text

        refuse_first(positions < 0, describe)
        return positions


def infer_classes(loss: Any, shape: tuple[int, ...], y: ArrayLike | None) -> list[str] | None:
    """The sorted labels, if they are words and there is one for each class."""
    if loss_name(loss) not in {"log", "brier"} or y is None:
        return None
    labels = as_labels(y)
    seen = distinct(labels[~find_missing(labels)]).tolist()
    is_complete = len(seen) == (shape[0] if shape else 2)
    return seen if is_complete and all(isinstance(label, str) for label in seen) else None


def _is_nullable(y: object) -> bool:
    return hasattr(getattr(y, "dtype", None), "na_value")


def _place(t: int, i: int, names: Names) -> str:
    return f"round {t}, expert {i if names is None else listed([names[i]])}"


def _check_levels(quantiles: ArrayLike | None, width: int) -> Floats:
    if quantiles is None:
        raise ValueError('loss="pinball" needs the forecasts\' levels, as in quantiles=[0.1, 0.9]')
    levels = np.array(as_floats(quantiles, "quantiles"), ndmin=1)
    if levels.shape != (width,) or not (np.diff([0, *levels, 1]) > 0).all():
        raise ValueError(
            f"quantiles must be {width} rising levels between 0 and 1, one for each number in a "
            f"forecast, not {quantiles!r}"
        )
    return levels


def _check_bounds(bounds: ArrayLike) -> tuple[float, float]:
    ends = as_floats(bounds, "bounds")
    is_valid = ends.shape == (2,) and _is_finite_range(ends[0], ends[1])
    if not is_valid:
        raise ValueError(f"bounds must be a finite, rising pair (low, high), not {bounds!r}")
    return float(ends[0]), float(ends[1])


def _is_finite_range(low: float, high: float) -> bool:
    """With room to spare, so that neither its width nor one over that can overflow."""
    return low > -1e100 and high < 1e100 and low < high - 1e-100
