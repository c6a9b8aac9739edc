"""Making a contest, and changing what can be changed afterwards."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django.db import IntegrityError, transaction

from parimutuel.server import limits
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.kinds import KINDS, Kind
from parimutuel.server.models import Attachment, Blob, Contest, Person
from parimutuel.server.naming import check_address_name, check_text, require_new
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal
from parimutuel.tables.header import fold

ROLLING_QUOTA, FIXED_QUOTA, MODELS_EACH = 100, 5, 3
_MOST = 10_000  # Of either.
# Prose needs some invisible characters, such as the joiners of Persian and of emoji.
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def create(
    person: Person,
    *,
    name: str,
    kind: str,
    id: Sequence[str],
    parts: dict[str, list[Any] | None],
    score: str | None = None,
    fixed: bool = False,
    **settings: Any,
) -> Contest:
    """`parts` holds `classes`, `levels` and `labels`. `settings` are those of `change`."""
    name, target = check_address_name(name), _target(kind, parts)
    score = score or next(iter(target.scores))
    if score not in target.scores:
        raise Refusal(
            422, f"For this kind of target, choose {' or '.join(target.scores)}.", "score"
        )
    contest = Contest(name=name, kind_name=kind, parts=target.parts, score=score, is_fixed=fixed)
    contest.id_columns = _id_columns(id, target)
    _set(contest, **settings)
    require_new(name, Contest.objects.values_list("name", flat=True), "a contest")
    try:
        with transaction.atomic():
            contest.save()
            contest.organisers.add(person)
            contest.log(person, "Made the contest.")
    except IntegrityError:
        raise Refusal(409, f"There is already a contest named {name!r}.", "name") from None
    return contest


def describe(contest: Contest) -> dict[str, Any]:
    return {
        **{name: getattr(contest, name) for name in ("name", "title", "score")},
        "kind": contest.kind_name,
        "id": contest.id_columns,
        "columns": contest.kind.columns,
        "zone": contest.zone_name,
        "public": contest.is_public,
        "fixed": contest.is_fixed,
    }


def change(scope: Scope, **settings: Any) -> None:
    contest, before = scope.contest, dict(vars(scope.contest))
    _set(contest, **settings)
    changed = [field for field, value in before.items() if getattr(contest, field) != value]
    with transaction.atomic():
        contest.save(update_fields=changed)
        for field in changed:
            value = "" if field == "description" else f" to {getattr(contest, field)!r}"
            contest.log(scope.person, f"Changed {_CALLED[field]}{value}.")


_CALLED = {
    "title": "the title",
    "description": "the description",
    "zone_name": "the time zone",
    "is_public": "'public'",
    "has_open_sign_up": "'open sign-up'",
    "daily_quota": "the daily quota",
    "models_each": "the models for each person",
}


def _set(
    contest: Contest,
    *,
    title: str = "",
    description: str = "",
    zone: str = "UTC",
    public: bool = False,
    open_sign_up: bool = False,
    daily_quota: int | None = None,
    models_each: int | None = None,
) -> None:
    if len(description) > limits.DESCRIPTION or _NOT_TEXT.search(description):
        text = f"Write at most {limits.DESCRIPTION:,} characters, with no control characters."
        raise Refusal(422, text, "description")
    if zone not in zones():
        raise Refusal(422, "Name a time zone, such as UTC or Europe/London.", "zone")
    if open_sign_up and not public:
        raise Refusal(422, "Only a public contest can be open to all.", "open_sign_up")
    for field, count in {"daily_quota": daily_quota, "models_each": models_each}.items():
        if count is not None and not 1 <= count <= _MOST:
            raise Refusal(422, f"Give a number from 1 to {_MOST:,}.", field)
    contest.title = check_text(title or contest.name, "title", 120)
    contest.description, contest.zone_name = description, zone
    contest.is_public, contest.has_open_sign_up = public, open_sign_up
    contest.daily_quota = daily_quota or (FIXED_QUOTA if contest.is_fixed else ROLLING_QUOTA)
    contest.models_each = models_each or MODELS_EACH


def _target(name: str, parts: dict[str, list[Any] | None]) -> Kind:
    if name not in KINDS:
        raise Refusal(422, f"The kind must be one of {', '.join(KINDS)}.", "kind")
    kind = KINDS[name]
    for field, given in parts.items():
        if given and field != kind.parts_are:
            raise Refusal(422, f"A contest of the kind {name!r} has no {field}.", field)
        if given and len(given) > limits.PARTS:
            raise Refusal(422, f"Give at most {limits.PARTS:,} {field}.", field)
    return kind(kind.check_parts(parts.get(kind.parts_are or "") or []))


def _id_columns(given: Sequence[str], target: Kind) -> list[str]:
    if not 1 <= len(given) <= limits.ID_COLUMNS:
        raise Refusal(422, f"Name from 1 to {limits.ID_COLUMNS} id columns.", "id")
    names, taken = [check_text(name, "id") for name in given], {"truth", *map(fold, target.columns)}
    for name in names:
        if fold(name) in taken:
            text = f"{name!r} is also the name of another id, of a prediction or of the truth."
            raise Refusal(422, text, "id")
        taken.add(fold(name))
    return names


def attachments(contest: Contest) -> Any:
    return contest.attachments.filter(is_withdrawn=False)


def attach(scope: Scope, upload: Upload) -> None:
    """A file of the same name is replaced."""
    contest, blob = scope.contest, Blob.of(upload.data)
    with transaction.atomic():
        contest.lock()
        attachments(contest).filter(name=upload.name).update(is_withdrawn=True)
        if attachments(contest).count() >= limits.ATTACHMENTS:
            raise Refusal(422, f"A contest can have {limits.ATTACHMENTS} files.", "file")
        contest.attachments.create(name=upload.name, size=len(upload.data), file=blob.store())
        contest.log(scope.person, f"Attached {upload.name!r}.")


@transaction.atomic
def withdraw(scope: Scope, attachment: Attachment) -> None:
    attachment.is_withdrawn = True
    attachment.save(update_fields=["is_withdrawn"])
    scope.contest.log(scope.person, f"Withdrew {attachment.name!r}.")
