"""Ceilings for some of a hub's targets: those that an organiser chooses, or that the hub sets."""

from pathlib import Path

from django.db import transaction

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.inputs.ceilings import read_ceilings
from parimutuel.inputs.hub.submissions import read_hub_table
from parimutuel.inputs.hub.validations import VALIDATIONS, PopulationCheck, read_population_checks
from parimutuel.server.contests import ceilings
from parimutuel.server.models import Blob, Contest, Hub
from parimutuel.server.refusal import Refusal
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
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


def follow_validations(hub: Hub, contest: Contest) -> list[str]:
    """Take the ceilings that the hub's own checks set, and return remarks on any that fail.

    Only those that the hub has changed since the last import, so changes made here stay.
    """
    data = hub.read_file(VALIDATIONS)
    terms = contest.hub_terms
    if data is None or terms is None or not terms.rules.is_in_units:
        return []
    try:
        for check in read_population_checks(data, Path(hub.name)):
            if check.covers(terms.target_keys):
                _follow(hub, contest, check)
                break
    except InputError as error:
        return [f"set no ceilings, though validations.yml may ask for them: {error}."]
    return []


def _follow(hub: Hub, contest: Contest, check: PopulationCheck) -> None:
    data = hub.read_file(check.path)
    if data is None:
        raise InputError("no such file", source=check.path)
    table = read_hub_table(Source(check.path, data), [check.location_column], ReadOptions())
    keys = [name for name in contest.id_columns if name == check.location_column]
    if not keys:
        raise InputError(f"the questions have no column {check.location_column!r}")
    found = read_ceilings(table, keys, check.population_column)
    blob = Blob.of(parquet_bytes(found))
    if blob.pk != contest.imported_ceilings_id:
        with transaction.atomic():
            ceilings.store(contest, None, found, check.path)
            contest.imported_ceilings = blob.store()
            contest.save(update_fields=["imported_ceilings"])
