"""`parimutuel demo`."""

from parimutuel.cli import options
from parimutuel.core.errors import Note


def demo(as_json: options.Json = False, report: options.Report = None) -> None:
    """Fit a market on handwritten digits, and compare it with its members."""
    from parimutuel.cli.output import deliver
    from parimutuel.tables.write import check_outputs
    from parimutuel.workflows.classify import classify_digits

    check_outputs(None, [report], [])
    result = classify_digits()
    next_step = "Try a table of your own: parimutuel classify TABLE --target COLUMN"
    result._summary.notes.append(Note(next_step))
    deliver(result, as_json=as_json, report=report)
