"""`forecast` names the cells that `auto` sets aside."""

import numpy as np
import pandas as pd
import pytest
from experts.tables import ONE_WORKER

from parimutuel import forecast

pytestmark = ONE_WORKER


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    y = rng.normal(500, 10, 30).round()
    experts = {name: (y + rng.normal(0, 5, 30)).round() for name in "abcde"}
    return pd.DataFrame({"t": range(30), **experts, "y": y})


def notes_of(table, folder, **options):
    table.to_csv(folder / "table.csv", index=False)
    summary = forecast("table.csv", target="y", time="t", **options).summary
    return [it for it in summary["notes"] if "far from" in it or "as wild" in it]


def test_a_clean_table_and_other_rules_get_no_note(table, folder):
    assert notes_of(table, folder) == []
    table.loc[7, "b"] = -999
    assert notes_of(table, folder, rule="mlpol") == []


@pytest.mark.parametrize("value", [-999.5, 1e300])
def test_the_line_column_and_value_are_named(table, folder, value):
    table.loc[7, "b"] = table.loc[20, "y"] = value
    wild_forecast, wild_truth = notes_of(table[::-1], folder)
    assert wild_forecast.startswith(f"table.csv, line 24, column 'b': '{value}' is far")
    assert wild_truth.startswith(f"table.csv, line 11, column 'y': '{value}' is far")
    assert wild_truth.endswith("neither learned nor scored.")


def test_one_quantile_of_a_long_table_is_named(table, folder):
    long = table.melt(["t", "y"], var_name="model", value_name="q0.5")
    long["q0.1"], long["q0.9"] = long["q0.5"] - 5, long["q0.5"] + 5
    long.loc[70, "q0.9"] = 500_000.5
    (note,) = notes_of(long, folder, expert="model")
    assert note.startswith("table.csv, line 72, column 'q0.9': '500000.5' is far")


def test_many_are_counted(table, folder):
    table.loc[25:, "a"] *= 1000
    for t, name in enumerate("bcd"):
        table.loc[10 + t, name] = -999
    notes = notes_of(table, folder)
    assert notes[3:] == ["In all, 8 forecasts and 0 truths were set aside as wild."]
    assert "as 4 later forecasts of 'a' were" in notes_of(table.drop(columns="b"), folder)[2]
