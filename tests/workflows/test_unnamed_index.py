"""Ids that are held in pandas' unnamed index, and indexes that hold no ids."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import read, run
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import InputError, blend

pytestmark = pytest.mark.usefixtures("folder")

random = np.random.default_rng(0)
N = 60
y = random.normal(50, 10, N)
X = y[:, None] + random.normal(size=(N, 2))
SHUFFLED, OTHERWISE = random.permutation(N), random.permutation(N)
ROWS = np.arange(N)
IDS = {"numbers": 1000 + ROWS, "words": np.array([f"row_{n}" for n in ROWS])}
OPTIONS = {"target": "y", "metric": "rmse"}
ARRAYS = {"a": X[:, 0], "b": X[:, 1]}
RMSE = np.sqrt(np.mean((X[:, 0] - y) ** 2))


def indexed(ids, rows=ROWS, **columns):
    is_range = rows is ROWS and ids is IDS["numbers"]  # Which Parquet stores in another way.
    index = pd.RangeIndex(1000, 1000 + N) if is_range else ids
    frame = pd.DataFrame(columns, index=index)
    return frame if is_range else frame.iloc[rows]


def named(ids, rows=ROWS, **columns):
    return pd.DataFrame({"id": ids, **columns}).iloc[rows].reset_index(drop=True)


@pytest.fixture(params=["frame", "csv", "parquet"])
def give(request):
    def give(frame):
        if request.param == "frame":
            return frame
        path = f"table{len(list(Path().iterdir()))}.{request.param}"
        getattr(frame, f"to_{request.param}")(path)
        return path

    return give


@pytest.fixture(scope="module")
def expected():
    return blend(ARRAYS, y, metric="rmse", test=ARRAYS).predictions.target.to_numpy()


def rmse_of(model, truth, **options):
    return blend({"a": model}, truth, **OPTIONS, **options).summary["models"]["a"]["rmse"]


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
@pytest.mark.parametrize(
    ("model", "truth"), [(indexed, named), (named, indexed), (indexed, indexed)]
)
def test_held_out_rows_match_by_the_index(give, ids, model, truth):
    for own_rows, true_rows in [(ROWS, SHUFFLED), (SHUFFLED, ROWS), (SHUFFLED, OTHERWISE)]:
        models = {"a": give(model(ids, own_rows, p=X[:, 0]))}
        told = blend(models, give(truth(ids, true_rows, y=y)), id="id", **OPTIONS).summary
        assert told["models"]["a"]["rmse"] == pytest.approx(RMSE)
        assert told["files"]["a"]["matched_by"] == "id"
        assert any("unnamed index" in note for note in told["notes"])


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
@pytest.mark.parametrize(
    ("model", "sample"), [(indexed, named), (named, indexed), (indexed, indexed)]
)
def test_test_rows_match_the_sample_by_the_index(give, ids, model, sample, expected):
    tests = {"a": give(model(ids, p=X[:, 0])), "b": give(model(ids, OTHERWISE, p=X[:, 1]))}
    like = give(sample(ids, SHUFFLED, y=0))
    out = blend(ARRAYS, named(ids, y=y), test=tests, like=like, **OPTIONS).predictions
    assert_array_equal(out.iloc[:, 0].astype(str), ids[SHUFFLED].astype(str))
    assert_allclose(out.y, expected[SHUFFLED])


def test_a_submission_keeps_the_samples_unnamed_index(expected):
    ids = IDS["numbers"]
    named(ids, y=y).to_csv("train.csv", index=False)
    indexed(ids, SHUFFLED, y=0).to_csv("sample.csv")
    for name, values in ARRAYS.items():
        np.save(f"oof_{name}.npy", values)
        indexed(ids, p=values).to_csv(f"test_{name}.csv")
    printed = run(
        "blend oof_*.npy --truth train.csv --target y --metric rmse --test test_*.csv "
        "--like sample.csv --out o.csv"
    )
    assert "which has no name" not in printed
    out = pd.read_csv("o.csv", index_col=0)
    assert out.index.name is None
    assert_array_equal(out.index, ids[SHUFFLED])
    assert_allclose(out.y, expected[SHUFFLED], rtol=1e-5)


@pytest.mark.parametrize(
    ("first", "second", "column"),
    [(indexed, indexed, "index"), (named, indexed, "id"), (indexed, named, "id")],
)
def test_test_tables_match_one_another_with_no_sample(give, first, second, column, expected):
    ids = IDS["numbers"]
    truth = named(ids, y=y)
    tests = {"a": give(first(ids, SHUFFLED, p=X[:, 0])), "b": give(second(ids, p=X[:, 1]))}
    out = blend(ARRAYS, truth, test=tests, **OPTIONS).predictions
    assert_array_equal(out[column].astype(int), ids[SHUFFLED])
    assert_allclose(out.y, expected[SHUFFLED])
    for other in (X[:, 1], give(indexed(ids + 1, p=X[:, 1]))):
        with pytest.raises(InputError, match=r"cannot (all )?be matched"):
            blend(ARRAYS, truth, test=tests | {"b": other}, **OPTIONS)


def test_an_index_may_lack_rows_repeat_them_or_serve_several_models(give):
    ids = IDS["numbers"]
    truth = named(ids, SHUFFLED, y=y)
    some = give(indexed(ids, ROWS[10:], p=X[:, 0]))
    assert rmse_of(some, truth) == pytest.approx(np.sqrt(np.mean((X[10:, 0] - y[10:]) ** 2)))
    gappy = indexed(ids, p=np.where(ROWS < 10, np.nan, X[:, 0]))
    assert rmse_of(give(gappy), truth) == pytest.approx(rmse_of(some, truth))
    repeats = pd.concat([indexed(ids, p=X[:, 0] + shift) for shift in (1, -1)])
    assert rmse_of(give(repeats), truth) == pytest.approx(RMSE)
    folds = pd.concat({k: indexed(ids, ROWS[k::3], p=X[:, 0]) for k in range(3)})
    assert rmse_of(folds, truth) == pytest.approx(RMSE)
    was_reset = indexed(ids, OTHERWISE, p=X[:, 0]).reset_index()
    assert rmse_of(give(was_reset), truth) == pytest.approx(RMSE)
    told = blend(give(indexed(ids, **ARRAYS)), truth, **OPTIONS).summary
    assert told["models"]["a"]["rmse"] == pytest.approx(RMSE)


@pytest.mark.parametrize(
    ("index", "ids"),
    [
        (ROWS, ROWS + 1),
        (ROWS, IDS["words"]),
        (ROWS, 1000 + SHUFFLED),
        (ROWS + 1000, ROWS + 1001),  # As after the test rows were cut from the end of a table.
        (ROWS * 2, IDS["words"]),
        (SHUFFLED, SHUFFLED + 1),
    ],
)
def test_an_index_that_holds_no_ids_leaves_the_rows_in_place(give, index, ids):
    assert rmse_of(give(indexed(index, p=X[:, 0])), named(ids, y=y)) == pytest.approx(RMSE)


def test_tables_cut_from_one_frame_match_by_its_row_numbers(give):
    truth = named(ROWS + 1, y=y).iloc[SHUFFLED]
    assert rmse_of(give(indexed(ROWS, OTHERWISE, p=X[:, 0])), give(truth)) == pytest.approx(RMSE)
    assert rmse_of(X[SHUFFLED, 0], give(truth)) == pytest.approx(RMSE)


@pytest.mark.parametrize(
    ("index", "ids", "doubt"),
    [
        (ROWS, SHUFFLED, "only count the rows"),
        (OTHERWISE, SHUFFLED, "old row numbers"),
        (ROWS[5:], ROWS + 1, "old row numbers"),
        (SHUFFLED, ROWS + 1, "cannot all be matched"),
        (ROWS + 1000, SHUFFLED + 1001, "cannot all be matched"),
        (ROWS + 1000, [f"0{1000 + n}" for n in SHUFFLED], "cannot all be matched"),
        (ROWS % 20, ROWS, "cannot all be matched"),
        (SHUFFLED, IDS["words"], "reordered"),
    ],
)
def test_an_index_that_can_be_read_in_two_ways_is_refused(give, index, ids, doubt):
    model = pd.DataFrame({"p": X[: len(index), 0]}, index=index)
    with pytest.raises(InputError, match=doubt):
        rmse_of(give(model), named(ids, y=y))


@pytest.mark.parametrize(
    ("test", "sample"), [(indexed, named), (named, indexed), (indexed, indexed)]
)
def test_regress_follows_the_sample_by_the_index(test, sample):
    ids = IDS["numbers"]
    named(ROWS, x=y, y=y).to_csv("train.csv", index=False)
    test(ids, x=y).to_csv("test.csv", index=test is indexed)
    sample(ids, SHUFFLED, y=0).to_csv("sample.csv", index=sample is indexed)
    run("regress train.csv --target y --test test.csv --like sample.csv --out o.csv")
    out = pd.read_csv("o.csv")
    assert_array_equal(out.iloc[:, 0], ids[SHUFFLED])
    assert_allclose(out.y, y[SHUFFLED], atol=3)


def test_classify_follows_the_sample_by_the_index():
    ids = IDS["words"]
    labels = np.where(y > 50, "high", "low")
    named(ROWS, x=y, y=labels).to_csv("train.csv", index=False)
    indexed(ids, x=y).to_parquet("test.parquet")
    named(ids, SHUFFLED, y="low").to_csv("sample.csv", index=False)
    run("classify train.csv --target y --id id --test test.parquet --like sample.csv --out o.csv")
    assert np.mean(read("o.csv").y == labels[SHUFFLED]) > 0.9


def test_models_whose_ids_differ_in_order_are_not_both_matched_by_position():
    y = np.random.default_rng(0).normal(size=50)
    model = pd.DataFrame({"id": [f"row{n}" for n in range(50)], "guess": y})
    backwards = model[::-1].reset_index(drop=True)
    with pytest.raises(ValueError, match="its ids are in another order than in"):
        blend({"a": model, "b": backwards}, y, metric="rmse", id="id")


def test_an_index_of_any_name_that_the_truth_shares_holds_the_ids():
    patients = pd.Index(1000 + ROWS, name="patient")
    models = pd.DataFrame(X, patients, ["a", "b"]).iloc[SHUFFLED]
    result = blend(models, pd.DataFrame({"y": y}, patients), target="y", metric="rmse", test=models)
    assert list(result.summary["models"]) == ["a", "b"]
    assert result.predictions.patient.tolist() == models.index.tolist()
    assert_allclose(result.predictions.y, y[SHUFFLED], atol=3)
