"""Making a contest, and changing what can be changed afterwards."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypedDict
from zoneinfo import available_timezones

from django.db import IntegrityError, transaction

from parimutuel.server import limits
from parimutuel.server.kinds import KINDS, Kind
from parimutuel.server.models import Contest, Person
from parimutuel.server.naming import check_address_name, check_text, require_new
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal
from parimutuel.tables.header import fold

# The defaults: uploads a day, and models for each person.
ROLLING_QUOTA = 100
FIXED_QUOTA = 5
MODELS_EACH = 3

LONGEST_TITLE = 120
_LARGEST_ALLOWANCE = 10_000  # Of uploads a day, or of models for each person.
# Not all invisible characters: prose needs some, such as the joiners of Persian and of emoji.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")

_NAMES_IN_LOG = {
    "title": "the title",
    "description": "the description",
    "zone_name": "the time zone",
    "is_public": "'public'",
    "has_open_sign_up": "'open sign-up'",
    "daily_quota": "the daily quota",
    "models_each": "the models for each person",
}

# What was given under each of `classes`, `levels` and `labels`.
Parts = Mapping[str, Sequence[str | float] | None]


@dataclass(frozen=True)
class Settings:
    """What an organiser can still change once the contest is made. None asks for the default."""

    title: str = ""
    description: str = ""
    zone: str = "UTC"
    public: bool = False
    open_sign_up: bool = False
    daily_quota: int | None = None
    models_each: int | None = None


class Description(TypedDict):
    """A contest, as the API and exports give it."""

    name: str
    title: str
    score: str
    kind: str
    id: list[str]
    columns: list[str]
    zone: str
    public: bool
    fixed: bool


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def create(
    person: Person,
    *,
    name: str,
    kind: str,
    id: Sequence[str],
    parts: Parts,
    settings: Settings,
    score: str | None = None,
    fixed: bool = False,
) -> Contest:
    name = check_address_name(name)
    target = _check_kind(kind, parts)
    contest = Contest(
        name=name,
        kind_name=kind,
        parts=target.parts,
        score=_check_score(score, target),
        id_columns=_check_id_columns(id, target),
        is_fixed=fixed,
    )
    _apply_settings(contest, settings)
    require_new(name, Contest.objects.values_list("name", flat=True), "a contest")
    try:
        with transaction.atomic():
            contest.save()
            contest.organisers.add(person)
            contest.log(person, "Made the contest.")
    except IntegrityError:  # Someone took the name since it was checked.
        raise Refusal(409, f"There is already a contest named {name!r}.", "name") from None
    return contest


def describe(contest: Contest) -> Description:
    return {
        "name": contest.name,
        "title": contest.title,
        "score": contest.score,
        "kind": contest.kind_name,
        "id": contest.id_columns,
        "columns": contest.kind.columns,
        "zone": contest.zone_name,
        "public": contest.is_public,
        "fixed": contest.is_fixed,
    }


def change(scope: Scope, settings: Settings) -> None:
    contest = scope.contest
    before = {field: getattr(contest, field) for field in _NAMES_IN_LOG}
    _apply_settings(contest, settings)
    changed = [field for field, value in before.items() if getattr(contest, field) != value]
    with transaction.atomic():
        contest.save(update_fields=changed)
        for field in changed:
            text = f"Changed {_NAMES_IN_LOG[field]}"
            if field != "description":  # Too long to repeat in the log.
                text += f" to {getattr(contest, field)!r}"
            contest.log(scope.person, f"{text}.")


def _apply_settings(contest: Contest, settings: Settings) -> None:
    _check_settings(settings)
    usual_quota = FIXED_QUOTA if contest.is_fixed else ROLLING_QUOTA
    contest.title = check_text(settings.title or contest.name, "title", LONGEST_TITLE)
    contest.description = settings.description
    contest.zone_name = settings.zone
    contest.is_public = settings.public
    contest.has_open_sign_up = settings.open_sign_up
    contest.daily_quota = settings.daily_quota or usual_quota
    contest.models_each = settings.models_each or MODELS_EACH


def _check_settings(settings: Settings) -> None:
    description = settings.description
    if len(description) > limits.DESCRIPTION or _CONTROL_CHARACTERS.search(description):
        text = f"Write at most {limits.DESCRIPTION:,} characters, with no control characters."
        raise Refusal(422, text, "description")
    if settings.zone not in zones():
        raise Refusal(422, "Name a time zone, such as UTC or Europe/London.", "zone")
    if settings.open_sign_up and not settings.public:
        raise Refusal(422, "Only a public contest can be open to all.", "open_sign_up")
    _check_allowance(settings.daily_quota, "daily_quota")
    _check_allowance(settings.models_each, "models_each")


def _check_allowance(count: int | None, field: str) -> None:
    if count is None:
        return
    if not 1 <= count <= _LARGEST_ALLOWANCE:
        raise Refusal(422, f"Give a number from 1 to {_LARGEST_ALLOWANCE:,}.", field)


def _check_kind(name: str, parts: Parts) -> Kind:
    if name not in KINDS:
        raise Refusal(422, f"The kind must be one of {', '.join(KINDS)}.", "kind")
    kind = KINDS[name]
    own_parts: Sequence[str | float] = []
    for field, given in parts.items():
        if not given:
            continue
        if field != kind.parts_are:
            raise Refusal(422, f"A contest of the kind {name!r} has no {field}.", field)
        if len(given) > limits.PARTS:
            raise Refusal(422, f"Give at most {limits.PARTS:,} {field}.", field)
        own_parts = given
    return kind(kind.check_parts(list(own_parts)))


def _check_score(score: str | None, target: Kind) -> str:
    if not score:
        return next(iter(target.scores))
    if score not in target.scores:
        text = f"For this kind of target, choose {' or '.join(target.scores)}."
        raise Refusal(422, text, "score")
    return score


def _check_id_columns(given: Sequence[str], target: Kind) -> list[str]:
    if not 1 <= len(given) <= limits.ID_COLUMNS:
        raise Refusal(422, f"Name from 1 to {limits.ID_COLUMNS} id columns.", "id")
    names = [check_text(name, "id") for name in given]
    taken = {"truth", *map(fold, target.columns)}
    for name in names:
        if fold(name) in taken:
            text = f"{name!r} is also the name of another id, of a prediction or of the truth."
            raise Refusal(422, text, "id")
        taken.add(fold(name))
    return names
