"""Making a contest, and changing its settings."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TypedDict
from zoneinfo import available_timezones

from django.db import IntegrityError, transaction

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.server import limits
from parimutuel.server.models import Contest, Person
from parimutuel.server.naming import check_address_name, check_text, require_new
from parimutuel.server.people.access import Scope
from parimutuel.server.refusal import Refusal
from parimutuel.tables.header import fold
from parimutuel.targets.metric import METRICS, Metric
from parimutuel.targets.target import KINDS, Target

# The defaults: uploads a day, and models for each person.
ROLLING_QUOTA = 100
FIXED_QUOTA = 5
MODELS_EACH = 3
LEAST_COVERAGE = Contest._meta.get_field("least_coverage").default

LONGEST_TITLE = 120
LONGEST_UNITS = Contest._meta.get_field("given_units").max_length
_LONGEST_SCORE = Contest._meta.get_field("score").max_length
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
    "least_coverage": "the share to answer for a rank",
    "given_units": "the units",
    "date_column": "the column of the date",
    "horizon_column": "the column of the horizon",
}

# The fields that are the same in each contest of a hub.
SHARED = ("zone_name", "is_public", "has_open_sign_up", "daily_quota", "models_each")

# What was given under each of `classes`, `levels` and `labels`.
Parts = Mapping[str, Sequence[str | float] | None]


@dataclass(frozen=True)
class Settings:
    """What an organiser can change at any time. None asks for the default."""

    title: str = ""
    description: str = ""
    zone: str = "UTC"
    public: bool = False
    open_sign_up: bool = False
    daily_quota: int | None = None
    models_each: int | None = None
    least_coverage: float | None = None
    units: str = ""
    date_column: str | None = None
    horizon_column: str | None = None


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
    least_coverage: float
    units: str
    date_column: str | None
    horizon_column: str | None


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def draft(
    *, name: str, kind: str, id: Sequence[str], parts: Parts, score: str | None, fixed: bool
) -> Contest:
    """With its name and terms checked. It is not stored, and has no settings."""
    name = check_address_name(name)
    target = _check_kind(kind, parts)
    return Contest(
        name=name,
        kind_name=kind,
        parts=target.parts,
        score=_check_score(score, target, is_fixed=fixed),
        id_columns=_check_id_columns(id, target),
        is_fixed=fixed,
    )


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
    contest = draft(name=name, kind=kind, id=id, parts=parts, score=score, fixed=fixed)
    _apply_settings(contest, settings)
    with transaction.atomic():
        save_under_own_name(contest)
        contest.organisers.add(person)
        contest.log(person, "Made the contest.")
    return contest


def save_under_own_name(contest: Contest, fields: Sequence[str] | None = None) -> None:
    others = Contest.objects.exclude(pk=contest.pk)
    require_new(contest.name, others.values_list("name", flat=True), "a contest")
    try:
        contest.save(update_fields=fields)
    except IntegrityError:  # Someone took the name since it was checked.
        raise Refusal(409, f"There is already a contest named {contest.name!r}.", "name") from None


def usual_quota(*, is_fixed: bool) -> int:
    return FIXED_QUOTA if is_fixed else ROLLING_QUOTA


def describe(contest: Contest) -> Description:
    return {
        "name": contest.name,
        "title": contest.title,
        "score": contest.score,
        "kind": contest.kind_name,
        "id": contest.id_columns,
        "columns": contest.target.columns,
        "zone": contest.zone_name,
        "public": contest.is_public,
        "fixed": contest.is_fixed,
        "least_coverage": contest.least_coverage,
        "units": contest.units,
        "date_column": contest.time_columns.date,
        "horizon_column": contest.time_columns.horizon,
    }


def change(scope: Scope, settings: Settings) -> None:
    """A change to a shared setting holds for the contest's whole group."""
    contest = scope.contest
    before = {field: getattr(contest, field) for field in _NAMES_IN_LOG}
    _apply_settings(contest, settings)
    changed = [field for field, value in before.items() if getattr(contest, field) != value]
    with transaction.atomic():
        contest.lock_group()
        for field in changed:
            value = getattr(contest, field)
            text = f"Changed {_NAMES_IN_LOG[field]}"
            if field != "description":  # Too long to repeat in the log.
                text += f" to {value!r}"
            for affected in contest.group if field in SHARED else [contest]:
                setattr(affected, field, value)
                affected.save(update_fields=[field])
                affected.log(scope.person, f"{text}.")
        if {"least_coverage", "date_column", "horizon_column"} & set(changed):
            contest.outdate_standings()


def _apply_settings(contest: Contest, settings: Settings) -> None:
    check_settings(settings)
    contest.title = check_text(settings.title or contest.name, "title", LONGEST_TITLE)
    contest.description = settings.description
    contest.zone_name = settings.zone
    contest.is_public = settings.public
    contest.has_open_sign_up = settings.open_sign_up
    contest.daily_quota = settings.daily_quota or usual_quota(is_fixed=contest.is_fixed)
    contest.models_each = settings.models_each or MODELS_EACH
    contest.least_coverage = settings.least_coverage
    if settings.least_coverage is None:
        contest.least_coverage = LEAST_COVERAGE
    units = settings.units.strip()
    contest.given_units = check_text(units, "units", LONGEST_UNITS) if units else ""
    contest.date_column = _find_id_column(contest, settings.date_column, "date_column")
    contest.horizon_column = _find_id_column(contest, settings.horizon_column, "horizon_column")
    if contest.date_column and contest.date_column == contest.horizon_column:
        raise Refusal(422, "The date and the horizon must be different columns.", "horizon_column")


def _find_id_column(contest: Contest, name: str | None, field: str) -> str:
    if not name:
        return ""
    for column in contest.id_columns:
        if fold(column) == fold(name):
            return column
    raise Refusal(422, f"Name one of the id columns: {listed(contest.id_columns)}.", field)


def check_settings(settings: Settings) -> None:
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
    if settings.least_coverage is not None and not 0 <= settings.least_coverage <= 1:
        raise Refusal(422, "Give a share from 0 to 1, such as 0.5 for half.", "least_coverage")


def _check_allowance(count: int | None, field: str) -> None:
    if count is None:
        return
    if not 1 <= count <= _LARGEST_ALLOWANCE:
        raise Refusal(422, f"Give a number from 1 to {_LARGEST_ALLOWANCE:,}.", field)


def hosted_kinds() -> dict[str, type[Target]]:
    return {name: kind for name, kind in KINDS.items() if kind.is_hosted}


def _check_kind(name: str, parts: Parts) -> Target:
    kinds = hosted_kinds()
    if name not in kinds:
        raise Refusal(422, f"The kind must be one of {', '.join(kinds)}.", "kind")
    kind = kinds[name]
    own_parts = []
    for field, given in parts.items():
        if not given:
            continue
        if field != kind.parts_are:
            raise Refusal(422, f"A contest of the kind {name!r} has no {field}.", field)
        if len(given) > limits.PARTS:
            raise Refusal(422, f"Give at most {limits.PARTS:,} {field}.", field)
        own_parts = [check_text(str(part), field) for part in given]
    try:
        return kind.of_parts(own_parts)
    except InputError as error:
        raise Refusal(422, str(error), kind.parts_are) from None


def usual_score(target: Target) -> str:
    return target.contest_metric or target.metric_names[0]


def _check_score(score: str | None, target: Target, *, is_fixed: bool) -> str:
    """Only a fixed test set is scored all at once, as AUC and F1 must be."""
    if not score:
        return usual_score(target)
    try:
        metric = target.find_metric(score) if len(score) <= _LONGEST_SCORE else None
    except InputError:
        metric = None
    if metric and (is_fixed or metric.row_loss):
        return score
    suited = [other.name for other in _metrics_of(target) if is_fixed or other.row_loss]
    text = f"For this kind of target, choose one of {', '.join(suited)}."
    if metric:
        text = f"Only a fixed test set can be scored by {metric.title}. {text}"
    raise Refusal(422, text, "score")


def _metrics_of(target: Target) -> list[Metric]:
    found = []
    for metric in METRICS.values():
        if target.takes(metric):
            with suppress(InputError):  # As F1 is, for more than two classes.
                found.append(target.adapt(metric))
    return found


def _check_id_columns(given: Sequence[str], target: Target) -> list[str]:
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
