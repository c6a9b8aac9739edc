"""An organiser's page for the names of places, in a contest or in a whole hub."""

from django import forms
from django.http import HttpRequest, HttpResponse

from parimutuel.server.contests import id_names, name_changes
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.pages.page import Action, done, file_field, page, path_of, pressed, show
from parimutuel.server.people.access import Need, Scope


class NewNames(Action):
    do = "set"
    button = "Set the names"

    file = file_field("Table", "An id column, such as location, and a column of names.")
    column = forms.CharField(
        label="Column of names",
        required=False,
        help_text="By default the likes of “location_name”, or “name”, or the only other column.",
    )


@page(Need.ORGANISER, has_forms=True)
def names_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    form = NewNames(request)
    if form.is_valid():
        with form.showing_refusals():
            upload = Upload.of(form.cleaned_data["file"])
            column = form.cleaned_data["column"]
            _, notes = name_changes.set_from(scope.contests, scope.person, upload, column)
            return done(request, "The names are set.", notes)
    if pressed(request, "remove"):
        name_changes.remove(scope.contests, scope.person)
        return done(request, "The names are removed.")
    return show(
        request,
        scope,
        "organising/names",
        form=form,
        in_use=id_names.describe(id_names.of_all(scope.contests)),
        file_path=path_of(scope.place, "names_file"),
    )
