"""The summary of a cross-validated comparison, for `classify` and `blend`."""

from typing import Any

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.core.arrays import answered
from parimutuel.core.checks import listed
from parimutuel.core.errors import Note
from parimutuel.evaluation.comparison import Comparison
from parimutuel.evaluation.metric import Target
from parimutuel.evaluation.metrics import METRICS, Metric
from parimutuel.evaluation.scores import Score
from parimutuel.report.comparison_figures import choose_figures
from parimutuel.report.summary import Listing, Summary, figure

_NO_REFIT = "(last column: the change if one abstains, with no refitting)"


def summarise_comparison(
    title: str,
    n_rows: int,
    about: str,
    comparison: Comparison,
    blender: Blender,
    main: Metric | None = None,
) -> Summary:
    """The blend is judged by the metric `main`, or else by its kind's first."""
    usual = [METRICS[name].given(Target(comparison.y)) for name in blender.kind.metrics]
    main, ours, names = main or usual[0], blender.kind.called, blender.names
    metrics = [main, *(it for it in usual if it.key != main.key)]
    taken = {ours, "mean", *comparison.baselines}
    labels = [f"{name} (model)" if name in taken else name for name in names]

    def methods_in(found: Comparison) -> dict[str, Any]:
        members = dict(zip(labels, found.members.swapaxes(0, 1), strict=True))
        return {ours: found.combined, "mean": found.mean, **found.baselines, **members}

    judged = comparison.decided or comparison
    methods, submitted = methods_in(comparison), methods_in(judged)
    scores = {
        label: {
            metric.key: comparison.score(submitted[label] if metric is main else it, metric)
            for metric in metrics
        }
        for label, it in methods.items()
    }
    counts = {label: int(answered(it).sum()) for label, it in methods.items()}
    sign, n_compared = -1 if main.higher_is_better else 1, len(comparison.y)
    leading = {label: it[main.key] for label, it in scores.items()}
    order = sorted(methods, key=lambda it: np.nan_to_num(sign * leading[it].value, nan=np.inf))

    header = ["", *(metric.heading.removesuffix(" score") for metric in metrics)]
    rows = [[label, *map(_with_error, scores[label].values())] for label in order]
    if min(counts.values()) < n_compared:
        header.append("Rows")
        rows = [[*row, f"{counts[row[0]]:,}"] for row in rows]
    rival = next(label for label in order if label != ours and counts[label] == n_compared)
    margin = judged.margin(submitted[rival], main)

    def as_data(label: str) -> dict[str, Any]:
        values = {key: it.value for key, it in scores[label].items()}
        errors = {f"{key}_se": it.standard_error for key, it in scores[label].items()}
        return values | errors | {"rows": counts[label]}

    learned = {key: term.values for key, term in blender.terms.items()}
    learned["importance"] = comparison.importance
    models = {
        name: as_data(label) | {key: values[i] for key, values in learned.items()}
        for i, (name, label) in enumerate(zip(names, labels, strict=True))
    }
    notes = [Note(text) for text in blender.remarks]
    if backward := [name for name, it in models.items() if it.get("auc", 1) < 0.35]:
        text = f"{listed(backward)} ranked the rows worse than chance. Are the classes swapped?"
        notes.append(Note(text))
    return Summary(
        title,
        _lead(n_rows, about, comparison),
        [
            Listing("Held-out scores, ± one standard error", header, rows, order.index(ours)),
            _learned(blender, comparison, usual[0]),
        ],
        _verdict(ours, rival, main, margin),
        {
            "compared_rows": n_compared,
            ours: as_data(ours),
            "mean": as_data("mean"),
            **{name.replace(" ", "_"): as_data(name) for name in comparison.baselines},
            "metric": main.name,
            "models": models,
            "margin": {"over": rival, main.key: margin.value, f"{main.key}_se": margin[1]},
            **blender.overall,
            "rows": n_rows,
        },
        choose_figures(comparison, blender, main, leading),
        notes,
    )


def _lead(n_rows: int, about: str, comparison: Comparison) -> str:
    """The line under the title, which says what the scores rest on."""
    n_folds, n_compared = comparison.fold.max() + 1, len(comparison.y)
    part = "" if n_compared == n_rows else f", on {n_compared:,} of the rows"
    method = f"{n_folds}-fold {comparison.folds.describe()}"
    return f"{n_rows:,} rows, {about}. Scores are from {method}{part}."


def _learned(blender: Blender, comparison: Comparison, metric: Metric) -> Listing:
    terms = list(blender.terms.values())
    who, rise = ("agents", "+.4f") if blender.kind.has_classes else ("models", "+.3g")
    rows = [
        [
            blender.names[i],
            *(format(term.values[i], term.spelling) for term in terms),
            format(comparison.importance[i], rise),
        ]
        for i in np.argsort(-terms[0].values, kind="stable")
    ]
    header = ["", *(term.title for term in terms), f"{metric.heading} without it"]
    return Listing(f"The {who} {_NO_REFIT}", header, rows)


def _with_error(score: Score) -> str:
    if np.isnan(score.standard_error):
        return figure(score.value)
    error = f"{score.standard_error:.4f}" if 1e-3 <= score.value < 10 else None
    return f"{figure(score.value)} ±{error or figure(score.standard_error, 2)}"


def _verdict(ours: str, rival: str, metric: Metric, margin: Score) -> str:
    if np.isnan(margin.value):
        return f"The {metric.title} is not defined for these truths."
    side = "below" if margin.value <= 0 else "above"
    doubt = "" if abs(margin.value) > 2 * margin.standard_error else ", which could be chance"
    return (
        f"The {ours}'s {metric.title} is {figure(abs(margin.value))} "
        f"± {figure(margin.standard_error)} {side} that of the best alternative ({rival}){doubt}."
    )
