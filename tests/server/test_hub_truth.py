"""One file of truth for all a hub's contests."""

from itertools import product

import pandas as pd
import pytest
from hosted import as_file, content, frame
from hosted_hub import OPEN, HostedHub, import_hub
from hubs import (
    LEVELS,
    PLACES,
    ROUNDS,
    TRENDS,
    TRUTH,
    WEEKS,
    changed_tasks,
    model_task,
    path_of,
    submission,
    write,
    write_hub,
)
from imported import Imported, bring_in

from parimutuel.server.models import Observations, Truth

pytestmark = pytest.mark.usefixtures("importing")
THRESHOLDS = [90, 100, 110]


def oracle():
    rows = product(WEEKS, PLACES, (0, 1), TRENDS)
    trends = pd.DataFrame(
        rows, columns=["target_end_date", "location", "horizon", "output_type_id"]
    )
    happened = trends.output_type_id == trends.horizon.map({0: "flat", 1: "up"})
    trends = trends.assign(target="trend", output_type="pmf", oracle_value=happened.astype(int))
    cases = TRUTH.rename(columns={"observation": "oracle_value"})
    return pd.concat([cases.assign(target="cases", output_type="quantile"), trends])


def truths(hosted, contest, round=OPEN):
    response = hosted.ask("get", f"/api/contests/{contest}/rounds/{round}/truth.csv")
    return frame(response).fillna({"location": "NA"})


def test_a_time_series_scores_numbers_and_the_oracle_categories_too():
    hosted = HostedHub()
    published = TRUTH.rename(columns={"target_end_date": "date", "observation": "value"})
    told = hosted.must("post", "truth", file=as_file(published))
    assert [contest["name"] for contest in told["contests"]] == ["flu-cases"]
    assert "The file has no truth for 'flu-trend'." in told["notes"]
    cases = truths(hosted, "flu-cases").merge(TRUTH)
    assert len(cases) == 6
    assert (cases.truth == cases.observation).all()

    told = hosted.must("post", "truth", file=as_file(oracle()))
    assert [len(contest["rounds"]) for contest in told["contests"]] in ([0, 5], [5, 0])
    trends = truths(hosted, "flu-trend")
    assert trends.truth.tolist() == trends.horizon.map({0: "flat", 1: "up"}).tolist()


def test_a_file_that_one_contest_refuses_changes_none():
    hosted = HostedHub()
    before = Truth.objects.count(), Observations.objects.count()
    table = oracle()
    in_thousands = table.oracle_value.where(table.target == "trend", table.oracle_value / 1000)
    two_trends = table.oracle_value.where(table.target == "cases", 1)
    for values, reason in [(in_thousands, "other units"), (two_trends, "another truth")]:
        response = hosted.ask("post", "truth", file=as_file(table.assign(oracle_value=values)))
        assert response.status_code == 422
        assert reason in content(response)
    assert (Truth.objects.count(), Observations.objects.count()) == before


def test_rounds_that_a_later_import_adds_get_what_was_uploaded():
    hosted = HostedHub(schedule=False)
    hosted.manage("manage/", do="observations", status="final", file=as_file(TRUTH))
    import_hub()
    assert truths(hosted, "flu-cases").truth.notna().all()


def test_where_only_a_horizon_gives_the_date():
    write_hub(renamed={"target_end_date": None})
    bring_in()
    hosted = Imported("flu")
    hosted.must("post", "/api/hubs/flu/truth", file=as_file(TRUTH))
    found = truths(hosted, "flu", ROUNDS[2])
    found = found.assign(target_end_date=[WEEKS[2 + ahead] for ahead in found.horizon]).merge(TRUTH)
    assert len(found) == 6
    assert (found.truth == found.observation).all()


def test_a_cdf_takes_marks_or_the_series_and_a_file_must_say_which_target():
    write_hub()
    rate = model_task("rate", ["quantile"], {"type": "double"})
    rate["output_type"] = {"cdf": {"output_type_id": {"required": THRESHOLDS}}}
    with changed_tasks() as rounds:
        rounds[0]["model_tasks"].append(rate)
    cases = submission("a-good", 0, ("quantile",))
    levels = cases.output_type_id.astype(float)
    thresholds = levels.map(dict(zip(LEVELS, THRESHOLDS, strict=True)))
    rates = cases.assign(target="rate", output_type="cdf", output_type_id=thresholds, value=levels)
    write(path_of("a-good", 0), pd.concat([cases, rates]))
    bring_in()
    hosted = Imported("flu-rate-cdf")

    response = hosted.ask("post", "/api/hubs/flu/truth", file=as_file(TRUTH))
    assert response.json()["errors"][0]["column"] == "target"
    marks = TRUTH.merge(pd.DataFrame({"output_type_id": THRESHOLDS}), how="cross")
    marks["oracle_value"] = (marks.pop("observation") <= marks.output_type_id).astype(int)
    marks = marks.assign(target="rate", output_type="cdf")
    hosted.must("post", "/api/hubs/flu/truth", file=as_file(marks))
    found = truths(hosted, "flu-rate-cdf", ROUNDS[0]).merge(TRUTH)
    assert len(found) == 6
    assert all(((found.truth <= end) == (found.observation <= end)).all() for end in THRESHOLDS)

    hosted.must("post", "truth", file=as_file(TRUTH))
    hosted.must("post", "/api/hubs/flu/truth", file=as_file(marks))
    assert truths(hosted, "flu-rate-cdf", ROUNDS[0]).truth.tolist() == found.observation.tolist()
