"""A hubverse folder: `hub-config`, `model-output` and `target-data`."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from parimutuel.core.checks import plural
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.forecast.cells import Request
from parimutuel.inputs.forecast.rounds import Panel
from parimutuel.inputs.forecast_layouts import Bundle, Given
from parimutuel.inputs.hub.config import Hub, Round, read_hub
from parimutuel.inputs.hub.folder import is_hub, is_sole_target, of_target, read_folder
from parimutuel.inputs.hub.panels import ROUND, Asked, add_truth
from parimutuel.inputs.hub.submissions import COMBINED
from parimutuel.inputs.hub.writing import as_submission, find_lacks
from parimutuel.tables.write import Column

READS_FOLDERS = True


def read(given: Given) -> Bundle | None:
    folder, request = given.source.path, given.request
    if not folder or not is_hub(given.source):
        return None
    _refuse_table_options(request)
    hub = read_hub(folder)
    rounds = _rounds_to_read(hub, request)
    contents = read_folder(hub, rounds, request.ignored, request.benchmarks, given.options)
    if not (questions := contents.questions):
        raise contents.nothing_to_combine()
    asked = [
        add_truth(hub, contents.line_up(it), contents.truth, is_sole_target(it, questions))
        for it in of_target(hub, questions, request.target)
    ]
    asked.sort(key=_prominence)
    written = _rounds_to_write(hub, asked, request)

    entries = contents.entries
    n_rounds, n_models = len({it.round for it in entries}), len({it.model for it in entries})
    return Bundle(
        title=hub.name,
        lead=f"{plural(len(entries), 'file')} from {plural(n_models, 'model')}, "
        f"for {n_rounds:,} of the hub's rounds.",
        panels=[(it.question.target, it.question.output_type, _panel(it, request)) for it in asked],
        notes=contents.shown_notes + _describe_output(written, asked),
        tabulate=partial(as_submission, hub, written, asked),
        data={
            "written_rounds": [it.id for it in written],
            "left_out": [it.word() for it in contents.faults],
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


def _rounds_to_read(hub: Hub, request: Request) -> list[Round]:
    rounds = list(hub.rounds.values())
    if request.round in {None, "all"}:
        return rounds
    if request.round not in hub.rounds:
        text = f"the hub has no round {request.round!r}; they run from {rounds[0].id} to "
        raise InputError(text + rounds[-1].id, advice="see {round}")
    return rounds[: rounds.index(hub.rounds[request.round]) + 1]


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
