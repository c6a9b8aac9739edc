"""The summary of an aggregator's run over a table, for `forecast`."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from parimutuel.combining.dated import Rounds
from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.core.errors import Note
from parimutuel.core.figures import figure
from parimutuel.core.state import State
from parimutuel.evaluation.backtest import Backtest
from parimutuel.evaluation.gains import scores_by
from parimutuel.evaluation.hindsight import SWITCHES
from parimutuel.report.backtest_figures import choose_figures, series_name
from parimutuel.report.backtest_gains import add_gains, add_regret, add_totals
from parimutuel.report.backtest_intervals import add_intervals
from parimutuel.report.credit import add_credit
from parimutuel.report.summary import Listing, Summary
from parimutuel.tables.write import Column
from parimutuel.targets.metric import Metric

_MOST_ROWS = 15
_MOST_SERIES = 6
_MOST_AWAITED = 10
_ORACLES = {
    "expert": "best expert",
    "convex": "best convex blend",
    "linear": "best linear blend",
    "shifting": f"best sequence, {SWITCHES} switches",
}


class Standing(NamedTuple):
    """A method on the rounds that it and the truth are there for, and the combination on those."""

    loss: float
    score: float
    rounds: int
    combination: float


def summarise_backtest(title: str, lead: str, test: Backtest, metric: Metric) -> Summary:
    rounds = test.rounds

    def standing(losses: Floats) -> Standing:
        own = ~np.isnan(losses)
        if not own.any():
            return Standing(np.nan, np.nan, 0, np.nan)
        loss = losses[own].mean()
        combination = metric.from_loss(test.combined[own].mean())
        return Standing(loss, metric.from_loss(loss), int(own.sum()), combination)

    ours = standing(test.combined)
    mean = standing(test.mean)
    median = standing(test.median)
    last = standing(test.last_truth)
    benchmarks = {name: standing(losses) for name, losses in test.benchmarks.items()}
    hindsight = test.oracles.losses
    oracles = {kind: standing(hindsight[kind]) for kind in _ORACLES if kind in hindsight}
    experts = dict(zip(rounds.experts, map(standing, test.experts.T), strict=True))
    ranked = _ranked(experts, ours.rounds)
    summary = Summary(title, lead, [], "No round has both a forecast and a truth to score it.", {})
    if ours.rounds:
        named = {"combination": ours}
        if test.is_recalibrated:
            named["before recalibration"] = standing(test.uncalibrated)
        named |= {"plain average": mean, "median": median}
        named |= {f"{name} (benchmark)": theirs for name, theirs in benchmarks.items()}
        named["last known truth"] = last
        named |= {f"{_ORACLES[kind]} (hindsight)": theirs for kind, theirs in oracles.items()}
        summary.listings.append(_standings("Scores", named, metric, ours.rounds, ours=0))
        summary.verdict = _verdict(ours, mean, median, last, ranked, metric)
    summary.figures = choose_figures(rounds, test, metric)
    summary.data = {
        "rounds": len(rounds.y),
        "missing_forecasts": test.run.n_missing,
        "loss": test.terms.loss_name,
        "metric": metric.title,
        "combination": ours._asdict(),
        "mean": mean._asdict(),
        "median": median._asdict(),
        "benchmarks": _as_data(benchmarks),
        "last_truth": last._asdict(),
        "oracles": _as_data(oracles),
        "experts": _as_data(experts),
        "regret": test.run.regret,
        "bound": test.run.bound,
        "guarantee": test.run.guarantee,
        "series": _by_series(rounds, test, metric),
    }
    if test.is_recalibrated:
        summary.data["uncalibrated"] = standing(test.uncalibrated)._asdict()
    add_gains(summary, rounds, test, metric)
    add_intervals(summary, rounds, test)
    add_totals(summary, rounds, test, metric)
    add_regret(summary, rounds, test, metric)
    if ours.rounds:
        summary.listings.append(_standings("The experts", ranked, metric, ours.rounds))
        summary.notes += _cautions(test, experts)
    summary.listings.append(_weights(rounds, test.weights))
    add_credit(summary, rounds.target, rounds.experts, rounds.forecasts, rounds.y)
    return summary


def _as_data(standings: dict[str, Standing]) -> State:
    return {name: standing._asdict() for name, standing in standings.items()}


def add_latest(
    summary: Summary, rounds: Rounds, index: list[Column], outputs: list[Column]
) -> None:
    """The rounds after the last truth of their series: tomorrow's forecasts."""
    last = np.full(len(rounds.keys), -1)
    known = np.flatnonzero(~np.isnan(rounds.y))
    np.maximum.at(last, rounds.series[known], known)
    rows = np.flatnonzero(np.arange(len(rounds.y)) > last[rounds.series])
    names = [column.name for column in index]
    parts = [column.name for column in outputs]
    forecasts = np.column_stack([column.values for column in outputs])
    places = list(zip(*(column.text.take(rows).to_pylist() for column in index), strict=True))
    summary.data["awaiting_truth"] = [
        dict(zip([*names, *parts], [*place, *forecast], strict=True))
        for place, forecast in zip(places, forecasts[rows].tolist(), strict=True)
    ]
    if rows.size:
        shown = np.unique(np.linspace(0, len(parts) - 1, 7).round().astype(int))
        table = [
            [*place, *map(figure, forecasts[t, shown])]
            for place, t in zip(places[-_MOST_AWAITED:], rows[-_MOST_AWAITED:], strict=True)
        ]
        more = f" (the last {_MOST_AWAITED} of {len(rows):,})" if len(rows) > _MOST_AWAITED else ""
        header = [*names, *(parts[d] for d in shown)]
        summary.listings.append(Listing(f"Forecasts that await their truth{more}", header, table))


def _ranked(experts: dict[str, Standing], n_rounds: int) -> dict[str, Standing]:
    """Against the combination on their own rounds; last, those seen on under a tenth of them."""

    def rank(name: str) -> tuple[bool, float]:
        own = experts[name]
        relative = own.score / (own.combination or 1) if own.rounds else np.inf
        return own.rounds < n_rounds / 10, relative

    return {name: experts[name] for name in sorted(experts, key=rank)}


def _standings(
    title: str, named: dict[str, Standing], metric: Metric, n_rounds: int, ours: int | None = None
) -> Listing:
    shown = list(named.items())
    if ours is None:
        shown = shown[:_MOST_ROWS]
        title = _cut(title, len(named))
    header = ["", metric.heading]
    rows = [[name, figure(standing.score)] for name, standing in shown]
    if any(standing.rounds < n_rounds for _, standing in shown):
        header += ["Rounds", "Combination on those"]
        for row, (_, standing) in zip(rows, shown, strict=True):
            on_those = figure(standing.combination) if standing.rounds < n_rounds else ""
            row.extend([f"{standing.rounds:,}", on_those])
    return Listing(title, header, rows, ours)


def _cut(title: str, n_rows: int) -> str:
    return f"{title} (the first {_MOST_ROWS} of {n_rows:,})" if n_rows > _MOST_ROWS else title


def _verdict(
    ours: Standing,
    mean: Standing,
    median: Standing,
    last: Standing,
    ranked: dict[str, Standing],
    metric: Metric,
) -> str:
    def against(rival: Standing) -> str:
        if not rival.score or abs(change := rival.combination / rival.score - 1) < 5e-4:
            return "level with" if rival.score or not rival.combination else "above"
        return f"{abs(change):.1%} {'below' if change < 0 else 'above'}"

    text = f"The combination's {metric.title} is {against(mean)} the plain average's"
    text += f", {against(median)} the median's"
    regulars = [(name, own) for name, own in ranked.items() if own.rounds >= ours.rounds / 2]
    for name, best in regulars[:1]:
        kind = "expert" if len(regulars) == len(ranked) else "regular expert"
        text += f", and {against(best)} that of the best {kind} ({name})"
    if last.score < last.combination:
        text += (
            ". Simply repeating the last known truth does better: "
            f"{figure(last.score)} against {figure(last.combination)}"
        )
    return f"{text}."


def _cautions(test: Backtest, experts: dict[str, Standing]) -> list[Note]:
    notes = []
    is_log_loss = test.terms.loss == "log"
    many = max(10, (~np.isnan(test.combined)).sum() / 2)
    regulars = {name: own for name, own in experts.items() if own.rounds >= many}
    no_loss = 1e-9 if is_log_loss else 0
    if perfect := [name for name, own in regulars.items() if own.loss <= no_loss]:
        advice = "If that is the truth again, leave it out with {ignore}."
        notes.append(Note(f"{listed(perfect)} never erred.", advice=advice))
    typical = np.median([own.score for own in experts.values() if own.rounds] or 0)
    far_off = [name for name, own in regulars.items() if own.score > 5 * typical]
    if far_off and typical > 0 and not is_log_loss:
        text = f"{listed(far_off)} erred over five times as much as the median expert."
        notes.append(Note(text, advice="If that is no forecast, leave it out with {ignore}."))
    if not test.oracles.losses:
        return notes
    if "convex" not in test.oracles.losses:
        notes.append(Note("There are too many experts to find their best blend in hindsight."))
    if np.isnan(test.experts[~np.isnan(test.combined)]).any():
        text = "In hindsight, an expert with no forecast counts as giving the plain average."
        notes.append(Note(text))
    if n_sampled := test.oracles.n_sampled:
        notes.append(Note(f"The best blends were fitted on {n_sampled:,} of the rounds."))
    return notes


def _weights(rounds: Rounds, weights: Floats) -> Listing:
    known = ~np.isnan(weights[:, 0])
    header = [series_name(key) or "Weight" for key in compress(rounds.keys, known)]
    weights = weights[known]
    if len(header) > 1 and (weights == weights[0]).all():
        header = ["Weight"]
        weights = weights[:1]
    elif len(header) > _MOST_SERIES:
        header = ["Mean over the series"]
        weights = weights.mean(axis=0, keepdims=True)
    size = np.abs(weights).mean(axis=0)
    order = [i for i in np.argsort(-size, kind="stable") if size[i] or len(size) <= _MOST_ROWS]
    rows = [[rounds.experts[i], *(f"{weight:.3f}" for weight in weights[:, i])] for i in order]
    title = "Current weights, by series" if len(header) > 1 else "Current weights"
    return Listing(_cut(title, len(rows)), ["", *header], rows[:_MOST_ROWS])


def _by_series(rounds: Rounds, test: Backtest, metric: Metric) -> list[State]:
    scored = ~np.isnan(test.combined)
    n_series = len(rounds.keys)
    counts = np.bincount(rounds.series[scored], minlength=n_series)
    ours, mean, median = (
        scores_by(rounds.series, losses, metric, n_series)
        for losses in (test.combined, test.mean, test.median)
    )
    return [
        {
            "key": key,
            "rounds": counts[s],
            "combination": ours[s],
            "mean": mean[s],
            "median": median[s],
            "weights": dict(zip(rounds.experts, test.weights[s].tolist(), strict=True)),
        }
        for s, key in enumerate(rounds.keys)
    ]
