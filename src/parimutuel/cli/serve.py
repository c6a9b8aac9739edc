"""`parimutuel serve`: its options."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

USUAL_FOLDER = Path("parimutuel-data")
Data = Annotated[
    Path | None,
    Option(metavar="DIR", help=f"Where the server keeps everything.  [default: {USUAL_FOLDER}]"),
]
Database = Annotated[
    str | None, Option(metavar="URL", help="A PostgreSQL database, in place of SQLite.")
]


@contextmanager
def needing_server() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise OSError(
            f'the server needs {error.name}; run: pip install "parimutuel[serve]"'
        ) from None


def serve(
    data: Data = None,
    database: Database = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    url: Annotated[
        str | None,
        Option("--url", metavar="URL", help="The address that people use, behind a proxy."),
    ] = None,
    demo: Annotated[
        bool, Option("--demo", help="With two contests under way. Kept only with --data.")
    ] = False,
    reset: Annotated[
        str | None,
        Option(metavar="USER", help="Print a link that sets this account's password, and stop."),
    ] = None,
    backup: Annotated[
        Path | None, Option(metavar="FILE", help="Copy the database, even in use, and stop.")
    ] = None,
    restore: Annotated[
        Path | None, Option(metavar="FILE", help="Fill a new database from a backup, and stop.")
    ] = None,
) -> None:
    """Host a market, in which other people's models compete."""
    with needing_server():
        from parimutuel.server.runtime import launch
        from parimutuel.server.runtime.settings import Site

    modes = [mode for mode in (demo, reset, backup, restore) if mode]
    if len(modes) > 1:
        raise ValueError("give only one of --demo, --reset, --backup and --restore")
    with ExitStack() as stack:
        if demo and not data and not database:
            data = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="parimutuel-demo-")))
        site = Site(data or USUAL_FOLDER, database, host, port, url)
        if backup:
            launch.back_up(site, backup)
            print(f"Wrote {backup}.")
        elif restore:
            launch.restore(site, restore)
            print(f"Restored {restore}. Start the server without --restore.")
        elif reset:
            print(launch.link_to_reset(site, reset))
        else:
            launch.serve(site, partial(print, flush=True), demo=demo)
