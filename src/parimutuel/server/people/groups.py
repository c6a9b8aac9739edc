"""Keeping the same people and models in each contest of a hub."""

import uuid

from parimutuel.server.models import Contest, Entrant, Person, Token

# What the entrants that are one model have in common.
_SHARED = (
    "identity",
    "name",
    "owner_id",
    "is_disqualified",
    "is_benchmark",
    "is_designated",
    "is_designation_fixed",
    "access_reset",
)


def add_model(contest: Contest, name: str, *, owner: Person | None = None, **role: bool) -> Entrant:
    """An entrant in each contest of the group. Returns the one in `contest`, which is locked.

    `role` sets flags such as `is_benchmark`.
    """
    identity = uuid.uuid4()
    Entrant.objects.bulk_create(
        Entrant(contest=each, identity=identity, name=name, owner=owner, **role)
        for each in contest.group
    )
    return contest.entrants.get(identity=identity)


def copy_people(source: Contest, added: Contest) -> None:
    """Give a contest that joins a hub the people and the models of one that is in it."""
    added.organisers.set(source.organisers.all())
    added.members.set(source.members.all())
    Entrant.objects.bulk_create(
        Entrant(contest=added, **fields) for fields in source.entrants.values(*_SHARED, "created")
    )


def hand_on_secrets(leaving: Contest) -> None:
    """So that tokens and links that were made through this contest go on opening its hub."""
    heir = leaving.group.exclude(pk=leaving.pk).first()
    if not heir:
        return
    heirs = dict(heir.entrants.values_list("identity", "pk"))
    for identity, key in leaving.entrants.values_list("identity", "pk"):
        Token.objects.filter(entrant=key).update(entrant=heirs[identity])
        leaving.invitations.filter(entrant=key).update(entrant=heirs[identity])
    leaving.invitations.update(contest=heir)
