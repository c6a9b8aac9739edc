"""A hubverse folder: `hub-config`, `model-output` and `target-data`."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.forecast_cells import Request
from parimutuel.inputs.forecasts import Panel
from parimutuel.inputs.hub.config import Hub, Round, read_hub
from parimutuel.inputs.hub.models import Entry, find_ensembles, list_models, read_entries
from parimutuel.inputs.hub.panels import ROUND, Asked, add_truth, line_up
from parimutuel.inputs.hub.submissions import COMBINED, Question
from parimutuel.inputs.hub.truth import find_time_unit, read_truth
from parimutuel.inputs.hub.writing import as_submission, find_lacks
from parimutuel.inputs.layouts import Bundle, Given
from parimutuel.inputs.names import find_name
from parimutuel.tables.write import Column

READS_FOLDERS = True
_MOST_FAULTS = 20


def read(given: Given) -> Bundle | None:
    folder, request = given.source.path, given.request
    if folder and folder.name.endswith((".tar", ".tar.gz", ".tgz")):
        raise given.source.fault("the file is an archive; unpack it, and pass the folder or table")
    if folder is None or not folder.is_dir():
        return None
    if not any((folder / name).is_dir() for name in ("hub-config", "model-output")):
        for config in [folder.resolve().parent / "hub-config", *folder.glob("*/hub-config")]:
            if config.is_dir() and (
                folder.name == "model-output" or config.parent.parent == folder
            ):
                raise given.source.fault(f"the hub's own folder is {config.parent}")
        return None
    _refuse_table_options(request)
    hub = read_hub(folder)
    models = list_models(hub)
    ignored, named = (
        _find_models(hub, models, names, option)
        for names, option in [(request.ignored, "ignore"), (request.benchmarks, "benchmark")]
    )
    ensembles = dict(find_ensembles(hub, models))
    models = [it for it in models if it not in ignored]
    benchmarks = [it for it in models if it in named or it in ensembles]
    entries, faults = read_entries(hub, models, _rounds_to_read(hub, request), given.options)
    questions = _find_questions(hub, entries, benchmarks, faults)

    truth, targets = read_truth(hub, given.options), {it.target for it in questions}
    numeric = {it.target for it in questions if it.output_type != "pmf"}
    asked = [
        add_truth(
            hub,
            line_up(hub, it, entries, benchmarks, find_time_unit(truth)),
            truth,
            is_sole_target=len(targets - numeric if it.output_type == "pmf" else numeric) == 1,
        )
        for it in _chosen(hub, questions, request.target)
    ]
    asked.sort(key=_prominence)
    written = _rounds_to_write(hub, asked, request)

    notes = _passed_over(entries, {it: ensembles[it] for it in benchmarks if it not in named})
    notes += faults[:_MOST_FAULTS]
    if len(faults) > _MOST_FAULTS:
        text = f"{len(faults) - _MOST_FAULTS:,} more faults are in the summary's data, as left_out."
        notes.append(Note(text))
    if truth.series is None and truth.oracle is None:
        notes.append(
            Note("target-data has no time-series or oracle-output, so nothing is learned.")
        )
    n_rounds, n_models = len({it.round for it in entries}), len({it.model for it in entries})
    return Bundle(
        title=hub.name,
        lead=f"{plural(len(entries), 'file')} from {plural(n_models, 'model')}, "
        f"for {n_rounds:,} of the hub's rounds.",
        panels=[(it.question.target, it.question.output_type, _panel(it, request)) for it in asked],
        notes=notes + _describe_output(written, asked),
        tabulate=partial(as_submission, hub, written, asked),
        data={
            "written_rounds": [it.id for it in written],
            "left_out": [it.word() for it in faults],
        },
    )


def _refuse_table_options(request: Request) -> None:
    said = [option for _, option in request.roles if option != "target"]
    others = {"delay": request.delay, "quantile": request.level, "positive": request.positive}
    for option in [*said, *(name for name, value in others.items() if value is not None)]:
        raise InputError(advice=f"a hub's folder explains itself, so it takes no {{{option}}}")
    if request.loss not in {None, "log", "brier"}:
        text = "a hub's output types imply their losses"
        raise InputError(text, advice="only a pmf has a choice, of {loss:log} or {loss:brier}")


def _find_models(hub: Hub, models: list[str], names: list[str], option: str) -> list[str]:
    found = []
    for name in names:
        if (i := find_name(name, models)) is None:
            text = f"there is no model {name!r}, only {listed(models, 12)}"
            raise InputError(text, source=str(hub.output_folder), advice=f"see {{{option}}}")
        found.append(models[i])
    return found


def _rounds_to_read(hub: Hub, request: Request) -> list[Round]:
    rounds = list(hub.rounds.values())
    if request.round in {None, "all"}:
        return rounds
    if request.round not in hub.rounds:
        text = f"the hub has no round {request.round!r}; they run from {rounds[0].id} to "
        raise InputError(text + rounds[-1].id, advice="see {round}")
    return rounds[: rounds.index(hub.rounds[request.round]) + 1]


def _find_questions(
    hub: Hub, entries: list[Entry], benchmarks: list[str], faults: list[Note]
) -> list[Question]:
    answers = (it.submission.answers for it in entries if it.model not in benchmarks)
    if questions := list(dict.fromkeys(question for it in answers for question in it)):
        return questions
    text = "no model has a quantile, pmf, median or mean forecast to combine"
    text += f", apart from the benchmarks {listed(benchmarks)}" * bool(benchmarks)
    text += f". The first fault is in {faults[0].word()}" if faults else ""
    raise InputError(text, source=str(hub.output_folder))


def _chosen(hub: Hub, questions: list[Question], target: str) -> list[Question]:
    targets = sorted({it.target for it in questions})
    if not target:
        return questions
    if (i := find_name(target, targets)) is None:
        text = f"there is no forecast of the target {target!r}, only of {listed(targets)}"
        raise InputError(text, source=str(hub.folder), advice="see {target}")
    return [it for it in questions if it.target == targets[i]]


def _prominence(asked: Asked) -> tuple[bool, int, int, str]:
    """First what can be scored, quantiles before the rest, and then what is most forecast."""
    rounds, question = asked.rounds, asked.question
    n_forecasts = int((~np.isnan(rounds.forecasts)).sum()) // len(asked.ids)
    kind = COMBINED.index(question.output_type)
    return bool(np.isnan(rounds.y).all()), kind, -n_forecasts, question.target


def _rounds_to_write(hub: Hub, asked: list[Asked], request: Request) -> list[Round]:
    answered = {name for it in asked for name in it.tasks[ROUND].unique()}
    rounds = [it for name, it in hub.rounds.items() if name in answered]
    if request.round not in {None, "all", rounds[-1].id}:
        text = f"no expert forecast the round {request.round!r}; the last before is {rounds[-1].id}"
        raise InputError(text, advice="see {round}")
    return rounds if request.round == "all" else rounds[-1:]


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


def _describe_output(written: list[Round], asked: list[Asked]) -> list[Note]:
    if len(written) > 1:
        text = f"The forecasts are for all {len(written):,} rounds; a submission holds only one."
        return [Note(text)]
    name = written[0].id
    text = f"The forecasts are for the round {name}, to be submitted as {name}-TEAM-MODEL.csv."
    notes = [Note(text, advice="For another round pass {round}, and for every one {round:all}.")]
    if lacks := find_lacks(written[0], asked):
        notes.append(Note(f"The hub also requires {'; '.join(lacks)}, which are not among them."))
    return notes


def _panel(asked: Asked, request: Request) -> Panel:
    question, rounds = asked.question, asked.rounds
    if question.output_type == "pmf":
        rounds = replace(rounds, loss=request.loss or rounds.loss)
    named = {"round": ROUND} | {name: name for name in rounds.key_names}
    cells = {name: pa.array(asked.tasks[it].to_numpy(object)) for name, it in named.items()}
    index = [Column(name, it, it) for name, it in cells.items()]
    notes = [Note(it, f"{question.target}, {question.output_type}") for it in asked.remarks]
    return Panel(rounds, index, request, notes, timing=asked.timing)
