"""The pages for anyone who may see a hub."""

from dataclasses import dataclass
from functools import cached_property

from django.http import HttpRequest, HttpResponse

from parimutuel.server.hubs import shared_rounds
from parimutuel.server.models import Contest
from parimutuel.server.pages.page import page, show
from parimutuel.server.pages.visiting.contests import Rival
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

    @property
    def rivals(self) -> list[Rival]:
        if self.score is None:
            return []
        return [
            Rival("the mean", self.data["mean"]["score"], self.score),
            Rival("the median", self.data["median"]["score"], self.score),
        ]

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
        targets=targets,
        models=models,
        next_round=shared_rounds.next_to_close(shared_rounds.of_hub(scope.hub)),
        has_own=any(map(scope.caller.owns, entrants)),
    )


@page(Need.ANYONE)
def rounds(request: HttpRequest, scope: Scope) -> HttpResponse:
    return show(request, scope, "visiting/hub_rounds", rounds=shared_rounds.for_listing(scope.hub))
