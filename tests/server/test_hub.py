"""A hubverse folder moves in, is carried on here, and moves out again."""

import shutil
from copy import deepcopy
from itertools import product
from pathlib import Path

import hubs
import numpy as np
import pandas as pd
import pytest
from hosted import Hosted, browser, content, frame
from hubs import MODELS, ROUNDS, TRUTH, WEEKS, changed_tasks, path_of, submission, write, write_hub
from imported import SERIES, Imported, bring_in, versions
from pandas.testing import assert_frame_equal

import parimutuel
from parimutuel.inputs.hub.submissions import RoundReader
from parimutuel.server.models import Contest, Submission, Token, Truth
from parimutuel.server.people import credentials
from parimutuel.server.transfer import commands

pytestmark = pytest.mark.usefixtures("importing")
IDS = ["horizon", "location", "target_end_date"]


def test_the_scores_are_the_weighted_interval_scores_of_the_files():
    write_hub()
    write(SERIES, versions(error=9))
    (told,) = bring_in(benchmark=["b-fair"])["contests"]
    hosted = Imported("flu")
    standings = hosted.standings()["entrants"]
    for model in MODELS:
        rows = pd.concat(submission(model, week, ("quantile",)) for week in range(5)).merge(TRUTH)
        error, level = rows.observation - rows.value, rows.output_type_id.astype(float)
        wis = 2 * np.maximum(level * error, (level - 1) * error).mean()
        assert standings[model]["score"] == pytest.approx(wis)
    assert (told["new_rounds"], told["new_files"]) == (5, 15)
    assert told["benchmarks"] == {"b-fair": standings["b-fair"]["score"]}
    assert (standings["b-fair"]["benchmark"], standings["b-fair"]["credit"]) == (True, 0)
    assert hosted.must("get", "rounds")[0]["closes"] == "2024-01-04T00:00:00Z"
    for page in ("", "standings/", "about/", "rounds/", f"rounds/{ROUNDS[0]}/", "manage/log/"):
        assert browser(hosted.organiser).get(hosted.page + page).status_code == 200
    assert "than the best benchmark, <a" in content(browser().get(hosted.page))

    bring_in("without", ignore=["b-fair"])
    assert_frame_equal(hosted.markets(), Imported("without").markets())


def test_each_round_learns_from_the_truth_as_it_was_then():
    write_hub()
    markets = []
    for name, truth in {
        "revised": versions(error=9),
        "never-revised": versions(error=9)[: len(TRUTH)],
        "right-at-once": versions(),
    }.items():
        write(SERIES, truth)
        bring_in(name)
        markets.append(Imported(name).markets())
    assert_frame_equal(markets[0], markets[1])
    assert not markets[0].equals(markets[2])


@pytest.mark.parametrize("at_first", ["horizon >= 0", "horizon == 0", "location == 'US'"])
def test_every_round_publishes_what_forecast_writes_for_the_folder(at_first):
    write_hub()
    for model in MODELS:
        write(path_of(model, 0), submission(model, 0, ("quantile",)).query(at_first))
    write(SERIES, versions(error=9))
    assert_server_equals_forecast()


def assert_server_equals_forecast():
    bring_in()
    markets = Imported("flu").markets().fillna({"location": "NA"})
    published = markets.melt(IDS, var_name="output_type_id").astype(str)
    written = parimutuel.forecast("hub", round="all").predictions.astype(str)
    both = published.merge(written, on=[*IDS, "output_type_id"])
    assert len(both) == len(published) == len(written)
    assert np.allclose(both.value_x.astype(float), both.value_y.astype(float), rtol=1e-5)


def test_points_are_widened_alike_by_the_server_and_by_forecast():
    write_hub()
    for model, week in product(MODELS, range(len(ROUNDS))):
        rows = submission(model, week, ("quantile",))
        is_point = (rows.horizon == 0) & (week < 2 or model == "a-good")
        middles = rows.groupby(["location", "horizon"]).value.transform("median")
        rows = rows.assign(value=rows.value.mask(is_point, middles))
        write(path_of(model, week), rows[is_point | (rows.horizon > 0)])
    write(SERIES, versions(error=9))
    assert_server_equals_forecast()


def test_an_import_in_two_steps_equals_one_and_a_third_adds_nothing():
    write_hub()
    write(SERIES, truth := versions(error=9))
    bring_in("whole")
    shutil.copytree("hub", "early", ignore=shutil.ignore_patterns(*(f"{it}*" for it in ROUNDS[3:])))
    write("early/target-data/time-series.csv", truth[truth.as_of < ROUNDS[2]])
    assert bring_in(folder="early")["contests"][0]["new_rounds"] == 3
    (told,) = bring_in()["contests"]
    assert (told["new_rounds"], told["new_files"]) == (2, 6)
    whole, steps = Imported("whole"), Imported("flu")
    assert_frame_equal(steps.markets(), whole.markets())
    assert steps.standings() == whole.standings()

    counts = Submission.objects.count(), Truth.objects.count(), steps.contest.entries.count()
    bring_in()
    assert counts == (
        Submission.objects.count(),
        Truth.objects.count(),
        steps.contest.entries.count(),
    )


def test_a_later_import_reads_only_the_latest_rounds_and_those_that_changed(monkeypatch):
    write_hub()
    write(SERIES, versions(n_weeks=1)[:3])
    bring_in()
    read = []
    original = RoundReader.read
    monkeypatch.setattr(
        RoundReader, "read", lambda self, file: read.append(file.title) or original(self, file)
    )
    write(SERIES, versions())
    bring_in()
    assert {name[:10] for name in read} == set(ROUNDS[2:])
    early_truth = frame(Imported("flu").ask("get", f"rounds/{ROUNDS[0]}/truth.csv")).truth
    assert early_truth.tolist() == TRUTH.observation[:6].tolist()

    write(path_of("a-good", 0), submission("b-fair", 0, ("quantile",)))
    assert f"{ROUNDS[0]}-a-good.csv" in " ".join(bring_in()["notes"])


def test_what_was_published_or_corrected_here_stays():
    write_hub()
    write(SERIES, versions(n_weeks=1)[:3])
    bring_in()
    hosted = Imported("flu")
    published = hosted.markets()
    hosted.truth(ROUNDS[0], f"{','.join(IDS)},truth\n0,US,{WEEKS[0]},1234\n")
    write(path_of("a-good", 4), submission("b-fair", 4, ("quantile",)))
    write(SERIES, versions())
    notes = bring_in()["notes"]
    assert any(f"{WEEKS[4]}-a-good.csv" in it and "after the round closed" in it for it in notes)
    assert_frame_equal(hosted.markets(), published)
    truth = frame(hosted.ask("get", f"rounds/{ROUNDS[0]}/truth.csv")).truth
    assert truth.tolist() == [*TRUTH.observation[:2], 1234, *TRUTH.observation[3:6]]
    commands.take_out("flu", Path("out"), as_hub=False)
    assert parimutuel.forecast("out").summary["reproduced"]


def test_each_target_and_output_type_is_a_contest_that_moves_out_and_in_again():
    write_hub(hubs.OUTPUTS)
    write(SERIES, versions(error=9))
    trends = TRUTH.assign(target="trend", output_type="pmf", output_type_id="up", oracle_value=1)
    write("hub/target-data/oracle-output.csv", trends.drop(columns="observation"))
    told = {it["name"]: it for it in bring_in()["contests"]}
    assert set(told) == {"flu-cases-quantile", "flu-cases-median", "flu-cases-mean", "flu-trend"}
    for name, first in told.items():
        commands.take_out(name, Path(name), as_hub=True)
        assert parimutuel.forecast(name).summary["reproduced"]
        (again,) = bring_in(f"again-{name}", name)["contests"]
        assert again["market"] == pytest.approx(first["market"])
        assert again["benchmarks"] == {"parimutuel-market": pytest.approx(first["market"])}
    series = pd.read_parquet("flu-cases-mean/target-data/time-series.parquet")
    assert list(series) == ["target", "location", "target_end_date", "observation", "as_of"]


@pytest.fixture
def live():
    """A hub whose fifth round closes tomorrow, and an entrant of it."""
    write_hub(("quantile", "pmf"))
    end = (pd.Timestamp.now() - pd.Timestamp(ROUNDS[4])).days + 1
    with changed_tasks() as rounds:
        rounds[0]["submissions_due"] |= {"start": end - 3, "end": end}
        rounds[0]["model_tasks"][0]["task_ids"]["reference_date"]["optional"] = WEEKS[:6]
    assert "deadline has not passed" in " ".join(bring_in(target="cases")["notes"])
    bring_in(target="cases", schedule=True)
    hosted = Imported("flu")
    hosted.enrol("new")
    return hosted


def test_the_rounds_to_come_open_on_their_days_and_take_the_hubs_files(live):
    told = live.must("get", "rounds")
    assert [it["state"] for it in told] == ["closed"] * 4 + ["open", "scheduled"]
    assert pd.Timestamp(told[5]["opens"]) - pd.Timestamp(told[4]["closes"]) == pd.Timedelta(days=3)
    assert told[5]["questions"] == 6
    assert len(live.must("get", f"rounds/{ROUNDS[4]}/submissions")) == 3
    for path in (path_of("a-good", 4), path_of("c-poor", 4)):
        receipt = live.submit("new", ROUNDS[4], path.read_bytes(), path.name).json()
        read = frame(
            live.ask("get", f"rounds/{ROUNDS[4]}/submissions/{receipt['receipt']}.csv", "new")
        )
        sent = submission(path.parent.name, 4, ("quantile", "pmf")).query("target == 'cases'")
        assert np.sort(read.iloc[:, 3:], axis=None) == pytest.approx(np.sort(sent.value))
        assert "passed over 18 rows for 'trend'" in receipt["notes"][0].lower()


@pytest.mark.parametrize(
    ("column", "cell", "line", "says"),
    [
        ("reference_date", WEEKS[3], 3, "is not 2024-02-03, the round"),
        ("location", "6", 3, "not one of the round's questions"),
        ("output_type_id", "0.4", 3, "is not one of"),
        ("output_type_id", "0.1", 3, "a row is repeated"),
        ("value", -1, 3, "below 0, the least allowed"),
        ("value", 1e60, 3, "beyond 1e+50"),
        ("value", 1000, 4, "quantiles fall"),
        ("value", None, 3, "a value is missing"),
    ],
)
def test_a_faulty_hub_file_is_refused_with_its_line(live, column, cell, line, says):
    table = submission("a-good", 4, ("quantile",)).copy()
    table.loc[1, column] = cell
    (error,) = live.try_to_submit("new", ROUNDS[4], table).json()["errors"]
    assert says in error["message"]
    assert error["line"] == line


def test_an_import_follows_a_file_but_never_replaces_an_upload(live):
    def counted(model):
        bring_in(target="cases", schedule=True)
        return (
            live.contest.rounds.get(name=ROUNDS[4]).submissions.filter(entrant__name=model).last()
        )

    first = counted("a-good").file_id
    for source, is_first in [("b-fair", False), ("a-good", True)]:
        write(path_of("a-good", 4), submission(source, 4, ("quantile", "pmf")))
        assert (counted("a-good").file_id == first) == is_first
    live.tokens["b"] = credentials.issue(Token, entrant=live.entrant("b-fair"))
    receipt = live.submit("b", ROUNDS[4], submission("c-poor", 4, ("quantile",))).json()["receipt"]
    write(path_of("b-fair", 4), submission("a-good", 4, ("quantile",)))
    assert str(counted("b-fair").receipt) == receipt


def test_a_round_that_the_hub_has_changed_is_renewed_by_cancelling_it(live):
    write(path_of("a-good", 5), submission("a-good", 5, ("quantile",)))
    with changed_tasks() as rounds:
        rounds[0]["model_tasks"][0]["task_ids"]["location"]["optional"] = [*hubs.PLACES, "new"]
    assert "cancel it and import" in " ".join(bring_in(target="cases", schedule=True)["notes"])
    live.must("post", f"rounds/{WEEKS[5]}/cancel")
    bring_in(target="cases", schedule=True)
    assert live.must("get", "rounds")[5]["questions"] == 8


def test_categories_are_known_by_their_names():
    write_hub(("pmf",))
    trends = TRUTH.assign(output_type="pmf", output_type_id="up", oracle_value=1)
    write("hub/target-data/oracle-output.csv", trends.drop(columns="observation"))
    bring_in()
    with changed_tasks() as rounds:
        rounds[0]["model_tasks"][1]["output_type"]["pmf"]["output_type_id"]["required"].reverse()
    assert bring_in()["contests"][0]["new_truths"] == 0


@pytest.mark.parametrize("change", ["levels", "column"])
def test_a_season_in_another_form_is_another_contest(change):
    write_hub()
    write(SERIES, versions())
    (first,) = bring_in()["contests"]
    table = submission("a-good", 5, ("quantile",))
    with changed_tasks() as rounds:
        rounds.append(deepcopy(rounds[0]))
        task = rounds[1]["model_tasks"][0]
        task["task_ids"]["reference_date"]["optional"] = [WEEKS[5]]
        if change == "levels":
            task["output_type"]["quantile"]["output_type_id"]["required"] = [0.2, 0.5, 0.9]
            table = table.replace({"output_type_id": {"0.1": "0.2"}})
        else:
            task["task_ids"]["age"] = {"required": None, "optional": ["old", "young"]}
            table = pd.concat([table.assign(age="old"), table.assign(age="young")])
    write(path_of("a-good", 5), table)
    old, new = bring_in()["contests"]
    assert (old["market"], old["new_rounds"]) == (first["market"], 0)
    assert (new["name"], new["new_files"]) == (f"flu-from-{WEEKS[5]}", 1)


def test_a_horizon_counts_from_the_origin_when_a_round_is_named_otherwise():
    write_hub(("mean",), renamed={"target_end_date": None})
    with changed_tasks() as rounds:
        rounds[0] |= {"round_id_from_variable": False, "round_id": "first"}
        rounds[0]["submissions_due"] = {"start": WEEKS[0], "end": WEEKS[1]}
    shutil.rmtree("hub/model-output")
    table = submission("a-good", 0, ("mean",))
    write("hub/model-output/a-good/first-a-good.csv", table.drop(columns="target_end_date"))
    write(SERIES, TRUTH)
    errors = table.merge(TRUTH).eval("value - observation")
    assert bring_in()["contests"][0]["mean"] == pytest.approx(np.mean(errors**2))
    score = parimutuel.forecast("hub").summary["mean"]["score"]
    assert score == pytest.approx(np.mean(errors**2) ** 0.5)


def test_any_contest_takes_a_hubs_file():
    hosted, table = Hosted("quantiles", id=IDS), submission("a-good", 0, ("quantile", "mean"))
    hosted.open("r1", table[IDS].drop_duplicates())
    assert hosted.submit("a", "r1", table).json()["answered"] == 6
    assert "lacks the level 0.5" in content(hosted.try_to_submit("a", "r1", table.drop(index=1)))


def test_a_folder_that_is_no_hub_makes_no_contest():
    with pytest.raises(parimutuel.InputError, match="not a hub's folder"):
        bring_in(folder=".")
    assert not Contest.objects.exists()
