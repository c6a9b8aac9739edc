"""`parimutuel forecast`, from tables to forecasts."""

import numpy as np
import pandas as pd
import pytest
from commands import read, refusal, run, summary, wide_table
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import Aggregator
from parimutuel.targets.kinds.quantiles.columns import find_levels

pytestmark = pytest.mark.usefixtures("folder")

FORECAST = "forecast t.csv --target y --time date"
EXPERTS = ["good", "fair", "poor"]
LEVELS = {"q0.1": -60, "q0.5": 0, "q0.9": 60}


def forecasts(table, options=""):
    table.to_csv("t.csv", index=False)
    run(f"{FORECAST} {options} --out o.csv")
    return read("o.csv")


def two_places():
    parts = [wide_table(seed=seed).assign(place=it) for seed, it in enumerate(["06", "US"])]
    return pd.concat(parts).sort_values("date", kind="stable", ignore_index=True)


def as_long(table):
    return table.melt(table.columns.difference(EXPERTS), var_name="model").dropna(subset="value")


def test_it_is_the_aggregator_and_forecasts_tomorrow():
    table = wide_table()
    table.loc[39, "y"] = table.loc[7, "good"] = np.nan
    expected = Aggregator().run(table[EXPERTS], table.y)
    written, told = forecasts(table), summary(FORECAST)
    assert list(written) == ["date", "forecast"]
    assert_array_equal(written.forecast, expected.forecasts)
    assert told["awaiting_truth"] == [{"date": "2024-02-09", "forecast": expected.forecasts[-1]}]
    assert_allclose(list(told["series"][0]["weights"].values()), expected.weights[-1])

    def rmse(forecast):
        return pytest.approx(np.sqrt(((forecast - table.y) ** 2).mean()))

    assert told["combination"]["score"] == rmse(written.forecast)
    assert told["mean"]["score"] == rmse(table[EXPERTS].mean(axis=1))
    assert told["last_truth"]["score"] == rmse(table.y.shift())
    assert told["experts"]["good"]["score"] == rmse(table.good)
    assert told["experts"]["good"]["combination"] == rmse(written.forecast.drop(7))
    losses = [told["oracles"][kind]["loss"] for kind in ("linear", "convex", "expert")]
    assert losses[0] < losses[1] < losses[2]


def test_the_user_is_told_when_the_last_truth_does_better():
    table = wide_table()
    table.to_csv("t.csv", index=False)
    assert "repeating the last known truth" not in run(FORECAST)
    table.assign(y=1500 + np.arange(40) / 10).to_csv("t.csv", index=False)
    assert "repeating the last known truth does better: 0.1000" in run(FORECAST)


def test_long_and_shuffled_tables_give_the_wide_ones_forecasts():
    table = two_places()
    table.loc[[3, 10], "fair"] = np.nan
    wide = forecasts(table, "--key place")
    long = forecasts(as_long(table).sample(frac=1, random_state=0), "--key place --expert model")
    assert list(long) == ["date", "place", "forecast"]
    assert list(long.place[:2]) == ["06", "US"]
    assert_allclose(long.forecast, wide.forecast, rtol=1e-12)


def test_series_learn_apart_unless_they_share():
    table = two_places()
    alone = forecasts(table[table.place == "US"].drop(columns="place"), "--rule mlpol").forecast
    assert_array_equal(forecasts(table, "--key place --rule mlpol").forecast[1::2], alone)
    together = Aggregator(shared=True).run(table[EXPERTS], table.y, time=table.date).forecasts
    assert_array_equal(forecasts(table, "--key place --share").forecast, together)


def test_a_service_fed_the_same_events_agrees():
    table = two_places()
    wait = pd.to_timedelta(np.random.default_rng(0).integers(0, 6, len(table)), "D")
    table["known"] = (pd.to_datetime(table.date) + wait).dt.strftime("%Y-%m-%d")
    events = [(row.date, 0, t) for t, row in table.iterrows()]
    events += [(row.known, 1, t) for t, row in table.iterrows()]
    service, issued = Aggregator(), []
    for _, is_truth, t in sorted(events):
        if is_truth:
            service.settle(t, table.y[t])
        else:
            issued.append(service.issue(dict(table.loc[t, EXPERTS]), key=t, series=table.place[t]))
    assert_array_equal(forecasts(table, "--key place --known-at known").forecast, issued)


@pytest.mark.parametrize(("options", "first_moved"), [("", 22), ("--delay 2", 26)])
def test_no_forecast_uses_a_truth_of_its_own_date_or_before_it_is_known(options, first_moved):
    table = two_places()
    before = forecasts(table, f"--key place --share {options}").forecast
    table.loc[20, "y"] += 500
    after = forecasts(table, f"--key place --share {options}").forecast
    assert np.flatnonzero(before != after)[0] == first_moved


def test_a_round_with_no_expert_is_missing_and_harms_nothing():
    table = wide_table()
    without = forecasts(table.drop(5)).forecast
    table.loc[5, EXPERTS] = np.nan
    written = forecasts(table).forecast
    assert np.isnan(written[5])
    assert_array_equal(written.drop(5), without)
    assert "No expert forecast 1 of the rounds, first at 2024-01-06" in run(FORECAST)


def test_a_table_with_no_truth_yet_gets_a_blend_of_the_mean_and_the_median():
    table = wide_table(3).assign(y=np.nan)
    mean, median = table[EXPERTS].mean(axis=1), table[EXPERTS].median(axis=1)
    assert_allclose(forecasts(table).forecast, (21 * mean + 8 * median) / 29)
    assert "No round has both a forecast and a truth" in run(f"{FORECAST} --report r.html")


def test_quantiles_in_each_of_three_layouts():
    table = wide_table()
    cube = table[EXPERTS].to_numpy()[:, :, None] + list(LEVELS.values())
    expected = Aggregator(loss="pinball", quantiles=[0.1, 0.5, 0.9]).run(cube, table.y)
    long = as_long(table)
    long = long.assign(**{q: long.value + LEVELS[q] for q in reversed(LEVELS)}).drop(
        columns="value"
    )
    wide = {f"{name}_{q}": table[name] + it for q, it in LEVELS.items() for name in EXPERTS}
    tall = long.melt(["date", "y", "model"], var_name="level").replace({"q0": "0"}, regex=True)
    for layout, options in [
        (table[["date", "y"]].assign(**wide), "--loss pinball"),
        (table[["date", "y"]].assign(**wide), ""),
        (long, "--expert model"),
        (tall, "--expert model --quantile level"),
    ]:
        written = forecasts(layout, options)
        assert list(written) == ["date", *LEVELS]
        assert_allclose(written[list(LEVELS)], expected.forecasts, rtol=1e-9)
    told = summary(f"{FORECAST} {options} --report r.html")
    assert (told["metric"], told["combination"]["score"]) == (
        "WIS",
        pytest.approx(2 * expected.loss),
    )
    tall.drop(0).to_csv("t.csv", index=False)
    assert "1 forecast by 'good' lacked some levels" in run(f"{FORECAST} {options}")


@pytest.mark.parametrize(
    ("names", "options", "experts"),
    [
        ("a_q0.1 a_q0.9 b_q0.1 b_q0.9", "", "a b"),
        ("a_Q50 a_Q90 b_Q50 b_Q90", "", "a b"),
        ("a_q0.1 a_q0.9 b_q0.1 b_q0.9", "--loss square", None),
        ("ridge_0.1 ridge_0.9 lasso_0.1 lasso_0.9", "", None),
        ("ar_p12 ar_p52", "", None),
        ("ma_q1 ma_q2", "", None),
        ("a_q0.9 b_q0.9", "", None),
        ("a_q0.1 a_q0.9 ridge_0.1", "", None),
    ],
)
def test_only_names_that_plainly_mark_quantiles_imply_them(names, options, experts):
    table = wide_table()
    columns = {name: table.good + i for i, name in enumerate(names.split())}
    table[["date", "y"]].assign(**columns).to_csv("t.csv", index=False)
    told = summary(f"{FORECAST} {options}")
    assert list(told["experts"]) == (experts or names).split()
    assert (told["metric"] == "RMSE") == (experts is None)


def test_quantiles_that_cross_are_put_in_order_and_named():
    table = wide_table()[["date", "y"]]
    for name, bias in {"a": 0, "b": 1}.items():
        for level in (0.1, 0.5, 0.9):
            table[f"{name}_q{level}"] = table.y.round() + bias + 10 * (level - 0.5)
    table.loc[3, "b_q0.5"] = np.nan
    in_order = forecasts(table, "--loss pinball")
    table.loc[[3, 7], ["b_q0.1", "b_q0.9"]] = table.loc[[3, 7], ["b_q0.9", "b_q0.1"]].to_numpy()
    assert_allclose(forecasts(table, "--loss pinball").iloc[:, 1:], in_order.iloc[:, 1:])
    assert "the quantiles cross in 2 forecasts by 'b'" in run(f"{FORECAST} --loss pinball")


@pytest.mark.parametrize(
    "names",
    [["q0.025", "q0.5"], ["0.025", ".5"], ["q025", "q500"], ["2.5%", "50%"], ["P2.5", "P50"]],
)
def test_spellings_of_levels(names):
    assert find_levels(names) == [0.025, 0.5]


def test_probabilities_of_classes_and_of_an_event():
    random = np.random.default_rng(0)
    cube, y = random.dirichlet([2, 2, 2], (30, 2)), random.choice(["H", "D", "A"], 30)
    columns = {f"{name}_{it}": cube[:, i, k] for i, name in enumerate(["bet_1", "b"])
               for k, it in enumerate("HDA")}  # fmt: skip
    table = pd.DataFrame({"date": range(30), "y": y, **columns})
    expected = Aggregator(loss="log", classes=list("HDA")).run(cube, y).forecasts
    assert_allclose(forecasts(table, "--loss log --report r.html")[list("HDA")], expected)
    assert "pass --loss log" in refusal(FORECAST)

    event = pd.DataFrame({"date": range(30), "model_0": cube[:, 0, 0], "model_1": cube[:, 1, 0]})
    expected = Aggregator(loss="log").run(cube[:, :, 0], y == "H").forecasts
    for no, yes, options in [(0, 1, ""), ("No", "Yes", ""), ("wet", "dry", "--positive dry")]:
        written = forecasts(event.assign(y=np.where(y == "H", yes, no)), f"--loss log {options}")
        assert_allclose(written.forecast, expected)
    assert "say with --positive" in refusal(f"{FORECAST} --loss log")
    pair = pd.DataFrame({"date": range(30), "y": 1, "gam_0": 0.25, "gam_1": 0.75})
    assert_allclose(forecasts(pair, "--loss log")[["0", "1"]], [[0.25, 0.75]] * 30, atol=0.25)


def test_row_counters_and_remarks_are_no_experts():
    table = wide_table()
    clean = forecasts(table)
    assert forecasts(table.assign(row=range(900, 980, 2), remarks="checked")).equals(clean)
    assert "left out 'remarks'" in run(FORECAST)
    table.to_csv("t.csv")
    assert list(summary(FORECAST)["experts"]) == EXPERTS
    table.assign(week=range(101, 141)).to_csv("t.csv", index=False)
    assert "column 'week' counts the rows" in refusal(FORECAST)


def test_doubtful_columns_are_pointed_out():
    table = wide_table()
    table.assign(again=table.y, year=20240, horizon="far").to_csv("t.csv", index=False)
    told = run(f"{FORECAST} --key horizon")
    assert "'again' never erred" in told
    assert "left out 1 column on another scale than the truth, as no forecast is: 'year'" in told
    named = f"{FORECAST} --key horizon --only '*'"
    assert "so it was set aside, as 39 later forecasts of 'year' were" in run(named)
    assert "'year' erred over five times" in run(f"{named} --rule mlpol")
    assert "'horizon' suggests forecasts that look several steps ahead" in told


def test_an_expert_of_a_long_table_can_be_ignored():
    table = wide_table()
    written = forecasts(as_long(table), "--expert model --ignore good")
    assert_allclose(written.forecast, forecasts(table, "--ignore good").forecast)


def edited(table, row, column, value):
    table = table.astype(object)
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (edited(wide_table(), 3, "fair", "12O"), "", "line 5, column 'fair': '12O' is not a num"),
        (edited(wide_table(), 3, "date", ""), "", "line 5, column 'date': the cell gives no time"),
        (edited(wide_table(), 3, "y", 0), "--loss percentage", "line 5, column 'y': '0' is zero"),
        (wide_table(), "--rule aggregating", "outside the bounds 0 to 1; pass --bounds"),
        (wide_table(), "--rule market", "needs probabilities"),
        (wide_table(), "--rule best", "rule must be one of"),
        (wide_table(), "--loss pinball", "cannot tell the quantile level of 'good'"),
        (wide_table(), "--ignore nobody", "has no column 'nobody'"),
        (wide_table(), "--key Y", "two roles"),
        (wide_table(), "--delay 1 --known-at date", "not both"),
        (wide_table(), "--known-at good", "both hold dates, or both numbers"),
        (wide_table().assign(k="2023-12-01"), "--known-at k", "is before the line's 'date', as on"),
        (wide_table().assign(y=1), "--loss log", "line 2, column 'good': '1487.39' is not a prob"),
        (wide_table()[["date", "y"]], "", "no column of forecasts"),
        (as_long(wide_table()), "", "times repeat, and 'model' may tell the rows apart"),
        (as_long(wide_table()).assign(p=0.5), "--expert model", "for classes, pass --loss log"),
        (as_long(wide_table()), "--expert model --ignore nobody", "no such column or expert"),
        (as_long(two_places()), "--expert model --ignore place", "for this time in line 2 too"),
        (edited(as_long(wide_table()), 41, "y", 5), "--expert model", "'5' differs from line 3"),
        (edited(two_places(), 3, "place", "us"), "--key place", "differs from 'US' only in"),
    ],
)
def test_faults_are_named(table, options, message):
    table.to_csv("t.csv", index=False)
    assert message in refusal(f"{FORECAST} {options}")
