"""Ceilings for some of a hub's targets: those that an organiser chooses, or that the hub sets."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from django.db import transaction

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.inputs.ceilings import read_ceilings
from parimutuel.inputs.hub.archive_record import CEILINGS, contest_record
from parimutuel.inputs.hub.config.validations import VALIDATIONS, read_population_checks
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.server.contests import ceilings
from parimutuel.server.hubs.archived_tables import Paths, key_of, read_kept_table, read_paths
from parimutuel.server.models import Blob, Contest, Hub
from parimutuel.server.refusal import Refusal
from parimutuel.tables.write import parquet_bytes


def by_target(hub: Hub) -> dict[str, list[Contest]]:
    """The contests that can have ceilings."""
    contests: dict[str, list[Contest]] = {}
    for contest in filter(ceilings.can_have, hub.contests.order_by("pk")):
        contests.setdefault(contest.hub_terms.target or contest.name, []).append(contest)
    return contests


def contests_of(hub: Hub, targets: list[str]) -> list[Contest]:
    """With no target named, all that can have ceilings. They are in the order for locking."""
    contests = by_target(hub)
    if not contests:
        raise Refusal(409, "The hub asks only for probabilities, which have no ceiling.")
    for target in targets:
        if target not in contests:
            text = f"{target[:64]!r} is not a target that can have ceilings, as are"
            raise Refusal(422, f"{text} {listed(list(contests))}.", "target")
    chosen = [contest for target in set(targets) or contests for contest in contests[target]]
    return sorted(chosen, key=lambda contest: contest.pk)


def for_archive(contests: Iterable[Contest]) -> Paths:
    paths = {}
    for contest in contests:
        if contest.hub_terms and ceilings.can_have(contest):
            path = contest_record(contest.name, CEILINGS)
            paths[key_of(contest.hub_terms)] = path if contest.ceilings_id else None
    return paths


def follow_import(hub: Hub, contest: Contest) -> list[str]:
    """Take the ceilings of an archive, or else of the hub's own checks. Returns remarks.

    Only those that the hub has changed since the last import, so changes made here stay.
    """
    terms = contest.hub_terms
    if terms is None or not ceilings.can_have(contest):
        return []
    try:
        archived = read_paths(hub, "ceilings")
        if key_of(terms) not in archived:
            _follow_validations(hub, contest, terms)
        elif path := archived[key_of(terms)]:
            table = read_kept_table(hub, path, contest.id_columns)
            _take(contest, read_ceilings(table, contest.id_columns), path)
    except InputError as error:
        return [f"set no ceilings, though the hub may ask for them: {error}."]
    return []


def _follow_validations(hub: Hub, contest: Contest, terms: HubTerms) -> None:
    data = hub.read_file(VALIDATIONS)
    if data is None:
        return
    for check in read_population_checks(data, Path(hub.name)):
        if check.covers(terms.target_keys):
            keys = [check.location_column]
            table = read_kept_table(hub, check.path, keys)
            if check.location_column not in contest.id_columns:
                raise InputError(f"the questions have no column {check.location_column!r}")
            _take(contest, read_ceilings(table, keys, check.population_column), check.path)
            return


def _take(contest: Contest, found: pa.Table, path: str) -> None:
    if Blob.of(parquet_bytes(found)).pk != contest.imported_ceilings_id:
        with transaction.atomic():
            ceilings.store(contest, None, found, path)
            contest.imported_ceilings = contest.ceilings
            contest.save(update_fields=["imported_ceilings"])
