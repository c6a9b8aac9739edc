"""`MultiTaskPerceptron`: named tasks, and the choice of how much they share."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.metrics import accuracy_score

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed
from parimutuel.core.jit import frozen
from parimutuel.core.labels import as_labels
from parimutuel.core.old_pickles import upgrade_multitask_perceptron
from parimutuel.online.couplings import Complete, Schatten, choose_couplings
from parimutuel.online.guarantee import Guarantee, check_comparator
from parimutuel.online.inputs import check_names, check_tasks, run_starts
from parimutuel.online.leader import Race
from parimutuel.online.limits import MAX_TASKS, MAX_WEIGHTS, check_size
from parimutuel.online.margins import decide
from parimutuel.online.perceptron import BoundTerms, Perceptron, largest_norm
from parimutuel.online.rows import as_rows, coef_of, intercept_of
from parimutuel.online.task_models import TaskModels, mixed_scores

UNKNOWN_TASK = "nothing is known of the task"


class MultiTaskPerceptron(Perceptron):
    """Related tasks that learn from each other (Cavallanti, Cesa-Bianchi and Gentile 2010).

    By default it learns how much to share. It runs the complete graph, `p=8` and `p=2` side by
    side, and predicts with the one that has made the fewest mistakes so far.

    Args:
        graph: None, to learn how the tasks are related. Or which tasks are alike: `"complete"`
            for all, or a list of `(task, task)` or `(task, task, weight)`.
        p: Without a graph: `"auto"`, or the exponent of one Schatten p-norm. That is at least 2,
            which keeps the tasks independent.
        fit_intercept: Whether to add a constant feature of 1.

    Attributes:
        tasks_: The tasks' names, in the order in which they appeared.
        coef_, intercept_: The latest model, with the tasks on the first axis.
        interaction_: How much each task's rows count in each task's model.
        sharing_: What the latest model shares by: `"complete"`, `"graph"`, or a p such as `"p=8"`.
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
    def interaction_(self) -> Floats:
        return self._leader().interaction

    @property
    def sharing_(self) -> str:
        coupling = self._leader().coupling
        if isinstance(coupling, Schatten):
            return f"p={coupling.p}"
        return "complete" if isinstance(coupling, Complete) else "graph"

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
        X, weights = self._check_rows(X), self._leader().weights
        if comparator is not None:
            weights = check_comparator(comparator, weights.shape, bool(self._constant))
        places, known = self._locate(tasks, X.shape[0])
        if unknown := list(known)[len(weights) :]:
            raise ValueError(f"it has seen no rows of the task {listed(unknown)}")
        rows, n_tasks = as_rows(X, self._constant), len(weights)
        scores = mixed_scores(rows, places, np.eye(n_tasks), weights.T)
        square = min(weights.shape[1], 2) * largest_norm(rows, 2.0) ** 2
        sizes = []
        for coupling, *_ in self._members:
            norm, smoothness = coupling.measure(weights.reshape(n_tasks, -1))
            # Under a graph, the rows of one round can add up in the same direction.
            overlap = 1 if isinstance(coupling, Schatten) else self._longest_round
            sizes.append((norm, overlap * smoothness * square))
        terms = BoundTerms(scores, *min(sizes, key=lambda it: it[0] ** 2 * it[1]))
        best = self._guarantee(y, terms, rescale=comparator is None)
        # What it has cost to follow the leader: one mistake for each change, if a round is a row.
        bound = best.bound + (best.loss - int(self._race.errors.min()))
        return Guarantee(best.loss, bound, *best[2:], baseline=best.baseline)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade_multitask_perceptron(state, TaskModels, Race))

    def _start(self, X: Any) -> None:
        couplings, self._places = choose_couplings(self.graph, self.p)
        self._constant, self._longest_round = float(bool(self.fit_intercept)), 1
        width = X.shape[1] + bool(self.fit_intercept)
        self._members = [TaskModels.start(it, width, self._n_outputs()) for it in couplings]
        self._race = Race(np.zeros(len(couplings), np.intp))

    def _learn(self, X: Any, labels: Integers, tasks: Any = None, rounds: Any = None) -> Floats:
        n_known = len(self._places)
        places, self._places = self._locate(tasks, len(labels))
        ends = frozen(self._round_ends(rounds, places), np.intp)
        width, n_outputs, _ = self._leader().sums.shape
        check_size(len(self._places), MAX_TASKS, "tasks")
        n_weights = width * n_outputs * len(self._places) * len(self._members)
        advice = "With a graph or a p, it needs a third of them." if len(self._members) > 1 else ""
        check_size(n_weights, MAX_WEIGHTS, "weights", advice)
        self._members = [it.with_room(len(self._places)) for it in self._members]
        rows, labels = as_rows(X, self._constant), frozen(labels, np.intp)
        n_tasks = np.maximum(n_known, np.maximum.accumulate(places)[ends - 1] + 1)
        # Ctrl-C can fall between two rounds; what is saved is no larger than the rows' work.
        touched: Any = slice(None)
        if sparse.issparse(X) and len(rows.columns) < width:
            touched = np.append(0, rows.first + rows.columns)
        saved = [it.sums[touched].copy() for it in self._members]
        try:
            results = [it.learn(rows, labels, places, ends, n_tasks) for it in self._members]
            scores, updated = (np.array(it) for it in zip(*results, strict=True))
            erred = np.array([decide(it) != labels for it in scores])
            self._race, leaders = self._race.run(erred, ends)
        except BaseException:
            for member, sums in zip(self._members, saved, strict=True):
                member.sums[touched] = sums
            raise
        followed = leaders, np.arange(len(labels))
        self._record_updates(updated[followed])
        return scores[followed]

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
        if not isinstance(self._members[-1].coupling, Schatten):
            raise ValueError("a graph takes one row a round; leave rounds out")
        starts = run_starts(check_names(rounds, len(places), "rounds"))
        ends = np.append(starts[1:], len(places))
        keys = np.repeat(starts, ends - starts) * len(self._places) + places
        repeats = np.setdiff1d(np.arange(len(keys)), np.unique(keys, return_index=True)[1])
        if len(repeats):
            task = listed(self.tasks_[places[repeats[:1]]])
            raise ValueError(f"row {repeats[0]} is a second row of the task {task} in its round")
        self._longest_round = max(self._longest_round, int((ends - starts).max()))
        return ends

    def _scores(self, X: Any, tasks: Any = None) -> Floats:
        (places, known), leader = self._locate(tasks, X.shape[0]), self._leader()
        n_tasks, shared = len(self._places), isinstance(leader.coupling, Complete)
        if len(known) > n_tasks and not shared:
            unknown = listed(list(known)[n_tasks:])
            warnings.warn(f"{UNKNOWN_TASK} {unknown}; it scores 0", stacklevel=3)
        mixtures = np.vstack([leader.interaction, np.full(n_tasks, float(shared))])
        rows = as_rows(X, self._constant)
        return mixed_scores(rows, np.minimum(places, n_tasks), mixtures, leader.sums)

    def _leader(self) -> TaskModels:
        self._check_fitted()
        return self._members[self._race.leader]

    def _shown_weights(self) -> Floats:
        weights = self._leader().weights
        return weights[:, 0] if weights.shape[1] == 1 else weights
