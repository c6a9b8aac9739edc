"""A hub's target data, kept as a contest's observed series."""

import numpy as np
import pandas as pd
from django.db import transaction

from parimutuel.inputs.hub.season import BLANK, Season
from parimutuel.inputs.hub.truth import AS_OF, DATE, VALUE, is_filled_in
from parimutuel.server.contests.truth import observations
from parimutuel.server.contests.truth.observed_truths import give_known_truths
from parimutuel.server.models import Contest
from parimutuel.server.people.access import Caller


@transaction.atomic
def import_observations(contest: Contest, season: Season) -> None:
    frame = season.observations()
    if frame is None:
        return
    names = dict.fromkeys([*contest.id_columns, season.terms.round_column])
    rows = pd.DataFrame(index=frame.index)
    for name in filter(None, names):
        if is_filled_in(frame, name):
            rows[name] = frame[name].astype(str).replace("", BLANK)
    if DATE in frame:
        days = pd.Categorical(frame[DATE])
        spelled = days.rename_categories(days.categories.strftime("%Y-%m-%d"))
        rows[contest.time_columns.date or DATE] = pd.Series(spelled, frame.index).astype(str)
    ids = list(rows)
    if not ids:
        return
    rows[AS_OF] = frame.get(AS_OF, np.datetime64("NaT", "us"))
    (truth,) = contest.target.truth_columns
    rows[truth] = frame[VALUE]
    # Rows that contradict each other are no truth of any round either.
    rows = rows.dropna(subset=ids).drop_duplicates().drop_duplicates([*ids, AS_OF], keep=False)
    contest.lock()
    observations.add(contest, rows.assign(**{observations.IS_PROVISIONAL: False}))


@transaction.atomic
def give_uploaded_truths(contest: Contest) -> None:
    """The rounds that an import adds get what organisers have uploaded, and the hub lacks."""
    contest.lock()
    if contest.observations.exclude(file=None).exists():
        give_known_truths(Caller(), contest, list(contest.rounds.all()))
