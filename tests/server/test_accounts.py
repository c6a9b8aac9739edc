"""Accounts, invitations, tokens, and the database's migrations."""

import re

import pytest
from django.core.management import call_command
from django.db import connection
from hosted import PASSWORD, Hosted, browser, content, person

from parimutuel.server.models import Person
from parimutuel.server.runtime import first_organiser


def secret_of(response):
    return re.search(
        r'id="secret" readonly value="(?:http://testserver)?([^"]+)"', content(response)
    )[1]


def sign_up(path, name):
    client, fields = browser(), {"username": name, "password1": PASSWORD, "password2": PASSWORD}
    return client, client.post(path, fields | {"do": "account"})


def set_password(path, **fields):
    client = browser()
    passwords = dict.fromkeys(["new_password1", "new_password2"], "another long password")
    form = client.get(path, follow=True)
    return client, client.post(form.request["PATH_INFO"], passwords | fields)


def test_the_migrations_match_the_models():
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


def test_the_first_organisers_link_works_once(tmp_path):
    path = first_organiser.prepare(tmp_path)
    token = (tmp_path / "organiser.token").read_text()
    assert (tmp_path / "organiser.token").stat().st_mode & 0o777 == 0o600
    client, _ = set_password(path, username="first")
    assert client.get("/new/").status_code == 200
    assert "no longer works" in content(set_password(path, username="second")[1])
    assert first_organiser.prepare(tmp_path) is None
    assert (tmp_path / "organiser.token").read_text() == token
    assert Person.objects.get().username == "first"


@pytest.mark.parametrize("who", ["OTk5", "x", "AA"])
def test_a_link_that_names_nobody(who):
    assert "no longer works" in content(browser().get(f"/welcome/{who}/token/"))


def test_secrets_are_stored_hashed_shown_once_and_revocable():
    hosted = Hosted(entrants="")
    link = secret_of(hosted.manage("manage/people/", do="invite", expecting=200))
    client, _ = sign_up(link, "student")
    page = client.post(hosted.page + "enter/", {"do": "enter", "name": "mine"})["Location"]
    hosted.tokens["mine"] = token = secret_of(client.post(page, {"do": "token", "label": "laptop"}))
    assert hosted.ask("get", "standings", "mine").status_code == 200
    assert token not in content(client.get(page))
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            assert not re.search(f"{token}|{link.split('/')[2]}|{PASSWORD}", str(cursor.fetchall()))
    client.post(page, {"do": "revoke", "token": hosted.entrant("mine").tokens.get().pk})
    assert hosted.ask("get", "standings", "mine").status_code == 401

    assert sign_up(link, "second")[1].status_code == 302
    hosted.manage("manage/people/", do="revoke", link=hosted.contest.invitations.get().pk)
    assert sign_up(link, "third")[1].status_code == 404


def test_an_organisers_link_works_once():
    hosted = Hosted(entrants="")
    link = secret_of(hosted.manage("manage/people/", do="invite_organiser", expecting=200))
    client, _ = sign_up(link, "second")
    assert client.get(hosted.page + "manage/").status_code == 200
    assert sign_up(link, "third")[1].status_code == 404


def test_open_sign_up_and_the_limit_on_models():
    hosted = Hosted(entrants="", public=True, open_sign_up=True, models_each=1)
    client, response = sign_up("/sign-up/?next=//example.org/", "student")
    assert response["Location"] == "/"
    entered = [client.post(hosted.page + "enter/", {"do": "enter", "name": it}) for it in "ab"]
    assert [it.status_code for it in entered] == [302, 409]


def test_resetting_access_ends_the_old_ways_in():
    hosted, owner = Hosted(), person("owner")
    hosted.contest.entrants.filter(name="a").update(owner=owner)
    hosted.contest.members.add(owner)
    old, page = browser(owner), f"entrants/{hosted.entrant('a').pk}/"
    link = secret_of(hosted.manage(page + "manage/", do="reset", expecting=200))
    assert hosted.ask("get", "standings", "a").status_code == 401
    assert old.get(hosted.page + page + "submit/").status_code == 302
    assert set_password(link)[0].get(hosted.page + page + "submit/").status_code == 200


def test_an_organiser_cannot_take_an_account_that_is_in_other_contests():
    hosted, other, owner = Hosted(), Hosted(name="other"), person("owner")
    hosted.contest.entrants.filter(name="a").update(owner=owner)
    owner.joined.add(hosted.contest, other.contest)
    link = secret_of(
        hosted.manage(f"entrants/{hosted.entrant('a').pk}/manage/", do="reset", expecting=200)
    )
    assert Person.objects.get(pk=owner.pk).check_password(PASSWORD)
    assert hosted.entrant("a").owner is None
    sign_up(link, "owner-again")
    assert hosted.entrant("a").owner.username == "owner-again"


def test_guessing_a_password_is_stopped():
    person("owner")

    def sign_in(password, address="10.0.0.1"):
        fields = {"username": "owner", "password": password}
        return browser().post("/sign-in/", fields, REMOTE_ADDR=address).status_code

    assert [sign_in(PASSWORD) for _ in range(11)] == [302] * 11
    assert [sign_in("wrong") for _ in range(11)] == [200] * 10 + [429]
    assert (sign_in(PASSWORD), sign_in(PASSWORD, "10.0.0.2")) == (429, 302)


def test_a_form_keeps_its_input_and_puts_the_error_beside_its_field():
    fields = {
        "do": "contest",
        "name": "new",
        "style": "rolling",
        "kind": "quantiles",
        "id": "place",
    }
    fields |= {
        "levels": "0.1 5",
        "access": "open",
        "zone": "UTC",
        "models_each": 3,
        "title": "Kept",
    }
    response = browser(person("host", can_organise=True)).post("/new/", fields)
    assert response.status_code == 422
    assert 'value="Kept"' in content(response)
    assert re.search(r'id="contest-levels_error"><li>Give different levels', content(response))


@pytest.mark.parametrize("has_owner", [True, False])
def test_an_organiser_cannot_unseal_predictions_by_a_reset(has_owner):
    hosted = Hosted("number")
    hosted.contest.members.add(owner := person("owner"))
    hosted.contest.entrants.update(owner=owner if has_owner else None)
    hosted.open("r1", "id\nq\n")
    told = hosted.submit("a", "r1", "id,x\nq,7\n").json()
    page = f"entrants/{hosted.entrant('a').pk}/"
    file = f"{hosted.page}rounds/r1/submissions/{told['receipt']}.csv"
    if has_owner:  # The password opens all of its owner's models.
        page = f"entrants/{hosted.entrant('b').pk}/"
    link = secret_of(hosted.manage(page + "manage/", do="reset", expecting=200))
    client, _ = set_password(link, username="x") if has_owner else sign_up(link, "organiser-again")
    assert client.get(file).status_code == 404
    receipts = content(client.get(hosted.entrant("a").get_absolute_url() + "submit/"))
    assert (told["receipt"] in receipts, told["sha256"] in receipts) == (True, False)
    hosted.close("r1")
    assert content(client.get(file)) == "id,prediction\nq,7\n"
