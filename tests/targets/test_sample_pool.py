"""Drawing the market's samples from the models', by given weights."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from parimutuel.targets.kinds.samples import Samples
from parimutuel.targets.tasks import Tasks

WIDTH = 20
PLACES, HORIZONS = np.array(list(product("abc", "0123"))).T
BY_PLACE = ["place"]


def model(number, count=WIDTH, *, joins_places=False, answers=True):
    """A value's thousands are the model's number."""
    values = np.full((len(PLACES), 1 + WIDTH), np.nan)
    values[:, 0] = 1 if joins_places else np.unique(PLACES, return_inverse=True)[1]
    noise = np.random.default_rng(number).uniform(0, 999, (len(PLACES), count))
    values[:, 1 : 1 + count] = 1000 * number + noise
    return np.where(np.reshape(answers, (-1, 1)), values, np.nan)


def pool(models, weights, compound=BY_PLACE, rows=slice(None)):
    weights = np.where(np.isnan(np.array(models)[:, :, 0].T), np.nan, weights)
    tasks = Tasks.of({"place": PLACES[rows], "horizon": HORIZONS[rows]}, compound)
    return Samples(WIDTH).draw(lambda place: models[place][rows], weights[rows], tasks)


def owners(pooled, models, rows):
    """How many trajectories over these rows are each model's. It fails for any other."""
    known = {
        tuple(trajectory): place
        for place, own in enumerate(models)
        for trajectory in own[rows, 1:].T
    }
    drawn = pooled[rows, 1:].T
    return Counter(known[tuple(own)] for own in drawn[~np.isnan(drawn).all(axis=1)])


def test_each_place_has_whole_trajectories_in_proportion_to_its_weights():
    models = [model(1), model(2), model(3)]
    weights = np.where(PLACES[:, None] == "a", [0.5, 0.3, 0.2], [0.02, 0.0, 0.98])
    pooled = pool(models, weights)
    assert owners(pooled, models, PLACES == "a") == {0: 10, 1: 6, 2: 4}
    assert owners(pooled, models, PLACES == "b") == {2: 20}
    assert len(set(pooled[:, 0])) == len(set(zip(PLACES, pooled[:, 0], strict=True))) == 3


@pytest.mark.parametrize("compound", [[], BY_PLACE, None])
def test_trajectories_run_over_places_where_the_models_join_them(compound):
    models = [model(1, joins_places=True), model(2, joins_places=True)]
    pooled = pool(models, [0.75, 0.25], compound)
    assert set(pooled[:, 0]) == {1}
    assert owners(pooled, models, slice(None)) == {0: 15, 1: 5}


def test_the_weightier_side_settles_whether_places_are_joined():
    models = [model(1, joins_places=True), model(2)]
    assert len(set(pool(models, [0.4, 0.6])[:, 0])) == 3
    pooled = pool(models, [0.6, 0.4])
    assert set(pooled[:, 0]) == {1}
    assert (np.ptp(pooled[:, 1:] // 1000, axis=0) == 0).all()
    for place in "abc":
        assert owners(pooled, models, place == PLACES) == {0: 12, 1: 8}


def test_a_model_that_lacks_part_of_a_trajectory_is_left_out_of_that_place():
    models = [model(1), model(2), model(3, answers=(PLACES != "b") | (HORIZONS != "3"))]
    pooled = pool(models, [0.25, 0.25, 0.5])
    assert owners(pooled, models, PLACES == "a") == {0: 5, 1: 5, 2: 10}
    assert owners(pooled, models, PLACES == "b") == {0: 10, 1: 10}


def test_horizons_that_one_model_alone_answers_do_not_make_it_the_market():
    is_usual = HORIZONS == "0"
    models = [model(1), *(model(number, answers=is_usual) for number in (2, 3, 4))]
    pooled = pool(models, 0.25)
    assert np.isnan(pooled[~is_usual]).all()  # A hub wants all samples to have the same horizons.
    assert owners(pooled, models, is_usual & (PLACES == "a")) == dict.fromkeys(range(4), 5)

    outside_a_hub = pool(models, 0.25, compound=None)
    assert_array_equal(outside_a_hub[is_usual, 1:], pooled[is_usual, 1:])
    assert owners(outside_a_hub, models, ~is_usual & (PLACES == "a")) == {0: 20}


def test_a_model_whose_trajectories_are_broken_gives_none():
    broken = model(2)
    broken[:, 0] = np.arange(len(PLACES))
    models = [model(1), broken]
    assert owners(pool(models, [0.4, 0.6]), models, PLACES == "a") == {0: 20}


def test_more_samples_win_no_more_weight():
    models = [model(1, count=4), model(2, count=16)]
    pooled = pool(models, [0.5, 0.5])
    assert owners(pooled, models, PLACES == "a") == {0: 8, 1: 8}
    repeats = Counter(pooled[0, 1:][pooled[0, 1:] < 2000])
    assert list(repeats.values()) == [2] * 4


def test_the_order_of_models_rows_and_samples_changes_nothing():
    models = [model(number, joins_places=number > 2) for number in range(1, 8)]
    expected = pool(models, 1 / 7)
    random = np.random.default_rng(0)
    for own in models:
        for group in np.unique(own[:, 0]):
            is_own = own[:, 0] == group
            own[is_own, 1:] = own[is_own, 1:][:, random.permutation(WIDTH)]
        own[:, 0] = 50 - own[:, 0]
    rows = random.permutation(len(PLACES))
    assert_array_equal(pool(models[::-1], 1 / 7, rows=rows), expected[rows])


def test_a_pool_of_many_models_keeps_their_tails():
    models = [model(number) - 1000 * number for number in range(1, 21)]
    for own in models:
        own[:, 1:] = np.sort(own[:, 1:], axis=1)
    drawn = pool(models, 0.05)[0, 1:]
    assert drawn.min() < 150
    assert drawn.max() > 850
