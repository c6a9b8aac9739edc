"""Every form is sent twice, and acts once: with no scripts, and to two servers at one moment."""

import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

import httpx
import hubs
import pytest
from browsing import (
    PASSWORD,
    choose,
    first_organiser,
    follow,
    look,
    make_account,
    once_scored,
    press,
    says,
)
from hosted import answers_to, truth_of
from hosted_hub import KINDS, OPEN, write_hub_under_way
from live import Server, new_database, wait_for
from playwright.sync_api import expect

import parimutuel.server

TRUTH = truth_of("number", 200)
GOOD = answers_to(TRUTH, "number", 1, 0)
POOR = answers_to(TRUTH, "number", 3, 1)
# The rows that each table has at the end, if every form has acted once.
STORED = {
    "person": 4,
    "hub": 1,
    "contest": 1 + 2,  # The second number, here and below, is the hub's.
    "attachment": 1,
    "round": 1 + 4,
    "truth": 6 + 2,  # Six are the loaded, mistyped, held, confirmed, voided and restored.
    "entrant": 2 + 2,
    "submission": 2 + 2,
    "invitation": 3,
    "token": 4,  # With the one that the first start makes.
    "sentform": 0,  # A backup has none.
}


class Doubler(ThreadingHTTPServer):
    """A proxy that sends each form to both servers, and notes any two answers that differ."""

    def __init__(self, servers):
        super().__init__(("127.0.0.1", 0), Relay)
        self.servers = servers
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.forms_sent = set()
        self.answered_differently = []


class Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(self.ask(self.server.servers[0], None))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with ThreadPoolExecutor() as pool:
            first, second = pool.map(self.ask, self.server.servers, [body, body])
        names = re.findall(r'(?:\bdo=|name="do"\r\n\r\n)(\w+)', body.decode())
        names = names or [self.path.split("/")[1]]
        if second.status_code < 400:
            self.server.forms_sent.update(names)
        if gist(first) != gist(second):
            self.server.answered_differently += names
        self.answer(second)

    def ask(self, server, body):
        return httpx.request(
            self.command,
            server.address + self.path,
            headers=self.headers.items(),
            content=body,
            timeout=120,
            trust_env=False,
        )

    def answer(self, response):
        self.send_response_only(response.status_code)
        for name, value in response.headers.multi_items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.content)

    def log_message(self, *_):
        pass


def gist(response):
    """A refusal is worked out afresh, so its page has a CSRF token of its own."""
    text = re.sub(r'name="csrfmiddlewaretoken" value="\w+"', "", response.text)
    return response.status_code, response.headers.get("Location"), text


@pytest.fixture
def doubler(tmp_path):
    database = new_database() or ["--database", f"sqlite:///{tmp_path}/shared.sqlite3"]
    with (
        Server(tmp_path / "first", database=database) as first,
        Server(tmp_path / "second", database=database) as second,
        Doubler([first, second]) as doubler,
    ):
        threading.Thread(target=doubler.serve_forever, daemon=True).start()
        yield doubler
        doubler.shutdown()


def all_forms():
    """By what each sends as `do`, or else by its address."""
    names = {"sign-in", "sign-out", "welcome"}
    for path in Path(parimutuel.server.__file__).parent.rglob("*"):
        if path.suffix in {".py", ".html"}:
            names.update(re.findall(r'(?:\bdo ?= ?|name="do" value=)"(\w+)"', path.read_text()))
    return names


def secret_that_survives_a_reload(page):
    secret = page.locator("#secret").input_value()
    page.reload()
    expect(page.locator("#secret")).to_have_value(secret)
    return secret


@pytest.mark.usefixtures("folder")
def test_every_form_is_sent_twice_and_acts_once(doubler, visit, tmp_path):
    def open_page(address):
        return visit(address, has_scripts=False)

    server = doubler.servers[0]
    host = open_page(doubler.address + wait_for(lambda: server.printed(r"/welcome/\S+"))[0])
    make_account(host, "host")
    keep_an_account(host)
    make_a_contest(host)
    set_a_round(host)
    entrant = invite(host, open_page)
    enter_and_choose(entrant)
    rule_on_an_entrant(host, open_page)
    settle(host)
    remove_people(host)
    make_a_hub(host)
    enter_the_hub(host)
    run_the_hub(host)

    assert doubler.answered_differently == []
    assert all_forms() - doubler.forms_sent == set(), "add a step that sends each of these"
    server.back_up(tmp_path / "backup")
    with closing(sqlite3.connect(tmp_path / "backup")) as stored:
        for table, n_rows in STORED.items():
            assert len(stored.execute(f"SELECT * FROM server_{table}").fetchall()) == n_rows, table
        in_order = "SELECT contest_id, text FROM server_logentry ORDER BY contest_id, id"
        log = stored.execute(in_order).fetchall()
    assert [entry for entry, following in pairwise(log) if entry == following] == []


def keep_an_account(host):
    follow(host, "host")
    host.get_by_label("What it is for").fill("laptop")
    press(host, "Make a token")
    secret_that_survives_a_reload(host)
    press(host.get_by_role("listitem").filter(has_text="laptop"), "Revoke")
    says(host, "Revoked")
    host.get_by_label("Old password").fill(PASSWORD)
    host.get_by_label("New password", exact=True).fill(PASSWORD + "!")
    host.get_by_label("New password confirmation").fill(PASSWORD + "!")
    press(host, "Change password")
    says(host, "Your password is changed")
    press(host, "Sign out")
    follow(host, "Sign in")
    host.get_by_label("Username").fill("host")
    host.get_by_label("Password").fill(PASSWORD + "!")
    press(host, "Sign in")


def make_a_contest(host):
    follow(host, "New contest")
    choose(host, "Example file", GOOD)
    press(host, "Propose the columns")
    host.get_by_label("Name", exact=True).fill("load/2099")
    press(host, "Make the contest")
    says(host, "Start with a letter or a digit")
    host.get_by_label("Name", exact=True).fill("draft")
    press(host, "Make the contest")
    says(host, "The contest is made")
    follow(host, "Edit or delete")
    host.get_by_text("Delete it").click()
    press(host, "Delete the contest")
    says(host, "draft is deleted")

    follow(host, "New contest")
    host.get_by_label("Name", exact=True).fill("load")
    host.get_by_label("Id columns").fill("id")
    host.get_by_label("A number", exact=True).check()
    press(host, "Make the contest")
    follow(host, "Edit or delete")
    host.get_by_label("A fixed test set:").check()
    press(host, "Save")
    says(host, "Saved")

    follow(host, "Settings and files")
    host.get_by_label("Open: anyone").check()
    press(host, "Save")
    says(host, "The settings are saved")
    choose(host, "File", "id,weight\n00-0,4.5\n")
    press(host, "Attach")
    press(host, "Withdraw")
    says(host, "Withdrew")


def set_a_round(host):
    def open_round(name):
        follow(host, "Rounds and truth")
        host.get_by_label("Name").fill(name)
        host.get_by_label("Deadline").fill("2099-06-01T17:00")
        choose(host, "Questions", TRUTH[["id"]][:10])
        press(host, "Open the round")
        says(host, f"{name} is open")

    open_round("slip")
    host.get_by_text("Cancel it").click()
    press(host, "Cancel the round")
    says(host, "Cancelled")
    open_round("test")
    choose(host, "New questions", TRUTH[["id"]])
    press(host, "Preview the change")
    press(host, "Replace the questions")
    says(host, "Replaced the questions")
    host.get_by_label("Deadline").fill("2099-06-02T17:00")
    press(host, "Move the deadline")
    says(host, "2 Jun 2099")
    choose(host, "Truth", TRUTH.assign(usage=["public", "private"] * 100))
    press(host, "Upload truth")
    says(host, "200 final")


def invite(host, open_page):
    """Gives the page of someone who has joined as an entrant."""
    follow(host, "People")
    press(host, "Make a link for entrants")
    entrant = open_page(secret_that_survives_a_reload(host))
    make_account(entrant, "student")
    press(host, "Revoke")
    says(host, "The link is revoked")

    press(host, "Make a link for an organiser")
    link = secret_that_survives_a_reload(host)
    colleague = open_page(link.partition("/join/")[0] + "/sign-up/")
    make_account(colleague, "colleague")
    colleague.goto(link)
    press(colleague, "Accept the invitation")
    says(colleague, "You have joined")
    return entrant


def enter_and_choose(page):
    page.get_by_label("Model's name").fill("mine")
    press(page, "Enter this model")
    choose(page, "Predictions", GOOD)
    press(page, "Check only")
    says(page, "It has not been submitted")
    for answers, n_left in [(GOOD, 4), (POOR, 3)]:
        choose(page, "Predictions", answers)
        page.get_by_role("button", name="Submit", exact=True).dblclick()
        says(page, f"{n_left} uploads left")
        says(page, "Your receipt is")
    once_scored(page, "no clear gain")
    says(page, "That is not the upload that earned your public score")
    look(page, "final-upload")
    press(page, "Choose the one that earned the score")
    says(page, "upload 1 (table.csv), which you chose")
    look(page, "final-upload-chosen")
    press(page, "Let my last upload count")
    says(page, "upload 2 (table.csv), since it is your last")
    page.get_by_label("What it is for").fill("laptop")
    press(page, "Make a token")
    secret_that_survives_a_reload(page)


def rule_on_an_entrant(host, open_page):
    host.get_by_label("Name", exact=True).fill("script")
    press(host, "Add the entrant")
    secret_that_survives_a_reload(host)
    follow(host, "script")
    press(host, "Disqualify")
    press(host, "Reinstate")
    says(host, "is reinstated")
    host.get_by_text("Reset its access").click()
    press(host, "Reset access")
    make_account(open_page(secret_that_survives_a_reload(host)), "heir")


def settle(host):
    follow(host, "Rounds and truth", "test")
    host.get_by_text("Close it now").click()
    press(host, "Close the round")
    says(host, "test is closed")
    choose(host, "Truth", TRUTH[7:8].assign(truth=50_000))
    press(host, "Upload truth")
    says(host, "1 row corrected")
    once_scored(host, "far from every entrant")
    press(host, "Confirm, and score")
    says(host, "1 row confirmed")
    host.get_by_text("Void the whole round").click()
    press(host, "Void every question")
    says(host, "Every question is void")
    host.get_by_role("button", name="Restore", exact=True).last.click()
    says(host, "200 rows new and final")


def remove_people(host):
    follow(host, "People")
    for name in ("student", "colleague"):
        host.locator("li", has_text=f"Remove {name}").locator("summary").last.click()
        press(host, f"Remove {name}")
        says(host, f"{name} is no longer")


def make_a_hub(host):
    def send_tasks(preview, confirm):
        host.get_by_label("tasks.json").set_input_files("hub/hub-config/tasks.json")
        press(host, preview)
        press(host, confirm)

    def make(name):
        follow(host, "parimutuel", "New hub")
        host.get_by_label("Name", exact=True).fill(name)
        send_tasks("Preview the hub", "Make the hub")
        says(host, f"{name} has 2 new rounds")

    write_hub_under_way()
    make("slip")
    follow(host, "Settings")
    host.get_by_text("Delete it").click()
    press(host, "Delete the hub")
    says(host, "slip is deleted")

    make("flu")
    follow(host, "Settings")
    host.get_by_label("Title").fill("Influenza")
    press(host, "Save")
    says(host, "The settings are saved")
    follow(host, "Tasks")
    send_tasks("Preview the change", "Change the hub")
    says(host, "Influenza has 0 new rounds")


def enter_the_hub(host):
    follow(host, "Enter")
    host.get_by_label("Model's name").fill("a-good")
    press(host, "Enter this model")
    choose(host, "Forecasts", hubs.submission("a-good", hubs.ROUNDS.index(OPEN), KINDS))
    press(host, "Submit")
    says(host, "Your receipt is")
    follow(host, "The model's metadata and licence")
    choose(host, "Metadata", "team_abbr: a\nmodel_abbr: good\n")
    press(host, "Upload")
    says(host, "The metadata is saved")


def run_the_hub(host):
    follow(host, "Manage", "People", "a-good")
    press(host, "Leave it out of the market")
    press(host, "Designate it")
    says(host, "a-good is designated")
    follow(host, "Ceilings")
    host.get_by_label("cases").check()
    choose(host, "Table", "location,population\n06,1000\nNA,1000\nUS,1000\n")
    press(host, "Set the ceilings")
    press(host, "Remove")
    says(host, "The ceilings are removed")
    follow(host, "Rounds and truth")
    choose(host, "Time series", hubs.TRUTH.assign(target="cases"))
    press(host, "Upload the series")
    expect(host.get_by_role("status").first).to_be_visible()


def test_the_back_button_a_slow_double_click_and_a_session_that_has_ended(tmp_path, visit):
    with Server(tmp_path) as server:
        page = first_organiser(server, visit)
        server.contest("load", [], public=True, open_sign_up=True)
        for name in ("early", "late"):
            server.open_round("load", name, TRUTH[["id"]].to_csv(index=False))
        page.goto(f"{server.address}/contests/load/enter/")
        page.get_by_label("Model's name").fill("mine")
        press(page, "Enter this model")

        def send(answers, button):
            choose(page, "Predictions", answers)
            press(page, button)

        def count_uploads():
            rounds = [f"/load/rounds/{name}/submissions" for name in ("early", "late")]
            return [len(server.ask("GET", round).json()) for round in rounds]

        page.get_by_label("Round", exact=True).select_option("late")
        send(GOOD, "Check only")
        says(page, "It has not been submitted")
        send("id,guess\nunknown,1\n", "Submit")
        says(page, "Line 2")
        expect(page.get_by_label("Round", exact=True)).to_have_value("late")
        page.go_back()
        send(GOOD, "Submit")
        says(page, "Submitted to late")
        page.go_back()
        send(POOR, "Submit")
        says(page, "Submitted to late")
        assert count_uploads() == [0, 2]

        page.get_by_label("What it is for").fill("laptop")
        press(page, "Make a token")
        secret = page.locator("#secret").input_value()
        page.get_by_role("button", name="Make a token").hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        assert secret_that_survives_a_reload(page) == secret

        page.context.clear_cookies(name="sessionid")
        page.get_by_label("Round", exact=True).select_option("early")
        send(GOOD, "Submit")
        says(page, "Your session had ended, so table.csv was not uploaded")
        page.get_by_label("Username").fill("host")
        page.get_by_label("Password").fill(PASSWORD)
        press(page, "Sign in")
        says(page, "was not taken. Send it again.")
        assert count_uploads() == [0, 2]
