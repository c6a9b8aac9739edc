"""A blend against its members and their mean, on rows that it was not fitted on."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parimutuel.blending.blender import MANY_MODELS, Blender
from parimutuel.blending.limits import Limits
from parimutuel.blending.predictions import Picked, Predictions
from parimutuel.blending.weights import shares_of_rows, weights_at
from parimutuel.combining.undated import History, Sample, fit_decision
from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.averages import mean_of_given
from parimutuel.core.parallel import one_blas_thread
from parimutuel.core.progress import counted
from parimutuel.ensemble.splits import Split
from parimutuel.evaluation.baselines import Predict, fit_baselines, tune_labels, tuning_rows
from parimutuel.evaluation.few import choose_few, predict_by_few, rows_for_few
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.scores import Judge, map_in_pairs
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target


class Few(NamedTuple):
    """The models that stand in for a blend of many."""

    models: Integers  # As chosen on all the rows.
    submitted: Floats  # By blends of those that were chosen without each row's fold.


@dataclass(frozen=True)
class Comparison:
    """Held-out predictions, for the rows that were compared."""

    target: Target
    members: Floats  # (rows, members, ...)
    mean: Floats
    combined: Floats
    judge: Judge
    importance: Floats
    folds: Folds
    baselines: dict[str, Floats] = field(default_factory=dict)
    # Every method's labels, each with probability 1, by decisions made without those rows.
    decided: "Comparison | None" = None
    few: Few | None = None


class _Fold(NamedTuple):
    """One fold's part of a `Comparison`."""

    rows: Integers  # Of the history.
    members: Predictions
    mean: Floats
    combined: Floats
    importance: Floats
    baselines: dict[str, Floats]
    decided: "_Fold | None" = None
    of_few: Floats | None = None


def compare(
    blender: Blender, history: History, folds: Folds, metric: Metric | None = None
) -> Comparison:
    """Cross-validate blends with the settings of this one. `folds` are of the rows given.

    Given a metric, hill climbing and stacking join in, and decisions are made inside each fold.
    """
    folds = folds.take(history.rows) if history.wild.truths.any() else folds
    parts, few = _cross_validate(blender, history, folds, metric)
    return _joined(history, parts, folds, few)


def _cross_validate(
    blender: Blender, history: History, folds: Folds, metric: Metric | None
) -> tuple[list[_Fold], Integers | None]:
    """With the few models that stand in for the blend, if it has many."""
    target = history.target
    sample = history.sample()
    splits = folds.take(sample.rows).split(sample.y)
    has_many = blender.members.sum() > MANY_MODELS and not target.has_partial_answers

    def refit(split: Split) -> tuple[Blender, _Fold]:
        train, test = split
        features = None if sample.features is None else sample.features[train]
        seen = Picked(sample.predictions, train)
        fitted = blender.refit(seen, sample.y[train], features, sample.worth(target, train))
        return fitted, _tested(history, fitted, sample.take(test))

    parts = []
    with one_blas_thread():
        fits = map_in_pairs(refit, splits, sample.predictions.size, metric)
        refits = counted(fits, "Cross-validating", len(splits))
        for (fitted, part), split in zip(refits, splits, strict=True):
            train, test = split
            fold = _with_rivals(target, part, fitted, sample, split, metric) if metric else part
            if has_many:
                seen = sample.take(rows_for_few(train))
                of_few = predict_by_few(target, fitted, seen, sample.take(test), metric)
                fold = fold._replace(of_few=of_few)
            parts.append(_limited(fold, Limits.of(sample.y[train])) if history.limits else fold)
        return parts, choose_few(target, blender, sample) if has_many else None


def _tested(history: History, fitted: Blender, new: Sample) -> _Fold:
    target = history.target
    served = new.where(new.served_by(fitted))
    importance = np.zeros(len(fitted.names))
    if len(served.y):
        cost = target.usual_metrics[0].cost
        importance = fitted.importance(
            served.predictions, served.y, served.features, served.weight, cost
        )
    # From the source, so that the sample is gone by the time that the folds are joined.
    members: Predictions = Picked(history.predictions, new.rows)
    if target.has_partial_answers:
        members = _charged(target, fitted, members[:])
    mean = _charged(target, fitted, mean_of_given(new.predictions))
    return _Fold(new.rows, members, mean, new.predicted_by(fitted), importance, {})


def _charged(target: Target, fitted: Blender, predictions: Floats) -> Floats:
    """A rival is charged the prior for a part of a row that it leaves out."""
    if not target.has_partial_answers:
        return predictions
    return np.where(np.isnan(predictions), fitted.prior, predictions)


def _limited(fold: _Fold, limits: Limits) -> _Fold:
    """Every method that is fitted keeps to the limits."""
    return fold._replace(
        combined=limits.apply(fold.combined),
        baselines={name: limits.apply(own) for name, own in fold.baselines.items()},
        of_few=None if fold.of_few is None else limits.apply(fold.of_few),
    )


def _with_rivals(
    target: Target, fold: _Fold, fitted: Blender, sample: Sample, split: Split, metric: Metric
) -> _Fold:
    """Add the baselines, and every method's decisions."""
    train, test = split
    new = sample.predictions[test]
    seen = Picked(sample.predictions, train)
    weight = weights_at(sample.weight, train)
    baselines = fit_baselines(target, seen, sample.y[train], weight, metric)
    fold = fold._replace(baselines={name: predict(new) for name, predict in baselines.items()})
    if not metric.takes_decisions:
        return fold
    decided = _decided(target, fold, fitted, baselines, sample.take(train), metric)
    if not metric.decider:  # The blend has a decision of its own.
        decided = decided._replace(combined=fitted.decide(new))
    return fold._replace(decided=decided)


def _decided(
    target: Target,
    fold: _Fold,
    fitted: Blender,
    baselines: dict[str, Predict],
    seen: Sample,
    metric: Metric,
) -> _Fold:
    """The fold with labels in place of probabilities, by decisions tuned on the rows `seen`."""

    def tune(before: Floats, rows: Sample, *, briefly: bool = False) -> Predict:
        charged = _charged(target, fitted, before)
        return tune_labels(metric, charged, rows.y, rows.weight, briefly=briefly)

    are_many = len(fitted.names) > MANY_MODELS
    members = [
        tune(np.ascontiguousarray(seen.predictions[:, model]), seen, briefly=are_many)(own)
        for model, own in enumerate(fold.members[:].swapaxes(0, 1))
    ]
    tuning = seen.take(tuning_rows(metric, len(seen.y), len(target.columns)))
    decision = fit_decision(fitted, seen, metric)
    return fold._replace(
        members=np.stack(members, axis=1),
        mean=tune(mean_of_given(tuning.predictions), tuning)(fold.mean),
        combined=decision.apply(fold.combined) if decision else fold.combined,
        baselines={
            name: tune(predict(tuning.predictions), tuning)(fold.baselines[name])
            for name, predict in baselines.items()
        },
    )


def _joined(
    history: History, parts: list[_Fold], folds: Folds, few: Integers | None = None
) -> Comparison:
    sizes = [len(part.rows) for part in parts]
    # Members are scored one at a time, so each one's rows lie together in memory.
    _, n_members, *shape = parts[0].members.shape
    members = np.empty((n_members, sum(sizes), *shape)).swapaxes(0, 1)
    for part, place in zip(parts, np.split(members, np.cumsum(sizes[:-1])), strict=True):
        place[:] = part.members[:]
    baselines = {
        name: np.concatenate([part.baselines[name] for part in parts])
        for name in parts[0].baselines
    }
    rows = np.concatenate([part.rows for part in parts])
    fold = np.repeat(np.arange(len(parts)), sizes)
    weight = weights_at(history.weight, rows)
    shares_of_folds = np.bincount(fold, shares_of_rows(weight, len(rows)), len(parts))
    decided = [part.decided for part in parts if part.decided]
    of_few = [part.of_few for part in parts if part.of_few is not None]
    return Comparison(
        target=history.target,
        members=members,
        mean=np.concatenate([part.mean for part in parts]),
        combined=np.concatenate([part.combined for part in parts]),
        judge=Judge(history.y[rows], fold, weight),
        importance=shares_of_folds @ [part.importance for part in parts],
        folds=folds,
        baselines=baselines,
        decided=_joined(history, decided, folds) if decided else None,
        few=None if few is None else Few(few, np.concatenate(of_few)),
    )
