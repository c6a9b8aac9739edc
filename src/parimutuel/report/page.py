"""A summary as HTML: one page that needs no other file, or a piece for a notebook."""

import base64
import io
import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jinja2

from parimutuel.core.errors import Spelling, as_keyword
from parimutuel.core.files import replacing
from parimutuel.report.charts.chart import Chart
from parimutuel.report.charts.html import ASSETS, as_html
from parimutuel.report.summary import Picture, Summary, printable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("parimutuel.report", "."), autoescape=True, trim_blocks=True
)
_PICTURE_WIDTH = 4.8  # inches: half of a wide page, and still legible on a phone.
_INK = "#1b2623"
_RULE = "#c9d1cb"
_PICTURE_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "parimutuel",
    "font.size": 10,
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "axes.edgecolor": _RULE,
    "xtick.color": _RULE,
    "xtick.labelcolor": _INK,
    "ytick.color": _RULE,
    "ytick.labelcolor": _INK,
}


class _Shown(NamedTuple):
    """A figure on the page: a chart's HTML, or a picture's SVG in base64."""

    title: str
    caption: str
    html: str = ""
    svg: str = ""
    is_wide: bool = False


def write_report(path: Path, summary: Summary, spell: Spelling) -> None:
    page = _TEMPLATES.get_template("page.html").render(
        summary=summary,
        figures=[_show(make()) for make in summary.figures],
        notes=summary.worded_notes(spell),
        chart_css=(ASSETS / "chart.css").read_text(encoding="utf-8"),
        chart_js=(ASSETS / "chart.js").read_text(encoding="utf-8"),
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def for_notebook(summary: Summary) -> str:
    notes = summary.worded_notes(as_keyword)
    return _TEMPLATES.get_template("notebook.html").render(summary=summary, notes=notes)


def _show(figure: Chart | Picture) -> _Shown:
    title = printable(figure.title)
    caption = printable(figure.caption)
    if isinstance(figure, Picture):
        return _Shown(title, caption, svg=_as_svg(figure))
    lines = [replace(line, name=printable(line.name)) for line in figure.lines]
    html = as_html(replace(figure, title=title, lines=lines))
    return _Shown(title, caption, html=html, is_wide=figure.size == "large")


def _as_svg(picture: Picture) -> str:
    """Text is left as text, which the browser can draw in any script."""
    import matplotlib.figure
    import matplotlib.style

    drawing = io.BytesIO()
    # The user's own settings, such as `text.usetex`, are for other plots than these.
    style = ["default", _PICTURE_STYLE]
    with matplotlib.style.context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = matplotlib.figure.Figure((_PICTURE_WIDTH, picture.height), layout="constrained")
        picture.draw(canvas.subplots())
        canvas.savefig(drawing, format="svg", metadata={"Date": None})
    return base64.b64encode(drawing.getvalue()).decode()
