import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
expect.set_options(timeout=60_000)


def is_local(address):
    return "127.0.0.1" in address or address.startswith("file://")


@pytest.fixture
def visit():
    """Opens an address in a new browser profile. No page may log an error or ask another host."""
    chromium, problems = shutil.which("chromium") or shutil.which("chromium-browser"), []
    assert chromium, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)

        def open_page(address, zone="Europe/London", *, has_scripts=True):
            profile = browser.new_context(timezone_id=zone, java_script_enabled=has_scripts)
            page = profile.new_page()
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", lambda it: "Security Policy" in it.text and problems.append(it.text))
            page.on("request", lambda sent: is_local(sent.url) or problems.append(sent.url))
            page.on(
                "response",
                lambda it: "/static/" in it.url and it.status >= 400 and problems.append(it.url),
            )
            page.goto(address)
            return page

        yield open_page
        browser.close()
    assert not problems
