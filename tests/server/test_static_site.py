"""`parimutuel site`: the server's public pages, as files."""

import json
import posixpath
import re
import shutil
import stat
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import hubs
import pandas as pd
import pytest
from commands import refusal
from imported import SERIES, bring_in, versions
from static_sites import Parsed, build, files_in, run_site

from parimutuel.core.errors import InputError
from parimutuel.server.models import Entrant, Hub, Submission
from parimutuel.server.static_site.crawl import crawl
from parimutuel.server.static_site.file_names import download_name, folder_name
from parimutuel.server.static_site.out_folder import OutFolder

CONTEST = "contests/hub"
FIRST, *_, LAST = hubs.ROUNDS
US = folder_name(["US"])
OUTSIDE = "https://example.org/about"
DESCRIPTION = f'[Us]({OUTSIDE}), [in](/sign-in/), [up](../x.md), [far](//x.org) <a href="/new/">'


def write_hub():
    hubs.write_hub()
    hubs.write(SERIES, versions())
    with hubs.changed_tasks() as rounds:
        rounds[0]["model_tasks"][0]["target_metadata"][0]["description"] = DESCRIPTION


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with `hub` and its `site` in it."""
    folder = tmp_path_factory.mktemp("static")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_hub()
        build("hub", "site", "--benchmark", "c-poor", umask=0o077)
    return folder


@pytest.fixture(scope="module")
def files(built):
    return files_in(built / "site")


def test_every_link_is_relative_and_leads_to_a_file(files):
    reached = set()
    outside = set()
    for path in filter(lambda path: path.endswith(".html"), files):
        for link in Parsed(files[path]).links:
            parts = urlsplit(link)
            if parts.scheme or link.startswith("/"):
                outside.add((path, link))
            elif parts.path:
                reached.add(posixpath.normpath(posixpath.join(path, "..", parts.path)))
                assert re.fullmatch(r"(with=[\w-]+)?", parts.query), link
    assert reached == set(files) - {".parimutuel-site"}
    assert outside == {(f"{CONTEST}/about/index.html", OUTSIDE)}


def test_nothing_invites_a_visitor_to_take_part(files):
    for path, data in files.items():
        if path.endswith(".html"):
            assert not re.search(rb">(Sign in|Enter\b|Submit\b|API)|upload", data), path


def test_a_descriptions_links_to_the_server_stay_as_text(files):
    assert b"[in](/sign-in/), [up](../x.md)" in files[f"{CONTEST}/about/index.html"]


def test_links_keep_what_the_browser_reads(files):
    links = Parsed(files[f"{CONTEST}/entrants/a-good/index.html"]).links
    assert f"../../forecast/series={US}/index.html?with=a-good" in links
    links = Parsed(files[f"{CONTEST}/scores/index.html"]).links
    assert "by=location/index.html#heat-map" in links


def test_a_web_server_can_read_it(built):
    for path in [built / "site", *(built / "site").rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o755 if path.is_dir() else 0o644), path


@pytest.mark.usefixtures("importing")
def test_the_numbers_are_the_servers(built, files, client):
    bring_in("hub", built / "hub", benchmark=["c-poor"])
    entrant = Entrant.objects.get(name="b-fair")
    receipt = Submission.objects.get(entrant=entrant, round__name=LAST).receipt
    pages = {"standings/": "standings/", "entrants/b-fair/": f"entrants/{entrant.pk}/"}
    pages[f"forecast/round={FIRST}/series={US}/"] = f"forecast/?round={FIRST}&series=US"
    pages["scores/scale=log/series=06/"] = "scores/?scale=log&series=06"
    for folder, address in pages.items():
        ours = Parsed(files[f"{CONTEST}/{folder}index.html"]).content
        theirs = iter(Parsed(client.get(f"/{CONTEST}/{address}").content).content)
        assert len(ours) > 100
        # The server's page also has forms, which come between.
        assert all(part in theirs for part in ours), folder

    downloads = {
        f"forecast/round={LAST}/series=06/hub-{LAST}-06-forecast.csv": "forecast.csv?series=06",
        f"rounds/{LAST}/market/hub-{LAST}-market.csv": f"rounds/{LAST}/market.csv",
        f"rounds/{LAST}/submissions/b-fair/hub-{LAST}-b-fair.csv": (
            f"rounds/{LAST}/submissions/{receipt}.csv"
        ),
        "scores/by=horizon/hub-scores.csv": "scores.csv?by=horizon",
        "standings/hub-standings.csv": "standings.csv",
    }
    for path, address in downloads.items():
        assert files[f"{CONTEST}/{path}"] == client.get(f"/{CONTEST}/{address}").getvalue(), path


SHARING_EVERY_PAGE = """
from parimutuel.cli.main import main
from parimutuel.server.static_site import processes

processes._LEAST_TO_SHARE = 0
processes.joblib.cpu_count = lambda **_: 2
main()
"""


def test_a_second_build_in_two_processes_is_the_same_and_keeps_other_files(built, files, folder):
    shutil.copytree(built / "site", "site")
    own = {".git/HEAD": b"ref", "CNAME": b"example.org", "static/logo.svg": b"<svg/>"}
    for path, data in own.items():
        hubs.write(f"site/{path}", data)
    arguments = ["site", built / "hub", "site", "--benchmark", "c-poor"]
    subprocess.run([sys.executable, "-c", SHARING_EVERY_PAGE, *arguments], check=True)
    assert files_in("site") == files | own


def test_other_models_move_no_path_and_stale_pages_go(built, files, folder):
    shutil.copytree(built / "site", "site")
    build(built / "hub", "site", "--benchmark", "c-poor", "--ignore", "a-good")
    assert set(files_in("site")) == {path for path in files if "a-good" not in path}
    assert not Path(f"site/{CONTEST}/entrants/a-good").exists()


def test_a_round_that_is_still_open_is_left_out_and_named(folder):
    write_hub()
    day = (datetime.now(UTC) + timedelta(days=5)).strftime("%Y-%m-%d")
    with hubs.changed_tasks() as rounds:
        ids = rounds[0]["model_tasks"][0]["task_ids"]
        ids["reference_date"]["optional"].append(day)
        ids["target_end_date"]["optional"].append(day)
    table = hubs.submission("a-good", 0, ("quantile",)).query("horizon == 0")
    table = table.assign(reference_date=day, target_end_date=day, value=987654)
    hubs.write(f"hub/model-output/early-bird/{day}-early-bird.csv", table)

    notes = json.loads(build("hub", "site", "--json"))["notes"]
    assert f"left out '{day}', since the deadline has not passed" in " ".join(notes)
    for path, data in files_in("site").items():
        assert not re.search(f"987,?654|early-bird|{day}", data.decode()), path


@pytest.mark.usefixtures("importing")
def test_a_page_that_fails_fails_the_build(built, settings, monkeypatch):
    settings.IS_STATIC_SITE = True
    bring_in("hub", built / "hub")
    monkeypatch.setattr("parimutuel.server.people.access.by_number", lambda *_: None)
    with pytest.raises(AttributeError, match=r"could not make the page /contests/hub/entrants/"):
        crawl(Hub.objects.get(), None, Path("broken"))
    Hub.objects.get().contests.update(is_public=False)
    with pytest.raises(InputError, match="could not make the page /hubs/hub/: 302"):
        crawl(Hub.objects.get(), None, Path("refused"))


def test_a_build_that_fails_changes_nothing(built, files, folder):
    shutil.copytree(built / "site", "site")
    assert "not a hub's folder" in run_site(".", "site").stderr
    assert files_in("site") == files
    assert "nope" in run_site(built / "hub", "new", "--target", "nope").stderr
    assert list(folder.iterdir()) == [folder / "site"]


def test_a_place_that_cannot_hold_the_site_is_refused(folder):
    hubs.write("papers/thesis.tex", b"Mine")
    assert "holds 'thesis.tex', and no site" in refusal("site hub papers")
    assert "not a folder" in refusal("site hub papers/thesis.tex")
    assert "does not exist" in refusal("site hub nowhere/site")
    assert files_in(".") == {"papers/thesis.tex": b"Mine"}


def publish(*paths):
    out = OutFolder(Path("site"))
    with out.drafting() as draft:
        for path in paths:
            hubs.write(draft / path, b"Ours")
        out.publish(draft, list(paths))


def test_a_new_clone_is_taken_and_a_crashed_builds_draft_is_removed(folder):
    for path in (".git/HEAD", "CNAME", ".parimutuel-draft-old/index.html"):
        hubs.write(f"site/{path}", b"There")
    publish("index.html")
    assert set(files_in("site")) == {".git/HEAD", "CNAME", "index.html", ".parimutuel-site"}


@pytest.mark.parametrize("own", ["rounds/index.html", "rounds"])
def test_a_file_of_the_users_is_never_replaced(own, folder):
    publish("index.html")
    hubs.write(f"site/{own}", b"Mine")
    before = files_in("site")
    with pytest.raises(InputError, match=f"would replace your own '{own}'"):
        publish("index.html", "rounds/index.html")
    assert files_in("site") == before


def test_a_spoilt_record_removes_nothing_outside_the_site(folder):
    publish("index.html")
    hubs.write("notes.txt", b"Mine")
    Path("site/.parimutuel-site").write_text(f"index.html\n../notes.txt\n{folder}/notes.txt\n")
    publish("index.html")
    assert Path("notes.txt").exists()


def test_names_differ_and_suit_every_file_system():
    texts = [
        "us",
        "US",
        "Us",
        US,
        "",
        " ",
        ".",
        "..",
        "a/b",
        "a\\b",
        "a b",
        "a-b",
        "a+b",
        "a.",
        "a",
    ]
    texts += ["con", "NUL", "com1", "aux.txt", "_x", "東京", "大阪", "é", "e\u0301", "%41", "a?b#c"]
    texts += ["x" * 300, "x" * 301, "page=2", "index.html"]
    names = [folder_name([text]) for text in texts] + [folder_name(["a", "b"])]
    assert len({name.casefold() for name in names}) == len(names)
    for name in names:
        assert re.fullmatch(r"[a-z0-9][a-z0-9_+-]{0,47}", name)
        assert name not in {"con", "nul", "com1"}
    for text in texts:
        name = download_name(f"{text}.csv")
        assert re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,71}\.csv", name)
        assert name.lower() not in {"con.csv", "nul.csv", "com1.csv"}


def test_places_with_awkward_ids_each_have_their_own_page(folder):
    ids = {"06": "us", "NA": '../<b> & "é"?#', "US": "US"}
    write_hub()
    with hubs.changed_tasks() as rounds:
        rounds[0]["model_tasks"][0]["task_ids"]["location"]["optional"] = list(ids.values())
    hubs.write(SERIES, versions().replace({"location": ids}))
    for model in hubs.MODELS:
        for week in range(len(hubs.ROUNDS)):
            table = hubs.submission(model, week, ("quantile",))
            hubs.write(hubs.path_of(model, week), table.replace({"location": ids}))
    build("hub", "site")
    found = Path(f"site/{CONTEST}/forecast/round={LAST}").glob("*/*.csv")
    assert sorted(pd.read_csv(file).location[0] for file in found) == sorted(ids.values())
