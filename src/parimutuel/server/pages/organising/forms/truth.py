"""The forms by which an organiser sets a round's truth."""

from typing import NamedTuple

import numpy as np
from django import forms
from django.http import HttpRequest, HttpResponse

from parimutuel.server.contests.rounds import SHOWN_ROWS
from parimutuel.server.contests.truth import truth_changes, truth_uploads, truths
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.models import Round, Truth, read_arrays
from parimutuel.server.pages.page import Action, done, file_field, pressed
from parimutuel.server.people.access import Scope, by_number


class NewTruth(Action):
    do = "truth"
    button = "Upload truth"

    file = file_field("Truth", "The ids, and a column named truth (for labels, a column for each).")
    status = forms.ChoiceField(
        label="These rows are",
        choices={
            "final": "Final",
            "provisional": "Provisional: scored, but likely to be revised",
            "void": "Void: not scored (the ids are enough)",
        },
        initial="final",
        widget=forms.RadioSelect,
    )
    split = forms.BooleanField(
        label=f"Make {truth_uploads.PUBLIC_SHARE:.0%} of these rows public, at random",
        help_text="For a file with no usage column. Entrants are scored on them as they upload.",
        required=False,
    )


class HeldRow(NamedTuple):
    question: str
    truth: str
    median: str  # Of the entrants, once the round is published.


def act(request: HttpRequest, scope: Scope, form: NewTruth) -> HttpResponse | None:
    """None unless one of the truth's forms was sent, and taken."""
    if form.is_valid():
        with form.showing_refusals():
            given = form.cleaned_data
            share = truth_uploads.PUBLIC_SHARE if given["split"] else 0.0
            upload = Upload.of(given["file"])
            changed, notes = truth_uploads.record(scope, upload, given["status"], share)
            return done(request, changed.text, notes)
    if pressed(request, "void"):
        truth_changes.void_all(scope)
        return done(request, "Every question is void. Restoring an earlier version undoes that.")
    actions = {"confirm": truth_changes.confirm_held, "restore": truth_changes.restore}
    for button, action in actions.items():
        if pressed(request, button):
            version = by_number(scope.round.truths, request.POST.get("version"), "version")
            return done(request, action(scope, version).text)
    return None


def card(scope: Scope, form: NewTruth) -> dict[str, object]:
    """What `parts/truth.html` shows."""
    round = scope.round
    if not scope.contest.is_fixed or round.is_frozen:
        del form.fields["split"]
    versions = list(round.truths.defer("first_values").reverse())
    held = _first_held(round, versions[0]) if versions else []
    return {"truth_form": form, "versions": versions, "held": held}


def _first_held(round: Round, latest: Truth) -> list[HeldRow]:
    if not latest.counts.get("held"):
        return []
    known = truths.read_known(latest)
    rows = np.flatnonzero(known.is_held)[:SHOWN_ROWS]
    questions = round.read_questions().take(rows).to_pylist()
    target = round.contest.target
    medians = [""] * len(rows)
    if round.published:
        values = read_arrays(round.combined_id)["median"][rows].reshape(-1, *target.shape)
        medians = [target.show(median).headline for median in values]
    return [
        HeldRow(", ".join(ids.values()), target.show_truth(value), median)
        for ids, value, median in zip(questions, known.held[rows], medians, strict=True)
    ]
