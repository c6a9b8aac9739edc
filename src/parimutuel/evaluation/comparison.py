"""A blend against its members and their mean, on rows that it was not fitted on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.blending.decisions import Decision
from parimutuel.core.arrays import Floats, Integers, any_answered
from parimutuel.core.parallel import at_most_rows
from parimutuel.core.progress import counted
from parimutuel.evaluation.baselines import fit_baselines, tune_decision
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.metric import Metric
from parimutuel.evaluation.scores import Score, difference, score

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
    rows = compared_rows(predictions)
    splits = [(rows[train], rows[test]) for train, test in folds.take(rows).split(y[rows])]

    def features_of(rows: Integers) -> Any:
        return None if features is None else features[rows]

    def assess(train: Integers, test: Integers) -> Comparison:
        seen, new = (np.asarray(predictions[it], dtype=float) for it in (train, test))
        fitted = blender.refit(seen, y[train], features_of(train))
        combined, importance = _predict(fitted, new, features_of(test)), np.zeros(new.shape[1])
        if (served := any_answered(new[:, fitted.members])).any():
            importance = fitted.importance(new[served], y[test[served]], features_of(test[served]))
        found = Comparison(
            new, _mean(new), combined, y[test], np.zeros(len(test), np.intp), importance, folds
        )
        if metric is None:
            return found
        baselines = fit_baselines(seen, y[train], metric, has_classes=blender.kind.has_classes)
        found = replace(found, baselines={name: it(new) for name, it in baselines.items()})
        if metric.decider is None:
            return found

        def decide(before: Floats, after: Floats) -> Floats:
            return tune_decision(metric, before, y[train]).apply(after)

        ours = fit_decision(fitted, seen, y[train], metric, features_of(train))
        members = map(decide, seen.swapaxes(0, 1), new.swapaxes(0, 1))
        decided = replace(
            found,
            members=np.stack(list(members), axis=1),
            mean=decide(_mean(seen), found.mean),
            combined=ours.apply(combined) if ours else combined,
            baselines={k: decide(it(seen), found.baselines[k]) for k, it in baselines.items()},
        )
        return replace(found, decided=decided)

    return joined([assess(*it) for it in counted(splits, "Cross-validating", len(splits))])


def fit_decision(
    fitted: Blender, predictions: Any, y: Any, metric: Metric | None, features: Any = None
) -> Decision | None:
    """From the blend's own probabilities on the rows that it was fitted on."""
    if metric is None or metric.decider is None:
        return None
    rows = compared_rows(predictions)
    probabilities = _predict(
        fitted, predictions[rows], None if features is None else features[rows]
    )
    return metric.decider(probabilities, y[rows])


def measure_fit(fitted: Blender, predictions: Any, y: Any, metric: Metric) -> float:
    """On the rows that it was fitted on."""
    rows = compared_rows(predictions)
    return metric.cost(_predict(fitted, predictions[rows], None), y[rows])


def compared_rows(predictions: Any) -> Integers:
    most = max(_LEAST_ROWS, _MOST_CELLS // int(np.prod(predictions.shape[1:])))
    rows = at_most_rows(predictions.shape[0], most)
    parts = np.array_split(rows, 1 + len(rows) // 5000)
    return np.concatenate([part[any_answered(predictions[part])] for part in parts])


def _predict(fitted: Blender, predictions: Floats, features: Any) -> Floats:
    combined = np.full((len(predictions), *predictions.shape[2:]), fitted.prior)
    if (served := any_answered(predictions[:, fitted.members])).any():
        own = None if features is None else features[served]
        combined[served] = fitted.predict(predictions[served], own)
    return np.where(np.isnan(combined), fitted.prior, combined)


def _mean(members: Floats) -> Floats:
    return np.nansum(members, axis=1) / (~np.isnan(members)).sum(axis=1)


def joined(parts: list[Comparison]) -> Comparison:
    first, sizes = parts[0], [len(it.y) for it in parts]
    per_row = ("members", "mean", "combined", "y")
    decided = [it.decided for it in parts if it.decided]
    return Comparison(
        **{name: np.concatenate([getattr(it, name) for it in parts]) for name in per_row},
        fold=np.repeat(np.arange(len(parts)), sizes),
        importance=np.average([it.importance for it in parts], axis=0, weights=sizes),
        folds=first.folds,
        baselines={k: np.concatenate([it.baselines[k] for it in parts]) for k in first.baselines},
        decided=joined(decided) if decided else None,
    )
