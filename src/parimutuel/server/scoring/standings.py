"""Reading the standings that the worker last made. Nothing is computed here."""

from typing import NotRequired, TypedDict, cast

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from parimutuel.server.models import Contest, Entrant, Standings, Submission


class Row(TypedDict):
    """One entrant's line. What has not been scored is None."""

    id: int
    name: str
    benchmark: bool
    designated: bool
    rank: int | None
    skill: float | None
    skill_error: float | None
    score: float | None
    coverage: float | None
    credit: float | None
    # Its score and the market's, on the questions that both answered.
    shared_score: NotRequired[float | None]
    market_score: NotRequired[float | None]
    share_shared: NotRequired[float]  # Their share of all that are scored.
    # Its score and the median's, on those that its skill is taken from.
    compared_score: float | None
    median_score: float | None


class Curves(TypedDict, total=False):
    """What the charts show of an entrant or a baseline."""

    # After each round, its score and the market's, on all that both had answered so far.
    beside_market: list[list[float | None]]
    calibration: list[list[float]]  # Points, as x and y.
    market_calibration: list[list[float]]  # On the same questions.


class Baseline(Curves):
    """The market, the mean or the median."""

    score: float | None
    shared_score: NotRequired[float | None]
    market_score: NotRequired[float | None]


class Wealth(TypedDict):
    """Credit, as it stood after the first `n_rounds`."""

    n_rounds: int
    shares: dict[str, float]  # By the entrant's id, as text.
    house: float


class StandingsData(TypedDict):
    current: bool
    entrants: list[Row]
    disqualified: list[str]
    inputs: NotRequired[str]  # A hash of all that they were made from.
    held: int  # Truths that wait for an organiser, and would be scored.
    held_in: list[str]  # Their rounds.
    already_out: int  # Questions that are not scored, since their truth was out at the deadline.
    market: Baseline
    mean: Baseline
    median: Baseline
    # The rest are there once a closed round has been scored.
    rounds: NotRequired[list[str]]
    truths: NotRequired[list[int]]  # The key of the version that each was scored by.
    is_sampled: NotRequired[bool]  # Whether calibration is from only some of the questions.
    n_questions: NotRequired[int]
    n_of_market: NotRequired[int]  # Those that the market's score is on.
    n_provisional: NotRequired[int]
    house: NotRequired[float]
    is_credit_earned: NotRequired[bool]  # In advance, as on series; or else in hindsight.
    wealth: NotRequired[list[Wealth]]
    copies: NotRequired[list[list[int]]]  # Pairs of entrants' ids.


NO_SCORES = dict.fromkeys(
    [
        "rank",
        "skill",
        "skill_error",
        "score",
        "compared_score",
        "median_score",
        "coverage",
        "credit",
    ]
)


def is_current(contest: Contest) -> bool:
    # In this order: publishing a round outdates the standings in the same transaction.
    if contest.rounds.filter(published=None, closes__lte=timezone.now()).exists():
        return False
    revision, scored = Contest.objects.values_list("revision", "scored_revision").get(pk=contest.pk)
    return revision == scored


def read(contest: Contest) -> StandingsData:
    """With the entrants in order of rank, and then those who have no score yet."""
    current = is_current(contest)
    data = Standings.objects.filter(pk=contest.pk).values_list("data", flat=True).first() or {}
    unscored = dict(NO_SCORES)
    if "market" in data:  # A round has been scored, so to have answered nothing is a result.
        unscored |= {"coverage": 0.0, "credit": 0.0}
        data.setdefault("n_of_market", data["n_questions"])  # An earlier release did not count.

    rows = {row["id"]: row for row in data.get("entrants", [])}
    disqualified = []
    entrants = _listed_entrants(contest).values_list(
        "pk", "name", "is_benchmark", "is_designated", "is_disqualified"
    )
    for key, name, is_benchmark, is_designated, is_disqualified in entrants:
        if is_disqualified and key not in rows:
            disqualified.append(name)
        else:
            identity = {
                "id": key,
                "name": name,
                "benchmark": is_benchmark,
                "designated": is_designated,
            }
            rows[key] = unscored | rows.get(key, {}) | identity

    for baseline in ("market", "mean", "median"):
        data.setdefault(baseline, {"score": None})
    data.setdefault("held", 0)
    data.setdefault("already_out", 0)
    data.setdefault("held_in", [])
    data["current"] = current
    data["entrants"] = list(rows.values())
    data["disqualified"] = disqualified
    return cast(StandingsData, data)


def _listed_entrants(contest: Contest) -> QuerySet[Entrant]:
    """All, but for a hub's models that have so far answered only its other contests."""
    if not contest.hub_id:
        return contest.entrants.all()
    counted = Submission.objects.filter(is_counted=True)
    has_answered_here = Exists(counted.filter(entrant=OuterRef("pk")))
    has_answered = Exists(counted.filter(entrant__identity=OuterRef("identity")))
    return contest.entrants.filter(has_answered_here | ~has_answered)


def row_of(data: StandingsData, entrant: Entrant) -> Row | None:
    return next((row for row in data["entrants"] if row["id"] == entrant.pk), None)
