"""Members that go on learning, a batch of rows at a time."""

import warnings
from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from parimutuel.core.checks import listed
from parimutuel.ensemble.base import Named, names_of
from parimutuel.ensemble.members import (
    Sample,
    fit_member,
    warn_of_ignored_weights,
    warn_of_unweighted,
)
from parimutuel.ensemble.routing import declines


def learns_online(model: Any) -> bool:
    """A pipeline does if its last step does, and each other step does or is fitted."""
    if isinstance(model, FrozenEstimator):  # It would hand the call on to its model.
        return False
    if isinstance(model, Pipeline):
        *transformers, last = _steps(model)
        return learns_online(last) and all(
            learns_online(step) or _is_fitted(step) for step in transformers
        )
    return hasattr(model, "partial_fit")


def ready_members(members: Named) -> dict[str, Any]:
    """Those that trade from a stream's first row: the fitted ones that will learn no more."""
    return {
        name: model
        for name, model in members
        if _is_fitted(model) and not learns_online(_afresh(model))
    }


def learn_more(
    members: Named, trained: dict[str, Any], sample: Sample, classes: NDArray[Any] | None
) -> Named:
    """The members after these rows; `classes` is None for regressors. `trained` does not change."""
    sample = sample.weighted_rows()
    models = {name: trained[name] if name in trained else _afresh(model) for name, model in members}
    learners = [name for name, model in models.items() if learns_online(model)]
    to_fit_once = [
        (name, model) for name, model in members if name not in trained and name not in learners
    ]
    if to_fit_once:
        models.update(_fit_once(to_fit_once, sample, classes))
    if sample.weight is not None:
        warn_of_ignored_weights([name for name in learners if not _takes_weights(models[name])])
    for name in learners:
        models[name] = deepcopy(models[name])
        try:
            _learn(models[name], sample, getattr(models[name], "classes_", classes))
        except Exception as error:
            error.add_note(f"This happened while training the member {name!r}.")
            raise
    return list(models.items())


def _fit_once(members: Named, sample: Sample, classes: NDArray[Any] | None) -> Named:
    """scikit-learn requires that a model with `partial_fit` can start from it."""
    cause = (
        f"the members {listed(names_of(members))} are not fitted, and have no partial_fit "
        "(a pipeline needs it in each step)"
    )
    cure = "call fit first, or fit them and wrap each in FrozenEstimator"
    if classes is not None and len(set(sample.y.tolist())) < len(classes):
        raise ValueError(f"{cause}, and these first rows lack some of the classes; {cure}")
    warnings.warn(
        f"{cause}, so they learn these first {len(sample.y):,} rows and no more; {cure}",
        stacklevel=5,
    )
    warn_of_unweighted(members, sample)
    return [(name, fit_member(name, model, sample)) for name, model in members]


def _takes_weights(model: Any) -> bool:
    return "sample_weight" in signature(_last_step(model).partial_fit).parameters


def _learn(model: Any, sample: Sample, classes: NDArray[Any] | None) -> None:
    """A model that was fitted without one of the market's classes can never learn that one."""
    known = np.flatnonzero(np.isin(sample.y, sample.y if classes is None else classes))
    if known.size:
        _learn_steps(model, sample if known.size == len(sample.y) else sample.take(known), classes)


def _learn_steps(model: Any, sample: Sample, classes: NDArray[Any] | None) -> None:
    if not isinstance(model, Pipeline):
        offered = {"classes": classes, "sample_weight": sample.weight}
        taken = {
            key: value for key, value in offered.items() if value is not None and _takes(model, key)
        }
        model.partial_fit(sample.X, sample.y, **taken)
        return
    *transformers, last = _steps(model)
    for transformer in transformers:
        if learns_online(transformer):
            _learn_steps(transformer, sample, None)
        sample = sample._replace(X=transformer.transform(sample.X))
    _learn_steps(last, sample, classes)


def _takes(model: Any, argument: str) -> bool:
    is_declined = declines(model, argument, "partial_fit") and argument != "classes"
    return argument in signature(model.partial_fit).parameters and not is_declined


def _steps(pipeline: Pipeline) -> list[Any]:
    return [step for _, step in pipeline.steps if step is not None and not isinstance(step, str)]


def _last_step(model: Any) -> Any:
    return _last_step(_steps(model)[-1]) if isinstance(model, Pipeline) else model


def _afresh(model: Any) -> Any:
    return clone(model, safe=False)


def _is_fitted(model: Any) -> bool:
    if not hasattr(model, "__sklearn_tags__"):
        return any(name.endswith("_") and name[0] != "_" for name in getattr(model, "__dict__", ()))
    try:
        check_is_fitted(model.estimator if isinstance(model, FrozenEstimator) else model)
    except NotFittedError:
        return False
    return True
