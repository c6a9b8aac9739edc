"""The summary of a cross-validated comparison, for `classify` and `blend`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import parimutuel
from parimutuel.core.arrays import answered
from parimutuel.core.checks import listed
from parimutuel.evaluation.comparison import Comparison
from parimutuel.evaluation.scores import CLASS_METRICS, NUMBER_METRICS, Metric, Score
from parimutuel.experts.regression import Blend
from parimutuel.market.model import Market
from parimutuel.report.summary import Figure, Listing, Summary, figure

_NO_REFIT = "(last column: the change if one abstains, with no refitting)"
_TITLES = {
    "log_loss": "Log loss",
    "brier": "Brier",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "rmse": "RMSE",
    "mae": "MAE",
}


def summarise(
    title: str,
    lead: str,
    comparison: Comparison,
    names: Sequence[str],
    metrics: dict[str, Metric],
    ours: str,
) -> Summary:
    """The combination, called `ours`, is judged by the first of the metrics."""
    members = list(comparison.members.swapaxes(0, 1))
    labels = [f"{name} (model)" if name in {ours, "mean"} else name for name in names]
    methods = {
        ours: comparison.combined,
        "mean": comparison.mean,
        **dict(zip(labels, members, strict=True)),
    }
    scores = {label: comparison.scores(it, metrics) for label, it in methods.items()}
    counts = {label: int(answered(it).sum()) for label, it in methods.items()}
    main, n_rows = next(iter(metrics)), len(comparison.y)
    order = sorted(methods, key=lambda it: np.nan_to_num(scores[it][main].value, nan=np.inf))

    header = ["", *(_TITLES[metric] for metric in metrics)]
    rows = [[label, *map(_with_error, scores[label].values())] for label in order]
    if min(counts.values()) < n_rows:
        header.append("Rows")
        rows = [[*row, f"{counts[row[0]]:,}"] for row in rows]
    rival = next(label for label in order if label != ours and counts[label] == n_rows)
    margin = comparison.margin(methods[rival], metrics[main])

    def as_data(label: str) -> dict[str, Any]:
        errors = {f"{metric}_se": it.standard_error for metric, it in scores[label].items()}
        return (
            {metric: it.value for metric, it in scores[label].items()}
            | errors
            | {"rows": counts[label]}
        )

    def draw(ax: Any) -> None:
        losses = {label: it[main] for label, it in scores.items()}
        parimutuel.plot_comparison(losses, highlight=ours, ax=ax).set_xlabel(_TITLES[main])

    return Summary(
        title,
        lead,
        [Listing("Held-out scores, ± one standard error", header, rows, order.index(ours))],
        _verdict(ours, rival, _TITLES[main], margin),
        {
            "compared_rows": n_rows,
            ours: as_data(ours),
            "mean": as_data("mean"),
            "models": {name: as_data(label) for name, label in zip(names, labels, strict=True)},
            "margin": {"over": rival, main: margin.value, f"{main}_se": margin.standard_error},
        },
        [
            Figure(
                "Comparison",
                "Lower is better; bars are one standard error.",
                draw,
                _size(len(rows)),
            )
        ],
    )


def summarise_market(title: str, lead: str, comparison: Comparison, market: Market) -> Summary:
    names = market.agent_names_ or []
    summary = summarise(title, lead, comparison, names, CLASS_METRICS, "market")
    terms = {
        "wealth": market.wealth_,
        "eta": market.eta_,
        "temperature": market.temperature_,
        "importance": comparison.importance,
    }
    for i, name in enumerate(names):
        summary.data["models"][name] |= {term: values[i] for term, values in terms.items()}
    summary.data |= {"classes": market.classes_.tolist(), "sharpness": market.sharpness_}
    rows = [
        [names[i], f"{wealth:.3f}", f"{eta:.2f}", f"{temperature:.2f}", f"{rise:+.4f}"]
        for i in np.argsort(-market.wealth_, kind="stable")
        for wealth, eta, temperature, rise in [[values[i] for values in terms.values()]]
    ]
    header = ["", "Wealth", "Risk aversion", "Temperature", "Log loss without it"]
    summary.listings.append(Listing(f"The agents {_NO_REFIT}", header, rows))
    if backward := [name for name in names if summary.data["models"][name]["auc"] < 0.35]:
        summary.notes.append(
            f"{listed(backward)} ranked the rows worse than chance. Are the classes swapped?"
        )

    curves = {"market": comparison.combined, "mean": comparison.mean}
    summary.figures += [
        Figure(
            "Wealth",
            "Each agent's share, and its risk aversion η.",
            lambda ax: parimutuel.plot_wealth(market, ax=ax),
            _size(len(names) + 2),
        ),
        Figure(
            "Reliability",
            "On the dotted line, probabilities mean what they say.",
            lambda ax: parimutuel.plot_reliability(curves, comparison.y, ax=ax),
        ),
        Figure(
            "Agreement",
            "How often two agents pick the same class. Good agents that disagree add the most.",
            lambda ax: parimutuel.plot_agreement(comparison.members, names=names, ax=ax),
            (5.6, max(3.8, _size(len(names))[1])),
        ),
    ]
    return summary


def summarise_blend(
    title: str, lead: str, comparison: Comparison, blend: Blend, names: list[str]
) -> Summary:
    summary = summarise(title, lead, comparison, names, NUMBER_METRICS, "blend")
    for name, weight, rise in zip(names, blend.weights, comparison.importance, strict=True):
        summary.data["models"][name] |= {"weight": weight, "importance": rise}
    summary.data |= {"intercept": blend.intercept, "slope": blend.slope}
    rows = [
        [names[i], f"{blend.weights[i]:.3f}", f"{comparison.importance[i]:+.3g}"]
        for i in np.argsort(-blend.weights, kind="stable")
    ]
    summary.listings.append(
        Listing(f"The models {_NO_REFIT}", ["", "Weight", "RMSE without it"], rows)
    )
    if blend.intercept or blend.slope != 1:
        summary.notes.append(
            f"The blend is {blend.intercept:.4g} + {blend.slope:.4g} × the weighted mean."
        )
    return summary


def _with_error(score: Score) -> str:
    if np.isnan(score.standard_error):
        return figure(score.value)
    error = f"{score.standard_error:.4f}" if 1e-3 <= score.value < 10 else None
    return f"{figure(score.value)} ±{error or figure(score.standard_error, 2)}"


def _verdict(ours: str, rival: str, metric: str, margin: Score) -> str:
    side = "below" if margin.value <= 0 else "above"
    doubt = "" if abs(margin.value) > 2 * margin.standard_error else ", which could be chance"
    metric = metric if metric.isupper() else metric.lower()
    return (
        f"The {ours}'s {metric} is {figure(abs(margin.value))} "
        f"± {figure(margin.standard_error)} {side} that of the best alternative ({rival}){doubt}."
    )


def _size(n_bars: int) -> tuple[float, float]:
    return 5.6, float(np.clip(1 + 0.22 * n_bars, 2.4, 7.5))
