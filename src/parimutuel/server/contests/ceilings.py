"""The ceilings that a contest's uploads are checked against. Earlier uploads stay as they are."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from django.db import transaction

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed, plural
from parimutuel.inputs.ceilings import ceilings_of, read_ceilings, series_columns, spelt_as
from parimutuel.server.contests import answer_files
from parimutuel.server.contests.uploads import Upload, read_upload
from parimutuel.server.models import Blob, Contest, Person, read_ids
from parimutuel.server.refusal import Refusal
from parimutuel.tables.write import csv_bytes, parquet_bytes


def can_have(contest: Contest) -> bool:
    """Probabilities cannot."""
    terms = contest.hub_terms
    return terms is not None and terms.rules.is_in_units


def read(contest: Contest) -> pa.Table | None:
    return read_ids(contest.ceilings_id) if contest.ceilings_id else None


def as_csv(contest: Contest) -> bytes | None:
    table = read(contest)
    return None if table is None else csv_bytes(answer_files.id_columns(table))


def for_questions(contest: Contest, questions: pa.Table) -> Floats | None:
    ceilings = read(contest)
    return None if ceilings is None else ceilings_of(questions, ceilings)


def describe(ceilings: pa.Table) -> str:
    return f"{len(ceilings):,} series, by {listed(series_columns(ceilings))}"


def set_from(
    contests: Sequence[Contest], actor: Person, upload: Upload, column: str | None
) -> list[str]:
    """For all of these contests or none. Returns notes for the organiser."""
    tables = []
    notes = []
    for contest in contests:
        if not can_have(contest):
            raise Refusal(409, f"{contest.name!r} asks for probabilities, which have no ceiling.")
        reader = partial(read_ceilings, id_columns=contest.id_columns, column=column)
        ceilings, file_notes = read_upload(upload, [], reader)
        ceilings, gaps = _fitted(contest, ceilings)
        tables.append(ceilings)
        notes += file_notes + gaps
    with transaction.atomic():
        for contest, ceilings in zip(contests, tables, strict=True):
            store(contest, actor, ceilings, upload.name)
    return list(dict.fromkeys(notes))


def _fitted(contest: Contest, ceilings: pa.Table) -> tuple[pa.Table, list[str]]:
    """Spelt as the last round's questions are, with a note on any of those that it leaves out."""
    round = contest.rounds.last()
    if not round:
        return ceilings, []
    questions = round.read_questions()
    ceilings = spelt_as(ceilings, questions)
    is_free = np.isinf(ceilings_of(questions, ceilings))
    if not is_free.any():
        return ceilings, []
    free = questions.select(series_columns(ceilings)).filter(is_free)
    example = listed(list(free[:1].to_pylist()[0].values()))
    if is_free.all():
        text = f"No row of the table is for a series of {round.name!r}, such as {example}."
        raise Refusal(422, text, "file")
    n_free = plural(int(is_free.sum()), "question")
    return ceilings, [f"In {contest.name}, no ceiling covers {n_free}, such as {example}."]


def store(contest: Contest, actor: Person | None, ceilings: pa.Table, file_name: str) -> None:
    """The caller must be in a transaction."""
    contest.lock()
    id_columns = Contest.objects.values_list("id_columns", flat=True).get(pk=contest.pk)
    if id_columns != contest.id_columns:
        raise Refusal(409, "The contest has just been changed. Look, and try again.")
    contest.ceilings = Blob.of(parquet_bytes(ceilings)).store()
    contest.save(update_fields=["ceilings"])
    contest.log(actor, f"Set ceilings for {describe(ceilings)}, from {file_name!r}.")


@transaction.atomic
def remove(contests: Sequence[Contest], actor: Person) -> list[Contest]:
    """Returns those that had any."""
    changed = []
    for contest in contests:
        contest.lock()
        if Contest.objects.filter(pk=contest.pk).exclude(ceilings=None).update(ceilings=None):
            contest.log(actor, "Removed the ceilings.")
            changed.append(contest)
        contest.ceilings = None
    return changed
