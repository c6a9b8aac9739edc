"""A hub's folder, read whole: its files of forecasts, its benchmarks and its truth."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import filterfalse

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.hub.config import Hub, Round
from parimutuel.inputs.hub.config.reading import read_if_there
from parimutuel.inputs.hub.config.windows import close_long_windows
from parimutuel.inputs.hub.metadata import IS_DISQUALIFIED, is_designated, read_metadata, says
from parimutuel.inputs.hub.models import (
    Entry,
    find_ensembles,
    list_files,
    list_models,
    read_entries,
)
from parimutuel.inputs.hub.panels import Asked, line_up
from parimutuel.inputs.hub.submissions import Question
from parimutuel.inputs.hub.truth import Truth
from parimutuel.inputs.hub.truth.files import read_truth
from parimutuel.inputs.hub.truth.target_dates import find_time_unit
from parimutuel.tables.names import find_name
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source

_MOST_FAULTS = 20


@dataclass(frozen=True)
class Contents:
    hub: Hub
    entries: list[Entry]
    benchmarks: list[str]
    truth: Truth
    notes: list[Note]  # On what was passed over.
    faults: list[Note]  # In teams' files.
    undesignated: list[str] = field(default_factory=list)  # Ranked, but not combined.
    disqualified: list[str] = field(default_factory=list)  # On the server that it came from.
    models: list[str] = field(default_factory=list)  # All that have files, unless ignored.

    @cached_property
    def questions(self) -> list[Question]:
        """Those that an expert answers."""
        of_all = self._answered_without([*self.benchmarks, *self.disqualified])
        return self._of_designated + list(filterfalse(self.has_designated_model, of_all))

    def has_designated_model(self, question: Question) -> bool:
        """Whether one forecasts its target and output type."""
        return any(other.subject == question.subject for other in self._of_designated)

    def unused(self, question: Question) -> list[str]:
        """The models that are no experts. With no designated model, the others stand in."""
        undesignated = self.undesignated if self.has_designated_model(question) else []
        return [*self.benchmarks, *undesignated, *self.disqualified]

    @cached_property
    def _of_designated(self) -> list[Question]:
        return self._answered_without([*self.benchmarks, *self.undesignated, *self.disqualified])

    def _answered_without(self, models: list[str]) -> list[Question]:
        entries = [entry for entry in self.entries if entry.model not in models]
        questions = [question for entry in entries for question in entry.submission.answers]
        return list(dict.fromkeys(questions))

    @property
    def shown_notes(self) -> list[Note]:
        """The notes and the first faults."""
        notes = self.notes + self.faults[:_MOST_FAULTS]
        n_more = len(self.faults) - _MOST_FAULTS
        if n_more > 0:
            notes.append(Note(f"{n_more:,} more faults are in the summary's data, as left_out."))
        return notes

    def line_up(self, question: Question) -> Asked:
        unit = find_time_unit(self.truth)
        entries = [entry for entry in self.entries if entry.model not in self.disqualified]
        asked = line_up(self.hub, question, entries, self.unused(question), unit)
        scored = asked.rounds.benchmarks
        rounds = replace(
            asked.rounds,
            benchmarks={name: scored[name] for name in scored if name in self.benchmarks},
            undesignated={name: scored[name] for name in scored if name in self.undesignated},
        )
        return asked._replace(rounds=rounds)

    def nothing_to_combine(self) -> InputError:
        text = "no model has a forecast to combine"
        if self.benchmarks:
            text += f", apart from the benchmarks {listed(self.benchmarks)}"
        if self.faults:
            text += f". The first fault is in {self.faults[0].word()}"
        return InputError(text, source=str(self.hub.output_folder))


def is_hub(source: Source) -> bool:
    """Raises for a near miss."""
    folder = source.path
    if folder and folder.name.endswith((".tar", ".tar.gz", ".tgz")):
        raise source.fault("the file is an archive; unpack it, and pass the folder or table")
    if folder is None or not folder.is_dir():
        return False
    if any((folder / name).is_dir() for name in ("hub-config", "model-output")):
        return True
    for config in [folder.resolve().parent / "hub-config", *folder.glob("*/hub-config")]:
        is_inside_hub = folder.name == "model-output"
        is_above_hub = config.parent.parent == folder
        if config.is_dir() and (is_inside_hub or is_above_hub):
            raise source.fault(f"the hub's own folder is {config.parent}")
    return False


def read_folder(
    hub: Hub,
    rounds: list[Round],
    ignore: list[str],
    benchmark: list[str],
    options: ReadOptions,
    truth_table: Source | None = None,
    target: str = "",
) -> Contents:
    """`truth_table` is read in place of what `target-data` holds.

    With a `target`, faults that concern only the others go unmentioned.
    """
    truth, truth_notes, is_standard = read_truth(hub, options, truth_table, target)
    hub, notes = close_long_windows(hub, truth.newest)
    rounds = [hub.rounds[round.id] for round in rounds]
    models = list_models(hub)
    ignored = _find_models(hub, models, ignore, "ignore")
    named = _find_models(hub, models, benchmark, "benchmark")
    read_file = partial(read_if_there, hub.folder)
    metadata = {model: read_metadata(read_file, model) for model in models}
    ensembles = dict(find_ensembles(metadata))
    models = [model for model in models if model not in ignored]
    benchmarks = [model for model in models if model in named or model in ensembles]
    entries, faults = read_entries(hub, models, rounds, options, target)
    unasked = {model: ensembles[model] for model in benchmarks if model not in named}
    notes += _note_output_types(entries) + _note_ensembles(unasked) + truth_notes

    active = [model for model in models if list_files(hub, model)]
    disqualified = [model for model in active if says(metadata[model], IS_DISQUALIFIED)]
    experts = [model for model in active if model not in [*benchmarks, *disqualified]]
    undesignated = [model for model in experts if not is_designated(metadata[model])]
    contents = Contents(
        hub, entries, benchmarks, truth, notes, faults, undesignated, disqualified, active
    )
    notes += _note_unused(contents, target)
    if not is_standard:
        _require_known_target(contents)
    return contents


def _require_known_target(contents: Contents) -> None:
    """Or else the table would be passed over, and nothing learned."""
    questions = contents.questions
    columns = {name for frame in contents.truth if frame is not None for name in frame}
    numeric = [question for question in questions if question.is_about_number]
    if not numeric or columns.issuperset(contents.hub.target_columns):
        return
    if not any(is_sole_target(question, questions) for question in numeric):
        targets = listed(sorted({question.target for question in numeric}))
        text = f"the table of truths names no target, and could be about any of {targets}"
        advice = "pass it as {truth}, and say which with {target}"
        raise InputError(text, source=str(contents.hub.folder), advice=advice)


def _note_unused(contents: Contents, target: str) -> list[Note]:
    notes = []
    if contents.disqualified:
        notes.append(Note(f"Left out as disqualified: {_all_of(contents.disqualified)}."))
    if contents.undesignated:
        names = _all_of(contents.undesignated)
        notes.append(Note(f"Scored and did not use those with designated_model: false: {names}."))
    subjects = {
        f"{question.target} ({question.output_type})"
        for question in filterfalse(contents.has_designated_model, contents.questions)
        if not target or find_name(target, [question.target]) is not None
    }
    if subjects:
        names = _all_of(sorted(subjects))
        notes.append(Note(f"No designated model forecasts {names}, so there the others were used."))
    return notes


def _all_of(names: list[str]) -> str:
    return listed(names, len(names))


def is_sole_target(question: Question, questions: list[Question]) -> bool:
    """Whether a table of truths that names no target can only be about this one."""
    numeric = {other.target for other in questions if other.is_about_number}
    categorical = {other.target for other in questions} - numeric
    same_kind = numeric if question.is_about_number else categorical
    # A time series is not about a season's peak.
    stepped = same_kind & {other.target for other in questions if other.time_unit}
    return len(same_kind) == 1 or stepped == {question.target}


def of_target(hub: Hub, questions: list[Question], target: str) -> list[Question]:
    """All the questions, if no target is named."""
    if not target:
        return questions
    targets = sorted({question.target for question in questions})
    position = find_name(target, targets)
    if position is None:
        text = f"there is no forecast of the target {target!r}, only of {listed(targets)}"
        raise InputError(text, source=str(hub.folder), advice="see {target}")
    return [question for question in questions if question.target == targets[position]]


def _find_models(hub: Hub, models: list[str], names: list[str], option: str) -> list[str]:
    found = []
    for name in names:
        position = find_name(name, models)
        if position is None:
            text = f"there is no model {name!r}, only {listed(models, 12)}"
            raise InputError(text, source=str(hub.output_folder), advice=f"see {{{option}}}")
        found.append(models[position])
    return found


def _note_output_types(entries: list[Entry]) -> list[Note]:
    """Those that were passed over."""
    notes = []
    for kind in sorted({kind for entry in entries for kind in entry.submission.passed_over}):
        models = sorted({entry.model for entry in entries if kind in entry.submission.passed_over})
        text = f"Passed over the {kind} rows of {listed(models)}: that output type is not combined."
        notes.append(Note(text))
    return notes


def _note_ensembles(signs: dict[str, str]) -> list[Note]:
    """`signs` says of each ensemble whether its metadata or its name gave it away."""
    notes = []
    for sign in sorted(set(signs.values())):
        models = [model for model in signs if signs[model] == sign]
        text = f"Scored {listed(models)} and did not use it: by its {sign}, it combines the others."
        notes.append(Note(text))
    return notes
