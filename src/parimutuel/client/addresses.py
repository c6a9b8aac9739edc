"""What the address of one of a contest's or a hub's pages, or of its API, names."""

import re
from typing import NamedTuple, Self
from urllib.parse import parse_qs, unquote

from parimutuel.core.errors import InputError

_ADDRESS = re.compile(
    r"(?P<host>https?://[^/]+)(?:/api)?/(?P<sort>contests|hubs)/(?P<name>[^/?#]+)"
    r"(?:/rounds/(?P<round>[^/?#]+))?(?:/[^?#]*)?(?:\?(?P<query>[^#]*))?(?:#.*)?"
)


class Address(NamedTuple):
    host: str
    sort: str  # "contests" or "hubs"
    name: str  # As an address spells it.
    round: str | None

    @classmethod
    def of(cls, text: str) -> Self:
        found = _ADDRESS.fullmatch(text.strip())
        if not found:
            examples = "https://HOST/contests/NAME or https://HOST/hubs/NAME"
            raise InputError(f"{text!r} is not an address like {examples}")
        # The page for submitting has its round in the query.
        round = parse_qs(found["query"] or "").get("round", [None])[0]
        if found["round"]:
            round = unquote(found["round"])
        return cls(found["host"], found["sort"], found["name"], round)
