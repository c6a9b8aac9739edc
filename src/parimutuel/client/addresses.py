"""What the address of one of a contest's pages, or of its API, names."""

import re
from typing import NamedTuple, Self
from urllib.parse import parse_qs, unquote

from parimutuel.core.errors import InputError

_ADDRESS = re.compile(
    r"(?P<host>https?://[^/]+)(?:/api)?/contests/(?P<contest>[^/?#]+)"
    r"(?:/rounds/(?P<round>[^/?#]+))?(?:/[^?#]*)?(?:\?(?P<query>[^#]*))?(?:#.*)?"
)


class Address(NamedTuple):
    host: str
    contest: str  # As an address spells it.
    round: str | None

    @classmethod
    def of(cls, text: str) -> Self:
        found = _ADDRESS.fullmatch(text.strip())
        if not found:
            raise InputError(f"{text!r} is not an address like https://HOST/contests/NAME")
        # The page for submitting has its round in the query.
        round = parse_qs(found["query"] or "").get("round", [None])[0]
        if found["round"]:
            round = unquote(found["round"])
        return cls(found["host"], found["contest"], round)
