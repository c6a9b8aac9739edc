"""`MultiTaskPerceptron`: θ is a matrix V with a column for each task."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import accuracy_score

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed
from parimutuel.core.jit import frozen, inlined, kernel
from parimutuel.core.labels import as_labels
from parimutuel.online.couplings import Complete, Graph, Schatten
from parimutuel.online.guarantee import Guarantee, check_comparator
from parimutuel.online.inputs import check_names, check_tasks, run_starts
from parimutuel.online.limits import MAX_TASKS, MAX_WEIGHTS, check_size
from parimutuel.online.margins import margin_of
from parimutuel.online.perceptron import BoundTerms, Perceptron, choose_p, largest_norm
from parimutuel.online.rows import Rows, as_rows, coef_of, intercept_of, load, square_norm, writable

UNKNOWN_TASK = "nothing is known of the task"


class MultiTaskPerceptron(Perceptron):
    """Related tasks that learn from each other (Cavallanti, Cesa-Bianchi and Gentile 2010).

    Args:
        graph: None, to learn how the tasks are related, through the Schatten p-norm. Or which
            tasks are alike: `"complete"` for all, or a list of `(task, task)` or
            `(task, task, weight)`.
        p: Without a graph: at least 2, which keeps the tasks independent. `"auto"` is
            2 ln(tasks so far).
        fit_intercept: Whether to add a constant feature of 1.

    Attributes:
        tasks_: The tasks' names, in the order in which they appeared.
        coef_, intercept_: The latest model, with the tasks on the first axis.
        interaction_: How much each task's rows count in each task's model.
        cumulative_loss_: The mistakes made, each row being predicted before it was learnt.

    Examples:
        >>> X, y = [[1, 0], [0, 1], [2, 0]], ["spam", "ham", "spam"]
        >>> model = MultiTaskPerceptron(graph="complete").fit(X, y, tasks=["home", "home", "work"])
        >>> model.predict([[1, 0], [0, 1]], tasks="work").tolist()
        ['spam', 'ham']
    """

    def __init__(
        self, *, graph: Any = None, p: float | str = "auto", fit_intercept: bool = False
    ) -> None:
        self.graph = graph
        self.p = p
        self.fit_intercept = fit_intercept

    @property
    def tasks_(self) -> NDArray[Any]:
        self._check_fitted()
        return as_labels(list(self._places))

    @property
    def coef_(self) -> Floats:
        return coef_of(self._shown_weights(), self._constant)

    @property
    def intercept_(self) -> Floats:
        return intercept_of(self._shown_weights(), self._constant)

    def fit(self, X: Any, y: ArrayLike, tasks: Any = None, rounds: Any = None) -> Self:
        """Start afresh, then predict and learn each row in turn, once.

        `tasks` names each row's task, or one for all. Adjacent rows with the same value in
        `rounds`, at most one a task, are all predicted before any is learnt.
        """
        return self._pass(X, y, None, restart=True, tasks=tasks, rounds=rounds)

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        tasks: Any = None,
        rounds: Any = None,
    ) -> Self:
        """Go on with more rows, of old tasks or new. A round ends with its call."""
        return self._pass(X, y, classes, restart=False, tasks=tasks, rounds=rounds)

    def predict(self, X: Any, tasks: Any = None) -> NDArray[Any]:
        """The class of each row in its task."""
        return self._classify(self._scores(self._check_rows(X), tasks))

    def decision_function(self, X: Any, tasks: Any = None) -> Floats:
        """A score for each class; for two classes, the lead of the second."""
        return self._decision(self._scores(self._check_rows(X), tasks))

    def score(self, X: Any, y: ArrayLike, sample_weight: Any = None, tasks: Any = None) -> float:
        """The accuracy."""
        return accuracy_score(y, self.predict(X, tasks), sample_weight=sample_weight)

    def guarantee(
        self, X: Any, y: ArrayLike, tasks: Any = None, *, comparator: Any = None
    ) -> Guarantee:
        """Its mistakes on all the rows it has seen, against a linear model for each task.

        `comparator` is `coef` or `(coef, intercept)`; by default, the latest model, rescaled.
        """
        X, weights = self._check_rows(X), self._weights()
        if comparator is not None:
            weights = check_comparator(comparator, weights.shape, bool(self._constant))
        places, known = self._locate(tasks, X.shape[0])
        if unknown := list(known)[len(weights) :]:
            raise ValueError(f"it has seen no rows of the task {listed(unknown)}")
        scores = self._mixed_scores(X, places, np.eye(len(weights)), weights.T)
        norm, smoothness = self._coupling.measure(weights.reshape(len(weights), -1))
        square = min(weights.shape[1], 2) * largest_norm(as_rows(X, self._constant), 2.0) ** 2
        terms = BoundTerms(scores, norm, smoothness * square)
        return self._guarantee(y, terms, rescale=comparator is None)

    def _start(self, X: Any) -> None:
        choose_p(self.p, 1)
        self._places: dict[Any, int] = {}
        self._coupling: Schatten | Complete | Graph
        if self.graph is None:
            self._coupling = Schatten(self.p)
        elif isinstance(self.graph, str) and self.graph == "complete":
            self._coupling = Complete()
        else:
            self._coupling, self._places = Graph.from_edges(self.graph)
        self._constant = float(bool(self.fit_intercept))
        self._sums = np.zeros((X.shape[1] + bool(self.fit_intercept), self._n_outputs(), 0))
        self._gram = self.interaction_ = np.zeros((0, 0))

    def _learn(self, X: Any, labels: Integers, tasks: Any = None, rounds: Any = None) -> Floats:
        n_known = len(self._places)
        places, self._places = self._locate(tasks, len(labels))
        ends = frozen(self._round_ends(rounds, places), np.intp)
        self._make_room()
        rows, labels = as_rows(X, self._constant), frozen(labels, np.intp)
        scores, updated = np.empty((len(labels), self._n_outputs())), np.empty(len(labels), bool)
        adapts = isinstance(self._coupling, Schatten) and self._coupling.p != 2
        n_tasks = np.maximum(n_known, np.maximum.accumulate(places) + 1)
        # Ctrl-C can fall between two rounds; what is saved is no larger than the rows' work.
        touched: Any = slice(None)
        if 0 < len(rows.columns) < len(self._sums):
            touched = np.append(0, rows.first + rows.columns)
        saved, done = self._sums[touched].copy(), 0
        try:
            while done < len(ends):
                done = _learn_rounds(
                    rows, labels, places, ends, done, adapts, frozen(self.interaction_),
                    self._sums, self._gram, scores, updated,
                )  # fmt: skip
                if adapts:
                    seen = slice(n_tasks[ends[done - 1] - 1])
                    self.interaction_[seen, seen] = self._coupling.matrix(self._gram[seen, seen])
        except BaseException:
            self._sums[touched] = saved
            raise
        self._record_updates(updated)
        return scores

    def _make_room(self) -> None:
        """Columns for the new tasks, and copies of the small matrices to write in."""
        (width, n_outputs, old), n_tasks = self._sums.shape, len(self._places)
        check_size(n_tasks, MAX_TASKS, "tasks")
        check_size(width * n_outputs * n_tasks, MAX_WEIGHTS, "weights")
        self._gram, self.interaction_ = self._gram.copy(), self.interaction_.copy()
        self._sums = writable(self._sums)
        if n_tasks > old:
            sums, self._sums = self._sums, np.zeros((width, n_outputs, n_tasks))
            self._sums[..., :old] = sums
            self._gram = np.pad(self._gram, (0, n_tasks - old))
            if isinstance(self._coupling, Schatten):
                learnt, self.interaction_ = self.interaction_, np.eye(n_tasks)
                self.interaction_[:old, :old] = learnt
            else:
                self.interaction_ = self._coupling.matrix(self._gram)

    def _locate(self, tasks: Any, n_rows: int) -> tuple[Integers, dict[Any, int]]:
        """Each row's position among the tasks, and those positions with any new tasks added."""
        if tasks is None and self._places.keys() - {None}:
            raise ValueError(f"pass tasks=, to say which of {listed(self._places)} each row is in")
        names = [None] * n_rows if tasks is None else check_tasks(tasks, n_rows).tolist()
        known = dict(self._places)
        return frozen([known.setdefault(name, len(known)) for name in names], np.intp), known

    def _round_ends(self, rounds: Any, places: Integers) -> Integers:
        if rounds is None:
            return np.arange(1, len(places) + 1)
        if not isinstance(self._coupling, Schatten):
            raise ValueError("a graph takes one row a round; leave rounds out")
        starts = run_starts(check_names(rounds, len(places), "rounds"))
        ends = np.append(starts[1:], len(places))
        keys = np.repeat(starts, ends - starts) * len(self._places) + places
        repeats = np.setdiff1d(np.arange(len(keys)), np.unique(keys, return_index=True)[1])
        if len(repeats):
            task = listed(self.tasks_[places[repeats[:1]]])
            raise ValueError(f"row {repeats[0]} is a second row of the task {task} in its round")
        return ends

    def _scores(self, X: Any, tasks: Any = None) -> Floats:
        places, known = self._locate(tasks, X.shape[0])
        n_tasks, shared = len(self._places), isinstance(self._coupling, Complete)
        if len(known) > n_tasks and not shared:
            unknown = listed(list(known)[n_tasks:])
            warnings.warn(f"{UNKNOWN_TASK} {unknown}; it scores 0", stacklevel=3)
        mixtures = np.vstack([self.interaction_, np.full(n_tasks, float(shared))])
        return self._mixed_scores(X, np.minimum(places, n_tasks), mixtures, self._sums)

    def _mixed_scores(self, X: Any, places: Integers, mixtures: Floats, sums: Floats) -> Floats:
        rows, scores = as_rows(X, self._constant), np.empty((len(places), self._n_outputs()))
        _score_rows(rows, frozen(places, np.intp), frozen(mixtures), frozen(sums), scores)
        return scores

    def _weights(self) -> Floats:
        """Shape (tasks, outputs, features)."""
        self._check_fitted()
        return np.tensordot(self.interaction_, self._sums.T, axes=1)

    def _shown_weights(self) -> Floats:
        weights = self._weights()
        return weights[:, 0] if weights.shape[1] == 1 else weights


@inlined
def _project(rows: Rows, size: int, sums: Any, k: int, products: Any) -> None:
    """products = Vᵀx, for output k."""
    for task in range(len(products)):
        products[task] = 0
    for i in range(size):
        column, value = rows.at[i], rows.x[i]
        for task in range(len(products)):
            products[task] += sums[column, k, task] * value


@inlined
def _score_row(rows: Rows, t: int, mixture: Any, sums: Any, products: Any, scores: Any) -> None:
    size = load(rows, t)
    for k in range(scores.shape[1]):
        _project(rows, size, sums, k, products)
        total = 0.0
        for task in range(len(products)):
            total += products[task] * mixture[task]
        scores[t, k] = total


@inlined
def _add(rows: Rows, t: int, own: int, direction: Any, sums: Any, gram: Any, products: Any) -> None:
    size = load(rows, t)
    for k in range(len(direction)):
        if direction[k] != 0:
            _project(rows, size, sums, k, products)
            for task in range(len(products)):
                gram[own, task] += direction[k] * products[task]
                gram[task, own] += direction[k] * products[task]
            gram[own, own] += square_norm(rows.x, size)
            for i in range(size):
                sums[rows.at[i], k, own] += direction[k] * rows.x[i]


@kernel
def _score_rows(rows: Rows, places: Any, mixtures: Any, sums: Any, scores: Any) -> None:
    products = np.empty(sums.shape[2])
    for t in range(rows.n_rows):
        _score_row(rows, t, mixtures[places[t]], sums, products, scores)


@kernel
def _learn_rounds(
    rows: Rows, labels: Any, places: Any, ends: Any, done: int, pause: bool, mixtures: Any,
    sums: Any, gram: Any, scores: Any, updated: Any,
) -> int:  # fmt: skip
    """Returns the rounds done: all, or if `pause`, up to the first that changes V."""
    direction, products = np.empty(sums.shape[1]), np.empty(sums.shape[2])
    changed = False
    while done < len(ends) and not (pause and changed):
        start = ends[done - 1] if done else 0
        for t in range(start, ends[done]):
            _score_row(rows, t, mixtures[places[t]], sums, products, scores)
        for t in range(start, ends[done]):
            updated[t] = margin_of(scores, t, labels[t], direction) <= 0
            if updated[t]:
                _add(rows, t, places[t], direction, sums, gram, products)
                changed = True
        done += 1
    return done
