"""Entrants' scores over some of a contest's questions, in groups, each beside a reference's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from django.http import QueryDict

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed
from parimutuel.evaluation.breakdown import QuestionScores, Sums, sum_by_group
from parimutuel.server.contests.id_names import name_of, read_names
from parimutuel.server.dashboard.asked import read_asked
from parimutuel.server.dashboard.score_table import read_table, scored_entrants
from parimutuel.server.models import Contest, Truth
from parimutuel.server.refusal import Refusal
from parimutuel.server.scoring.standings import StandingsData
from parimutuel.server.scoring.tallies import BASELINES, row_metric
from parimutuel.targets.fan import Band

PERIODS = ("round", "month")  # Groups besides the id columns. A month is that of the deadline.
_MANY_SERIES = 10  # Among this many, a quarter of the loss is worth a word, as half is among few.

_Coded = tuple[Integers, list[str]]  # Each row's position among a column's cells, and those cells.


@dataclass(frozen=True)
class Choice:
    """Which questions are scored, and how."""

    series: Sequence[str] = ()  # Its cells, in a contest about time.
    first_round: str | None = None
    last_round: str | None = None
    in_logs: bool = False
    against: str = "market"  # A baseline, or an entrant's name.

    @classmethod
    def of(cls, query: QueryDict) -> "Choice":
        scale = query.get("scale") or "natural"
        if scale not in {"natural", "log"}:
            raise Refusal(422, "The scale is natural or log.", "scale")
        period = query.get("from") or None, query.get("to") or None
        return cls(
            query.getlist("series"), *period, scale == "log", query.get("against") or "market"
        )

    def as_query(self) -> dict[str, object]:
        """None stands for a default."""
        return {
            "series": self.series,
            "from": self.first_round,
            "to": self.last_round,
            "scale": "log" if self.in_logs else None,
            "against": None if self.against == "market" else self.against,
        }


class Groups(NamedTuple):
    cells: list[np.ndarray]  # For each column, each group's.
    sums: Sums  # By default the rivals are the market, and then the reference.


class Heaviest(NamedTuple):
    name: str  # Of a series.
    share: float  # Of the market's loss.


class Breakdown:
    """Its methods are `entrants`, and then the baselines. `data` must have been scored."""

    def __init__(
        self, contest: Contest, data: StandingsData, choice: Choice, only: int | None = None
    ) -> None:
        _require_rounds_to_exist(data)
        self.contest = contest
        self.metric = row_metric(contest)
        names = {row["id"]: row["name"] for row in data["entrants"]}
        self.entrants = scored_entrants(data) if only is None else [only]
        self.names = [*map(names.__getitem__, self.entrants), *BASELINES]
        self.market = len(self.entrants) + BASELINES.index("market")
        self.reference = self._find_reference(choice.against)

        rounds = _between(data["rounds"], choice.first_round, choice.last_round)
        self.table = read_table(contest, data, self.entrants, rounds, in_logs=choice.in_logs)
        is_chosen = np.isin(self.table.rounds, rounds)[self.table.round]
        if choice.series:
            self._require_series(list(choice.series))
        for column, cell in zip(self.series_columns, choice.series, strict=False):
            codes, cells = self._coded(column)
            is_chosen &= np.equal(np.array(cells, object), cell)[codes]
        self.rows = np.flatnonzero(is_chosen)

    def _require_series(self, ids: list[str]) -> None:
        if len(ids) != len(self.series_columns):
            text = f"Give a cell for each of the series' columns: {listed(self.series_columns)}."
            raise Refusal(422, text, "series")
        asked = read_asked(self.contest)
        if asked and ids not in asked.series_ids:
            text = f"There is no series {listed(ids)}. Give its ids as the questions have them."
            raise Refusal(422, text, "series")

    def _find_reference(self, name: str) -> int:
        places = {own: place for place, own in enumerate(self.names)}
        if name not in places:
            text = f"Give {listed(BASELINES)}, or the name of an entrant that has been scored."
            raise Refusal(422, text, "against")
        return places[name]

    @cached_property
    def scores(self) -> QuestionScores:
        table = self.table
        scores = table.scores
        if table.entrants != self.entrants:
            methods = [*map(table.entrants.index, self.entrants), *map(table.place_of, BASELINES)]
            scores = scores.at(np.s_[:, methods])
        return scores if len(self.rows) == len(table.round) else scores.at(self.rows)

    @cached_property
    def repeating_columns(self) -> list[str]:
        """The id columns that sort the questions into groups."""
        sizes = zip(self.contest.id_columns, map(len, self.table.id_values), strict=True)
        return [column for column, size in sizes if 1 < size <= len(self.table.round) / 2]

    @cached_property
    def series_columns(self) -> list[str]:
        asked = read_asked(self.contest)
        return asked.series_columns if asked else self.repeating_columns[:1]

    @property
    def n_provisional(self) -> int:
        return int(self.table.is_provisional[self.rows].sum())

    @cached_property
    def n_of_market(self) -> int:
        """Of the chosen questions, those that it answered."""
        return int((~np.isnan(self.scores.loss[:, self.market])).any(axis=1).sum())

    @cached_property
    def bands(self) -> list[Band]:
        """Those whose coverage is counted."""
        target = self.contest.target
        fan = target.fan(np.zeros((1, *target.shape))) if self.scores.is_covered.shape[2] else None
        return fan.bands if fan else []

    def by(self, columns: Sequence[str], rivals: list[int] | None = None) -> Groups:
        """With no columns, there is one group. A group that has no question is left out."""
        return self._grouped([self._coded(column) for column in columns], rivals)

    def by_round(self) -> Groups:
        """Even if an id column is called so."""
        return self._grouped([(self.table.round, self.table.rounds)], None)

    def _grouped(self, coded: list[_Coded], rivals: list[int] | None) -> Groups:
        groups, firsts = self._find_groups(coded)
        rivals = rivals or [self.market, self.reference]
        sums = sum_by_group(self.scores, groups, len(firsts), rivals)
        return Groups([np.array(cells, object)[codes[firsts]] for codes, cells in coded], sums)

    def _find_groups(self, coded: list[_Coded]) -> tuple[Integers, Integers]:
        """Each chosen row's group, and each group's first row in the table."""
        groups = np.zeros(len(self.rows), np.intp)
        for codes, cells in coded:
            groups = np.unique(groups * len(cells) + codes[self.rows], return_inverse=True)[1]
        return groups, self.rows[np.unique(groups, return_index=True)[1]]

    def _coded(self, column: str) -> _Coded:
        table = self.table
        if column in self.contest.id_columns:
            place = self.contest.id_columns.index(column)
            return table.ids[:, place], table.id_values[place]
        if column == "round":
            return table.round, table.rounds
        if column == "month":
            closes = dict(self.contest.rounds.values_list("name", "closes"))
            months = [
                f"{closes[name].astimezone(self.contest.zone):%Y-%m}" for name in table.rounds
            ]
            cells, of_round = np.unique(months, return_inverse=True)
            return of_round[table.round], cells.tolist()
        known = listed([*self.contest.id_columns, *PERIODS], 30)
        raise Refusal(422, f"Scores cannot be grouped by {column!r}, only by {known}.", "by")

    def group_names(self, columns: Sequence[str], groups: Groups) -> list[str]:
        names = read_names(self.contest)
        return [name_of(names, columns, cells) for cells in zip(*groups.cells, strict=True)]

    def score_of(self, loss: Floats, n_losses: Floats) -> Floats:
        """From a total loss. It is NaN where there were none."""
        mean = loss / np.where(n_losses, n_losses, np.nan)
        with np.errstate(invalid="ignore"):
            return np.vectorize(self.metric.from_loss, otypes=[float])(mean)

    def heaviest_series(self) -> Heaviest | None:
        """The one that holds so much of the market's loss that it decides the scores."""
        coded = [self._coded(column) for column in self.series_columns]
        if not coded or not self.rows.size:
            return None
        series, firsts = self._find_groups(coded)
        losses = np.bincount(series, np.nansum(self.scores.loss[:, self.market], axis=1))
        least_share = 0.25 if len(losses) >= _MANY_SERIES else 0.5
        if len(losses) < 2 or not losses.max() > least_share * losses.sum():
            return None
        row = firsts[losses.argmax()]
        ids = [cells[codes[row]] for codes, cells in coded]
        name = name_of(read_names(self.contest), self.series_columns, ids)
        return Heaviest(name, float(losses.max() / losses.sum()))


def _require_rounds_to_exist(data: StandingsData) -> None:
    if Truth.objects.filter(pk__in=data["truths"]).count() < len(data["truths"]):
        text = "A round was cancelled, so the scores are being made again. Try again in a moment."
        raise Refusal(409, text)


def _between(rounds: list[str], first: str | None, last: str | None) -> list[str]:
    for field, name in {"from": first, "to": last}.items():
        if name and name not in rounds:
            raise Refusal(422, f"No round named {name!r} has been scored.", field)
    start, end = sorted([rounds.index(first or rounds[0]), rounds.index(last or rounds[-1])])
    return rounds[start : end + 1]
