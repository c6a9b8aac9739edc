"""Warnings about models: each fault is named, and sound predictions raise none."""

import numpy as np
import pytest
from scipy.special import expit

from parimutuel.evaluation.suspects import compare_profiles, doubt_held_out, profile
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.kinds.number import Number

random = np.random.default_rng(0)
y = random.normal(size=600)
X = y[:, None] + random.normal(size=(600, 3))


def warnings(held_out, test, truth, by_position=()):
    names, kind = list("abcdefg")[: test.shape[1]], {"has_classes": test.ndim == 3}
    target = Classes(list(map(str, range(test.shape[2])))) if test.ndim == 3 else Number()
    found = [*doubt_held_out(target, held_out, truth, names, by_position)]
    found += compare_profiles(profile(held_out), profile(test), names, **kind)
    return [note.text for note in found]


def spoiled(x, change):
    return np.c_[change(x[:, 0]), x[:, 1:]]


def as_classes(p):
    return np.stack([1 - p, p], axis=2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda it: np.exp(it + 8), "scale"), (np.negative, "sign"), (np.flip, "another order")],
)
def test_a_test_table_of_numbers_unlike_the_held_out_one(change, cause):
    (text,) = warnings(X[:300], spoiled(X[300:], change), y[:300])
    assert "'a'" in text
    assert cause in text


@pytest.mark.parametrize(
    ("change", "cause"), [(np.round, "labels"), (lambda it: 1 - it, "swapped")]
)
def test_a_test_table_of_probabilities_unlike_the_held_out_one(change, cause):
    p = expit(X)
    (text,) = warnings(as_classes(p[:300]), as_classes(spoiled(p[300:], change)), (y[:300] > 0) * 1)
    assert "'a'" in text
    assert cause in text


def test_held_out_predictions_that_cannot_be_right():
    for change, cause in [
        (lambda it: y + it / 20, "too well"),
        (lambda it: it * (np.arange(600) % 5 > 0), "left at zero"),
        (np.flip, "truth's order"),
    ]:
        x = spoiled(X, change)
        (text,) = warnings(x, x, y, ["a"])
        assert "'a'" in text
        assert cause in text


def test_a_test_set_that_moves_for_every_model_is_no_fault():
    assert warnings(X[:300], 1.5 * X[300:] + 2, y[:300]) == []


@pytest.mark.parametrize("name", ["diamond_cut", "credit", "diamond_price", "concrete", "wages"])
def test_real_predictions_raise_no_alarm(name, shared):
    with np.load(shared / f"data/models/{name}.npz") as saved:
        assert warnings(saved["held_out"], saved["test"], saved["y_held_out"]) == []
