"""The folder of the site that stands for each of the server's addresses."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, parse_qsl, unquote, urlencode, urlsplit

from django.urls import ResolverMatch, resolve

from parimutuel.server.models import Entrant, Submission
from parimutuel.server.static_site.file_names import folder_name

PAGE = "index.html"

_READ_BY_SCRIPTS = {"with", "search"}  # See `exploring.js`.
_HUB_ROUTE = "hubs/<hub>/"  # The site is of one hub, so this is its root.
_PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")


class Address(NamedTuple):
    """On the server."""

    path: str  # Not escaped.
    query: str

    def __str__(self) -> str:
        return f"{self.path}?{self.query}" if self.query else self.path

    def resolve(self) -> ResolverMatch:
        return resolve(self.path)

    @property
    def is_page(self) -> bool:
        return self.path.endswith("/")


def split_link(link: str) -> tuple[Address, str]:
    """The address that decides the file, and the ending that stays on the link for the browser."""
    parts = urlsplit(link)
    pairs = parse_qsl(parts.query, keep_blank_values=True)
    pairs.sort(key=lambda pair: pair[0])  # The values of one name keep their order.
    for_server = [(name, value) for name, value in pairs if name not in _READ_BY_SCRIPTS]
    for_scripts = [(name, value) for name, value in pairs if name in _READ_BY_SCRIPTS]
    ending = f"?{urlencode(for_scripts)}" if for_scripts else ""
    if parts.fragment:
        ending += f"#{parts.fragment}"
    return Address(unquote(parts.path), urlencode(for_server)), ending


def folders_of(address: Address) -> list[str]:
    """From the root down. Each part of the query is one, as in `round=2024-01-06/series=06`."""
    match = address.resolve()
    folders = []
    for part in filter(None, match.route.removeprefix(_HUB_ROUTE).split("/")):
        if parameter := _PARAMETER.match(part):
            name = parameter[1]
            folders.append(folder_name([_lasting_text(name, match.kwargs[name])]))
        else:
            folders.append(part.removesuffix(".csv"))
    for name, values in parse_qs(address.query, keep_blank_values=True).items():
        folders.append(f"{name}={folder_name(values)}")
    return folders


def _lasting_text(parameter: str, value: object) -> str:
    """Keys and receipts change from one build to the next, so the entrant's name stands in."""
    if parameter == "entrant":
        return Entrant.objects.values_list("name", flat=True).get(pk=value)
    if parameter == "receipt":
        return Submission.objects.filter(receipt=value).values_list("entrant__name", flat=True)[0]
    return str(value)
