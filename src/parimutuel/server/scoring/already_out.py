"""Which of a closed round's questions had their truth out at the deadline."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from parimutuel.core.arrays import Mask
from parimutuel.inputs.hub.already_out import find_already_out
from parimutuel.inputs.hub.truth import AS_OF
from parimutuel.inputs.rewritten_ids import dates_in_iso
from parimutuel.server.contests import observations
from parimutuel.server.contests.dated_questions import DatedQuestions
from parimutuel.server.models import Contest, Round

# For each round, what its mask was found from, and the mask. It only spares work.
_found: dict[int, tuple[tuple[object, ...], Mask]] = {}


def already_out(contest: Contest, rounds: Sequence[Round]) -> dict[str, Mask]:
    """By the round's name. Only observations that were here when a round was published count."""
    is_about_time = any(contest.time_columns) or contest.observations.exists()
    if contest.is_fixed or not is_about_time:
        return {round.name: np.zeros(round.n_questions, bool) for round in rounds}
    recorded = list(contest.observations.values_list("recorded", flat=True))
    versions: dict[int, pd.DataFrame] = {}
    masks = {}
    for round in rounds:
        key = (round.published, round.questions_id, contest.time_columns, contest.zone_name)
        if _found.get(round.pk, (None,))[0] != key:
            n_recorded = sum(moment <= round.published for moment in recorded)
            if n_recorded not in versions:
                versions = {n_recorded: _first_versions(contest, round)}
            _found[round.pk] = key, _find(contest, round, versions[n_recorded])
        masks[round.name] = _found[round.pk][1]
    return masks


def _first_versions(contest: Contest, round: Round) -> pd.DataFrame:
    rows = observations.read_history(contest, round.published).dropna(subset=AS_OF)
    return rows.sort_values(AS_OF).drop_duplicates(observations.ids_of(contest, rows))


def _find(contest: Contest, round: Round, versions: pd.DataFrame) -> Mask:
    asked = DatedQuestions(contest, [round])
    blank = pd.Series("", asked.frame.index)
    horizons = asked.frame.get(contest.time_columns.horizon, blank)
    cells = asked.frame.get(asked.date_column, blank)
    in_iso = cells.map(dates_in_iso(list(cells.unique())))
    dates = pd.to_datetime(in_iso, format="ISO8601")
    first_versions = versions[AS_OF].reset_index(drop=True).reindex(asked.locate(versions))
    deadline = round.closes.astimezone(contest.zone).replace(tzinfo=None)
    deadlines = pd.Series(deadline, blank.index)
    return find_already_out(horizons, dates, first_versions.reset_index(drop=True), deadlines)
