"""A lone column of probabilities that has no name, as an array or a series gives."""

import numpy as np
import pandas as pd
import pytest
from commands import read, refusal, run, summary
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from parimutuel import InputError, blend

pytestmark = pytest.mark.usefixtures("folder")

random = np.random.default_rng(0)
p = random.random(200)
y = (random.random(200) < p).astype(int)
TRUTH = pd.DataFrame({"id": np.arange(200), "y": y})
MODELS = {"a": p, "b": p**1.2}
NAMED = {name: pd.DataFrame({"proba_1": values}) for name, values in MODELS.items()}
FIT = "--truth train.csv --target y --metric auc"


@pytest.fixture(scope="module")
def expected():
    return blend(NAMED, TRUTH, target="y", metric="auc", test=NAMED).predictions.y


def as_array(name, values):
    np.save(f"{name}.npy", values)
    return f"{name}.npy"


def as_series(name, values):
    pd.Series(values).to_csv(f"{name}.csv", index=False)
    return f"{name}.csv"


def as_frame_with_index(name, values):
    pd.DataFrame(values).to_csv(f"{name}.csv")
    return f"{name}.csv"


@pytest.mark.parametrize("save", [as_array, as_series, as_frame_with_index])
def test_it_is_the_probability_of_one(save, expected):
    TRUTH.to_csv("train.csv", index=False)
    held_out = " ".join(save(f"oof_{name}", values) for name, values in MODELS.items())
    tests = " ".join(f"--test {save(f'test_{name}', values)}" for name, values in MODELS.items())
    told = summary(f"blend {held_out} {FIT} {tests} --out o.csv --save blend.json")
    assert told["models"]["a"]["auc"] == pytest.approx(roc_auc_score(y, p))
    assert any("for the probability of '1'" in note for note in told["notes"])
    assert_allclose(read("o.csv").y, expected, atol=1e-6)
    run(f"blend --load blend.json {tests} --out again.csv")
    assert read("again.csv").equals(read("o.csv"))


@pytest.mark.parametrize("labels", [y, y == 1, 2 * y - 1, np.where(y, "yes", "no")])
def test_the_other_class_is_refused_whatever_the_classes_are_called(labels):
    truth = TRUTH.assign(y=labels)
    told = blend({"a": p, "b": pd.Series(p)}, truth, target="y", metric="auc").summary
    assert told["models"]["b"]["auc"] == pytest.approx(roc_auc_score(y, p))
    with pytest.raises(InputError, match=r"\['b'\].*worse than chance"):
        blend({"a": p, "b": 1 - p}, truth, target="y", metric="auc")


def test_positive_says_that_it_is_for_the_other_class():
    TRUTH.to_csv("train.csv", index=False)
    command = f"blend {as_array('oof_a', 1 - p)} {FIT}"
    assert "--positive" in refusal(command)
    told = summary(f"{command} --positive 0")
    assert told["models"]["a"]["auc"] == pytest.approx(roc_auc_score(y, p))


def test_a_model_that_may_only_be_useless_gets_a_warning():
    noise = np.random.default_rng(1).random(200)
    noise = noise if roc_auc_score(y, noise) < 0.5 else 1 - noise
    notes = blend({"a": p, "noise": noise}, TRUTH, target="y").summary["notes"]
    assert any(note.startswith("Warning") and "save 1 - p" in note for note in notes)


def test_a_test_table_is_refused_if_its_model_gave_the_other_class_before(expected):
    options = {"target": "y", "metric": "auc"}
    both = {name: pd.DataFrame({0: 1 - values, 1: values}) for name, values in MODELS.items()}
    zeros = {name: frame[[0]] for name, frame in both.items()}
    with pytest.raises(InputError, match="which class it is for"):
        blend(both, TRUTH, test=zeros, **options)
    named_for_zero = {name: frame.add_prefix("proba_") for name, frame in zeros.items()}
    with pytest.raises(InputError, match="which class it is for"):
        blend(named_for_zero, TRUTH, test=MODELS, **options)
    for held_out in (both, NAMED):
        assert_allclose(blend(held_out, TRUTH, test=MODELS, **options).predictions.y, expected)
