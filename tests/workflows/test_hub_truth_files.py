"""Where a hub keeps its truth, whether that is in the right units, and what was already out."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hubs import (
    MODELS,
    ROUNDS,
    TRUTH,
    add_past_week,
    changed_tasks,
    later,
    model_task,
    path_of,
    read,
    submission,
    write,
    write_hub,
)
from pandas.testing import assert_frame_equal

from parimutuel import InputError, forecast

SERIES = "hub/target-data/time-series.csv"
PUBLISHED = TRUTH.rename(columns={"target_end_date": "truth_date", "observation": "value"})


@pytest.fixture(autouse=True)
def _hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_hub()


def assert_same(result, other):
    assert result.summary["combination"] == other.summary["combination"]
    assert result.summary["combination"]["rounds"] == 30
    assert_frame_equal(result.predictions, other.predictions)


def test_the_only_table_is_the_truth_and_its_snapshots_are_its_versions():
    versions = []
    for day in later(pd.Series(ROUNDS), 2):
        snapshot = PUBLISHED[PUBLISHED.truth_date < day].assign(value=lambda rows: rows.value + 5)
        versions.append(snapshot.assign(as_of=day))
        for source, part in snapshot.groupby(snapshot.location == "US"):
            write(f"hub/target-data/{source}/snapshots/{day}-cases.csv", part)
            write(f"hub/target-data/{source}/latest-cases.csv", part)
    write("hub/target-data/latest-cases.csv", PUBLISHED)
    write("hub/target-data/locations.csv", pd.DataFrame({"location": ["US"], "population": [3]}))
    found = forecast("hub", round="all")
    given = pd.concat([*versions, PUBLISHED.assign(as_of="2025-01-01")])
    assert_same(found, forecast("hub", round="all", truth=given))
    assert not found.predictions.equals(forecast("hub", round="all", truth=PUBLISHED).predictions)


def test_of_two_tables_one_must_be_named():
    write("hub/target-data/cases.csv", PUBLISHED)
    write("hub/target-data/deaths.csv", PUBLISHED.assign(value=1))
    with pytest.raises(InputError, match=r"any of 'cases.csv', 'deaths.csv'.*truth=") as caught:
        forecast("hub")
    assert caught.value.option == "truth"
    named = forecast("hub", truth="hub/target-data/cases.csv")
    write(SERIES, TRUTH)
    assert_same(named, forecast("hub"))


def test_a_table_of_other_places_is_not_taken():
    write("hub/target-data/cases.csv", PUBLISHED.rename(columns={"location": "state"}))
    with pytest.raises(InputError, match=r"not those of 'cases.csv'.*truth="):
        forecast("hub")
    with pytest.raises(InputError, match="no column 'location'"):
        forecast("hub", truth="hub/target-data/cases.csv")


@pytest.mark.parametrize("factor", [10, 0.01])
def test_other_units_are_refused_and_one_absurd_place_is_not(factor):
    scaled = TRUTH.observation * factor
    write(SERIES, TRUTH.assign(observation=scaled))
    with pytest.raises(InputError, match="other units"):
        forecast("hub")
    write(SERIES, TRUTH.assign(observation=scaled.where(TRUTH.location == "US", TRUTH.observation)))
    assert forecast("hub").summary["combination"]["rounds"] >= 20


def test_a_negative_horizon_is_not_scored_and_its_lone_point_gets_a_width():
    write(SERIES, TRUTH)
    add_past_week("b-fair")
    result = forecast("hub", round="all")
    assert result.summary["already_out"] == 12
    assert {own["rounds"] for own in result.summary["experts"].values()} == {30}
    assert len(result.summary["experts"]) == len(MODELS)
    assert not result.summary["awaiting_truth"]
    past = result.predictions.query("horizon == -1")
    widths = past.groupby(["reference_date", "location"]).value.agg(np.ptp)
    assert len(widths) == 12
    assert (widths > 1).all()
    assert widths.iloc[-3:].mean() < widths.iloc[:3].mean()  # The points have been right so far.


def test_a_negative_horizon_of_another_name_is_not_scored():
    write(SERIES, TRUTH)
    add_past_week("b-fair")
    with changed_tasks() as rounds:
        task_ids = rounds[0]["model_tasks"][0]["task_ids"]
        task_ids["lead"] = task_ids.pop("horizon")
        task_ids["target_end_date"]["optional"].append("2023-12-30")
    for path in Path("hub/model-output").glob("*/*"):
        rows = pd.read_parquet(path) if path.suffix == ".parquet" else read(path)
        write(path, rows.rename(columns={"horizon": "lead"}))
    summary = forecast("hub").summary
    assert (summary["already_out"], summary["combination"]["rounds"]) == (12, 30)


@pytest.mark.parametrize(("days_to_publish", "n_out"), [(4, 15), (5, 0)])
def test_a_date_that_has_passed_is_scored_unless_a_version_had_it(days_to_publish, n_out):
    path = Path("hub/hub-config/tasks.json")
    config = json.loads(path.read_text())
    config["rounds"][0]["submissions_due"]["end"] = 4
    path.write_text(json.dumps(config))
    write(SERIES, TRUTH.assign(as_of=later(TRUTH.target_end_date, days_to_publish)))
    summary = forecast("hub").summary
    assert (summary["already_out"], summary["combination"]["rounds"]) == (n_out, 30 - n_out)


def test_a_table_that_could_be_about_two_targets_needs_one_named():
    path = Path("hub/hub-config/tasks.json")
    config = json.loads(path.read_text())
    config["rounds"][0]["model_tasks"].append(model_task("deaths", ["quantile"], {}))
    path.write_text(json.dumps(config))
    cases = submission("a-good", 0, ("quantile",))
    write(path_of("a-good", 0), pd.concat([cases, cases.assign(target="deaths")]))
    write("hub/target-data/counts.csv", PUBLISHED)
    for options in ({}, {"target": "deaths"}):
        with pytest.raises(InputError, match="any of 'cases', 'deaths'"):
            forecast("hub", **options)
    assert forecast("hub", truth=PUBLISHED, target="deaths").summary["combination"]["rounds"] == 6
