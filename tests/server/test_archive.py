"""A whole hub moves out as one hubverse folder, and in again."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import yaml
from exported import SERVERS_MODELS, assert_same_standings, config, opened, teams_rows
from full_hub import write_full_hub
from hosted import as_file, browser, content
from hosted_hub import KINDS, OPEN, PAST, HostedHub, import_hub
from hubs import MODELS, ROUNDS, TRUTH, WEEKS, changed_tasks, path_of, submission, write, write_hub
from imported import SERIES, Imported, bring_in, versions

import parimutuel
from parimutuel.server.hubs import hub_names
from parimutuel.server.models import Blob, Hub, HubFile, Round, Submission
from parimutuel.server.transfer import commands

pytestmark = pytest.mark.usefixtures("importing")

ORIGINALS = Path("out/auxiliary-data/parimutuel/originals")
IDS = "horizon,location,target_end_date"


def take_out(name="flu", folder="out"):
    commands.take_out(f"hubs/{name}", Path(folder), as_hub=True)
    return opened(folder)


def download(hosted):
    response = hosted.ask("get", "hub.zip")
    assert response.streaming
    archive = zipfile.ZipFile(io.BytesIO(response.getvalue()))
    assert len(set(archive.namelist())) == len(archive.namelist())
    shutil.rmtree("out", ignore_errors=True)
    archive.extractall("out")
    return opened("out")


def metadata(model):
    return yaml.safe_load(Path(f"out/model-metadata/{model}.yml").read_text())


def test_every_file_comes_out_as_it_went_in():
    write_full_hub(("quantile", "sample", "cdf", "pmf"))
    extras = {
        "LICENSE": b"The hub's licence.",
        "auxiliary-data/places.csv": b"location\n06\n",
        "model-metadata/a-good.yaml": b"# Ours\nlicense: OGL-3.0\n",
        "model-metadata/b-fair.yml": b"designated_model: false\nlicense: OGL-3.0\n",
        "model-output/a-good/LICENSE.txt": b"The model's licence.",
    }
    for path, data in extras.items():
        write(f"hub/{path}", data)
    # Only a model that the market does not use answers the last round.
    path_of("a-good", 4).unlink()
    path_of("c-poor", 4).unlink()
    bring_in()
    rows = take_out()

    for path in Path("hub").rglob("*.*"):
        name = path.relative_to("hub")
        is_rewritten = name.parts[0] == "hub-config" or path.suffix == ".parquet"
        assert ((ORIGINALS if is_rewritten else "out") / name).read_bytes() == path.read_bytes()
    assert Path("out/LICENSE").read_bytes() == extras["LICENSE"]
    n_sent = sum(len(pd.read_parquet(path_of("c-poor", week))) for week in range(4))
    assert (rows.model_id == "c-poor").sum() == n_sent
    for model in SERVERS_MODELS:
        assert set(rows[rows.model_id == model].output_type) == {"quantile", "sample", "cdf", "pmf"}
        assert metadata(model)["ensemble_of_hub_models"]

    assert "makes its own" in " ".join(bring_in("again", "out")["notes"])
    assert_same_standings("flu", "again")
    pd.testing.assert_frame_equal(teams_rows(take_out("again", "second")), teams_rows(rows))
    assert Path("second/auxiliary-data/parimutuel/earlier/hub.json").exists()

    told = parimutuel.forecast("out", target="cases").summary
    assert set(told["benchmarks"]) == set(SERVERS_MODELS)
    published = Imported("flu-cases").standings()["market"]["score"]
    assert told["benchmarks"]["parimutuel-market"]["score"] == pytest.approx(published)


def test_a_week_on_the_server_is_in_it_once_it_has_closed():
    hosted = HostedHub()
    assert "manage/hub.zip" in content(browser(hosted.organiser).get("/hubs/flu/manage/"))
    for model in ("a-good", "b-fair", "My team"):
        hosted.enrol(model)
    file = submission("a-good", 3, KINDS).to_csv(index=False)
    hosted.must("post", "submissions", "a-good", file=as_file(file))
    # Its other target's rows are sent to this contest alone, and so never count.
    cases = f"/api/contests/flu-cases/rounds/{OPEN}"
    hosted.must(
        "post", f"{cases}/submissions", "b-fair", file=as_file(submission("b-fair", 3, KINDS))
    )
    wide = f"{IDS},0.1,0.5,0.9\n0,US,{OPEN},90,100,110\n"
    hosted.must("post", f"{cases}/submissions", "My team", file=as_file(wide))
    hosted.must("post", "metadata", "My team", file=as_file("license: CC0-1.0\n"))
    assert set(download(hosted).reference_date.astype(str)) == set(PAST)

    hosted.must("post", f"{cases}/close")
    hosted.work()
    earlier = pd.DataFrame({"target_end_date": ["2020-01-04"], "location": "US", "observation": 7})
    hosted.must("post", "truth", file=as_file(pd.concat([earlier, TRUTH]).assign(target="cases")))
    hosted.work()
    rows = download(hosted)
    week = rows[rows.reference_date.astype(str) == OPEN]
    assert Path(f"out/model-output/a-good/{OPEN}-a-good.csv").read_text() == file
    assert set(week[week.model_id == "b-fair"].target) == {"cases"}
    assert week[week.model_id == "My_team-model"].value.tolist() == [90, 100, 110]
    assert metadata("My_team-model") == {"license": "CC0-1.0"}
    series = pd.read_parquet("out/target-data/time-series.parquet")
    assert len(series[series.as_of == series.as_of.max()]) == len(TRUTH) + 1
    assert (ORIGINALS / "target-data/time-series.csv").exists()

    bring_in("again", "out", schedule=True)
    hosted.entrant("My team").in_group.update(name="My_team-model")
    assert_same_standings("flu", "again", with_market=False)
    assert len(set(Round.objects.filter(name=OPEN).values_list("closes", flat=True))) == 1


def test_a_weekly_file_that_leaves_out_a_target_is_in_it_as_it_came():
    hosted = HostedHub()
    hosted.enrol("a-good")
    # A hub's tasks.json may list an output type that has no contest.
    with changed_tasks() as rounds:
        outputs = rounds[0]["model_tasks"][0]["output_type"]
        outputs["mean"] = outputs["quantile"] | {"output_type_id": {"required": None}}
    import_hub(schedule=False)
    file = submission("a-good", 3, ("quantile", "mean")).to_csv(index=False, na_rep="NA")
    hosted.must("post", "submissions", "a-good", file=as_file(file))
    hosted.must("post", f"/api/contests/flu-cases/rounds/{OPEN}/close")
    hosted.work()
    rows = download(hosted)
    assert "mean" in set(rows.output_type)
    assert Path(f"out/model-output/a-good/{OPEN}-a-good.csv").read_text() == file


def test_a_file_is_cut_while_one_of_its_targets_is_sealed():
    hosted = HostedHub()
    # As release 0.1.0 could leave a hub, whose contests had their own deadlines.
    Round.objects.filter(contest__name="flu-trend", name=PAST[-1]).update(published=None)
    rows = download(hosted)
    assert set(rows[rows.reference_date.astype(str) == PAST[-1]].target) == {"cases"}
    assert not list(ORIGINALS.rglob(f"{PAST[-1]}*"))


def test_corrections_and_rulings_move_with_it():
    write_hub(("quantile", "mean"))
    write(SERIES, versions(error=9))
    write("hub/model-metadata/b-fair.yml", b"license: OGL-3.0\ndesignated_model: false\n")
    bring_in()
    hosted = Imported("flu-cases-mean")
    hosted.truth(ROUNDS[1], f"{IDS},truth\n0,US,{WEEKS[1]},77\n")
    hosted.truth(ROUNDS[2], f"{IDS}\n1,06,{WEEKS[3]}\n", status="void")
    hosted.work()
    take_out()
    bring_in("again", "out")
    assert_same_standings("flu", "again", with_market=False)
    assert (
        len(pd.read_csv("out/auxiliary-data/parimutuel/contests/flu-cases-mean/observations.csv"))
        == 48
    )

    hosted.must("post", "/api/hubs/flu/designate", json={"name": "b-fair", "designated": True})
    hosted.manage(f"entrants/{hosted.entrant('c-poor').pk}/manage/", do="ruling")
    shutil.rmtree("out")
    take_out()
    assert metadata("b-fair") == {"license": "OGL-3.0", "designated_model": True}
    bring_in("third", "out")
    assert Imported("third-cases-mean").entrant("c-poor").is_disqualified


def test_a_hub_with_no_stored_config_gets_one_from_its_contests():
    write_hub(("quantile", "pmf"))
    with changed_tasks() as rounds:
        levels = rounds[0]["model_tasks"][0]["output_type"]["quantile"]["output_type_id"]
        levels |= {"required": [0.1, 0.9], "optional": [0.5]}
    write(SERIES, versions(error=9))
    bring_in()
    HubFile.objects.all().delete()
    rows = take_out()
    assert len(teams_rows(rows)) == len(MODELS) * len(ROUNDS) * len(submission("a-good", 0, KINDS))
    bring_in("again", "out")
    assert_same_standings("flu", "again")


def test_an_early_version_is_written_in_version_6():
    write_hub(("quantile", "median"))
    with changed_tasks() as rounds:
        outputs = rounds[0]["model_tasks"][0]["output_type"]
        outputs["quantile"]["output_type_id"] = {"required": [0.1, 0.9], "optional": [0.5]}
        outputs["median"]["output_type_id"] = {"required": None, "optional": ["NA"]}
        for output in outputs.values():
            del output["is_required"]
    admin = {"repository_url": "https://github.com/agency/flu", "file_format": ["csv"]}
    admin |= {"hub_models": [], "timezone": "CET"}
    write("hub/hub-config/admin.json", json.dumps(admin).encode())
    truth = versions().reset_index(drop=True)
    truth.loc[len(TRUTH) + 2, "observation"] = 1e7  # A revision that is held.
    write("elsewhere.csv", truth)
    bring_in(truth=Path("elsewhere.csv"))
    assert Imported("flu-cases-quantile").standings()["held"]
    take_out()
    assert 1e7 in pd.read_parquet("out/target-data/time-series.parquet").observation.to_numpy()
    assert config("out", "admin")["repository"]["owner"] == "agency"
    assert config("out", "admin")["additional_metadata"]["hub_models"] == []
    assert {path.suffix for path in Path("out/model-output").glob("*/*")} == {".csv"}
    bring_in("again", "out")
    assert_same_standings("flu", "again")


def test_a_damaged_file_is_written_from_the_predictions_that_were_read():
    write_hub()
    bring_in()
    rows = take_out()
    damaged = Submission.objects.filter(entrant__name="a-good").values("file")
    Blob.objects.filter(pk__in=damaged).update(packed=b"spoilt")
    again = take_out(folder="second")
    pd.testing.assert_frame_equal(teams_rows(again), teams_rows(rows))


def test_a_name_means_the_contest_if_there_is_one():
    write_hub(("quantile", "mean"))
    bring_in()
    commands.take_out("flu", Path("whole"), as_hub=True)
    assert Path("whole/auxiliary-data/parimutuel/hub.json").exists()
    with pytest.raises(parimutuel.InputError, match="is a hub"):
        commands.take_out("flu", Path("plain"), as_hub=False)
    Hub.objects.filter(name="flu").update(name="flu-cases-mean")
    told = commands.take_out("flu-cases-mean", Path("contest"), as_hub=True)
    assert "export hubs/flu-cases-mean" in told
    assert parimutuel.forecast("contest").summary["reproduced"]


def test_a_respelled_name_keeps_its_letters_without_their_accents():
    ids = hub_names.model_ids(["Équipe Zürich", "Equipe Zurich"])
    assert list(ids.values()) == ["Equipe_Zurich-model", "Equipe_Zurich-model_2"]


def test_a_truth_that_was_given_is_kept_whether_a_file_or_a_folder(monkeypatch):
    write_hub()
    monkeypatch.setenv("HOME", str(Path.cwd()))
    truth = versions().reset_index(drop=True)
    given = Path("given.parquet")

    def assert_kept(out, *paths):
        bring_in(truth="~" / given)
        take_out(folder=out)
        folder = Path(out, "auxiliary-data/parimutuel/given-truth")
        kept = [path for path in folder.rglob("*") if path.is_file()]
        assert {path.relative_to(folder): path.read_bytes() for path in kept} == {
            path: path.read_bytes() for path in paths
        }

    truth.to_parquet(given)
    assert_kept("first", given)
    given.unlink()
    truth.to_parquet(given, partition_cols=["location"])
    assert_kept("second", *given.glob("*/*.parquet"))
