"""The form for an upload never names a round that its entrant may not mean."""

import re

import pytest
from hosted import Hosted, as_file, browser, content, in_hours, person

from parimutuel.server.models import Round, Submission

FILE = "id,x\nq,7\n"


class TwoRounds(Hosted):
    def __init__(self):
        super().__init__("number", entrants="a")
        self.open("early", "id\nq\n", hours=1)
        self.open("late +1", "id\nq\n", hours=2)
        owner = person("owner")
        self.contest.members.add(owner)
        self.contest.entrants.update(owner=owner)
        self.browser = browser(owner)
        self.own_page = self.entrant("a").get_absolute_url() + "submit/"

    def send(self, round, text=FILE, **fields):
        fields |= {"do": "submit", "round": round, "file": as_file(text, "mine.csv")}
        return self.browser.post(self.own_page, fields, follow=True)


@pytest.fixture
def hosted():
    return TwoRounds()


def selected(response):
    """As a browser has it: the option that is marked, or else the first."""
    options = re.findall(r'<option value="([^"]*)"( selected)?', content(response))
    return next((value for value, is_marked in options if is_marked), options[0][0])


def test_a_round_is_filled_in_only_if_no_other_is_open(hosted):
    assert selected(hosted.browser.get(hosted.own_page)) == ""
    assert "Choose the round that this file is for" in content(hosted.send(""))
    assert not Submission.objects.exists()
    hosted.send("early")
    hosted.close("early")
    assert selected(hosted.browser.get(hosted.own_page)) == "late +1"


def test_an_entrant_that_has_just_missed_a_deadline_is_asked_for_the_round(hosted):
    hosted.close("early")
    assert selected(hosted.browser.get(hosted.own_page)) == ""
    hosted.contest.entrants.update(created=in_hours(-100))
    Round.objects.filter(name="early").update(closes=in_hours(-25))
    assert selected(hosted.browser.get(hosted.own_page)) == "late +1"


def test_a_check_and_a_refusal_keep_the_round(hosted):
    checked = hosted.send("late +1", only_check="1")
    assert "answers 1 question of late +1" in content(checked)
    assert selected(checked) == "late +1"
    refused = hosted.send("late +1", "id,x\nq,seven\n")
    assert (refused.status_code, selected(refused)) == (422, "late +1")


def test_after_an_upload_the_round_is_asked_for_again_and_the_page_says_what_is_at_stake(hosted):
    hosted.own_page += "?round=early"
    submitted = hosted.send("early")
    assert selected(submitted) == ""
    assert content(submitted).count("A new file replaces mine.csv") == 1


def test_the_next_round_does_not_take_the_place_of_one_that_has_closed(hosted):
    ((after_check, _),) = hosted.send("early", only_check="1").redirect_chain
    hosted.send("early")
    hosted.close("early")
    assert selected(hosted.browser.get(after_check)) == ""
    late = hosted.send("early")
    assert (late.status_code, selected(late)) == (409, "")


def test_an_upload_to_a_round_that_is_gone_is_answered_even_with_none_open(hosted):
    hosted.close("early")
    hosted.contest.entries.all().delete()
    Round.objects.filter(name="late +1").delete()
    assert "no longer exists, so the file was not taken" in content(hosted.send("late +1"))


def test_the_way_from_a_rounds_page_leads_to_that_round(hosted):
    response = hosted.browser.get(hosted.page + "rounds/late +1/")
    for text in ("Submit predictions", "Submit"):
        address = re.search(rf'href="([^"]+)"[^>]*>{text}</a>', content(response))[1]
        response = hosted.browser.get(address)
    assert selected(response) == "late +1"
