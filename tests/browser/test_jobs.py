"""An organiser's, an entrant's and a visitor's whole jobs, in real Chromium.

With SCREENSHOTS set to a folder, each page that they pass is saved there, wide and narrow.
"""

import re

from browsing import (
    PASSWORD,
    choose,
    download,
    first_organiser,
    follow,
    look,
    make_account,
    once_scored,
    press,
    says,
)
from hosted import answers_to, truth_of
from live import Server, wait_for
from playwright.sync_api import expect


def open_round(page, name, questions):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Deadline").fill("2099-06-01T17:00")
    choose(page, "Questions", questions)
    press(page, "Open the round")
    says(page, f"{name} is open")


def close_round(page):
    page.get_by_text("Close it now").click()
    press(page, "Close the round")


def enter(page, name):
    page.get_by_label("Model's name").fill(name)
    press(page, "Enter this model")


def test_rolling_rounds(tmp_path, visit):
    with Server(tmp_path) as server:
        truth, host = truth_of("classes", 40), first_organiser(server, visit)
        make_contest(host, truth)
        follow(host, "People")
        press(host, "Make a link for entrants")
        look(host, "people-link")
        invitation = host.locator("#secret").input_value()
        entrants = [visit(invitation, "Asia/Tokyo") for _ in range(2)]
        look(entrants[0], "join")
        for n, page in enumerate(entrants):
            make_account(page, f"student-{n}")
            look(page, "enter")
            enter(page, f"model-{n}")
            submit(page, answers_to(truth, "classes", 1 + n, n))
        use_a_token(entrants[0], server)
        settle(host, truth)
        once_scored(entrants[0], "How it stands")
        look(entrants[0], "submit-scored")
        follow(entrants[0], "Market")
        says(entrants[0], "than the mean")
        market = download(entrants[0], "Download")
        assert market.startswith("id,cat,dog,fox\n00-0,0.")
        assert len(market.splitlines()) == 1 + 40
        rule_on_people(host, entrants[1], visit)


def make_contest(host, truth):
    look(host, "home-empty")
    follow(host, "New contest")
    look(host, "new")
    choose(host, "Example file", truth)
    press(host, "Propose the columns")
    expect(host.get_by_label("Classes", exact=True)).to_have_value("cat\ndog\nfox")
    expect(host.get_by_label("Quantile levels")).to_be_hidden()
    host.get_by_label("Name", exact=True).fill("pets/2099")
    host.get_by_label("Description").fill("Say **which** pet it is.")
    host.get_by_label("Time zone").select_option("America/New_York")
    press(host, "Make the contest")
    expect(host.get_by_label("Name", exact=True)).to_be_focused()
    look(host, "new-error")
    host.keyboard.press("Control+a")
    host.keyboard.type("pets")
    host.keyboard.press("Enter")
    says(host, "The contest is made")
    look(host, "manage-empty")
    for tab in ("Market", "Standings", "Rounds"):
        follow(host, tab)
        look(host, f"{tab.lower()}-empty")
    follow(host, "Manage", "Settings and files")
    choose(host, "File", "id,weight\n00-0,4.5\n")
    press(host, "Attach")
    look(host, "settings")
    follow(host, "About")
    expect(host.locator("main strong")).to_have_text("which")
    assert download(host, "table.csv") == "id,weight\n00-0,4.5\n"
    follow(host, "Manage")
    open_round(host, "week-1", truth[["id"]])
    host.get_by_label("Deadline").fill("2099-06-02T17:00")
    press(host, "Move the deadline")
    says(host, re.compile(r"Tue 2 Jun 2099, 17:00 EDT \(Tue,? 22:00 your time\)"))
    look(host, "manage-round")


def submit(page, answers):
    says(page, re.compile(r"Wed,? 06:00 your time"))
    assert download(page, "Template").startswith("id,cat,dog,fox\n00-0,,,\n")
    choose(page, "Predictions", answers)
    press(page, "Check only")
    says(page, "It has not been submitted")
    says(page, "100 uploads left")
    choose(page, "Predictions", answers)
    press(page, "Submit")
    says(page, "Your receipt is")
    choose(page, "Predictions", "id,cat,dog,fox\n00-0,1,0,0\n00-1,one,0,0\n7,1,0,0\n")
    press(page, "Submit")
    expect(page.locator(".errorlist li")).to_contain_text(
        ["Line 3, column 'cat'", "Line 4, column 'id'"]
    )
    expect(page.locator("tbody tr")).to_contain_text(["counts"])
    look(page, "submit-faults")


def use_a_token(page, server):
    page.get_by_label("What it is for").fill("laptop")
    press(page, "Make a token")
    token = page.locator("#secret").input_value()
    assert len(server.ask("GET", "/pets/rounds/week-1/submissions", token).json()) == 1
    press(page, "Revoke")
    says(page, "Revoked")
    assert server.ask("GET", "/pets/standings", token).status_code == 401


def settle(host, truth):
    follow(host, "Rounds and truth", "week-1")
    says(host, "2 entrants have submitted")
    close_round(host)
    for table, status, counts in [
        (truth.assign(truth="cat"), "Provisional", "40 provisional"),
        (truth[:39], "Final", "39 final, 1 provisional"),
        (truth[39:][["id"]], "Void", "39 final, 1 void"),
    ]:
        choose(host, "Truth", table)
        host.get_by_label(status).check()
        press(host, "Upload truth")
        says(host, counts)
    look(host, "manage-truth")


def rule_on_people(host, entrant, visit):
    follow(host, "People", "model-1")
    host.get_by_label("Reason").fill("Saw the truth")
    press(host, "Disqualify")
    follow(entrant, "Standings")
    once_scored(entrant, "Disqualified: model-1")
    press(host, "Reinstate")
    host.get_by_text("Reset its access").click()
    press(host, "Reset access")
    look(host, "manage-entrant")
    again = visit(host.locator("#secret").input_value())
    entrant.reload()
    says(entrant, "Sign in")
    again.get_by_label("New password", exact=True).fill(PASSWORD + "!")
    again.get_by_label("New password confirmation").fill(PASSWORD + "!")
    press(again, "Set my password")
    follow(again, "student-1")
    says(again, "model-1")
    look(again, "account")

    follow(host, "People")
    press(host, "Make a link for an organiser")
    second = visit(host.locator("#secret").input_value())
    make_account(second, "second-host")
    follow(second, "Log")
    for entry in ("Extended", "Saw the truth", "Reinstated", "Reset the access", "1 row made void"):
        says(second, entry)
    look(second, "log")


def test_a_fixed_test_set_with_open_sign_up(tmp_path, visit):
    with Server(tmp_path) as server:
        truth, host = truth_of("quantiles", 200), first_organiser(server, visit)
        answers = answers_to(truth, "quantiles", 1, 0)
        follow(host, "New contest")
        choose(host, "Example file", answers)
        press(host, "Propose the columns")
        host.get_by_label("Name", exact=True).fill("load")
        host.get_by_label("A fixed test set:").check()
        host.get_by_label("Open: anyone").check()
        press(host, "Make the contest")
        open_round(host, "test", truth[["id"]])
        choose(host, "Truth", truth)
        host.get_by_label("Make 30% of these rows public").check()
        press(host, "Upload truth")
        says(host, "200 final; 60 public")

        page = visit(server.address)
        follow(page, "load", "Submit predictions")
        look(page, "sign-in")
        follow(page, "Make an account")
        look(page, "sign-up")
        make_account(page, "student")
        enter(page, "mine")
        choose(page, "Predictions", answers)
        press(page, "Submit")
        once_scored(page, "How it stands")
        says(page, "4 uploads left")
        look(page, "fixed-submit")
        follow(page, "Standings")
        says(page, "Public score")
        expect(page.locator("main")).not_to_contain_text("Credit")
        look(page, "fixed-standings")
        close_round(host)
        once_scored(page, "140 private questions")
        follow(page, "Market")
        says(page, "80% interval")
        look(page, "fixed-market")


def test_a_visitor_to_the_demo(tmp_path, visit):
    with Server(tmp_path, "--demo") as server:
        wait_for(lambda: server.http.get("/health").status_code == 200, 300)
        standings = server.http.get("/api/contests/digits/standings").json()
        rivals = [standings["mean"], *standings["entrants"]]
        assert standings["market"]["score"] < min(it["score"] for it in rivals)
        page = visit(server.address)
        look(page, "home")
        page.keyboard.press("Tab")
        expect(page.get_by_text("Skip to the content")).to_be_in_viewport()
        expect(page.locator("main h2").first).to_have_text("A simulated epidemic")
        page.goto(server.printed(r"The demo is ready at (\S+)")[1])
        says(page, "Simulated admissions to hospital: All regions")
        look(page, "season")
        page.goto(server.address)
        follow(page, "Handwritten digits")
        expect(page.locator("main h2").first).to_have_text("The market's prediction")
        look(page, "market")
        for name, shown in [
            ("Standings", "Credit over time"),
            ("forest", "Calibration"),
            ("batch-6", "The market says"),
            ("Rounds", "batch-8"),
            ("About", "training.csv"),
        ]:
            follow(page, name)
            says(page, shown)
            look(page, name.lower())
        example = download(page, "example.csv")
        follow(page, "Enter")
        page.get_by_label("Username").fill("demo-entrant")
        page.get_by_label("Password").fill(server.printed(r"demo-entrant, password (\S+)")[1])
        press(page, "Sign in")
        follow(page, "Submit for naive-bayes")
        choose(page, "Predictions", example)
        press(page, "Submit")
        says(page, "Your receipt is")
        follow(page, "API")
        expect(page.locator("body")).to_contain_text("/api/contests/{contest}/standings")
        assert page.goto(f"{server.address}/nowhere").status == 404
        look(page, "not-found")
