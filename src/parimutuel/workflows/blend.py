"""From tables of held-out predictions to a fitted blend, and from that to test predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parimutuel.combining.undated import Combination, History
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.core.files import PathLike
from parimutuel.core.memory import release_memory
from parimutuel.evaluation.comparison import compare
from parimutuel.evaluation.suspects import doubt_held_out, profile
from parimutuel.inputs.blend.held_out import open_truth, read_held_out, sort_out_truth
from parimutuel.inputs.blend.lineup import Lineup
from parimutuel.inputs.blend.model_files import find_models, without_bystanders
from parimutuel.inputs.blend.sample import Sample, read_sample
from parimutuel.inputs.blend.stack import Stack
from parimutuel.inputs.blend.truth import Roles, Truth
from parimutuel.report.comparison import summarise_comparison
from parimutuel.report.credit import add_hindsight_credit
from parimutuel.report.summary import Summary
from parimutuel.report.wild_cells import add_wild_cells, find_oddest
from parimutuel.tables.arrays import ARRAYS
from parimutuel.tables.options import ReadOptions, check_whole
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source, as_source
from parimutuel.tables.table import Table
from parimutuel.targets.metric import Metric
from parimutuel.targets.reading.schema import Schema
from parimutuel.workflows.blend_files import save_blend
from parimutuel.workflows.fitted_blend import (
    KEEP_WILD,
    FittedBlend,
    add_decision,
    add_reading,
    add_wild_tests,
    cite_predictions,
    needed,
    pair_tests,
    refuse_absent,
)
from parimutuel.workflows.judging import Judging
from parimutuel.workflows.options import Listed, as_name, as_names
from parimutuel.workflows.result import Result
from parimutuel.workflows.saved_blend import apply_saved

_IF_NUMBERS = (
    "to blend predictions of a number, pass {loss:square} or a {metric} such as rmse; "
    "for quantiles, {loss:pinball}"
)


def blend(
    held_out: Any = None,
    truth: Any = None,
    *,
    target: str | list[str] | None = None,
    id: str | None = None,
    test: Any = None,
    metric: str | Callable[..., float] | None = None,
    like: Any = None,
    loss: str | None = None,
    group: str | None = None,
    time: str | None = None,
    ignore: str | list[str] | None = None,
    positive: Any = None,
    grades: Listed = None,
    quantiles: Listed = None,
    max_agents: int | None = None,
    keep_wild: bool = False,
    load: PathLike | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    skip_footer: int | None = None,
) -> Result:
    """Combine several models' predictions, as `parimutuel blend` does.

    A table is a path, a pandas or Polars frame, or an array. The last five options settle doubts
    about a file, and the error that a doubt raises names the one to use.

    Args:
        held_out: The models' held-out predictions: `{model: table}`, a folder, a list of paths,
            or one table with a column for each model.
        truth: The table that holds the truth; by default, the first model's.
        target: The truth's column, or several: labels, or under a metric of numbers, numbers.
        id: The id's column. A table without it is matched by position.
        test: The same models' predictions for the rows to be blended, given in the same ways.
        metric: What to fit to and judge by: a name such as `"f1"`, a scikit-learn scorer, or a
            function of the truths and the predictions. It implies the kind of target.
        like: A sample submission, whose columns, ids and order the predictions take.
        loss: `log` for class probabilities (the default), `square` for numbers, or `pinball` for
            quantiles.
        group: A column of `truth`. Rows with the same value stay in the same fold.
        time: A column of `truth`. Each fold predicts later rows from earlier ones.
        ignore: Columns, or models, to leave out.
        positive: The class that a single column of probabilities, or F1, is for.
        grades: The classes in their order, if they are words that have one.
        quantiles: The levels of quantiles, if no column is named after them.
        max_agents: Use at most this many of the models.
        keep_wild: Whether to use even the values that are far from all the others.
        load: A saved blend to apply to `test`, in place of `held_out` and `truth`.

    Raises:
        InputError: If a table or an option cannot be used.
    """
    reading = ReadOptions(encoding, decimal, date_order, sheet, skip_footer)
    id = as_name(id)
    ignored = as_names(ignore)
    if like is not None and test is None:
        raise InputError(advice="{like} needs {test}")
    if load is not None:
        for_fitting = (held_out, truth, target, metric, group, time, max_agents, grades, quantiles)
        if test is None or any(option is not None for option in for_fitting):
            raise InputError(advice="{load} needs {test}, and takes no option that is for fitting")
        return apply_saved(
            Path(load).expanduser(),
            test,
            like,
            id=id,
            positive=as_name(positive),
            ignored=ignored,
            keep_wild=keep_wild,
            reading=reading,
        )

    truth_source = None if truth is None else as_source(truth, "truth")
    targets = list(dict.fromkeys(as_names(target)))
    if truth_source and (isinstance(truth, np.ndarray) or _ends_in(truth_source, ".npy")):
        targets = targets or ["target"]
    _require(held_out=held_out is not None, target=bool(targets))
    check_whole(max_agents, "max_agents", 1)
    judging = Judging.of(metric, loss, positive, grades, quantiles)
    roles = Roles(targets[0], id, as_name(group), as_name(time), ignored, targets[1:])
    sample = None if like is None else read_sample(like, id, reading)
    files, notes = _find_files(held_out, test, truth_source, sample)
    result = _blend(files, _Options(roles, judging, reading, max_agents, keep_wild))
    result._summary.notes += notes
    return result


class _Options(NamedTuple):
    roles: Roles
    judging: Judging
    reading: ReadOptions
    max_agents: int | None
    keep_wild: bool


@dataclass(frozen=True)
class _Files:
    models: dict[str, Source]
    tests: dict[str, Source]
    own_truth: Source | None  # If it is not to be found in the first model's table.
    sample: Sample | None

    @property
    def truth(self) -> Source:
        return self.own_truth or next(iter(self.models.values()))

    @property
    def sources(self) -> list[Source]:
        sample = [self.sample.table.source] if self.sample else []
        return [self.truth, *self.models.values(), *self.tests.values(), *sample]


class _HeldOut(NamedTuple):
    table: Table  # The truth's.
    truth: Truth
    lineup: Lineup


class _Fit(NamedTuple):
    history: History
    combination: Combination


def _require(**is_given: bool) -> None:
    absent = [f"{{{option}}}" for option, given in is_given.items() if not given]
    if absent:
        raise InputError(advice=f"blend needs {' and '.join(absent)}; or {{load}}")


def _ends_in(source: Source, suffix: str) -> bool:
    return source.name.lower().endswith(suffix)


def _find_files(
    held_out: object, test: object, truth: Source | None, sample: Sample | None
) -> tuple[_Files, list[Note]]:
    others = [sample.table.source.path if sample else None]
    models = find_models(held_out, "oof", others)
    if truth and not _ends_in(truth, ".npz"):  # An archive may hold the test predictions as well.
        others.append(truth.path)
    tests = find_models(test, "test", others)
    if not models:
        raise InputError("there is no table of held-out predictions")
    if test is not None and not tests:
        raise InputError("there is no table of test predictions", advice="see {test}")
    models, tests, notes = without_bystanders(models, tests)
    return _Files(models, tests, truth, sample), notes


def _blend(files: _Files, options: _Options) -> Result:
    held_out = _read(files, options)
    _, truth, lineup = held_out
    schema = lineup.schema
    target = schema.target
    names = list(lineup.sources)
    paired, notes = pair_tests(files.tests, names, lineup.left_out, schema, options.reading)
    metric = options.judging.metric_for(target, truth.y)
    submission = target.submission(schema.truth, metric)
    if files.tests:
        notes += submission.check(files.sample)

    def fit() -> _Fit:
        history = History.of(target, lineup.stack, truth.y, keep_wild=options.keep_wild)
        if metric:
            metric.check_truth(history.y)
        return _Fit(history, Combination.fit(history, names, metric, options.max_agents))

    history, combination = first = fit()
    lineup.warnings += doubt_held_out(
        target, history.predictions, history.y, names, lineup.by_position
    )
    absent = [name for name in needed(combination.blender) if name not in paired]
    if files.tests and absent:
        history, combination = _do_without(absent, first, fit, lineup, metric)
    submission = submission.deciding(combination.decision)
    summary = _assess(f"Blend for {files.truth.title}", held_out, history, combination, metric)
    add_decision(summary, submission)
    summary.notes += notes

    usual = None if target.has_partial_answers else profile(history.predictions)
    fitted = FittedBlend(combination, schema, submission, lineup.readings, usual, lineup.left_out)
    del history, first
    lineup.stack = Stack(0)  # The test predictions need its room.
    release_memory()
    tested = fitted.predict(paired, files.sample, options.reading) if files.tests else None
    ignored = options.roles.ignore
    add_reading(summary, names, lineup, tested.lineup if tested else None, paired, ignored)
    if tested:
        add_wild_tests(summary, names, tested, KEEP_WILD)
    columns = tested.columns if tested else None
    return Result(summary, columns, files.sources, partial(save_blend, fitted))


def _read(files: _Files, options: _Options) -> _HeldOut:
    """The truth gives the schema, against which each model's table is then read."""
    roles = options.roles
    reading = options.reading
    models = files.models
    is_model = True
    if files.own_truth:
        tests = list(files.tests)
        models, is_model = sort_out_truth(models, files.own_truth, roles, tests, reading)
    sample_id = files.sample.id if files.sample else None
    first_columns = cache(partial(_columns_of, next(iter(models.values())), roles, reading))
    table, found = open_truth(
        files.truth, roles, sample_id, first_columns, reading, is_model=is_model
    )
    if not files.own_truth and not table.match(roles.target):
        text = f"the table has no column {roles.target!r}, only {listed(table.names)}"
        raise table.fault(text, advice="name the table that has it with {truth}")

    truth = options.judging.read_truth(table, found, _IF_NUMBERS, first_columns)
    schema = Schema(
        truth.target,
        id=table.find(found.id) if found.id else roles.id or "",
        truth=table.find(roles.target),
        ignored=[name for name in (roles.group, roles.time, *roles.ignore) if name],
        is_held_out=True,
    )
    lineup = read_held_out(models, table, truth, schema, reading, roles.ignore)
    return _HeldOut(table, truth, lineup)


def _columns_of(model: Source, roles: Roles, reading: ReadOptions) -> list[str]:
    """Those that have no other role. An array has no names."""
    is_array_file = model.path is not None and model.path.suffix.lower() in ARRAYS
    if is_array_file or isinstance(model.content, np.ndarray):
        return []
    table = read_table(model, [roles.id] if roles.id else [], reading)
    return [name for name in table.names if name not in {*roles.named, *roles.ignore}]


def _do_without(
    absent: list[str],
    with_them: _Fit,
    fit: Callable[[], _Fit],
    lineup: Lineup,
    metric: Metric | None,
) -> _Fit:
    """Leave out models with no test table, if their weights are negative or hardly matter."""
    if not (metric and metric.aim is not None and not metric.higher_is_better):
        metric = lineup.schema.target.usual_metrics[0]
    blender = with_them.combination.blender
    loss_with_them = _own_loss(with_them, metric)
    for name in absent:
        lineup.stack.drop(blender.names.index(name))
    if lineup.stack.unanswered().all():
        refuse_absent(absent)
    without = fit()
    rise = _own_loss(without, metric) / (loss_with_them + 1e-300) - 1
    by_chance = 5e-4 + min(2 * len(absent) / len(without.history.y), 0.02)
    cost = "costs next to nothing"
    if rise > by_chance:
        weights = dict(zip(blender.names, blender.weights, strict=True))
        if wanted := [name for name in absent if weights[name] > 0]:
            refuse_absent(wanted)
        cost = f"raises the {metric.title} by {rise:.1%}"
    lineup.notes.append(Note(f"Left out {listed(absent)}, with no test table; that {cost}."))
    return without


def _own_loss(fit: _Fit, metric: Metric) -> float:
    """On the rows that it was fitted on."""
    sample = fit.history.sample()
    return metric.cost(sample.predicted_by(fit.combination.blender), sample.y)


def _assess(
    title: str,
    held_out: _HeldOut,
    history: History,
    combination: Combination,
    metric: Metric | None,
) -> Summary:
    release_memory()
    _, truth, lineup = held_out
    target = history.target
    blender = combination.blender
    comparison = compare(blender, history, truth.folds, metric)
    sizes = [plural(len(blender.names), "model"), target.describe()]
    summary = summarise_comparison(title, len(history.y), sizes, comparison, blender, metric)
    n_skipped = int(lineup.stack.unanswered().sum())
    summary.data["skipped_rows"] = n_skipped
    for name, n_wild in zip(blender.names, history.wild.predictions.sum(axis=0), strict=True):
        summary.data["models"][name]["abstentions"] = lineup.abstentions[name] + n_wild
    if not target.truth_shape:
        add_hindsight_credit(summary, target, blender.names, comparison.members, comparison.y)
    if n_skipped:
        summary.notes.append(Note(f"Skipped {plural(n_skipped, 'row')} that no model predicts."))
    cite = partial(_cite, held_out, blender.names)
    add_wild_cells(summary, history.wild, blender.names, cite, "prediction", KEEP_WILD)
    return summary


def _cite(held_out: _HeldOut, names: list[str], row: int, model: int | None) -> Note:
    table, truth, lineup = held_out
    if model is not None:
        return cite_predictions(lineup, names)(row, model)
    column = lineup.schema.truth
    if truth.target.truth_shape:
        (predictions,) = lineup.stack[np.array([row])]
        place, _ = find_oddest(truth.target, np.vstack([truth.y[row], predictions]), 0)
        column = truth.target.truth_columns[place]
    return table.cite(truth.rows[row], column)
