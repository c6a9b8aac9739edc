"""An organiser makes a hub in the browser, adds to it, and deletes it."""

import json
import shutil
from itertools import product
from pathlib import Path

import hubs
import pandas as pd
import pytest
from hosted import Hosted, as_file, browser, content, hidden_fields, person
from hosted_hub import COMING, KINDS, OPEN, HostedHub, import_hub, write_hub_under_way

from parimutuel.server.hubs import hub_files
from parimutuel.server.models import Contest, Hub, HubFile, Invitation, Round, Token
from parimutuel.server.people import credentials

pytestmark = pytest.mark.usefixtures("folder")

ADMIN = {"name": "Flu hub", "timezone": "America/New_York"}


@pytest.fixture
def tasks():
    write_hub_under_way()
    return json.loads(Path("hub/hub-config/tasks.json").read_text())


@pytest.fixture
def host():
    person("first", can_organise=True)
    return person("host", can_organise=True)


def as_json(value):
    return as_file(value if isinstance(value, str) else json.dumps(value), "file.json")


def send(host, tasks, admin=None, path="/new/hub/", **fields):
    files = {"tasks": as_json(tasks)} | ({"admin": as_json(admin)} if admin else {})
    fields = {"do": "hub", "name": "flu", "access": "private"} | fields
    return browser(host).post(path, fields | files), fields


def make(host, tasks, admin=None, path="/new/hub/", **fields):
    preview, fields = send(host, tasks, admin, path, **fields)
    assert preview.status_code == 200, content(preview)
    made = browser(host).post(path, hidden_fields(preview) | fields)
    assert made.status_code == 302, content(made)
    return made


def schedule_of(hub):
    rounds = Round.objects.filter(contest__hub__name=hub, name__in=[OPEN, COMING])
    fields = ("contest__kind_name", "contest__parts", "name", "opens", "closes", "questions")
    return list(rounds.values_list(*fields))


def test_a_preview_shows_the_contests_and_the_rounds_and_stores_none(host, tasks):
    preview, fields = send(host, tasks, ADMIN)
    for text in ("Flu hub", "flu-cases", "flu-trend", "2 new rounds", OPEN, COMING, "00:00 E"):
        assert text in content(preview)
    assert not Hub.objects.exists()
    assert not Contest.objects.exists()
    changed = browser(host).post("/new/hub/", hidden_fields(preview) | fields | {"name": "rsv"})
    assert "rsv-cases" in content(changed)
    assert not Hub.objects.exists()


def test_it_is_scheduled_as_an_import_would_and_belongs_to_its_maker(host, tasks):
    assert make(host, tasks, ADMIN, access="public").url == "/hubs/flu/manage/"
    Path("hub/hub-config/admin.json").write_text(json.dumps(ADMIN))
    import_hub("imported")
    assert len(schedule_of("flu")) == 4
    assert schedule_of("flu") == schedule_of("imported")
    hub = Hub.objects.get(name="flu")
    assert json.loads(hub.read_file("hub-config/tasks.json")) == tasks
    for contest in hub.contests.all():
        assert contest.organisers.get() == host
        assert contest.is_public


def test_a_zone_can_be_given_in_place_of_admin_json(host, tasks):
    make(host, tasks, zone="Asia/Tokyo")
    for round in Round.objects.all():
        assert round.contest.zone_name == "Asia/Tokyo"
        assert round.closes.hour == 15


def test_a_name_that_is_taken_is_refused_and_nothing_is_left_behind(host, tasks):
    make(host, tasks)
    refused, _ = send(person("other", can_organise=True), tasks, name="FLU")
    assert refused.status_code == 409
    Hosted(name="rsv-trend")
    refused, _ = send(host, tasks, name="rsv")
    assert "already a contest named &#x27;rsv-trend&#x27;" in content(refused)
    assert (Hub.objects.count(), Contest.objects.count()) == (1, 3)


def test_a_name_is_free_again_after_an_import_that_made_no_contest(host, tasks):
    hub_files.keep(Hub.objects.create(name="flu"), "model-metadata/a-good.yml", b"private: true")
    make(host, tasks)
    assert [file.path for file in Hub.objects.get().files.all()] == ["hub-config/tasks.json"]


def past(tasks):
    tasks["rounds"][0]["submissions_due"] |= {"start": -6, "end": -3}
    return tasks


def vast(tasks):
    ids = tasks["rounds"][0]["model_tasks"][0]["task_ids"]
    ids["location"] = ids["age"] = {"optional": list(map(str, range(1000)))}
    return tasks


def without_dates(tasks):
    for task in tasks["rounds"][0]["model_tasks"]:
        task["task_ids"]["target_end_date"] = {"optional": ["2001-01-06"]}
    return tasks


def odd_unit(tasks):
    tasks["rounds"][0]["model_tasks"][0]["target_metadata"][0]["time_unit"] = ["week"]
    return tasks


@pytest.mark.parametrize(
    ("spoil", "admin", "told"),
    [
        (lambda _: "id,truth", None, "The file is not JSON"),
        (lambda _: ADMIN, None, "It lacks &#x27;rounds&#x27;"),
        (past, None, "Every deadline in the file has passed, the last on 2024-01-31"),
        (odd_unit, None, "time_unit must be day, week or month"),
        (lambda tasks: tasks, '{"name": NaN}', "The file is not JSON"),
        (vast, None, "about 4,000,012 questions"),
        (without_dates, None, "No coming round has a question"),
        (lambda tasks: tasks, {"timezone": "Mars"}, "is not a time zone"),
    ],
)
def test_a_file_that_makes_no_hub_is_refused_with_the_cause(host, tasks, spoil, admin, told):
    refused, _ = send(host, spoil(tasks), admin)
    assert refused.status_code in {413, 422}
    assert told in content(refused)
    assert not Hub.objects.exists()


def test_a_scheduled_round_asks_for_the_dates_that_the_teams_horizons_stood_for(host, tasks):
    """Here a week ends three days before the round's weekday."""
    for task in tasks["rounds"][0]["model_tasks"]:
        dates = task["task_ids"]["target_end_date"]
        dates["optional"] = list(hubs.later(pd.Series(dates["optional"]), -3))
    Path("hub/hub-config/tasks.json").write_text(json.dumps(tasks))
    for model, week in product(hubs.MODELS, range(3)):
        table = hubs.submission(model, week, KINDS)
        moved = table.assign(target_end_date=hubs.later(table.target_end_date, -3))
        hubs.write(hubs.path_of(model, week), moved)
    import_hub()
    asked = Round.objects.get(contest__name="flu-cases", name=OPEN).read_questions().to_pandas()
    pairs = set(zip(asked.horizon, asked.target_end_date, strict=True))
    assert pairs == {("0", "2024-01-24"), ("1", "2024-01-31")}


def test_a_new_tasks_json_adds_targets_and_rounds_and_keeps_what_is_there(tasks):
    hosted = HostedHub(target="cases", schedule=False)
    hosted.enrol("a-good")
    hosted.entrant("c-poor").in_group.update(is_designated=False)  # As its metadata may say.
    before = hosted.must("get", "/api/contests/flu/standings")
    shutil.rmtree("hub")
    make(hosted.organiser, tasks, path="/hubs/flu/manage/tasks/", do="tasks")
    hosted.work()
    assert hosted.must("get", "/api/contests/flu/standings") == before
    assert [hosted.send("a-good", contest).status_code for contest in hosted.contests] == [201, 201]


def test_a_hub_can_be_deleted_until_its_first_upload(host, tasks):
    make(host, tasks)
    browser(host).post("/hubs/flu/manage/people/", {"do": "invite"})
    browser(host).post("/hubs/flu/manage/people/", {"do": "enrol", "name": "a-good"})
    assert browser(host).post("/hubs/flu/manage/settings/", {"do": "delete"}).url == "/"
    for model in (Hub, HubFile, Contest, Round, Token, Invitation):
        assert not model.objects.exists()

    hosted = HostedHub()
    hosted.manage("manage/settings/", expecting=409, do="delete")
    assert len(hosted.contests) == 2


def test_tokens_and_links_outlast_the_contest_that_they_were_made_in(host, tasks):
    make(host, tasks)
    browser(host).post("/hubs/flu/manage/people/", {"do": "invite"})
    browser(host).post("/hubs/flu/manage/people/", {"do": "enrol", "name": "a-good"})
    browser(host).post("/contests/flu-cases/manage/terms/", {"do": "delete"})
    assert credentials.live(Token.objects).get().entrant.contest.name == "flu-trend"
    assert credentials.live(Invitation.objects).get().contest.name == "flu-trend"
    browser(host).post("/contests/flu-trend/manage/terms/", {"do": "delete"})
    assert not Hub.objects.exists()


def list_dates(task, first, n_weeks):
    dates = pd.date_range(first, periods=n_weeks, freq="7D").strftime("%Y-%m-%d")
    task["task_ids"]["target_end_date"]["optional"] = list(dates)


def dates_asked(round):
    asked = Round.objects.get(contest__name="flu-cases", name=round).read_questions().to_pandas()
    return dict(zip(asked.horizon, asked.target_end_date, strict=True))


def test_listed_dates_that_just_span_the_rounds_show_what_a_horizon_stands_for(host, tasks):
    """Horizon 0 ends ten days before the round's date. A later file need not show it again."""
    for task in tasks["rounds"][0]["model_tasks"]:
        list_dates(task, "2023-12-27", 6)
    make(host, tasks)
    assert dates_asked(OPEN) == {"0": "2024-01-17", "1": "2024-01-24"}

    for task in tasks["rounds"][0]["model_tasks"]:
        task["task_ids"]["reference_date"]["optional"] = ["2024-02-10"]
        list_dates(task, "2023-12-27", 20)
    make(host, tasks, path="/hubs/flu/manage/tasks/", do="tasks")
    assert dates_asked("2024-02-10") == {"0": "2024-01-31", "1": "2024-02-07"}


def test_listed_dates_that_leave_doubt_are_not_guessed_from(host, tasks):
    first, second = tasks["rounds"][0]["model_tasks"]
    list_dates(first, "2023-12-27", 7)
    preview, _ = send(host, tasks)
    assert "flu-cases: did not schedule" in content(preview)
    list_dates(second, "2023-12-27", 7)
    refused, _ = send(host, tasks)
    assert refused.status_code == 422
    assert "list just the target dates that are asked for" in content(refused)


@pytest.mark.parametrize(("name", "n_dates"), [("lead", 8), ("semaine", 6)])
def test_a_horizon_of_another_name_is_known_by_the_listed_dates(host, tasks, name, n_dates):
    for task in tasks["rounds"][0]["model_tasks"]:
        del task["task_ids"]["horizon"]
        task["task_ids"][name] = {"required": [0], "optional": [1]}
        task["task_ids"]["age"] = {"required": None, "optional": [1]}
        list_dates(task, hubs.WEEKS[0], n_dates)
    make(host, tasks)
    assert Round.objects.get(contest__name="flu-cases", name=OPEN).n_questions == 6
    assert Contest.objects.get(name="flu-cases").time_columns.horizon == name

    organiser = {"Authorization": f"Bearer {credentials.issue(Token, person=host)}"}
    client = browser(None)
    model = client.post(
        "/api/hubs/flu/entrants", {"name": "team"}, "application/json", headers=organiser
    )
    team = {"Authorization": f"Bearer {model.json()['token']}"}
    table = hubs.submission("a-good", 3, KINDS).rename(columns={"horizon": name}).assign(age=1)
    taken = client.post("/api/hubs/flu/submissions", {"file": as_file(table)}, headers=team)
    assert taken.status_code == 201, content(taken)
