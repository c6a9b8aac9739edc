"""The parts of a forecast's summary that say how far to trust its gain."""

import numpy as np

from parimutuel.core.errors import Note
from parimutuel.core.figures import figure
from parimutuel.evaluation.backtest import Backtest
from parimutuel.evaluation.gains import Gain, can_be_tested, gain_over, regret_in_score
from parimutuel.evaluation.scoreboard import BENCHMARK, MEAN, MEDIAN, OURS
from parimutuel.report.summary import Listing, Summary

LEAST_CHANGE = 5e-4  # Anything less would be shown as 0.0%.
_SIGNIFICANCE = 0.05


def add_gains(summary: Summary, test: Backtest) -> None:
    mean = gain_over(MEAN, test)
    median = gain_over(MEDIAN, test)
    others = {method.name: gain_over(method, test) for method in test.board.methods(BENCHMARK)}
    summary.data["gains"] = {
        "mean": mean._asdict(),
        "median": median._asdict(),
        "benchmarks": {name: gain._asdict() for name, gain in others.items()},
    }
    if not mean.series:
        return
    header = ["", "Ratio", "95% interval", "p", "Scale-free", "Series won"]
    if len(test.outline.keys) <= 1:
        header = header[:-2]  # Those two compare series.
    named = [("plain average", mean), ("median", median), *others.items()]
    rows = [[name, *_gain_cells(gain)][: len(header)] for name, gain in named if gain.series]
    summary.listings.append(
        Listing(f"The combination's {test.metric.title} over each rival's", header, rows)
    )
    # The better of the two is the one to beat.
    name, harder = max(named[:2], key=lambda rival: rival[1].ratio)
    if can_be_tested(test.metric):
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


def add_regret(summary: Summary, test: Backtest) -> None:
    summary.data["regret_in_score"] = None
    if not test.board.total(OURS).n[0]:
        return
    found = regret_in_score(test)
    summary.data["regret_in_score"] = found._asdict()
    is_adjusted = test.asked.recalibrate or test.asked.hierarchy
    whose = "the rule's own" if is_adjusted else "the combination's"
    text = (
        f"The regret is {figure(found.regret)}: {whose} {test.metric.title} less that of "
        f"{found.expert}, on that expert's {test.outline.noun}s. "
    )
    if found.bound is not None:
        text += f"It is guaranteed to be at most {figure(found.bound)}."
    elif test.guarantee.bound is not None:
        text += "The rule's guarantee counts the wild values too, so it does not bound this."
    else:
        text += test.guarantee.text
    summary.notes.append(Note(text))
