"""The parts of a forecast's summary that say how far to trust its gain."""

import numpy as np

from parimutuel.combining.dated import Rounds
from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.errors import Note
from parimutuel.core.figures import figure
from parimutuel.evaluation.backtest import Backtest, horizons
from parimutuel.evaluation.gains import Gain, gain_over, regret_in_score, scores_by
from parimutuel.report.summary import Listing, Summary
from parimutuel.targets.metric import Metric

LEAST_CHANGE = 5e-4  # Anything less would be shown as 0.0%.
_SIGNIFICANCE = 0.05
_MOST_VALUES = 12


def add_gains(summary: Summary, rounds: Rounds, test: Backtest, metric: Metric) -> None:
    mean = gain_over(test.mean, rounds, test, metric)
    median = gain_over(test.median, rounds, test, metric)
    others = {
        name: gain_over(losses, rounds, test, metric) for name, losses in test.benchmarks.items()
    }
    summary.data["gains"] = {
        "mean": mean._asdict(),
        "median": median._asdict(),
        "benchmarks": {name: gain._asdict() for name, gain in others.items()},
    }
    if not mean.series:
        return
    header = ["", "Ratio", "95% interval", "p", "Scale-free", "Series won"]
    if len(rounds.keys) <= 1:
        header = header[:-2]  # Those two compare series.
    named = [("plain average", mean), ("median", median), *others.items()]
    rows = [[name, *_gain_cells(gain)][: len(header)] for name, gain in named if gain.series]
    summary.listings.append(
        Listing(f"The combination's {metric.title} over each rival's", header, rows)
    )
    # The better of the two is the one to beat.
    name, harder = max(named[:2], key=lambda rival: rival[1].ratio)
    summary.verdict += _noise_verdict(name, harder)


def _noise_verdict(rival: str, gain: Gain) -> str:
    if np.isnan(gain.p_value):
        return " There are too few times to tell a gain from noise."
    if abs(gain.ratio - 1) >= LEAST_CHANGE:
        change = "gain over" if gain.ratio < 1 else "loss to"
        judgement = "is beyond noise" if gain.p_value < _SIGNIFICANCE else "could be noise"
        return f" Its {change} the {rival} {judgement}."
    return ""


def _gain_cells(gain: Gain) -> list[str]:
    def ratio(value: float) -> str:
        return f"{value:.3f}" if np.isfinite(value) else "n/a"

    interval = f"{gain.low:.3f} to {gain.high:.3f}" if np.isfinite(gain.high) else "n/a"
    p = "<0.001" if gain.p_value < 0.001 else ratio(gain.p_value)
    won = f"{gain.series_won:,} of {gain.series:,}"
    return [ratio(gain.ratio), interval, p, ratio(gain.scale_free), won]


def add_totals(summary: Summary, rounds: Rounds, test: Backtest, metric: Metric) -> None:
    """The scores for each value of each key."""
    summary.data["by_key"] = {}
    for key, (values, groups) in _groupings(rounds).items():
        _add_totals_by(summary, key, values, groups, test, metric)


def _add_totals_by(
    summary: Summary, key: str, values: list[str], groups: Integers, test: Backtest, metric: Metric
) -> None:
    scored = ~np.isnan(test.combined)

    def scores(losses: Floats) -> Floats:
        return scores_by(groups, np.where(scored, losses, np.nan), metric, len(values))

    counts = np.bincount(groups[scored], minlength=len(values))
    ours = scores(test.combined)
    mean = scores(test.mean)
    median = scores(test.median)
    benchmarks = {name: scores(losses) for name, losses in test.benchmarks.items()}
    summary.data["by_key"][key] = [
        {
            "value": value,
            "rounds": counts[g],
            "combination": ours[g],
            "mean": mean[g],
            "median": median[g],
            "benchmarks": {name: own[g] for name, own in benchmarks.items()},
        }
        for g, value in enumerate(values)
    ]
    shown = np.flatnonzero(counts)
    title = f"{metric.heading} by {key}"
    if len(shown) > _MOST_VALUES:
        n_shown = _MOST_VALUES // 2
        title += f" (the {n_shown} largest of {len(shown):,})"
        shown = shown[np.argsort(-ours[shown], kind="stable")[:n_shown]]
    rows = [
        [values[g], f"{counts[g]:,}", figure(ours[g]), figure(mean[g]), figure(median[g])]
        for g in shown
    ]
    if len(rows) > 1:
        header = ["", f"{test.rounds.noun.title()}s", "Combination", "Plain average", "Median"]
        summary.listings.append(Listing(title, header, rows))


def _groupings(rounds: Rounds) -> dict[str, tuple[list[str], Integers]]:
    """For each key, its values and each round's position among them."""
    found = {}
    for k, name in enumerate(rounds.key_names):
        values = sorted({key[k] for key in rounds.keys}, key=_numbers_first)
        place = {value: g for g, value in enumerate(values)}
        series_places = np.array([place[key[k]] for key in rounds.keys])
        found[name] = (values, series_places[rounds.series])
    steps = horizons(rounds)
    if steps.any():
        found.setdefault("horizon", ([str(n + 1) for n in range(steps.max() + 1)], steps))
    return found


def _numbers_first(value: str) -> tuple[float, str]:
    is_whole_number = value.removeprefix("-").isdecimal()
    number = float(value) if is_whole_number else np.inf
    return number, value


def add_regret(summary: Summary, rounds: Rounds, test: Backtest, metric: Metric) -> None:
    summary.data["regret_in_score"] = None
    if np.isnan(test.combined).all():
        return
    found = regret_in_score(rounds, test, metric)
    summary.data["regret_in_score"] = found._asdict()
    whose = "the combination's uncalibrated" if test.is_recalibrated else "the combination's"
    text = (
        f"The regret is {figure(found.regret)}: {whose} {metric.title} less that of "
        f"{found.expert}, on that expert's {rounds.noun}s. "
    )
    if found.bound is not None:
        text += f"It is guaranteed to be at most {figure(found.bound)}."
    elif test.run.bound is not None:
        text += "The rule's guarantee counts the wild values too, so it does not bound this."
    else:
        text += test.run.guarantee
    summary.notes.append(Note(text))
