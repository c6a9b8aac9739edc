"""What a release saved or pickled gives the same predictions, and goes on learning as it did."""

import pickle
import warnings
from pkgutil import resolve_name

import numpy as np
import pytest
from experts.tables import ONE_WORKER
from numpy.testing import assert_allclose
from release.objects import CASES, TIED_TO_SCIKIT_LEARN, numbers
from release.recorded import entries
from sklearn.exceptions import InconsistentVersionWarning


def marks(name):
    return [ONE_WORKER] if CASES[name].compiles_a_rule else []


@entries("numbers", marks)
def test_it_carries_on_when_loaded_and_when_saved_again(saved, name, released, tmp_path):
    case = CASES[name]
    pickled = (saved / f"{name}.pickle").read_bytes()
    try:
        with warnings.catch_warnings(action="error", category=InconsistentVersionWarning):
            first = pickle.loads(pickled)
    except InconsistentVersionWarning:
        assert name in TIED_TO_SCIKIT_LEARN
        pytest.skip("it was pickled under another scikit-learn")
    loaded = {
        "pickle": first,
        "pickled again": pickle.loads(pickle.dumps(pickle.loads(pickled))),
    }
    if case.load:
        pickle.loads(pickled).save(tmp_path / "again.json")
        loaded["JSON"] = case.load(saved / f"{name}.json")
        loaded["pickle, then JSON"] = case.load(tmp_path / "again.json")
    results = {route: numbers(case, subject) for route, subject in loaded.items()}
    if "auto" in name or name in ("regressor", "regressor-stream"):
        # It goes on by today's design. `experts/test_migration.py` checks what it keeps.
        assert np.median(np.abs(results["pickle"] - released) / (np.abs(released) + 1e-9)) < 0.15
        released = results["pickle"]
    for route, result in results.items():
        assert_allclose(result, released, rtol=1e-7, atol=1e-9, err_msg=route)


@entries("attributes", marks)
def test_a_new_object_has_the_attributes_that_it_had(saved, name, released):
    subject = CASES[name].make()
    assert [attribute for attribute in released if not hasattr(subject, attribute)] == []


@entries("pickled-classes")
def test_the_classes_in_a_pickle_of_the_default_members_are_found(saved, name, released):
    for path in released:
        assert isinstance(resolve_name(path), type)
