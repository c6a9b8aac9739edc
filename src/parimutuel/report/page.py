"""A summary as one HTML page that needs no other file."""

import base64
import io
import warnings
from importlib.resources import files
from pathlib import Path

import jinja2
import matplotlib.figure

from parimutuel.core.files import replacing
from parimutuel.report.summary import Figure, Summary


def write_report(path: Path, summary: Summary) -> None:
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    figures = [(figure, _as_svg(figure)) for figure in summary.figures]
    with replacing(path) as draft:
        draft.write_text(template.render(summary=summary, figures=figures), encoding="utf-8")


def _as_svg(figure: Figure) -> str:
    """Text is left as text, which the browser can draw in any script."""
    canvas, drawing = matplotlib.figure.Figure(figure.size, layout="constrained"), io.BytesIO()
    style = {"svg.fonttype": "none", "svg.hashsalt": "parimutuel", "font.size": 9}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.draw(canvas.subplots())
        canvas.savefig(drawing, format="svg", metadata={"Date": None})
    return base64.b64encode(drawing.getvalue()).decode()
