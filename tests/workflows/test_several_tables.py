"""`forecast` on files as planners have them: several, with the truth apart, or with no times."""

import numpy as np
import pandas as pd
import plans
import pytest
from commands import read, refusal, run, wide_table
from numpy.testing import assert_allclose
from plans import INDEX, MODELS, has_note

from parimutuel import InputError, forecast

pytestmark = pytest.mark.usefixtures("folder")

SERIES, _ = plans.sales(n_items=2, n_shops=2)
TESTED = plans.backtest(SERIES)
KEYS = [*INDEX, "cutoff"]


def assert_same(result, expected):
    assert list(result.predictions) == list(expected.predictions)
    ours, theirs = (own.predictions.select_dtypes("float") for own in (result, expected))
    assert_allclose(ours, theirs, rtol=1e-9)
    assert result.summary["mean"] == pytest.approx(expected.summary["mean"])


def test_tables_are_joined_whatever_their_order_format_or_spelling_of_dates():
    TESTED[[*KEYS, "y", "ETS"]].to_parquet("stats.parquet")
    neural = TESTED[[*KEYS, "y", "Theta"]].sample(frac=1, random_state=0)
    neural.to_csv("neural.csv", index=False, date_format="%d %b %Y")
    TESTED[[*KEYS, "Naive"]].melt(KEYS, var_name="model").to_csv("long.csv", index=False)
    result = forecast(["stats.parquet", "neural.csv", "long.csv"], expert="model")
    assert_same(result, forecast(TESTED))
    assert result.predictions.ds.dtype.kind == "M"
    assert "no table has a column" in refusal("forecast stats.parquet neural.csv --ignore ARIMA")


def test_a_table_may_lack_some_rounds_and_windows_may_be_in_files_of_their_own():
    is_early = TESTED.cutoff < TESTED.cutoff.median()
    assert_same(forecast([TESTED[~is_early], TESTED[is_early]]), forecast(TESTED))
    partly = [TESTED.drop(columns="ETS"), TESTED.loc[is_early, [*KEYS, "ETS"]]]
    assert_same(forecast(partly), forecast(TESTED.assign(ETS=TESTED.ETS.where(is_early))))


def test_points_in_one_table_are_medians_beside_quantiles_in_another():
    whole = plans.with_intervals(TESTED).drop(columns=["Naive-lo-80", "Naive-hi-80"])
    apart = [whole[[*KEYS, "Naive"]], whole.drop(columns="Naive")]
    assert_same(forecast(apart), forecast(whole))


def test_experts_of_one_name_that_differ_are_named_after_their_files():
    for model in MODELS:
        TESTED[[*KEYS, "y"]].assign(yhat=TESTED[model]).to_csv(f"{model}.csv", index=False)
    result = forecast([f"{model}.csv" for model in MODELS])
    assert list(result.summary["experts"]) == [f"{model}/yhat" for model in MODELS]
    assert_same(result, forecast(TESTED))
    assert_same(forecast([TESTED, TESTED]), forecast(TESTED))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"y": np.log1p(TESTED.y)},
            "table 2, row .*, column 'y': .* differs from the same round's truth",
        ),
        ({"unique_id": TESTED.unique_id.str.upper() + "_"}, "shares no round and no expert"),
        ({"ds": TESTED.ds.dt.day, "cutoff": 0}, "must all be dates, or all numbers"),
    ],
)
def test_tables_that_do_not_fit_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        forecast([TESTED[[*KEYS, "y", "ETS"]], TESTED.drop(columns="ETS").assign(**change)])


def test_a_wild_cell_is_quoted_from_its_own_file():
    TESTED[[*KEYS, "y", "ETS", "Theta"]].to_csv("a.csv", index=False)
    other = TESTED[[*KEYS, "Naive"]][::-1].reset_index(drop=True)
    other.loc[7, "Naive"] = -99999
    other.to_csv("b.csv", index=False)
    assert "b.csv, line 9, column 'Naive': '-99999.0' is far" in run("forecast a.csv b.csv")


def test_the_truth_may_be_in_a_file_of_its_own():
    actuals = plans.history(SERIES).rename(columns={"y": "sold"}).sample(frac=1, random_state=0)
    result = forecast(TESTED.drop(columns="y"), truth=actuals)
    assert_same(result, forecast(TESTED))
    revised = forecast(TESTED.assign(y=TESTED.y + 1), truth=actuals)
    assert_same(revised, result)
    assert has_note(revised, f"replaces {len(TESTED)} different truths")


def test_one_truth_serves_every_horizon_and_goes_by_the_date_forecast():
    table = TESTED.rename(columns={"unique_id": "sku", "ds": "due", "cutoff": "made"})
    table["horizon"] = (table.due - table.made).dt.days
    options = {"target": "y", "time": "made", "known_by": "due", "key": ["sku", "horizon"]}
    actuals = plans.history(SERIES).set_axis(["due", "sku", "y"], axis=1)
    result = forecast(table.drop(columns="y"), truth=actuals, **options)
    assert_same(result, forecast(table, **options))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda it: it.drop(columns="unique_id"), "no column 'unique_id'"),
        (lambda it: it.rename(columns={"ds": "cutoff"}), "dates must be in a column 'ds'"),
        (lambda it: it.assign(unique_id="x" + it.unique_id), "match no round"),
        (lambda it: pd.concat([it, it.tail(1).assign(y=0.5)]), "'0.5' differs from line"),
        (lambda it: it.rename(columns={"y": "sold"}).assign(price=2), "which of .* is the truth"),
    ],
)
def test_truths_that_do_not_fit_are_refused(spoil, message):
    with pytest.raises(InputError, match=message):
        forecast(TESTED.drop(columns="y"), truth=spoil(plans.history(SERIES)))


def test_rows_are_taken_to_be_in_order_only_on_the_users_word():
    table = wide_table()
    table.drop(columns="date").to_csv("t.csv", index=False)
    assert "rows are in time order, pass --in-order" in refusal("forecast t.csv --target y")
    run("forecast t.csv --target y --in-order --out o.csv")
    expected = forecast(table, target="y", time="date").predictions.forecast
    assert read("o.csv").row.tolist() == list(range(1, 41))
    assert_allclose(read("o.csv").forecast, expected)

    two = pd.concat([table.assign(shop="a"), wide_table(seed=1).assign(shop="b")])
    options = {"target": "y", "key": "shop"}
    by_order = forecast(two.drop(columns="date"), in_order=True, **options).predictions
    assert_allclose(by_order.forecast, forecast(two, time="date", **options).predictions.forecast)
    with pytest.raises(InputError, match="'b' has 39 and 'a' has 40 rows"):
        forecast(two.drop(columns="date")[:-1], in_order=True, **options)


def with_features(table):
    random = np.random.default_rng(0)
    noise = {f"pixel{n}": random.normal(size=len(table)) for n in range(20)}
    return table.assign(weekday=table.ds.dt.weekday, year=2024, price=2.5, **noise)


def test_features_are_no_experts_however_many_they_are():
    result = forecast(with_features(TESTED))
    assert_same(result, forecast(TESTED))
    assert has_note(result, "left out 23 columns on another scale")


def test_a_poor_forecast_is_no_feature():
    slow, _ = plans.sales(level=0.1)
    for table in (TESTED, plans.backtest(slow)):
        poor = table.assign(High=1.3 * table.ETS + 0.3, Noisy=table.ETS * (table.index % 5) / 2)
        assert {"High", "Noisy"} <= set(forecast(poor).summary["experts"])


def test_experts_can_be_named_outright():
    table = with_features(plans.with_intervals(TESTED)).assign(sku="A-17")
    expected = forecast(plans.with_intervals(TESTED), ignore="Naive")
    assert_same(forecast(table, only=["ets", "Th*"]), expected)
    long = TESTED.melt([*KEYS, "y"], var_name="model")
    scored = forecast(long, expert="model", only="*T*", benchmark="Naive").summary
    assert (list(scored["experts"]), list(scored["benchmarks"])) == (["ETS", "Theta"], ["Naive"])
    with pytest.raises(InputError, match="there is no expert 'ARIMA'"):
        forecast(table, only="ARIMA")


def test_a_model_of_rare_sales_is_no_feature_nor_one_that_goes_wrong_later():
    days = {"day": range(400)}
    rare = pd.DataFrame(days | {"y": 1.0 * (np.arange(400) % 70 == 9), "Zero": 0.0, "Rate": 0.02})
    late = pd.DataFrame(days | {"y": np.repeat([100.0, 10], [120, 280]), "Stuck": 100.5})
    for table in (rare, late.assign(Quick=late.y + 1)):
        assert len(forecast(table, target="y", time="day", delay=0).summary["experts"]) == 2


def test_truths_are_never_matched_by_when_several_horizons_were_forecast():
    table = TESTED.rename(columns={"unique_id": "sku", "ds": "due", "cutoff": "date"})
    actuals = plans.history(SERIES).set_axis(["date", "sku", "y"], axis=1)
    options = {"target": "y", "time": "date", "known_by": "due", "key": "sku"}
    with pytest.raises(InputError, match="dates must be in a column 'due';"):
        forecast(table.drop(columns="y"), truth=actuals, **options)


def test_a_lone_series_gets_its_own_truths():
    one = TESTED[TESTED.unique_id == "shop0"]
    result = forecast(one.drop(columns="y"), truth=plans.history(SERIES), time="cutoff")
    assert_same(result, forecast(one))


def test_the_truth_of_an_event_may_be_apart():
    table = pd.DataFrame({"day": range(20), "a": np.linspace(0.1, 0.9, 20), "b": 0.5})
    sky = pd.DataFrame({"day": range(20), "sky": ["sun", "rain"] * 10})
    options = {"target": "sky", "time": "day", "loss": "log", "positive": "rain"}
    assert_same(forecast(table, truth=sky, **options), forecast(table.merge(sky), **options))


def test_order_cannot_pair_tables_of_different_lengths():
    table = wide_table().drop(columns="date")
    with pytest.raises(InputError, match="order cannot pair them"):
        forecast(table[:15].drop(columns="y"), truth=table[["y"]], in_order=True)
    with pytest.raises(InputError, match="order cannot pair them"):
        forecast([table[["good", "y"]], table[["fair"]][5:]], target="y", in_order=True)


def test_zeros_for_the_months_to_come_are_no_truths():
    is_coming = TESTED.ds > SERIES.index[-8]
    result = forecast(TESTED.assign(y=TESTED.y.mask(is_coming, 0)))
    assert_same(result, forecast(TESTED.assign(y=TESTED.y.mask(is_coming))))
    assert has_note(result, "They were taken to be not known yet")
    closed = TESTED.copy()
    closed.loc[is_coming, ["y", *MODELS]] = 0
    assert forecast(closed).summary["combination"]["rounds"] == len(closed)


def test_a_last_series_that_is_called_total_is_no_footer():
    future = plans.future(SERIES, horizon=1)
    assert future.unique_id.iloc[-1] == "Total"
    future.to_csv("future.csv", index=False)
    assert len(forecast(TESTED, future="future.csv").predictions) == len(future)
