"""Reading the standings that the worker last made. Nothing is computed here."""

from typing import Any

from django.utils import timezone

from parimutuel.server.models import Contest, Entrant, Standings

NO_SCORES = dict.fromkeys(["rank", "skill", "skill_error", "score", "coverage", "credit"])


def is_current(contest: Contest) -> bool:
    # In this order: publishing a round outdates the standings in the same transaction.
    if contest.rounds.filter(published=None, closes__lte=timezone.now()).exists():
        return False
    revision, scored = Contest.objects.values_list("revision", "scored_revision").get(pk=contest.pk)
    return bool(revision == scored)


def read(contest: Contest) -> dict[str, Any]:
    """With the entrants in order of rank, and then those who have no score yet."""
    current = is_current(contest)
    data = Standings.objects.filter(pk=contest.pk).values_list("data", flat=True).first() or {}
    rows = {row["id"]: row for row in data.get("entrants", [])}
    unscored = NO_SCORES | ({"coverage": 0.0, "credit": 0.0} if "market" in data else {})
    disqualified = []
    listed = contest.entrants.values_list("pk", "name", "is_benchmark", "is_disqualified")
    for number, name, is_benchmark, is_out in listed:
        if is_out and number not in rows:
            disqualified.append(name)
        else:
            own = {"id": number, "name": name, "benchmark": is_benchmark}
            rows[number] = unscored | rows.get(number, {}) | own
    baselines = {name: data.get(name, {"score": None}) for name in ("market", "mean", "median")}
    return (
        data
        | baselines
        | {"current": current, "entrants": list(rows.values()), "disqualified": disqualified}
    )


def row_of(data: dict[str, Any], entrant: Entrant) -> Any:
    return next((row for row in data["entrants"] if row["id"] == entrant.pk), None)
