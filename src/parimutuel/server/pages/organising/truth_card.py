"""The truth's part of the page for managing a round."""

from typing import NamedTuple

import numpy as np
from django.http import HttpRequest, HttpResponse

from parimutuel.server.contests.truth import truth_changes, truth_uploads, truths
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.models import Round, Truth, read_arrays
from parimutuel.server.pages.organising.forms.truth import NewTruth
from parimutuel.server.pages.page import done, pressed
from parimutuel.server.people.access import Scope, by_number

_MOST_HELD_ROWS = 100


class HeldRow(NamedTuple):
    question: str
    truth: str
    median: str  # Of the entrants, once the round is published.


class TruthCard:
    """The forms of `parts/truth.html`, which upload, void, confirm and restore a round's truth."""

    def __init__(self, request: HttpRequest, scope: Scope) -> None:
        self._request = request
        self._scope = scope
        self._form = NewTruth(request)

    def act(self) -> HttpResponse | None:
        """None unless one of them was sent and taken."""
        if self._form.is_valid():
            with self._form.showing_refusals():
                return self._record()
        if pressed(self._request, "void"):
            truth_changes.void_all(self._scope)
            text = "Every question is void. Restoring an earlier version undoes that."
            return done(self._request, text)
        if pressed(self._request, "confirm"):
            return done(
                self._request, truth_changes.confirm_held(self._scope, self._version()).text
            )
        if pressed(self._request, "restore"):
            return done(self._request, truth_changes.restore(self._scope, self._version()).text)
        return None

    def context(self) -> dict[str, object]:
        round = self._scope.round
        if not self._scope.contest.is_fixed or round.is_frozen:
            del self._form.fields["split"]
        versions = list(round.truths.reverse())
        held = _first_held(round, versions[0]) if versions else []
        return {"truth_form": self._form, "versions": versions, "held": held}

    def _record(self) -> HttpResponse:
        given = self._form.cleaned_data
        share = truth_uploads.PUBLIC_SHARE if given["split"] else 0.0
        upload = Upload.of(given["file"])
        changed, notes = truth_uploads.record(self._scope, upload, given["status"], share)
        return done(self._request, changed.text, notes)

    def _version(self) -> Truth:
        return by_number(self._scope.round.truths, self._request.POST.get("version"), "version")


def _first_held(round: Round, latest: Truth) -> list[HeldRow]:
    if not latest.counts.get("held"):
        return []
    known = truths.read_known(latest)
    rows = np.flatnonzero(known.is_held)[:_MOST_HELD_ROWS]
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
