"""A page's tables, charts and numbers, read back from its HTML."""

import json
import re
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import pytest

_UNCLOSED = {"br", "hr", "img", "input", "link", "meta"}
_NUMBER = re.compile(r"([−-]?\d[\d,]*(?:\.(\d+))?)(%?)")


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, {name: value or "" for name, value in attributes})
        if tag in _UNCLOSED:
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag, f"the page's <{tag}> is out of place"

    def handle_data(self, data):
        self.tree.data(data)


def parse(html):
    parser = _Parser()
    parser.feed(html.strip())
    return parser.tree.close()


def text_of(part):
    return " ".join("".join(part.itertext()).split())


def of_class(part, name):
    return [own for own in part.iter() if name in own.get("class", "").split()]


def links_of(part):
    """From each one's text to its address."""
    return {text_of(link): link.get("href") for link in part.iter("a")}


def table(page, label):
    """Each row's texts, by their headings. Rows that only divide the table are left out."""
    region = page.find(f".//*[@role='region'][@aria-label='{label}']")
    assert region is not None, f"the page has no table called {label}"
    headings, *rows = [list(map(text_of, row)) for row in region.iter("tr")]
    return [dict(zip(headings, row, strict=True)) for row in rows if len(row) == len(headings)]


def figures(page):
    """Those at the top of an entrant's page, by name."""
    (found,) = of_class(page, "figures")
    return {text_of(name): text_of(value) for name, value in found}


def chart(page, title):
    """For each line of the chart whose title starts so: what it says at each place along it."""
    plots = of_class(page, "plot")
    (plot,) = [own for own in plots if own.get("aria-label", "").startswith(title)]
    return lines_of(plot)


def lines_of(plot):
    stops = json.loads(plot.get("data-stops"))
    return {
        line.get("data-name"): {
            stops[stop]: texts for stop, texts in json.loads(line.get("data-values")).items()
        }
        for line in of_class(plot, "line")
    }


def assert_shows(text, *values):
    """The text has just these numbers, each rounded to the digits that it has."""
    __tracebackhide__ = True
    found = _NUMBER.findall(text)
    assert len(found) == len(values), f"{text!r} is not {values}"
    for (digits, decimals, percent), value in zip(found, values, strict=True):
        shown = float(digits.replace(",", "").replace("−", "-"))
        half_a_unit = 0.500001 * 10 ** -len(decimals)
        exact = 100 * value if percent else value
        assert shown == pytest.approx(exact, abs=half_a_unit), f"{text!r} is not {values}"
        # A number that is cut short would pass that. Only a share may be rounded so far.
        assert percent or shown == pytest.approx(exact, rel=0.1, abs=0.05), text


def assert_verdict(text, score, rivals_score, *, higher_is_better=False):
    """Such as "12.0% better"."""
    __tracebackhide__ = True
    change = abs(score / rivals_score - 1)
    if "level" in text.lower():
        assert change < 0.0005, text
        return
    assert ("better" if (score > rivals_score) == higher_is_better else "worse") in text, text
    assert_shows(text, change)
