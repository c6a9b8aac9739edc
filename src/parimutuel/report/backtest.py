"""The summary of an aggregator's run over a table, for `forecast`."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.core.errors import Note
from parimutuel.core.figures import figure
from parimutuel.core.state import State
from parimutuel.evaluation import scoreboard
from parimutuel.evaluation.backtest import Backtest
from parimutuel.evaluation.gains import can_be_tested
from parimutuel.evaluation.hindsight import SWITCHES, least_losses
from parimutuel.evaluation.sums import Sums
from parimutuel.report.backtest_figures import choose_figures
from parimutuel.report.backtest_gains import LEAST_CHANGE, add_gains, add_regret
from parimutuel.report.backtest_groups import add_groups
from parimutuel.report.backtest_intervals import add_intervals
from parimutuel.report.backtest_plan import add_measures, note_plan
from parimutuel.report.credit import add_credit
from parimutuel.report.summary import Listing, Summary
from parimutuel.targets.metric import Metric

_MOST_ROWS = 15
_MOST_SERIES = 6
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
    by_rule: Standing
    mean: Standing
    median: Standing
    last_truth: Standing
    benchmarks: dict[str, Standing]
    oracles: dict[str, Standing]
    experts: dict[str, Standing]
    undesignated: dict[str, Standing]


def summarise_backtest(title: str, lead: str, test: Backtest) -> Summary:
    outline = test.outline
    metric = test.metric
    standings = _score_methods(test)
    n_scored = standings.ours.rounds
    unscored = f"No {outline.noun} has both a forecast and a truth to score it."
    summary = Summary(title, lead, [], unscored, _data(standings, test), choose_figures(test))
    if n_scored:
        headline = _headline(standings, test)
        summary.listings.append(
            _listing("Scores", headline, metric, n_scored, outline.noun, ours=0)
        )
        summary.verdict = _verdict(standings, _ranked(standings.experts, n_scored), metric)
    add_gains(summary, test)
    add_measures(summary, test)
    add_intervals(summary, test)
    add_groups(summary, test)
    add_regret(summary, test)
    note_plan(summary, test)
    if n_scored:
        others = {f"{name} (not designated)": own for name, own in standings.undesignated.items()}
        everyone = _ranked(standings.experts | others, n_scored)
        summary.listings.append(_listing("The experts", everyone, metric, n_scored, outline.noun))
        summary.notes += _expert_cautions(test, standings.experts, n_scored)
        summary.notes += _hindsight_cautions(test, n_scored)
    summary.listings.append(_weights(outline, test.weights))
    title = "Credit: the weight held, paid out by score"
    if len(test.parts) > 1:
        title += f", on {len(test.sample.rounds.keys):,} of the series"
    add_credit(summary, outline.experts, test.credit, title)
    return summary


def _score_methods(test: Backtest) -> _Standings:
    board = test.board

    def standing(sums: Sums) -> Standing:
        (score,), (combination,) = sums.scores(test.metric)
        loss = sums.loss[0] / sums.size[0] if sums.size[0] else np.nan
        return Standing(loss, score, int(sums.n[0]), combination)

    def each_of(group: str) -> dict[str, Standing]:
        return {method.name: standing(board.total(method)) for method in board.methods(group)}

    ours = board.total(scoreboard.OURS)
    oracles = each_of(scoreboard.ORACLE)
    for kind, loss in least_losses(board.hindsight).items() if test.blends else ():
        oracles[kind] = standing(ours._replace(loss=np.array([loss])))
    return _Standings(
        ours=standing(ours),
        by_rule=standing(board.total(scoreboard.BY_RULE)),
        mean=standing(board.total(scoreboard.MEAN)),
        median=standing(board.total(scoreboard.MEDIAN)),
        last_truth=standing(board.total(scoreboard.LAST_TRUTH)),
        benchmarks=each_of(scoreboard.BENCHMARK),
        oracles={kind: oracles[kind] for kind in _ORACLES if kind in oracles},
        experts=each_of(scoreboard.EXPERT),
        undesignated=each_of(scoreboard.UNDESIGNATED),
    )


def _headline(standings: _Standings, test: Backtest) -> dict[str, Standing]:
    """All but the experts, under the names that are shown."""
    named = {"combination": standings.ours}
    steps = {"adding up": test.asked.hierarchy, "recalibration": test.asked.recalibrate}
    if taken := [step for step, is_asked in steps.items() if is_asked]:
        named[f"before {' and '.join(taken)}"] = standings.by_rule
    named["plain average"] = standings.mean
    named["median"] = standings.median
    for name, standing in standings.benchmarks.items():
        named[f"{name} (benchmark)"] = standing
    named["last known truth"] = standings.last_truth
    for kind, standing in standings.oracles.items():
        named[f"{_ORACLES[kind]} (hindsight)"] = standing
    return named


def _data(standings: _Standings, test: Backtest) -> State:
    data = {
        "rounds": test.board.counts["rounds"],
        "missing_forecasts": test.board.counts["missing"],
        "loss": test.terms.loss_name,
        "metric": test.metric.title,
        "combination": standings.ours._asdict(),
        "mean": standings.mean._asdict(),
        "median": standings.median._asdict(),
        "benchmarks": _as_data(standings.benchmarks),
        "last_truth": standings.last_truth._asdict(),
        "oracles": _as_data(standings.oracles),
        "experts": _as_data(standings.experts),
        "regret": test.guarantee.regret,
        "bound": test.guarantee.bound,
        "guarantee": test.guarantee.text,
    }
    if standings.undesignated:
        data["not_designated"] = _as_data(standings.undesignated)
    if test.asked.recalibrate:
        data["uncalibrated"] = standings.by_rule._asdict()
    if test.asked.hierarchy:
        data["before_totals"] = standings.by_rule._asdict()
    return data


def _as_data(standings: dict[str, Standing]) -> State:
    return {name: standing._asdict() for name, standing in standings.items()}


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


def _expert_cautions(test: Backtest, experts: dict[str, Standing], n_scored: int) -> list[Note]:
    notes = []
    is_log_loss = test.terms.loss == "log"
    many = max(10, n_scored / 2)
    regulars = {name: own for name, own in experts.items() if own.rounds >= many}
    no_loss = 1e-9 if is_log_loss else 0
    perfect = [name for name, own in regulars.items() if abs(own.loss) <= no_loss]
    if perfect:
        advice = "If that is the truth again, leave it out with {ignore}."
        notes.append(Note(f"{listed(perfect)} never erred.", advice=advice))
    typical = np.median([own.score for own in experts.values() if own.rounds] or 0)
    far_off = [name for name, own in regulars.items() if own.score > _FAR_OFF * typical]
    if far_off and typical > 0 and not is_log_loss and can_be_tested(test.metric):
        text = f"{listed(far_off)} erred over five times as much as the median expert."
        notes.append(Note(text, advice="If that is no forecast, leave it out with {ignore}."))
    return notes


def _hindsight_cautions(test: Backtest, n_scored: int) -> list[Note]:
    if test.blends is None:
        return []
    texts = []
    if not test.blends.weights:
        texts.append("There are too many experts to find their best blend in hindsight.")
    if test.board.counts["gaps"]:
        texts.append("In hindsight, an expert with no forecast counts as giving the plain average.")
    n_fitted = test.blends.n_fitted
    if n_fitted < n_scored:
        texts.append(f"The best blends were fitted on {n_fitted:,} of the {test.outline.noun}s.")
    return list(map(Note, texts))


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
