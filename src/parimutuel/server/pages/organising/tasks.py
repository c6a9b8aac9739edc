"""An organiser's pages for making a hub from its `tasks.json`, and for adding to it."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from parimutuel.core.checks import plural
from parimutuel.inputs.hub import config
from parimutuel.server.contests import contest_setup
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.models import read_bytes
from parimutuel.server.naming import LONGEST_NAME
from parimutuel.server.pages.organising.forms.previews import Previewed
from parimutuel.server.pages.organising.forms.settings import ACCESS
from parimutuel.server.pages.page import done, file_field, page, path_of, show
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.transfer.importing import hub_making
from parimutuel.server.transfer.importing.hub_making import Wanted

_PATHS = {"tasks": config.TASKS, "admin": config.ADMIN}  # By the field.


class NewTasks(Previewed):
    do = "tasks"
    button = "Preview the change"

    tasks = file_field("tasks.json", "From the hub's folder hub-config.")
    admin = file_field("admin.json", "It names the hub, its time zone and who runs it.")

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request, purpose="hub-config")
        self.fields["admin"].required = False

    def wanted(self, scope: Scope) -> Wanted:
        return Wanted(scope.hub.name, self._read_files())

    def _read_files(self) -> dict[str, bytes]:
        files = {}
        for field, path in _PATHS.items():
            if self.cleaned_data[field]:
                upload = Upload.of(self.cleaned_data[field])
                self.hold(field, upload.data, upload.name)
            if sha256 := self.held_sha256(field):
                files[path] = read_bytes(sha256)
        return files


class NewHub(NewTasks):
    do = "hub"
    button = "Preview the hub"

    name = forms.CharField(max_length=LONGEST_NAME, help_text="Part of its address, such as flu.")
    zone = forms.ChoiceField(
        label="Time zone",
        choices=lambda: (
            {"": "As in admin.json, or else UTC"} | {zone: zone for zone in contest_setup.zones()}
        ),
        required=False,
        help_text="Each round closes there at the end of its last day.",
    )
    access = forms.ChoiceField(
        label="Who may take part",
        choices={name: ACCESS[name] for name in ("private", "public")},
        initial="private",
        widget=forms.RadioSelect,
    )
    field_order = ("name",)

    def wanted(self, scope: Scope) -> Wanted:
        given = self.cleaned_data
        return Wanted(given["name"], self._read_files(), given["zone"], given["access"] == "public")


@page(Need.HOST, has_forms=True)
def new_hub(request: HttpRequest, scope: Scope) -> HttpResponse:
    return _preview_and_make(request, scope, NewHub(request))


@page(Need.ORGANISER, has_forms=True)
def tasks_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    return _preview_and_make(request, scope, NewTasks(request))


def _preview_and_make(request: HttpRequest, scope: Scope, form: NewTasks) -> HttpResponse:
    if form.is_valid():
        with form.showing_refusals():
            wanted = form.wanted(scope)
            is_preview = not form.confirm_or_preview()
            made = hub_making.make(scope.person, wanted, scope.hub, is_preview=is_preview)
            if is_preview:
                with timezone.override(made.results[0].contest.zone):
                    return show(request, scope, "organising/tasks", form=form, made=made)
            text = f"{made.hub.title} has {plural(len(made.new_rounds), 'new round')}."
            return done(request, text, then=path_of(made.hub, "manage"))
    return show(request, scope, "organising/tasks", form=form)
