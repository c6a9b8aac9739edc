"""From folders as competitors have them to submissions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import read, refusal, run, summary
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import f1_score, median_absolute_error

from parimutuel import InputError, blend

pytestmark = pytest.mark.usefixtures("folder")

random = np.random.default_rng(0)
y = random.normal(size=150)
X, NEW = y[:, None] + random.normal(size=(150, 2)), random.normal(size=(12, 2))
TRUTH = pd.DataFrame({"id": np.arange(150), "y": y})
SAMPLE = pd.DataFrame({"id": np.arange(211, 199, -1), "guess": 0})
FIT = "--truth train.csv --target y --loss square --like sample_submission.csv --out o.csv"


def tables(x, first=0):
    ids = first + np.arange(len(x))
    return {name: pd.DataFrame({"id": ids, "pred": x[:, i]}) for i, name in enumerate("ab")}


def save(pattern, parts):
    for name, part in parts.items():
        path = Path(pattern.format(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, part) if path.suffix == ".npy" else part.to_csv(path, index=False)


OOF, TEST = tables(X), tables(NEW, 200)
ARRAYS, TEST_ARRAYS = (dict(zip("ab", it.T, strict=True)) for it in (X, NEW[::-1]))


def flat():
    save("{}_oof_preds.csv", {k: it.assign(fold=1, y_true=y.astype("f4")) for k, it in OOF.items()})
    save("submission_{}.csv", TEST)
    save("{}.csv", {"importances": TRUTH[:3], "test": SAMPLE})
    return ". --test ."


def expanded():
    save(
        "oof/{}.csv",
        {k: pd.concat([it.assign(pred=it.pred + d) for d in (1, -1)]) for k, it in OOF.items()},
    )
    save("new/pred_{}.csv", TEST)
    return "oof/a.csv oof/b.csv --test new/pred_a.csv new/pred_b.csv"


def nested():
    save("models/{}/oof.npy", ARRAYS)
    save("models/{}/preds.npy", TEST_ARRAYS)
    return "models --test models"


def archives():
    np.savez("a.npz", oof=X[::-1, 0], oof_ids=np.arange(150)[::-1], test=NEW[::-1, 0], y=y)
    np.savez("b.npz", oof=X[:, 1], pred=NEW[::-1, 1])
    return "a.npz b.npz --test a.npz --test b.npz"


def matrices():
    save("{}.npy", {"oof": X, "test": NEW[::-1]})
    return "oof.npy --test test.npy"


def wide():
    OOF["a"].rename(columns={"pred": "oof_a"}).assign(oof_b=X[:, 1]).to_csv("oof.csv")
    TEST["b"].rename(columns={"pred": "b"}).assign(a=NEW[:, 0]).to_csv("test.csv")
    return "oof.csv --test test.csv"


def long():
    for name, parts in {"oof": OOF, "test": TEST}.items():
        pd.concat(it.assign(model=k) for k, it in parts.items()).to_csv(f"{name}.csv", index=False)
    return "oof.csv --test test.csv"


@pytest.fixture(scope="module")
def expected():
    return blend(OOF, TRUTH, target="y", id="id", loss="square", test=TEST).predictions.y[::-1]


@pytest.mark.parametrize("layout", [flat, expanded, nested, archives, matrices, wide, long])
def test_every_layout_gives_the_same_submission(layout, expected):
    save("{}.csv", {"train": TRUTH, "sample_submission": SAMPLE})
    told = summary(f"blend {layout()} {FIT}")
    assert not [note for note in told["notes"] if note.startswith("Warning")]
    assert all(it["held_out"] and it["test"] for it in told["files"].values())
    assert list(read("o.csv")) == ["id", "guess"]
    assert list(read("o.csv").id) == list(SAMPLE.id.astype(str))
    assert_allclose(read("o.csv").guess, expected)


def test_the_truth_may_be_inside_the_models_tables():
    save("oof/{}.csv", {name: it.assign(y=y) for name, it in OOF.items()})
    for truth in ("", "--truth oof/a.csv"):
        assert list(summary(f"blend oof {truth} --target y --loss square")["models"]) == ["a", "b"]


def test_rows_without_ids_must_line_up():
    options = {"target": "y", "loss": "square"}
    with pytest.raises(InputError, match="has 149 and truth has 150"):
        blend({"a": X[1:, 0]}, TRUTH, **options)
    OOF["a"][["pred"]][::-1].to_csv("a.csv")
    with pytest.raises(InputError, match="reordered"):
        blend("a.csv", TRUTH[["y"]], **options)
    in_order = blend(OOF, TRUTH, **options).summary["models"]["a"]["rmse"]
    assert blend("a.csv", TRUTH, **options).summary["models"]["a"]["rmse"] == pytest.approx(
        in_order
    )
    np.save("a.npy", X.astype(object))
    with pytest.raises(InputError, match="not safe"):
        blend("a.npy", TRUTH, **options)
    gappy = TRUTH[["y"]].mask(TRUTH.id == 3), pd.DataFrame({"p": y}).mask(TRUTH.id == 7)
    assert blend({"a": gappy[1]}, gappy[0], **options).summary["models"]["a"]["rmse"] == 0


def test_a_useless_model_needs_no_test_table_and_an_infinity_costs_its_row(expected):
    models = OOF | {"junk": OOF["a"].assign(pred=random.normal(0, 99, 150))}
    tests = TEST | {"a": TEST["a"].assign(pred=np.r_[np.inf, NEW[1:, 0]])}
    result = blend(models, TRUTH, target="y", loss="square", test=tests)
    assert_allclose(result.predictions.y[1:], expected[::-1][1:])
    assert abs(result.predictions.y[0]) < 3
    assert any("1 infinite value" in note for note in result.summary["notes"])
    told = blend(
        {"a": np.r_[1e15, X[1:, 0]], "b": X[:, 1]}, pd.Series(y), target="y", loss="square"
    ).summary
    assert told["blend"]["rmse"] < 0.7
    assert told["models"]["a"]["abstentions"] == 1


def test_several_targets_each_have_a_blend(expected):
    def both(parts, name):
        return {
            k: it.assign(y=it[name], z=100 - 5 * it[name])[["id", "z", "y"]]
            for k, it in parts.items()
        }

    truth, tests = TRUTH.assign(z=100 - 5 * y), both(TEST, "pred")
    result = blend(both(OOF, "pred"), truth, target=["y", "z"], metric="rmse", test=tests)
    assert_allclose(result.predictions[["y", "z"]], np.c_[expected, 100 - 5 * expected][::-1])
    result.save("blend.json")
    assert blend(load="blend.json", test=tests).predictions.equals(result.predictions)


def test_a_threshold_is_chosen_inside_the_folds_and_saved():
    labels, logits = np.where(y > 1, "yes", "no"), tables(X - 3)
    result = blend(logits, TRUTH.assign(y=labels), target="y", metric="f1", test=logits)
    told = result.summary
    assert told["files"]["a"]["read_as"] == "logits"
    assert told["market"]["f1"] > 0.5 > f1_score(y > 1, X[:, 0] > 3)
    assert min(told[it]["f1"] for it in ("hill_climbing", "stacking", "mean")) > 0.4
    chances = blend(logits, TRUTH.assign(y=labels), target="y", metric="auc", test=logits)
    assert list(chances.predictions) == ["id", "y"]
    assert_array_equal(
        result.predictions.y == "yes", chances.predictions.y > told["decision"]["threshold"]
    )
    result.save("blend.json")
    assert blend(load="blend.json", test=logits).predictions.equals(result.predictions)
    with pytest.warns(UserWarning, match="are unlike"):
        blend(load="blend.json", test=logits | {"a": tables(3 - X)["a"]}).save("o.csv")


def test_grades_come_as_numbers_labels_or_probabilities():
    words, grade = np.array(["low", "mid", "High"]), np.digitize(y, [-0.5, 0.5])
    logits = -((X[:, :1] + 1 - [2, 0, 1]) ** 2)  # In the sorted order of the words.
    models = {
        "p": pd.DataFrame(softmax(logits, axis=1)).add_prefix("pred_"),
        "x": 1 + X[:, 1],
        "said": words[np.digitize(X[:, 1], [-1, 1])],
    }
    options = {"truth": words[grade], "test": models, "metric": "qwk"}
    with pytest.raises(InputError, match="grades="):
        blend(models, **options)
    result = blend(models, **options, grades=words)
    assert min(it["qwk"] for it in result.summary["models"].values()) > 0.4
    assert (result.predictions.target == words[grade]).mean() > 0.55
    del models["x"]
    sample = pd.DataFrame({"row": np.arange(150), "best": "low mid"})
    top = blend(models, **options | {"metric": "map@2"}, like=sample).predictions
    assert list(top) == ["row", "best"]
    assert (
        np.mean([label in it.split() for label, it in zip(words[grade], top.best, strict=True)])
        > 0.8
    )
    with pytest.raises(InputError, match="not one for each"):
        blend(models, **options | {"metric": "log"}, like=sample)


def test_a_users_own_metric_of_numbers():
    told = blend(OOF, TRUTH, target="y", metric=median_absolute_error).summary
    assert told["models"]["a"]["median_absolute_error"] == median_absolute_error(y, X[:, 0])
    assert told["blend"]["median_absolute_error"] < told["models"]["a"]["median_absolute_error"]


def test_regress_predicts_a_number_from_a_table():
    table = TRUTH.assign(x=X[:, 0], town=np.where(X[:, 1] > 0, "Ulm", "Bonn"))[:80]
    table = table.assign(y=np.exp(table.x.clip(-2, 2) / 2 + 3 * (table.town == "Ulm")))
    sample = table[["id"]][:12][::-1].assign(price=0)
    save("{}.csv", {"t": table, "new": table.drop(columns="y")[:12], "sample": sample})
    command = "regress t.csv --target y --id id --test new.csv --out o.csv --like sample.csv"
    assert "auc is no metric of this kind of target" in refusal(f"{command} --metric auc")
    assert "RMSLE" in run(f"{command} --metric rmsle")
    assert_allclose(read("o.csv").price, table.y[:12][::-1], rtol=0.3)
