"""A hub's folder as contests: one for each target and output type."""

import re
from dataclasses import asdict
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from django.db import transaction
from django.utils import timezone

from parimutuel.core.errors import InputError
from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.folder import Contents
from parimutuel.inputs.hub.forms import Form, list_forms
from parimutuel.inputs.hub.season import LastAsked, Season, is_answered
from parimutuel.server.contests import contest_setup, name_changes
from parimutuel.server.hubs import designation, hub_ceilings, place_names
from parimutuel.server.models import Contest, Hub, Person
from parimutuel.server.naming import LONGEST_NAME, check_text
from parimutuel.server.people import groups
from parimutuel.server.transfer.importing import hub_totals
from parimutuel.server.transfer.importing.hub_observations import (
    give_uploaded_truths,
    import_observations,
)
from parimutuel.server.transfer.importing.hub_rounds import Imported, RoundImporter
from parimutuel.targets.output_type import OUTPUT_TYPES

_LONGEST_SUBTITLE_IN_NAME = 48  # So that some of the hub's own name is left.


class _Subject(NamedTuple):
    """What a contest asks for."""

    target: str
    output_type: str

    @classmethod
    def of(cls, form: Form) -> "_Subject":
        target, output_type, *_ = form.latest
        return cls(target, output_type)

    @property
    def is_always_named(self) -> bool:
        return OUTPUT_TYPES[self.output_type].is_always_named


def slug(text: str) -> str:
    words = re.findall(r"[^\W_]+", text.lower())
    return "-".join(words)[:LONGEST_NAME] or "hub"


def find_forms(contents: Contents, *, schedule: bool) -> list[Form]:
    """Those that have been answered, or that a round to be scheduled asks for."""
    hub = contents.hub
    if hub.timezone not in contest_setup.zones():
        text = f"{hub.timezone!r} is not a time zone, such as UTC or Europe/London"
        raise InputError(text, source=str(hub.folder / config.ADMIN))
    coming = {round.id for round in coming_rounds(hub)}

    def will_be_scheduled(form: Form) -> bool:
        return schedule and any(round.id in coming for round in form.tasks)

    return [
        form for form in list_forms(hub) if is_answered(contents, form) or will_be_scheduled(form)
    ]


def coming_rounds(described: config.Hub) -> list[config.Round]:
    """Those whose last day has not ended."""
    today = np.datetime64(timezone.localdate(timezone=ZoneInfo(described.timezone)))
    return [round for round in described.rounds.values() if round.last_day >= today]


def open_hub(name: str, described: config.Hub) -> Hub:
    """The hub of that name, which is made if there is none."""
    title = described.name[: contest_setup.LONGEST_TITLE]
    title = check_text(title, "title", contest_setup.LONGEST_TITLE)
    hub, _ = Hub.objects.get_or_create(name=name, defaults={"title": title})
    return hub


def import_hub(
    contents: Contents,
    forms: list[Form],
    hub: Hub,
    maker: Person,
    *,
    public: bool,
    schedule: bool,
    totals: hub_totals.GivenTotals | None = None,
) -> list[Imported]:
    """A contest for each form. One that the hub has already is added to.

    `maker` and `public` are for the hub's first contest. Any later one follows the others.
    """
    source = hub.name
    designation.follow_import(hub, contents)
    earlier = list(hub.contests.all())
    earlier_by_form = {contest.hub_terms.form: contest for contest in earlier}
    made = {_Subject(own.hub_terms.target, own.hub_terms.output_type) for own in earlier}
    subjects = made | {_Subject.of(form) for form in forms}
    results = []
    for form in forms:
        contest = earlier_by_form.get(form.key)
        if contest:
            terms = contest.hub_terms
            season = Season(contents, form, source, terms, contest.id_columns, _last_asked(contest))
        else:
            season = Season(contents, form, source)
            subtitle = _subtitle(form, subjects, made)
            contest = _create_contest(hub, contents.hub, season, subtitle, maker, public)
            made.add(_Subject.of(form))
        import_observations(contest, season)
        season.remarks += hub_ceilings.follow_import(hub, contest)
        season.remarks += hub_totals.follow_import(hub, contest, form, totals)
        results.append(RoundImporter(contents, season, contest).run(form.tasks, schedule=schedule))
        give_uploaded_truths(contest)
    results[0].remarks += place_names.follow_import(hub)
    return results


def _last_asked(contest: Contest) -> LastAsked | None:
    round = contest.rounds.last()
    return LastAsked(round.name, round.read_questions()) if round else None


def _subtitle(form: Form, subjects: set[_Subject], made: set[_Subject]) -> str:
    """As few words as tell this form's contest from the hub's others."""
    subject = _Subject.of(form)
    if subject.is_always_named:
        has_several_targets = len({other.target for other in subjects}) > 1
        words = [subject.target] if has_several_targets else []
        words.append(subject.output_type)
    else:
        rivals = [other for other in subjects if not other.is_always_named]
        words = [subject.target] if len(rivals) > 1 else []
        if sum(other.target == subject.target for other in rivals) > 1:
            words.append(subject.output_type)
    if subject in made:  # The hub has changed its levels, categories or columns.
        first_round = next(iter(form.tasks))
        words.append(f"from {first_round.id}")
    return " ".join(words)


@transaction.atomic
def _create_contest(
    hub: Hub, described: config.Hub, season: Season, subtitle: str, maker: Person, public: bool
) -> Contest:
    hub.lock()
    sibling = hub.contests.order_by("pk").first()
    terms = season.terms
    target = season.target
    title = described.name
    ending = ""
    if subtitle:
        title += f": {subtitle}"
        ending = "-" + slug(subtitle[-_LONGEST_SUBTITLE_IN_NAME:])
    settings = contest_setup.Settings(
        title=title[: contest_setup.LONGEST_TITLE],
        description=str(terms.about.get("description", "")),
        zone=described.timezone,
        public=public,
    )
    contest = contest_setup.create(
        maker,
        name=hub.name[: LONGEST_NAME - len(ending)] + ending,
        kind=target.name,
        id=season.id_columns,
        parts={target.parts_are: target.parts} if target.parts_are else {},
        settings=settings,
        score=terms.rules.contest_metric,
    )
    contest.hub = hub
    contest.terms_in_hub = asdict(terms)
    if sibling:
        for field in contest_setup.SHARED:
            setattr(contest, field, getattr(sibling, field))
        groups.copy_people(sibling, contest)
        name_changes.inherit(sibling, contest)
    contest.save()
    hub_totals.inherit(contest, terms.target)
    return contest
