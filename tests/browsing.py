"""What a person does in a browser, for the tests in Chromium."""

import os
from contextlib import suppress
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from live import wait_for
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import expect

PASSWORD = "a long enough password"


def inspect(page):
    """At its present width, the page does not scroll sideways, and axe-core finds nothing grave."""
    page.wait_for_load_state()
    width = page.evaluate("document.documentElement.scrollWidth")
    assert width <= page.viewport_size["width"], page.url
    if page.evaluate("matchMedia('(scripting: none)').matches"):
        return  # axe-core is a script too.
    grave = [
        (found["id"], [node["html"] for node in found["nodes"]])
        for found in Axe().run(page).response["violations"]
        if found["impact"] in {"serious", "critical"}
    ]
    assert not grave, page.url


def look(page, name):
    """Every field has a label, and the page passes inspection on a phone and on a desk."""
    page.wait_for_load_state()
    unlabelled = "[...document.querySelectorAll('input:not([type=hidden]), select, textarea')]"
    assert page.evaluate(f"{unlabelled}.filter(it => !it.labels.length).length") == 0, name
    for shape, width in {"narrow": 360, "wide": 1200}.items():
        page.set_viewport_size({"width": width, "height": 700})
        inspect(page)
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{shape}.png"), full_page=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=name, exact=True).first.click()


def choose(page, label, table):
    data = (table if isinstance(table, str) else table.to_csv(index=False)).encode()
    file = {"name": "table.csv", "mimeType": "text/csv", "buffer": data}
    page.get_by_label(label, exact=True).set_input_files(file)


def download(page, name):
    with page.expect_download() as started:
        follow(page, name)
    return Path(started.value.path()).read_text()


def make_account(page, name):
    """By keyboard alone."""
    page.get_by_label("Username").focus()
    for text, key in [(name, "Tab"), (PASSWORD, "Tab"), (PASSWORD, "Enter")]:
        page.keyboard.type(text)
        page.keyboard.press(key)
    expect(page.get_by_role("link", name=name, exact=True)).to_be_visible()


def says(page, text):
    expect(page.locator("main")).to_contain_text(text)


def once_scored(page, text):
    def is_shown():
        with suppress(BrowserError):  # A form's answer may still be loading.
            return page.reload() and text in page.locator("main").inner_text()

    wait_for(is_shown)


def first_organiser(server, visit):
    page = visit(wait_for(lambda: server.printed(r"http\S+/welcome/\S+"))[0])
    look(page, "welcome")
    make_account(page, "host")
    return page
