"""From tables of held-out predictions to a fitted blend, and from that to test predictions."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.core.files import PathLike
from parimutuel.core.memory import release_memory
from parimutuel.evaluation.comparison import compare, fit_decision, measure_fit
from parimutuel.evaluation.entries import KINDS
from parimutuel.evaluation.metric import Target
from parimutuel.evaluation.metrics import METRICS, Metric
from parimutuel.evaluation.suspects import doubt_held_out, profile
from parimutuel.inputs.blend.held_out import open_truth, read_held_out, sort_out_truth
from parimutuel.inputs.blend.label_sets import lists_match, may_hold_lists
from parimutuel.inputs.blend.lineup import Lineup
from parimutuel.inputs.blend.model_files import find_models, without_bystanders
from parimutuel.inputs.blend.predictions import Schema
from parimutuel.inputs.blend.sample import Sample, read_sample
from parimutuel.inputs.blend.stack import Stack
from parimutuel.inputs.blend.truth import Roles, Truth, read_truth
from parimutuel.inputs.labels import find_named
from parimutuel.report.comparison import summarise_comparison
from parimutuel.report.credit import add_credit
from parimutuel.report.summary import Summary
from parimutuel.tables.options import ReadOptions, check_whole
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source, as_source
from parimutuel.tables.table import Table
from parimutuel.workflows.fitted_blend import (
    FittedBlend,
    add_reading,
    needed,
    pair_tests,
    refuse_absent,
)
from parimutuel.workflows.judging import Judging
from parimutuel.workflows.options import as_name, as_names
from parimutuel.workflows.result import Result
from parimutuel.workflows.saved_blend import apply_saved
from parimutuel.workflows.submission import Submission, add_decision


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
    grades: Any = None,
    max_agents: int | None = None,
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
        loss: `log` for class probabilities (the default), or `square` for numbers.
        group: A column of `truth`. Rows with the same value stay in the same fold.
        time: A column of `truth`. Each fold predicts later rows from earlier ones.
        ignore: Columns, or models, to leave out.
        positive: The class that a single column of probabilities, or F1, is for.
        grades: The classes in their order, if they are words that have one.
        max_agents: Use at most this many of the models.
        load: A saved blend to apply to `test`, in place of `held_out` and `truth`.

    Raises:
        InputError: If a table or an option cannot be used.
    """
    reading = ReadOptions(encoding, decimal, date_order, sheet, skip_footer)
    targets, id, ignored = list(dict.fromkeys(as_names(target))), as_name(id), as_names(ignore)
    if like is not None and test is None:
        raise InputError(advice="{like} needs {test}")
    if load is not None:
        for_fitting = held_out, truth, target, metric, group, time, max_agents, grades
        if test is None or any(it is not None for it in for_fitting):
            raise InputError(advice="{load} needs {test}, and takes no option that is for fitting")
        return apply_saved(
            Path(load).expanduser(), test, like, id, as_name(positive), ignored, reading
        )
    source = None if truth is None else as_source(truth, "truth")
    if source and (isinstance(truth, np.ndarray) or source.name.lower().endswith(".npy")):
        targets = targets or ["target"]
    if absent := ["{held_out}"] * (held_out is None) + ["{target}"] * (not targets):
        raise InputError(advice=f"blend needs {' and '.join(absent)}; or {{load}}")
    check_whole(max_agents, "max_agents", 1)
    judging = Judging.of(metric, loss, positive, grades).given_targets(targets)
    roles = Roles(targets[0], id, as_name(group), as_name(time), ignored, targets[1:])
    sample = None if like is None else read_sample(like, id, reading)
    others = [sample.table.source.path if sample else None]
    models = find_models(held_out, "oof", others)
    tests = find_models(
        test, "test", [*others, *([source.path] if source and not _is_archive(source) else [])]
    )
    if not models:
        raise InputError("there is no table of held-out predictions")
    if test is not None and not tests:
        raise InputError("there is no table of test predictions", advice="see {test}")
    models, tests, notes = without_bystanders(models, tests)
    result = _fit(source, models, tests, sample, roles, judging, max_agents, reading)
    result._summary.notes += notes
    return result


def _is_archive(source: Source) -> bool:
    """It may hold the test predictions as well as the truth."""
    return source.name.lower().endswith(".npz")


def _fit(
    truth: Source | None,
    models: dict[str, Source],
    tests: dict[str, Source],
    sample: Sample | None,
    roles: Roles,
    judging: Judging,
    max_agents: int | None,
    reading: ReadOptions,
) -> Result:
    source = truth or next(iter(models.values()))
    sources = [
        source,
        *models.values(),
        *tests.values(),
        *([sample.table.source] if sample else []),
    ]
    judging, kind, known, lineup = _read(
        truth, models, list(tests), sample, roles, judging, reading
    )
    schema, names = lineup.schema, list(lineup.sources)
    paired, notes = pair_tests(tests, names, lineup.left_out, schema, reading)
    event = _event(judging, lineup)
    metric = judging.metric_for(known.y, schema.classes, event)
    submission = Submission.under(metric, schema.targets or [schema.target], schema.classes, event)
    if known.sets:
        submission = Submission.of_labels(metric, known.sets, schema.target)
    notes += submission.check(sample) if tests else []
    lineup.warnings += doubt_held_out(
        lineup.stack, known.y, names, lineup.by_position, has_classes=kind.kind.has_classes
    )

    def fit() -> Blender:
        outcomes = schema.classes or schema.variables or schema.targets
        return kind.fit(
            lineup.stack, known.y, names, outcomes, max_agents, metric.aim if metric else None
        )

    blender = fit()
    if tests and (absent := [name for name in needed(blender) if name not in paired]):
        blender = _do_without(absent, blender, fit, lineup, known, metric)
    submission = replace(submission, decision=fit_decision(blender, lineup.stack, known.y, metric))
    summary = _assess(f"Blend for {source.title}", blender, lineup, known, metric)
    add_decision(summary, submission)
    summary.notes += notes
    usual = None if known.sets else profile(lineup.stack)
    fitted = FittedBlend(blender, schema, submission, lineup.readings, usual, lineup.left_out)
    lineup.stack = Stack(0)  # The test predictions need its room.
    release_memory()
    columns, tested = fitted.predict(paired, sample, reading) if tests else (None, None)
    add_reading(summary, names, lineup, tested, paired, roles.ignore)
    return Result(summary, columns, sources, fitted.save)


def _read(
    truth: Source | None,
    models: dict[str, Source],
    tests: list[str],
    sample: Sample | None,
    roles: Roles,
    judging: Judging,
    reading: ReadOptions,
) -> tuple[Judging, type[Blender], Truth, Lineup]:
    """The truth gives the schema, against which each model's table is then read."""
    source, is_model = truth or next(iter(models.values())), True
    if truth:
        models, is_model = sort_out_truth(models, truth, roles, tests, reading)
    table, found = open_truth(
        source, roles, sample.id if sample else None, reading, is_model=is_model
    )
    if not truth and not table.match(roles.target):
        text = f"the table has no column {roles.target!r}, only {listed(table.names)}"
        raise table.fault(text, advice="name the table that has it with {truth}")
    if judging.kind == "classes" and _predicts_items(table, roles, models, reading):
        judging = judging.for_labels()
    kind = judging.blender(table, roles.targets)
    advice = "to blend predictions of a number, pass {loss:square} or a {metric} such as rmse"
    known = read_truth(table, found, kind=kind.kind.name, if_numbers=advice)
    if judging.positive is not None:
        judging.event(known.classes)
    if judging.takes_grades():  # Else a lack of order would show first as a fault in a table.
        judging.metric_for(known.y, known.classes, None)
    schema = Schema(
        id=table.find(found.id) if found.id else roles.id or "",
        target=table.find(roles.target),
        classes=known.classes,
        positive=judging.positive,
        ignored=[name for name in (roles.group, roles.time, *roles.ignore) if name],
        is_open=True,
        n_known=len(known.classes or []),
        targets=list(map(table.find, roles.targets)) if roles.more_targets else [],
        grades=judging.ranks(known.classes) if judging.takes_grades() else None,
    )
    if known.sets:
        variables = known.sets.variables
        schema = replace(schema, targets=variables.columns, variables=variables.values)
    return judging, kind, known, read_held_out(models, table, known, schema, reading, roles.ignore)


def _predicts_items(
    truth: Table, roles: Roles, models: dict[str, Source], reading: ReadOptions
) -> bool:
    """Whether `cat dog` is two labels and not one class, which the first model's columns show."""
    target = truth.find(roles.target, "target")
    if not may_hold_lists(truth, target):
        return False
    first = read_table(next(iter(models.values())), [roles.id] if roles.id else [], reading)
    return lists_match(truth, target, first.names)


def _event(judging: Judging, lineup: Lineup) -> int | None:
    """Failing any other sign, it is the class that all the lone columns are named for."""
    classes = lineup.schema.classes or []
    named = {find_named(it.column, classes) for it in lineup.readings.values() if it.column}
    event = judging.event(lineup.schema.classes)
    return named.pop() if event is None and len(named) == 1 and len(classes) == 2 else event


def _do_without(
    absent: list[str],
    blender: Blender,
    fit: Callable[[], Blender],
    lineup: Lineup,
    known: Truth,
    metric: Metric | None,
) -> Blender:
    """Leave out models with no test table, if their weights are negative or hardly matter."""
    has_aim = (
        metric and metric.kind == "number" and not metric.aim.cost and not metric.higher_is_better
    )
    loss = metric if metric and has_aim else METRICS[blender.kind.metrics[0]].given(Target(known.y))
    with_them = measure_fit(blender, lineup.stack, known.y, loss)
    for name in absent:
        lineup.stack.drop(blender.names.index(name))
    if lineup.stack.unanswered().all():
        refuse_absent(absent)
    without = fit()
    by_chance = 5e-4 + min(2 * len(absent) / len(known.y), 0.02)
    rise = measure_fit(without, lineup.stack, known.y, loss) / (with_them + 1e-300) - 1
    weights = dict(zip(blender.names, next(iter(blender.terms.values())).values, strict=True))
    if rise > by_chance and (wanted := [name for name in absent if weights[name] > 0]):
        refuse_absent(wanted)
    cost = f"raises the {loss.title} by {rise:.1%}" if rise > by_chance else "costs next to nothing"
    lineup.notes.append(Note(f"Left out {listed(absent)}, with no test table; that {cost}."))
    return without


def _assess(
    title: str, blender: Blender, lineup: Lineup, known: Truth, metric: Metric | None
) -> Summary:
    release_memory()
    comparison = compare(blender, lineup.stack, known.y, known.folds, metric=metric)
    about = plural(len(blender.names), "model")
    about += f", {len(blender.classes):,} classes" if blender.classes else ""
    summary = summarise_comparison(title, len(known.y), about, comparison, blender, metric)
    n_skipped = int(lineup.stack.unanswered().sum())
    summary.data["skipped_rows"] = n_skipped
    for name, count in lineup.abstentions.items():
        summary.data["models"][name]["abstentions"] = count
    if blender.kind.name in KINDS:
        add_credit(summary, blender.names, comparison.members, comparison.y)
    if n_skipped:
        summary.notes.append(Note(f"Skipped {plural(n_skipped, 'row')} that no model predicts."))
    return summary
