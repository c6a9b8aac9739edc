"""From a saved blend and new tables to predictions."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.inputs.blend.model_files import find_models
from parimutuel.inputs.blend.sample import read_sample
from parimutuel.report.summary import Summary
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import as_source
from parimutuel.workflows.fitted_blend import (
    FittedBlend,
    add_reading,
    pair_tests,
)
from parimutuel.workflows.judging import Judging
from parimutuel.workflows.result import Result
from parimutuel.workflows.submission import add_decision


def apply_saved(
    saved: Path,
    test: Any,
    like: Any,
    id: str | None,
    positive: str | None,
    ignored: list[str],
    reading: ReadOptions,
) -> Result:
    source = as_source(saved, "load")
    if not saved.is_file():
        raise source.fault("no such file")
    try:
        fitted = FittedBlend.load(saved)
    except ValueError as error:
        raise InputError(str(error), advice="see {load}") from None
    names, schema = fitted.blender.names, fitted.schema
    if not names:
        raise source.fault("this market's agents have no names to pair with files")
    if not (id or schema.id or schema.target):
        raise source.fault("this blend does not say which column is the id", advice="pass {id}")
    schema = replace(
        schema,
        id=id or schema.id,
        positive=positive or schema.positive,
        ignored=[*schema.ignored, *ignored],
    )
    submission = fitted.submission
    if submission.event is None:
        event = Judging(None, positive=schema.positive).event(schema.classes)
        submission = replace(submission, event=event)
    fitted = replace(fitted, schema=schema, submission=submission)
    sample = None if like is None else read_sample(like, schema.id, reading)
    others = [saved, sample.table.source.path if sample else None]
    tests = find_models(test, "test", others)
    paired, notes = pair_tests(tests, names, fitted.left_out, schema, reading)
    notes += submission.check(sample)
    columns, lineup = fitted.predict(paired, sample, reading)

    weights = next(iter(fitted.blender.terms.values())).values
    models = {
        name: {"weight": weight, "abstentions": lineup.abstentions.get(name)}
        for name, weight in zip(names, weights, strict=True)
    }
    n_rows = lineup.stack.shape[0]
    lead = f"{n_rows:,} rows, from the models {listed(list(lineup.abstentions), 20)}."
    data = {"rows": n_rows, "models": models}
    summary = Summary(f"Blend from {saved.name}", lead, [], "", data, notes=notes)
    add_decision(summary, submission)
    add_reading(summary, names, None, lineup, paired, ignored)
    return Result(
        summary, columns, [source, *tests.values(), *([sample.table.source] if sample else [])]
    )
