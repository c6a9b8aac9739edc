"""Which of a closed round's questions had their truth out at the deadline."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from parimutuel.core.arrays import Mask
from parimutuel.inputs.hub.truth import AS_OF
from parimutuel.inputs.hub.truth.already_out import find_already_out
from parimutuel.inputs.rewritten_ids import dates_in_iso
from parimutuel.server.contests.truth import observations
from parimutuel.server.contests.truth.dated_questions import DatedQuestions
from parimutuel.server.models import Contest, Round


def already_out(contest: Contest, rounds: Sequence[Round]) -> dict[str, Mask]:
    """By the round's name. Only observations that were here when a round was published count."""
    is_about_time = any(contest.time_columns) or contest.observations.exists()
    if contest.is_fixed or not is_about_time:
        return {round.name: np.zeros(round.n_questions, bool) for round in rounds}
    recorded = list(contest.observations.values_list("recorded", flat=True))
    versions: dict[int, pd.DataFrame] = {}
    settings = [*contest.time_columns, contest.zone_name]
    masks = {}
    for round in rounds:
        if round.already_out.get("settings") != settings:
            n_recorded = sum(moment <= round.published for moment in recorded)
            if n_recorded not in versions:
                versions = {n_recorded: _first_versions(contest, round)}
            rows = np.flatnonzero(_find(contest, round, versions[n_recorded]))
            round.already_out = {"settings": settings, "rows": rows.tolist()}
            Round.objects.filter(pk=round.pk).update(already_out=round.already_out)
        masks[round.name] = np.isin(np.arange(round.n_questions), round.already_out["rows"])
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
