"""The totals of an imported hub's contests.

They are set before a contest's rounds are added, since a running server may publish those at once.
"""

from pathlib import Path
from typing import NamedTuple

from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.folder import Contents
from parimutuel.inputs.hub.forms import Form
from parimutuel.inputs.hub.season import Season
from parimutuel.server.contests import total_changes, totals
from parimutuel.server.contests.contest_setup import usual_score
from parimutuel.server.hubs import archived_totals
from parimutuel.server.models import Contest, Hub
from parimutuel.tables.source import as_source
from parimutuel.workflows.contest.closed_rounds import Terms
from parimutuel.workflows.contest.totals.fitting import Fitted, Pairs, fit_totals
from parimutuel.workflows.contest.totals.series import Questions, check_terms


class GivenTotals(NamedTuple):
    """The table that the command was given. Each form is known by its key."""

    source: str
    suited: dict[str, Fitted]
    reasons: dict[str, str]  # Why it does not suit the others.


def read_given(path: Path, contents: Contents, forms: list[Form], hub_name: str) -> GivenTotals:
    """A table that suits no form is refused before anything is imported, and so published."""
    pairs = totals.read_file(as_source(path, "totals"))
    # A weekly import repeats the table, and reads too few rounds to judge it again.
    in_force = Contest.objects.filter(hub__name=hub_name, totals=totals.as_blob(pairs).pk)
    settled = {contest.hub_terms.form for contest in in_force}
    given = GivenTotals(path.name, {}, {})
    for form in forms:
        if form.key in settled:
            given.suited[form.key] = Fitted(pairs, [])
            continue
        try:
            given.suited[form.key] = _fit(pairs, contents, form)
        except InputError as error:
            given.reasons[form.key] = total_changes.reason_of(error)
    if not given.suited:
        reasons = "; and for another target, ".join(dict.fromkeys(given.reasons.values()))
        raise InputError(reasons, source=str(path))
    return given


def _fit(pairs: Pairs, contents: Contents, form: Form) -> Fitted:
    season = Season(contents, form, source="")
    target = season.target
    metric = target.find_metric(season.terms.rules.contest_metric or usual_score(target))
    terms = Terms(target, metric, season.terms.values, is_fixed=False, is_from_hub=True)
    check_terms(terms)  # Spares matching the truth.
    rounds = sorted(form.tasks, key=lambda round: round.last_day)
    questions = {round: season.answered_in(round) for round in rounds}
    if not any(questions.values()):
        questions = {round: season.asked_in(round) for round in rounds}
    questions = {round: ids for round, ids in questions.items() if len(ids)}
    versions = season.truths(questions)
    asked = [Questions(ids, versions[round][-1].y) for round, ids in questions.items()]
    return fit_totals(pairs, asked, terms)


def inherit(added: Contest, target: str) -> None:
    """A contest that joins a hub, as when the levels change, has the totals of its target."""
    for other in added.group.exclude(totals=None).reverse():
        if other.hub_terms.target == target and total_changes.can_have(added):
            total_changes.store(added, None, totals.stored_in(other.totals_id), other.name)
            return


def follow_import(hub: Hub, contest: Contest, form: Form, given: GivenTotals | None) -> list[str]:
    """Take those of an archive, and then any that were given. Returns remarks."""
    remarks = archived_totals.follow_import(hub, contest)
    if given is None:
        return remarks
    if form.key in given.reasons:
        return [*remarks, f"took no totals from {given.source}: {given.reasons[form.key]}."]
    pairs, notes = given.suited[form.key]
    if totals.as_blob(pairs).pk != contest.totals_id:
        total_changes.store(contest, None, pairs, given.source)
    return remarks + notes
