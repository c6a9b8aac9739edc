"""What a report's charts say to a reader who points at them."""

import html
import json
import re
from typing import NamedTuple


class ReadChart(NamedTuple):
    title: str
    stops: list[str]
    lines: dict[str, dict[str, list[str]]]  # By name, and then by stop: its value and its bands.


def charts_of(page):
    charts = []
    for figure in re.findall(r"<figure.*?</figure>", page, re.DOTALL):
        if found := re.search(r"data-stops='(.*?)'", figure):
            stops = json.loads(html.unescape(found[1]))
            lines = {}
            for name, values in re.findall(r"""data-name="([^"]*)" data-values='(.*?)'""", figure):
                said = json.loads(html.unescape(values))
                lines[html.unescape(name)] = {stops[x]: texts for x, texts in said.items()}
            title = html.unescape(re.search(r"<h2>(.*?)</h2>", figure)[1])
            charts.append(ReadChart(title, list(stops.values()), lines))
    return charts
