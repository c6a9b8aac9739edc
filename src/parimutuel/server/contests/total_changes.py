"""Setting and removing the totals that a contest's market adds up to, from its next close on."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from parimutuel.core.errors import InputError, note_of
from parimutuel.inputs.forecast.totals import COLUMNS
from parimutuel.server.contests import totals
from parimutuel.server.contests.market_terms import terms_of
from parimutuel.server.contests.truth import truths
from parimutuel.server.contests.uploads import Upload, read_upload
from parimutuel.server.models import Contest, Person, Round
from parimutuel.server.refusal import Fault, Refusal
from parimutuel.workflows.contest.totals.fitting import Fitted, Pairs, fit_totals
from parimutuel.workflows.contest.totals.series import Questions, check_terms

_MOST_CHECKED = 30  # Of the rounds that have opened, the latest.


def can_have(contest: Contest) -> bool:
    try:
        check_terms(terms_of(contest))
    except InputError:
        return False
    return True


def set_from(
    contests: Sequence[Contest], actor: Person, upload: Upload
) -> tuple[list[Contest], list[str]]:
    """In place of the old, in each contest that the table suits. Returns those, and notes."""
    if not Round.objects.filter(contest__in=contests).exists():
        raise Refusal(409, "Totals are matched to the questions' ids, so add a round first.")
    pairs, notes = read_upload(upload, COLUMNS, totals.read_pairs)
    suited: dict[Contest, Fitted] = {}
    reasons: dict[Contest, str] = {}
    for contest in contests:
        try:
            suited[contest] = fit_totals(pairs, _asked(contest), terms_of(contest))
        except InputError as error:
            reasons[contest] = reason_of(error)
    if not suited:
        raise _refusal(reasons)
    with transaction.atomic():
        for contest, fitted in suited.items():
            store(contest, actor, fitted.pairs, upload.name)
            notes += fitted.notes
    notes += [f"Left {contest.name!r} as it is: {reason}." for contest, reason in reasons.items()]
    return list(suited), list(dict.fromkeys(notes))


def reason_of(error: InputError) -> str:
    """Without any advice about options, since those are `forecast`'s."""
    note = note_of(error)
    return note.text if note.option else note.word()


def _refusal(reasons: dict[Contest, str]) -> Refusal:
    texts = list(dict.fromkeys(reasons.values()))
    if len(texts) > 1:
        texts = [f"for {contest.name!r}, {reason}" for contest, reason in reasons.items()]
    return Refusal(422, list(map(Fault, texts)), "file")


def _asked(contest: Contest) -> list[Questions]:
    """The latest rounds and the next, each with the truth that could be learned from now."""
    now = timezone.now()
    rounds = list(contest.rounds.all())
    opened = [round for round in rounds if round.opens <= now]
    coming = [round for round in rounds if round.opens > now]
    asked = []
    for round in [*opened[-_MOST_CHECKED:], *coming[:1]]:
        last = round.truths.last()
        known = truths.read_known(last) if last else truths.unknown(round)
        asked.append(Questions(round.read_questions(), known.y))
    return asked


@transaction.atomic
def store(contest: Contest, actor: Person | None, pairs: Pairs, source: str) -> None:
    contest.lock()
    contest.totals = totals.as_blob(pairs).store()
    contest.save(update_fields=["totals"])
    text = f"Set {totals.describe(pairs)}, from {source!r}."
    contest.log(actor, f"{text} The market adds up from the next close on.")


@transaction.atomic
def remove(contests: Sequence[Contest], actor: Person | None) -> list[Contest]:
    """Returns those that had any."""
    changed = []
    for contest in contests:
        contest.lock()
        if Contest.objects.filter(pk=contest.pk).exclude(totals=None).update(totals=None):
            contest.totals = None
            contest.log(actor, "Removed the totals.")
            changed.append(contest)
    return changed
