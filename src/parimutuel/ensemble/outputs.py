"""A `MarketClassifier`'s members, when the truth has several columns."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets

from parimutuel.core.arrays import Floats
from parimutuel.core.labels import distinct, positions
from parimutuel.ensemble.base import Named, count_rows
from parimutuel.ensemble.beliefs import model_beliefs
from parimutuel.ensemble.members import Sample, fit_member


def has_outputs(y: Any) -> bool:
    shape = getattr(y, "shape", None) or np.asarray(y, dtype=object).shape
    return len(shape) == 2 and shape[1] > 1


def as_outputs(y: Any) -> NDArray[Any]:
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    for column in y.T:
        # Twice each, or scikit-learn would warn that most of the labels are different.
        check_classification_targets(distinct(column).tolist() * 2)
    return y


class EachOutput(BaseEstimator):
    """A model that is fitted to all the outputs at once if it can be, and else to each."""

    def __init__(self, name: str, model: Any) -> None:
        self.name = name
        self.model = model

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_ = [distinct(column) for column in y.T]
        self.is_joint_ = _takes_outputs(self.model, y, self.classes_)
        if self.is_joint_:
            self.estimators_ = [fit_member(self.name, self.model, Sample(X, y))]
        else:
            self.estimators_ = [
                fit_member(self.name, self.model, Sample(X, column)) if len(known) > 1 else None
                for column, known in zip(map(_typed, y.T), self.classes_, strict=True)
            ]
        return self


def for_outputs(members: Named) -> Named:
    return [
        (name, model if isinstance(model, FrozenEstimator) else EachOutput(name, model))
        for name, model in members
    ]


def output_beliefs(model: Any, X: Any, classes: list[NDArray[Any]]) -> Floats:
    """Shape (rows, 1, outputs, classes). An output that never varied is abstained on."""
    beliefs = np.zeros((count_rows(X), 1, len(classes), max(map(len, classes))))
    if isinstance(model, EachOutput) and not model.is_joint_:
        for j, (fitted, known) in enumerate(zip(model.estimators_, classes, strict=True)):
            if fitted is None:
                beliefs[:, :, j] = np.nan
            else:
                beliefs[:, :, j, : len(known)] = model_beliefs(fitted, X, known)
        return beliefs
    model = model.estimators_[0] if isinstance(model, EachOutput) else model
    found = model.predict_proba(X)
    if not isinstance(found, list):  # A probability for each label.
        found = np.asarray(found.toarray() if sparse.issparse(found) else found)
        if found.shape[1:] != (len(classes),) or beliefs.shape[3] != 2:
            raise ValueError(f"the member {model!r} does not predict these {len(classes)} outputs")
        return np.stack([1 - found, found], axis=2)[:, None]
    for j, (table, own) in enumerate(zip(found, model.classes_, strict=True)):
        beliefs[:, 0, j][:, positions(np.asarray(own), classes[j])] = table
    return beliefs


def _takes_outputs(model: Any, y: Any, classes: list[NDArray[Any]]) -> bool:
    if not hasattr(model, "__sklearn_tags__") or not hasattr(model, "predict_proba"):
        return False
    tags = get_tags(model)
    is_labels = all(set(known.tolist()) <= {0, 1} for known in classes) and y.dtype != object
    if tags.target_tags.multi_output and not tags.target_tags.single_output:
        return True
    return bool(is_labels and tags.classifier_tags and tags.classifier_tags.multi_label)


def _typed(column: NDArray[Any]) -> NDArray[Any]:
    """A frame of mixed types has made objects of its numbers."""
    return np.array(column.tolist()) if column.dtype == object else column
