"""A blend against its members and their mean, on rows that it was not fitted on."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.blending.predictions import Picked, Predictions
from parimutuel.combining.undated import History, Sample, fit_decision
from parimutuel.core.arrays import Floats, Integers, Truths
from parimutuel.core.averages import mean_of_given
from parimutuel.core.parallel import one_blas_thread
from parimutuel.core.progress import counted
from parimutuel.ensemble.splits import Split
from parimutuel.evaluation.baselines import Predict, fit_baselines, tune_labels, tuning_rows
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.scores import Score, difference, map_in_pairs, score
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target


@dataclass(frozen=True)
class Comparison:
    """Held-out predictions, for the rows that were compared."""

    target: Target
    members: Floats  # (rows, members, ...)
    mean: Floats
    combined: Floats
    y: Truths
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


class _Fold(NamedTuple):
    """One fold's part of a `Comparison`."""

    members: Predictions
    mean: Floats
    combined: Floats
    y: Truths
    importance: Floats
    baselines: dict[str, Floats]
    decided: "_Fold | None" = None


def compare(
    blender: Blender, history: History, folds: Folds, metric: Metric | None = None
) -> Comparison:
    """Cross-validate blends with the settings of this one. `folds` are of the rows given.

    Given a metric, hill climbing and stacking join in, and decisions are made inside each fold.
    """
    folds = folds.take(history.rows) if history.wild.truths.any() else folds
    return _joined(history.target, _cross_validate(blender, history, folds, metric), folds)


def _cross_validate(
    blender: Blender, history: History, folds: Folds, metric: Metric | None
) -> list[_Fold]:
    target = history.target
    sample = history.sample()
    splits = folds.take(sample.rows).split(sample.y)
    cost = target.usual_metrics[0].cost

    def refit(split: Split) -> tuple[Blender, _Fold]:
        train, test = split
        features = None if sample.features is None else sample.features[train]
        fitted = blender.refit(Picked(sample.predictions, train), sample.y[train], features)
        new = sample.take(test)
        served = new.where(new.served_by(fitted))
        importance = np.zeros(len(fitted.names))
        if len(served.y):
            importance = fitted.importance(served.predictions, served.y, served.features, cost)
        # From the source, so that the sample is gone by the time that the folds are joined.
        members: Predictions = Picked(history.predictions, new.rows)
        if target.has_partial_answers:
            members = _charged(target, fitted, members[:])
        mean = _charged(target, fitted, mean_of_given(new.predictions))
        return fitted, _Fold(members, mean, new.predicted_by(fitted), new.y, importance, {})

    with one_blas_thread():
        fits = map_in_pairs(refit, splits, sample.predictions.size, metric)
        refits = counted(fits, "Cross-validating", len(splits))
        return [
            _with_rivals(target, fold, fitted, sample, split, metric) if metric else fold
            for (fitted, fold), split in zip(refits, splits, strict=True)
        ]


def _charged(target: Target, fitted: Blender, predictions: Floats) -> Floats:
    """A rival is charged the prior for a part of a row that it leaves out."""
    if not target.has_partial_answers:
        return predictions
    return np.where(np.isnan(predictions), fitted.prior, predictions)


def _with_rivals(
    target: Target, fold: _Fold, fitted: Blender, sample: Sample, split: Split, metric: Metric
) -> _Fold:
    """Add the baselines, and every method's decisions."""
    train, test = split
    new = sample.predictions[test]
    baselines = fit_baselines(target, Picked(sample.predictions, train), sample.y[train], metric)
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

    def decide(before: Floats, y: Truths, after: Floats) -> Floats:
        return tune_labels(metric, _charged(target, fitted, before), y)(after)

    members = [
        decide(seen.predictions[:, model], seen.y, own)
        for model, own in enumerate(fold.members[:].swapaxes(0, 1))
    ]
    tuning = seen.take(tuning_rows(metric, len(seen.y), len(target.columns)))
    decision = fit_decision(fitted, seen, metric)
    return fold._replace(
        members=np.stack(members, axis=1),
        mean=decide(mean_of_given(tuning.predictions), tuning.y, fold.mean),
        combined=decision.apply(fold.combined) if decision else fold.combined,
        baselines={
            name: decide(predict(tuning.predictions), tuning.y, fold.baselines[name])
            for name, predict in baselines.items()
        },
    )


def _joined(target: Target, parts: list[_Fold], folds: Folds) -> Comparison:
    sizes = [len(part.y) for part in parts]
    # Members are scored one at a time, so each one's rows lie together in memory.
    _, n_members, *shape = parts[0].members.shape
    members = np.empty((n_members, sum(sizes), *shape)).swapaxes(0, 1)
    for part, place in zip(parts, np.split(members, np.cumsum(sizes[:-1])), strict=True):
        place[:] = part.members[:]
    baselines = {
        name: np.concatenate([part.baselines[name] for part in parts])
        for name in parts[0].baselines
    }
    decided = [part.decided for part in parts if part.decided]
    return Comparison(
        target=target,
        members=members,
        mean=np.concatenate([part.mean for part in parts]),
        combined=np.concatenate([part.combined for part in parts]),
        y=np.concatenate([part.y for part in parts]),
        fold=np.repeat(np.arange(len(parts)), sizes),
        importance=np.average([part.importance for part in parts], axis=0, weights=sizes),
        folds=folds,
        baselines=baselines,
        decided=_joined(target, decided, folds) if decided else None,
    )
