"""Opening a round, and moving its deadline."""

from datetime import UTC, datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from parimutuel.core.checks import listed, plural
from parimutuel.inputs.questions import read_questions
from parimutuel.server import limits
from parimutuel.server.access import Scope
from parimutuel.server.models import Blob, Contest, Round
from parimutuel.server.naming import check_address_name, require_new
from parimutuel.server.refusal import Refusal
from parimutuel.server.uploads import Upload, read_upload
from parimutuel.tables.header import fold
from parimutuel.tables.table import Table

SHOWN_ROWS = 100  # Of a round, on its page.


def open_round(
    scope: Scope, name: str, closes: datetime, upload: Upload
) -> tuple[Round, list[str]]:
    """The round, and notes on its file."""
    contest, name = scope.contest, check_address_name(name)
    closes = _as_deadline(closes, must_be_ahead=contest.is_fixed)

    def read(table: Table) -> Any:
        ids = set(map(fold, contest.id_columns))
        if others := [it for it in table.names if fold(it) not in ids]:
            table.note(f"kept only the ids, and left out {listed(others)}. Attach any features.")
        return read_questions(table, contest.id_columns)

    questions, notes = read_upload(upload, contest.id_columns, read)
    if len(questions) * len(contest.kind.columns) > limits.NUMBERS_A_ROUND:
        text = f"A round can ask for {limits.NUMBERS_A_ROUND:,} numbers: rows times columns."
        raise Refusal(413, text, "file")
    blob = Blob.of_table(questions)
    first_ids = [list(row.values()) for row in questions[:SHOWN_ROWS].to_pylist()]
    with transaction.atomic():
        contest.lock()
        require_new(name, contest.rounds.values_list("name", flat=True), "a round")
        if contest.is_fixed and contest.rounds.exists():
            raise Refusal(409, "A contest on a fixed test set has only one round.")
        round = contest.rounds.create(
            name=name,
            closes=closes,
            questions=blob.store(),
            n_questions=len(questions),
            first_ids=first_ids,
        )
        size, until = plural(len(questions), "question"), _in_zone(closes, contest)
        contest.log(scope.person, f"Opened {name!r}, with {size}, until {until}.", round)
    return round, notes + ["Its deadline has already passed."] * (round.state != "open")


@transaction.atomic
def extend(scope: Scope, closes: datetime) -> None:
    contest, round = scope.contest, _locked(scope)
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
    round, now = _locked(scope), timezone.now()
    if round.is_open_at(now):
        planned = _in_zone(round.closes, scope.contest)
        scope.contest.log(scope.person, f"Closed {round.name!r} before {planned}.", round)
        round.closes = now
        round.save(update_fields=["closes"])


def _locked(scope: Scope) -> Round:
    scope.contest.lock()
    scope.round.refresh_from_db(fields=["closes", "is_frozen"])
    return scope.round


def _as_deadline(closes: datetime, *, must_be_ahead: bool) -> datetime:
    if closes.tzinfo is None:
        raise Refusal(422, "Give the time with its zone, as in 2030-01-31T17:00:00Z.", "closes")
    if not 1900 < closes.year < 3000:
        raise Refusal(422, "Give a year from 1901 to 2999.", "closes")
    if must_be_ahead and closes <= datetime.now(UTC):
        raise Refusal(422, "That time has passed.", "closes")
    return closes.astimezone(UTC)  # PostgreSQL takes no offset past 16 hours.


def _in_zone(moment: datetime, contest: Contest) -> str:
    return f"{moment.astimezone(contest.zone):%Y-%m-%d %H:%M %Z}"
