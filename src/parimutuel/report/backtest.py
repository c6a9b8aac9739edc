"""The summary of an aggregator's run over a table, for `forecast`."""

from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.core.errors import Note
from parimutuel.evaluation.backtest import SWITCHES, Backtest, Rounds
from parimutuel.evaluation.gains import scores_by
from parimutuel.evaluation.metrics import METRICS, Metric
from parimutuel.evaluation.metrics.quantiles import for_levels
from parimutuel.report.backtest_figures import choose_figures, series_name
from parimutuel.report.backtest_gains import add_gains, add_regret, add_totals
from parimutuel.report.backtest_intervals import add_intervals
from parimutuel.report.credit import add_experts_credit
from parimutuel.report.summary import Listing, Summary, figure
from parimutuel.tables.write import Column

_MOST_ROWS, _MOST_SERIES, _MOST_AWAITED = 15, 6, 10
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


def summarise_backtest(title: str, lead: str, rounds: Rounds, test: Backtest) -> Summary:
    metric = _metric(rounds)

    def standing(losses: Floats) -> Standing:
        own = ~np.isnan(losses)
        if not own.any():
            return Standing(np.nan, np.nan, 0, np.nan)
        loss, ours = losses[own].mean(), test.combined[own].mean()
        return Standing(loss, metric.from_loss(loss), int(own.sum()), metric.from_loss(ours))

    ours, mean, median, last = map(
        standing, (test.combined, test.mean, test.median, test.last_truth)
    )
    benchmarks = {name: standing(it) for name, it in test.benchmarks.items()}
    oracles = {kind: standing(test.oracles[kind]) for kind in _ORACLES if kind in test.oracles}
    experts = dict(zip(rounds.experts, map(standing, test.experts.T), strict=True))
    ranked = _ranked(experts, ours.rounds)
    summary = Summary(title, lead, [], "No round has both a forecast and a truth to score it.", {})
    if ours.rounds:
        named = {"combination": ours}
        named |= (
            {"before recalibration": standing(test.uncalibrated)} if test.is_recalibrated else {}
        )
        named |= {"plain average": mean, "median": median}
        named |= {f"{name} (benchmark)": it for name, it in benchmarks.items()}
        named |= {"last known truth": last}
        named |= {f"{_ORACLES[kind]} (hindsight)": it for kind, it in oracles.items()}
        summary.listings.append(_standings("Scores", named, metric, ours.rounds, ours=0))
        summary.verdict = _verdict(ours, mean, median, last, ranked, metric)
    summary.figures = choose_figures(rounds, test, metric)
    summary.data = {
        "rounds": len(rounds.y),
        "missing_forecasts": test.run.n_missing,
        "loss": rounds.loss,
        "metric": metric.title,
        "combination": ours._asdict(),
        "mean": mean._asdict(),
        "median": median._asdict(),
        "benchmarks": {name: it._asdict() for name, it in benchmarks.items()},
        "last_truth": last._asdict(),
        "oracles": {kind: it._asdict() for kind, it in oracles.items()},
        "experts": {name: it._asdict() for name, it in experts.items()},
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
        summary.notes += _cautions(rounds, test, experts)
    summary.listings.append(_weights(rounds, test.weights))
    add_experts_credit(summary, rounds)
    return summary


def add_latest(
    summary: Summary, rounds: Rounds, index: list[Column], outputs: list[Column]
) -> None:
    """The rounds after the last truth of their series: tomorrow's forecasts."""
    last = np.full(len(rounds.keys), -1)
    known = np.flatnonzero(~np.isnan(rounds.y))
    np.maximum.at(last, rounds.series[known], known)
    rows = np.flatnonzero(np.arange(len(rounds.y)) > last[rounds.series])
    names, parts = ([column.name for column in it] for it in (index, outputs))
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
        more = f" (the last {_MOST_AWAITED} of {len(rows):,})" * (len(rows) > _MOST_AWAITED)
        header = [*names, *(parts[d] for d in shown)]
        summary.listings.append(Listing(f"Forecasts that await their truth{more}", header, table))


def _metric(rounds: Rounds) -> Metric:
    if rounds.quantiles:
        return for_levels(rounds.quantiles)
    return next(metric for metric in METRICS.values() if metric.loss == rounds.loss)


def _ranked(experts: dict[str, Standing], n_rounds: int) -> dict[str, Standing]:
    """Against the combination on their own rounds; last, those seen on under a tenth of them."""

    def rank(name: str) -> tuple[bool, float]:
        it = experts[name]
        return it.rounds < n_rounds / 10, it.score / (it.combination or 1) if it.rounds else np.inf

    return {name: experts[name] for name in sorted(experts, key=rank)}


def _standings(
    title: str, named: dict[str, Standing], metric: Metric, n_rounds: int, ours: int | None = None
) -> Listing:
    shown = list(named.items())[: _MOST_ROWS if ours is None else None]
    header = ["", metric.heading, "Rounds", "Combination on those"]
    width = 4 if any(it.rounds < n_rounds for _, it in shown) else 2
    rows = [
        [name, figure(it.score), f"{it.rounds:,}", figure(it.combination) * (it.rounds < n_rounds)]
        for name, it in shown
    ]
    title = _cut(title, len(named)) if ours is None else title
    return Listing(title, header[:width], [row[:width] for row in rows], ours)


def _cut(title: str, n_rows: int) -> str:
    more = f" (the first {_MOST_ROWS} of {n_rows:,})"
    return title + more * (n_rows > _MOST_ROWS)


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
    regulars = [(name, it) for name, it in ranked.items() if it.rounds >= ours.rounds / 2]
    for name, best in regulars[:1]:
        kind = "expert" if len(regulars) == len(ranked) else "regular expert"
        text += f", and {against(best)} that of the best {kind} ({name})"
    if last.score < last.combination:
        text += (
            ". Simply repeating the last known truth does better: "
            f"{figure(last.score)} against {figure(last.combination)}"
        )
    return f"{text}."


def _cautions(rounds: Rounds, test: Backtest, experts: dict[str, Standing]) -> list[Note]:
    notes = []
    many, least = max(10, (~np.isnan(test.combined)).sum() / 2), 1e-9 * (rounds.loss == "log")
    if perfect := [name for name, it in experts.items() if it.rounds >= many and it.loss <= least]:
        advice = "If that is the truth again, leave it out with {ignore}."
        notes.append(Note(f"{listed(perfect)} never erred.", advice=advice))
    typical = np.median([it.score for it in experts.values() if it.rounds] or 0)
    wild = [
        name for name, it in experts.items() if it.rounds >= many and it.score > 5 * typical > 0
    ]
    if wild and rounds.loss != "log":
        text = f"{listed(wild)} erred over five times as much as the median expert."
        notes.append(Note(text, advice="If that is no forecast, leave it out with {ignore}."))
    if "convex" not in test.oracles:
        notes.append(Note("There are too many experts to find their best blend in hindsight."))
    if np.isnan(test.experts[~np.isnan(test.combined)]).any():
        text = "In hindsight, an expert with no forecast counts as giving the plain average."
        notes.append(Note(text))
    if test.n_oracle_rounds:
        notes.append(
            Note(f"The best blends were fitted on {test.n_oracle_rounds:,} of the rounds.")
        )
    return notes


def _weights(rounds: Rounds, weights: Floats) -> Listing:
    known = ~np.isnan(weights[:, 0])
    header = [
        series_name(key) or "Weight" for key, it in zip(rounds.keys, known, strict=True) if it
    ]
    weights = weights[known]
    if len(header) > 1 and (weights == weights[0]).all():
        header, weights = ["Weight"], weights[:1]
    elif len(header) > _MOST_SERIES:
        header, weights = ["Mean over the series"], weights.mean(axis=0, keepdims=True)
    size = np.abs(weights).mean(axis=0)
    order = [i for i in np.argsort(-size, kind="stable") if size[i] or len(size) <= _MOST_ROWS]
    rows = [[rounds.experts[i], *(f"{it:.3f}" for it in weights[:, i])] for i in order]
    title = "Current weights" + ", by series" * (len(header) > 1)
    return Listing(_cut(title, len(rows)), ["", *header], rows[:_MOST_ROWS])


def _by_series(rounds: Rounds, test: Backtest, metric: Metric) -> list[dict[str, Any]]:
    scored, n_series = ~np.isnan(test.combined), len(rounds.keys)
    counts = np.bincount(rounds.series[scored], minlength=n_series)
    ours, mean, median = (
        scores_by(rounds.series, it, metric, n_series)
        for it in (test.combined, test.mean, test.median)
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
