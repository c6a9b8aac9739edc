"""Opening or scheduling a round, and moving its deadline."""

from datetime import UTC, datetime
from functools import partial

import pyarrow as pa
from django.db import transaction
from django.utils import timezone

from parimutuel.core.checks import listed, plural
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

SHOWN_ROWS = 100  # Of a round, on its page.
_FIRST_YEAR = 1901
_LAST_YEAR = 2999


def open_rounds(
    scope: Scope, name: str, closes: datetime, upload: Upload, repeats: Repeats
) -> tuple[Round, list[str]]:
    """Returns the first of the rounds, and notes for the organiser."""
    contest = scope.contest
    closes = _as_deadline(closes, must_be_ahead=contest.is_fixed)
    opens = _as_instant(repeats.opens, "opens") if repeats.opens else timezone.now()
    if repeats.opens and opens >= closes:
        raise Refusal(422, "Choose a time before the deadline.", "opens")

    questions, notes = read_upload(upload, contest.id_columns, partial(_read_ids, contest))
    repeats.check(len(questions))
    first = Plan(check_address_name(name), min(opens, closes), closes, questions)
    later_plans = list(repeats.after(first, contest.zone))
    with transaction.atomic():
        round = add_round(contest, scope.person, first)
        later = [add_round(contest, scope.person, plan) for plan in later_plans]

    if round.state == "closing":
        notes.append("Its deadline has already passed.")
    if later:
        last = f"{later[-1].name!r}, which closes {_in_zone(later[-1].closes, contest)}"
        notes.append(f"Scheduled {plural(len(later), 'more round')}. The last is {last}.")
    return round, notes


def _read_ids(contest: Contest, table: Table) -> pa.Table:
    ids = set(map(fold, contest.id_columns))
    others = [name for name in table.names if fold(name) not in ids]
    if others:
        table.note(f"kept only the ids, and left out {listed(others)}. Attach any features.")
    return read_questions(table, contest.id_columns)


def add_round(contest: Contest, actor: Person | None, plan: Plan) -> Round:
    """The caller must be in a transaction."""
    name = check_address_name(plan.name)
    questions = plan.questions
    if len(questions) * len(contest.target.columns) > limits.NUMBERS_A_ROUND:
        text = f"A round can ask for {limits.NUMBERS_A_ROUND:,} numbers: rows times columns."
        raise Refusal(413, text, "file")
    blob = Blob.of(parquet_bytes(questions))
    contest.lock()
    require_new(name, contest.rounds.values_list("name", flat=True), "a round")
    if contest.is_fixed and contest.rounds.exists():
        raise Refusal(409, "A contest on a fixed test set has only one round.")
    round = contest.rounds.create(
        name=name,
        opens=plan.opens.astimezone(UTC),
        closes=plan.closes.astimezone(UTC),
        questions=blob.store(),
        n_questions=len(questions),
        first_ids=[list(row.values()) for row in questions[:SHOWN_ROWS].to_pylist()],
    )
    size = plural(len(questions), "question")
    until = _in_zone(round.closes, contest)
    if round.state == "scheduled":
        text = f"Scheduled {name!r}, with {size}, from {_in_zone(round.opens, contest)} to {until}."
    else:
        text = f"Opened {name!r}, with {size}, until {until}."
    contest.log(actor, text, round)
    return round


@transaction.atomic
def cancel(scope: Scope) -> None:
    """Nobody but organisers has seen the questions of a round that is yet to open."""
    round = _locked(scope)
    if round.state != "scheduled":
        raise Refusal(409, "Only a round that has not opened can be cancelled.")
    round.entries.update(round=None)
    round.truths.all().delete()
    round.submissions.all().delete()  # Only an import can have brought any.
    scope.contest.log(scope.person, f"Cancelled {round.name!r}.")
    Round.objects.filter(pk=round.pk).delete()


@transaction.atomic
def extend(scope: Scope, closes: datetime) -> None:
    contest = scope.contest
    round = _locked(scope)
    closes = _as_deadline(closes, must_be_ahead=True)
    if round.is_frozen:
        raise Refusal(409, "The round has closed, and a closed round never reopens.")
    if closes <= round.closes:
        text = f"Choose a time after the present deadline, {_in_zone(round.closes, contest)}."
        raise Refusal(422, text, "closes")
    change = f"from {_in_zone(round.closes, contest)} to {_in_zone(closes, contest)}"
    contest.log(scope.person, f"Extended {round.name!r} {change}.", round)
    round.closes = closes
    round.save(update_fields=["closes"])


@transaction.atomic
def close(scope: Scope) -> None:
    """Bring the deadline to now; the worker does the rest."""
    round = _locked(scope)
    now = timezone.now()
    if round.state == "scheduled":
        raise Refusal(409, "The round has not opened. Cancel it, if it is not wanted.")
    if round.is_open_at(now):
        planned = _in_zone(round.closes, scope.contest)
        scope.contest.log(scope.person, f"Closed {round.name!r} before {planned}.", round)
        round.closes = now
        round.save(update_fields=["closes"])


def refresh(round: Round) -> None:
    """Read again what may have changed before the caller took the contest's lock."""
    try:
        round.refresh_from_db(fields=["closes", "is_frozen"])
    except Round.DoesNotExist:
        raise missing("round") from None


def _locked(scope: Scope) -> Round:
    scope.contest.lock()
    refresh(scope.round)
    return scope.round


def _as_deadline(closes: datetime, *, must_be_ahead: bool) -> datetime:
    closes = _as_instant(closes, "closes")
    if must_be_ahead and closes <= timezone.now():
        raise Refusal(422, "That time has passed.", "closes")
    return closes


def _as_instant(moment: datetime, field: str) -> datetime:
    if moment.tzinfo is None:
        raise Refusal(422, "Give the time with its zone, as in 2030-01-31T17:00:00Z.", field)
    if not _FIRST_YEAR <= moment.year <= _LAST_YEAR:
        raise Refusal(422, f"Give a year from {_FIRST_YEAR} to {_LAST_YEAR}.", field)
    return moment.astimezone(UTC)  # PostgreSQL takes no offset past 16 hours.


def _in_zone(moment: datetime, contest: Contest) -> str:
    return f"{moment.astimezone(contest.zone):%Y-%m-%d %H:%M %Z}"
