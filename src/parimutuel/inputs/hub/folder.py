"""A hub's folder, read whole: its files of forecasts, its benchmarks and its truth."""

from dataclasses import dataclass
from pathlib import Path

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.hub.config import Hub, Round
from parimutuel.inputs.hub.models import Entry, find_ensembles, list_models, read_entries
from parimutuel.inputs.hub.panels import Asked, line_up
from parimutuel.inputs.hub.submissions import Question
from parimutuel.inputs.hub.truth import Truth, find_time_unit, read_truth
from parimutuel.inputs.names import find_name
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

    @property
    def questions(self) -> list[Question]:
        """Those that an expert answers."""
        answers = (it.submission.answers for it in self.entries if it.model not in self.benchmarks)
        return list(dict.fromkeys(question for it in answers for question in it))

    @property
    def shown_notes(self) -> list[Note]:
        """The notes and the first faults."""
        n_more = len(self.faults) - _MOST_FAULTS
        more = Note(f"{n_more:,} more faults are in the summary's data, as left_out.")
        return self.notes + self.faults[:_MOST_FAULTS] + [more] * (n_more > 0)

    def line_up(self, question: Question) -> Asked:
        unit = find_time_unit(self.truth)
        return line_up(self.hub, question, self.entries, self.benchmarks, unit)

    def nothing_to_combine(self) -> InputError:
        text = "no model has a quantile, pmf, median or mean forecast to combine"
        text += f", apart from the benchmarks {listed(self.benchmarks)}" * bool(self.benchmarks)
        text += f". The first fault is in {self.faults[0].word()}" if self.faults else ""
        return InputError(text, source=str(self.hub.output_folder))


def is_hub(source: Source) -> bool:
    """Raises for a near miss."""
    folder: Path | None = source.path
    if folder and folder.name.endswith((".tar", ".tar.gz", ".tgz")):
        raise source.fault("the file is an archive; unpack it, and pass the folder or table")
    if folder is None or not folder.is_dir():
        return False
    if any((folder / name).is_dir() for name in ("hub-config", "model-output")):
        return True
    for config in [folder.resolve().parent / "hub-config", *folder.glob("*/hub-config")]:
        if config.is_dir() and (folder.name == "model-output" or config.parent.parent == folder):
            raise source.fault(f"the hub's own folder is {config.parent}")
    return False


def read_folder(
    hub: Hub, rounds: list[Round], ignore: list[str], benchmark: list[str], options: ReadOptions
) -> Contents:
    models = list_models(hub)
    ignored = _find_models(hub, models, ignore, "ignore")
    named = _find_models(hub, models, benchmark, "benchmark")
    ensembles = dict(find_ensembles(hub, models))
    models = [it for it in models if it not in ignored]
    benchmarks = [it for it in models if it in named or it in ensembles]
    entries, faults = read_entries(hub, models, rounds, options)
    notes = _passed_over(entries, {it: ensembles[it] for it in benchmarks if it not in named})
    truth = read_truth(hub, options)
    if truth.series is None and truth.oracle is None:
        text = "target-data has no time-series or oracle-output, so nothing is learned."
        notes.append(Note(text))
    return Contents(hub, entries, benchmarks, truth, notes, faults)


def is_sole_target(question: Question, questions: list[Question]) -> bool:
    """Whether a table of truths that names no target can only be about this one."""
    numeric = {it.target for it in questions if it.output_type != "pmf"}
    others = {it.target for it in questions} - numeric
    return len(others if question.output_type == "pmf" else numeric) == 1


def of_target(hub: Hub, questions: list[Question], target: str) -> list[Question]:
    targets = sorted({it.target for it in questions})
    if not target:
        return questions
    if (i := find_name(target, targets)) is None:
        text = f"there is no forecast of the target {target!r}, only of {listed(targets)}"
        raise InputError(text, source=str(hub.folder), advice="see {target}")
    return [it for it in questions if it.target == targets[i]]


def _find_models(hub: Hub, models: list[str], names: list[str], option: str) -> list[str]:
    found = []
    for name in names:
        if (i := find_name(name, models)) is None:
            text = f"there is no model {name!r}, only {listed(models, 12)}"
            raise InputError(text, source=str(hub.output_folder), advice=f"see {{{option}}}")
        found.append(models[i])
    return found


def _passed_over(entries: list[Entry], ensembles: dict[str, str]) -> list[Note]:
    notes = []
    for kind in sorted({kind for it in entries for kind in it.submission.passed_over}):
        models = sorted({it.model for it in entries if kind in it.submission.passed_over})
        text = f"Passed over the {kind} rows of {listed(models)}: that output type is not combined."
        notes.append(Note(text))
    for sign in sorted(set(ensembles.values())):
        models = [model for model, it in ensembles.items() if it == sign]
        text = f"Scored {listed(models)} and did not use it: by its {sign}, it combines the others."
        notes.append(Note(text))
    return notes
