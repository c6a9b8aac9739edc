"""`HierarchicalClassifier`: one binary model at each node of a taxonomy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import _safe_indexing as take_rows  # Public, despite its name.
from sklearn.utils import get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import check_choice, check_range, check_sample_weight
from parimutuel.core.old_pickles import upgrade_hierarchical_classifier
from parimutuel.online.base import OnlineLearner
from parimutuel.online.centring import N_OPENING_ROWS, is_centred, usual_square
from parimutuel.online.guarantee import Guarantee
from parimutuel.online.h_loss import bayes_labels, encode_both, h_losses, worst_h_losses
from parimutuel.online.inputs import count_rows
from parimutuel.online.limits import MAX_WEIGHTS, check_size
from parimutuel.online.rows import stack
from parimutuel.online.siblings import Classifiers, LeastSquares, Perceptrons
from parimutuel.online.taxonomy import TOP, Form, Taxonomy, with_top


def _learns_online(self: Any) -> bool:
    return isinstance(self.estimator, str) or hasattr(self.estimator, "partial_fit")


def _gives_probabilities(self: Any) -> bool:
    return bool(self.estimator != "perceptron")


class HierarchicalClassifier(ClassifierMixin, OnlineLearner):
    """Labels rows with paths in a taxonomy (Cesa-Bianchi, Gentile and Zaniboni 2006).

    A label is a set of nodes, which implies their ancestors; it may hold several paths, or
    stop above the leaves. y may also be one node a row, or a 0/1 matrix with a column for each
    of `classes_`. Predictions take the form of the first y.

    Args:
        taxonomy: A list of `(parent, child)`, of longer paths, or of text such as "a/b/c".
            A parent named None or "root" is the top, and not a node. By default the labels
            of the first call are read as paths.
        estimator: `"rls"` (least squares), `"perceptron"`, or a scikit-learn classifier with
            `predict_proba`, which gets X as it is. A node learns from the rows where its parent
            is truly on.
        decoder: `"top-down"` turns a node on if it is likelier on than off and its parent is
            on. `"bayes"` gives the label of least expected H-loss.
        costs: The nodes' costs, as for `h_loss`.
        alpha: The penalty of `"rls"`. The default suits rows of unit length.
        fit_intercept: Whether `"rls"` and `"perceptron"` add an intercept in any case.
        adapt: Without `fit_intercept`, whether they look for centred features in the first 20
            rows. If they find them, they add an intercept after all, multiply `alpha` by those
            rows' mean squared length if that is above 1, and learn the rows again.

    Attributes:
        classes_: The nodes.
        alpha_, fit_intercept_: The settings in use.
        cumulative_loss_: The H-loss of the top-down labels, each row being predicted before
            it was learnt. A scikit-learn model adds to it only in `partial_fit`.

    Examples:
        >>> X = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 3
        >>> y = [{"sport/golf"}, {"sport/judo", "art"}, {"art"}] * 3
        >>> model = HierarchicalClassifier(["art", "sport/golf", "sport/judo"]).fit(X, y)
        >>> sorted(model.predict([[0, 1, 0]])[0])
        ['art', 'sport', 'sport/judo']
    """

    alpha_: float
    _models: dict[int, Any]
    _ends: Mask
    _opening: tuple[Any, Mask] | None  # The rows so far, until it is known whether to adapt.

    def __init__(
        self,
        taxonomy: Any = None,
        *,
        estimator: Any = "rls",
        decoder: str = "top-down",
        costs: Any = "balanced",
        alpha: float = 1.0,
        fit_intercept: bool = False,
        adapt: bool = True,
    ) -> None:
        self.taxonomy = taxonomy
        self.estimator = estimator
        self.decoder = decoder
        self.costs = costs
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.adapt = adapt

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh and make one pass. A scikit-learn model is fitted in its own way."""
        return self._pass(X, y, None, restart=True)

    @available_if(_learns_online)
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Go on with more rows. Without a taxonomy, the first `classes` may name the nodes."""
        return self._pass(X, y, classes, restart=False)

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each row, in the form of the first y."""
        scores = self._scores(X)
        self._check_decoder()
        if self.decoder == "bayes":
            on = bayes_labels(self._tree, self._costs, self._conditionals(scores))
        else:
            on = self._tree.multiply_down(scores > 0)
        if self._form == "single":
            return self.classes_[self._follow_one_path(scores, on)]
        return self._tree.as_sets(on) if self._form == "sets" else on.astype(np.intp)

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """The probability that each of `classes_` is on; never more than its parent's."""
        conditionals = self._conditionals(self._scores(X))
        return self._tree.multiply_down(conditionals)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose label is wholly right. See also `h_loss_scorer`."""
        predicted = self.predict(X)
        right: Any = np.equal(*encode_both(self._tree, y, predicted)).all(axis=1)
        return float(np.average(right, weights=check_sample_weight(sample_weight, len(right))))

    def guarantee(self, X: Any, y: Any) -> Guarantee:
        """Its H-loss on X and y, all the rows it has seen, against a linear model at each node."""
        X = self._check_rows(X)
        if isinstance(self._models[TOP], Classifiers):
            raise ValueError("only the estimators 'rls' and 'perceptron' have a guarantee")
        truth = self._encode(X, y)[0]
        self._check_whole_stream(len(truth))
        totals = np.zeros(2)
        for parent, children, seen in self._lessons(truth):
            bounds = self._models[parent].bounds(X[seen], truth[np.ix_(seen, children)])
            totals += np.array(bounds) @ self._costs[children]
        bound, best = float(totals[0]) + self._false_start, float(totals[1])
        worst = worst_h_losses(self._tree, self._costs, truth).sum()
        return Guarantee(self.cumulative_loss_, bound, best, "H-loss", baseline=worst)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade_hierarchical_classifier(state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = replace(get_tags(self.estimator).input_tags, pairwise=False)
        return tags

    def _check_rows(self, X: Any, *, reset: bool = False) -> Any:
        # One axis suits a model of text, but not one that was fitted on a table.
        flat = getattr(X, "ndim", 2) == 1 and hasattr(self, "n_features_in_")
        if isinstance(self.estimator, str) or flat:
            return super()._check_rows(X, reset=reset)
        self._check_fitted()
        X = indexable(X)[0]
        if not count_rows(X):
            raise ValueError("X has no rows")
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _pass(self, X: Any, y: Any, classes: Any, *, restart: bool) -> Self:
        with self._learning(restart=restart) as starting:
            X = self._check_rows(X, reset=starting)
            if starting:
                self._start(X, y, classes)
            truth, form = self._encode(X, y)
            if starting:
                self._form = form
            if self.estimator == "rls":
                self._check_room(truth)
            if self._opening is not None:
                self._record(self._open(self._opening, X, truth))
            else:
                in_batch = restart and not isinstance(self.estimator, str)
                self._record(self._learn(X, truth, in_batch=in_batch))
        return self

    def _open(self, earlier: tuple[Any, Mask], X: Any, truth: Mask) -> Floats:
        """Learn these rows, and adapt after the last opening row if the features are centred."""
        n_due = N_OPENING_ROWS - self.n_rounds_
        first_X, first_truth = stack(earlier[0], X[:n_due]), np.vstack([earlier[1], truth[:n_due]])
        self._opening = (first_X, first_truth) if len(truth) < n_due else None
        # A long call also shows features whose first rows lie to one side, as sorted rows do.
        if self._opening or not (is_centred(first_X) or is_centred(X)):
            return self._learn(X, truth)
        losses = self._learn(X[:n_due], truth[:n_due])
        self.fit_intercept_, self.alpha_ = True, self.alpha_ * max(usual_square(first_X), 1.0)
        self._start_models(X)
        # The nodes' bounds cover what the new models lose on those rows, but no more.
        excess = self.cumulative_loss_ + losses.sum() - self._learn(first_X, first_truth).sum()
        self._false_start = max(float(excess), 0.0)
        return np.append(losses, self._learn(X[n_due:], truth[n_due:]))

    def _learn(self, X: Any, truth: Mask, *, in_batch: bool = False) -> Floats:
        """Returns each row's H-loss from before it was learnt; a fit in batch has none."""
        self._models, self._ends = dict(self._models), self._ends.copy()
        # Below a node that is truly off, no score can change the H-loss.
        on = np.zeros(truth.shape, dtype=bool)
        for parent, children, seen in self._lessons(truth):
            cells, models = np.ix_(seen, children), self._models[parent]
            self._ends[parent] |= not truth[cells].any(axis=1).all()
            if in_batch:
                self._models[parent] = models.fit(take_rows(X, seen), truth[cells])
            else:
                self._models[parent], scores = models.learn(take_rows(X, seen), truth[cells])
                on[cells] = scores > 0
        losses = h_losses(self._tree, self._costs, truth, self._tree.multiply_down(on))
        return losses[:0] if in_batch else losses

    def _start(self, X: Any, y: Any, classes: Any) -> None:
        self._check_decoder()
        check_range(self.alpha, "alpha", 0, np.inf, "()")
        if isinstance(self.estimator, str) or not hasattr(self.estimator, "predict_proba"):
            name = "estimator, unless it has predict_proba,"
            check_choice(self.estimator, ("rls", "perceptron"), name)
        tree = (
            Taxonomy.from_labels(y, classes) if self.taxonomy is None else Taxonomy(self.taxonomy)
        )
        if self.estimator == "perceptron":
            check_size(len(tree.nodes) * X.shape[1], MAX_WEIGHTS, "weights")
        self._tree, self._costs, self.classes_ = tree, tree.costs(self.costs), tree.nodes
        self.alpha_, self.fit_intercept_ = float(self.alpha), bool(self.fit_intercept)
        self._start_models(X)
        self._opening, self._false_start = None, 0.0
        if self.adapt and isinstance(self.estimator, str) and not self.fit_intercept:
            self._opening = X[:0], np.empty((0, len(tree.nodes)), dtype=bool)
        # Where a path may end: at a leaf, or where a label has ended.
        self._ends = ~np.isin(np.append(np.arange(len(tree.nodes)), TOP), tree.parents)

    def _start_models(self, X: Any) -> None:
        families = self._tree.families
        self._models = {node: self._new_models(X, len(it)) for node, it in families.items()}

    def _new_models(self, X: Any, n_nodes: int) -> Any:
        intercept = self.fit_intercept_
        if self.estimator == "rls":
            return LeastSquares.start(X, n_nodes, self.alpha_, intercept)
        if self.estimator == "perceptron":
            return Perceptrons(np.zeros((n_nodes, X.shape[1] + intercept)), float(intercept))
        return Classifiers(clone(self.estimator), [-1.0] * n_nodes)

    def _check_decoder(self) -> None:
        check_choice(self.decoder, ("top-down", "bayes"), "decoder")
        if self.decoder == "bayes" and not _gives_probabilities(self):
            raise ValueError("the decoder 'bayes' needs probabilities, which 'perceptron' lacks")

    def _check_room(self, truth: Mask) -> None:
        n_rows, width = with_top(truth).sum(axis=0).tolist(), self.n_features_in_
        size = sum(it.size_after(n_rows[parent], width) for parent, it in self._models.items())
        check_size(size, MAX_WEIGHTS, "numbers in the factors", "Use estimator='perceptron'.")

    def _encode(self, X: Any, y: Any) -> tuple[Mask, Form]:
        truth, form = self._tree.encode(y)
        if len(truth) != count_rows(X):
            raise ValueError(f"X has {count_rows(X)} rows, but y has {len(truth)}")
        return truth, form

    def _lessons(self, truth: Mask) -> Iterator[tuple[int, Integers, Integers]]:
        """Each node that is on in some rows, its children, and those rows."""
        parent_on = with_top(truth)
        for parent, children in self._tree.families.items():
            if len(seen := np.flatnonzero(parent_on[:, parent])):
                yield parent, children, seen

    def _scores(self, X: Any) -> Floats:
        X = self._check_rows(X)
        check_size(count_rows(X) * len(self.classes_), MAX_WEIGHTS, "rows × nodes")
        scores = np.empty((count_rows(X), len(self.classes_)))
        for parent, children in self._tree.families.items():
            scores[:, children] = self._models[parent].scores(X)
        return scores

    def _conditionals(self, scores: Floats) -> Floats:
        """P(node is on | its parent is on). On a single path, siblings exclude each other."""
        probabilities = np.clip((1 + scores) / 2, 0, 1)
        if self._form == "single":
            for parent, children in self._tree.families.items():
                odds = np.maximum((1 + scores[:, children]) / 2, np.finfo(float).tiny)
                total = np.maximum(odds.sum(axis=1, keepdims=True), self._ends[parent])
                probabilities[:, children] = odds / total
        return probabilities

    def _follow_one_path(self, scores: Floats, on: Mask) -> Integers:
        """Go down to the best child while it is on, or while the path may not end."""
        reached = np.full(len(scores), TOP)
        for parent, children in self._tree.families.items():
            rows = np.flatnonzero(reached == parent)
            best = children[scores[np.ix_(rows, children)].argmax(axis=1)]
            may_end = parent != TOP and self._ends[parent]
            reached[rows] = np.where(on[rows, best] | (not may_end), best, parent)
        return reached
