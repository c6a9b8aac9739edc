"""A blend with all that it needs for new tables: how to read them, and what to write."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from parimutuel.blending.blender import Blender, load_blender, save_blender
from parimutuel.core.checks import listed, refuse_first
from parimutuel.core.errors import InputError, Note
from parimutuel.evaluation.suspects import Profile, compare_profiles, profile
from parimutuel.inputs.blend.forms import Reading
from parimutuel.inputs.blend.layouts import split_models
from parimutuel.inputs.blend.lineup import Lineup, line_up_tests
from parimutuel.inputs.blend.model_files import find_model, pair
from parimutuel.inputs.blend.predictions import Schema
from parimutuel.inputs.blend.sample import Sample
from parimutuel.report.files import ModelFiles, add_files, merge_alike
from parimutuel.report.summary import Summary
from parimutuel.tables.header import fold
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
from parimutuel.tables.write import Column
from parimutuel.workflows.submission import Submission

_SAVED_OF_SCHEMA = (
    "id",
    "target",
    "positive",
    "ignored",
    "n_known",
    "targets",
    "variables",
    "grades",
)


@dataclass(frozen=True)
class FittedBlend:
    blender: Blender
    schema: Schema
    submission: Submission
    readings: dict[str, Reading]
    held_out: Profile | None = None
    left_out: list[str] = field(default_factory=list)  # Models that the user ignores.

    def save(self, path: Path) -> None:
        files = {name: getattr(self.schema, name) for name in _SAVED_OF_SCHEMA} | {
            "columns": {name: it.column for name, it in self.readings.items() if it.column},
            "forms": {name: it.form for name, it in self.readings.items()},
            "submission": self.submission.to_state(),
            "held_out": self.held_out and self.held_out._asdict(),
            "left_out": self.left_out,
        }
        save_blender(path, self.blender, files)

    @classmethod
    def load(cls, path: Path) -> "FittedBlend":
        """A market saved from Python says nothing of tables, and 0.1.0 said less."""
        blender, files = load_blender(path)
        saved: Any = {"id": "", "target": "", "classes": blender.classes}
        saved |= {name: files[name] for name in _SAVED_OF_SCHEMA if name in files}
        schema = Schema(**saved)
        columns, forms = files.get("columns", {}), files.get("forms", {})
        if not forms and files and blender.classes:
            forms = dict.fromkeys(blender.names, "probabilities")
        readings = {name: Reading(columns.get(name), forms.get(name)) for name in blender.names}
        submission = Submission.under(None, [schema.target], blender.classes, None)
        if "submission" in files:
            submission = Submission.from_state(files["submission"])
        held_out = files.get("held_out") and Profile(**files["held_out"])
        return cls(blender, schema, submission, readings, held_out, files.get("left_out", []))

    def predict(
        self, tests: dict[str, Source], sample: Sample | None, options: ReadOptions
    ) -> tuple[list[Column], Lineup]:
        """`tests` are paired already."""
        names, members = self.blender.names, self.blender.members
        if absent := [name for name in needed(self.blender) if name not in tests]:
            refuse_absent(absent)
        used = {name: it for name, it in tests.items() if members[names.index(name)]}
        rows = (sample.order, sample.id) if sample else None
        lineup = line_up_tests(used, names, self.schema, options, self.readings, rows)

        def unserved(row: int) -> InputError:
            which = (
                f"row {row + 1}" if lineup.ids is None else f"the id {lineup.ids[row].as_py()!r}"
            )
            return InputError(f"no model of the blend has a test prediction for {which}")

        refuse_first(lineup.stack.unanswered(members), unserved)
        predictions = self.blender.decide(lineup.stack)
        refuse_first(np.isnan(predictions), lambda row, *_: unserved(row))
        if self.held_out is not None:
            has_classes = self.blender.kind.has_classes
            lineup.warnings += compare_profiles(
                self.held_out, profile(lineup.stack), names, has_classes=has_classes
            )
        return self.submission.columns(predictions, lineup.id_column, sample), lineup


def pair_tests(
    tests: dict[str, Source],
    names: list[str],
    left_out: list[str],
    schema: Schema,
    options: ReadOptions,
) -> tuple[dict[str, Source], list[Note]]:
    found = split_models(tests, "test", schema, options, [*names, *left_out])
    wanted = {
        k: it for k, it in found.items() if find_model(k, [*names, *left_out]) not in left_out
    }
    return pair(wanted, names)


def needed(blender: Blender) -> list[str]:
    """The models that have any weight."""
    weights = next(iter(blender.terms.values())).values
    return [name for name, it in zip(blender.names, weights * blender.members, strict=True) if it]


def refuse_absent(names: list[str]) -> None:
    text = f"no test file can be paired with the model {listed(names)}"
    raise InputError(text, advice="see {test}, or leave the model out with {ignore}")


def add_reading(
    summary: Summary,
    names: list[str],
    held_out: Lineup | None,
    tested: Lineup | None,
    tests: dict[str, Source],
    ignored: list[str],
) -> None:
    lineups = [it for it in (held_out, tested) if it]
    summary.notes += merge_alike([note for it in lineups for note in it.notes])
    summary.warnings += [note for it in lineups for note in it.warnings]
    files = {
        name: ModelFiles(
            held_out.sources[name] if held_out else None,
            tests[name].name if name in tests else None,
            *lineups[0].readings[name],
            "position" if any(name in it.by_position for it in lineups) else "id",
        )
        for name in names
    }
    add_files(summary, files)
    present = {fold(name) for it in lineups for name in it.headers}
    if absent := [name for name in ignored if fold(name) not in present]:
        text = f"No table has the column {listed(absent)}."
        summary.notes.append(Note(text, advice="{ignore} left nothing out for it."))
