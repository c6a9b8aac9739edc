"""What a chart's HTML draws, and what it says."""

import re

import numpy as np
import pytest
from parsed import lines_of, of_class, parse, text_of

from parimutuel.report.charts.axes import axis_for, date_axis, in_days, name_axis, number_axis
from parimutuel.report.charts.chart import Chart, Line
from parimutuel.report.charts.html import as_html
from parimutuel.targets.fan import Band

X = np.array([0.0, 5, 10])


def drawn(*lines, title="Sales"):
    return parse(
        as_html(Chart(title, "", number_axis("", 0, 10), number_axis(title, 0, 100), lines))
    )


def said(chart):
    return lines_of(of_class(chart, "plot")[0])


def test_points_are_drawn_to_scale_and_read_back():
    band = Band("80% interval", 0.8, np.array([10, 10, np.nan]), np.array([30, 60, np.nan]))
    line = Line("Ours", "ours", X, np.array([20, np.nan, 100]), [band], None, X == 10)
    chart = drawn(line)
    outline, path, dots, ring, hole = (own.get("d") for own in of_class(chart, "line")[0])
    assert path == "M0 800 1000 0"
    assert dots == "M0 800h0M1000 0h0"
    assert ring == hole == "M1000 0h0"
    assert outline == "M0 900 500 900 500 400 0 700z"
    assert said(chart)["Ours"] == {
        "0": ["20", "80% interval: 10 to 30"],
        "5": ["", "80% interval: 10 to 60"],
        "10": ["100 (provisional)"],
    }


def test_a_line_that_leaves_the_plot_says_so_and_keeps_its_value():
    chart = drawn(Line("Wild", "s1", X, np.array([1, 1e308, -1e308])))
    assert text_of(of_class(chart, "legend")[0]) == "Wild (beyond the scale)"
    assert said(chart)["Wild"]["5"] == ["1e+308"]
    assert re.fullmatch(r"M(-?\d{1,5} ?)+", of_class(chart, "line")[0][0].get("d"))


def test_names_stay_text():
    name = "<b id=x>\"'&amp;"
    band = Band(name, 0.5, X, X)
    chart = drawn(Line(name, "s1", X, X, [band], is_on=False), title=name)
    assert chart.find(".//b") is None
    assert said(chart)[name]["5"] == ["5", f"{name}: 5 to 5"]


@pytest.mark.parametrize(
    "values",
    [[], [np.nan], [0], [7, 7], [-3, -1], [4e-5, 5e-5], [1e6, 1e6 + 1], [2e9, 9e9], [-5, 5]],
)
def test_an_axis_holds_its_values_and_its_ticks_differ(values):
    axis = axis_for("", np.array(values, float))
    shares = (np.array(values) - axis.low) / (axis.high - axis.low)
    assert all(0 <= share <= 1 for share in shares.round(6) if not np.isnan(share))
    texts = [tick.text for tick in axis.ticks]
    assert len(set(texts)) == len(texts) >= 2
    assert "e" not in "".join(texts)


@pytest.mark.parametrize("last", ["2024-03-01", "2024-03-01T06:00", "2024-04-05", "2031-01-01"])
def test_an_axis_of_dates_has_ticks_at_any_span(last):
    ends = in_days(np.array(["2024-03-01", last], "M8[s]"))
    axis = date_axis(*ends)
    assert axis.low < ends[0] <= ends[1] < axis.high
    assert 2 <= len(axis.ticks) <= 10
    assert axis.say(ends[0]) == "1 Mar 2024"
    assert axis.say(ends[0] + 0.25) == "1 Mar 2024, 06:00"


def test_long_names_are_few_and_short_so_that_they_cannot_collide():
    names = [f"the winter season, week {number}" for number in range(30)]
    axis = name_axis("Round", names)
    texts = [tick.text for tick in axis.ticks]
    assert len(set(texts)) == len(texts) <= 4
    assert max(map(len, texts)) <= 11
    assert axis.say(29) == names[29]
