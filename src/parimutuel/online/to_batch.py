"""`OnlineToBatch`: one model, with a bound on its risk, from one online pass."""

import math
import warnings
from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import check_choice, check_range
from parimutuel.online import inputs
from parimutuel.online.base import OnlineClassifier, OnlineLearner
from parimutuel.online.margins import decide, hinge, margins
from parimutuel.online.multikernel import MultiKernelPerceptron
from parimutuel.online.multitask import UNKNOWN_TASK
from parimutuel.online.views import check_rows_or_views

Columns = dict[str, NDArray[Any]]


class _Checkpoint(NamedTuple):
    """The model after `start` rows, and its total loss on those that came later."""

    start: int
    model: Any
    loss: float = 0.0


def _averages_scores(self: Any) -> bool:
    return hasattr(self.estimator, "decision_function")


def _gives_probabilities(self: Any) -> bool:
    keeps_them = self.method == "select" or not _averages_scores(self)
    return keeps_them and hasattr(self.estimator, "predict_proba")


class OnlineToBatch(MetaEstimatorMixin, OnlineLearner):
    """Averages the models of one pass, or selects one (Cesa-Bianchi, Conconi and Gentile 2004).

    The bound needs independent rows from one distribution, each given once.

    Args:
        estimator: A classifier or regressor with `partial_fit`.
        method: `"average"` takes the mean of the models' scores. `"select"` takes the model
            with the best bound from the rows that followed it.
        delta: The chance that the bound is allowed to fail.
        max_loss: The most that one row can lose. Mistakes need none; for other losses the
            default is the largest seen, which makes the bound an estimate.
        spacing: A copy of the model is kept each time the stream has grown by this share;
            0 keeps all. The average of a linear model is exact, and needs no copies.

    Attributes:
        risk_bound_: With probability 1 - delta, the expected loss on a new row is at most this.
        loss_: That loss: `"squared_error"`, `"zero_one"` for a selected classifier, or
            `"hinge"`, which is never less, for an averaged one.
        mean_loss_: The same loss during the pass, each row being predicted before it was learnt.
        estimator_: The learner after the last row.
        best_estimator_: The selected model.
        coef_, intercept_: The average of a linear model.

    Examples:
        >>> from sklearn.datasets import load_breast_cancer
        >>> from sklearn.preprocessing import scale
        >>> from sklearn.utils import shuffle
        >>> from parimutuel import PNormPerceptron
        >>> X, y = shuffle(*load_breast_cancer(return_X_y=True), random_state=0)
        >>> model = OnlineToBatch(PNormPerceptron(), method="select").fit(scale(X), y)
        >>> round(model.risk_bound_, 2)
        0.13
    """

    _layout: Any = ()

    def __init__(
        self,
        estimator: Any,
        *,
        method: str = "average",
        delta: float = 0.05,
        max_loss: float | None = None,
        spacing: float = 0.1,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.delta = delta
        self.max_loss = max_loss
        self.spacing = spacing

    def fit(self, X: Any, y: ArrayLike, tasks: Any = None) -> Self:
        """Start afresh and make one pass. `tasks` is for a `MultiTaskPerceptron`."""
        return self._pass(X, y, None, tasks, restart=True)

    def partial_fit(self, X: Any, y: ArrayLike, classes: Any = None, tasks: Any = None) -> Self:
        """Go on with new rows. A classifier's first call needs `classes`, unless y has them all."""
        return self._pass(X, y, classes, tasks, restart=False)

    def predict(self, X: Any, tasks: Any = None) -> NDArray[Any]:
        """The prediction of the averaged or the selected model."""
        X, columns = self._check_input(X, tasks)
        if self.loss_ == "squared_error":
            return self._final_scores(X, columns)[:, 0]
        if self._selects:
            return self.best_estimator_.predict(X, **columns)
        return self.classes_[decide(self._final_scores(X, columns))]

    @available_if(_averages_scores)
    def decision_function(self, X: Any, tasks: Any = None) -> Floats:
        """A score for each class; for two classes, the lead of the second."""
        return OnlineClassifier._decision(self._final_scores(*self._check_input(X, tasks)))

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any, tasks: Any = None) -> Floats:
        """Probabilities of shape (rows, classes)."""
        X, columns = self._check_input(X, tasks)
        if self._selects:
            return self.best_estimator_.predict_proba(X, **columns)
        return self._final_scores(X, columns)

    def score(self, X: Any, y: ArrayLike, sample_weight: Any = None, tasks: Any = None) -> float:
        """The accuracy of a classifier, or the R² of a regressor."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return metric(y, self.predict(X, tasks), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.input_tags.sparse = inner.estimator_type, inner.input_tags.sparse
        tags.input_tags.positive_only = inner.input_tags.positive_only
        tags.classifier_tags = deepcopy(inner.classifier_tags)
        tags.regressor_tags = deepcopy(inner.regressor_tags)
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags

    def _start(self) -> None:
        check_choice(self.method, ("average", "select"), "method")
        check_range(self.delta, "delta", 0, 1, "()")
        check_range(self.spacing, "spacing", 0, np.inf, "[)")
        if self.max_loss is not None:
            check_range(self.max_loss, "max_loss", 0, np.inf, "()")
        online = hasattr(self.estimator, "partial_fit")
        if not online or not (is_classifier(self.estimator) or is_regressor(self.estimator)):
            raise ValueError(
                f"{self.estimator!r} is not a classifier or a regressor with partial_fit"
            )
        if get_tags(self.estimator).input_tags.pairwise:
            raise ValueError("precomputed kernels cannot be cut into rows; give them as functions")
        self._selects, self.loss_ = self.method == "select", "squared_error"
        if is_classifier(self.estimator):
            self.loss_ = "zero_one" if self._selects else "hinge"
        if self.loss_ == "hinge" and not (_averages_scores(self) or _gives_probabilities(self)):
            raise ValueError(f"{self.estimator!r} has no scores to average; use method='select'")
        self.estimator_ = clone(self.estimator)
        self._checkpoints = [_Checkpoint(0, None)]
        self._linear_sum: Any = None
        self._largest_loss = 0.0

    def _check_input(self, X: Any, tasks: Any, *, reset: bool = False) -> tuple[Any, Columns]:
        """The rows, and the keyword arguments that go with them to the estimator."""
        if isinstance(self.estimator, MultiKernelPerceptron):
            self._check_fitted()
            checked = check_rows_or_views(self, X, reset=reset)
            # Kernels may name their columns. For the rest, slicing a frame would only cost time.
            rows = X if hasattr(X, "columns") else checked
        else:
            rows = self._check_rows(X, reset=reset)
        if tasks is None:
            return rows, {}
        if not has_fit_parameter(self.estimator, "tasks"):
            raise ValueError(f"{self.estimator!r} takes no tasks")
        return rows, {"tasks": inputs.check_tasks(tasks, rows.shape[0])}

    def _pass(self, X: Any, y: Any, classes: Any, tasks: Any, *, restart: bool) -> Self:
        with self._learning(restart=restart) as starting:
            if starting:
                self._start()
            X, columns = self._check_input(X, tasks, reset=starting)
            n_rows = X.shape[0]
            targets: Any
            if self.loss_ == "squared_error":
                y = targets = inputs.check_targets(y, n_rows)
            else:
                y = inputs.check_column(y, n_rows)
                targets = inputs.encode_stream(self, y, classes, starting, restart)
            self.estimator_, self._checkpoints = deepcopy(self.estimator_), [*self._checkpoints]
            losses = self._walk(X, y, targets, columns)
            if self._selects:
                self._try_checkpoints(X, targets, columns)
            if _gives_probabilities(self):
                last = X[-1:], _take(columns, slice(-1, None))
                if np.isnan(_ask(self.estimator_, "predict_proba", *last)).any():
                    warnings.warn(f"{self.estimator!r} still gives NaN, not a class", stacklevel=3)
            self._record(losses)
            self._conclude()
        return self

    def _walk(self, X: Any, y: Any, targets: Any, columns: Columns) -> Floats:
        """Teach the estimator. Returns each row's loss under the model that was then in force."""
        losses, start = np.empty(len(y)), 0
        while start < len(y):
            if self._linear_sum is not None:
                losses[start:] = self._walk_linear(X[start:], y[start:], targets[start:])
                break
            latest = self._checkpoints[-1]
            due = latest.start + max(1, int(self.spacing * latest.start)) - self.n_rounds_
            part = slice(start, min(due, len(y)))
            rows, named = X[part], _take(columns, part)
            losses[part] = self._losses(latest.model, rows, targets[part], named)
            self._teach(rows, y[part], named)
            start = part.stop
            if start == due:
                self._keep_model(self.n_rounds_ + start)
        return losses

    def _walk_linear(self, X: Any, y: Any, targets: Any) -> Floats:
        """Add up every model instead of keeping copies."""
        model = self.estimator_
        if isinstance(model, OnlineLearner) and (rehearsal := model._rehearse(X, targets)):
            scores, total = rehearsal
            self._teach(X, y, {})
        else:
            scores, total = (
                np.empty((len(y), len(self._linear_sum))),
                np.zeros_like(self._linear_sum),
            )
            for t in range(len(y)):
                weights, row = _linear_weights(model), X[t : t + 1]
                scores[t] = _apply(weights, row)[0]
                total += weights
                self._teach(row, y[t : t + 1], {})
        self._linear_sum = self._linear_sum + total
        return self._score_losses(scores, targets)

    def _keep_model(self, n_seen: int) -> None:
        linear = np.ndim(getattr(self.estimator_, "coef_", 0)) in (1, 2)
        if linear and not self._selects and not has_fit_parameter(self.estimator, "tasks"):
            self._linear_sum = np.zeros_like(_linear_weights(self.estimator_))
        else:
            self._checkpoints.append(_Checkpoint(n_seen, deepcopy(self.estimator_)))

    def _teach(self, X: Any, y: Any, columns: Columns) -> None:
        declared = {"classes": self.classes_} if hasattr(self, "classes_") else {}
        # Other libraries' learners may treat a batch differently from its rows.
        step = len(y) if isinstance(self.estimator_, OnlineLearner) else 1
        for part in (slice(start, start + step) for start in range(0, len(y), step)):
            self.estimator_.partial_fit(X[part], y[part], **declared, **_take(columns, part))

    def _try_checkpoints(self, X: Any, targets: Any, columns: Columns) -> None:
        for j, (start, model, total) in enumerate(self._checkpoints):
            later = slice(max(start - self.n_rounds_, 0), None)
            if model is not None and len(targets[later]):
                losses = self._losses(model, X[later], targets[later], _take(columns, later))
                self._checkpoints[j] = _Checkpoint(start, model, total + float(losses.sum()))

    def _conclude(self) -> None:
        most, n_rows = self._loss_range(), self.n_rounds_

        def bound(total: float, count: int, n_candidates: int) -> float:
            width = math.sqrt(math.log(n_candidates / self.delta) / (2 * count))
            return min(total / count + most * width, most)

        if self._selects:
            tried = [it for it in self._checkpoints[1:] if it.start < n_rows]
            bounds = [bound(it.loss, n_rows - it.start, len(tried)) for it in tried]
            # Where no bound says anything, the latest model is the best guess.
            self.risk_bound_, latest = min([most, *bounds]), self._checkpoints[-1]
            best = tried[np.argmin(bounds)] if self.risk_bound_ < most else latest
            self.best_estimator_ = best.model
        else:
            self.risk_bound_ = bound(self.cumulative_loss_, n_rows, 1)
        if self._linear_sum is not None:
            mean = self._linear_sum / n_rows
            mean = mean if hasattr(self, "classes_") else mean[0]
            self.coef_, self.intercept_ = mean[..., 1:], mean[..., 0][()]

    def _loss_range(self) -> float:
        if self.loss_ == "zero_one":
            return 1.0
        if self.loss_ == "hinge" and not _averages_scores(self):
            return 2.0
        if self.max_loss is not None and self._largest_loss > self.max_loss:
            warnings.warn(
                f"a row lost {self._largest_loss:.6g}, more than max_loss={self.max_loss}; "
                "risk_bound_ uses the larger, and is only an estimate",
                stacklevel=5,
            )
        return max(self.max_loss or 0.0, self._largest_loss)

    def _losses(self, model: Any, X: Any, targets: Any, columns: Columns) -> Floats:
        if self.loss_ != "zero_one":
            return self._score_losses(self._scores(model, X, columns), targets)
        predicted = self.classes_[0] if model is None else _ask(model, "predict", X, columns)
        return (predicted != self.classes_[targets]).astype(np.float64)

    def _score_losses(self, scores: Floats, targets: Any) -> Floats:
        if not np.isfinite(scores).all():
            raise ValueError(f"{self.estimator!r} predicted NaN or an infinite value")
        if self.loss_ == "hinge":
            losses = hinge(margins(scores, targets))
        else:
            losses = (scores[:, 0] - targets) ** 2
        self._largest_loss = max(self._largest_loss, float(losses.max()))
        return losses

    def _scores(self, model: Any, X: Any, columns: Columns) -> Floats:
        """Shape (rows, outputs). A model that cannot answer yet favours no class."""
        method, width, blank = "predict", 1, 0.0
        if self.loss_ != "squared_error":
            n_classes = len(self.classes_)
            method, width, blank = "predict_proba", n_classes, 1 / n_classes
            if _averages_scores(self):
                method, width, blank = "decision_function", 1 if n_classes == 2 else n_classes, 0.0
        if model is None:
            return np.full((X.shape[0], width), blank)
        scores = _ask(model, method, X, columns).reshape(X.shape[0], -1)
        if scores.shape[1] != width:
            raise ValueError(f"{model!r} gives no score for each class; use method='select'")
        return np.where(np.isnan(scores), blank, scores) if method == "predict_proba" else scores

    def _final_scores(self, X: Any, columns: Columns) -> Floats:
        if self._selects:
            return self._scores(self.best_estimator_, X, columns)
        if self._linear_sum is not None:
            return _apply(self._linear_sum / self.n_rounds_, X)
        spans = np.diff([it.start for it in self._checkpoints], append=self.n_rounds_)
        models = [(span, it.model) for span, it in zip(spans, self._checkpoints, strict=True)]
        last = self.estimator_
        total: Any
        if isinstance(last, MultiKernelPerceptron) and last.n_updates_ == len(last.support_):
            # The copies share their examples, so each kernel value is computed once.
            total = last._decision(last._sum_scores(last._check_rows(X), models[1:]))
        else:
            total = sum(span * self._scores(model, X, columns) for span, model in models)
        return np.reshape(total, (X.shape[0], -1)) / self.n_rounds_


def _ask(model: Any, method: str, X: Any, columns: Columns) -> NDArray[Any]:
    """Early models have not met every task, and may divide by a variance of 0."""
    with warnings.catch_warnings(), np.errstate(divide="ignore", invalid="ignore"):
        warnings.filterwarnings("ignore", UNKNOWN_TASK)
        return getattr(model, method)(X, **columns)


def _take(columns: Columns, part: slice) -> Columns:
    return {name: values[part] for name, values in columns.items()}


def _linear_weights(model: Any) -> Floats:
    """Shape (outputs, 1 + features), with the intercept first."""
    return np.column_stack([np.ravel(model.intercept_), np.atleast_2d(model.coef_)])


def _apply(weights: Floats, X: Any) -> Floats:
    return X @ weights[:, 1:].T + weights[:, 0]
