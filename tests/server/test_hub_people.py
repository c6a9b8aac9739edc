"""A hub has one list of people, and one entrant and token for each model."""

import re

import pytest
from hosted import Hosted, browser, content, person
from hosted_hub import OPEN, HostedHub, import_hub

from parimutuel.server.models import Entrant

PEOPLE = "/contests/flu-cases/manage/people/"

pytestmark = pytest.mark.usefixtures("folder")


def link_on(response):
    return re.search(r'id="secret" readonly value="http://testserver(.+?)"', content(response))[1]


def invited(hosted, name, do="invite"):
    someone = person(name)
    link = link_on(hosted.press(hosted.organiser, PEOPLE, 200, do=do))
    hosted.press(someone, link, do="accept")
    return someone


def statuses(hosted, who):
    return [hosted.send(who, contest).status_code for contest in hosted.contests]


def entrant_page(contest, name, page="manage"):
    return f"/contests/{contest.name}/entrants/{contest.entrants.get(name=name).pk}/{page}/"


def test_one_token_opens_every_contest_of_its_hub_and_no_other():
    hosted = HostedHub()
    Hosted(name="other")
    hosted.enrol("new-model")
    assert statuses(hosted, "new-model") == [201, 201]
    seen = hosted.must("get", "/api/contests", "new-model")
    assert {contest["name"] for contest in seen} == {"flu-cases", "flu-trend"}
    path = f"/api/contests/flu-trend/rounds/{OPEN}/submissions"
    (receipt,) = hosted.must("get", path, "new-model")
    assert receipt["sha256"]
    hosted.enrol("rival-model")
    assert hosted.must("get", path, "rival-model") == []


def test_an_imported_model_gets_a_token_only_while_nobody_holds_it():
    hosted = HostedHub()
    hosted.enrol("a-good")
    assert statuses(hosted, "a-good") == [201, 201]
    assert Entrant.objects.filter(name="a-good").count() == 2
    for name in ("a-good", "B-FAIR"):
        assert hosted.ask("post", "entrants", json={"name": name}).status_code == 409
    Entrant.objects.filter(name="c-poor").update(owner=person("ann"))
    refused = hosted.ask("post", "entrants", json={"name": "c-poor"})
    assert refused.status_code == 409
    assert "reset its access" in content(refused)


def test_a_script_may_ask_each_contest_for_a_token_but_unseals_nothing():
    hosted = HostedHub()
    for contest in ("flu-cases", "flu-trend"):
        made = hosted.must("post", f"/api/contests/{contest}/entrants", json={"name": "new"})
        hosted.tokens[contest] = made["token"]
        assert statuses(hosted, "flu-cases") == [201, 201]
    path = f"/api/contests/flu-cases/rounds/{OPEN}/submissions"
    earlier, later = hosted.must("get", path, "flu-trend")
    assert earlier["sha256"] is None
    assert later["sha256"]


def test_one_link_admits_to_the_whole_hub_and_removal_ends_it_all():
    hosted = HostedHub()
    ann = invited(hosted, "ann")
    hosted.press(ann, "/contests/flu-trend/enter/", do="enter", name="ann-model")
    page = entrant_page(hosted.contests[1], "ann-model", "submit")
    made = hosted.press(ann, page, 200, do="token", label="laptop")
    hosted.tokens["ann"] = re.search(r'value="(pm_.+?)"', content(made))[1]
    assert statuses(hosted, "ann") == [201, 201]
    other_page = entrant_page(hosted.contests[0], "ann-model", "submit")
    assert "laptop" in content(browser(ann).get(other_page))

    hosted.press(hosted.organiser, PEOPLE, do="remove_member", person=ann.pk)
    assert statuses(hosted, "ann") == [401, 401]
    assert not ann.joined.exists()


def test_organisers_come_and_go_for_the_whole_hub():
    hosted = HostedHub()
    bob = invited(hosted, "bob", "invite_organiser")
    assert bob.organised.count() == 2
    unused = link_on(hosted.press(bob, PEOPLE, 200, do="invite_organiser"))
    other_page = "/contests/flu-trend/manage/people/"
    hosted.press(hosted.organiser, other_page, do="remove_organiser", person=bob.pk)
    assert not bob.organised.exists()
    assert browser(bob).get(unused).status_code == 404


def test_a_ruling_holds_in_every_contest():
    hosted = HostedHub()
    hosted.enrol("a-good")
    first, second = hosted.contests
    hosted.press(hosted.organiser, entrant_page(second, "a-good"), do="ruling", reason="Copied")
    assert statuses(hosted, "a-good") == [403, 403]
    hosted.work()
    assert hosted.must("get", "/api/contests/flu-cases/standings")["disqualified"] == ["a-good"]
    assert first.entries.filter(text__contains="Copied").exists()
    hosted.press(hosted.organiser, entrant_page(first, "a-good"), do="ruling", reinstate="1")
    assert statuses(hosted, "a-good") == [201, 201]


def test_a_reset_ends_every_token_and_hands_over_the_whole_model():
    hosted = HostedHub()
    hosted.enrol("a-good")
    first, second = hosted.contests
    lost = link_on(hosted.press(hosted.organiser, entrant_page(first, "a-good"), 200, do="reset"))
    link = link_on(hosted.press(hosted.organiser, entrant_page(second, "a-good"), 200, do="reset"))
    assert statuses(hosted, "a-good") == [401, 401]
    assert browser().get(lost).status_code == 404
    ann = person("ann")
    hosted.press(ann, link, do="accept")
    assert [entrant.contest for entrant in ann.entrants.all()] == [first, second]


def test_a_token_for_an_imported_model_ends_a_link_that_would_hand_it_over():
    hosted = HostedHub()
    page = entrant_page(hosted.contests[1], "a-good")
    link = link_on(hosted.press(hosted.organiser, page, 200, do="reset"))
    hosted.enrol("a-good")
    assert browser().get(link).status_code == 404


def test_a_contest_that_is_added_later_gets_the_people_and_the_models():
    hosted = HostedHub(target="cases")
    hosted.enrol("new-model")
    ann = person("ann")
    hosted.contest.members.add(ann)
    import_hub()
    assert statuses(hosted, "new-model") == [201, 201]
    assert ann.joined.count() == 2
    assert Entrant.objects.values("identity").distinct().count() == 4


def test_standings_leave_out_a_model_that_answers_only_other_targets():
    hosted = HostedHub()
    hosted.enrol("cases-only")
    hosted.enrol("not-yet")
    hosted.send("cases-only", hosted.contest)
    hosted.must("post", f"/api/contests/flu-cases/rounds/{OPEN}/close")
    hosted.work()
    standings = hosted.must("get", "/api/contests/flu-trend/standings")
    names = {row["name"] for row in standings["entrants"]}
    assert names == {"a-good", "b-fair", "c-poor", "not-yet"}
    page = hosted.contests[1].entrants.get(name="cases-only").get_absolute_url()
    assert "cases-only" in content(browser(hosted.organiser).get(page))


def test_the_api_describes_a_hub_and_its_rounds():
    hosted = HostedHub()
    hub = hosted.must("get", "/api/hubs/flu")
    assert [contest["name"] for contest in hub["contests"]] == ["flu-cases", "flu-trend"]
    assert hosted.must("get", "/api/hubs") == [hub]
    assert hosted.must("get", "/api/hubs", None) == []
    rounds = hosted.must("get", "rounds")
    assert [round["state"] for round in rounds] == ["closed"] * 3 + ["open", "scheduled"]
    assert rounds[3]["questions"] == 12
    assert rounds[3]["contests"] == ["flu-cases", "flu-trend"]
