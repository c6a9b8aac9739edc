"""A blend with all that it needs for new tables: how to read them, and what to write."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple, NoReturn

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.combining.undated import Combination
from parimutuel.core.arrays import Floats, Mask, any_answered
from parimutuel.core.checks import listed, plural, refuse_first
from parimutuel.core.errors import InputError, Note
from parimutuel.evaluation.suspects import Profile, compare_profiles, profile
from parimutuel.inputs.blend.lineup import Lineup
from parimutuel.inputs.blend.sample import with_ids
from parimutuel.report.files import ModelFiles, add_files, merge_alike
from parimutuel.report.summary import Summary
from parimutuel.report.wild_cells import add_wild_cells, find_oddest, warn_of_many
from parimutuel.tables.header import fold
from parimutuel.tables.source import Source
from parimutuel.tables.write import Column
from parimutuel.targets.reading.schema import Reading, Schema
from parimutuel.targets.screen import Wild
from parimutuel.targets.submission import Submission
from parimutuel.workflows.blends.new_tables import NewTables

KEEP_WILD = "If such values are real, pass {keep_wild}."


class Tested(NamedTuple):
    """The test tables, and what is to be written for them."""

    columns: list[Column]
    lineup: Lineup
    wild: Mask


@dataclass(frozen=True)
class FittedBlend:
    combination: Combination
    schema: Schema
    submission: Submission
    readings: dict[str, Reading]
    held_out: Profile | None = None
    left_out: list[str] = field(default_factory=list)  # Models whose test tables are passed over.

    def predict(self, tests: NewTables) -> Tested:
        blender = self.combination.blender
        names = blender.names
        if absent := [name for name in needed(blender) if name not in tests.paired]:
            refuse_absent(absent, tests.unpaired)
        members = list(compress(names, blender.members))
        lineup = tests.line_up(members, names, self.readings, self.held_out)
        sample = tests.sample
        if sample:
            sample.check_order(lineup.by_position, tests.options)
            lineup.warnings += sample.warnings

        def unserved(row: int, *_: int) -> InputError:
            ids = lineup.ids
            which = f"row {row + 1}" if ids is None else f"the id {ids[row].as_py()!r}"
            return InputError(f"no model of the blend has a test prediction for {which}")

        refuse_first(lineup.stack.unanswered(blender.members), unserved)
        predictions, wild = self.combination.predict(lineup.stack)
        lineup.notes += note_limited(self.combination, predictions)
        is_lost = wild.any(axis=1) & ~any_answered(predictions)
        if is_lost.any():
            predictions[is_lost] = self.combination.screen.base_rate
            text = (
                f"Wrote the base rate in {plural(is_lost.sum(), 'row')} with no sound prediction."
            )
            lineup.warnings.append(Note(text))
        refuse_first(np.isnan(predictions), unserved)
        if self.held_out is not None:
            target = self.combination.target
            lineup.warnings += compare_profiles(
                self.held_out, profile(lineup.stack), names, has_classes=target.is_bounded
            )
        written = self.submission.columns(predictions, sample)
        return Tested(with_ids(written, lineup.id_column, sample), lineup, wild)


def needed(blender: Blender) -> list[str]:
    """The models that have any weight."""
    return [blender.names[model] for model in np.flatnonzero(blender.weights * blender.members)]


def refuse_absent(names: list[str], unpaired: list[str]) -> NoReturn:
    text = f"no test file can be paired with the model {listed(names)}"
    if unpaired:
        text += f". A model's two files must be named alike, and {listed(unpaired, 3)} fit no model"
    raise InputError(text, advice="see {test}, or leave the model out with {ignore}")


def add_decision(summary: Summary, submission: Submission) -> None:
    notes, data = submission.describe()
    summary.notes += notes
    summary.data |= data


def note_limited(combination: Combination, predictions: Floats) -> list[Note]:
    if combination.limits is None:
        return []
    low, high = combination.limits
    n_limited = np.count_nonzero((predictions == low) | (predictions == high))
    if not n_limited:
        return []
    text = f"Kept {plural(n_limited, 'prediction')} within what the truths allow"
    if np.size(low) == 1:
        sides = {"below": np.ravel(low)[0], "above": np.ravel(high)[0]}
        ruled_out = [f"{side} {limit + 0:g}" for side, limit in sides.items() if np.isfinite(limit)]
        text += f": none is {' or '.join(ruled_out)}"
    return [Note(f"{text}.", advice="If new truths may go further, pass {keep_wild}.")]


def cite_predictions(lineup: Lineup, names: list[str]) -> Callable[[int, int | None], Note]:
    target = lineup.schema.target

    def cite(row: int, model: int | None) -> Note:
        assert model is not None
        part, value = find_oddest(target, lineup.stack[np.array([row])][0], model)
        place = lineup.cite(row, names[model], part)
        if not target.is_bounded:
            return replace(place, text=f"{value:.10g}")
        return replace(place, text=f"the probability {value:.3g} of {target.columns[part]!r}")

    return cite


def add_wild_tests(summary: Summary, names: list[str], tested: Tested, advice: str) -> None:
    wild = Wild(tested.wild, np.zeros(len(tested.wild), bool))
    cite = cite_predictions(tested.lineup, names)
    add_wild_cells(summary, wild, names, cite, "prediction", advice)
    summary.warnings += warn_of_many(tested.wild, names, advice)


def add_reading(
    summary: Summary,
    names: list[str],
    held_out: Lineup | None,
    tested: Lineup | None,
    tests: dict[str, Source],
    ignored: list[str],
) -> None:
    lineups = [lineup for lineup in (held_out, tested) if lineup]
    summary.notes += merge_alike([note for lineup in lineups for note in lineup.notes])
    summary.warnings += [note for lineup in lineups for note in lineup.warnings]
    files = {
        name: ModelFiles(
            held_out.sources[name] if held_out else None,
            tests[name].name if name in tests else None,
            lineups[0].readings[name].column,
            lineups[0].readings[name].form,
            "position" if any(name in lineup.by_position for lineup in lineups) else "id",
        )
        for name in names
    }
    add_files(summary, files)
    present = {fold(name) for lineup in lineups for name in lineup.headers}
    if absent := [name for name in ignored if fold(name) not in present]:
        text = f"No table has the column {listed(absent)}."
        summary.notes.append(Note(text, advice="{ignore} left nothing out for it."))
