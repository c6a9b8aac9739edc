"""A team's page for its model's metadata and licence."""

from django import forms
from django.http import HttpRequest, HttpResponse

from parimutuel.server.hubs import model_metadata
from parimutuel.server.pages.page import Action, done, page, show
from parimutuel.server.people.access import Need, Scope


class NewMetadata(Action):
    do = "metadata"
    button = "Upload"

    file = forms.FileField(
        label="Metadata", help_text="The model's YAML file, as in a hub's model-metadata."
    )
    licence = forms.FileField(
        required=False, help_text="Its text, if the name that the metadata gives is not enough."
    )


@page(Need.ENTRANT, has_forms=True)
def metadata_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    form = NewMetadata(request)
    if form.is_valid():
        with form.showing_refusals():
            sent = form.cleaned_data
            notes = model_metadata.upload(scope, sent["file"], sent["licence"])
            return done(request, "The metadata is saved.", notes)
    stored = model_metadata.read_own(scope)
    text = stored.decode(errors="replace") if stored else ""
    return show(request, scope, "entering/metadata", entrant=scope.entrant, form=form, text=text)
