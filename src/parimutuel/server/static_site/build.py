"""`parimutuel site`: a hub is imported into a database that lasts only while its pages are written.

Models can be imported only once Django has its settings, hence the imports inside functions.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from django.conf import settings
from django.db import connection

from parimutuel.core.checks import plural
from parimutuel.report.summary import Summary
from parimutuel.server.runtime import launch
from parimutuel.server.runtime.settings import Site
from parimutuel.server.static_site.out_folder import OutFolder

# It begins the names of contests and downloads. The hub's own can be long, and can change.
_HUB_NAME = "hub"
_READABLE_BY_ALL = 0o022  # A umask. A web server often runs as another user.


def build(
    folder: Path,
    out: Path,
    *,
    target: str | None,
    truth: Path | None,
    totals: Path | None,
    benchmark: list[str],
    ignore: list[str],
) -> Summary:
    out_folder = OutFolder(out)
    os.umask(_READABLE_BY_ALL)
    with out_folder.drafting() as draft, _passing_server() as site:
        from parimutuel.server.models import Hub
        from parimutuel.server.static_site.crawl import crawl
        from parimutuel.server.static_site.layout import PAGE
        from parimutuel.server.transfer.commands import bring_in

        imported = bring_in(
            folder,
            name=_HUB_NAME,
            target=target,
            truth=truth,
            totals=totals,
            benchmark=benchmark,
            ignore=ignore,
            public=True,
            schedule=False,
        )
        paths = crawl(Hub.objects.get(), site, draft)
        out_folder.publish(draft, paths)

    n_pages = sum(Path(path).name == PAGE for path in paths)
    n_bytes = sum((out / path).stat().st_size for path in paths)
    written = f"{plural(n_pages, 'page')} and {plural(len(paths) - n_pages, 'other file')}"
    lead = f"Wrote {written}, {n_bytes / 10**6:,.1f} MB in all. The site starts at {out / PAGE}."
    counts = {"pages": n_pages, "files": len(paths), "bytes": n_bytes}
    return replace(imported, lead=lead, data=imported.data | counts)


@contextmanager
def _passing_server() -> Iterator[Site]:
    """It listens nowhere."""
    with tempfile.TemporaryDirectory(prefix="parimutuel-site-") as data:
        site = Site(Path(data))
        with launch.prepared(site):
            settings.IS_STATIC_SITE = True
            os.umask(_READABLE_BY_ALL)  # The server has set its own. Its folder stays private.
            try:
                yield site
            finally:
                connection.close()  # Windows removes no file that is open.
