"""Fitting members, and collecting their predictions on rows that they have not seen."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing as take_rows  # Public, despite its name.
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_consistent_length

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed
from parimutuel.core.labels import refuse_missing
from parimutuel.core.progress import counted
from parimutuel.ensemble.base import Named, is_pairwise
from parimutuel.ensemble.forking import forked, may_fork
from parimutuel.ensemble.numbered import NumberedClasses, is_numbered
from parimutuel.ensemble.routing import arguments_for, check_params, declines, keyword_for
from parimutuel.ensemble.splits import Split

# From a fitted model and X to an array of shape (rows, agents, ...).
Ask = Callable[[Any, Any], Floats]


class Sample(NamedTuple):
    """Training data; `weight` is None if the user gave none."""

    X: Any
    y: Any
    weight: Floats | None = None
    params: dict[str, Any] = {}  # noqa: RUF012  The other arguments of `fit`.

    def take(self, rows: Integers) -> "Sample":
        weight = None if self.weight is None else self.weight[rows]
        params = {
            key: take_rows(value, rows) if _is_per_row(value, len(self.y)) else value
            for key, value in self.params.items()
        }
        return Sample(take_rows(self.X, rows), self.y[rows], weight, params)

    def weighted_rows(self) -> "Sample":
        """Without the rows of weight 0, which even a member that takes no weights must not see."""
        if self.weight is None or self.weight.all():
            return self
        return self.take(np.flatnonzero(self.weight))


def _is_per_row(value: object, n_rows: int) -> bool:
    if isinstance(value, list | tuple):
        return len(value) == n_rows
    return tuple(getattr(value, "shape", ())[:1]) == (n_rows,)


def with_params(sample: Sample, members: Named, groups: Any, params: dict[str, Any]) -> Sample:
    check_params(members, params)
    return sample._replace(params=params if groups is None else params | {"groups": groups})


def refuse_gaps(values: Any, what: str) -> None:
    refuse_missing(np.asarray(values, dtype=object), what)


def check_groups(groups: Any, sample: Sample) -> None:
    check_consistent_length(sample.y, groups)
    if groups is not None:
        refuse_gaps(groups, "group")


def seeded(members: Named, random_state: Any) -> Named:
    """Copies of those members that lack a seed, with one; the others as they are."""
    if random_state is None:
        return members
    generator = check_random_state(random_state)

    def seed(model: Any) -> Any:
        params = model.get_params() if hasattr(model, "get_params") else {}
        unset = [
            key
            for key, value in params.items()
            if key.split("__")[-1] == "random_state" and value is None
        ]
        seeds = {key: int(generator.randint(2**31 - 1)) for key in unset}
        return deepcopy(model).set_params(**seeds) if seeds else model

    return [(name, seed(model)) for name, model in members]


def warn_of_unweighted(members: Named, sample: Sample) -> None:
    unweighted = [
        name
        for name, model in members
        if not isinstance(model, FrozenEstimator)
        and not keyword_for(model, "sample_weight")
        and not declines(model, "sample_weight")
    ]
    if sample.weight is not None:
        warn_of_ignored_weights(unweighted)


def warn_of_ignored_weights(names: list[str]) -> None:
    if names:
        warnings.warn(
            f"the members {listed(names)} take no sample_weight, and are fitted without it",
            stacklevel=5,
        )


def fit_member(name: str, model: Any, sample: Sample) -> Any:
    weights = {} if sample.weight is None else {"sample_weight": sample.weight}
    try:
        arguments, is_unrouted = arguments_for(name, model, weights | sample.params)
        with config_context(enable_metadata_routing=False if is_unrouted else None):
            return _fit(model, sample, arguments)
    except Exception as error:
        error.add_note(f"This happened while fitting the member {name!r}.")
        raise


def _fit(model: Any, sample: Sample, arguments: dict[str, Any]) -> Any:
    """A member sees the user's own labels, as its `class_weight` needs, unless it refuses them."""
    try:
        return clone(model, safe=False).fit(sample.X, sample.y, **arguments)
    except ValueError:
        if _says_it_classifies(model) and not is_numbered(sample.y):
            with suppress(ValueError):
                return NumberedClasses(clone(model), sample.X, sample.y, arguments)
        raise


def _says_it_classifies(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__") and is_classifier(model)


def fit_members(members: Named, sample: Sample, n_jobs: int | None) -> list[Any]:
    seen = sample.weighted_rows()
    # A kernel to predict from will have a column for every row.
    jobs = [
        partial(fit_member, name, model, sample if is_pairwise(model) else seen)
        for name, model in members
    ]
    return _run(jobs, "Fitting the members", n_jobs)


def hold_out(
    members: Named, ask: Ask, sample: Sample, folds: Iterable[Split], n_jobs: int | None
) -> tuple[Integers, Floats]:
    """The rows that the folds hold out, in order, and the members' predictions for them."""
    everything = np.arange(len(sample.y))
    if all(isinstance(model, FrozenEstimator) for _, model in members):
        return everything, ask_all([model for _, model in members], ask, sample.X)
    splits = [(everything[train], everything[test]) for train, test in folds]
    if any(_says_it_classifies(model) for _, model in members):
        # Nothing can be learned from a single class.
        splits = [(train, test) for train, test in splits if _count_classes(sample, train) > 1]
    splits = [(train, test) for train, test in splits if len(test)]
    if not splits:
        raise ValueError("no fold of cv has both rows to test and more than one class to learn")
    jobs = [
        partial(_predict_fold, name, model, ask, sample, train, test)
        for train, test in splits
        for name, model in members
    ]
    parts = iter(_run(jobs, "Predicting held-out rows", n_jobs))
    stacked = np.concatenate([np.hstack([next(parts) for _ in members]) for _ in splits])
    rows = np.concatenate([test for _, test in splits])
    order = np.argsort(rows, kind="stable")
    return rows[order], stacked[order]


def _count_classes(sample: Sample, rows: Integers) -> int:
    """Among those of these rows that have some weight."""
    return len(set(sample.y[_with_weight(sample, rows)]))


def _with_weight(sample: Sample, rows: Integers) -> Integers:
    return rows if sample.weight is None else rows[sample.weight[rows] > 0]


def ask_all(models: Iterable[Any], ask: Ask, X: Any) -> Floats:
    return np.hstack([ask(model, X) for model in models])


def _predict_fold(
    name: str, model: Any, ask: Ask, sample: Sample, train: Integers, test: Integers
) -> Floats:
    train = _with_weight(sample, train)
    seen = sample.take(train)
    new = take_rows(sample.X, test)
    if is_pairwise(model) and not isinstance(model, FrozenEstimator):
        seen = seen._replace(X=take_rows(seen.X, train, axis=1))
        new = take_rows(new, train, axis=1)
    fitted = fit_member(name, _weighing_only_seen(model, sample.y, seen.y), seen)
    return ask(fitted, new)


def _weighing_only_seen(model: Any, y: Any, seen: Any) -> Any:
    """scikit-learn refuses a `class_weight` that names a class which the fold lacks."""
    params = model.get_params() if hasattr(model, "get_params") else {}
    class_weights = {
        key: value
        for key, value in params.items()
        if key.endswith("class_weight") and isinstance(value, dict)
    }
    if not class_weights:
        return model
    absent = set(np.setdiff1d(y, seen).tolist())
    if not absent:
        return model
    kept = {
        key: {label: weights[label] for label in weights.keys() - absent}
        for key, weights in class_weights.items()
    }
    return clone(model).set_params(**kept)


def _run(jobs: list[Any], title: str, n_jobs: int | None) -> list[Any]:
    if may_fork.get() and n_jobs and n_jobs > 1:
        with forked(jobs, n_jobs) as results:
            return list(counted(results, title, len(jobs)))
    results = Parallel(n_jobs=n_jobs, return_as="generator")(delayed(job)() for job in jobs)
    return list(counted(results, title, len(jobs)))
