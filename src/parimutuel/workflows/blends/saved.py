"""From a saved blend and new tables to predictions."""

from dataclasses import replace
from pathlib import Path

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.inputs.blend.sample import read_sample
from parimutuel.report.summary import Summary
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source, as_source
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.kinds.classes.submission import ClassSubmission
from parimutuel.targets.screen.predictions import Screen
from parimutuel.workflows.blends.files import find_new
from parimutuel.workflows.blends.fitted import (
    KEEP_WILD,
    FittedBlend,
    add_decision,
    add_reading,
    add_wild_tests,
)
from parimutuel.workflows.blends.new_tables import NewTables
from parimutuel.workflows.blends.state import load_blend
from parimutuel.workflows.result import Result


def apply_saved(
    saved: Path,
    test: object,
    like: object,
    *,
    id: str | None,
    positive: str | None,
    ignored: list[str],
    keep_wild: bool,
    reading: ReadOptions,
) -> Result:
    source = as_source(saved, "load")
    fitted = _with_positive(_open(saved, source, id, ignored), positive)
    blender = fitted.combination.blender
    names = blender.names
    if keep_wild:
        screen = Screen.lenient(fitted.combination.screen.base_rate, len(names))
        fitted = replace(
            fitted, combination=replace(fitted.combination, screen=screen, limits=None)
        )
    sample = None if like is None else read_sample(like, fitted.schema.id, reading)
    sample_sources = [sample.table.source] if sample else []
    others = [saved, *(source.path for source in sample_sources)]
    tests, paths = find_new(test, names, others, sample, fitted.schema.id, reading)
    paired = NewTables.pair(
        tests, names, fitted.left_out, fitted.schema, sample, reading, keep_wild=keep_wild
    )
    notes = paired.notes + fitted.submission.check(sample)
    tested = fitted.predict(paired)

    abstentions = tested.lineup.abstentions
    models = {
        name: {"weight": weight, "abstentions": abstentions.get(name)}
        for name, weight in zip(names, blender.weights, strict=True)
    }
    n_rows = tested.lineup.stack.shape[0]
    lead = f"{n_rows:,} rows, from the models {listed(list(abstentions), 20)}."
    data = {"rows": n_rows, "models": models}
    summary = Summary(f"Blend from {saved.name}", lead, [], "", data, notes=notes)
    add_decision(summary, fitted.submission)
    add_reading(summary, names, None, tested.lineup, paired.paired, ignored)
    add_wild_tests(summary, names, tested, KEEP_WILD)
    return Result(summary, tested.columns, [source, *paths, *sample_sources])


def saved_models(saved: Path) -> list[str]:
    fitted = _load(saved)
    return [*fitted.combination.blender.names, *fitted.left_out]


def _load(saved: Path) -> FittedBlend:
    if not saved.is_file():
        raise as_source(saved, "load").fault("no such file")
    try:
        return load_blend(saved)
    except ValueError as error:
        raise InputError(str(error), advice="see {load}") from None


def _open(saved: Path, source: Source, id: str | None, ignored: list[str]) -> FittedBlend:
    fitted = _load(saved)
    schema = fitted.schema
    if not fitted.combination.blender.names:
        raise source.fault("this market's agents have no names to pair with files")
    if not (id or schema.id or schema.truth):
        raise source.fault("this blend does not say which column is the id", advice="pass {id}")
    return replace(fitted, schema=replace(schema.ignoring(ignored), id=id or schema.id))


def _with_positive(fitted: FittedBlend, positive: str | None) -> FittedBlend:
    """The user may say now which class a lone column is for."""
    target = fitted.schema.target
    submission = fitted.submission
    if not isinstance(target, Classes) or not isinstance(submission, ClassSubmission):
        return fitted
    target = target.with_positive(positive or target.positive)
    if submission.event is None:
        submission = replace(submission, event=target.event)
    return replace(fitted, schema=replace(fitted.schema, target=target), submission=submission)
