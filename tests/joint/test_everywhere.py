"""Several labels or targets in `blend`, `classify` and `MarketClassifier`."""

import itertools

import numpy as np
import pandas as pd
import pytest
from commands import read, summary
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from parimutuel import InputError, JointMarket, MarketClassifier, blend
from parimutuel.blending.label_decisions import best_for_row_f1
from parimutuel.ensemble import classifier
from parimutuel.ensemble.defaults import default_members
from parimutuel.targets.metric import METRICS

pytestmark = pytest.mark.usefixtures("folder")

LABELS = ["bird", "cat", "dog"]
random = np.random.default_rng(0)
Y = np.array([[0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1]])[random.integers(0, 4, 80)]
BELIEFS = expit(2 * Y[:, None] - 1 + 1.5 * random.normal(size=(80, 2, 3)))
BELIEFS[:, 1, 0] = np.nan
TRUTH = pd.DataFrame(Y, columns=LABELS).rename_axis("id")
MODELS = {
    name: pd.DataFrame(BELIEFS[:, i], columns=LABELS)
    .rename_axis("id")
    .dropna(axis=1)
    .iloc[::-1, ::-1]
    for i, name in enumerate("ab")
}


def test_blend_is_the_joint_market_and_keeps_its_decision():
    result = blend(MODELS, TRUTH, target=LABELS, id="id", test=MODELS)
    market = JointMarket().fit(BELIEFS, Y)
    assert_allclose(result.predictions[LABELS][::-1], market.predict_proba(BELIEFS), atol=1e-4)
    told = result.summary
    assert told["market"]["log_loss"] < told["mean"]["log_loss"]
    assert told["models"]["a"]["auc"] == pytest.approx(metrics.roc_auc_score(Y, BELIEFS[:, 0]))

    blend(MODELS, TRUTH, target=LABELS, id="id", metric="accuracy").save("blend.json")
    chosen = blend(load="blend.json", test=MODELS).predictions[LABELS][::-1]
    assert_array_equal(chosen, market.predict(BELIEFS))


@pytest.mark.parametrize(("metric", "spell"), [("row_f1", " ".join), ("macro_f1", str)])
def test_a_column_of_lists(metric, spell):
    lists = [[it for it, has in zip(LABELS, row, strict=True) if has] for row in Y]
    truth = TRUTH[[]].assign(tags=list(map(spell, lists)))
    result = blend(MODELS, truth, target="tags", id="id", test=MODELS, metric=metric)
    assert list(result.predictions) == ["id", "tags"]
    chosen = [[label in it for label in LABELS] for it in result.predictions.tags[::-1]]
    assert metrics.f1_score(Y, chosen, average="samples") > 0.75
    assert result.summary["market"][metric] > 0.7


def test_the_metrics_are_scikit_learns():
    chosen = BELIEFS[:, 0] > 0.6
    expected = {
        name: metrics.f1_score(Y, chosen, average=it, zero_division=0)
        for name, it in {
            "micro_f1": "micro",
            "label_macro_f1": "macro",
            "row_f1": "samples",
        }.items()
    }
    expected["exact_match"] = metrics.accuracy_score(Y, chosen)
    assert {name: METRICS[name].measure(1.0 * chosen, Y) for name in expected} == pytest.approx(
        expected
    )
    with pytest.raises(InputError, match="micro_f1, macro_f1"):
        blend(MODELS, TRUTH, target=LABELS, id="id", metric="f1")


def test_the_set_for_per_row_f1_is_the_best_of_all():
    samples = random.random((20, 30, 4)) < random.random((20, 1, 4)) ** 2
    sets = np.array(list(itertools.product([0, 1], repeat=4)))

    def expected_f1(chosen, own):
        return np.mean(2 * (own @ chosen) / np.maximum(own.sum(axis=1) + chosen.sum(), 1))

    for chosen, own in zip(best_for_row_f1(samples) * 1, samples, strict=True):
        assert expected_f1(chosen, own) == pytest.approx(max(expected_f1(it, own) for it in sets))


X = Y + random.normal(0, 0.4, Y.shape)
OUTPUTS = pd.DataFrame({"size": np.array(["s", "m", "l"])[Y[:, 0] + Y[:, 1]], "dog": Y[:, 2]})


def test_the_classifier_with_outputs_of_several_classes():
    members = [("line", LogisticRegression()), ("tree", DecisionTreeClassifier(random_state=0))]
    model = MarketClassifier(members, cv=3).fit(X, OUTPUTS)
    assert [it.shape for it in model.predict_proba(X)] == [(80, 3), (80, 2)]
    assert (model.predict(X) == OUTPUTS.to_numpy()).mean() > 0.85
    assert model.market_.price(model.beliefs(X), {"size": "l", "dog": 1}).max() < 0.2
    assert model.fit(X, Y[:, 0]).predict(X).shape == (80,)


def test_classify_with_several_targets(monkeypatch):
    monkeypatch.setattr(classifier, "default_members", lambda *_: default_members(X, 2, 0)[:1])
    pd.DataFrame(X).add_prefix("x").join(OUTPUTS).to_csv("train.csv", index=False)
    command = "classify train.csv --target size --target dog --test train.csv --out o.csv"
    assert summary(f"{command} --metric exact_match")["market"]["exact_match"] > 0.55
    assert (read("o.csv") == OUTPUTS).to_numpy().mean() > 0.85
