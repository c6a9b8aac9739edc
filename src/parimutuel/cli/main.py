"""The `parimutuel` command. Each command imports its work only when it runs."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from typing import Annotated, NoReturn

import typer

from parimutuel import __version__
from parimutuel.cli import (
    blend,
    classify,
    compile,
    demo,
    forecast,
    regress,
    serve,
    submit,
    transfer,
)
from parimutuel.cli.options import as_flag
from parimutuel.core.errors import ConvergenceError, InputError, note_of
from parimutuel.core.progress import tracker

app = typer.Typer(
    help="Many predictions in, one better prediction out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _command in (
    demo.demo,
    classify.classify,
    regress.regress,
    blend.blend,
    forecast.forecast,
    serve.serve,
    submit.submit,
    compile.compile,
):
    app.command()(_command)
app.command("import")(transfer.import_hub)
app.command()(transfer.export)
app.command()(transfer.site)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"parimutuel {__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    if sys.stderr.isatty():
        from parimutuel.cli.output import announce_compiling, show_progress

        tracker.set(show_progress)
        announce_compiling()


def main() -> None:
    """Run the command; a fault in the input ends it with one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As for Ctrl-C, unwind, so that no half-written file is left.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    # No command opens a window, and Jupyter passes down a backend that may not be installed here.
    os.environ["MPLBACKEND"] = "agg"
    atexit.register(gc.freeze)  # Collecting the libraries' objects would take a third of a second.
    try:
        app(prog_name="parimutuel")
    except InputError as error:
        _fail(note_of(error).word(as_flag), *getattr(error, "__notes__", []))
    except (ValueError, OSError, ConvergenceError) as error:
        _fail(" ".join([str(error), *getattr(error, "__notes__", [])]))
    except MemoryError:
        _fail("there is not enough memory for this job")


def _fail(*messages: str) -> NoReturn:
    from parimutuel.report.summary import printable

    sys.exit("\n".join(f"Error: {printable(message)}" for message in messages))
