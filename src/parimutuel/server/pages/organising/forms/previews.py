"""Forms whose effect is shown before it is made."""

import hashlib
from contextlib import suppress
from typing import Any

from django import forms
from django.core import signing
from django.http import HttpRequest, QueryDict

from parimutuel.server.models import Blob
from parimutuel.server.pages.page import Action


class Previewed(Action):
    """A browser forgets a chosen file, so the server holds it until the form is taken.

    It is shown by `parts/previewed_form.html`.
    """

    held = forms.CharField(required=False, widget=forms.HiddenInput)
    previewed = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, request: HttpRequest, *, purpose: str, **options: Any) -> None:
        """What was held for one `purpose` cannot be used for another."""
        super().__init__(request, **options)
        self.data: QueryDict = self.data.copy()
        # Signed, or else a form could name any stored file.
        self._signer = signing.Signer(salt=purpose)
        self._held: dict[str, list[str]] = {}  # The hash and the file's name, by the field.
        with suppress(signing.BadSignature):
            held = self._signer.unsign_object(self.data.get("held", ""))
            for field, (sha256, name) in held.items():
                self._remember(field, sha256, name)

    def hold(self, field: str, data: bytes, file_name: str) -> None:
        self._remember(field, Blob.of(data).store().sha256, file_name)

    def held_sha256(self, field: str) -> str | None:
        return self._held[field][0] if field in self._held else None

    def _remember(self, field: str, sha256: str, file_name: str) -> None:
        self._held[field] = [sha256, file_name]
        self.data["held"] = self._signer.sign_object(self._held)
        self.fields[field].required = False
        self[field].help_text = f"{file_name} is kept. Choose a file only to replace it."

    def confirm_or_preview(self) -> bool:
        """True if just this was previewed. If not, the caller must show the preview."""
        choices = {
            name: self.held_sha256(name) or value
            for name, value in self.cleaned_data.items()
            if name not in {"held", "previewed"}
        }
        digest = hashlib.sha256(repr(choices).encode()).hexdigest()
        self.data["previewed"] = digest
        return self.cleaned_data["previewed"] == digest and "again" not in self.data
