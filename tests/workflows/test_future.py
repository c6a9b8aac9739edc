"""`future`: learn on the backtest, and combine the coming forecasts."""

import numpy as np
import pandas as pd
import plans
import pytest
from commands import read, refusal, run, wide_table
from numpy.testing import assert_allclose
from plans import INDEX, MODELS, has_note

from parimutuel import InputError, forecast

pytestmark = pytest.mark.usefixtures("folder")

SERIES, TOTALS = plans.sales()
BIAS = 30.0


def biased(table):
    """Every model is too high, which only a correction can mend."""
    return table.assign(**{model: table[model] + BIAS for model in MODELS})


def is_within_models(plan, future):
    given = future[[model for model in MODELS if model in future]]
    return plan.forecast.between(given.min(axis=1) - 1e-6, given.max(axis=1) + 1e-6)


def test_the_plan_is_what_a_stacked_table_gives_for_the_futures_rows_in_their_order():
    tested = plans.backtest(SERIES)
    future = plans.future(SERIES).sample(frac=1, random_state=0, ignore_index=True)
    result = forecast(tested, future=future, interval=80)
    plan = result.predictions
    assert list(plan) == ["ds", "unique_id", "forecast", "q0.1", "q0.9"]
    assert plan[INDEX].equals(future[INDEX])
    stacked = pd.concat([tested, future.assign(cutoff=SERIES.index[-1])])
    expected = future[INDEX].merge(forecast(stacked, interval=80).predictions)
    assert_allclose(plan.iloc[:, 2:], expected[list(plan)[2:]])
    assert result.summary["combination"] == forecast(tested).summary["combination"]


def test_a_frame_with_no_cutoff_is_the_future_whether_it_is_stacked_or_a_second_table():
    tested, future = plans.backtest(SERIES), plans.future(SERIES)
    tested.to_csv("cv.csv", index=False)
    future.to_csv("future.csv", index=False)
    pd.concat([tested, future]).to_csv("stacked.csv", index=False)
    run("forecast cv.csv --future future.csv --out plan.csv")
    for tables in ("cv.csv future.csv", "stacked.csv"):
        run(f"forecast {tables} --out all.csv")
        written = read("all.csv")
        assert len(written) == len(tested) + len(future)
        both = read("plan.csv").merge(written, on=INDEX)
        assert_allclose(both.forecast_x, both.forecast_y)
    tested.drop(columns="cutoff").to_csv("undated.csv", index=False)
    assert "give it as --future" in refusal("forecast cv.csv undated.csv")
    assert "also an input" in refusal("forecast cv.csv --future future.csv --out future.csv")


def test_no_correction_goes_further_ahead_than_it_was_tested():
    future = biased(plans.future(SERIES, horizon=12))
    result = forecast(biased(plans.backtest(SERIES)), future=future)
    is_tested = future.ds <= SERIES.index[-1] + pd.Timedelta(days=5)
    is_within = is_within_models(result.predictions, future)
    assert is_within[~is_tested].all()
    assert is_within[is_tested].mean() < 0.5
    assert has_note(result, f"{(~is_tested).sum()} of the {len(future)} future rounds are not")


@pytest.mark.parametrize("change", ["late", "lacks a model", "new series", "one cutoff"])
def test_no_correction_goes_to_rounds_unlike_those_that_it_was_tested_on(change):
    tested, future = biased(plans.backtest(SERIES)), biased(plans.future(SERIES))
    if change == "late":
        future["ds"] += pd.Timedelta(days=60)
    elif change == "lacks a model":
        future = future.drop(columns="ETS")
    elif change == "new series":
        future["unique_id"] += "+"
    else:
        tested = tested[tested.cutoff == tested.cutoff.max()]
    plan = forecast(tested, future=future, interval=80).predictions
    assert is_within_models(plan, future).all()
    assert ((plan["q0.1"] < plan["q0.9"]) & (plan["q0.1"] >= 0)).all()


def test_untested_quantiles_keep_their_centre_and_are_still_widened():
    tested = plans.with_intervals(biased(plans.backtest(SERIES)), share=0.02)
    future = plans.with_intervals(biased(plans.future(SERIES, horizon=8)), share=0.02)
    beyond = future.ds > SERIES.index[-1] + pd.Timedelta(days=5)
    plan = forecast(tested, future=future).predictions[beyond]
    models = future.loc[beyond, MODELS]
    assert plan.forecast.between(models.min(axis=1) - 0.5, models.max(axis=1) + 0.5).all()
    assert np.median((plan["q0.9"] - plan["q0.1"]) / plan.forecast) > 1.2 * 0.04


def test_a_model_with_no_backtest_is_heard_only_where_it_is_alone():
    tested, future = plans.backtest(SERIES), plans.future(SERIES)
    expected = forecast(tested, future=future).predictions.forecast
    launch = future.head(2).assign(unique_id="launch", Cold=[7.0, 8.0])[[*INDEX, "Cold"]]
    result = forecast(tested, future=pd.concat([future.assign(Cold=55.0), launch]))
    assert_allclose(result.predictions.forecast, [*expected, 7, 8])
    with pytest.raises(InputError, match="name them alike"):
        forecast(tested, future=launch)


def test_several_futures_are_joined():
    tested, future = plans.backtest(SERIES), plans.future(SERIES)
    apart = [future[[*INDEX, "ETS"]], future.drop(columns="ETS")[::-1]]
    expected = forecast(tested, future=future).predictions
    assert forecast(tested, future=apart).predictions.equals(expected)


def test_intervals_beyond_the_backtest_grow_as_its_errors_did():
    random = np.random.default_rng(0)
    walks = pd.DataFrame(1000 + random.normal(size=(140, 150)).cumsum(axis=0)).add_prefix("s")
    walks.index = pd.date_range("2024-01-01", periods=len(walks))

    def naive(table, last):
        return table.assign(ETS=last + random.normal(0, 0.1, len(table)), Naive=last).drop(
            columns="Theta"
        )

    known = walks.iloc[:100]
    tested = plans.backtest(known, horizon=4, n_cutoffs=20)
    tested = naive(tested, walks.stack()[zip(tested.cutoff, tested.unique_id, strict=True)].values)
    later = plans.forecasts_from(walks, 100, 40)
    later = naive(later, known.iloc[-1][later.unique_id].values)
    plan = forecast(tested, future=later.drop(columns=["y", "cutoff"]), interval=80).predictions
    is_covered = later.y.between(plan["q0.1"], plan["q0.9"])
    assert 0.68 < is_covered[later.ds > walks.index[115]].mean() < 0.92


@pytest.mark.parametrize("timing", [{}, {"delay": 2}, {"in_order": True}])
def test_a_plain_table_has_a_future_too(timing):
    table = wide_table(60)
    table = table.drop(columns="date") if "in_order" in timing else table
    options = {"target": "y"} | timing | ({} if "in_order" in timing else {"time": "date"})
    result = forecast(table[:50], future=table[50:], **options)
    alone = forecast(table[:50], **options)
    assert result.summary["combination"] == alone.summary["combination"]
    assert has_note(result, "its truths were neither learned from nor scored")
    assert has_note(result, f"{9 - timing.get('delay', 0)} of the 10 future rounds")
    if "delay" not in timing:
        assert result.predictions.forecast[0] == forecast(table, **options).predictions.forecast[50]


def test_probabilities_have_a_future_too():
    random = np.random.default_rng(0)
    chance = random.random(60)
    rain = np.where(random.random(60) < chance, "yes", "no")
    table = pd.DataFrame({"day": range(60), "sharp": chance, "flat": 0.5, "rain": rain})
    options = {"target": "rain", "time": "day", "loss": "log"}
    plan = forecast(table[:59], future=table[59:].drop(columns="rain"), **options).predictions
    assert_allclose(plan.iloc[0], forecast(table, **options).predictions.iloc[59])


def test_a_backtest_of_quantiles_needs_a_future_of_quantiles():
    tested, future = plans.backtest(SERIES), plans.future(SERIES)
    with pytest.raises(InputError, match="it has only points"):
        forecast(plans.with_intervals(tested), future=future)
    plan = forecast(tested, future=plans.with_intervals(future)).predictions
    assert plan.equals(forecast(tested, future=future).predictions)


def test_the_m5_files_give_a_plan_and_no_sale_is_taken_for_a_typo(shared):
    data = shared / "data"
    result = forecast(data / "plans/m5_backtest.csv", future=data / "plans/m5_future.csv")
    quantiles = result.predictions.iloc[:, 3:].to_numpy()
    assert quantiles.shape == (280, 5)
    assert (np.diff(quantiles, prepend=0) >= 0).all()
    for options in ({}, {"loss": "square"}, {"metric": "wape"}):
        summary = forecast(data / "plans/m5_backtest.csv", **options).summary
        assert summary["set_aside"] == {"predictions": 0, "truths": 0}


def test_a_future_whose_truths_the_backtest_has_is_refused():
    tested = plans.backtest(SERIES)
    again = tested[tested.cutoff == tested.cutoff.max()].drop(columns=["y", "cutoff"])
    with pytest.raises(InputError, match="it has truths as late as 100 of the future's rounds"):
        forecast(tested, future=again)


def test_an_item_that_every_model_drops_is_planned_at_zero():
    future = plans.future(SERIES)
    is_dropped = future.unique_id == "item0/shop0"
    future.loc[is_dropped, MODELS] = 0.0
    for totals in (None, TOTALS):
        plan = forecast(plans.backtest(SERIES), future=future, totals=totals).predictions
        assert not plan.forecast[is_dropped].any()
    assert_allclose(plans.gaps(plan, TOTALS), 0, atol=1e-9)


def test_experts_that_are_named_after_their_files_keep_their_futures():
    tested, future = plans.backtest(SERIES), plans.future(SERIES)
    for model in MODELS:
        tested.drop(columns=MODELS).assign(yhat=tested[model]).to_csv(f"{model}.csv", index=False)
        future[INDEX].assign(yhat=future[model]).to_csv(f"next_{model}.csv", index=False)
    expected = forecast(tested, future=future).predictions.forecast
    files = [f"{model}.csv" for model in MODELS]
    by_name = [f"next_{file}" for file in files[::-1]]
    by_place = [future[INDEX].assign(yhat=future[model]) for model in MODELS]
    for futures in (by_name, by_place):
        assert_allclose(forecast(files, future=futures).predictions.forecast, expected)
    with pytest.raises(InputError, match="not clear whose"):
        forecast(files, future=by_place[0])


def test_one_library_may_give_points_and_another_quantiles():
    tested, future = (
        plans.with_intervals(own).drop(columns=["Naive-lo-80", "Naive-hi-80"])
        for own in (plans.backtest(SERIES), plans.future(SERIES))
    )
    apart = [future.drop(columns="Naive"), future[[*INDEX, "Naive"]]]
    expected = forecast(tested, future=future).predictions
    assert forecast(tested, future=apart, interval=80).predictions.equals(expected)


def test_times_with_a_zone_are_not_mixed_with_those_without():
    future = plans.future(SERIES)
    zoned = future.assign(ds=future.ds.dt.tz_localize("Europe/Berlin"))
    with pytest.raises(InputError, match="must all have a zone"):
        forecast(plans.backtest(SERIES), future=zoned)


@pytest.mark.parametrize("n_cutoffs", [1, 2, 5])
def test_intervals_hold_after_a_short_backtest_of_models_that_agree(n_cutoffs):
    random = np.random.default_rng(0)
    levels = random.lognormal(5, 1, 200)
    days = pd.date_range("2024-01-01", periods=60)
    noisy = pd.DataFrame(levels * random.normal(1, 0.1, (60, 200)), days).add_prefix("s")

    def agreeing(table):
        level = levels[table.unique_id.str[1:].astype(int)]
        return table.assign(**{m: level * random.normal(1, 0.02, len(table)) for m in MODELS})

    tested = agreeing(plans.backtest(noisy[:54], horizon=6, n_cutoffs=n_cutoffs))
    later = agreeing(plans.forecasts_from(noisy, 54, 6))
    plan = forecast(tested, future=later.drop(columns=["y", "cutoff"]), interval=80).predictions
    assert 0.7 < later.y.between(plan["q0.1"], plan["q0.9"]).mean() < 0.88


def test_the_interval_of_a_slow_seller_holds_its_zeros():
    slow, _ = plans.sales(level=0.5)
    tested = plans.backtest(slow, n_cutoffs=3, horizon=14)
    table = tested.merge(forecast(tested, interval=80).predictions)
    later = table[table.cutoff > table.cutoff.min()]
    assert later.y.between(later["q0.1"], later["q0.9"]).mean() > 0.75
