"""Following links from a hub's overview, until every page that a visitor can reach is written."""

from itertools import groupby
from pathlib import Path
from urllib.parse import parse_qsl

from parimutuel.core.checks import plural
from parimutuel.core.errors import InputError
from parimutuel.core.progress import counted
from parimutuel.server.models import Hub
from parimutuel.server.runtime.settings import Site
from parimutuel.server.static_site.layout import PAGE, Address, split_link
from parimutuel.server.static_site.processes import Writers
from parimutuel.server.static_site.writing import Target

_PAGES_A_BATCH = 30


def crawl(hub: Hub, site: Site, folder: Path) -> list[str]:
    """Returns the paths, within `folder`, of all that it wrote."""
    overview, _ = split_link(hub.get_absolute_url())
    addresses = {PAGE: overview}
    waiting = [Target(overview, PAGE)]
    n_written = 0
    with Writers(site, folder) as writers:
        while waiting:
            batches = _in_batches(waiting)
            title = f"Writing {plural(len(waiting), 'page')}, with {n_written:,} done"
            n_written += len(waiting)
            waiting = []
            for found in counted(writers.write(batches), title, len(batches)):
                waiting += _record(found, addresses)
    return sorted(addresses)


def _record(found: list[Target], addresses: dict[str, Address]) -> list[Target]:
    """Returns the pages that are new."""
    pages = []
    for target in found:
        address, path = target
        if path not in addresses and address.is_page:
            pages.append(target)
        if addresses.setdefault(path, address) != address:
            raise InputError(f"{address} and {addresses[path]} would both be written to {path}")
    return pages


def _in_batches(pages: list[Target]) -> list[list[Target]]:
    """Pages that read the same round go to the same process, which then has it in memory."""
    batches = []
    for _, group in groupby(sorted(pages, key=_what_is_read), _what_is_read):
        alike = list(group)
        for start in range(0, len(alike), _PAGES_A_BATCH):
            batches.append(alike[start : start + _PAGES_A_BATCH])
    return batches


def _what_is_read(page: Target) -> list[str]:
    named = dict(parse_qsl(page.address.query)) | page.address.resolve().kwargs
    return [named.get(name, "") for name in ("contest", "round", "scale", "from")]
