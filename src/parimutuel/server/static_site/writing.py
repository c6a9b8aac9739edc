"""Writing a page as a file, with relative links, along with its downloads and assets."""

import html
import posixpath
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.contrib.staticfiles import finders
from django.http import HttpRequest, HttpResponse, QueryDict

from parimutuel.core.errors import InputError
from parimutuel.server.static_site.file_names import download_name
from parimutuel.server.static_site.layout import PAGE, Address, folders_of, split_link

# A link to the server itself. Users' text cannot match, since its "<" is escaped, and a
# description's links all lead to other sites: see the filter `markdown`.
_LINK = re.compile(r'(<(?:a|link|script|img)\b[^<>]*? (?:href|src)=")(/[^"]*)')


class Target(NamedTuple):
    address: Address
    path: str  # Of its file, within the site.


class PageWriter:
    """Each process has one. Several may write to the same `folder` at once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths: dict[Address, str] = {}
        self._new: list[Target] = []
        self._split_link = cache(split_link)  # Menus repeat the same links on many pages.

    def write_pages(self, pages: list[Target]) -> list[Target]:
        """Returns what they link to, unless it has returned that before.

        Of those, the pages are still to be written.
        """
        self._new = []
        for page in pages:
            text = _ask_server(page.address).content.decode()
            self._write(page.path, self._with_relative_links(text, page.path).encode())
        return self._new

    def _with_relative_links(self, text: str, own_path: str) -> str:
        def replace(found: re.Match[str]) -> str:
            address, ending = self._split_link(html.unescape(found[2]))
            path = _relative(self._path_of(address), own_path)
            return found[1] + path + html.escape(ending)

        return _LINK.sub(replace, text)

    def _path_of(self, address: Address) -> str:
        if address not in self._paths:
            if address.is_page:
                path = posixpath.join(*folders_of(address), PAGE)
            elif address.path.startswith(settings.STATIC_URL):
                path = self._write_asset(address)
            else:
                path = self._write_download(address)
            self._paths[address] = path
            self._new.append(Target(address, path))
        return self._paths[address]

    def _write_asset(self, address: Address) -> str:
        source = finders.find(address.path.removeprefix(settings.STATIC_URL))
        path = address.path.removeprefix("/")
        self._write(path, Path(source).read_bytes())
        return path

    def _write_download(self, address: Address) -> str:
        """At once, since only the answer says what the file is called."""
        response = _ask_server(address)
        path = posixpath.join(*folders_of(address), download_name(response.filename))
        self._write(path, response.getvalue())
        return path

    def _write(self, path: str, data: bytes) -> None:
        file = self._folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        # Another process may have followed a link to the same file.
        with suppress(FileExistsError), file.open("xb") as stream:
            stream.write(data)


def _ask_server(address: Address) -> HttpResponse:
    """As a visitor, so that the rule on sealed predictions holds here too."""
    match = address.resolve()
    request = HttpRequest()
    request.method = "GET"
    request.path = request.path_info = address.path
    request.GET = QueryDict(address.query)
    request.user = AnonymousUser()
    request.resolver_match = match
    failure = f"could not make the page {address}"
    try:
        response = match.func(request, **match.kwargs)
    except Exception as error:
        error.add_note(f"({failure})")
        raise
    if response.status_code != 200:
        raise InputError(f"{failure}: {response.status_code} {response.reason_phrase}")
    return response


def _relative(path: str, own_path: str) -> str:
    """As `posixpath.relpath`, which takes several times as long."""
    parts = path.split("/")
    own_folders = own_path.split("/")[:-1]
    while own_folders and parts[0] == own_folders[0]:
        del parts[0], own_folders[0]
    return "../" * len(own_folders) + "/".join(parts)
