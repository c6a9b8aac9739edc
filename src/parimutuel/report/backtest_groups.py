"""A backtest's scores for each series, each value of each key, and each horizon."""

from functools import partial

import numpy as np

from parimutuel.core.figures import figure
from parimutuel.core.state import State
from parimutuel.evaluation.backtest import Backtest
from parimutuel.evaluation.scoreboard import BENCHMARK, MEAN, MEDIAN, OURS, Method
from parimutuel.evaluation.sums import Sums
from parimutuel.report.summary import Listing, Summary

_MOST_VALUES = 12


def add_groups(summary: Summary, test: Backtest) -> None:
    summary.data["series"] = partial(_series_data, test)
    summary.data["by_key"] = {}
    for key, (values, sums) in _groupings(test).items():
        summary.data["by_key"][key] = partial(_group_data, values, sums, test)
        _add_listing(summary, key, values, sums, test)


def _groupings(test: Backtest) -> dict[str, tuple[list[str], dict[Method, Sums]]]:
    """For each key, its values and their sums."""
    board = test.board
    keys = test.outline.keys
    found = {}
    for k, name in enumerate(test.outline.key_names):
        values = sorted({key[k] for key in keys}, key=_numbers_first)
        place = {value: g for g, value in enumerate(values)}
        groups = np.array([place[key[k]] for key in keys])
        sums = {own: board.by_series[own].by(groups, len(values)) for own in board.by_horizon}
        found[name] = values, sums
    n_horizons = len(board.by_horizon[OURS].n)
    if n_horizons > 1:
        found.setdefault("horizon", ([str(n + 1) for n in range(n_horizons)], board.by_horizon))
    return found


def _numbers_first(value: str) -> tuple[float, str]:
    is_whole_number = value.removeprefix("-").isdecimal()
    number = float(value) if is_whole_number else np.inf
    return number, value


def _add_listing(
    summary: Summary, key: str, values: list[str], sums: dict[Method, Sums], test: Backtest
) -> None:
    counts = sums[OURS].n
    ours, mean, median = (sums[own].scores(test.metric)[0] for own in (OURS, MEAN, MEDIAN))
    shown = np.flatnonzero(counts)
    title = f"{test.metric.heading} by {key}"
    if len(shown) > _MOST_VALUES:
        n_shown = _MOST_VALUES // 2
        title += f" (the {n_shown} largest of {len(shown):,})"
        shown = shown[np.argsort(-ours[shown], kind="stable")[:n_shown]]
    rows = [
        [values[g], f"{counts[g]:,.0f}", figure(ours[g]), figure(mean[g]), figure(median[g])]
        for g in shown
    ]
    if len(rows) > 1:
        header = ["", f"{test.outline.noun.title()}s", "Combination", "Plain average", "Median"]
        summary.listings.append(Listing(title, header, rows))


def _group_data(values: list[str], sums: dict[Method, Sums], test: Backtest) -> list[State]:
    benchmarks = {
        method.name: sums[method].scores(test.metric)[0] for method in test.board.methods(BENCHMARK)
    }
    return [
        {"value": value, **scores, "benchmarks": {name: own[g] for name, own in benchmarks.items()}}
        for g, (value, scores) in enumerate(zip(values, _scores(sums, test), strict=True))
    ]


def _series_data(test: Backtest) -> list[State]:
    experts = test.outline.experts
    each = zip(test.outline.keys, _scores(test.board.by_series, test), test.weights, strict=True)
    return [
        {"key": key, **scores, "weights": dict(zip(experts, weights.tolist(), strict=True))}
        for key, scores, weights in each
    ]


def _scores(sums: dict[Method, Sums], test: Backtest) -> list[State]:
    scores = [sums[own].scores(test.metric)[0].tolist() for own in (OURS, MEAN, MEDIAN)]
    return [
        {"rounds": int(n), "combination": ours, "mean": mean, "median": median}
        for n, ours, mean, median in zip(sums[OURS].n, *scores, strict=True)
    ]
