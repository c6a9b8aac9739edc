"""The addresses of views, and the menus that lead from one to another."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from django.urls import reverse

from parimutuel.server.models import Contest

Query = Mapping[str, object]

_MOST_LINKS = 300  # In a menu.


class Link(NamedTuple):
    text: str
    address: str
    is_current: bool


class Menu(NamedTuple):
    title: str
    current: str
    links: list[Link]
    n_left_out: int


def address_of(path: str, query: Query) -> str:
    """What is empty is left out, and the rest is in order, so that a view has one address."""
    pairs = sorted((name, value) for name, value in query.items() if value)
    return f"{path}?{urlencode(pairs, doseq=True)}" if pairs else path


class Addresses:
    """Those of one of a contest's pages or files."""

    def __init__(self, contest: Contest, page: str, query: Query | None = None) -> None:
        self._path = reverse(page, args=[contest.name])
        self._query = dict(query or {})

    def __str__(self) -> str:
        return self.changed()

    def changed(self, **changes: object) -> str:
        return address_of(self._path, self._query | changes)

    def menu(
        self, title: str, name: str, choices: Iterable[tuple[str, object]], now: object
    ) -> Menu:
        """Each choice is a text and a value for the query's `name`, which is at present `now`."""
        choices = list(choices)
        current = next((text for text, value in choices if value == now), str(now))
        links = [
            Link(text, self.changed(**{name: value}), value == now)
            for text, value in choices[:_MOST_LINKS]
        ]
        return Menu(title, current, links, len(choices) - len(links))


def in_words(column: str) -> str:
    return column.replace("_", " ")


def series_noun(columns: list[str]) -> str:
    return in_words(columns[0]) if len(columns) == 1 else "series"
