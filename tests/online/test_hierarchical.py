"""Taxonomies, the H-loss, its decoder and the hierarchical learners."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from online_streams import at_most, seeds
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, normalize, scale
from sklearn.tree import DecisionTreeClassifier

from parimutuel import HierarchicalClassifier, OnlineRidge, PNormPerceptron, h_loss, h_loss_scorer
from parimutuel.online.h_loss import bayes_labels, h_losses, worst_h_losses
from parimutuel.online.taxonomy import Taxonomy

PATHS = ["art/film", "art/music/jazz", "sport"]


def forest(rng, n_nodes=7):
    """Parents by position, -1 at the top, and the same as edges."""
    parents = [int(rng.integers(-1, node)) for node in range(n_nodes)]
    return parents, [(None if it < 0 else it, node) for node, it in enumerate(parents)]


def close_down(on, parents):
    on = on.copy()
    for node, parent in enumerate(parents):
        on[:, node] &= on[:, parent] | (parent < 0)
    return on


def plain_h_loss(truth, predicted, parents, costs):
    def right_above(node):
        parent = parents[node]
        return parent < 0 or (truth[parent] == predicted[parent] and right_above(parent))

    return sum(c for i, c in enumerate(costs) if truth[i] != predicted[i] and right_above(i))


def stream(seed, n_features=4):
    rng = np.random.default_rng(seed)
    parents, edges = forest(rng)
    X = normalize(rng.normal(0.5, size=(60, n_features)))
    scores = X @ rng.normal(size=(n_features, 7)) + rng.normal(0.3, 0.2, size=(60, 7))
    return X, close_down(scores > 0, parents), parents, edges


def topics():
    labels = [{"art/film"}, {"art/music/jazz", "sport"}, {"art/music"}, set()]
    return np.tile(np.eye(4), (6, 1)), labels * 6


@given(seeds)
def test_the_loss_is_the_definitions_and_at_most_1(seed):
    rng = np.random.default_rng(seed)
    parents, edges = forest(rng)
    truth, predicted = (close_down(rng.random((20, 7)) < 0.7, parents) for _ in range(2))
    costs = []
    for parent in parents:
        costs.append((1 if parent < 0 else costs[parent]) / parents.count(parent))
    losses = [plain_h_loss(*pair, parents, costs) for pair in zip(truth, predicted, strict=True)]
    weight = rng.random(20)
    ours = h_loss(truth, predicted, taxonomy=edges, sample_weight=weight)
    assert ours == pytest.approx(np.average(losses, weights=weight))
    assert at_most(max(losses), 1)


@given(seeds, st.sampled_from(["balanced", "unit", "random"]))
def test_the_decoder_against_brute_force(seed, kind):
    rng = np.random.default_rng(seed)
    parents, edges = forest(rng, rng.integers(1, 7))
    tree, n = Taxonomy(edges), len(parents)
    costs = tree.costs(dict(enumerate(rng.exponential(size=n))) if kind == "random" else kind)
    p, guess = rng.beta(2, 1, size=(2, n))
    draws = np.array(list(product([False, True], repeat=n)))
    chances, labels = np.where(draws, p, 1 - p).prod(axis=1), close_down(draws, parents)

    def risk(label):
        return chances @ h_losses(tree, costs, labels, np.broadcast_to(label, labels.shape))

    losses = h_losses(tree, costs, np.broadcast_to(labels[-2], labels.shape), labels)
    assert worst_h_losses(tree, costs, labels[[-2]]) == pytest.approx(losses.max())
    least = min(map(risk, np.unique(labels, axis=0)))
    best, guessed = bayes_labels(tree, costs, np.array([p, guess]))
    assert risk(best) == pytest.approx(least)
    assert (best <= close_down(p[None] > 0.5, parents)).all()
    if kind == "balanced":
        assert at_most(risk(guessed), least + 2 * costs @ np.abs(p - guess))


def test_the_decoder_leaves_off_a_likely_node_with_doubtful_children():
    rows = [{"a/x", "a/y"}, {"a/x"}, {"a/y"}, {"a"}] * 3 + [set()] * 8
    model = HierarchicalClassifier(alpha=1e-6).fit(np.ones((20, 1)), rows)
    assert model.predict([[1]])[0] >= {"a"}
    assert model.set_params(decoder="bayes").predict([[1]])[0] == set()


@given(seeds, st.sampled_from(["rls", "perceptron"]), st.sampled_from([4, 70]), st.booleans())
def test_each_node_is_a_binary_learner_on_its_parents_rows(seed, estimator, n_features, intercept):
    X, truth, parents, edges = stream(seed, n_features)
    model = HierarchicalClassifier(
        edges, estimator=estimator, costs="unit", fit_intercept=intercept, adapt=False
    )
    model.fit(X[:3], truth[:3]).partial_fit(X[3:], truth[3:])
    online, final, bound = np.zeros_like(truth), np.zeros_like(truth), 0
    for node, parent in enumerate(parents):
        seen = truth[:, parent] | (parent < 0)
        if seen.any():
            rows, signs = X[seen], 2 * truth[seen, node] - 1
            if estimator == "rls":
                alone = OnlineRidge(algorithm="vaw", fit_intercept=intercept).fit(rows, signs)
                bound += alone.guarantee().bound
            else:
                alone = PNormPerceptron(fit_intercept=intercept).partial_fit(rows, signs, [-1, 1])
                bound += alone.guarantee(rows, signs).bound
            online[seen, node], final[:, node] = alone.online_predictions_ > 0, alone.predict(X) > 0
    assert_array_equal(model.predict(X), close_down(final, parents))
    loss = 60 * h_loss(truth, close_down(online, parents), taxonomy=edges, costs="unit")
    assert model.guarantee(X, truth)[:2] == pytest.approx((loss, bound))
    assert at_most(loss, bound)


def test_a_scikit_learn_model_at_the_nodes_gives_chained_probabilities():
    X, truth, parents, edges = stream(5)
    model = HierarchicalClassifier(edges, estimator=LogisticRegression()).fit(X, truth)
    expected = np.ones((60, 8))
    for node, parent in enumerate(parents):
        seen = truth[:, parent] | (parent < 0)
        y = truth[seen, node]
        p = y.any()
        if len(set(y)) == 2:
            p = LogisticRegression().fit(X[seen], y).predict_proba(X)[:, 1]
        expected[:, node] = p * expected[:, parent]
    assert_allclose(model.predict_proba(X), expected[:, :7], atol=1e-12)
    assert not hasattr(model, "partial_fit")
    assert np.isnan(model.mean_loss_)
    with pytest.raises(ValueError, match="have a guarantee"):
        model.guarantee(X, truth)


def test_text_and_gaps_reach_a_scikit_learn_model_as_they_are():
    y = ["art/film", "art/music/jazz", "sport"] * 4
    gappy = pd.DataFrame({"length": [90, np.nan, 45] * 4})
    for X, estimator in [
        (
            ["new film", "new record", "cup final"] * 4,
            make_pipeline(CountVectorizer(), BernoulliNB()),
        ),
        (gappy, DecisionTreeClassifier(random_state=0)),
    ]:
        assert HierarchicalClassifier(estimator=estimator).fit(X, y).predict(X).tolist() == y


def test_a_scikit_learn_model_learns_in_parts():
    X, y = topics()
    model = HierarchicalClassifier(PATHS, estimator=BernoulliNB())
    model.partial_fit(X[:12], y[:12]).partial_fit(X[12:], y[12:])
    assert model.score(X, y) == 1
    assert model.cumulative_loss_ == pytest.approx(12 * h_loss(y, [set()] * 24, taxonomy=PATHS))


def test_every_form_of_taxonomy_and_label_gives_the_same_model():
    X, y = topics()
    expected = HierarchicalClassifier(PATHS).fit(X, y)
    assert expected.predict(X)[1] == {"art", "art/music", "art/music/jazz", "sport"}
    nodes, music = expected.classes_, ("art", "art/music", "art/music/jazz")
    edges = [("root", "art"), (None, "sport"), ("art", "art/film"), music[:2], music[1:]]
    matrix = np.array([[node in row for node in nodes] for row in y])
    for taxonomy, labels in [
        (None, y),
        (edges, [sorted(row) for row in y]),
        (pd.DataFrame(edges), pd.Series(y)),
        ([music, ("art", "art/film"), ("sport",)], np.array([[*row, "", ""][:2] for row in y])),
        (PATHS, matrix),
        (PATHS, sparse.csr_array(matrix)),
        (PATHS, pd.DataFrame(matrix, columns=nodes).iloc[:, ::-1]),
    ]:
        model = HierarchicalClassifier(taxonomy).fit(X, labels)
        assert_allclose(model.predict_proba(X), expected.predict_proba(X))
        assert model.score(X, labels) == 1


def test_a_table_of_levels_is_its_own_taxonomy():
    y = pd.DataFrame({"kingdom": ["animal", "animal", "plant"], "kind": ["cat", "dog", None]})
    model = HierarchicalClassifier().fit(np.eye(3), y)
    assert model.predict(np.eye(3)).tolist() == [{"animal", "cat"}, {"animal", "dog"}, {"plant"}]
    assert model.score(np.eye(3), ["cat", "dog", "plant"]) == 1


@pytest.mark.parametrize("decoder", ["top-down", "bayes"])
def test_one_node_a_row_is_predicted_as_one_node_which_may_be_inner(decoder):
    X, y = topics()[0], ["art/film", "art/music/jazz", "art/music", "sport"] * 6
    model = HierarchicalClassifier(decoder=decoder).fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.predict(np.zeros((1, 4)))[0] in y


@pytest.mark.parametrize(
    ("taxonomy", "label", "cause"),
    [
        ([("b", "c"), ("c", "b"), ("c", "a")], "a", "cycle through '[bc]'"),
        ([("a", "a")], "a", "cycle through 'a'"),
        ([("a", "c"), ("b", "c")], "a", "node 'c' has two parents: 'a', 'b'"),
        ([("root", "c"), ("b", "c")], "b", "node 'c' has two parents: 'root', 'b'"),
        ([("a", "b")], {"a", "z"}, "row 0 has the node 'z'"),
        ([("a", "b")], "z", "row 0 has the node 'z'"),
        ({"a": ["b"]}, "a", "not as a dict"),
        (range(100_001), 0, "100,001 nodes; the limit"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_fault_in_the_taxonomy_or_a_label_names_the_node(taxonomy, label, cause):
    with pytest.raises(ValueError, match=cause):
        HierarchicalClassifier(taxonomy).fit([[1.0]], [label])


def test_a_missing_label_is_not_taken_for_the_empty_one():
    with pytest.raises(ValueError, match="row 1 is missing"):
        HierarchicalClassifier().fit(np.eye(3), [{"a"}, None, set()])


def test_factors_that_are_too_large_together_are_refused():
    X, deep = sparse.csr_array((10_000, 10_000)), "/".join("abcdefghijk")
    with pytest.raises(ValueError, match="1,100,000,000 numbers in the factors"):
        HierarchicalClassifier().fit(X, [deep] * 10_000)


def test_costs_must_cover_the_nodes():
    with pytest.raises(ValueError, match="cost of the node 'b'"):
        h_loss(["a"], ["b"], taxonomy=["a", "b"], costs={"a": 1})


def rare_topics(seed, n_rows, n_features):
    """Standardised features, and three topics that a sixth of the rows have."""
    rng = np.random.default_rng(seed)
    X = scale(rng.normal(size=(n_rows, n_features)))
    return X, scale(X @ rng.normal(size=(n_features, 3))) > 1


@pytest.mark.parametrize(("n_features", "share"), [(1, 0.6), (10, 0.7), (150, 1.05)])
def test_standardised_features_need_no_options(n_features, share):
    X, y = rare_topics(0, 600, n_features)
    nothing, losses = h_loss(y[300:], 0 * y[300:], taxonomy=range(3)), []
    for adapt in (True, False):
        model = HierarchicalClassifier(adapt=adapt).fit(X[:300], y[:300])
        losses.append(-h_loss_scorer(model, X[300:], y[300:]) / nothing)
    assert losses[0] < share
    assert losses[1] > 2


@given(seeds, st.sampled_from(["rls", "perceptron"]), st.sampled_from([1, 7, 20, 21]))
def test_adapting_ends_in_the_model_with_those_settings_however_the_stream_is_cut(
    seed, estimator, step
):
    X, y = rare_topics(seed, 30, 8)
    whole, model = (HierarchicalClassifier(estimator=estimator) for _ in range(2))
    for start in range(0, 30, step):
        rows = X[start : start + step]
        model.partial_fit(sparse.csr_array(rows) if seed % 2 else rows, y[start : start + step])
    assert model.fit_intercept_
    assert model.alpha_ == pytest.approx(np.square(X[:20]).sum() / 20)
    told = HierarchicalClassifier(estimator=estimator, alpha=model.alpha_, fit_intercept=True)
    assert_array_equal(model.predict(X), told.fit(X, y).predict(X))
    assert model.cumulative_loss_ == pytest.approx(whole.fit(X, y).cumulative_loss_)
    ours, theirs = model.guarantee(X, y), told.guarantee(X, y)
    assert ours.bound == pytest.approx(theirs.bound + max(ours.loss - theirs.loss, 0))
    assert at_most(ours.loss, ours.bound)


def test_only_centred_features_are_adapted_to_and_sorting_does_not_hide_them():
    X, y = rare_topics(0, 200, 2)
    order = X[:, 0].argsort()
    assert HierarchicalClassifier().fit(X[order], y[order]).fit_intercept_
    for uncentred in (X + 2, np.eye(200)):
        model = HierarchicalClassifier().fit(uncentred, y)
        assert (model.alpha_, model.fit_intercept_) == (1, False)
    assert HierarchicalClassifier(fit_intercept=True).fit(X, y).alpha_ == 1


def test_a_wild_cell_in_the_opening_rows_does_not_set_the_penalty():
    X, y = rare_topics(0, 200, 8)
    usual = HierarchicalClassifier().fit(X, y).alpha_
    X[3, 0] = -999_999
    assert usual < HierarchicalClassifier().fit(X, y).alpha_ < 2 * usual


def test_the_scorers_work_in_a_search_over_a_pipeline():
    X, truth, _, edges = stream(1)
    y = [set(np.flatnonzero(row).tolist()) for row in truth]
    model = make_pipeline(Normalizer(), HierarchicalClassifier(edges))
    made = make_scorer(h_loss, taxonomy=edges, greater_is_better=False)
    scores = cross_val_score(model, X, y, scoring=made, cv=3, error_score="raise")
    grid = {"hierarchicalclassifier__alpha": [1.0]}
    search = GridSearchCV(model, grid, scoring=h_loss_scorer, cv=3).fit(X, y)
    assert search.best_score_ == pytest.approx(scores.mean())
    assert h_loss_scorer(search, X, y) == -h_loss(y, search.predict(X), taxonomy=edges) < 0


def test_enron(shared):
    edges = pd.read_csv(shared / "data/hierarchy/enron_taxonomy.csv", dtype=str)
    table = pd.read_csv(shared / "data/hierarchy/enron.csv.gz")
    test, y = table.pop("split") == "test", table.pop("labels").str.split("|")
    X = normalize(np.column_stack([normalize(table), np.ones(len(y))]))
    model = HierarchicalClassifier(edges).fit(X[~test], y[~test])
    assert -h_loss_scorer(model, X[test], y[test]) <= 0.183
