"""From tables of held-out predictions to a fitted blend, and from that to test predictions."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from parimutuel.core.errors import InputError
from parimutuel.core.files import PathLike
from parimutuel.core.memory import release_memory
from parimutuel.evaluation.suspects import profile
from parimutuel.inputs.blend.sample import read_sample
from parimutuel.inputs.blend.stack import Stack
from parimutuel.inputs.blend.truth import Roles
from parimutuel.tables.options import ReadOptions, check_whole
from parimutuel.tables.source import as_source
from parimutuel.workflows.blends.assessing import assess
from parimutuel.workflows.blends.files import Files
from parimutuel.workflows.blends.fitted import (
    KEEP_WILD,
    FittedBlend,
    add_decision,
    add_reading,
    add_wild_tests,
)
from parimutuel.workflows.blends.fitting import fit_blend
from parimutuel.workflows.blends.new_tables import NewTables
from parimutuel.workflows.blends.reading import Options, read
from parimutuel.workflows.blends.saved import apply_saved
from parimutuel.workflows.blends.state import save_blend
from parimutuel.workflows.judging import Judging
from parimutuel.workflows.options import Listed, as_name, as_names
from parimutuel.workflows.result import Result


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
    weight: str | None = None,
    only: str | list[str] | None = None,
    ignore: str | list[str] | None = None,
    log_scale: str | list[str] | None = None,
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
        group: A column of `truth`. Rows with the same value stay in the same fold, and count
            for less if they are alike.
        time: A column of `truth`. Each fold predicts later rows from earlier ones, and rows
            that are near in time count for less if they are alike.
        weight: A column of `truth`, which weights the rows in the fit and in every score.
        only: The models to use, by name or by a pattern such as `"lgb*"`.
        ignore: Columns, or models, to leave out.
        log_scale: Models that predict a logarithm of the truth, by name or by pattern. Most are
            recognised without it.
        positive: The class that a single column of probabilities, or F1, is for.
        grades: The classes in their order, if they are words that have one.
        quantiles: The levels of quantiles, if no column is named after them.
        max_agents: Use at most this many of the models.
        keep_wild: Whether to use even the values that are far from all the others, and the
            models that seem to leak; and to let predictions pass the limits of the truths.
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
        for_reading = (weight, only, log_scale)
        if test is None or any(option is not None for option in (*for_fitting, *for_reading)):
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
    if truth_source and (
        isinstance(truth, np.ndarray) or truth_source.name.lower().endswith(".npy")
    ):
        targets = targets or ["target"]
    _require(held_out=held_out is not None, target=bool(targets))
    check_whole(max_agents, "max_agents", 1)
    judging = Judging.of(metric, loss, positive, grades, quantiles)
    roles = Roles(
        targets[0], id, as_name(group), as_name(time), ignored, targets[1:], as_name(weight)
    )
    sample = None if like is None else read_sample(like, id, reading)
    files = Files.find(held_out, test, truth_source, sample, id, as_names(only), reading)
    return _blend(
        files, Options(roles, judging, reading, as_names(log_scale), max_agents, keep_wild)
    )


def _require(**is_given: bool) -> None:
    absent = [f"{{{option}}}" for option, given in is_given.items() if not given]
    if absent:
        raise InputError(advice=f"blend needs {' and '.join(absent)}; or {{load}}")


def _blend(files: Files, options: Options) -> Result:
    held_out = read(files, options)
    _, truth, lineup = held_out
    schema = lineup.schema
    target = schema.target
    metric = options.judging.metric_for(target, truth.y, is_weighted=truth.weight is not None)
    submission = target.submission(schema.truth, metric)
    tests = None
    notes = []
    if files.tests:
        tests = NewTables.pair(
            files.tests,
            list(lineup.sources),
            lineup.left_out,
            schema,
            files.sample,
            options.reading,
            keep_wild=options.keep_wild,
        )
        notes = tests.notes + submission.check(files.sample)

    history, combination, leaks = fit_blend(held_out, tests, metric, options)
    submission = submission.deciding(combination.decision)
    summary = assess(held_out, history, combination, metric)
    summary.data["leaks"] = leaks
    add_decision(summary, submission)
    summary.notes += notes

    usual = None if target.has_partial_answers else profile(history.predictions)
    fitted = FittedBlend(combination, schema, submission, lineup.readings, usual, lineup.left_out)
    del history
    lineup.stack = Stack(0)  # The test predictions need its room.
    release_memory()
    tested = fitted.predict(tests) if tests else None
    names = combination.blender.names
    paired = tests.paired if tests else {}
    ignored = options.roles.ignore
    add_reading(summary, names, lineup, tested.lineup if tested else None, paired, ignored)
    if tested:
        add_wild_tests(summary, names, tested, KEEP_WILD)
    summary.notes += files.notes
    columns = tested.columns if tested else None
    return Result(summary, columns, files.sources, partial(save_blend, fitted))
