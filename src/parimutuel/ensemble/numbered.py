"""A member that insists on the classes 0, 1, 2, ..., as XGBoost does."""

from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from parimutuel.core.labels import as_labels, distinct, positions


def is_numbered(y: Any) -> bool:
    labels = distinct(y)
    return labels.dtype.kind in "iu" and labels.tolist() == list(range(len(labels)))


class NumberedClasses:
    """It stands for `estimator_`, which was fitted on each label's position among `classes_`."""

    def __init__(self, model: Any, X: Any, y: Any, arguments: dict[str, Any]) -> None:
        self.classes_ = distinct(y)
        eval_sets = {
            key: [(rows, positions(as_labels(labels), self.classes_)) for rows, labels in pairs]
            for key, pairs in arguments.items()
            if key.endswith("eval_set") and pairs
        }
        self.estimator_ = model.fit(X, positions(y, self.classes_), **arguments | eval_sets)

    def predict(self, X: Any) -> Any:
        return self.classes_[np.asarray(self.estimator_.predict(X), dtype=np.intp)]

    @available_if(lambda self: hasattr(self.estimator_, "predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self.estimator_.predict_proba(X)

    def __getattr__(self, name: str) -> Any:
        """What it has learned; but no method that would take the labels as they are."""
        if name.startswith("_") or name in {"estimator_", "fit", "partial_fit", "score"}:
            raise AttributeError(name)
        return getattr(self.estimator_, name)
