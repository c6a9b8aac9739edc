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
from parimutuel.report.backtest_figures import choose_figures
from parimutuel.report.backtest_gains import LEAST_CHANGE, add_gains, add_regret, add_totals
from parimutuel.report.backtest_intervals import add_intervals
from parimutuel.report.credit import add_credit
from parimutuel.report.summary import Listing, Summary
from parimutuel.tables.write import Column
from parimutuel.targets.metric import Metric

_MOST_ROWS = 15
_MOST_SERIES = 6
_MOST_AWAITED = 10
_MOST_AWAITED_COLUMNS = 7
_FAR_OFF = 5  # times the median expert's score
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


class _Standings(NamedTuple):
    """Every method of a backtest."""

    ours: Standing
    uncalibrated: Standing | None
    mean: Standing
    median: Standing
    last_truth: Standing
    benchmarks: dict[str, Standing]
    oracles: dict[str, Standing]
    experts: dict[str, Standing]
    undesignated: dict[str, Standing]


def summarise_backtest(title: str, lead: str, test: Backtest, metric: Metric) -> Summary:
    rounds = test.rounds
    standings = _score_methods(test, metric)
    n_scored = standings.ours.rounds
    ranked = _ranked(standings.experts, n_scored)
    unscored = f"No {rounds.noun} has both a forecast and a truth to score it."
    summary = Summary(title, lead, [], unscored, {})
    if n_scored:
        summary.listings.append(
            _listing("Scores", _headline(standings), metric, n_scored, rounds.noun, ours=0)
        )
        summary.verdict = _verdict(standings, ranked, metric)
    summary.figures = choose_figures(test, metric)
    summary.data = _data(standings, test, metric)
    add_gains(summary, rounds, test, metric)
    add_intervals(summary, rounds, test)
    add_totals(summary, rounds, test, metric)
    add_regret(summary, rounds, test, metric)
    if n_scored:
        others = {f"{name} (not designated)": own for name, own in standings.undesignated.items()}
        everyone = _ranked(standings.experts | others, n_scored)
        summary.listings.append(_listing("The experts", everyone, metric, n_scored, rounds.noun))
        summary.notes += _expert_cautions(test, standings.experts)
        summary.notes += _hindsight_cautions(test)
    summary.listings.append(_weights(rounds, test.weights))
    add_credit(summary, rounds.experts, test.credit, "Credit: the weight held, paid out by score")
    return summary


def _score_methods(test: Backtest, metric: Metric) -> _Standings:
    def standing(losses: Floats) -> Standing:
        own = ~np.isnan(losses)
        if not own.any():
            return Standing(np.nan, np.nan, 0, np.nan)
        loss = losses[own].mean()
        combination = metric.from_loss(test.combined[own].mean())
        return Standing(loss, metric.from_loss(loss), int(own.sum()), combination)

    hindsight = test.oracles.losses
    return _Standings(
        ours=standing(test.combined),
        uncalibrated=standing(test.uncalibrated) if test.is_recalibrated else None,
        mean=standing(test.mean),
        median=standing(test.median),
        last_truth=standing(test.last_truth),
        benchmarks={name: standing(losses) for name, losses in test.benchmarks.items()},
        oracles={kind: standing(hindsight[kind]) for kind in _ORACLES if kind in hindsight},
        experts=dict(zip(test.rounds.experts, map(standing, test.experts.T), strict=True)),
        undesignated={name: standing(losses) for name, losses in test.undesignated.items()},
    )


def _headline(standings: _Standings) -> dict[str, Standing]:
    """All but the experts, under the names that are shown."""
    named = {"combination": standings.ours}
    if standings.uncalibrated is not None:
        named["before recalibration"] = standings.uncalibrated
    named["plain average"] = standings.mean
    named["median"] = standings.median
    for name, standing in standings.benchmarks.items():
        named[f"{name} (benchmark)"] = standing
    named["last known truth"] = standings.last_truth
    for kind, standing in standings.oracles.items():
        named[f"{_ORACLES[kind]} (hindsight)"] = standing
    return named


def _data(standings: _Standings, test: Backtest, metric: Metric) -> State:
    data = {
        "rounds": len(test.rounds.y),
        "missing_forecasts": test.run.n_missing,
        "loss": test.terms.loss_name,
        "metric": metric.title,
        "combination": standings.ours._asdict(),
        "mean": standings.mean._asdict(),
        "median": standings.median._asdict(),
        "benchmarks": _as_data(standings.benchmarks),
        "last_truth": standings.last_truth._asdict(),
        "oracles": _as_data(standings.oracles),
        "experts": _as_data(standings.experts),
        "regret": test.run.regret,
        "bound": test.run.bound,
        "guarantee": test.run.guarantee,
        "series": _by_series(test.rounds, test, metric),
    }
    if standings.undesignated:
        data["not_designated"] = _as_data(standings.undesignated)
    if standings.uncalibrated is not None:
        data["uncalibrated"] = standings.uncalibrated._asdict()
    return data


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
        shown = np.unique(np.linspace(0, len(parts) - 1, _MOST_AWAITED_COLUMNS).round().astype(int))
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


def _listing(
    title: str,
    named: dict[str, Standing],
    metric: Metric,
    n_rounds: int,
    noun: str,
    ours: int | None = None,
) -> Listing:
    shown = list(named.items())
    if ours is None:
        shown = shown[:_MOST_ROWS]
        title = _cut(title, len(named))
    header = ["", metric.heading]
    rows = [[name, figure(standing.score)] for name, standing in shown]
    if any(standing.rounds < n_rounds for _, standing in shown):
        header += [f"{noun.title()}s", "Combination on those"]
        for row, (_, standing) in zip(rows, shown, strict=True):
            on_those = figure(standing.combination) if standing.rounds < n_rounds else ""
            row.extend([f"{standing.rounds:,}", on_those])
    return Listing(title, header, rows, ours)


def _cut(title: str, n_rows: int) -> str:
    return f"{title} (the first {_MOST_ROWS} of {n_rows:,})" if n_rows > _MOST_ROWS else title


def _against(rival: Standing) -> str:
    """The combination's score beside a rival's, such as "3.0% below"."""
    if not rival.score:
        return "above" if rival.combination else "level with"
    change = rival.combination / rival.score - 1
    if abs(change) < LEAST_CHANGE:
        return "level with"
    side = "below" if change < 0 else "above"
    return f"{abs(change):.1%} {side}"


def _verdict(standings: _Standings, ranked: dict[str, Standing], metric: Metric) -> str:
    text = f"The combination's {metric.title} is {_against(standings.mean)} the plain average's"
    text += f", {_against(standings.median)} the median's"
    regulars = [name for name, own in ranked.items() if own.rounds >= standings.ours.rounds / 2]
    if regulars:
        best = regulars[0]
        kind = "expert" if len(regulars) == len(ranked) else "regular expert"
        text += f", and {_against(ranked[best])} that of the best {kind} ({best})"
    last = standings.last_truth
    if last.score < last.combination:
        text += (
            ". Simply repeating the last known truth does better: "
            f"{figure(last.score)} against {figure(last.combination)}"
        )
    return f"{text}."


def _expert_cautions(test: Backtest, experts: dict[str, Standing]) -> list[Note]:
    notes = []
    is_log_loss = test.terms.loss == "log"
    many = max(10, (~np.isnan(test.combined)).sum() / 2)
    regulars = {name: own for name, own in experts.items() if own.rounds >= many}
    no_loss = 1e-9 if is_log_loss else 0
    perfect = [name for name, own in regulars.items() if own.loss <= no_loss]
    if perfect:
        advice = "If that is the truth again, leave it out with {ignore}."
        notes.append(Note(f"{listed(perfect)} never erred.", advice=advice))
    typical = np.median([own.score for own in experts.values() if own.rounds] or 0)
    far_off = [name for name, own in regulars.items() if own.score > _FAR_OFF * typical]
    if far_off and typical > 0 and not is_log_loss:
        text = f"{listed(far_off)} erred over five times as much as the median expert."
        notes.append(Note(text, advice="If that is no forecast, leave it out with {ignore}."))
    return notes


def _hindsight_cautions(test: Backtest) -> list[Note]:
    if not test.oracles.losses:
        return []
    notes = []
    if "convex" not in test.oracles.losses:
        notes.append(Note("There are too many experts to find their best blend in hindsight."))
    if np.isnan(test.experts[~np.isnan(test.combined)]).any():
        text = "In hindsight, an expert with no forecast counts as giving the plain average."
        notes.append(Note(text))
    n_sampled = test.oracles.n_sampled
    if n_sampled:
        notes.append(
            Note(f"The best blends were fitted on {n_sampled:,} of the {test.rounds.noun}s.")
        )
    return notes


def _weights(rounds: Rounds, weights: Floats) -> Listing:
    known = ~np.isnan(weights[:, 0])
    header = [" / ".join(key) or "Weight" for key in compress(rounds.keys, known)]
    weights = weights[known]
    if len(header) > 1 and (weights == weights[0]).all():
        header = ["Weight"]
        weights = weights[:1]
    elif len(header) > _MOST_SERIES:
        header = ["Mean over the series"]
        weights = weights.mean(axis=0, keepdims=True)
    size = np.abs(weights).mean(axis=0)
    order = np.argsort(-size, kind="stable")
    if len(order) > _MOST_ROWS:
        order = order[size[order] != 0]
    rows = [[rounds.experts[i], *(f"{weight:.3f}" for weight in weights[:, i])] for i in order]
    title = "Current weights, by series" if len(header) > 1 else "Current weights"
    return Listing(_cut(title, len(rows)), ["", *header], rows[:_MOST_ROWS])


def _by_series(rounds: Rounds, test: Backtest, metric: Metric) -> list[State]:
    scored = ~np.isnan(test.combined)
    n_series = len(rounds.keys)
    counts = np.bincount(rounds.series[scored], minlength=n_series)
    ours = scores_by(rounds.series, test.combined, metric, n_series)
    mean = scores_by(rounds.series, test.mean, metric, n_series)
    median = scores_by(rounds.series, test.median, metric, n_series)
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
