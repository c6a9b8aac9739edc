"""A fitted blend's summary: its comparison, the models' credit, and what was set aside."""

from functools import partial

import numpy as np

from parimutuel.blending.blender import MANY_MODELS
from parimutuel.combining.undated import Combination, History
from parimutuel.core.checks import plural
from parimutuel.core.errors import Note
from parimutuel.core.memory import release_memory
from parimutuel.core.progress import underway
from parimutuel.evaluation.comparison import compare
from parimutuel.report.comparison import summarise_comparison
from parimutuel.report.credit import add_hindsight_credit
from parimutuel.report.summary import Summary
from parimutuel.report.wild_cells import add_wild_cells, find_oddest
from parimutuel.targets.metric import Metric
from parimutuel.workflows.blends.fitted import KEEP_WILD, cite_predictions
from parimutuel.workflows.blends.reading import HeldOut

_MOST_CREDITED = 3  # Of many models, in the summary.


def assess(
    held_out: HeldOut,
    history: History,
    combination: Combination,
    metric: Metric | None,
) -> Summary:
    release_memory()
    table, truth, lineup = held_out
    target = history.target
    blender = combination.blender
    comparison = compare(blender, history, truth.folds, metric)
    sizes = [plural(len(blender.names), "model"), target.describe()]
    title = f"Blend for {table.source.title}"
    summary = summarise_comparison(title, len(history.y), sizes, comparison, blender, metric)
    n_skipped = int(lineup.stack.unanswered().sum())
    summary.data["skipped_rows"] = n_skipped
    for name, n_wild in zip(blender.names, history.wild.predictions.sum(axis=0), strict=True):
        summary.data["models"][name]["abstentions"] = lineup.abstentions[name] + n_wild
    if not target.truth_shape:
        y, _, weight = comparison.judge
        most_shown = _MOST_CREDITED if len(blender.names) > MANY_MODELS else MANY_MODELS
        with underway("Giving credit"):
            add_hindsight_credit(
                summary, target, blender.names, comparison.members, y, weight, most_shown
            )
    if n_skipped:
        summary.notes.append(Note(f"Skipped {plural(n_skipped, 'row')} that no model predicts."))
    cite = partial(_cite, held_out, blender.names)
    add_wild_cells(summary, history.wild, blender.names, cite, "prediction", KEEP_WILD)
    return summary


def _cite(held_out: HeldOut, names: list[str], row: int, model: int | None) -> Note:
    table, truth, lineup = held_out
    if model is not None:
        return cite_predictions(lineup, names)(row, model)
    column = lineup.schema.truth
    if truth.target.truth_shape:
        (predictions,) = lineup.stack[np.array([row])]
        place, _ = find_oddest(truth.target, np.vstack([truth.y[row], predictions]), 0)
        column = truth.target.truth_columns[place]
    return table.cite(truth.rows[row], column)
