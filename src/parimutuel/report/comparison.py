"""The summary of a cross-validated comparison, for `classify` and `blend`."""

from typing import NamedTuple

import numpy as np

from parimutuel.blending.blender import MANY_MODELS, Blender
from parimutuel.core.arrays import Floats, answered
from parimutuel.core.checks import listed
from parimutuel.core.errors import Note
from parimutuel.core.figures import figure
from parimutuel.core.progress import counted
from parimutuel.evaluation.comparison import Comparison
from parimutuel.evaluation.scores import Score
from parimutuel.report.comparison_figures import choose_figures
from parimutuel.report.few import add_few
from parimutuel.report.summary import Listing, Summary
from parimutuel.targets.metric import Metric

_NO_REFIT = "(last column: the change if one abstains, with no refitting)"
_BACKWARD_AUC = 0.35
# Of many models, a terminal shows the scores of so many, and what was learned of so many.
_BEST_SHOWN = 3
_WEIGHTIEST_SHOWN = 5


class _Standing(NamedTuple):
    """One method's scores, by their metrics' keys, on the rows that it predicts."""

    scores: dict[str, Score]
    n_rows: int

    def as_data(self) -> dict[str, float]:
        values = {key: score.value for key, score in self.scores.items()}
        errors = {f"{key}_se": score.standard_error for key, score in self.scores.items()}
        return values | errors | {"rows": self.n_rows}


def summarise_comparison(
    title: str,
    n_rows: int,
    sizes: list[str],
    comparison: Comparison,
    blender: Blender,
    main: Metric | None = None,
) -> Summary:
    """The blend is judged by the metric `main`, or else by its target's first."""
    usual = comparison.target.usual_metrics
    main = main or usual[0]
    metrics = [main, *(metric for metric in usual if metric.key != main.key)]
    ours = blender.called
    taken = {ours, "mean", *comparison.baselines}
    labels = [f"{name} (model)" if name in taken else name for name in blender.names]
    judged = comparison.decided or comparison
    submitted = _methods(judged, ours, labels)
    methods = _methods(comparison, ours, labels)
    standings = {
        label: _standing(comparison, predictions, submitted[label], metrics)
        for label, predictions in counted(methods.items(), "Scoring", len(methods))
    }
    leading = {label: standing.scores[main.key] for label, standing in standings.items()}
    order = _best_first(leading, main)
    n_compared = len(comparison.judge.y)
    complete = [label for label in order if standings[label].n_rows == n_compared]
    rival = next(label for label in complete if label != ours)
    margin = comparison.judge.difference(main, judged.combined, submitted[rival])

    models = _model_data(blender, comparison, [standings[label] for label in labels])
    data = {
        "compared_rows": n_compared,
        ours: standings[ours].as_data(),
        "mean": standings["mean"].as_data(),
        **{name.replace(" ", "_"): standings[name].as_data() for name in comparison.baselines},
        "metric": main.name,
        "models": models,
        "margin": {"over": rival, main.key: margin.value, f"{main.key}_se": margin.standard_error},
        **blender.overall,
        "rows": n_rows,
    }
    ranked = {label: standings[label] for label in order}
    summary = Summary(
        title=title,
        lead=_lead(n_rows, sizes, comparison),
        listings=[_scores(ranked, metrics, ours, labels), _learned(blender, comparison, usual[0])],
        verdict=_verdict(ours, rival, main, margin),
        data=data,
        figures=choose_figures(comparison, blender, main, leading),
        notes=_notes(blender, models),
        is_brief=len(labels) > MANY_MODELS,
    )
    add_few(summary, comparison, blender.names, main)
    return summary


def _best_first(scores: dict[str, Score], metric: Metric) -> list[str]:
    """A score that is not defined comes last."""
    sign = -1 if metric.higher_is_better else 1
    return sorted(scores, key=lambda label: np.nan_to_num(sign * scores[label].value, nan=np.inf))


def _model_data(
    blender: Blender, comparison: Comparison, standings: list[_Standing]
) -> dict[str, dict[str, float]]:
    """Each model's scores, and what the blend has learned of it."""
    learned = {key: term.values for key, term in blender.terms.items()}
    learned["importance"] = comparison.importance
    return {
        name: standing.as_data() | {key: values[i] for key, values in learned.items()}
        for i, (name, standing) in enumerate(zip(blender.names, standings, strict=True))
    }


def _notes(blender: Blender, models: dict[str, dict[str, float]]) -> list[Note]:
    notes = [Note(text) for text in blender.remarks]
    backward = [name for name, data in models.items() if data.get("auc", 1) < _BACKWARD_AUC]
    if backward:
        text = f"{listed(backward)} ranked the rows worse than chance. Are the classes swapped?"
        notes.append(Note(text))
    return notes


def _methods(comparison: Comparison, ours: str, labels: list[str]) -> dict[str, Floats]:
    members = dict(zip(labels, comparison.members.swapaxes(0, 1), strict=True))
    return {ours: comparison.combined, "mean": comparison.mean, **comparison.baselines, **members}


def _standing(
    comparison: Comparison, predictions: Floats, submitted: Floats, metrics: list[Metric]
) -> _Standing:
    """The first metric scores what would be submitted, which may be labels."""
    main, *others = metrics
    scores = {main.key: comparison.judge.score(main, submitted)}
    scores |= {metric.key: comparison.judge.score(metric, predictions) for metric in others}
    return _Standing(scores, int(answered(predictions).sum()))


def _scores(
    ranked: dict[str, _Standing], metrics: list[Metric], ours: str, models: list[str]
) -> Listing:
    header = ["", *(metric.heading.removesuffix(" score") for metric in metrics)]
    rows = [
        [label, *map(_with_error, standing.scores.values())] for label, standing in ranked.items()
    ]
    counts = [standing.n_rows for standing in ranked.values()]
    if min(counts) < max(counts):
        header.append("Rows")
        rows = [[*row, f"{count:,}"] for row, count in zip(rows, counts, strict=True)]
    brief = None
    if len(models) > MANY_MODELS:
        of_models = np.flatnonzero(np.isin(list(ranked), models))
        brief = np.delete(np.arange(len(rows)), of_models[_BEST_SHOWN:]).tolist()
    title = "Held-out scores, ± one standard error"
    return Listing(title, header, rows, list(ranked).index(ours), brief)


def _lead(n_rows: int, sizes: list[str], comparison: Comparison) -> str:
    """The line under the title, which says what the scores rest on."""
    about = ", ".join(filter(None, sizes))
    _, fold, weight = comparison.judge
    n_folds = fold.max() + 1
    n_compared = len(fold)
    part = "" if n_compared == n_rows else f", on {n_compared:,} of the rows"
    method = f"{n_folds}-fold {comparison.folds.describe()}"
    rows = "rows" if weight is None else "weighted rows"
    return f"{n_rows:,} {rows}, {about}. Scores are from {method}{part}."


def _learned(blender: Blender, comparison: Comparison, metric: Metric) -> Listing:
    terms = list(blender.terms.values())
    rise = "+.4f" if comparison.target.is_bounded else "+.3g"
    rows = [
        [
            blender.names[i],
            *(format(term.values[i], term.spelling) for term in terms),
            format(comparison.importance[i], rise),
        ]
        for i in np.argsort(-blender.weights, kind="stable")
    ]
    header = ["", *(term.title for term in terms), f"{metric.heading} without it"]
    brief = list(range(_WEIGHTIEST_SHOWN)) if len(rows) > MANY_MODELS else None
    return Listing(f"The {blender.members_called} {_NO_REFIT}", header, rows, brief=brief)


def _with_error(score: Score) -> str:
    if np.isnan(score.standard_error):
        return figure(score.value)
    has_four_decimals = 1e-3 <= score.value < 10
    error = f"{score.standard_error:.4f}" if has_four_decimals else figure(score.standard_error, 2)
    return f"{figure(score.value)} ±{error}"


def _verdict(ours: str, rival: str, metric: Metric, margin: Score) -> str:
    if np.isnan(margin.value):
        return f"The {metric.title} is not defined for these truths."
    is_ahead = margin.value >= 0 if metric.higher_is_better else margin.value <= 0
    side = "better than" if is_ahead else "worse than"
    doubt = "" if abs(margin.value) > 2 * margin.standard_error else ", which could be chance"
    return (
        f"The {ours}'s {metric.title} is {figure(abs(margin.value))} "
        f"± {figure(margin.standard_error)} {side} that of the best alternative ({rival}){doubt}."
    )
