"""A blend against its members and their mean, on rows that it was not fitted on."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.blending.decisions import Decision
from parimutuel.core.arrays import Floats, Integers, Mask, any_answered
from parimutuel.core.parallel import (
    at_most_rows,
    one_blas_thread,
)
from parimutuel.core.progress import counted
from parimutuel.ensemble.splits import Split
from parimutuel.evaluation.baselines import fit_baselines, tune_labels, tuning_rows
from parimutuel.evaluation.entries import mean_of_known
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.metric import Metric
from parimutuel.evaluation.scores import Score, difference, map_in_pairs, score

# Past this many numbers, a random sample of the rows is compared.
_MOST_CELLS, _LEAST_ROWS = 20_000_000, 5000


@dataclass(frozen=True)
class Comparison:
    """Held-out predictions, for the rows that were compared."""

    members: Floats  # (rows, members, ...)
    mean: Floats
    combined: Floats
    y: Any
    fold: Integers
    importance: Floats
    folds: Folds
    baselines: dict[str, Floats] = field(default_factory=dict)
    # Every method's labels, each with probability 1, by decisions made without those rows.
    decided: "Comparison | None" = None

    def score(self, predictions: Floats, metric: Metric) -> Score:
        return score(metric, predictions, self.y, self.fold)

    def margin(self, rival: Floats, metric: Metric) -> Score:
        """The combination's score less the rival's."""
        return difference(metric, self.combined, rival, self.y, self.fold)


@dataclass(frozen=True)
class _Picked:
    """Some rows of an array, copied only as they are asked for."""

    array: Any
    rows: Integers
    dtype, picks_rows = np.dtype(np.float64), True

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), *self.array.shape[1:]

    def __getitem__(self, rows: Any) -> Floats:
        return np.asarray(self.array[self.rows[rows]], dtype=float)


class _Data(NamedTuple):
    """The members' predictions, with the truths and any features of their rows."""

    predictions: Any
    y: Any
    features: Any = None

    def take(self, rows: Integers) -> "_Data":
        return _Data(*(None if it is None else it[rows] for it in self))

    def view(self, rows: Integers) -> "_Data":
        rest = self._replace(predictions=None).take(rows)
        return rest._replace(predictions=_Picked(self.predictions, rows))

    def where(self, kept: Mask) -> "_Data":
        return self if kept.all() else self.take(np.flatnonzero(kept))


class _Fold(NamedTuple):
    """One fold's part of a `Comparison`."""

    members: Any
    mean: Floats
    combined: Floats
    y: Any
    importance: Floats
    baselines: dict[str, Floats]
    decided: Any = None


def compare(
    blender: Blender,
    predictions: Any,
    y: Any,
    folds: Folds,
    features: Any = None,
    metric: Metric | None = None,
) -> Comparison:
    """Cross-validate blends with the settings of this one.

    Given a metric, hill climbing and stacking join in, and decisions are made inside each fold.
    """
    return _joined(_cross_validate(blender, _Data(predictions, y, features), folds, metric), folds)


def _cross_validate(
    blender: Blender, given: _Data, folds: Folds, metric: Metric | None
) -> list[_Fold]:
    rows, data = _compared(given)
    splits = folds.take(rows).split(data.y)

    def refit(split: Split) -> tuple[Blender, _Fold]:
        fitted = blender.refit(*data.view(split[0]))
        # From the source, so that `data` is gone by the time that the folds are joined.
        members = _charged(fitted, _Picked(given.predictions, rows[split[1]]))
        return fitted, _try_out(fitted, data.take(split[1]), members)

    with one_blas_thread():
        fits = map_in_pairs(refit, splits, data.predictions.size, metric)
        refits = counted(fits, "Cross-validating", len(splits))
        return [
            _with_rivals(found, fitted, data, split, metric)
            for (fitted, found), split in zip(refits, splits, strict=True)
        ]


def fit_decision(
    fitted: Blender, predictions: Any, y: Any, metric: Metric | None, features: Any = None
) -> Decision | None:
    """From the blend's own probabilities on the rows that it was fitted on."""
    if metric is None or metric.decider is None:
        return None
    _, data = _compared(_Data(predictions, y, features))
    return metric.decider(_predict(fitted, data), data.y)


def measure_fit(fitted: Blender, predictions: Any, y: Any, metric: Metric) -> float:
    """On the rows that it was fitted on."""
    _, data = _compared(_Data(predictions, y))
    return metric.cost(_predict(fitted, data), data.y)


def _compared(data: _Data) -> tuple[Integers, _Data]:
    """The rows that are compared, and their data in memory."""
    n_rows, *shape = data.predictions.shape
    rows = at_most_rows(n_rows, max(_LEAST_ROWS, _MOST_CELLS // int(np.prod(shape))))
    data = data.take(rows)
    data = data._replace(predictions=np.asarray(data.predictions, dtype=float))
    is_answered = any_answered(data.predictions)
    return rows[is_answered], data.where(is_answered)


def _served(fitted: Blender, predictions: Floats) -> Mask:
    return any_answered(predictions if fitted.members.all() else predictions[:, fitted.members])


def _predict(fitted: Blender, data: _Data) -> Floats:
    combined = np.full((len(data.y), *data.predictions.shape[2:]), fitted.prior)
    if (served := _served(fitted, data.predictions)).any():
        predictions, _, features = data.where(served)
        combined[served] = fitted.predict(predictions, features)
    return np.where(np.isnan(combined), fitted.prior, combined)


def _try_out(fitted: Blender, new: _Data, members: Any) -> _Fold:
    importance = np.zeros(len(fitted.members))
    if (served := _served(fitted, new.predictions)).any():
        importance = fitted.importance(*new.where(served))
    mean = _charged(fitted, mean_of_known(new.predictions))
    return _Fold(members, mean, _predict(fitted, new), new.y, importance, {})


def _charged(fitted: Blender, predictions: Any) -> Any:
    """A rival is charged the prior for a part of a row that it leaves out."""
    if not fitted.kind.has_parts:
        return predictions
    values = predictions[:]
    return np.where(np.isnan(values), fitted.prior, values)


def _with_rivals(
    found: _Fold, fitted: Blender, data: _Data, split: Split, metric: Metric | None
) -> _Fold:
    """Add the baselines, and every method's decisions."""
    seen, new = data.view(split[0]), _Picked(data.predictions, split[1])
    if metric is None:
        return found
    baselines = {}
    if not fitted.kind.has_parts:
        has_classes = fitted.kind.has_classes
        baselines = fit_baselines(seen.predictions, seen.y, metric, has_classes=has_classes)
    found = found._replace(baselines={name: it(new[:]) for name, it in baselines.items()})
    if not (metric.decider or metric.aim.decision):
        return found

    def decide(before: Floats, y: Any, after: Floats) -> Floats:
        return tune_labels(metric, _charged(fitted, before), y)(after)

    members = [
        decide(data.predictions[split[0], i], seen.y, own)
        for i, own in enumerate(found.members[:].swapaxes(0, 1))
    ]
    x, y, _ = seen.take(tuning_rows(metric, len(seen.y), new.shape[2]))
    ours = fit_decision(fitted, seen.predictions, seen.y, metric, seen.features)
    decided = found._replace(
        members=np.stack(members, axis=1),
        mean=decide(mean_of_known(x), y, found.mean),
        combined=ours.apply(found.combined) if ours else fitted.decide(new[:]),
        baselines={k: decide(it(x), y, found.baselines[k]) for k, it in baselines.items()},
    )
    return found._replace(decided=decided)


def _joined(parts: list[_Fold], folds: Folds) -> Comparison:
    first, sizes = parts[0], [len(it.y) for it in parts]
    fold, per_row = np.repeat(np.arange(len(parts)), sizes), ("mean", "combined", "y")
    # Members are scored one at a time, so each one's rows lie together in memory.
    _, n_members, *width = first.members.shape
    members = np.empty((n_members, len(fold), *width)).swapaxes(0, 1)
    for part, place in zip(parts, np.split(members, np.cumsum(sizes[:-1])), strict=True):
        place[:] = part.members[:]
    decided = [it.decided for it in parts if it.decided]
    return Comparison(
        members=members,
        **{name: np.concatenate([getattr(it, name) for it in parts]) for name in per_row},
        fold=fold,
        importance=np.average([it.importance for it in parts], axis=0, weights=sizes),
        folds=folds,
        baselines={k: np.concatenate([it.baselines[k] for it in parts]) for k in first.baselines},
        decided=_joined(decided, folds) if decided else None,
    )
