"""Forms that edit a contest, which another organiser may have edited since the page was shown."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django import forms
from django.db import transaction
from django.http import HttpRequest, QueryDict

from parimutuel.server.models import Contest
from parimutuel.server.pages.page import Action
from parimutuel.server.people.access import Scope, missing
from parimutuel.server.refusal import Refusal

Values = Mapping[str, object]  # By the name of a field.


class Lines(forms.CharField):
    """A browser ends lines with CR LF, which must not look like an edit."""

    def to_python(self, value: str | None) -> str:
        return str(super().to_python(value)).replace("\r\n", "\n").replace("\r", "\n")


class Editing(Action):
    """Only the fields that the sender changed are saved."""

    seen = forms.JSONField(required=False, widget=forms.HiddenInput)  # What the page began with.

    def __init__(self, request: HttpRequest, contest: Contest) -> None:
        super().__init__(request)
        self.data: QueryDict = self.data.copy()
        shown = self._as_typed(self.stored(contest))
        self.initial = {**shown, "seen": shown}

    def stored(self, contest: Contest) -> Values:
        raise NotImplementedError

    def clean_seen(self) -> Values:
        seen = self.cleaned_data["seen"]
        return seen if isinstance(seen, dict) else {}

    @contextmanager
    def merged(self, scope: Scope) -> Iterator[Scope]:
        """Within this, `cleaned_data` has both organisers' edits, and the contest is locked.

        The scope has its own copy of the contest, so that a refused change leaves no trace.
        """
        with transaction.atomic():
            scope.contest.lock_group()
            contest = Contest.objects.filter(pk=scope.contest.pk).first()
            if not contest:
                raise missing("contest")
            self._merge(self.stored(contest))
            yield Scope(scope.caller, contest)

    def _merge(self, stored: Values) -> None:
        present = self._as_typed(stored)
        seen = present | self.cleaned_data["seen"]
        clashes = []
        for name, theirs in present.items():
            ours = self.cleaned_data[name]
            if ours == seen[name]:
                self.cleaned_data[name] = stored[name]
                self.data[name] = theirs  # In case the form is shown again.
            elif theirs not in (seen[name], ours):
                clashes.append(name)
        self.data["seen"] = json.dumps(present)
        for name in clashes:
            self.add_error(name, f"Since you opened this page, it was changed to:\n{present[name]}")
        if clashes:
            text = "Your changes are not saved yet, since someone has changed the same fields."
            raise Refusal(409, f"{text} Their version is shown below. Saving again replaces it.")

    def _as_typed(self, values: Values) -> dict[str, object]:
        return {name: self.fields[name].to_python(value) for name, value in values.items()}
