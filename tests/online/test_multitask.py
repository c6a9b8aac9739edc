"""The matrix and graph Perceptrons against plain versions, and their bounds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from online_streams import at_most, classification, hinges, lead_and_direction, phi, seeds
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import normalize

from parimutuel import MultiTaskPerceptron, PNormPerceptron
from parimutuel.online.couplings import Schatten

MEMBERS = {"complete": {"graph": "complete"}, "p=8": {"p": 8}, "p=2": {"p": 2}}
TASKS = np.arange(120) % 4


def schatten(matrix, p):
    return norm(np.linalg.svd(matrix.reshape(len(matrix), -1), compute_uv=False), p)


def schatten_link(V, p):
    left, values, right = np.linalg.svd(V.reshape(len(V), -1), full_matrices=False)
    w = (left * values * (values / norm(values, p)) ** (p - 2) @ right).reshape(V.shape)
    return w * V.any(axis=(1, 2), keepdims=True)


def plain(X, y, link, n_outputs, round_size=1):
    """V and the weights, by task; the rows that were added; and each round's increment."""
    V, w, added, increments = *np.zeros((2, 4, n_outputs, X.shape[1])), [], []
    for start in range(0, len(y), round_size):
        increment = np.zeros(V.shape)
        for t in range(start, start + round_size):
            lead, direction = lead_and_direction(w[TASKS[t]] @ X[t], y[t])
            if lead <= 0:
                increment[TASKS[t]] = np.outer(direction, X[t])
                added.append(t)
        V = V + increment
        w = link(V)
        increments.append(increment)
    return V, w, added, increments


@given(seeds, st.sampled_from([2, 3, 4, 7, 8]), st.sampled_from([2, 3]), st.sampled_from([1, 4]))
def test_the_matrix_updates_and_their_bounds(seed, p, n_classes, round_size):
    X, y, u = classification(seed, n_classes, n_rows=120)
    V, w, added, increments = plain(X, y, lambda V: schatten_link(V, p), len(u), round_size)
    model = MultiTaskPerceptron(p=p)
    model.partial_fit(X, y, range(n_classes), TASKS, rounds=np.arange(120) // round_size)
    assert_allclose(model.coef_, w.squeeze(), atol=1e-6)
    assert model.n_updates_ == len(added)

    U, losses = np.array([u] * 4), hinges(X @ u.T, y)
    gamma = (p - 1) * sum(schatten(it, p) ** 2 for it in increments)
    size = schatten(U, p / (p - 1))
    complexity = (p - 1) * min(len(u), 2) * (X**2).sum(axis=1).max() * size**2
    assert at_most(schatten(V, p) ** 2, gamma)
    assert at_most(len(added), losses[added].sum() + size * np.sqrt(gamma))
    assert at_most(len(added), phi(losses[added].sum(), complexity))
    stated = model.guarantee(X, y, TASKS, comparator=U)
    assert stated.bound == pytest.approx(phi(losses.sum(), complexity))
    assert at_most(len(added), model.guarantee(X, y, TASKS).bound)


@given(seeds, st.booleans())
def test_the_graph_updates_and_their_bounds(seed, complete):
    X, y, u = classification(seed, n_rows=120)
    rng = np.random.default_rng(seed)
    edges = [
        (j, k, 1 if complete else rng.exponential()) for j in range(4) for k in range(j + 1, 4)
    ]
    A = np.eye(4) + sum(c * np.outer(*[np.eye(4)[j] - np.eye(4)[k]] * 2) for j, k, c in edges)
    H = np.linalg.inv(A)
    V, w, added, _ = plain(X, y, lambda V: np.tensordot(H, V, axes=1), 1)
    model = MultiTaskPerceptron(graph="complete" if complete else edges).fit(X, y, TASKS)
    assert_allclose(model.coef_ / (5 if complete else 1), w[:, 0], atol=1e-9)

    U = u + 0.1 * rng.normal(size=(4, 5))
    growth = H.diagonal().max() * (X**2).sum(axis=1).max()
    losses, complexity = hinges((X * U[TASKS]).sum(1)[:, None], y), growth * np.trace(U.T @ A @ U)
    assert at_most((V * w).sum(), model.n_updates_ * growth)
    assert at_most(model.n_updates_, phi(losses[added].sum(), complexity))
    stated = model.guarantee(X, y, TASKS, comparator=U)
    assert stated.bound == pytest.approx(phi(losses.sum(), complexity))


@given(seeds, st.sampled_from([{"p": 2}, {"graph": []}]))
def test_p_2_and_no_edges_are_independent_perceptrons_to_the_bit(seed, options):
    X, y, _ = classification(seed, n_rows=120)
    model = MultiTaskPerceptron(fit_intercept=True, **options).fit(X, y, TASKS)
    for task in range(4):
        alone = PNormPerceptron().partial_fit(X[task::4], y[task::4], [0, 1])
        assert_array_equal(model.decision_function(X, task), alone.decision_function(X))
        assert_array_equal(model.online_predictions_[task::4], alone.online_predictions_)


def related_tasks(seed, signs, spread, n_rows):
    """Each task's model is a common one times its sign, plus `spread` times one of its own."""
    rng = np.random.default_rng(seed)
    U = np.outer(signs, rng.normal(size=30)) + spread * rng.normal(size=(len(signs), 30))
    X, tasks = normalize(rng.normal(size=(n_rows, 30))), np.arange(n_rows) % len(signs)
    return X, (X * U[tasks]).sum(axis=1) > 0, tasks, U


@given(seeds, st.sampled_from([[1, 1, 1], [1, -1, 1, -1], [0, 0]]))
def test_the_default_follows_the_leader_and_pays_a_mistake_a_change(seed, signs):
    X, y, tasks, U = related_tasks(seed, signs, 0.3, n_rows=120)
    model = MultiTaskPerceptron().fit(X, y, tasks)
    members = [MultiTaskPerceptron(**it).fit(X, y, tasks) for it in MEMBERS.values()]
    mistakes, leader, n_changes = np.zeros(3), 0, 0
    for t in range(120):
        assert model.online_predictions_[t] == members[leader].online_predictions_[t]
        mistakes += [it.online_losses_[t] for it in members]
        if mistakes[leader] > mistakes.min():
            leader, n_changes = mistakes.argmin(), n_changes + 1
    assert model.sharing_ == list(MEMBERS)[leader]
    assert_array_equal(model.coef_, members[leader].coef_)
    assert_array_equal(model.interaction_, members[leader].interaction_)
    assert_allclose(model.decision_function(X, tasks), (X * model.coef_[tasks]).sum(axis=1))
    assert model.cumulative_loss_ == mistakes.min() + n_changes <= 3 * mistakes.min() + 2
    least = min(it.guarantee(X, y, tasks, comparator=U).bound for it in members)
    assert model.guarantee(X, y, tasks, comparator=U).bound == pytest.approx(least + n_changes)
    assert at_most(model.cumulative_loss_, model.guarantee(X, y, tasks).bound)


@pytest.mark.parametrize(
    ("signs", "sharing"), [([1] * 10, "complete"), ([1, -1] * 5, "p=8"), ([0] * 10, "p=2")]
)
def test_the_default_finds_tasks_alike_opposed_or_unrelated(signs, sharing):
    X, y, tasks, _ = related_tasks(0, signs, 0.2, n_rows=2000)
    model = MultiTaskPerceptron().fit(X, y, tasks)
    best = min(MultiTaskPerceptron(**it).fit(X, y, tasks).mean_loss_ for it in MEMBERS.values())
    assert model.sharing_ == sharing
    assert model.mean_loss_ <= 1.1 * best


def test_the_defaults_guarantee_allows_for_rounds_that_the_complete_graph_loses_whole():
    X, y, tasks = np.ones((60, 1)), np.ones(60, int), np.arange(60)
    model = MultiTaskPerceptron().partial_fit(X, y, [0, 1], tasks, rounds=np.zeros(60))
    assert model.cumulative_loss_ == 60
    assert at_most(60, model.guarantee(X, y, tasks, comparator=np.ones((60, 1))).bound)


@pytest.mark.parametrize("graph", [None, "complete", [("task 5", "task 0")]])
def test_tasks_may_appear_late(graph):
    X, y, _ = classification(0, n_rows=120)
    tasks = np.array([f"task {t % (1 + t // 15)}" for t in range(120)])
    whole, model = (
        MultiTaskPerceptron(graph=graph).fit(X, y, tasks),
        MultiTaskPerceptron(graph=graph),
    )
    for t in range(120):
        model.partial_fit(X[t : t + 1], y[t : t + 1], [0, 1], tasks=tasks[t])
    assert_array_equal(model.decision_function(X, tasks), whole.decision_function(X, tasks))
    assert sorted(model.tasks_) == sorted(set(tasks))
    assert at_most(model.cumulative_loss_, model.guarantee(X, y, tasks).bound)


def test_an_unseen_task_borrows_from_the_complete_graph_and_else_warns():
    X, y, _ = classification(0, n_rows=120)
    assert MultiTaskPerceptron(graph="complete").fit(X, y, TASKS).score(X, y, tasks="new") > 0.8
    model = MultiTaskPerceptron(p=4).fit(X, y, TASKS)
    with pytest.warns(UserWarning, match="task 'new'"):
        assert not model.decision_function(X, "new").any()
    assert len(model.tasks_) == 4


def test_bad_tasks_and_rounds_are_named():
    X, y, _ = classification(0, n_rows=120)
    model = MultiTaskPerceptron().fit(X, y, TASKS)
    with pytest.raises(ValueError, match="pass tasks="):
        model.predict(X)
    with pytest.raises(ValueError, match=r"tasks is missing .* row 1"):
        model.partial_fit(X[:2], y[:2], tasks=["a", None])
    with pytest.raises(ValueError, match="row 4 is a second row of the task 0"):
        model.partial_fit(X, y, tasks=TASKS, rounds=np.arange(120) // 5)
    with pytest.raises(ValueError, match="5,001 tasks; the limit is 5,000"):
        model.partial_fit(np.ones((5001, 5)), np.ones(5001, int), tasks=np.arange(5001))
    assert model.tasks_.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("padding", [0, 1000])
def test_an_interrupted_call_loses_nothing(monkeypatch, padding):
    X, y, _ = classification(0, n_rows=120)
    X = sparse.csr_array(np.pad(X, ((0, 0), (padding, 0))))
    model = MultiTaskPerceptron(fit_intercept=True).fit(X, y, TASKS)
    before = model.decision_function(X, TASKS)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Schatten, "matrix", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X, 1 - y, tasks=TASKS)
    assert_array_equal(model.decision_function(X, TASKS), before)


def test_spam_inboxes_learn_from_each_other(shared):
    path = shared / "data/multitask/ecml2006_spam_b.svmlight.gz"
    X, y, tasks = load_svmlight_file(str(path), query_id=True)
    X, rates = normalize(X.sign()), []
    for order in (np.random.default_rng(seed).permutation(len(y)) for seed in range(5)):
        models = [MultiTaskPerceptron(**it) for it in (*MEMBERS.values(), {})]
        rates.append([it.fit(X[order], y[order], tasks[order]).mean_loss_ for it in models])
    graph, matrix, independent, default = np.mean(rates, axis=0)
    assert independent > 0.085
    assert matrix <= 0.07
    assert max(graph, default) <= 0.056
