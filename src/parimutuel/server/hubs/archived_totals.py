"""The totals that a hub's archive, or one contest's export, takes with it."""

from collections.abc import Iterable

from django.db import transaction

from parimutuel.core.errors import InputError
from parimutuel.inputs.export import AUXILIARY, RECORD
from parimutuel.inputs.hub.archive_record import contest_record
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.server.contests import total_changes, totals
from parimutuel.server.hubs.archived_tables import Paths, kept_source, key_of, read_paths
from parimutuel.server.models import Contest, Hub

_IN_EXPORT = f"{AUXILIARY}/{totals.FILE_NAME}"


def for_archive(contests: Iterable[Contest]) -> Paths:
    paths: Paths = {}
    for contest in contests:
        if contest.hub_terms:
            path = contest_record(contest.name, totals.FILE_NAME)
            paths[key_of(contest.hub_terms)] = path if contest.totals_id else None
    return paths


def follow_import(hub: Hub, contest: Contest) -> list[str]:
    """Unless an organiser has changed them since the last import. Returns remarks."""
    terms = contest.hub_terms
    if terms is None or not total_changes.can_have(contest):
        return []
    try:
        path = _find_path(hub, terms)
        pairs = totals.read_file(kept_source(hub, path)) if path else []
    except InputError as error:
        return [f"took no totals from the archive: {error}."]
    with transaction.atomic():
        contest.lock()
        contest.refresh_from_db(fields=["totals", "imported_totals"])
        found = totals.as_blob(pairs).store().pk if pairs else None
        is_as_imported = contest.totals_id == contest.imported_totals_id
        if is_as_imported and found != contest.totals_id:
            if path:
                total_changes.store(contest, None, pairs, path)
            else:
                total_changes.remove([contest], None)
        contest.imported_totals_id = found
        contest.save(update_fields=["imported_totals"])
    return []


def _find_path(hub: Hub, terms: HubTerms) -> str | None:
    """Another hub's `totals.csv` may mean anything, so only an export's is taken."""
    if paths := read_paths(hub, "totals"):
        return paths.get(key_of(terms))
    files = hub.files.filter(path__in=[_IN_EXPORT, f"{AUXILIARY}/{RECORD}"])
    is_export_with_totals = files.count() == 2
    return _IN_EXPORT if is_export_with_totals else None
