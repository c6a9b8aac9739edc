"""The contests that 0.1.0 imported become a hub, whatever their organiser has done to each."""

import hashlib
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from live import Server, new_database
from release import databases, visits
from release.recorded import read_topic, unpack_server

pytestmark = pytest.mark.xdist_group("joined-hub")

RELEASE = Path(__file__).parent / "0.1.0-d351252"
CONTESTS = ["flu-cases-quantile", "flu-cases-median", "flu-cases-mean", "flu-trend"]
QUANTILE, MEDIAN, MEAN, TREND = 9, 10, 11, 12  # Their keys.
ADA, BEN, CYD = 2, 3, 4
THEN = "2025-01-01 00:00:00"


class Released:
    """Changes the release's database as its own pages would have."""

    def __init__(self, database):
        self.run = database.execute

    def add(self, table, **row):
        marks = ", ".join("?" * len(row))
        query = f"INSERT INTO server_{table} ({', '.join(row)}) VALUES ({marks})"
        return self.run(query, list(row.values())).lastrowid

    def key(self, contest, name):
        query = "SELECT id FROM server_entrant WHERE contest_id = ? AND name = ?"
        return self.run(query, [contest, name]).fetchone()[0]

    def secret(self, table, text, **row):
        digest = hashlib.sha256(text.encode()).hexdigest()
        self.add(table, digest=digest, label="Old", created=THEN, **row)

    def link(self, text, contest, name, **row):
        row |= {"contest_id": contest, "entrant_id": self.key(contest, name), "to_organise": 0}
        self.secret("invitation", text, **row)

    def hand_over(self, contest, name, owner):
        self.link(f"used {contest} {name}", contest, name, revoked=THEN)
        query = "UPDATE server_entrant SET owner_id = ? WHERE id = ?"
        self.run(query, [owner, self.key(contest, name)])
        self.add("contest_members", contest_id=contest, person_id=owner)

    def enter(self, contest, name, owner=None):
        fresh = {"is_disqualified": 0, "is_benchmark": 0, "record": "{}", "created": THEN}
        key = self.add("entrant", contest_id=contest, name=name, owner_id=owner, **fresh)
        self.secret("token", f"{name} in {contest}", entrant_id=key)


def use_each_contest_apart(old):
    columns = "password, is_superuser, first_name, last_name, email, is_staff, is_active, "
    columns += "date_joined, can_organise"
    for name in ("ben", "cyd"):
        copied = f"SELECT '{name}', {columns} FROM server_person WHERE id = {ADA}"
        old.run(f"INSERT INTO server_person (username, {columns}) {copied}")
    old.run(f"UPDATE server_contest SET is_public = 1, daily_quota = 500 WHERE id = {QUANTILE}")
    old.add("contest_organisers", contest_id=TREND, person_id=BEN)

    old.hand_over(MEDIAN, "a-good", ADA)
    old.secret("token", "ada's", entrant_id=old.key(MEDIAN, "a-good"))
    old.link("unused", TREND, "a-good")

    old.hand_over(QUANTILE, "b-fair", ADA)
    old.hand_over(MEAN, "b-fair", BEN)
    old.secret("token", "ben's", entrant_id=old.key(MEAN, "b-fair"))

    old.run(f"UPDATE server_entrant SET is_disqualified = 1 WHERE id = {old.key(MEAN, 'c-poor')}")
    old.enter(QUANTILE, "d-new")
    old.enter(TREND, "d-new", BEN)

    # An organiser saw the tokens of the two that have no owner.
    old.enter(QUANTILE, "e-held")
    old.enter(MEAN, "e-held", CYD)
    old.hand_over(MEAN, "e-held", CYD)
    old.enter(QUANTILE, "f-promised")
    old.enter(MEAN, "f-promised")
    old.run(f"DELETE FROM server_token WHERE entrant_id = {old.key(MEAN, 'f-promised')}")
    old.link("promised", MEAN, "f-promised")


@pytest.fixture(scope="module")
def server(tmp_path_factory, django_db_blocker):
    folder = unpack_server(RELEASE, tmp_path_factory.mktemp("joined"))
    file = folder / "data" / "parimutuel.sqlite3"
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        use_each_contest_apart(Released(database))
    elsewhere = new_database()
    if elsewhere:
        with django_db_blocker.unblock():
            databases.rebuild_in_postgresql(file, elsewhere[-1])
    with Server(folder, database=elsewhere) as running:
        running.token = read_topic(RELEASE, "secrets")["organiser"]
        yield running


def models_of(server, person):
    page = visits.Browser(server).sign_in(person).get("/hubs/flu/enter/").text
    return re.findall(r'aria-label="Submit for (.+?)"', page)


def who_answered(server, contest):
    entrants = server.standings(contest)["entrants"]
    return {row["name"] for row in entrants if row["score"] is not None}


def test_a_hub_that_had_a_private_contest_is_private(server):
    visitor = visits.Browser(server)
    assert "flu" not in visitor.get("/").text
    assert "flu" not in visitor.get("/api/contests").text
    assert visitor.get("/api/hubs").json() == []
    log = visits.Browser(server).sign_in("olga").get("/hubs/flu/manage/log/").text
    assert "to False, as in the whole hub" in log


def test_an_organiser_of_one_contest_organises_the_hub(server):
    ben = visits.Browser(server).sign_in("ben")
    assert "ada" in ben.get("/contests/flu-cases-quantile/manage/people/").text


def test_a_token_for_one_contest_opens_them_all(server):
    for token in ("ada's", f"d-new in {QUANTILE}"):
        seen = [contest["name"] for contest in server.ask("GET", "", token).json()]
        assert set(CONTESTS) <= set(seen)
        assert "tags" not in seen


def test_a_model_that_was_handed_over_in_one_contest_is_its_owners_in_all(server):
    ada = visits.Browser(server).sign_in("ada")
    for contest in CONTESTS:
        assert "Submit for a-good" in ada.get(f"/contests/{contest}/enter/").text
        assert "a-good" in who_answered(server, contest)
    assert ada.get("/join/unused/").status_code == 404


def test_two_owners_models_of_one_name_stay_apart(server):
    assert models_of(server, "ada") == ["a-good", "b-fair"]
    assert sorted(models_of(server, "ben")) == ["b-fair_3", "d-new_2"]
    names = [who_answered(server, contest) - {"a-good", "c-poor"} for contest in CONTESTS]
    assert names == [{"b-fair"}, {"b-fair_2"}, {"b-fair_3"}, {"b-fair_2"}]


def test_a_token_that_an_organiser_saw_opens_no_owners_model(server):
    assert models_of(server, "cyd") == ["e-held"]
    log = visits.Browser(server).sign_in("olga").get("/hubs/flu/manage/log/").text
    assert "e-held_2" in log
    assert visits.Browser(server).sign_in("cyd").get("/join/promised/").status_code == 404
    assert server.ask("GET", "", f"e-held in {QUANTILE}").status_code == 200


def test_a_model_that_was_disqualified_anywhere_is_so_everywhere(server):
    for contest in CONTESTS:
        assert server.standings(contest)["disqualified"] == ["c-poor"]
