"""An organiser's slips, and putting them right, in real Chromium."""

import pytest
from browsing import choose, download, first_organiser, follow, look, make_account, press, says
from live import Server
from playwright.sync_api import expect

MISSPELT = "place,date\nLeeds,09/01/2100\nYrok,09/01/2100\nHull,09/01/2100\n"
EXAMPLE = "place,date,cases\nLeeds,09/01/2100,41.5\nYork,09/01/2100,12\nHull,09/01/2100,30\n"


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as server:
        yield server


@pytest.fixture
def host(server, visit):
    """An organiser who has just made a contest."""
    page = first_organiser(server, visit)
    follow(page, "New contest")
    choose(page, "Example file", EXAMPLE)
    press(page, "Propose the columns")
    expect(page.get_by_label("Id columns")).to_have_value("place\ndate")
    page.get_by_label("Name", exact=True).fill("flu")
    page.get_by_label("Time zone").select_option("Europe/London")
    press(page, "Make the contest")
    says(page, "The contest is made")
    return page


def form_with(page, button):
    return page.locator("form", has=page.get_by_role("button", name=button, exact=True))


def test_a_season_with_a_misspelt_place_and_a_wrong_hour_is_mended(server, host):
    host.get_by_label("Name").fill("09.01.2100")
    host.get_by_label("Deadline").fill("2100-01-08T05:00")
    choose(host, "Questions", MISSPELT)
    host.get_by_label("Number of rounds").fill("10")
    press(host, "Open the round")
    says(host, "could have the day first")
    says(host, "table.csv is kept")
    look(host, "season-date-order")
    host.get_by_label("The day first").check()
    press(host, "Open the round")
    says(host, "10 rounds of 3 questions")
    expect(host.locator("tbody tr").last).to_contain_text("Yrok, 13/03/2100")
    look(host, "season-preview")
    assert server.ask("GET", "/flu/rounds").json() == []
    press(host, "Make the season")
    says(host, "Scheduled 9 more rounds")
    look(host, "season-round")

    choose(host, "New questions", download(host, "Download them").replace("Yrok", "York"))
    form_with(host, "Preview the change").get_by_label("The rest of the season").check()
    press(host, "Preview the change")
    host.get_by_label("The day first").check()
    press(host, "Preview the change")
    expect(host.locator("tbody tr").last).to_contain_text("York, 13/03/2100")
    look(host, "season-questions")
    press(host, "Replace the questions")
    says(host, "Replaced the questions of 10 rounds")

    host.get_by_label("Deadline").fill("2100-01-08T17:00")
    form_with(host, "Move the deadline").get_by_label("The rest of the season").check()
    press(host, "Move the deadline")
    says(host, "Moved 10 rounds, from 09.01.2100 to 13.03.2100")

    rounds = server.ask("GET", "/flu/rounds").json()
    assert [round["closes"][11:16] for round in rounds] == ["17:00"] * 10
    assert [round["opens"] for round in rounds[1:]] == [round["closes"] for round in rounds[:-1]]
    for round in rounds:
        questions = server.ask("GET", f"/flu/rounds/{round['name']}/questions.csv").text
        day = round["name"].replace(".", "/")
        assert questions == f"place,date\nLeeds,{day}\nYork,{day}\nHull,{day}\n"
    follow(host, "Its page")
    says(host, "1 added, 1 removed")
    says(host, "from 2100-01-08 05:00 GMT to 2100-01-08 17:00 GMT")


def test_two_organisers_lose_no_text_and_then_tidy_up(host, visit):
    follow(host, "People")
    press(host, "Make a link for an organiser")
    second = visit(host.locator("#secret").input_value())
    make_account(second, "second")
    for page in (host, second):
        follow(page, "Settings and files")
    host.get_by_label("Description").fill("Weekly cases.\nCount them by Friday.")
    choose(host, "File", "place,population\nYork,200000\n")
    press(host, "Attach")
    says(host, "Attached table.csv")
    second.get_by_label("Title").fill("Flu")
    press(second, "Save")
    expect(second.get_by_label("Description")).to_have_value("Weekly cases.\nCount them by Friday.")
    second.get_by_label("Description").fill("Weekly cases.\nCount them by Monday.")
    press(second, "Save")
    says(second, "The settings are saved")
    host.get_by_label("Description").fill("Daily cases.")
    press(host, "Save")
    says(host, "Count them by Monday.")
    expect(host.get_by_label("Description")).to_have_value("Daily cases.")
    expect(host.get_by_label("Title")).to_have_value("Flu")
    look(host, "settings-clash")

    follow(host, "People")
    press(host, "Make a link for entrants")
    make_account(visit(host.locator("#secret").input_value()), "lurker")
    follow(host, "People")
    for name, role in {"lurker": "a member", "second": "an organiser"}.items():
        host.locator("li", has_text=name).locator("summary").click()
        look(host, "people-members")
        press(host, f"Remove {name}")
        says(host, f"{name} is no longer {role}")

    follow(host, "Edit or delete")
    host.get_by_label("Id columns").fill("town\ndate")
    press(host, "Save")
    says(host, "Saved.")
    host.get_by_text("Delete it").click()
    look(host, "terms")
    press(host, "Delete the contest")
    says(host, "Flu is deleted")
