"""What a release's server stored is all there under this one, and its contests go on."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from commands import read
from live import Server, new_database, serve_command
from pandas.testing import assert_frame_equal
from release import contests, interface, jobs, visits
from release.promises import assert_promises_are_kept
from release.recorded import WITH_A_SERVER, assert_holds, read_topic, unpack_server

# They share a server.
pytestmark = pytest.mark.xdist_group("released-server")

EACH_START = [
    pytest.param((release, source), id=f"{release.name}-{source}")
    for release in WITH_A_SERVER
    for source in ("database", "backup")
]


@contextmanager
def started(release, source, folder):
    """A server on the release's own database, or on a new one restored from its backup."""
    unpack_server(release, folder)
    database = []
    if source == "backup":
        shutil.rmtree(folder / "data")
        database = new_database()
        options = ["--data", folder / "data", *database, "--restore", folder / "backup.sqlite3"]
        subprocess.run(serve_command(*options), check=True)
    with Server(folder, database=database) as server:
        server.token = read_topic(release, "secrets")["organiser"]
        yield server


@pytest.fixture(scope="module", params=EACH_START)
def opened(request, tmp_path_factory):
    """A release, and a server of its contests that no test may change."""
    release, source = request.param
    with started(release, source, tmp_path_factory.mktemp("released")) as server:
        yield release, server


def test_the_api_shows_what_it_showed(opened):
    release, server = opened
    tokens = read_topic(release, "secrets")["entrants"]
    assert sorted(visits.names_of_contests(server)) == sorted(tokens)
    for contest, released in read_topic(release, "contests").items():
        assert_holds(visits.view(server, contest, tokens[contest]), released, contest)


def test_no_receipt_or_published_prediction_has_changed(opened, tmp_path):
    assert_promises_are_kept(*opened, tmp_path)


def test_routes_take_what_they_took(opened):
    release, server = opened
    now = interface.routes(server)
    for route, before in read_topic(release, "routes").items():
        assert before.keys() <= now[route].keys(), route
        for field, is_required in now[route].items():
            assert before.get(field) or not is_required, f"{route} now needs {field}"


def test_pages_are_where_they_were(opened):
    release, server = opened
    released = read_topic(release, "pages")
    assert_holds(visits.pages(server, released), released)


def test_an_entrant_signs_in_and_finds_her_model(opened):
    _, server = opened
    account = visits.Browser(server).sign_in("ada").get("/account/")
    assert "ada-model" in account.text


def test_a_new_export_holds_all_that_the_releases_did(opened, tmp_path):
    """Only an export shows every version of the truth, every receipt and the whole log."""
    _, server = opened
    for old in sorted((server.data.parent / "exports").iterdir()):
        new = visits.download_export(server, old.name, tmp_path / old.name)
        assert not files_in(old) - files_in(new), old.name
        if not old.name.endswith("-hub"):
            assert_holds(contents_of_export(new), contents_of_export(old), old.name)


def test_the_command_exports_the_same_files(opened, tmp_path):
    _, server = opened
    for name, options in {"heights": [], "heights-hub": ["--hub"]}.items():
        contests.command(server, "export", "heights", tmp_path / name, *options)
        assert not files_in(server.data.parent / "exports" / name) - files_in(tmp_path / name)


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def contents_of_export(folder):
    texts = {name: (folder / name).read_text(encoding="utf-8") for name in files_in(folder)}
    tables = {name: visits.columns_of(texts[name]) for name in texts if name.endswith(".csv")}
    return {
        **texts,
        **tables,
        "standings.csv": dict.fromkeys(tables["standings.csv"]),  # Skill and credit may improve.
        "contest.json": json.loads(texts["contest.json"]),
        "replay.json": json.loads(texts["replay.json"])["rounds"],  # Its format may move on.
    }


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("release", WITH_A_SERVER, ids=lambda release: release.name)
def test_an_export_replays_as_a_new_export_of_its_contest_does(release):
    """The methods may improve, so it need not give what was published."""
    with started(release, "database", Path.cwd()) as server:
        for name, released in read_topic(release, "replays").items():
            jobs.assert_same_outputs(f"forecast exports/{name}", released)
            from_old = read("out.csv")
            new = visits.download_export(server, name, Path("new", name))
            jobs.outputs(f"forecast {new}")
            assert len(from_old) == released["rows"], name
            assert_frame_equal(from_old, read("out.csv"), obj=name)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("start", EACH_START)
def test_the_contests_go_on(start):
    release, source = start
    with started(release, source, Path.cwd()) as server:
        now = contests.go_on(server, read_topic(release, "secrets"))
        for step, released in read_topic(release, "going-on").items():
            assert not set(released.pop("keys")) - set(now[step]["keys"]), step
            assert_holds(now[step], released, step)
        for contest, released in read_topic(release, "final-scores").items():
            assert_holds(visits.scores(server, contest), released, contest)
        for contest, before in read_topic(release, "contests").items():
            assert_markets_stay_and_are_made(server, contest, before)


def assert_markets_stay_and_are_made(server, contest, before):
    for round in before["rounds"]:
        if round["state"] == "scheduled":
            continue
        path = f"{round['name']}/market.csv"
        market = visits.columns_of(server.ask("GET", f"/{contest}/rounds/{path}").text)
        if round["state"] == "closed":
            assert_holds(market, before[path], f"{contest} > {path}")
        else:
            assert market.keys() == before[f"{round['name']}/template.csv"].keys(), contest
            last_column = list(market.values())[-1]  # Nobody answers the first label everywhere.
            assert all(isinstance(cell, float) for cell in last_column), contest
