"""A hub's own pages."""

import pytest
from hosted import Hosted, browser, content, person
from hosted_hub import OPEN, HostedHub, import_hub

from parimutuel.server.models import Contest, Hub

pytestmark = pytest.mark.usefixtures("folder")


def test_the_home_page_lists_a_hub_once_and_its_contests_link_to_it():
    HostedHub(public=True)
    Hosted(public=True)
    home = content(browser().get("/"))
    assert home.count('href="/hubs/flu/"') == 1
    assert "/contests/flu-" not in home
    assert 'href="/contests/pets/"' in home
    assert 'href="/hubs/flu/"' in content(browser().get("/contests/flu-trend/standings/"))


def test_the_overview_has_the_next_deadline_the_scores_and_the_models():
    hosted = HostedHub(public=True)
    page = content(browser().get(hosted.page))
    assert OPEN in page
    assert hosted.contest.rounds.get(name=OPEN).closes.isoformat() in page
    standings = hosted.must("get", "/api/contests/flu-cases/standings")
    change = abs(standings["market"]["score"] / standings["mean"]["score"] - 1)
    assert f"{change:.1%}" in page
    assert page.count("Not scored yet") == 1  # The trends have no truth.
    best = hosted.entrant(standings["entrants"][0]["name"])
    assert f'<a href="{best.get_absolute_url()}">1</a>' in page


def test_the_log_shows_once_what_was_done_to_the_whole_hub():
    hosted = HostedHub()
    for _ in range(2):
        hosted.manage("manage/people/", expecting=200, do="invite")
    hosted.contests[1].log(None, "Only here.")
    page = content(browser(hosted.organiser).get("/hubs/flu/manage/log/"))
    assert page.count("Made a link that invites entrants.</span>") == 2
    assert 'Only here. <span class="quiet">trend</span>' in page


def test_an_account_lists_a_hubs_model_once():
    hosted = HostedHub()
    hosted.manage("enter/", do="enter", name="own-model")
    assert content(browser(hosted.organiser).get("/account/")).count("own-model") == 1


def test_a_hub_of_one_target_shares_its_contests_name():
    hosted = HostedHub(target="cases", public=True)
    assert Contest.objects.get().name == Hub.objects.get().name == "flu"
    assert browser().get("/hubs/flu/").status_code == 200
    assert browser().get("/contests/flu/").status_code == 200
    import_hub()
    assert [contest.name for contest in hosted.contests] == ["flu", "flu-trend"]


def test_one_hubs_models_cannot_be_reached_through_another():
    hosted = HostedHub()
    import_hub("other")
    stranger = person("stranger", can_organise=True)
    stranger.organised.set(Contest.objects.filter(hub__name="other"))
    path = f"/hubs/other/entrants/{hosted.entrant('a-good').pk}/manage/"
    assert browser(stranger).get(path).status_code == 404
