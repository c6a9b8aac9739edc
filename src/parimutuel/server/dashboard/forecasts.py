"""One round's forecasts of a contest about time, series by series, beside what was observed."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, answering
from parimutuel.server.contests.id_names import name_of, read_names
from parimutuel.server.dashboard.asked import Asked
from parimutuel.server.dashboard.observed import Observed, Points
from parimutuel.server.dashboard.published import entrants_of, read_answers, read_market
from parimutuel.server.models import Entrant, Round
from parimutuel.server.people.access import missing
from parimutuel.targets.fan import Fan

_LEAST_HISTORY = 10  # Observations that are shown before a forecast.
_HISTORY_A_DATE = 2  # For each date of a long forecast.
MOST_DATES = 400  # Of a forecast, on its chart.
# Of the entrants that can be laid over the market's forecast without asking for them by name.
MOST_ENTRANTS = 80
_MOST_NUMBERS = 3_000_000  # That are read.
_MOST_POINTS = 2500  # That are drawn.


class SeriesForecast(NamedTuple):
    series: int
    questions: Integers  # Their positions in the round, by date.
    days: Floats
    market: Fan
    then: Points  # As observed at the deadline.
    now: Points


class RoundForecasts:
    """`round` must be one of those in `asked`, which are all closed."""

    def __init__(self, asked: Asked, round: Round) -> None:
        self.asked = asked
        self.round = round
        self.contest = round.contest
        self.market = read_market(round)

    @cached_property
    def series_names(self) -> list[str]:
        names = read_names(self.contest)
        columns = self.asked.series_columns
        return [name_of(names, columns, ids) for ids in self.asked.series_ids]

    @cached_property
    def observed(self) -> Observed:
        return Observed(self.contest, self.asked)

    @cached_property
    def n_dates(self) -> int:
        """The most that any series' chart has in this round."""
        counts = np.bincount(self.asked.series[self.asked.rows_of(self.round.name)])
        return min(int(counts.max()), MOST_DATES)

    @property
    def series_by_name(self) -> list[int]:
        names = self.series_names
        return sorted(range(len(names)), key=lambda series: names[series].casefold())

    def find_series(self, ids: list[str]) -> int:
        """With no ids, it is the largest, such as a nation among its states."""
        if ids:
            if ids not in self.asked.series_ids:
                raise missing("series")
            return self.asked.series_ids.index(ids)
        fan = self.contest.target.fan(self.market.predictions)
        sizes = np.nan_to_num(np.abs(fan.centre)) if fan else 0
        question = np.argmax(np.where(self.market.is_answered, sizes, -1))
        return int(self.asked.series[self.asked.rows_of(self.round.name)][question])

    def of(self, series: int) -> SeriesForecast:
        """The kind of target must have a fan."""
        questions = self.asked.questions_of(self.round.name, series)[:MOST_DATES]
        round_days = self.asked.days[self.asked.rows_of(self.round.name)]
        days = round_days[questions]
        fan = self.contest.target.fan(self.market.predictions[questions])
        assert fan is not None
        span = days if days.size else round_days
        last = np.fmax.reduce(span)
        now = self.observed.of(series)
        n_earlier = max(_LEAST_HISTORY, _HISTORY_A_DATE * len(days))
        earlier = now.days[now.days < np.fmin.reduce(span)][-n_earlier:]
        first = earlier[0] if earlier.size else -np.inf
        then = self.observed.of(series, self.round.closes)
        window = [points.between(first, last) for points in (then, now)]
        return SeriesForecast(series, questions, days, fan, *window)

    @cached_property
    def entrants(self) -> list[Entrant]:
        return entrants_of(self.round)

    def offered(self, wanted: Sequence[str]) -> list[Entrant]:
        """All the entrants; or of very many, only the first and those that are `wanted`."""
        n_numbers = self.round.n_questions * len(self.contest.target.columns)
        most = min(MOST_ENTRANTS, _MOST_NUMBERS // n_numbers, _MOST_POINTS // self.n_dates)
        others = [entrant for entrant in self.entrants[most:] if entrant.name in wanted]
        return self.entrants[:most] + others[:MOST_ENTRANTS]

    def fans_of(self, chosen: list[Entrant], questions: Integers) -> dict[str, Fan]:
        """By name, for those that answered any of these questions."""
        answers = read_answers(self.round, [entrant.pk for entrant in chosen], questions)
        fan = self.contest.target.fan(answers)
        assert fan is not None
        places = np.flatnonzero(answering(answers).any(axis=0))
        return {chosen[place].name: fan.at(np.s_[:, place]) for place in places}
