"""The parts of a forecast's summary that are for a planner: measures, totals and the future."""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Integers
from parimutuel.core.checks import plural
from parimutuel.core.errors import Note
from parimutuel.core.figures import figure
from parimutuel.core.state import State
from parimutuel.evaluation.backtest import Backtest
from parimutuel.evaluation.scoreboard import BENCHMARK, MEAN, MEDIAN, OURS, Method
from parimutuel.report.summary import Listing, Summary
from parimutuel.tables.write import Column
from parimutuel.targets.metrics.planning import measures_for

_MOST_AWAITED = 10
_MOST_AWAITED_COLUMNS = 7


def add_measures(summary: Summary, test: Backtest) -> None:
    """They are listed only where no truth is negative, as for sales."""
    board = test.board
    if not board.measures or not board.total(OURS).n[0]:
        return
    named = {"combination": OURS, "plain average": MEAN, "median": MEDIAN}
    named |= {f"{method.name} (benchmark)": method for method in board.methods(BENCHMARK)}
    scores = {method: _measures(test, method) for method in named.values()}
    summary.data["measures"] = {
        "combination": scores[OURS],
        "mean": scores[MEAN],
        "median": scores[MEDIAN],
        "benchmarks": {method.name: scores[method] for method in board.methods(BENCHMARK)},
    }
    if board.counts["negative truths"]:
        return
    header = [
        "",
        *(measure.title.removeprefix("absolute ") for measure in measures_for(test.metric)),
    ]
    rows = [[name, *map(figure, scores[method].values())] for name, method in named.items()]
    title = "Planners' measures" + (", of the medians" if test.outline.target.levels else "")
    summary.listings.append(Listing(title, header, rows, ours=0))


def _measures(test: Backtest, method: Method) -> dict[str, float]:
    """Here bias has its sign, which is + for forecasts that are too high."""
    found = {}
    for measure in measures_for(test.metric):
        sums = test.board.measures[measure.name, method]
        (score,), _ = sums.scores(measure)
        found[measure.name.partition("@")[0]] = float(np.copysign(score, sums.loss[0]))
    return found


def note_plan(summary: Summary, test: Backtest) -> None:
    counts = test.board.counts
    noun = test.outline.noun
    texts = []
    if test.metric.needs_series:
        n_unscaled = np.count_nonzero(test.board.by_series[OURS].n == 0)
        if n_unscaled:
            texts.append(
                f"{test.metric.title} leaves out {n_unscaled:,} series with no truths, or no "
                "change in them to scale the errors by."
            )
    if counts["untested"]:
        texts.append(
            f"{counts['untested']:,} of the {counts['future']:,} future {noun}s are not corrected "
            "for past errors, since the backtest tried that on none like them: so far ahead, of "
            "that series, with those experts, or with every forecast at 0."
        )
    if hierarchy := test.asked.hierarchy:
        texts.append(_describe_totals(test, len(hierarchy.totals), len(hierarchy.leaves)))
    if counts["open totals"]:
        texts.append(
            f"{plural(counts['open totals'], 'forecast')} of totals include a part that nobody "
            "forecast, and so need not be the sum of the parts that are written. If a part is "
            "discontinued, give it forecasts of 0."
        )
    summary.notes += map(Note, texts)


def _describe_totals(test: Backtest, n_totals: int, n_leaves: int) -> str:
    text = f"The forecasts add up, over {plural(n_totals, 'total')} of {plural(n_leaves, 'part')}."
    if test.outline.target.levels:
        return (
            f"{text} Quantiles do not add, so only the medians do. Each series' other quantiles "
            "move with its median."
        )
    if test.asked.coverages:
        return f"{text} The ends of intervals do not add, so each series has its own."
    return text


class Awaited(NamedTuple):
    """The rounds after the last truth of their series: tomorrow's forecasts."""

    rows: Integers
    keys: list[Column]
    outputs: list[Column]

    def places(self, rows: Integers) -> list[tuple[str, ...]]:
        return list(zip(*(own.text.take(rows).to_pylist() for own in self.keys), strict=True))

    def forecasts(self, rows: Integers) -> list[list[float]]:
        return list(np.column_stack([own.values[rows] for own in self.outputs]).tolist())  # type: ignore[call-overload]

    def as_data(self) -> list[State]:
        names = [column.name for column in (*self.keys, *self.outputs)]
        pairs = zip(self.places(self.rows), self.forecasts(self.rows), strict=True)
        return [dict(zip(names, [*place, *forecast], strict=True)) for place, forecast in pairs]


def add_awaited(summary: Summary, awaited: Awaited) -> None:
    summary.data["awaiting_truth"] = awaited.as_data
    n_rows = len(awaited.rows)
    if not n_rows:
        return
    parts = [column.name for column in awaited.outputs]
    shown = np.unique(np.linspace(0, len(parts) - 1, _MOST_AWAITED_COLUMNS).round().astype(int))
    last = awaited.rows[-_MOST_AWAITED:]
    awaited = awaited._replace(
        keys=[column for column in awaited.keys if any(column.text.take(last).to_pylist())]
    )
    table = [
        [*place, *(figure(forecast[d]) for d in shown)]
        for place, forecast in zip(awaited.places(last), awaited.forecasts(last), strict=True)
    ]
    more = f" (the last {_MOST_AWAITED} of {n_rows:,})" if n_rows > _MOST_AWAITED else ""
    header = [*(column.name for column in awaited.keys), *(parts[d] for d in shown)]
    summary.listings.append(Listing(f"Forecasts that await their truth{more}", header, table))
