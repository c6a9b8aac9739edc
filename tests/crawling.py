"""All that a visitor can reach from a contest's front page."""

from urllib.parse import parse_qs, urldefrag, urljoin, urlsplit

from hosted import content
from parsed import parse


def crawl(visitor, front_page):
    """Each page and file by its address. Every link that it follows must work."""
    found = {}
    seen = set()
    waiting = [front_page]
    while waiting:
        address = waiting.pop(0)
        if _sort_of(address) in seen or "/enter/" in address:
            continue
        seen.add(_sort_of(address))
        response = visitor.get(address)
        found[address] = content(response)
        assert response.status_code == 200, (address, found[address])
        if response["Content-Type"].startswith("text/html"):
            links = [link.get("href") for link in parse(found[address]).iter("a")]
            targets = [urldefrag(urljoin(address, link)).url for link in links]
            waiting += [target for target in targets if target.startswith(front_page)]
    return found


def _sort_of(address):
    """Choices multiply, so of the views of scores and of overlays, one stands for many."""
    parts = urlsplit(address)
    fields = tuple(parse_qs(parts.query))
    if "with" in fields:
        return parts.path, fields
    if "/scores" in parts.path and len(fields) > 1:
        return parts.path, "many choices"
    return address


def pages_in(found):
    return {address: parse(text) for address, text in found.items() if ".csv" not in address}
