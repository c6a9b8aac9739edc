"""Setting the names of a contest's ids. An organiser's overrule those that are found in data."""

import json
from collections.abc import Iterable, Sequence
from functools import partial

from django.db import transaction

from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError
from parimutuel.inputs.id_names import Cells, Names, name_column, names_beside, read_name_table
from parimutuel.server.contests.id_names import describe, stored_in
from parimutuel.server.contests.uploads import Upload, read_upload
from parimutuel.server.models import Blob, Contest, Person, Round, read_ids
from parimutuel.server.refusal import Refusal
from parimutuel.tables.table import Table

_FIELDS = ["id_names", "imported_id_names"]


def asked_cells(contests: Iterable[Contest]) -> Cells:
    cells: dict[str, dict[str, None]] = {}
    rounds = Round.objects.filter(contest__in=contests)
    for sha256 in dict.fromkeys(rounds.values_list("questions", flat=True)):
        questions = read_ids(sha256)
        for column in questions.column_names:
            found = questions[column].unique().to_pylist()
            cells.setdefault(column, {}).update(dict.fromkeys(found))
    return {column: list(found) for column, found in cells.items()}


def set_from(
    contests: Sequence[Contest], actor: Person, upload: Upload, column: str | None
) -> tuple[list[Contest], list[str]]:
    """In place of the old names of the same columns. Returns those that have any, and notes."""
    asked = asked_cells(contests)
    if not asked:
        raise Refusal(409, "Names are matched to the questions' ids, so add a round first.")
    names, notes = read_upload(upload, asked, partial(read_name_table, asked=asked, column=column))
    for key, own in names.items():
        notes += _check_cover(key, own, asked[key])
    changed = [contest for contest in contests if _own(contest, names)]
    with transaction.atomic():
        for contest in changed:
            old, imported = _lock_and_read(contest)
            if not Contest.objects.filter(pk=contest.pk, id_columns=contest.id_columns).exists():
                raise Refusal(409, "The contest has just been changed. Look, and try again.")
            _store(contest, old | names, imported)
            contest.log(actor, f"Set {describe(_own(contest, names))}, from {upload.name!r}.")
    return changed, notes


def _check_cover(key: str, names: dict[str, str], cells: list[str]) -> list[str]:
    unnamed = [cell for cell in cells if cell not in names]
    if len(unnamed) == len(cells):
        text = (
            f"No round asks for any {key} of the table, such as {next(iter(names))!r}. "
            f"The questions have the likes of {cells[0]!r}."
        )
        raise Refusal(422, text, "file")
    if unnamed:
        return [f"The table has no name for {plural(len(unnamed), 'id')}: {listed(unnamed)}."]
    return []


@transaction.atomic
def remove(contests: Sequence[Contest], actor: Person) -> list[Contest]:
    """Returns those that had any."""
    changed = []
    for contest in contests:
        names, imported = _lock_and_read(contest)
        if names:
            _store(contest, {}, imported)
            contest.log(actor, "Removed the names of the ids.")
            changed.append(contest)
    return changed


@transaction.atomic
def follow(contest: Contest, found: Names) -> None:
    """Take those of a hub's files, but for any column whose names an organiser has changed."""
    names, imported = _lock_and_read(contest)
    unchanged = [column for column in found if names.get(column) == imported.get(column)]
    _store(contest, names | {column: found[column] for column in unchanged}, imported | found)


def find_in_truth(table: Table, contests: Sequence[Contest]) -> Names:
    """A fault in the names is no reason to refuse the truth."""
    columns = {column for contest in contests for column in contest.id_columns}
    if not any(table.match(name_column(column)) for column in columns):
        return {}  # Spares reading every round.
    try:
        return names_beside(table, asked_cells(contests))
    except InputError as error:
        table.note(f"took no names from the file: {error}.")
        return {}


@transaction.atomic
def fill_gaps(contest: Contest, found: Names) -> None:
    """As `follow`, but a cell that has a name keeps it."""
    _, imported = _lock_and_read(contest)
    follow(contest, {column: own | imported.get(column, {}) for column, own in found.items()})


def inherit(source: Contest, added: Contest) -> None:
    """For a contest that joins a hub. The caller holds the hub's lock."""
    _store(added, *_lock_and_read(source))


def rename_ids(contest: Contest, renamed: dict[str, str]) -> None:
    """The contest has its new id columns already. The caller must be in a transaction."""

    def moved(names: Names) -> Names:
        return {renamed.get(column, column): own for column, own in names.items()}

    names, imported = _lock_and_read(contest)
    _store(contest, moved(names), moved(imported))


def _own(contest: Contest, names: Names) -> Names:
    return {column: names[column] for column in contest.id_columns if column in names}


def _lock_and_read(contest: Contest) -> tuple[Names, Names]:
    """Those in force, and those that were last found."""
    contest.lock()
    contest.refresh_from_db(fields=_FIELDS)
    return stored_in(contest.id_names_id), stored_in(contest.imported_id_names_id)


def _store(contest: Contest, names: Names, imported: Names) -> None:
    contest.id_names = _as_blob(_own(contest, names))
    contest.imported_id_names = _as_blob(_own(contest, imported))
    contest.save(update_fields=_FIELDS)


def _as_blob(names: Names) -> Blob | None:
    return Blob.of(json.dumps(names).encode()).store() if names else None
