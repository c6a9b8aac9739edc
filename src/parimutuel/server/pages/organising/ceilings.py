"""An organiser's page for the ceilings of a contest, or of a hub's targets."""

from django import forms
from django.http import HttpRequest, HttpResponse

from parimutuel.server.contests import ceilings
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.hubs import hub_ceilings
from parimutuel.server.models import Contest
from parimutuel.server.pages.page import Action, done, file_field, page, pressed, show
from parimutuel.server.people.access import Need, Scope, by_number


class NewCeilings(Action):
    do = "set"
    button = "Set the ceilings"

    target = forms.MultipleChoiceField(
        label="Targets",
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose the targets that these ceilings are for."},
    )
    file = file_field("Table", "A row for each series, with the id columns that name it.")
    column = forms.CharField(
        label="Column of ceilings",
        required=False,
        help_text="By default “ceiling”, “population”, or the only other column.",
    )

    def __init__(self, request: HttpRequest, scope: Scope) -> None:
        super().__init__(request)
        self._scope = scope
        if scope.hub:
            targets = hub_ceilings.by_target(scope.hub)
            self.fields["target"].choices = [(target, target) for target in targets]
        else:
            del self.fields["target"]

    def contests(self) -> list[Contest]:
        if self._scope.hub:
            return hub_ceilings.contests_of(self._scope.hub, self.cleaned_data["target"])
        return [self._scope.contest]


@page(Need.ORGANISER, has_forms=True)
def ceilings_page(request: HttpRequest, scope: Scope) -> HttpResponse:
    contests = scope.contests
    form = NewCeilings(request, scope)
    if form.is_valid():
        with form.showing_refusals():
            upload = Upload.of(form.cleaned_data["file"])
            column = form.cleaned_data["column"]
            notes = ceilings.set_from(form.contests(), scope.person, upload, column)
            return done(request, "The ceilings are set.", notes)
    if pressed(request, "remove"):
        own = Contest.objects.filter(pk__in=[contest.pk for contest in contests])
        contest = by_number(own, request.POST.get("contest"), "contest")
        ceilings.remove([contest], scope.person)
        return done(request, "The ceilings are removed.")
    tables = {contest: ceilings.read(contest) for contest in contests}
    return show(
        request,
        scope,
        "organising/ceilings",
        form=form,
        can_have=any(map(ceilings.can_have, contests)),
        in_force=[
            (contest, ceilings.describe(table)) for contest, table in tables.items() if table
        ],
    )
