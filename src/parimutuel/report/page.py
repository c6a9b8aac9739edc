"""A summary as HTML: one page that needs no other file, or a piece for a notebook."""

import base64
import io
import warnings
from pathlib import Path

import jinja2

from parimutuel.core.errors import Spelling, as_keyword
from parimutuel.core.files import replacing
from parimutuel.report.summary import Figure, Summary

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("parimutuel.report", "."), autoescape=True, trim_blocks=True
)


def write_report(path: Path, summary: Summary, spell: Spelling) -> None:
    figures = [(figure, _as_svg(figure)) for figure in summary.figures]
    notes = summary.worded_notes(spell)
    page = _TEMPLATES.get_template("page.html").render(
        summary=summary, figures=figures, notes=notes
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def for_notebook(summary: Summary) -> str:
    notes = summary.worded_notes(as_keyword)
    return _TEMPLATES.get_template("notebook.html").render(summary=summary, notes=notes)


def _as_svg(figure: Figure) -> str:
    """Text is left as text, which the browser can draw in any script."""
    import matplotlib.figure
    import matplotlib.style

    drawing = io.BytesIO()
    # The user's own settings, such as `text.usetex`, are for other plots than these.
    style = ["default", {"svg.fonttype": "none", "svg.hashsalt": "parimutuel", "font.size": 9}]
    with matplotlib.style.context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = matplotlib.figure.Figure(figure.size, layout="constrained")
        figure.draw(canvas.subplots())
        canvas.savefig(drawing, format="svg", metadata={"Date": None})
    return base64.b64encode(drawing.getvalue()).decode()
