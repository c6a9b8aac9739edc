"""A forecast uses only truths that were known, and a table gives what a service would."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from experts.tables import ONE_WORKER, each_setup, make_table
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import Aggregator

pytestmark = ONE_WORKER

T = 36
_rng = np.random.default_rng(0)
TIME, SERIES = _rng.integers(12, size=T), _rng.choice(["east", "west"], T)
KNOWN_AT = TIME + _rng.integers(-1, 4, size=T)
TIMINGS = {
    "in turn": {},
    "delay": {"delay": 3},
    "dates": {"time": TIME},
    "series": {"series": SERIES, "delay": 1},
    "dates and delay": {"time": TIME, "series": SERIES, "delay": 2},
    "known_at": {"time": TIME, "series": SERIES, "known_at": KNOWN_AT},
}
each_timing = pytest.mark.parametrize("timing", TIMINGS.values(), ids=TIMINGS)


def moments(time=None, series=(None,) * T, delay=0, known_at=None):
    """When each round is forecast, for which series, and when its truth is known."""
    time = np.arange(T) if time is None else time
    if known_at is None:
        ahead = [np.unique(time[(time >= time[t]) & np.equal(series, series[t])]) for t in range(T)]
        known_at = [times[delay] if delay < len(times) else np.inf for times in ahead]
    return time, series, np.maximum(time, known_at)


def serve(aggregator, forecasts, y, timing, between=lambda it: it):
    """The same events, one at a time. `between` may swap the aggregator after each."""
    time, series, known = moments(**timing)
    events = [(time[t], 0, time[t], t) for t in range(T)] + [
        (known[t], 1, time[t], t) for t in range(T)
    ]
    issued = {}
    for _, is_truth, _, t in sorted(events):
        if is_truth:
            aggregator.settle(t, y[t])
        else:
            issued[t] = aggregator.issue(forecasts[t], key=t, series=series[t])
        aggregator = between(aggregator)
    return np.array([issued[t] for t in range(T)]), aggregator


def gappy_table(options):
    forecasts, y = make_table(1, **options, n_rounds=T, asleep=0.2)
    forecasts[[0, 9]], y[[4, 5, 20]] = np.nan, np.nan
    return forecasts, y


@pytest.mark.parametrize("pool", [False, True])
@pytest.mark.parametrize("shared", [False, True])
@each_timing
def test_a_truth_changes_only_forecasts_made_after_it_is_known(timing, shared, pool):
    forecasts, y = make_table(2, n_rounds=T)
    time, _, known = moments(**timing)
    usual = Aggregator(shared=shared, pool=pool).run(forecasts, y, **timing).forecasts
    n_moved = 0
    for t in range(T):
        unaware = time <= known[t]
        for truth in (1.5, np.nan):
            other = np.where(np.arange(T) == t, truth, y)
            changed = Aggregator(shared=shared, pool=pool).run(forecasts, other, **timing).forecasts
            assert_array_equal(changed[unaware], usual[unaware])
            n_moved += (changed != usual).any()
    assert n_moved > T / 2


@each_setup
def test_no_rule_looks_ahead(options):
    forecasts, y = make_table(3, **options, n_rounds=T)
    later = np.where(KNOWN_AT.clip(TIME) >= 7, np.roll(y, 1), y)
    usual, changed = (
        Aggregator(**options).run(forecasts, it, time=TIME, known_at=KNOWN_AT) for it in (y, later)
    )
    assert_array_equal(changed.forecasts[TIME <= 7], usual.forecasts[TIME <= 7])
    assert (changed.weights != usual.weights).any()


@pytest.mark.parametrize("pool", [False, True])
@pytest.mark.parametrize("shared", [False, True])
@each_timing
def test_a_table_gives_what_a_service_would(timing, shared, pool):
    forecasts, y = gappy_table({})
    run = Aggregator(shared=shared, pool=pool).run(forecasts, y, **timing)
    issued, service = serve(Aggregator(shared=shared, pool=pool), forecasts, y, timing)
    assert_array_equal(issued, run.forecasts)
    assert service.regret_ == pytest.approx(run.regret)


@each_setup
def test_one_call_several_calls_and_a_call_a_row_agree(options):
    forecasts, y = gappy_table(options)
    run = Aggregator(**options).run(forecasts, y)
    in_parts, by_row = Aggregator(**options), Aggregator(**options)
    parts = [in_parts.run(forecasts[a:b], y[a:b]).forecasts for a, b in [(0, 7), (7, 7), (7, T)]]
    assert_array_equal(np.concatenate(parts), run.forecasts)
    for advice, truth, expected in zip(forecasts, y, run.forecasts, strict=True):
        assert_array_equal(by_row.predict(advice), expected)
        by_row.update(advice, truth)
    assert (by_row.regret_, by_row.bound_) == (run.regret, run.bound)
    assert_array_equal(by_row.weights(), in_parts.weights())


@each_setup
def test_saving_or_pickling_after_every_event_changes_nothing(options, tmp_path):
    def reloaded(aggregator):
        aggregator.save(tmp_path / "state.json")
        return Aggregator.load(tmp_path / "state.json")

    forecasts, y = gappy_table(options)
    timing = TIMINGS["known_at"]
    for pool, between in [(True, reloaded), (False, lambda it: pickle.loads(pickle.dumps(it)))]:
        run = Aggregator(**options, pool=pool).run(forecasts, y, **timing)
        issued, service = serve(Aggregator(**options, pool=pool), forecasts, y, timing, between)
        assert_array_equal(issued, run.forecasts)
        assert (service.regret_, service.guarantee_) == (run.regret, run.guarantee)
        assert service.open_keys_ == []


def test_an_aggregator_mapped_read_only_by_joblib_carries_on(tmp_path):
    forecasts, y = make_table()
    aggregator = Aggregator()
    aggregator.run(forecasts[:30], y[:30])
    aggregator.issue(forecasts[30], key="open")
    joblib.dump(aggregator, tmp_path / "state")
    mapped = joblib.load(tmp_path / "state", mmap_mode="r")
    for each in (aggregator, mapped):
        each.settle("open", y[30])
    assert mapped.predict(forecasts[31]) == aggregator.predict(forecasts[31])


def test_series_learn_as_they_would_alone():
    forecasts, y = make_table(4, n_rounds=T)
    together = Aggregator(rule="mlpol")
    run, bound = together.run(forecasts, y, series=SERIES, delay=0), 0
    for key in ("east", "west"):
        alone = Aggregator(rule="mlpol")
        own = alone.run(forecasts[key == SERIES], y[key == SERIES])
        assert_array_equal(run.forecasts[key == SERIES], own.forecasts)
        assert_array_equal(together.weights(key), alone.weights())
        bound += own.bound
    assert run.bound == pytest.approx(bound)


def test_a_missing_truth_does_not_cost_the_pool_its_learner():
    forecasts, y = gappy_table({})
    pooled = Aggregator(pool=True).run(forecasts, y)
    assert_array_equal(pooled.forecasts, Aggregator().run(forecasts, y).forecasts)


@pytest.mark.parametrize(
    "dress",
    [
        lambda days: days / 2,
        lambda days: days.astype(object),
        lambda days: np.datetime64("2024-01-01") + days,
        lambda days: (np.datetime64("2024-01-01") + days).astype(str),
        lambda days: (np.datetime64("2024-01-01") + days).tolist(),
        lambda days: pd.Series(pd.to_datetime(days, unit="D")).dt.tz_localize("Asia/Tokyo"),
    ],
)
def test_times_may_be_numbers_dates_or_iso_text(dress):
    forecasts, y = make_table(5, n_rounds=T)
    expected = Aggregator().run(forecasts, y, time=TIME, known_at=KNOWN_AT).forecasts
    run = Aggregator().run(forecasts, y, time=dress(TIME), known_at=dress(KNOWN_AT))
    assert_array_equal(run.forecasts, expected)


@pytest.mark.parametrize("time", [[1, 2, 3], ["2024-01-01", "2024-01-02", "2024-01-03"]])
def test_known_at_may_be_empty_where_the_truth_is(time):
    forecasts, aggregator = [[0, 2]] * 3, Aggregator(rule="mlpol")
    run = aggregator.run(forecasts, [2, None, None], time=time, known_at=[time[1], None, None])
    assert_array_equal(run.forecasts, [1, 1, 2])
    assert np.isnan(aggregator.run(forecasts, [None] * 3, time=time, known_at=[None] * 3).loss)


@pytest.mark.parametrize(
    ("series", "key"),
    [
        (pd.DataFrame({"place": ["a", "b"], "horizon": [1, 2]}), ("a", 1)),
        (
            pd.Series(pd.to_datetime(["2024-01-01", "2024-01-02"]).as_unit("ns")),
            pd.Timestamp("2024"),
        ),
        (pd.Series(["a", "b"], dtype="category"), "a"),
    ],
)
def test_a_service_finds_the_series_of_a_table(series, key):
    aggregator = Aggregator(rule="mlpol")
    aggregator.run([[0, 2], [0, 2]], [2, 0], series=series)
    assert aggregator.predict([0, 2], series=key) == 2
    assert aggregator.predict([0, 2], series="unseen") == 1


@pytest.mark.parametrize("delay", [0, 7])
def test_watching_a_run_in_segments_changes_nothing(delay):
    forecasts, y = make_table(6, n_rounds=700)
    seen = {}
    watched = Aggregator()._run(
        forecasts, y, None, None, delay, None, lambda it, t: seen.update({t: it.regret()})
    )
    run = Aggregator().run(forecasts, y, delay=delay)
    assert_array_equal(watched.forecasts, run.forecasts)
    assert_allclose(watched.loss, run.loss)
    assert len(seen) > 100
    assert seen[700] == run.regret


def test_the_state_does_not_grow_with_history(tmp_path):
    aggregator, sizes = Aggregator(pool=True), []
    for n_rounds in (100, 20_000):
        aggregator.run(*make_table(n_rounds=n_rounds), delay=2)
        aggregator.save(tmp_path / "state.json")
        sizes.append((tmp_path / "state.json").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]
