"""A static site, in a folder of a plain web server and straight from the disk."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import journeys
import outbreak
import pytest
from browsing import inspect
from journeys import HANDS, WIDTHS
from playwright.sync_api import expect
from static_sites import build

FOLDER = "our hub"
ROUND_PAGE = f"contests/hub/rounds/{outbreak.ROUNDS[0]}/"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("host")


@pytest.fixture(scope="module")
def site(root, tmp_path_factory):
    hub = outbreak.write_outbreak(tmp_path_factory.mktemp("hub"))
    build(hub, root / FOLDER, "--benchmark", outbreak.BENCHMARK)
    return root / FOLDER


@pytest.fixture(scope="module")
def host(root):
    handler = partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def start(page, hand, width):
    """From the overview to the contest's front page."""
    page.set_viewport_size({"width": WIDTHS[width], "height": 800})
    hand = HANDS[hand](page)
    hand.follow(page.get_by_role("region", name="Targets").get_by_role("link").first)
    return page, hand


@pytest.mark.usefixtures("site")
@pytest.mark.parametrize("hand", HANDS)
@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("journey", journeys.FOR_VISITORS)
def test_a_visitor(host, visit, journey, width, hand):
    journey(*start(visit(f"{host}/{FOLDER}/"), hand, width))


@pytest.mark.parametrize("journey", [journeys.find_the_coming_weeks, journeys.lay_an_entrant_over])
def test_from_the_disk(site, visit, journey):
    page = visit((site / "index.html").as_uri())
    journey(page, HANDS["pointer"](page))


@pytest.mark.usefixtures("site")
def test_a_models_worst_question_leads_to_its_forecast(host, visit):
    journeys.find_the_worst_questions(*start(visit(f"{host}/{FOLDER}/"), "pointer", "phone"))


@pytest.fixture(scope="module")
def long_round(root, tmp_path_factory):
    """The folder of a round with 210 questions, which take three pages."""
    folder = tmp_path_factory.mktemp("long")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outbreak, "ROUNDS", outbreak.ROUNDS[:1])
        places = {f"{number:03}": f"Town {number:03}" for number in range(70)}
        patch.setattr(outbreak, "PLACES", places | {"000": "Far Hill", "069": "Far Vale"})
        patch.setattr(outbreak, "HORIZONS", [0, 1, 2])
        patch.setattr(outbreak, "truth", outbreak.truth.__wrapped__)
        patch.setattr(outbreak, "submission", outbreak.submission.__wrapped__)
        patch.setattr(outbreak, "ERRORS", {"all-round": 0.05})
        outbreak.write_outbreak(folder)
    (folder / "target-data/time-series.csv").unlink()  # Which spares the pages of scores.
    build(folder, root / "long")
    return root / "long" / ROUND_PAGE


def search(page, text):
    page.get_by_label("Search the questions").fill(text)
    page.keyboard.press("Enter")


@pytest.mark.usefixtures("long_round")
def test_a_search_covers_every_page_of_a_round(host, visit):
    page = visit(f"{host}/long/{ROUND_PAGE}page=2/")
    heading = page.locator("#questions h2")
    rows = page.locator("#questions tbody tr")
    search(page, "FAR")
    expect(heading).to_have_text("6 of 210 questions")
    expect(rows).to_contain_text(["Far Hill", "Far Vale"])
    expect(page.get_by_role("link", name="Next")).to_be_hidden()
    inspect(page)

    search(page, "vale far")
    page.reload()
    expect(rows).to_have_count(3)
    search(page, "nowhere")
    expect(page.get_by_text("No question has all those words")).to_be_visible()
    search(page, "")
    expect(rows).to_have_count(100)
    expect(heading).to_have_text("210 questions")
    expect(page.get_by_role("link", name="Next")).to_be_visible()
    assert "?" not in page.url


def test_from_the_disk_a_search_goes_page_by_page(long_round, visit):
    page = visit((long_round / "index.html").as_uri())
    search(page, "far vale")
    n_found = 0
    for number in (1, 2, 3):
        expect(page.get_by_text(f"Page {number} of 3")).to_be_visible()
        expect(page.locator("#questions h2")).to_contain_text("on this page")
        n_found += page.locator("#questions tbody tr").count()
        if number < 3:
            page.get_by_role("link", name="Next").click()
    assert n_found == 3
