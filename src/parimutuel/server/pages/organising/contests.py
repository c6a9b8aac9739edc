"""An organiser's pages for running a contest: its rounds and their truth."""

from typing import NamedTuple

import pyarrow as pa
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from parimutuel.server.contests import new_questions, opening, rounds
from parimutuel.server.pages.organising.forms.rounds import NewQuestions, NewRound
from parimutuel.server.pages.organising.forms.truth import NewObservations
from parimutuel.server.pages.organising.round_cards import TimesCard, named, who_submitted
from parimutuel.server.pages.organising.truth_card import TruthCard
from parimutuel.server.pages.page import done, page, show
from parimutuel.server.pages.visiting.rounds import with_truths
from parimutuel.server.people.access import Need, Scope

_PREVIEWED_ROWS = 3  # Of each round.


class _Sample(NamedTuple):
    """The first few of some questions, for a preview."""

    rows: list[str]
    n_more: int

    @classmethod
    def of(cls, questions: pa.Table) -> "_Sample":
        rows = [", ".join(row.values()) for row in questions[:_PREVIEWED_ROWS].to_pylist()]
        return cls(rows, len(questions) - len(rows))


@page(Need.ORGANISER, has_forms=True)
def overview(request: HttpRequest, scope: Scope) -> HttpResponse:
    contest = scope.contest
    form = NewRound(request, contest)
    if form.is_valid():
        with form.showing_refusals():
            return _open_rounds(request, scope, form)
    observations = NewObservations(request)
    if response := observations.act(request, scope):
        return response
    listed = with_truths(scope)
    n_entrants = Count("submissions__entrant", distinct=True)
    entrants_by_round = dict(contest.rounds.values_list("pk").annotate(n_entrants))
    for round in listed:
        round.n_entrants = entrants_by_round.get(round.pk, 0)
    return show(
        request,
        scope,
        "organising/contest",
        form=form,
        observations=observations,
        rounds=listed,
        has_entrants=contest.entrants.exists(),
    )


def _open_rounds(request: HttpRequest, scope: Scope, form: NewRound) -> HttpResponse:
    """A season is previewed first."""
    contest = scope.contest
    name = form.cleaned_data["name"]
    closes = form.cleaned_data["closes"]
    questions = form.read_questions()
    plans = rounds.plan_rounds(contest, name, closes, questions, form.repeats)
    if len(plans) > 1 and not form.confirm_or_preview():
        second = plans[1].questions
        return show(
            request,
            scope,
            "organising/preview_season",
            form=form,
            plans=[(plan, _Sample.of(plan.questions)) for plan in plans],
            n_questions=len(questions),
            moving=[name for name in contest.id_columns if questions[name] != second[name]],
        )
    round, notes = opening.open_rounds(scope, plans)
    then = reverse("manage_round", args=[contest.name, round.name])
    return done(request, f"{round.name} is {round.state}.", form.notes + notes, then=then)


@page(Need.ORGANISER, has_forms=True)
def round_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    times = TimesCard(request, scope)
    truth = TruthCard(request, scope)
    questions = NewQuestions(request, scope.contest, times.later)
    if questions.is_valid():
        with questions.showing_refusals():
            return _replace_questions(request, scope, questions)
    if response := times.act() or truth.act():
        return response
    return show(
        request,
        scope,
        "organising/round",
        questions=questions,
        **times.context(),
        **who_submitted(scope, [scope.round]),
        **truth.context(),
    )


def _replace_questions(request: HttpRequest, scope: Scope, form: NewQuestions) -> HttpResponse:
    questions = form.read_questions()
    rest = form.is_for_rest
    order = form.cleaned_data["date_order"]
    if not form.confirm_or_preview():
        changes = [
            (change, _Sample.of(change.added), _Sample.of(change.removed))
            for change in new_questions.plan(scope.round, questions, rest=rest, date_order=order)
        ]
        return show(request, scope, "organising/preview_questions", form=form, changes=changes)
    changed, notes = new_questions.replace(scope, questions, rest=rest, date_order=order)
    if not changed:
        return done(request, "Nothing was replaced: those are the present questions.")
    return done(request, f"Replaced the questions of {named(changed)}.", notes)
