"""Opening, scheduling and closing rounds."""

from datetime import UTC, datetime
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from django.db import transaction
from django.utils import timezone

from parimutuel.core.checks import listed, plural
from parimutuel.inputs.hub.long_answers import is_long
from parimutuel.inputs.questions import read_questions
from parimutuel.server import limits
from parimutuel.server.contests.schedule import Plan, Repeats
from parimutuel.server.contests.uploads import Upload, read_upload
from parimutuel.server.models import Blob, Contest, Person, Round
from parimutuel.server.naming import check_address_name, require_new
from parimutuel.server.people.access import Scope, missing
from parimutuel.server.refusal import Refusal
from parimutuel.tables.header import fold
from parimutuel.tables.table import Table
from parimutuel.tables.write import parquet_bytes

# The fields of a contest that its questions, truths and uploads are read by.
TERMS = ("kind_name", "parts", "id_columns", "score", "is_fixed")
_FIRST_YEAR = 1901
_LAST_YEAR = 2999


def read_question_upload(contest: Contest, upload: Upload) -> tuple[pa.Table, list[str]]:
    """The ids, and notes for the organiser."""
    return read_upload(upload, contest.id_columns, partial(_read_ids, contest))


def _read_ids(contest: Contest, table: Table) -> pa.Table:
    terms = contest.hub_terms
    if terms and is_long(table, contest.id_columns):
        _keep_a_row_for_each_task(table, terms.output_type, contest.id_columns)
    ids = set(map(fold, contest.id_columns))
    others = [name for name in table.names if fold(name) not in ids]
    if others:
        table.note(f"kept only the ids, and left out {listed(others)}. Attach any features.")
    return read_questions(table, contest.id_columns)


def _keep_a_row_for_each_task(table: Table, output_type: str, ids: list[str]) -> None:
    """A hubverse file has one for each level or category, and others for other types of output."""
    is_wanted = table.text("output_type") == output_type
    if is_wanted.any():
        table.keep(np.flatnonzero(is_wanted))
    tasks = pd.DataFrame({name: table.text(name) for name in ids})
    table.keep(np.flatnonzero(~tasks.duplicated()))


def plan_rounds(
    contest: Contest, name: str, closes: datetime, questions: pa.Table, repeats: Repeats
) -> list[Plan]:
    """What `opening.open_rounds` would make. Nothing is stored."""
    closes = as_deadline(closes)
    opens = as_instant(repeats.opens, "opens") if repeats.opens else timezone.now()
    if repeats.opens and opens >= closes:
        raise Refusal(422, "Choose a time before the deadline.", "opens")
    require_room(contest, len(questions))
    first = Plan(check_address_name(name), min(opens, closes), closes, questions)
    plans = repeats.season(first, contest.zone)
    taken = list(contest.rounds.values_list("name", flat=True))
    for plan in plans:
        require_new(check_address_name(plan.name), taken, "a round")
    return plans


def add_round(contest: Contest, actor: Person | None, plan: Plan) -> Round:
    """The caller must be in a transaction."""
    name = check_address_name(plan.name)
    questions = plan.questions
    require_room(contest, len(questions))
    contest.lock()
    require_same_terms(contest)
    require_new(name, contest.rounds.values_list("name", flat=True), "a round")
    if contest.is_fixed and contest.rounds.exists():
        raise Refusal(409, "A contest on a fixed test set has only one round.")
    round = contest.rounds.create(
        name=name,
        opens=plan.opens.astimezone(UTC),
        closes=plan.closes.astimezone(UTC),
        season=plan.season,
        season_day=plan.season_day,
        **store_questions(questions),
    )
    size = plural(len(questions), "question")
    until = in_zone(round.closes, contest)
    if round.state == "scheduled":
        text = f"Scheduled {name!r}, with {size}, from {in_zone(round.opens, contest)} to {until}."
    else:
        text = f"Opened {name!r}, with {size}, until {until}."
    contest.log(actor, text, round)
    return round


def in_step(contest: Contest, plan: Plan) -> Plan:
    """With the times that its round has in the hub's other contests, where they may have moved."""
    shared = Round.objects.filter(contest__in=contest.group, name=plan.name).first()
    return plan._replace(opens=shared.opens, closes=shared.closes) if shared else plan


def require_room(contest: Contest, n_questions: int) -> None:
    if n_questions * len(contest.target.columns) > limits.NUMBERS_A_ROUND:
        text = f"A round can ask for {limits.NUMBERS_A_ROUND:,} numbers: rows times columns."
        raise Refusal(413, text, "file")


def store_questions(questions: pa.Table) -> dict[str, object]:
    """Returns the fields of a round that hold them."""
    return {
        "questions": Blob.of(parquet_bytes(questions)).store(),
        "n_questions": len(questions),
    }


@transaction.atomic
def close(scope: Scope) -> None:
    """Bring the deadline to now, in the whole group; the worker does the rest."""
    scope.contest.lock_group()
    named = locked(scope)
    now = timezone.now()
    if named.state == "scheduled":
        raise Refusal(409, "The round has not opened. Cancel it, if it is not wanted.")
    for round in named.in_group:
        if round.is_open_at(now):
            planned = in_zone(round.closes, scope.contest)
            round.contest.log(scope.person, f"Closed {round.name!r} before {planned}.", round)
            round.closes = now
            round.save(update_fields=["closes"])


def refresh(round: Round) -> None:
    """Read again what may have changed before the caller took the contest's lock.

    A file is read before then, so it is refused if it was matched with other questions.
    """
    stored = Round.objects.filter(pk=round.pk)
    found = stored.values_list("questions", "opens", "closes", "is_frozen").first()
    if not found:
        raise missing("round")
    questions, round.opens, round.closes, round.is_frozen = found
    if questions != round.questions_id:
        text = f"The questions of {round.name!r} have just been replaced. Look, and try again."
        raise Refusal(409, text)
    require_same_terms(round.contest)


def require_same_terms(contest: Contest) -> None:
    stored = Contest.objects.filter(pk=contest.pk).values(*TERMS).first()
    if stored != {field: getattr(contest, field) for field in TERMS}:
        raise Refusal(409, "The contest has just been changed. Look, and try again.")


def locked(scope: Scope) -> Round:
    scope.contest.lock()
    refresh(scope.round)
    return scope.round


def as_deadline(closes: datetime) -> datetime:
    closes = as_instant(closes, "closes")
    if closes <= timezone.now():
        raise Refusal(422, "That time has passed. Choose one that is still to come.", "closes")
    return closes


def as_instant(moment: datetime, field: str) -> datetime:
    if moment.tzinfo is None:
        raise Refusal(422, "Give the time with its zone, as in 2030-01-31T17:00:00Z.", field)
    if not _FIRST_YEAR <= moment.year <= _LAST_YEAR:
        raise Refusal(422, f"Give a year from {_FIRST_YEAR} to {_LAST_YEAR}.", field)
    return moment.astimezone(UTC)  # PostgreSQL takes no offset past 16 hours.


def in_zone(moment: datetime, contest: Contest) -> str:
    return f"{moment.astimezone(contest.zone):%Y-%m-%d %H:%M %Z}"
