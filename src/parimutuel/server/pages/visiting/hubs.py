"""The pages for anyone who may see a hub."""

from dataclasses import dataclass
from functools import cached_property

from django.http import HttpRequest, HttpResponse

from parimutuel.server.hubs import shared_rounds
from parimutuel.server.models import Contest
from parimutuel.server.pages.comparison import Comparison
from parimutuel.server.pages.page import page, show
from parimutuel.server.pages.visiting.forecasts import SeriesView, find_forecasts
from parimutuel.server.pages.visiting.market import find_rivals
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.scoring import standings
from parimutuel.server.scoring.standings import Row, StandingsData


@dataclass(frozen=True)
class TargetLine:
    """How one of a hub's contests stands."""

    contest: Contest
    data: StandingsData

    @property
    def score(self) -> float | None:
        return self.data["market"]["score"]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Of the market with the mean, and with the median."""
        rivals = find_rivals(self.contest, self.data)
        return [rival.comparison for rival in rivals if not rival.entrant]

    @property
    def leader(self) -> Row | None:
        return next((row for row in self.data["entrants"] if row["rank"]), None)

    @cached_property
    def scored(self) -> dict[str, Row]:
        """By the model's name."""
        return {row["name"]: row for row in self.data["entrants"] if row["score"] is not None}


@page(Need.ANYONE)
def overview(request: HttpRequest, scope: Scope) -> HttpResponse:
    targets = [TargetLine(contest, standings.read(contest)) for contest in scope.contest.group]
    entrants = scope.contest.entrants.defer("record")
    models = [
        (entrant, [(target.contest, target.scored.get(entrant.name)) for target in targets])
        for entrant in sorted(entrants, key=lambda entrant: entrant.name.casefold())
    ]
    return show(
        request,
        scope,
        "visiting/hub",
        view=_leading_forecast(scope, targets, request.GET.getlist("with")),
        targets=targets,
        models=models,
        next_round=shared_rounds.next_to_close(shared_rounds.of_hub(scope.hub)),
        has_own=any(map(scope.caller.owns, entrants)),
    )


def _leading_forecast(
    scope: Scope, targets: list[TargetLine], shown: list[str]
) -> SeriesView | None:
    """Of the targets that can be drawn, the one on which most models have been scored."""
    drawable = [target for target in targets if target.contest.target.has_fan]
    for target in sorted(drawable, key=lambda target: -len(target.scored)):
        if forecasts := find_forecasts(target.contest):
            return SeriesView(Scope(scope.caller, target.contest), forecasts, [], shown)
    return None


@page(Need.ANYONE)
def rounds(request: HttpRequest, scope: Scope) -> HttpResponse:
    return show(request, scope, "visiting/hub_rounds", rounds=shared_rounds.for_listing(scope.hub))
