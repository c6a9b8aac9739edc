"""When a table does not say when its truths became known, the experts' forecasts do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from timed_tables import (
    TRUTHS,
    from_features,
    holdout,
    mostly_seasonal,
    rolling,
    sluggish,
    spoiled,
    stacked,
)

from parimutuel import Aggregator, forecast
from parimutuel.core.errors import InputError
from parimutuel.inputs.forecast.lateness import find_lateness

EXPERTS = ["a", "b", "c"]
ROLES = {"target": "y", "time": "day", "key": "place"}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def lateness_of(*tables):
    return find_lateness(*stacked(tables))


def is_on_time(lateness):
    return not lateness.is_holdout and not lateness.delays.any()


def as_frame(*tables):
    forecasts, y, series, time = stacked(tables)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(time, "D")
    frame = pd.DataFrame(forecasts, columns=EXPERTS).assign(day=day, place=series, y=y)
    return frame.sort_values(["day", "place"], ignore_index=True)


def gain(result):
    return 1 - result.summary["combination"]["score"] / result.summary["mean"]["score"]


def notes_of(result):
    return " ".join(result.summary["notes"])


@pytest.mark.parametrize("kind", TRUTHS)
@pytest.mark.parametrize("horizon", [2, 8, 24])
def test_the_delay_is_found_despite_gaps_and_wild_cells(kind, horizon, random):
    table = spoiled(rolling(kind, 600, horizon, random), random)
    assert lateness_of(table).delays.tolist() == [horizon - 1]


@pytest.mark.parametrize("horizon", [1, 2, 8, 24])
def test_missing_rows_and_weekends_do_not_blur_the_delay(horizon, random):
    forecasts, y, series, time = stacked([rolling("walk", 400, horizon, random)])
    kept = random.random(400) > 0.1
    with_missing_rows = find_lateness(forecasts[kept], y[kept], series[kept], time[kept])
    assert with_missing_rows.delays.tolist() == [horizon - 1]
    weekdays = pd.bdate_range("2024-01-01", periods=400).to_numpy()
    assert find_lateness(forecasts, y, series, weekdays).delays.tolist() == [horizon - 1]


@pytest.mark.parametrize("kind", TRUTHS)
@pytest.mark.parametrize(("n_rounds", "n_series"), [(30, 1), (400, 1), (30, 10)])
def test_one_step_tables_are_left_alone(kind, n_rounds, n_series, random):
    def one_step(kind, n_rounds, random):
        return rolling(kind, n_rounds, 1, random)

    for make in (one_step, sluggish, mostly_seasonal, from_features):
        tables = [make(kind, n_rounds, random) for _ in range(n_series)]
        assert is_on_time(lateness_of(*tables)), make.__name__


@pytest.mark.parametrize("kind", ["walk", "reverting", "seasonal", "heavy"])
def test_a_holdout_is_found_despite_gaps_and_wild_cells(kind, random):
    assert lateness_of(spoiled(holdout(kind, 100, random), random)).is_holdout


def test_a_short_holdout_is_found_from_the_errors_of_many_series(random):
    assert lateness_of(*(holdout("driven", 12, random) for _ in range(200))).is_holdout


def test_a_slight_majority_of_growing_errors_is_no_holdout(random):
    growing = [holdout("driven", 12, random) for _ in range(600)]
    steady = [from_features("walk", 12, random) for _ in range(1400)]
    assert is_on_time(lateness_of(*growing, *steady))


def test_constant_experts_whose_errors_do_not_last_are_left_alone(random):
    assert is_on_time(lateness_of((np.tile([1.0, 2.0], (300, 1)), random.normal(5, 1, 300))))


@pytest.mark.parametrize("filling", [np.nan, 0.0, 1e300])
def test_empty_and_constant_series_show_nothing(filling, random):
    blank = (np.full((40, 3), filling), np.full(40, filling))
    single_round = (np.ones((1, 3)), np.ones(1))
    assert is_on_time(lateness_of(blank, single_round))
    assert is_on_time(lateness_of(*[single_round] * 20))
    assert lateness_of(rolling("walk", 200, 5, random), blank, single_round).delays[0] == 4


def test_eight_steps_ahead_show_no_gain_unless_the_user_insists(random):
    table = as_frame(rolling("walk", 400, 8, random))
    result = forecast(table, **ROLES)
    assert result.predictions.equals(forecast(table, delay=7, **ROLES).predictions)
    assert abs(gain(result)) < 0.05
    assert "look 8 steps ahead" in notes_of(result)
    assert "delay=0" in notes_of(result)

    insisted = forecast(table, delay=0, **ROLES)
    assert_array_equal(
        insisted.predictions.forecast, Aggregator().run(table[EXPERTS], table.y).forecasts
    )
    assert gain(insisted) > 0.4
    assert "steps ahead" not in notes_of(insisted)


@pytest.mark.parametrize(("option", "days"), [("known_at", 0), ("known_by", 1)])
def test_a_stated_date_is_obeyed(option, days, random):
    table = as_frame(rolling("walk", 200, 8, random))
    dated = table.assign(seen=table.day + pd.Timedelta(days=days))
    result = forecast(dated, **ROLES, **{option: "seen"})
    assert result.predictions.equals(forecast(table, delay=0, **ROLES).predictions)


def test_long_tables_and_quantiles_wait_as_long(random):
    long = as_frame(rolling("walk", 120, 4, random)).melt(["day", "place", "y"], var_name="model")
    bands = long.assign(**{"q0.1": long.value - 2, "q0.9": long.value + 2}).drop(columns="value")
    for table in (long, bands):
        shuffled = table.sample(frac=1, random_state=0)
        stated = forecast(shuffled, expert="model", delay=3, **ROLES)
        assert forecast(shuffled, expert="model", **ROLES).predictions.equals(stated.predictions)


def test_each_horizon_has_its_own_delay(random):
    horizons = np.tile([1, 2, 5], 8)
    table = as_frame(*(rolling("noisy", 30, horizon, random) for horizon in horizons))
    table = table.assign(horizon=horizons[table.place], place=table.place // 3)
    table["due"] = table.day + pd.to_timedelta(table.horizon, "D")
    roles = ROLES | {"key": ["place", "horizon"]}
    result = forecast(table, ignore="due", **roles)
    stated = forecast(table, known_by="due", **roles)
    assert_allclose(result.predictions.forecast, stated.predictions.forecast)
    assert "16 series look 2 to 5 steps ahead" in notes_of(result)
    assert "too good" not in notes_of(result)


def test_far_horizons_need_a_timing_if_the_forecasts_show_none(random):
    table = as_frame(*(from_features("walk", 60, random) for _ in range(3)))
    table = table.assign(horizon=np.array([1, 4, 8])[table.pop("place")])
    roles = ROLES | {"key": "horizon"}
    with pytest.raises(InputError, match=r"'horizon' holds horizons of up to 8.*known_at.*delay=0"):
        forecast(table, **roles)

    as_places = forecast(table.rename(columns={"horizon": "place"}), **ROLES)
    assert gain(forecast(table, delay=0, **roles)) == gain(as_places)
    for name in ("team_leader_id", "lead_source"):
        renamed = table.rename(columns={"horizon": name})
        assert gain(forecast(renamed, **ROLES | {"key": name})) == gain(as_places)
    for name in ("lead", "Lead time", "lead_h", "lead (days)"):
        with pytest.raises(InputError, match="holds horizons"):
            forecast(table.rename(columns={"horizon": name}), **ROLES | {"key": name})
    # In none of these can a truth of a far horizon be used too early.
    one_step = table[table.horizon == 1]
    one_origin = table[table.day == table.day.min()]
    for harmless in (one_step, one_origin, table.assign(y=np.nan)):
        assert len(forecast(harmless, **roles).predictions) == len(harmless)


def test_a_holdout_teaches_only_the_rows_after_it(random):
    table = as_frame(*(holdout("walk", 30, random) for _ in range(8)))
    is_future = table.day > "2024-01-28"
    table = table.assign(y=table.y.mask(is_future))
    table = table.rename(columns={"day": "ds", "place": "unique_id"})
    result = forecast(table)
    untaught = forecast(table.assign(y=np.nan)).predictions.forecast
    assert_array_equal(result.predictions.forecast[~is_future], untaught[~is_future])
    assert not np.allclose(result.predictions.forecast[is_future], untaught[is_future])
    assert abs(gain(result)) < 0.05
    assert "look like a hold-out" in notes_of(result)
    assert "one step ahead" not in notes_of(result)
    assert gain(forecast(table, delay=0)) > 0.3
