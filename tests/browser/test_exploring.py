"""Forecasts and scores on the server, at a desk and on a phone, by pointer and by keyboard."""

import subprocess
import sys
from urllib.parse import urljoin

import journeys
import outbreak
import pytest
from browsing import first_organiser, follow, look, make_account, press
from journeys import HANDS, WIDTHS
from live import Server

FRONT_PAGE = "/contests/flu/"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exploring")
    hub = outbreak.write_outbreak(folder / "hub")
    with Server(folder / "server") as server:
        command = [sys.executable, "-m", "parimutuel", "import", hub, *server.where]
        options = ["--name", "flu", "--public", "--benchmark", outbreak.BENCHMARK]
        subprocess.run([*command, *options], check=True)
        yield server


def at_width(page, width):
    page.set_viewport_size({"width": WIDTHS[width], "height": 800})
    return page


@pytest.mark.parametrize("hand", HANDS)
@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("journey", journeys.FOR_VISITORS)
def test_a_visitor(server, visit, journey, width, hand):
    page = at_width(visit(server.address + FRONT_PAGE), width)
    journey(page, HANDS[hand](page))


@pytest.mark.parametrize("hand", HANDS)
@pytest.mark.parametrize("journey", [journeys.find_the_coming_weeks, journeys.lay_an_entrant_over])
def test_a_visitor_without_scripts(server, visit, journey, hand):
    page = at_width(visit(server.address + FRONT_PAGE, has_scripts=False), "phone")
    journey(page, HANDS[hand](page))


def test_an_entrant_finds_its_worst_questions(server, visit):
    page = visit(link_to_take_over(first_organiser(server, visit), "high-flyer"))
    make_account(page, "flyer")
    for width in WIDTHS:
        for hand in HANDS.values():
            at_width(page, width).goto(server.address + FRONT_PAGE)
            hand(page).follow(journeys.link(page, "Enter"))
            journeys.find_the_worst_questions(page, hand(page))


def link_to_take_over(host, model):
    host.goto(urljoin(host.url, "/hubs/flu/manage/people/"))
    follow(host, model)
    host.get_by_text("Reset its access").click()
    press(host, "Reset access")
    return host.locator("#secret").input_value()


def test_the_other_pages_pass_inspection(server, visit):
    page = visit(server.address + FRONT_PAGE)
    for name in ("Every location at a glance", outbreak.ROUNDS[-1], "Standings"):
        follow(page, name)
        look(page, name.lower().replace(" ", "-"))


def test_the_standings_show_a_name_beside_its_skill_on_a_phone(server, visit):
    page = at_width(visit(f"{server.address}{FRONT_PAGE}standings/"), "phone")
    row = page.get_by_role("region", name="Standings").get_by_role("row", name=outbreak.BENCHMARK)
    journeys.expect_in_view(page, row.get_by_role("rowheader"))
    journeys.expect_in_view(page, row.get_by_role("cell", name="%").first)
