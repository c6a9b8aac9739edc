"""An organiser's file of observations, for every round of one contest or of a whole hub."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from django.db import transaction

from parimutuel.core.arrays import Floats, answered
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.terms import Values
from parimutuel.inputs.hub.truth import question_in
from parimutuel.inputs.hub.truth.units import describe_other_units
from parimutuel.inputs.id_names import Names
from parimutuel.server.contests import name_changes, rounds
from parimutuel.server.contests.truth import observations, observed_truths, truth_changes
from parimutuel.server.contests.truth.dated_questions import DatedQuestions
from parimutuel.server.contests.truth.observation_files import ObservationReader
from parimutuel.server.contests.truth.observed_truths import Observed, Reached
from parimutuel.server.contests.truth.truths import are_same
from parimutuel.server.contests.uploads import Upload, read_upload
from parimutuel.server.models import Blob, Contest, read_arrays
from parimutuel.server.people.access import Caller, Scope
from parimutuel.server.refusal import Refusal
from parimutuel.tables.table import Table

STATUSES = ("provisional", "final", "confirmed")
_MOST_COMPARED = 8  # Of the latest rounds, whose forecasts show the units.


class ContestChange(NamedTuple):
    name: str
    observations: int  # Those that are new, or new versions.
    rounds: list[str]  # Those whose truth changed.
    changed: str


class Recorded(NamedTuple):
    changed: str
    contests: list[ContestChange]
    notes: list[str]


def record_for_contest(scope: Scope, upload: Upload, status: str = "final") -> Recorded:
    if scope.contest.is_fixed:
        raise Refusal(409, "A fixed test set is not about time. Upload the truth to its round.")
    return _record(scope, upload, status)


def record_for_hub(scope: Scope, upload: Upload, status: str = "final") -> Recorded:
    """If the file is refused for one contest, none changes."""
    return _record(scope, upload, status)


def _record(scope: Scope, upload: Upload, status: str) -> Recorded:
    if status not in STATUSES:
        raise Refusal(422, f"The status must be one of {', '.join(STATUSES)}.", "status")
    contests = scope.contests
    all_asked = list(map(DatedQuestions.of_all_rounds, contests))

    def read(table: Table) -> tuple[dict[DatedQuestions, pd.DataFrame], Names]:
        return _read(all_asked, table), name_changes.find_in_truth(table, contests)

    (found, names), notes = read_upload(upload, (), read)
    notes = list(dict.fromkeys(notes))
    file = Blob.of(upload.data)
    changes = []
    with transaction.atomic():
        scope.place.lock()
        for asked, rows in found.items():
            rounds.require_same_terms(asked.contest)
            change, own_notes = _add(scope.caller, asked.current(), rows, file, status)
            changes.append(change)
            prefix = f"{change.name}: " if len(contests) > 1 else ""
            notes += [prefix + note for note in own_notes]
        if names:
            for contest in contests:
                name_changes.fill_gaps(contest, names)

    if passed_over := [asked.contest.name for asked in all_asked if asked not in found]:
        notes.append(f"The file has no truth for {listed(passed_over)}.")
    if status != "confirmed" and any(change.rounds for change in changes):
        notes.append("Once its round has closed, a truth that is far from every entrant is held.")
    if len(contests) == 1:
        return Recorded(changes[0].changed, changes, notes)
    return Recorded(" ".join(f"{own.name}: {own.changed}" for own in changes), changes, notes)


def _read(all_asked: list[DatedQuestions], table: Table) -> dict[DatedQuestions, pd.DataFrame]:
    """The observations, for each contest that the table is about."""
    _require_one_target([asked.contest for asked in all_asked if _takes_series(asked)], table)
    found = {}
    for asked in all_asked:
        rows = ObservationReader(asked, table).read()
        if rows is not None:
            found[asked] = rows
    if not found:
        raise table.fault(_describe_lack([asked.contest for asked in all_asked]))
    _require_one_target([asked.contest for asked in found], table)
    strangers = [_find_strange_series(asked, rows, table) for asked, rows in found.items()]
    if strangers[0] and all(strangers):
        raise strangers[0]
    return found


def _takes_series(asked: DatedQuestions) -> bool:
    terms = asked.contest.imported_terms
    return bool(terms and asked.date_column and question_in(terms).is_about_number)


def _describe_lack(contests: Sequence[Contest]) -> str:
    targets = {terms.target for contest in contests if (terms := contest.imported_terms)}
    if not targets:
        return "the file holds no truth: every row is empty"
    return (
        f"the file holds no truth for {listed(sorted(targets))}. A target with categories needs "
        "the hub's oracle output, and so does one that has no date"
    )


def _require_one_target(contests: list[Contest], table: Table) -> None:
    """Unless the table has the columns that tell them apart."""
    all_terms = [terms for contest in contests if (terms := contest.imported_terms)]
    for name in dict.fromkeys(name for terms in all_terms for name in terms.target_keys):
        cells = sorted({terms.target_keys.get(name, "") for terms in all_terms})
        if len(cells) > 1 and not table.match(name):
            text = f"the table has no column {name!r}, and could be about any of {listed(cells)}"
            advice = "add that column, or upload the file to one contest"
            raise table.fault(text, column=name, advice=advice)


def _find_strange_series(
    asked: DatedQuestions, rows: pd.DataFrame, table: Table
) -> InputError | None:
    """Its dates may all be before or after the rounds', but a file of other series is a mistake."""
    times = {asked.date_column, *asked.dated_columns}
    for name in observations.ids_of(asked.contest, rows):
        given, own = asked.spelled_alike(name, rows[name])
        if asked.rounds and name not in times and not given.isin(own.unique()).any():
            text = (
                f"no round asks for any {name} of the file, such as {given.iloc[0]!r}. "
                f"The questions have the likes of {own.iloc[0]!r}"
            )
            return table.fault(text, column=name)
    return None


def _add(
    caller: Caller, asked: DatedQuestions, rows: pd.DataFrame, file: Blob, status: str
) -> tuple[ContestChange, list[str]]:
    """The caller must hold the contest's lock."""
    contest = asked.contest
    rows = rows.assign(**{observations.IS_PROVISIONAL: status == "provisional"})
    in_file = Observed.of(asked, observations.latest_of(contest, rows))
    if status != "confirmed":
        _refuse_other_units(asked, in_file.y)

    before = Observed.of(asked, observations.read_series(contest))
    n_added = observations.add(contest, rows, file)
    after = Observed.of(asked, observations.read_series(contest))
    # Where the file is out of date, it has nothing to set.
    is_current = are_same(in_file.y, after.y)
    after.y[~is_current] = np.nan
    reached = observed_truths.update(
        caller, asked, before, after, file, confirm=status == "confirmed"
    )
    if n_added:
        contest.log(caller.person, f"Recorded {plural(n_added, 'observation')}.")

    notes = _describe_kept(reached, int((answered(in_file.y) & ~is_current).sum()))
    if not answered(in_file.y).any():
        notes.append("No round asks for any of the file's observations yet.")
    return ContestChange(contest.name, n_added, reached.rounds, _describe(reached, n_added)), notes


def _refuse_other_units(asked: DatedQuestions, y: Floats) -> None:
    """Only published rounds are compared, since a refusal must tell nothing of sealed ones."""
    contest = asked.contest
    if contest.target.is_bounded:
        return
    forecasts = np.full((len(y), len(contest.target.columns)), np.nan)
    compared = [
        (round, part)
        for round, part in asked.by_round()
        if round.published and answered(y[part]).any()
    ]
    for round, part in compared[-_MOST_COMPARED:]:
        forecasts[part] = read_arrays(round.combined_id)["median"]
    terms = contest.imported_terms
    allowed = terms.values if terms else Values()
    if evidence := describe_other_units(y, forecasts, allowed):
        text = (
            f"The file seems to be in other units than {contest.name!r}: {evidence}. "
            "If it is right, send it again with the status confirmed."
        )
        raise Refusal(422, text, "file")


def _describe(reached: Reached, n_added: int) -> str:
    recorded = (
        f"Recorded {plural(n_added, 'observation')}." if n_added else "No observation is new."
    )
    if not reached.rounds:
        return f"{recorded} No round's truth changed."
    changes = truth_changes.describe(reached.changes)
    return f"{recorded} In {plural(len(reached.rounds), 'round')}: {changes}."


def _describe_kept(reached: Reached, n_outdated: int) -> list[str]:
    reasons = {
        "an organiser has voided": reached.n_void,
        "an organiser has corrected since the file gave this value": reached.n_corrected,
        "a later version than the file's has set": n_outdated,
    }
    return [
        f"Did not change {plural(count, 'row')} that {reason}."
        for reason, count in reasons.items()
        if count
    ]
