"""Contests that were imported under one name become a hub, with one list of people and models.

This is apart from the schema's changes, since PostgreSQL cannot have both in one transaction.
The rows are those of this migration's own models, which have no methods and no types.
"""

import uuid
from collections import defaultdict
from itertools import count
from typing import Any

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps
from django.utils import timezone

Contest = Any
Entrant = Any
Model = list[Entrant]  # The entrants that are one model, each in another contest.

_LONGEST_NAME = 64
_LONGEST_TITLE = 120


def join_hubs(apps: StateApps, editor: BaseDatabaseSchemaEditor) -> None:
    alias = editor.connection.alias
    # Adding the column gave every row the same value.
    entrants = apps.get_model("server", "Entrant").objects.using(alias)
    for key in list(entrants.values_list("pk", flat=True)):
        entrants.filter(pk=key).update(identity=uuid.uuid4())

    by_source = defaultdict(list)
    for contest in apps.get_model("server", "Contest").objects.using(alias).order_by("pk"):
        if contest.terms_in_hub:
            by_source[contest.terms_in_hub["source"]].append(contest)
    hubs = apps.get_model("server", "Hub").objects.using(alias)
    for name, contests in by_source.items():
        title = str(contests[0].terms_in_hub["admin"].get("name") or name)[:_LONGEST_TITLE]
        hub = hubs.create(name=name, title=title, created=contests[0].created)
        hub.contests.add(*contests)
        _share_settings(contests)
        _share_people(contests)
        _share_models(contests)


def _share_settings(contests: list[Contest]) -> None:
    """Nothing that was private becomes public, and nobody's allowance shrinks."""
    shared = {
        "is_public": ("'public'", all(contest.is_public for contest in contests)),
        "has_open_sign_up": ("'open sign-up'", all(each.has_open_sign_up for each in contests)),
        "zone_name": ("the time zone", contests[0].zone_name),
        "daily_quota": ("the daily quota", max(contest.daily_quota for contest in contests)),
        "models_each": ("the models for each person", max(each.models_each for each in contests)),
    }
    for contest in contests:
        for field, (what, value) in shared.items():
            if getattr(contest, field) != value:
                setattr(contest, field, value)
                contest.save(update_fields=[field])
                contest.entries.create(text=f"Changed {what} to {value!r}, as in the whole hub.")


def _share_people(contests: list[Contest]) -> None:
    organisers = {person for contest in contests for person in contest.organisers.all()}
    members = {person for contest in contests for person in contest.members.all()}
    for contest in contests:
        contest.organisers.add(*organisers)
        contest.members.add(*members)


def _share_models(contests: list[Contest]) -> None:
    by_name = defaultdict(list)
    for contest in contests:
        for entrant in contest.entrants.defer("record").order_by("pk"):
            by_name[entrant.name].append(entrant)
    taken = {name.casefold() for name in by_name}
    models = []
    for namesakes in by_name.values():
        first, *others = _tell_apart(namesakes)
        for model in others:
            _rename(model, taken)
        models += [first, *others]
    for model in models:
        _unite(model)
        _revoke_links_if_held(model)
        _enter_everywhere(model, contests)


def _tell_apart(namesakes: list[Entrant]) -> list[Model]:
    """A model for each owner. The first keeps the name, which later imports go by.

    Entrants with no owner join the one person to whom an organiser handed that name. They join
    nobody who merely entered it, since anyone may choose any name. One with a token stays apart:
    an organiser has seen that token, which must not unseal an owner's uploads.
    """
    by_owner = defaultdict(list)
    for entrant in namesakes:
        by_owner[entrant.owner_id].append(entrant)
    handed_to = [owner for owner, model in by_owner.items() if owner and _was_handed_over(model)]
    if len(handed_to) == 1:
        for entrant in by_owner.pop(None, []):
            owner = None if _has_token(entrant) else handed_to[0]
            by_owner[owner].append(entrant)
    return sorted(by_owner.values(), key=lambda model: not _was_imported(model))


def _has_token(entrant: Entrant) -> bool:
    return bool(entrant.tokens.filter(revoked=None).exists())


def _was_imported(model: Model) -> bool:
    return any(entrant.submissions.filter(is_imported=True).exists() for entrant in model)


def _was_handed_over(model: Model) -> bool:
    return _was_imported(model) or any(entrant.invitations.exists() for entrant in model)


def _rename(model: Model, taken: set[str]) -> None:
    old = model[0].name
    endings = (f"_{number}" for number in count(2))
    names = (old[: _LONGEST_NAME - len(ending)] + ending for ending in endings)
    new = next(name for name in names if name.casefold() not in taken)
    taken.add(new.casefold())
    for entrant in model:
        entrant.name = new
        entrant.save(update_fields=["name"])
        text = f"Renamed {old!r} to {new!r}, since someone else's model in the hub has that name."
        entrant.contest.entries.create(text=text)


def _unite(model: Model) -> None:
    first = model[0]  # It has an owner, if any of them does.
    is_disqualified = any(entrant.is_disqualified for entrant in model)
    for entrant in model:
        contest = entrant.contest
        entrant.identity = first.identity
        if entrant.owner_id != first.owner_id:
            # As in any handing over, earlier uploads stay sealed, and no other link still works.
            entrant.owner_id = first.owner_id
            entrant.access_reset = timezone.now()
            entrant.invitations.filter(revoked=None).update(revoked=timezone.now())
            text = f"Gave {entrant.name!r} to {first.owner.username!r}, who has it in the hub."
            contest.entries.create(text=text)
        if is_disqualified and not entrant.is_disqualified:
            entrant.is_disqualified = True
            contest.entries.create(text=f"Disqualified {entrant.name!r}, as elsewhere in the hub.")
            contest.revision += 1
            contest.save(update_fields=["revision"])
        entrant.save(update_fields=["identity", "owner", "access_reset", "is_disqualified"])


def _revoke_links_if_held(model: Model) -> None:
    """Whoever took it over would share it with the holder of the token."""
    if not any(map(_has_token, model)):
        return
    for entrant in model:
        if entrant.invitations.filter(revoked=None).update(revoked=timezone.now()):
            text = f"Revoked the link for {entrant.name!r}, which has a token elsewhere in the hub."
            entrant.contest.entries.create(text=text)


def _enter_everywhere(model: Model, contests: list[Contest]) -> None:
    first = model[0]
    entered = {entrant.contest_id for entrant in model}
    for contest in contests:
        if contest.pk not in entered:
            contest.entrants.create(
                identity=first.identity,
                name=first.name,
                owner_id=first.owner_id,
                is_disqualified=first.is_disqualified,
                is_benchmark=any(entrant.is_benchmark for entrant in model),
                created=first.created,
            )


class Migration(migrations.Migration):
    dependencies = [
        ("server", "0003_hubs"),
    ]

    operations = [
        migrations.RunPython(join_hubs),
    ]
