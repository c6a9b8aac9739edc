"""The report is one file, whose charts can be read by pointer and by keyboard."""

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from commands import CLASSES, predictions, wide_table
from playwright.sync_api import expect

from parimutuel import blend, forecast
from parimutuel.core.figures import amount

HOSTILE = "</script><img src=x onerror=alert(1)>'\"" + "W" * 80


def open_report(visit, result, folder, width):
    """The page has no address, so it can reach no other file."""
    result.save(folder / "r.html")
    page = visit("about:blank")
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content((folder / "r.html").read_text(encoding="utf-8"))
    return page


def assert_sound(page, width):
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert not Axe().run(page).response["violations"]


@pytest.mark.parametrize("width", [1200, 390])
def test_a_forecasts_values_are_read_by_keyboard_and_by_pointer(visit, tmp_path, width):
    table = wide_table().rename(columns={"good": HOSTILE})
    page = open_report(visit, forecast(table, target="y", time="date"), tmp_path, width)
    for key in ("Tab", "Tab", "Tab", "Home", "ArrowRight"):  # Past two tables.
        page.keyboard.press(key)
    readouts = page.locator(".readout")
    expect(readouts.first).to_contain_text(f"2 Jan 2024truth: {amount(table.y[1])}")
    page.locator(".plot").nth(1).hover()
    expect(readouts.nth(1)).to_contain_text(HOSTILE)
    assert_sound(page, width)


@pytest.mark.parametrize("width", [1200, 390])
def test_a_blends_reliability_is_read_by_pointer(visit, tmp_path, width):
    y = np.arange(90) % 3
    names = [HOSTILE, "plain"]
    models = {name: predictions(y, 2, n)[CLASSES].to_numpy() for n, name in enumerate(names)}
    page = open_report(visit, blend(models, truth=y), tmp_path, width)
    page.locator(".plot").hover()
    expect(page.locator(".readout")).to_contain_text("%")
    assert_sound(page, width)
