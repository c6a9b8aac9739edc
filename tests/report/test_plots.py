"""The plots draw the numbers that they are given, on the axes that they are given."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import parimutuel as pm
from parimutuel.core.figures import figure
from parimutuel.report.short_names import shortened


@pytest.fixture
def ax():
    return Figure().subplots()


def ticks(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_comparison(ax):
    assert pm.plot_comparison({"a": 0.5, "market": (0.2, 0.1), "b": np.inf}, ax=ax) is ax
    assert ticks(ax) == ["market", "a"]


def test_wealth(ax):
    beliefs = {"poor": [[0.5, 0.5]], "rich": [[0.9, 0.1]]}
    market = pm.Market(learn="none", wealth=[1, 3], classes=[0, 1]).fit(beliefs, [0])
    assert pm.plot_wealth(market, ax=ax) is ax
    assert ticks(ax) == ["rich", "poor"]
    assert_allclose([bar.get_width() for bar in ax.patches], [0.75, 0.25])


def test_reliability(ax):
    probabilities = [[0.6, 0.4]] * 30 + [[0.1, 0.9]] * 30
    pm.plot_reliability(probabilities, ["no"] * 15 + ["yes"] * 45, ax=ax)
    assert_allclose(ax.lines[-1].get_xydata(), [[0.6, 0.5], [0.9, 1]])


def test_agreement_counts_only_rows_that_both_predict(ax):
    first, second, nothing = [0.9, 0.1], [0.2, 0.8], [np.nan] * 2
    beliefs = {"a": [first, first, first] * 4000, "b": [first, second, nothing] * 4000}
    beliefs = {name: np.random.default_rng(0).permutation(it) for name, it in beliefs.items()}
    pm.plot_agreement(beliefs, ax=ax)
    assert ticks(ax) == ["a", "b"]
    assert_allclose(ax.images[0].get_array(), [[1, 0.5], [0.5, 1]], atol=0.03)


def test_weights_are_averaged_within_a_time(ax):
    weights = np.array([[1, 0], [2, -1], [np.nan, np.nan], [-1, 2]])
    run = pm.Run(np.zeros(4), weights, ["a", "b"], 0, 1, 0, None, "")
    pm.plot_weights(run, time=[5, 5, 6, 7], ax=ax)
    assert_allclose(ax.lines[0].get_xydata(), [[5, 1.5], [7, -1]])


def test_weights_are_stacked_over_dates_of_any_kind(ax):
    run = pm.Run(np.zeros(2), np.array([[0.75, 0.25], [0.5, 0.5]]), ["a", "b"], 0, 1, 0, None, "")
    days = pd.date_range("2024-01-01", periods=2, tz="UTC")
    pm.plot_weights(run, time=days, ax=ax)
    first, last = date2num(days)
    upper = {tuple(corner) for corner in ax.collections[1].get_paths()[0].vertices}
    assert upper == {(first, 0.75), (last, 0.5), (first, 1), (last, 1)}
    assert to_hex(ax.collections[0].get_facecolor()[0]) == "#0072b2"


def test_long_names_stay_apart(ax):
    names = [f"gradient_boosting_of_depth_{depth}_with_other_settings" for depth in range(12)]
    names += ["a  b", "a b"]
    pm.plot_agreement(np.full((3, len(names), 2), 0.5), names=names, ax=ax)
    assert len(set(shortened(names))) == len(names)
    assert "h_7_w" in ticks(ax)[7]
    for labels in (ax.get_xticklabels(), ax.get_yticklabels()):
        boxes = [label.get_window_extent() for label in labels]
        assert not any(one.overlaps(other) for one, other in pairwise(boxes))


@pytest.mark.parametrize(
    ("value", "text"), [(0.25, "0.2500"), (1457.476, "1457.5"), (3e-7, "3e-07"), (np.nan, "n/a")]
)
def test_figures_keep_their_significant_digits(value, text):
    assert figure(value) == text
