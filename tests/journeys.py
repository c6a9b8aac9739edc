"""What visitors come to do, on the server or on a static site.

Each journey takes a Playwright page that is at the front page of the contest in `outbreak.py`,
and one of `HANDS`. It uses only what the pages offer, and keeps the page's width.
"""

import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import outbreak
import pandas as pd
import pytest
from browsing import inspect
from playwright.sync_api import expect

WIDTHS = {"desktop": 1280, "phone": 390}
MOST_TABS = 80  # To reach anything. A person would give up before that.


class Pointer:
    def __init__(self, page):
        self.page = page

    def use(self, control):
        control.click()

    def tick(self, box):
        box.click()

    def pick(self, menu, text):
        self.use(menu.locator("summary"))
        self.follow(menu.get_by_role("link", name=text, exact=True))

    def follow(self, link):
        before = self.page.url
        self.use(link)
        self.page.wait_for_url(lambda address: address != before)

    def read_both_ends(self, plot):
        """What the chart says at its last date, and then at its first."""
        box = plot.bounding_box()
        for x in (box["width"] - 2, 2):
            plot.hover(position={"x": x, "y": box["height"] / 2})
            yield plot.locator(".readout")


class Keyboard(Pointer):
    """It never points, and moves the focus with Tab alone."""

    def reach(self, control):
        element = control.element_handle()
        is_behind = "own => !!(own.compareDocumentPosition(document.activeElement) & 4)"
        key = "Shift+Tab" if element.evaluate(is_behind) else "Tab"
        for _ in range(MOST_TABS):
            if element.evaluate("own => own === document.activeElement"):
                return
            self.page.keyboard.press(key)
        pytest.fail(f"Tab does not reach {control}")

    def use(self, control):
        self.reach(control)
        self.page.keyboard.press("Enter")

    def tick(self, box):
        self.reach(box)
        self.page.keyboard.press("Space")

    def pick(self, menu, text):
        self.use(menu.locator("summary"))
        if not menu.get_by_label("Find").is_visible():
            self.follow(menu.get_by_role("link", name=text, exact=True))
            return
        self.page.keyboard.type(text[:4].lower())
        self.follow(menu.get_by_label("Find"))

    def read_both_ends(self, plot):
        self.reach(plot)
        yield plot.locator(".readout")
        for _ in outbreak.WEEKS:
            self.page.keyboard.press("ArrowLeft")
        yield plot.locator(".readout")


HANDS = {"pointer": Pointer, "keyboard": Keyboard}


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


def menu(page, title):
    return page.locator(".menu").filter(has=page.locator("summary", has_text=title))


def line(page, name):
    return page.locator(f'.forecast .large g.line[data-name="{name}"]')


def expect_forecast(page, place, round):
    title = re.compile(f"Weekly hospital admissions.*{place}")
    expect(page.get_by_role("heading", name=title)).to_be_visible()
    expect(page.locator(".forecast")).to_contain_text(f"forecast of round {round}")


def expect_in_view(page, part):
    """Whole, with no need to scroll anything sideways."""
    box = part.bounding_box()
    assert 0 <= box["x"] <= box["x"] + box["width"] <= page.viewport_size["width"], part
    assert part.evaluate("own => own.scrollWidth <= own.clientWidth + 1"), part


def numbers_in(text):
    return [float(found.replace(",", "")) for found in re.findall(r"\d[\d,]*\.?\d*", text)]


def download(page, hand, name):
    with page.expect_download() as started:
        hand.use(link(page, name))
    return pd.read_csv(Path(started.value.path()), dtype={"location": str})


def find_the_coming_weeks(page, hand, place="Marsh End"):
    """One place's, and download them."""
    round = outbreak.ROUNDS[-1]
    expect_forecast(page, outbreak.NATION, round)
    inspect(page)
    hand.pick(menu(page, "Location"), place)
    expect_forecast(page, place, round)
    inspect(page)

    file = download(page, hand, "Download this forecast")
    assert set(file.location) == {outbreak.CODES[place]}
    assert list(file.target_end_date) == outbreak.WEEKS[-4:]
    cells = page.get_by_role("region", name="Questions").locator("td.says").all()
    for cell, (_, row) in zip(cells, file.iterrows(), strict=True):
        expected = [row["0.5"], 95, row["0.025"], row["0.975"]]
        assert numbers_in(cell.inner_text()) == pytest.approx(expected, rel=1e-3)
        expect_in_view(page, cell)


def find_the_best_model(page, hand):
    """For one place and horizon. It is not the best over all."""
    place, horizon = outbreak.SPECIALITY
    best = page.locator(".bests > div").filter(has_text=f"Horizon {horizon}").get_by_role("link")
    hand.follow(link(page, "Scores"))
    expect(best).to_have_text("all-round")
    hand.pick(menu(page, "Location"), place)
    expect(best).to_have_text("local-hero")
    expect_in_view(page, best)
    inspect(page)

    file = download(page, hand, "Download")
    scores = file[file.horizon == horizon].set_index("entrant").score
    assert scores.idxmin() == "local-hero"
    assert scores["all-round"] == pytest.approx(_mean_score("all-round", place, horizon))


def _mean_score(model, place, horizon):
    sent = pd.concat(outbreak.submission(model, round) for round in outbreak.ROUNDS)
    rows = sent[(sent.location == outbreak.CODES[place]) & (sent.horizon == horizon)]
    rows = rows.merge(outbreak.truth())
    error = rows.observation - rows.value
    return 2 * np.mean(error * (rows.output_type_id - (error < 0)))


def find_the_worst_questions(page, hand, model="high-flyer"):
    """From any page that links to the model."""
    place, round, horizon = outbreak.BLUNDER
    hand.follow(link(page, model))
    worst = page.get_by_role("region", name="Its costliest questions").locator("tbody tr").first
    for words in (f"location {place}", f"horizon {horizon}", f"round {round}"):
        expect(worst).to_contain_text(words)
    for cell in worst.locator("td").all():
        expect_in_view(page, cell)
    inspect(page)

    hand.follow(worst.get_by_role("link"))
    expect_forecast(page, place, round)
    expect(line(page, model)).to_be_visible()


def read_the_chart(page, hand):
    points = download(page, hand, "Download the chart's data")
    market = points[points.what == "market"].iloc[-1]
    observed = points[points.what == "observed now"].iloc[0]
    readouts = hand.read_both_ends(page.locator(".forecast .large .plot"))

    last = next(readouts)
    expect(last).to_contain_text("24 Feb 2024")
    expect(last).to_contain_text(f"The market's median: {market.value:,.0f}")
    expect(last).to_contain_text(f"95% interval: {market.lower_95:,.0f} to {market.upper_95:,.0f}")
    expect_in_view(page, last)
    inspect(page)

    first = next(readouts)
    expect(first).to_contain_text("9 Dec 2023")
    expect(first).to_contain_text(f"Known now: {observed.value:,.0f}")
    expect(first).not_to_contain_text("market")
    expect_in_view(page, first)


def lay_an_entrant_over(page, hand, model="high-flyer"):
    """And step back a round. The address then gives the same view to anyone."""
    expect(line(page, model)).to_be_hidden()
    hand.use(page.locator("summary", has_text="Lay entrants over it"))
    hand.tick(page.get_by_label(model))
    if page.evaluate("matchMedia('(scripting: none)').matches"):
        hand.follow(page.get_by_role("button", name="Draw them"))
    expect(line(page, model)).to_be_visible()
    inspect(page)

    hand.follow(link(page, "Earlier round"))
    assert parse_qs(urlsplit(page.url).query)["with"] == [model]
    page.reload()
    expect_forecast(page, outbreak.NATION, outbreak.ROUNDS[-2])
    expect(line(page, model)).to_be_visible()
    expect(line(page, "all-round")).to_be_hidden()
    expect(page.get_by_label(model)).to_be_checked()


FOR_VISITORS = [find_the_coming_weeks, find_the_best_model, read_the_chart, lay_an_entrant_over]
