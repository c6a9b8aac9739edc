"""Names for rounds and models in the forms that a hub allows."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from parimutuel.inputs.hub.archive_record import SERVERS_MODELS
from parimutuel.inputs.hub.config import is_date

_MODEL_ID = re.compile(r"[\w+]+-[\w+]+", re.ASCII)  # A team, and then a model.


def round_ids(names: Iterable[str], own_ids: Collection[str] = ()) -> dict[str, str]:
    """Each round's id, by its name here. `own_ids` are those that a hub's config has."""
    names = list(names)
    added = {name: _round_id(name) for name in names if name not in own_ids}
    return {name: name for name in names} | _made_distinct(added, taken=own_ids)


def model_ids(names: Iterable[str]) -> dict[str, str]:
    """Each entrant's id, by its name here."""
    return _made_distinct({name: _model_id(name) for name in names}, SERVERS_MODELS.values())


def unused_name(wanted: str, taken: Iterable[str]) -> str:
    """With a number added if need be. Case is ignored, as some file systems ignore it."""
    return _first_unused(wanted, {name.casefold() for name in taken})


def _round_id(name: str) -> str:
    return name if is_date(name) else _as_word(name)


def _model_id(name: str) -> str:
    return name if _MODEL_ID.fullmatch(name) else f"{_as_word(name)}-model"


def _as_word(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text)
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.sub(r"\W+", "_", unaccented, flags=re.ASCII)


def _made_distinct(wanted: dict[str, str], taken: Iterable[str]) -> dict[str, str]:
    used = {name.casefold() for name in taken}
    given = {}
    for name, first_choice in wanted.items():
        given[name] = _first_unused(first_choice, used)
        used.add(given[name].casefold())
    return given


def _first_unused(wanted: str, used: set[str]) -> str:
    name = wanted
    number = 1
    while name.casefold() in used:
        number += 1
        name = f"{wanted}_{number}"
    return name
