"""A new design of a rule is for new aggregators; saved and pickled ones keep theirs."""

import pickle
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from experts.tables import ONE_WORKER, make_table
from numpy.testing import assert_allclose, assert_array_equal
from release.objects import CASES, numbers
from release.recorded import entries

from parimutuel import Aggregator
from parimutuel.experts.registry import DESIGNS, RULES, rule
from parimutuel.experts.rules.mlpol import MLPoly

pytestmark = ONE_WORKER

FORECASTS, Y = make_table()


def make_mlpoly():
    return MLPoly()


@contextmanager
def redesigned(**abilities):
    """Every rule gets a next design, which is plain ML-Poly."""
    with mock.patch.dict(RULES), mock.patch.dict(DESIGNS):
        for name, entry in list(RULES.items()):
            rule(name, design=entry.design + 1, **abilities)(make_mlpoly)
        yield


def forecasts_of(aggregator):
    return aggregator.run(FORECASTS, Y).forecasts


def test_a_new_aggregator_gets_the_newest_design_and_is_saved_with_it(tmp_path):
    plain = forecasts_of(Aggregator(rule="mlpol"))
    assert not np.allclose(forecasts_of(Aggregator()), plain)
    with redesigned():
        assert_array_equal(forecasts_of(Aggregator()), plain)
        Aggregator().save(tmp_path / "newer.json")
        assert_array_equal(forecasts_of(Aggregator.load(tmp_path / "newer.json")), plain)
    with pytest.raises(ValueError, match="newer parimutuel's form of the rule 'auto'"):
        Aggregator.load(tmp_path / "newer.json")


@pytest.mark.parametrize("is_started", [False, True])
def test_a_saved_or_pickled_aggregator_keeps_its_design(is_started, tmp_path):
    aggregator, path = Aggregator(), tmp_path / "state.json"
    if is_started:
        forecasts_of(aggregator)
    aggregator.save(path)
    pickled, expected = pickle.dumps(aggregator), forecasts_of(aggregator)
    with redesigned():
        assert_array_equal(forecasts_of(pickle.loads(pickled)), expected)
        Aggregator.load(path).save(path)
        assert_array_equal(forecasts_of(Aggregator.load(path)), expected)


@entries("numbers", only=lambda name: CASES[name].compiles_a_rule)
def test_what_a_release_saved_outlives_designs_that_would_refuse_its_options(
    saved, name, released, tmp_path
):
    case, pickled = CASES[name], (saved / f"{name}.pickle").read_bytes()
    with redesigned(losses=("absolute",)):
        loaded = [pickle.loads(pickled)]
        if case.load:
            pickle.loads(pickled).save(tmp_path / "again.json")
            loaded += [case.load(saved / f"{name}.json"), case.load(tmp_path / "again.json")]
        for subject in loaded:
            assert_allclose(numbers(case, subject), released, rtol=1e-7, atol=1e-9)


def test_the_order_of_enrolment_does_not_matter_and_no_design_is_replaced():
    with mock.patch.dict(RULES), mock.patch.dict(DESIGNS):
        for design in (2, 1):
            rule("trial", design=design)(make_mlpoly)
        assert RULES["trial"].design == 2
        with pytest.raises(ValueError, match="'trial' already has a design 1"):
            rule("trial")(make_mlpoly)
