"""A report's charts say the numbers of the result, whatever the times and the values are."""

import subprocess
import sys
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from commands import wide_table
from full_hub import write_full_hub
from numpy.testing import assert_allclose
from reports import charts_of

from parimutuel import forecast
from parimutuel.core.figures import amount
from parimutuel.report.charts.axes import axis_for, number_axis
from parimutuel.report.charts.chart import Chart, Line
from parimutuel.report.charts.html import as_html
from parimutuel.report.time_axis import time_axis
from parimutuel.targets.fan import Band

pytestmark = pytest.mark.usefixtures("folder")


def charts(result):
    result.save("r.html")
    return charts_of(Path("r.html").read_text(encoding="utf-8"))


def test_the_page_and_matplotlib_show_the_results_numbers():
    table = wide_table()
    result = forecast(table, target="y", time="date")
    ours = result.predictions.iloc[:, -1]
    low, high = table[["good", "fair", "poor"]].iloc[-1].agg(["min", "max"])
    series, weights, regret = charts(result)
    last = "9 Feb 2024"
    assert series.lines["truth"][last] == [amount(table.y.iloc[-1])]
    assert series.lines["forecast"][last] == [
        amount(ours.iloc[-1]),
        f"experts' range: {amount(low)} to {amount(high)}",
    ]
    shares = [float(line[last][0].rstrip("%")) for line in weights.lines.values()]
    assert sum(shares) == pytest.approx(100, abs=0.2)
    scores = result.summary
    excess = scores["combination"]["score"] - scores["experts"]["good"]["score"]
    assert float(regret.lines["regret"][last][0]) == pytest.approx(excess, rel=1e-3)

    truth, combination = result.plot().axes[0].lines
    assert_allclose(truth.get_ydata(), table.y)
    assert truth.get_linestyle() == "None"
    assert_allclose(combination.get_ydata(), ours)


def test_intervals_are_a_fan_with_its_calibration():
    series, *_, calibration = charts(forecast(wide_table(), target="y", time="date", interval=80))
    _, *bands = series.lines["forecast"]["9 Feb 2024"]
    assert [band[:12] for band in bands] == ["50% interval", "80% interval", "95% interval"]
    assert "50.0%" in calibration.lines["combination"]


def test_a_hubs_samples_and_cdf_are_fans_too():
    write_full_hub(["sample", "cdf"])
    fans = [chart for chart in charts(forecast("hub")) if "Forecast and truth" in chart.title]
    assert "location" in fans[0].title
    assert "(sample)" in fans[-1].title
    assert all("forecast's median" in chart.lines for chart in fans)


def test_a_series_with_nothing_in_it_says_so():
    empty = wide_table(5).assign(place="b", good=np.nan, fair=np.nan, poor=np.nan, y=np.nan)
    table = pd.concat([wide_table(5).assign(place="a"), empty])
    result = forecast(table, target="y", time="date", key="place")
    assert charts(result)[1].lines == {"forecast": {}}
    assert "None of these rounds has a forecast" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("times", "last"),
    [
        (np.arange(2018, 2021), "2020"),
        (np.array([1_700_000_000, 1_700_000_001]), "1700000001"),
        (np.array([0.5]), "0.5"),
        (np.array(["2024-01-01", "2024-01-02", "2024-01-02"], "M8[us]"), "2 Jan 2024"),
        (np.array(["2024-01-01", "2024-01-01T00:00:30"], "M8[us]"), "1 Jan 2024, 00:00:30"),
        (np.array(["2024-01-01", "2024-01-01T00:00:00.01"], "M8[us]"), "2024-01-01T00:00:00.010"),
        (np.array(["0001-01-01", "9999-12-31"], "M8[us]"), "9999-12-31"),
    ],
)
def test_each_time_has_a_place_of_its_own_and_is_said_as_given(times, last):
    x, axis = time_axis(times)
    assert (np.diff([axis.low, *x, axis.high]) > 0).all()
    assert axis.say(x[-1]) == last
    assert axis.ticks
    assert all(axis.low <= tick.at <= axis.high for tick in axis.ticks)


def test_the_users_settings_for_matplotlib_leave_the_dates_alone():
    with mpl.rc_context({"text.usetex": True, "timezone": "Asia/Tokyo"}):
        x, axis = time_axis(np.array(["1999-03-01", "1999-03-05"], "M8[us]"))
    assert axis.ticks[0] == (x[0], "01 Mar")


def test_tiny_values_and_close_ones_can_be_told_apart():
    tiny = axis_for("", np.array([-2e-20, 3e-20]))
    assert [tick.text for tick in tiny.ticks][:3] == ["-2e-20", "-1e-20", "0"]
    assert axis_for("", np.array([1.081, 1.089])).say(1.08523) == "1.08523"


def test_a_band_breaks_where_an_end_is_not_known():
    band = Band("95% interval", 0.95, np.zeros(5), np.array([1, 1, np.nan, 1, 1]))
    line = Line("forecast", "ours", np.arange(5.0), None, [band])
    page = as_html(Chart("", "", number_axis("", 0, 4), number_axis("", 0, 1), [line]))
    assert 'd="M0 1000 250 1000 250 0 0 0zM750 1000 1000 1000 1000 0 750 0z"' in page


def test_a_run_that_draws_nothing_does_not_import_matplotlib(monkeypatch):
    monkeypatch.setenv("PARIMUTUEL_COMPILE", "never")
    wide_table(8).to_csv("t.csv", index=False)
    code = (
        "import sys, parimutuel, parimutuel.report.comparison;"
        "repr(parimutuel.forecast('t.csv', target='y', time='date', interval=80));"
        "print('matplotlib' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert done.stdout.strip() == "False"
