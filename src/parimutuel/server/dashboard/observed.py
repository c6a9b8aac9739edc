"""A contest's observed series, as visitors may see them: now, and at any earlier moment."""

from datetime import datetime
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from django.db.models import Max

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.server.contests.truth import observations, truths
from parimutuel.server.contests.truth.dated_questions import DatedQuestions
from parimutuel.server.dashboard.asked import Asked, days_of
from parimutuel.server.dashboard.prepared import Recipe
from parimutuel.server.memory import remembered
from parimutuel.server.models import Contest, Truth
from parimutuel.server.scoring.stored_rounds import with_latest_truths


class _Versions(NamedTuple):
    """Sorted by series and day, and then so that each version overrules those before it."""

    series: Integers
    days: Floats
    values: Floats  # NaN for a truth that is held or void.
    known_at: Floats  # In seconds since 1970.
    is_provisional: Mask
    is_out: Mask  # A closed round has this observation as a truth, so it is public.


_TYPES = dict(zip(_Versions._fields, [np.intp, float, float, float, bool, bool], strict=True))
_NO_ROWS = pd.DataFrame(columns=list(_TYPES)).astype(_TYPES)


class Points(NamedTuple):
    days: Floats
    values: Floats
    is_provisional: Mask

    def between(self, first: float, last: float) -> "Points":
        is_kept = (first <= self.days) & (self.days <= last)
        return Points._make(array[is_kept] for array in self)


class Observed:
    """An observation that an open or scheduled round asks for is sealed, as its truth is."""

    def __init__(self, contest: Contest, asked: Asked) -> None:
        self._versions = recipe(contest, asked).read()
        waiting = tuple(contest.rounds.filter(published=None).values_list("pk", "questions"))
        key = "sealed days", contest.created, asked.date_column, len(asked.rounds), waiting
        self._sealed_days = remembered(key, partial(_find_sealed_days, contest, asked))

    def of(self, series: int, moment: datetime | None = None) -> Points:
        """As it was known at that moment, or else as it is now."""
        start, stop = np.searchsorted(self._versions.series, [series, series + 1])
        own = _Versions._make(array[start:stop] for array in self._versions)
        # A question whose date cannot be read may be about any.
        is_sealed = np.isin(own.days, self._sealed_days) | np.isnan(self._sealed_days).any()
        is_known = own.is_out | ~is_sealed
        if moment:
            is_known &= own.known_at <= moment.timestamp()
        rows = np.flatnonzero(is_known)
        latest = rows[np.diff(own.days[rows], append=np.inf) > 0]
        latest = latest[~np.isnan(own.values[latest])]
        return Points(own.days[latest], own.values[latest], own.is_provisional[latest])


def recipe(contest: Contest, asked: Asked) -> Recipe[_Versions]:
    last_truth = Truth.objects.filter(round__contest=contest).aggregate(Max("pk"))
    last_observations = contest.observations.aggregate(Max("pk"))
    columns = asked.date_column, asked.series_columns
    # A round that nobody answered can be made again, with its name and other questions.
    span = asked.series_ids, np.nanmax(asked.days)
    inputs = asked.rounds, columns, span, last_truth, last_observations
    return Recipe(contest, "observed", inputs, _Versions, partial(_make, contest, asked))


def _find_sealed_days(contest: Contest, asked: Asked) -> Floats:
    waiting = list(contest.rounds.exclude(name__in=asked.rounds))
    if not waiting:
        return np.empty(0)
    cells = DatedQuestions(contest, waiting).frame.get(asked.date_column, pd.Series([""]))
    return np.unique(days_of(cells, asked.date_spellings))


def _make(contest: Contest, asked: Asked) -> _Versions:
    """The truths that are scored come last, so that they overrule the agency's own series."""
    uploaded = _from_observations(contest, asked)
    closed = contest.rounds.filter(name__in=asked.rounds)
    versions = Truth.objects.filter(round__in=closed).select_related("round")
    versions = versions.order_by("recorded", "pk")
    earlier = versions
    if len(uploaded):
        # Observations hold their own versions, but not those that came by round before them.
        first = contest.observations.earliest("pk").recorded
        earlier = versions.exclude(file=None).filter(recorded__lt=first)
    latest = versions.filter(pk__in=[truth.pk for _, truth in with_latest_truths(closed)])
    present = pd.concat([_NO_ROWS, *(_from_truth(truth, asked) for truth in latest)])
    # A truth that is held or void in one round may stand in another.
    present = present.sort_values("values", key=pd.notna, kind="stable")
    rows = pd.concat([*(_from_truth(truth, asked) for truth in earlier), uploaded, present])

    # The future is left out, since a later round may yet ask for it.
    rows = rows[rows.days <= np.nanmax(asked.days)]
    rows["is_out"] = rows.groupby(["series", "days"]).is_out.transform("any")
    rows = rows.sort_values(["series", "days"], kind="stable")
    return _Versions._make(rows[name].to_numpy() for name in _Versions._fields)


def _from_truth(truth: Truth, asked: Asked) -> pd.DataFrame:
    known = truths.read_known(truth)
    is_given = known.status != truths.UNKNOWN
    rows = asked.rows_of(truth.round.name)
    return pd.DataFrame(
        {
            "series": asked.series[rows][is_given],
            "days": asked.days[rows][is_given],
            "values": known.y[is_given],
            "known_at": truth.recorded.timestamp(),
            "is_provisional": known.status[is_given] == truths.PROVISIONAL,
            "is_out": True,
        }
    )


def _from_observations(contest: Contest, asked: Asked) -> pd.DataFrame:
    rows = observations.without_outdated(contest, observations.read_history(contest))
    # With only one series, a file need not name it.
    columns = asked.series_columns if len(asked.series_ids) > 1 else []
    if rows.empty or not {asked.date_column, *columns} <= set(rows):
        return _NO_ROWS
    dated = DatedQuestions(contest, contest.rounds.filter(name__in=asked.rounds))
    series = np.zeros(len(rows), np.intp)
    if columns:
        cells = [dated.spelled_alike(name, rows[name])[0] for name in columns]
        known_series = pd.MultiIndex.from_tuples(map(tuple, asked.series_ids))
        series = known_series.get_indexer(pd.MultiIndex.from_arrays(cells))
    found = pd.DataFrame(
        {
            "series": series,
            "days": days_of(rows[asked.date_column], asked.date_spellings),
            "values": rows[contest.target.truth_columns[0]].to_numpy(),
            "known_at": rows[observations.KNOWN_AT].to_numpy("M8[us]").astype(float) / 1e6,
            "is_provisional": rows[observations.IS_PROVISIONAL].to_numpy(),
            "is_out": False,
        }
    )
    return found[(series >= 0) & _agree_with_shared_ids(dated, rows)]


def _agree_with_shared_ids(dated: DatedQuestions, rows: pd.DataFrame) -> Mask:
    """An agency's file may hold every place, though all the questions are about one."""
    of_time = {*dated.dated_columns, *dated.contest.time_columns}
    agrees = np.ones(len(rows), bool)
    for name in set(rows).intersection(dated.contest.id_columns) - of_time:
        if dated.frame[name].nunique() == 1:
            cells, asked_cells = dated.spelled_alike(name, rows[name])
            agrees &= cells.isin(["", asked_cells.iloc[0]]).to_numpy()
    return agrees
