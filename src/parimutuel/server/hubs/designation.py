"""Which of a hub's models the market may use. The others are still scored and ranked."""

from django.db import transaction

from parimutuel.inputs.hub.folder import Contents
from parimutuel.inputs.hub.metadata import paths_of
from parimutuel.server.hubs import hub_names
from parimutuel.server.models import Entrant, Hub, Person
from parimutuel.server.people.access import Scope


@transaction.atomic
def decide(scope: Scope, entrant: Entrant, is_designated: bool) -> None:
    """An organiser's word, which overrules the model's metadata from now on."""
    scope.contest.lock_group()
    entrant.in_group.update(is_designation_fixed=True)
    _change(entrant, is_designated, scope.person)


def follow_metadata(entrant: Entrant, is_designated: bool, actor: Person | None) -> None:
    """Unless an organiser has decided. The caller holds the hub's lock."""
    if not entrant.in_group.filter(is_designation_fixed=True).exists():
        _change(entrant, is_designated, actor)


@transaction.atomic
def follow_import(hub: Hub, contents: Contents) -> None:
    """For the models of an earlier import, unless their teams have uploaded metadata here."""
    hub.lock()
    _mark_benchmarks(hub, contents.benchmarks)
    uploaded = set(hub.files.filter(is_uploaded=True).values_list("path", flat=True))
    models = set(contents.models) - set(contents.benchmarks)
    entrants = Entrant.objects.filter(contest=hub.contests.first()).defer("record")
    model_ids = hub_names.model_ids(entrant.name for entrant in entrants)
    for entrant in entrants:
        has_uploaded = not uploaded.isdisjoint(paths_of(model_ids[entrant.name]))
        if entrant.name in models and not has_uploaded:
            follow_metadata(entrant, entrant.name not in contents.undesignated, None)


def _mark_benchmarks(hub: Hub, names: list[str]) -> None:
    named = Entrant.objects.filter(contest__hub=hub, name__in=names, is_benchmark=False)
    for entrant in named.select_related("contest").defer("record"):
        entrant.contest.log(None, f"Made {entrant.name!r} a benchmark.")
        entrant.contest.outdate_standings()
    named.update(is_benchmark=True)


def _change(entrant: Entrant, is_designated: bool, actor: Person | None) -> None:
    differing = entrant.in_group.exclude(is_designated=is_designated)
    if not differing.update(is_designated=is_designated):
        return
    text = f"Designated {entrant.name!r}, so the market uses it."
    if not is_designated:
        text = f"Marked {entrant.name!r} as not designated, so the market leaves it out."
    for contest in entrant.contest.group:
        contest.log(actor, text)
        contest.outdate_standings()
