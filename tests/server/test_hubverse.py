"""Valid hubs of unusual sorts, and a contest's export, against what the hubverse's tools expect."""

import json
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import hubdata
import pandas as pd
import pyarrow.parquet
import pytest
from exported import assert_same_standings, config, opened, read_schema
from full_hub import write_full_hub
from hosted import Hosted, as_file
from hubs import MODELS, ROUNDS, TRUTH, WEEKS, changed_tasks, path_of, submission, write, write_hub
from imported import SERIES, Imported, bring_in, versions

import parimutuel
from parimutuel.inputs.hub.config.upgrade import listed_zone
from parimutuel.server.contests.contest_setup import zones
from parimutuel.server.transfer import commands

pytestmark = pytest.mark.usefixtures("importing")


def rewrite_files(change):
    for model in MODELS:
        for week in range(len(ROUNDS)):
            path_of(model, week).unlink()
            table = change(submission(model, week, ("quantile",)), week)
            name = table["round"].iloc[0] if "round" in table else WEEKS[week]
            write(f"hub/model-output/{model}/{name}-{model}.csv", table)


def with_levels_0_and_1():
    with changed_tasks() as rounds:
        quantile = rounds[0]["model_tasks"][0]["output_type"]["quantile"]
        quantile["output_type_id"]["required"] = [0, 0.5, 1]
    rewrite_files(lambda table, _: table.replace({"output_type_id": {"0.1": "0", "0.9": "1"}}))


def with_named_rounds():
    with changed_tasks() as rounds:
        names = [f"round-{week}" for week in range(len(ROUNDS))]
        rounds[0]["model_tasks"][0]["task_ids"]["round"] = {"required": None, "optional": names}
        rounds[0]["round_id"] = "round"
    rewrite_files(lambda table, week: table.assign(round=f"round-{week}"))


def with_a_comment():
    path = Path("hub/hub-config/tasks.json")
    path.write_text('// "Flu", as at http://example.org\n' + path.read_text() + "/* The end. */")


def with_keys_of_version_6():
    with changed_tasks() as rounds:
        rounds[0]["model_tasks"][0]["target_metadata"][0]["additional_metadata"] = {"code": "J10"}


@pytest.mark.parametrize(
    "vary", [with_levels_0_and_1, with_named_rounds, with_a_comment, with_keys_of_version_6]
)
def test_it_is_combined_imported_and_exported(vary):
    write_hub()
    write(SERIES, versions(error=9))
    vary()
    combined = parimutuel.forecast("hub").summary
    (told,) = bring_in()["contests"]
    assert told["new_files"] == len(MODELS) * len(ROUNDS)
    assert told["market"] == pytest.approx(combined["combination"]["score"], rel=1e-4)
    assert Imported("flu").must("get", "rounds")[1]["closes"] == "2024-01-11T00:00:00Z"
    commands.take_out("flu", Path("contest"), as_hub=True)
    commands.take_out("hubs/flu", Path("whole"), as_hub=True)
    assert len(opened("contest")) == 4 * 5 * 18
    assert len(opened("whole")) == 6 * 5 * 18
    bring_in("again", "whole")
    assert_same_standings("flu", "again")


def test_the_levels_0_and_1_are_recalibrated_and_taken_in_a_template():
    write_hub()
    write(SERIES, versions())
    with_levels_0_and_1()
    written = parimutuel.forecast("hub", recalibrate=True).predictions
    assert set(written.output_type_id) == {0, 0.5, 1}
    assert written.value.notna().all()
    hosted = Hosted("quantiles", levels=[0, 0.5, 1])
    hosted.open("r1", "id\np\n")
    assert hosted.submit("a", "r1", "id,0,0.5,1\np,1,2,3\n").json()["answered"] == 1


def test_a_named_round_that_is_scheduled_asks_for_its_own_date_only():
    write_hub()
    with_named_rounds()
    with changed_tasks() as rounds:
        rounds[0]["submissions_due"] |= {"start": 9000, "end": 9003}
    bring_in(schedule=True)
    assert [round["questions"] for round in Imported("flu").must("get", "rounds")] == [6] * 5


@pytest.mark.parametrize("schedule", [False, True])
def test_a_window_that_outlasts_the_truth_ends_on_the_rounds_date(schedule):
    write_hub()
    write(SERIES, versions(error=9, n_weeks=4))
    with changed_tasks() as rounds:
        rounds[0]["submissions_due"]["end"] = 0
    expected = parimutuel.forecast("hub", round=ROUNDS[3]).predictions
    with changed_tasks() as rounds:
        rounds[0]["submissions_due"]["end"] = 9000
    found = parimutuel.forecast("hub", round=ROUNDS[3]).predictions
    pd.testing.assert_frame_equal(found, expected)
    assert "closed at the end of its own date" in " ".join(bring_in(schedule=schedule)["notes"])
    states = [round["state"] for round in Imported("flu").must("get", "rounds")]
    assert states == ["closed"] * 4 + ["open"] * schedule


def with_means_only():
    write_hub(("mean",))


def with_integer_samples():
    write_full_hub(("sample",))


def with_no_horizon_for_one_target():
    write_hub()
    with changed_tasks() as rounds:
        peak = json.loads(json.dumps(rounds[0]["model_tasks"][0]).replace("cases", "peak"))
        peak["task_ids"]["horizon"]["optional"] = ["NA"]
        peak["task_ids"]["target_end_date"]["optional"] = ["NA"]
        rounds[0]["model_tasks"].append(peak)
    blanks = {"target": "peak", "horizon": None, "target_end_date": None}
    rewrite_files(lambda rows, _: pd.concat([rows, rows[rows.horizon == 0].assign(**blanks)]))


@pytest.mark.parametrize(
    "make", [with_means_only, with_integer_samples, with_no_horizon_for_one_target]
)
def test_parquet_has_the_types_that_hubdata_expects(make):
    make()
    write("hub/hub-config/admin.json", b'{"file_format": ["parquet"]}')
    result = parimutuel.forecast("hub")
    assert f"{ROUNDS[-1]}-TEAM-MODEL.parquet" in " ".join(result.summary["notes"])
    path = Path(f"hub/model-output/our-blend/{ROUNDS[-1]}-our-blend.parquet")
    path.parent.mkdir()
    result.save(path)
    expected = hubdata.connect_hub(Path("hub")).schema
    for field in pyarrow.parquet.read_schema(path):
        assert field.type == expected.field(field.name).type, field.name
    assert parimutuel.forecast("hub").summary["left_out"] == []


def test_a_summary_counts_tasks_and_keeps_to_the_target():
    write_hub(("quantile", "pmf"))
    write(SERIES, versions())
    table = submission("a-good", 0, ("quantile", "pmf")).copy()
    table.loc[table.index[table.target == "trend"][0], "value"] = 5
    table.loc[table.index[table.target == "trend"][-1], "location"] = "nowhere"
    write(path_of("a-good", 0), table)
    assert parimutuel.forecast("hub", target="trend").summary["left_out"]
    result = parimutuel.forecast("hub", target="cases")
    assert result.summary["left_out"] == bring_in(target="cases")["left_out"] == []
    assert "30 tasks" in result._repr_html_()
    assert "Rounds" not in result._repr_html_()


def played(ids, questions):
    hosted = Hosted("number", id=ids)
    for week in range(2):
        asked = questions(week)
        hosted.open(f"week {week}", asked[ids])
        for error, who in enumerate("abc"):
            hosted.submit(who, f"week {week}", asked[ids].assign(x=asked.truth + error**2 - 2))
        hosted.close(f"week {week}")
        hosted.truth(f"week {week}", asked)
    hosted.work()
    return hosted


def assert_moves_in_again(hosted):
    commands.take_out("pets", Path("out"), as_hub=True)
    assert set(opened("out").model_id) == {"a-model", "b-model", "c-model", "parimutuel-market"}
    bring_in("again", "out")
    again = Imported("again").standings()["entrants"]
    for name, row in hosted.standings()["entrants"].items():
        assert again[f"{name}-model"]["score"] == pytest.approx(row["score"])
        assert again[f"{name}-model"]["skill"] == pytest.approx(row["skill"])
    (about,) = config("out", "tasks")["rounds"][0]["model_tasks"][0]["target_metadata"]
    return about


def test_an_id_called_target_stays_an_id_and_a_series_is_declared_as_one():
    asked = pd.DataFrame({"target": ["north", "south"], "truth": [10, 20]})
    about = assert_moves_in_again(played(["target"], lambda week: asked))
    assert about["is_step_ahead"]
    series = pd.read_parquet("out/target-data/time-series.parquet")
    assert list(series) == ["round_id", "target", "observation", "as_of"]


def test_a_contest_about_time_declares_its_step_and_keeps_its_earlier_truth():
    truth = TRUTH.rename(columns={"observation": "truth", "target_end_date": "date"})
    hosted = played(["location", "date"], lambda week: truth[truth.date == WEEKS[week + 4]])
    hosted.must("post", "truth", file=as_file(truth[:12]))
    about = assert_moves_in_again(hosted)
    assert (about["is_step_ahead"], about["time_unit"]) == (True, "week")
    series = pd.read_parquet("out/target-data/time-series.parquet")
    assert sorted(set(series.date.astype(str))) == WEEKS[:6]


@pytest.mark.parametrize("zone", ["UTC", "Japan", "Etc/GMT-2", "EST5EDT"])
def test_a_zone_that_the_schema_lacks_becomes_a_place_with_its_clock(zone):
    place = listed_zone(zone)
    assert place != zone
    for month in (1, 7):
        moment = datetime(datetime.now(UTC).year, month, 15)
        assert ZoneInfo(place).utcoffset(moment) == ZoneInfo(zone).utcoffset(moment)


def test_the_places_that_stay_as_they_are_are_in_the_schema():
    schema = read_schema("v6.0.0", "admin-schema.json")
    listed = set(schema["properties"]["timezone"]["enum"])
    places = [zone for zone in zones() if "/" in zone and not zone.startswith("Etc/")]
    assert set(map(listed_zone, [*places, "UTC"])) <= listed
