"""`parimutuel classify` and `demo`."""

import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from commands import read, refusal, run, summary
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from parimutuel.ensemble.encoding import TableEncoder
from parimutuel.ensemble.forking import forked

pytestmark = pytest.mark.usefixtures("folder")

CLASSIFY = "classify train.csv --target label"


def animals(n_rows, seed):
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, n_rows)
    return pd.DataFrame(
        {
            "id": [f"{row:03}" for row in range(n_rows)],
            "size": np.where(random.random(n_rows) < 0.1, np.nan, random.normal(3 * y)),
            "colour": np.where(random.random(n_rows) < 0.2 + 0.6 * y, "red", "dark blue"),
            "label": np.take(["no", "yes"], y),
        }
    )


@pytest.fixture
def memoriser(monkeypatch):
    """One quick member, which gains from any leak."""
    members = [("neighbour", make_pipeline(TableEncoder(), KNeighborsClassifier(1)))]
    monkeypatch.setattr("parimutuel.ensemble.classifier.default_members", lambda *_: members)


def test_it_compares_the_market_with_its_members_and_predicts():
    animals(120, 0).to_csv("train.csv", index=False)
    test = animals(60, 1)
    test.drop(columns="label").iloc[:, ::-1].to_csv("test.csv", index=False)
    told = summary(f"{CLASSIFY} --id id --test test.csv --out o.csv")
    assert told["features"] == ["colour", "size"]
    assert told["market"]["log_loss"] < 0.4
    assert sum(it["wealth"] for it in told["models"].values()) == pytest.approx(1)
    written = read("o.csv")
    assert list(written) == ["id", "no", "yes"]
    assert list(written.id) == list(test.id)
    assert_allclose(written.no + written.yes, 1)
    assert ((written.yes > 0.5) == (test.label == "yes")).mean() > 0.85


@pytest.mark.usefixtures("memoriser")
def test_ids_never_become_features_and_rows_without_truth_are_counted():
    table = animals(60, 0).sort_values("label").assign(n=range(60), customer=lambda it: "c" + it.id)
    table.iloc[3, 3] = None
    table.to_csv("train.csv")
    told = summary(CLASSIFY)
    assert (told["features"], told["rows"]) == (["colour", "size"], 59)
    assert any("left out 1 row with no 'label', the first in line 5" in it for it in told["notes"])


@pytest.mark.usefixtures("memoriser")
@pytest.mark.parametrize("option", ["--group", "--time"])
def test_folds_do_not_leak(option):
    random = np.random.default_rng(0)
    visits = pd.DataFrame({"x": random.normal(size=80), "label": random.integers(0, 2, 80)})
    pd.concat([visits.assign(visit=visits.index)] * 4).to_csv("train.csv", index=False)
    assert summary(f"{CLASSIFY} --ignore visit")["market"]["accuracy"] > 0.95
    assert summary(f"{CLASSIFY} {option} visit")["market"]["accuracy"] < 0.7


@pytest.mark.usefixtures("memoriser")
@pytest.mark.parametrize("spellings", [["FALSE", "TRUE"], [0, 1], [0.0, 1.0]])
def test_the_test_files_categories_may_be_spelled_otherwise(spellings):
    pd.DataFrame({"flag": [False, True] * 20, "label": ["a", "b"] * 20}).to_parquet("train.parquet")
    pd.DataFrame({"flag": [*spellings, "maybe"]}).to_csv("test.csv", index=False)
    told = run("classify train.parquet --target label --test test.csv --out o.csv")
    assert_allclose(read("o.csv").b[:2], [0, 1], atol=0.05)
    assert "training never saw, on 1 row: 'maybe'" in told


@pytest.mark.usefixtures("memoriser")
def test_copies_and_rare_classes_are_pointed_out():
    table = animals(40, 0).drop(columns="id")
    pd.concat([table, table, table[:1].assign(label="odd")]).to_csv("train.csv", index=False)
    told = run(CLASSIFY)
    assert "these scores are too good" in told
    assert "fewer than five rows have the class 'odd'" in told


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (animals(60, 0).assign(label="yes"), "", "has only the class 'yes'"),
        (animals(60, 0).assign(label=np.arange(60) / 7), "", "too many to be classes"),
        (animals(60, 0)[["id", "label"]], "", "no column left to learn from"),
        (animals(60, 0), "--test train.csv", "--test and --out go together"),
        (animals(60, 0), "--test train.csv --out o.json", "end its name in .csv"),
        (animals(60, 0), "--group colour --time id", "not both"),
        (animals(60, 0), "--test train.csv --out train.csv", "it is also an input"),
    ],
)
def test_faults_are_named(table, options, message):
    table.to_csv("train.csv", index=False)
    assert message in refusal(f"{CLASSIFY} {options}")


def test_an_interrupt_is_not_swallowed_by_the_network(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("sklearn.neural_network._multilayer_perceptron.gen_batches", interrupt)
    animals(40, 0).to_csv("train.csv", index=False)
    with pytest.raises(SystemExit, match="130"):
        run(CLASSIFY)


@pytest.mark.usefixtures("memoriser")
def test_the_demo_prints_a_comparison():
    lines = run("demo").splitlines()
    assert "1,797 rows, 64 features, 10 classes" in lines[1]
    assert [line.split()[0] for line in lines if "±0." in line] == ["market", "mean", "neighbour"]


@pytest.mark.skipif(sys.platform != "linux", reason="only there are members fitted in forks")
@pytest.mark.usefixtures("memoriser")
def test_members_fitted_in_forks_give_the_same_predictions(monkeypatch):
    animals(1000, 0).to_csv("train.csv", index=False)
    spy = mock.Mock(wraps=forked)
    monkeypatch.setattr("parimutuel.ensemble.members.forked", spy)
    for n_cores in (1, 2):
        monkeypatch.setattr("joblib.cpu_count", mock.Mock(return_value=n_cores))
        run(f"{CLASSIFY} --id id --test train.csv --out {n_cores}.csv")
        assert spy.called == (n_cores > 1)
    assert read("1.csv").equals(read("2.csv"))


@pytest.mark.skipif(sys.platform != "linux", reason="only there are members fitted in forks")
def test_an_error_in_a_fork_is_raised_here():
    with pytest.raises(ZeroDivisionError), forked([lambda: 1, lambda: 1 / 0], 2) as results:
        list(results)
