"""A form that is sent again acts once, and one that was not taken says so."""

import re
import zlib
from copy import deepcopy
from datetime import timedelta
from pathlib import Path

import pytest
from cryptography.fernet import InvalidToken
from django.db import OperationalError
from django.test import Client
from django.utils import timezone
from hosted import PASSWORD, Hosted, as_file, content, person

import parimutuel.server
from parimutuel.server.models import Invitation, Person, SentForm, Submission, Token
from parimutuel.server.pages.kept_answers import KeptAnswer
from parimutuel.server.people import credentials

TEMPLATES = Path(parimutuel.server.__file__).parent / "templates"
FILE = "id,x\nq,7\n"


def with_includes(text):
    def included(found):
        return with_includes((TEMPLATES / found[1]).read_text())

    return re.sub(r"""{% include ["'](.+?)["'].*?%}""", included, text)


def test_every_form_in_the_templates_has_the_token_that_tells_a_repeat():
    forms = [
        (path.name, form)
        for path in TEMPLATES.rglob("*.html")
        for form in re.findall(r"<form\b.*?</form>", path.read_text(), re.DOTALL | re.IGNORECASE)
        if re.search(r"""method=["']?post""", form, re.IGNORECASE)
    ]
    assert forms
    assert [name for name, form in forms if "{% csrf_token %}" not in with_includes(form)] == []


class Page:
    """A page as a browser was given it, whose forms can be sent any number of times."""

    def __init__(self, client, path):
        self.client = client
        self.path = path
        text = content(client.get(path))
        self.token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', text)[1]

    def send(self, client=None, **fields):
        return (client or self.client).post(self.path, {"csrfmiddlewaretoken": self.token} | fields)

    def upload(self, text=FILE):
        return self.send(do="submit", round="r1", file=as_file(text, "mine.csv"))


def signed_in(account=None):
    client = Client(enforce_csrf_checks=True)
    if account:
        client.force_login(account)
    return client


def with_same_cookies(client):
    """The browser as it is now, which will miss the answers that `client` gets."""
    twin = signed_in()
    twin.cookies = deepcopy(client.cookies)
    return twin


def secret_of(response):
    return re.search(r'id="secret" readonly value="([^"]+)"', content(response))[1]


@pytest.fixture
def hosted():
    hosted = Hosted("number", entrants="a", public=True, open_sign_up=True)
    owner = person("owner")
    hosted.contest.members.add(owner)
    hosted.contest.entrants.update(owner=owner)
    hosted.open("r1", "id\nq\n")
    return hosted


@pytest.fixture
def page(hosted):
    entrant = hosted.entrant("a")
    return Page(signed_in(entrant.owner), entrant.get_absolute_url() + "submit/")


def test_an_upload_that_is_sent_twice_has_one_receipt_and_shows_it_both_times(page):
    for _ in range(2):
        shown = content(page.client.get(page.upload()["Location"]))
        assert shown.count(f"Your receipt is {Submission.objects.get().receipt}") == 1


def test_a_repeat_shows_the_same_token_which_the_database_does_not_give_away(page):
    first = page.send(do="token", label="laptop")
    second = page.send(do="token", label="laptop")
    assert content(second) == content(first)
    assert credentials.find(Token, secret_of(second)) == Token.objects.get(label="laptop")
    row = SentForm.objects.get()
    stored = bytes(row.answer)
    assert secret_of(first).encode() not in stored
    for start in range(len(stored)):
        with pytest.raises(zlib.error):
            zlib.decompress(stored[start:])
    with pytest.raises(InvalidToken):
        KeptAnswer.unlock(stored, bytes.fromhex(row.digest))


def test_a_repeated_reset_does_not_kill_the_link_just_copied(hosted):
    hosted.contest.entrants.update(owner=None)
    page = Page(signed_in(hosted.organiser), hosted.entrant("a").get_absolute_url() + "manage/")
    assert secret_of(page.send(do="reset")) == secret_of(page.send(do="reset"))
    assert Invitation.objects.get().revoked is None


def test_the_same_content_from_a_fresh_page_acts_again(page):
    page.upload()
    Page(page.client, page.path).upload()
    assert Submission.objects.count() == 2


def test_a_page_reached_by_going_back_takes_other_content_and_then_the_first_again(page):
    for text in (FILE, "id,x\nq,8\n", FILE):
        assert page.upload(text).status_code == 302
    first, second, third = Submission.objects.values_list("file", flat=True)
    assert first == third != second


def test_a_refused_form_can_be_corrected_or_sent_again_once_the_cause_is_gone(hosted, page):
    assert page.upload("id,x\nq,seven\n").status_code == 422
    hosted.contest.entrants.update(is_disqualified=True)
    assert page.upload().status_code == 403
    assert not SentForm.objects.exists()
    hosted.contest.entrants.update(is_disqualified=False)
    assert page.upload().status_code == 302
    assert Submission.objects.count() == 1


@pytest.mark.parametrize("got_first_answer", [True, False])
@pytest.mark.parametrize("form", ["sign in", "sign up", "password"])
def test_a_form_that_starts_a_session_leaves_its_sender_signed_in(hosted, form, got_first_answer):
    new = "another long password"
    if form == "sign in":
        page = Page(signed_in(), "/sign-in/")
        fields = {"username": "owner", "password": PASSWORD}
    elif form == "sign up":
        page = Page(signed_in(), "/sign-up/")
        fields = {"do": "account", "username": "new", "password1": new, "password2": new}
    else:
        page = Page(signed_in(hosted.organiser), "/account/")
        fields = {"do": "password", "old_password": PASSWORD}
        fields |= {"new_password1": new, "new_password2": new}
    client = page.client if got_first_answer else with_same_cookies(page.client)
    first = page.send(**fields)
    second = page.send(client, **fields)
    assert (second.status_code, second["Location"]) == (302, first["Location"])
    assert second.cookies["sessionid"]["httponly"]
    assert client.get("/account/").status_code == 200


@pytest.mark.parametrize("change", ["signs out", "password is reset", "another signs in"])
def test_a_secret_is_not_shown_again_outside_the_session_that_asked_for_it(hosted, page, change):
    secret = secret_of(page.send(do="token", label="laptop"))
    if change == "signs out":
        page.client.post("/sign-out/", {"csrfmiddlewaretoken": page.token})
    elif change == "password is reset":
        Person.objects.filter(username="owner").update(password="!")
    else:
        page.client.cookies["sessionid"] = signed_in(hosted.organiser).cookies["sessionid"]
    again = page.send(do="token", label="laptop")
    assert again.status_code == 409
    assert secret not in content(again)
    assert Token.objects.filter(label="laptop").count() == 1


def test_a_form_whose_server_was_killed_is_not_acted_on_blindly(page):
    page.upload()
    SentForm.objects.update(answer=None, at=timezone.now() - timedelta(minutes=3))
    again = page.upload()
    assert again.status_code == 409
    assert "see whether the form took effect" in content(again)
    assert Submission.objects.count() == 1


def test_an_answer_that_cannot_be_kept_is_still_given(page, monkeypatch):
    def fail(*_):
        raise OperationalError("disk is full")

    monkeypatch.setattr(KeptAnswer, "lock", fail)
    assert credentials.find(Token, secret_of(page.send(do="token", label="laptop")))


def test_answers_are_kept_for_as_long_as_a_session_lasts(page):
    for days in (13, 15):
        SentForm.objects.create(digest=str(days), at=timezone.now() - timedelta(days=days))
    page.upload()
    assert [row.pk for row in SentForm.objects.filter(answer=None)] == ["13"]


def test_a_visitor_leaves_nothing_behind(hosted):
    Page(signed_in(), "/sign-in/").send(username="owner", password="wrong")
    assert not SentForm.objects.exists()


def test_an_upload_after_the_session_has_ended_is_said_to_be_lost(page):
    page.client.session.delete()
    asked = page.upload()["Location"]
    assert "so mine.csv was not uploaded" in content(page.client.get(asked))
    back = Page(page.client, asked).send(username="owner", password=PASSWORD)["Location"]
    assert back == page.path
    assert "was not taken. Send it again." in content(page.client.get(back))
    # Signing in has put the first page out of date.
    assert "so mine.csv was not uploaded" in content(page.upload())
    assert not Submission.objects.exists()
