"""A hub's models that are not designated, their metadata, and the plain mean and median."""

import json
from pathlib import Path

import pandas as pd
import pytest
from hosted import as_file, browser, content, frame, person
from hosted_hub import OPEN, HostedHub, import_hub
from hubs import ROUNDS, path_of, submission, write, write_hub
from imported import SERIES, Imported, bring_in, versions
from pandas.testing import assert_frame_equal

import parimutuel

pytestmark = pytest.mark.usefixtures("importing")


def say(model, designated):
    write(f"hub/model-metadata/{model}.yml", f"designated_model: {designated}\n".encode())


def test_such_a_model_is_ranked_but_is_no_part_of_the_market_or_its_baselines():
    write_hub()
    write(SERIES, versions())
    bring_in("without", ignore=["a-good"])
    forecast_without = parimutuel.forecast("hub", ignore="a-good")
    say("a-good", "false")
    say("b-fair", "true")  # The third does not say.
    told = bring_in()
    assert any("designated_model: false: 'a-good'" in note for note in told["notes"])
    assert told["contests"][0]["benchmarks"] == {}
    hosted = Imported("flu")
    for name in ("market", "mean", "median"):
        path = f"rounds/{ROUNDS[-1]}/{name}.csv"
        expected = frame(Imported("without").ask("get", path))
        assert_frame_equal(frame(hosted.ask("get", path)), expected)
    row = hosted.standings()["entrants"]["a-good"]
    assert (row["rank"], row["credit"]) == (1, 0)
    assert (row["designated"], row["benchmark"]) == (False, False)
    for page in (f"{hosted.page}standings/", "/hubs/flu/"):
        assert "not designated" in content(browser().get(page))

    result = parimutuel.forecast("hub")
    assert_frame_equal(result.predictions, forecast_without.predictions)
    assert result.summary["median"] == forecast_without.summary["median"]
    assert result.summary["benchmarks"] == {}
    assert result.summary["not_designated"]["a-good"]["score"] == pytest.approx(row["score"])
    assert "a-good (not designated)" in result._repr_html_()


def test_where_no_designated_model_answers_the_others_stand_in():
    write_hub(("quantile", "mean"))
    write(SERIES, versions())
    for week in range(len(ROUNDS)):
        write(path_of("c-poor", week), submission("c-poor", week, ("quantile",)))
    bring_in("all")
    say("a-good", "false")
    say("b-fair", "false")
    assert "No designated model forecasts 'cases (mean)'" in " ".join(bring_in()["notes"])
    assert_frame_equal(Imported("flu-cases-mean").markets(), Imported("all-cases-mean").markets())
    assert Imported("flu-cases-mean").standings()["entrants"]["a-good"]["credit"] > 0
    assert Imported("flu-cases-quantile").standings()["entrants"]["a-good"]["credit"] == 0
    targets = parimutuel.forecast("hub").summary["targets"]
    assert [len(own["experts"]) for own in targets] == [1, 2]


def test_the_mean_is_that_of_the_entrants_files():
    write_hub()
    bring_in()
    files = [submission(model, 0, ("quantile",)) for model in ("a-good", "b-fair", "c-poor")]
    expected = sum(file.value for file in files) / 3
    hosted = Imported("flu")
    mean = frame(browser().get(f"{hosted.page}rounds/{ROUNDS[0]}/mean.csv"))
    assert sorted(mean.iloc[:, 3:].to_numpy().ravel()) == pytest.approx(sorted(expected))
    assert "mean.csv" in content(browser().get(f"{hosted.page}rounds/{ROUNDS[0]}/"))


def designations(hosted, name):
    return set(hosted.entrant(name).in_group.values_list("is_designated", flat=True))


def test_a_later_import_follows_the_metadata_until_an_organiser_decides():
    hosted = HostedHub()
    say("a-good", "false")
    import_hub()
    assert designations(hosted, "a-good") == {False}
    page = f"/hubs/flu/entrants/{hosted.entrant('a-good').pk}/manage/"
    hosted.press(hosted.organiser, page, do="designate")
    import_hub()
    assert designations(hosted, "a-good") == {True}

    hosted.must("post", "designate", json={"name": "a-good", "designated": False})
    hosted.enrol("a-good")
    assert hosted.send("a-good", hosted.contest).status_code == 201
    round = f"/api/contests/{hosted.contest.name}/rounds/{OPEN}"
    hosted.must("post", f"{round}/close")
    hosted.work()
    assert pd.isna(frame(hosted.ask("get", f"{round}/market.csv")).iloc[:, 3:]).all(axis=None)


def test_a_model_that_enters_here_follows_the_metadata_that_was_imported():
    say("d-new", "false")  # It has no forecasts in the folder.
    hosted = HostedHub()
    hosted.enrol("d-new")
    assert designations(hosted, "d-new") == {False}


def test_an_ensemble_of_the_hubs_models_that_enters_here_is_left_out_of_the_market():
    write("hub/model-metadata/d-new.yml", b"designated_model: true\nensemble_of_hub_models: true\n")
    hosted = HostedHub()
    hosted.enrol("d-new")
    assert designations(hosted, "d-new") == {False}


def test_a_benchmark_that_is_named_for_one_target_is_one_in_the_whole_hub():
    hosted = HostedHub()
    import_hub(target="cases", benchmark=["c-poor"])
    hosted.work()
    assert len(hosted.contests) == 2
    for contest in hosted.contests:
        assert Imported(contest.name).standings()["entrants"]["c-poor"]["benchmark"]
        assert contest.entries.filter(text="Made 'c-poor' a benchmark.").count() == 1


def test_a_team_uploads_its_metadata_which_no_import_replaces():
    hosted = HostedHub()
    hosted.enrol("a-good")
    text = "team_abbr: a\nmodel_abbr: good\nlicense: OGL-3.0\ndesignated_model: false\n"
    licence = as_file("You may copy this.", "terms.txt")
    told = hosted.must("post", "metadata", "a-good", file=as_file(text), licence=licence)
    assert not told["designated"]
    say("a-good", "true")
    import_hub()
    assert designations(hosted, "a-good") == {False}
    assert hosted.hub.read_file("model-metadata/a-good.yml") == text.encode()
    assert hosted.hub.read_file("model-output/a-good/LICENSE.txt") == b"You may copy this."

    owner = person("owner")
    owner.joined.add(*hosted.contests)
    hosted.entrant("a-good").in_group.update(owner=owner)
    page = f"/hubs/flu/entrants/{hosted.entrant('a-good').pk}/metadata/"
    hosted.press(owner, page, do="metadata", file=as_file("methods: <b>New</b>"))
    assert "methods: &lt;b&gt;New" in content(browser(owner).get(page))
    assert designations(hosted, "a-good") == {True}

    hosted.must("post", "designate", json={"name": "a-good", "designated": True})
    told = hosted.must("post", "metadata", "a-good", file=as_file(text))
    assert told["designated"]
    assert "organiser has decided" in told["notes"][0]


def test_nor_does_an_import_overrule_a_model_whose_name_a_hub_would_respell():
    write("hub/model-output/d-new-2/2024-01-06-d-new-2.csv", submission("a-good", 0, ("quantile",)))
    hosted = HostedHub()
    hosted.enrol("d-new-2")
    hosted.must("post", "metadata", "d-new-2", file=as_file("designated_model: false\n"))
    import_hub()
    assert designations(hosted, "d-new-2") == {False}


def test_a_model_does_not_get_the_metadata_of_one_whose_id_is_its_name():
    hosted = HostedHub()
    hosted.enrol("My team")
    hosted.must("post", "metadata", "My team", file=as_file("methods: Ours alone\n"))
    rival = person("rival")
    rival.joined.add(*hosted.contests)
    hosted.enrol("My_team-model")
    entrant = hosted.entrant("My_team-model")
    entrant.in_group.update(owner=rival)
    page = browser(rival).get(f"/hubs/flu/entrants/{entrant.pk}/metadata/")
    assert page.status_code == 200
    assert "Ours alone" not in content(page)


def test_faulty_metadata_is_refused_with_its_cause():
    schema = {"properties": {"license": {"enum": ["CC0-1.0"]}}, "required": ["license"]}
    write("hub/hub-config/model-metadata-schema.json", json.dumps(schema).encode())
    hosted = HostedHub()
    hosted.enrol("a-good")
    for text, says in {
        "methods: none": "'license' is a required property",
        "license: mine": "license: 'mine' is not one of",
        "license: CC0-1.0\nteam_abbr: b\nmodel_abbr: fair": "describes 'b-fair'",
        "license: CC0-1.0\ndesignated_model: maybe": "must be true or false",
        "license: [": "cannot be read as YAML",
        "a: &a [1]\nb: *a": "it has an alias",
        "just words": "must be YAML",
        b"\xff\xfe": "not text",
    }.items():
        response = hosted.ask("post", "metadata", "a-good", file=as_file(text))
        assert response.status_code == 422
        assert says in response.json()["errors"][0]["message"]
    assert not hosted.hub.files.filter(is_uploaded=True).exists()

    Path("hub/hub-config/model-metadata-schema.json").write_text('{"$ref": "other.json"}')
    import_hub()
    assert hosted.ask("post", "metadata", "a-good", file=as_file("a: 1")).status_code == 409
