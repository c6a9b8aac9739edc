"""Members and organisers can be removed, and the disqualified are barred and marked."""

import html
import io
import re
import zipfile

import pandas as pd
import pytest
import yaml
from hosted import Hosted, answers_to, browser, content, person, truth_of
from pandas.testing import assert_frame_equal

import parimutuel

PEOPLE = "manage/people/"


def secret_of(response):
    return html.unescape(re.search(r'id="secret" readonly value="([^"]+)"', content(response))[1])


def join(link, who):
    assert browser(who).post(link, {"do": "accept"}).status_code == 302
    return who


def enter(hosted, who, name):
    return browser(who).post(hosted.page + "enter/", {"do": "enter", "name": name})


def rule(hosted, name, **fields):
    hosted.manage(f"entrants/{hosted.entrant(name).pk}/manage/", do="ruling", **fields)


def test_everyone_who_has_joined_is_listed():
    hosted = Hosted()
    join(secret_of(hosted.manage(PEOPLE, 200, do="invite")), person("lurker"))
    assert re.search("lurker.*no model yet", content(hosted.manage(PEOPLE, 200)))


@pytest.mark.parametrize("is_public", [True, False])
def test_a_removed_member_loses_access_until_invited_again(is_public):
    hosted = Hosted("number", public=is_public)
    hosted.open("r1", "id\np\n")
    link = secret_of(hosted.manage(PEOPLE, 200, do="invite"))
    ada = join(link, person("ada"))
    own_page = enter(hosted, ada, "mine")["Location"]
    hosted.tokens["mine"] = secret_of(browser(ada).post(own_page, {"do": "token", "label": "x"}))
    hosted.submit("mine", "r1", "id,x\np,1\n")

    hosted.manage(PEOPLE, do="remove_member", person=ada.pk)
    assert hosted.contest.entries.first().text == "Removed the member 'ada'."
    assert hosted.try_to_submit("mine", "r1", "id,x\np,2\n").status_code == 401
    refused = 403 if is_public else 404
    assert browser(ada).get(own_page).status_code == refused
    assert enter(hosted, ada, "another").status_code == refused
    assert len(hosted.must("get", "rounds/r1/submissions")) == 1
    assert browser(join(link, ada)).get(own_page).status_code == 200


def test_a_removed_organiser_has_no_way_back_and_the_last_one_stays():
    hosted = Hosted()
    links = [secret_of(hosted.manage(PEOPLE, 200, do="invite_organiser")) for _ in range(2)]
    second = join(links[0], person("second"))
    hosted.manage(PEOPLE, do="remove_organiser", person=second.pk)
    assert browser(second).get(hosted.page + PEOPLE).status_code == 404
    assert browser(second).post(links[1], {"do": "accept"}).status_code == 404
    hosted.manage(PEOPLE, 409, do="remove_organiser", person=hosted.organiser.pk)
    assert list(hosted.contest.organisers.all()) == [hosted.organiser]


def test_a_disqualified_person_cannot_enter_again_until_reinstated():
    hosted = Hosted(public=True, open_sign_up=True)
    cheat = person("cheat")
    enter(hosted, cheat, "first")
    rule(hosted, "first")
    assert enter(hosted, cheat, "second").status_code == 403
    hosted.manage(PEOPLE, do="remove_member", person=cheat.pk)
    assert "One of yours is disqualified" in content(enter(hosted, cheat, "second"))
    rule(hosted, "first", reinstate=1)
    assert enter(hosted, cheat, "second").status_code == 302


def played(kind):
    hosted = Hosted(kind, entrants="ab")
    for n in range(3):
        truth = truth_of(kind, 6, n)
        answers = {name: answers_to(truth, kind, 1, seed) for seed, name in enumerate("ab")}
        hosted.play(f"r{n}", truth, answers)
    rule(hosted, "b")
    hosted.work()
    return hosted


def archive(hosted, name):
    return zipfile.ZipFile(io.BytesIO(hosted.ask("get", name).getvalue()))


def test_the_disqualified_are_marked_wherever_they_appear():
    hosted = played("number")
    for path in ("rounds/r0/", "rounds/r0/manage/", PEOPLE):
        page = content(browser(hosted.organiser).get(hosted.page + path))
        assert re.findall(r'>(\w)(?:</a>)? <span class="badge out">', page) == ["b"], path
    receipts = hosted.must("get", "rounds/r0/submissions")
    assert [receipt["disqualified"] for receipt in receipts] == [False, True]

    plain = archive(hosted, "export.zip")
    for file, name in {
        "predictions": "entrant",
        "receipts": "entrant",
        "standings": "name",
    }.items():
        table = pd.read_csv(plain.open(f"{file}.csv"))
        marks = set(zip(table[name], table.disqualified, strict=True))
        market = {("(market)", False)} if file == "standings" else set()
        assert marks == {("a", False), ("b", True)} | market
    hub = archive(hosted, "hub.zip")
    models = [yaml.safe_load(hub.read(path)) for path in hub.namelist() if path.endswith(".yml")]
    assert [model["team_abbr"] for model in models if model.get("disqualified")] == ["b"]


@pytest.mark.parametrize("kind", ["number", "classes", "quantiles"])
def test_the_mark_is_not_taken_for_a_prediction(kind, tmp_path):
    archive(played(kind), "export.zip").extractall(tmp_path)
    marked = tmp_path / "predictions.csv"
    unmarked = tmp_path / "unmarked.csv"
    pd.read_csv(marked, dtype=str).drop(columns="disqualified").to_csv(unmarked, index=False)
    options = {"time": "closes", "expert": "entrant", "target": "truth", "key": "id"}
    if kind == "classes":
        options["loss"] = "log"
    results = [parimutuel.forecast(path, ignore="round", **options) for path in (marked, unmarked)]
    assert_frame_equal(results[0].predictions, results[1].predictions)
