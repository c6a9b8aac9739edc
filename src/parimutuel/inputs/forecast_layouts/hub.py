"""A hubverse folder: `hub-config`, `model-output` and `target-data`."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from parimutuel.core.checks import plural
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.forecast.panel import Panel
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast_layouts import Bundle, Given
from parimutuel.inputs.hub.archive_record import SERVERS_MODELS, is_archive
from parimutuel.inputs.hub.config import Hub, Round
from parimutuel.inputs.hub.config.reading import read_hub
from parimutuel.inputs.hub.folder import Contents, is_hub, is_sole_target, of_target, read_folder
from parimutuel.inputs.hub.folder_units import refuse_other_units
from parimutuel.inputs.hub.panels import ROUND, Asked, add_truth
from parimutuel.inputs.hub.writing import as_submission, find_lacks
from parimutuel.tables.write import Column

READS_FOLDERS = True


def read(given: Given) -> Bundle | None:
    folder = given.source.path
    if not folder or not is_hub(given.source):
        return None
    request = given.request
    _refuse_table_options(request)
    hub = read_hub(folder)
    rounds = _rounds_to_read(hub, request)
    contents = read_folder(
        hub,
        rounds,
        request.ignored,
        request.benchmarks,
        given.options,
        request.truth,
        request.target,
    )
    hub = contents.hub
    questions = _line_up_questions(contents, request.target)
    if request.metric and not any(request.suits(asked.rounds.target) for asked in questions):
        text = f"{request.metric} suits none of the hub's output types"
        raise InputError(text, advice="see {metric}")
    written = _rounds_to_write(hub, questions, request)
    panels = [
        (asked.question.target, asked.question.output_type, _panel(asked, request))
        for asked in questions
    ]
    return Bundle(
        title=hub.name,
        lead=_describe_files(contents),
        panels=panels,
        notes=contents.shown_notes + _note_archive(folder) + _describe_output(written, questions),
        tabulate=partial(as_submission, hub, written, questions),
        data={
            "written_rounds": [round.id for round in written],
            "left_out": [fault.word() for fault in contents.faults],
        },
    )


def _line_up_questions(contents: Contents, target: str) -> list[Asked]:
    """Each with its truth, and the main one first."""
    questions = contents.questions
    if not questions:
        raise contents.nothing_to_combine()
    chosen = of_target(contents.hub, questions, target)
    refuse_other_units(contents, chosen)
    lined_up = []
    for question in chosen:
        asked = contents.line_up(question)
        is_sole = is_sole_target(question, questions)
        lined_up.append(add_truth(contents.hub, asked, contents.truth, is_sole))
    return sorted(lined_up, key=_prominence)


def _note_archive(folder: Path) -> list[Note]:
    if not is_archive(folder):
        return []
    text = (
        "This is a hosted hub's archive, and is combined as any hub is. What was published is the "
        f"benchmark {SERVERS_MODELS['market']}. To make that again, export one of its contests."
    )
    return [Note(text)]


def _describe_files(contents: Contents) -> str:
    entries = contents.entries
    n_models = len({entry.model for entry in entries})
    n_rounds = len({entry.round for entry in entries})
    return (
        f"{plural(len(entries), 'file')} from {plural(n_models, 'model')}, "
        f"for {n_rounds:,} of the hub's rounds."
    )


def _refuse_table_options(request: Request) -> None:
    options = [option for _, option in request.roles if option != "target"]
    others = {"delay": request.delay, "quantile": request.level, "positive": request.positive}
    options += [option for option, value in others.items() if value is not None]
    options += [option for option in ("only", "in_order") if getattr(request, option)]
    if options:
        raise InputError(advice=f"a hub's folder explains itself, so it takes no {{{options[0]}}}")
    if request.loss not in {None, "log", "brier"}:
        text = "a hub's output types imply their losses"
        raise InputError(text, advice="only a pmf has a choice, of {loss:log} or {loss:brier}")


def _rounds_to_read(hub: Hub, request: Request) -> list[Round]:
    rounds = list(hub.rounds.values())
    if request.round in {None, "all"}:
        return rounds
    if request.round not in hub.rounds:
        span = f"from {rounds[0].id} to {rounds[-1].id}"
        text = f"the hub has no round {request.round!r}; they run {span}"
        raise InputError(text, advice="see {round}")
    last = rounds.index(hub.rounds[request.round])
    return rounds[: last + 1]


def _prominence(asked: Asked) -> tuple[bool, int, int, str]:
    """First what can be scored, quantiles before the rest, and then what is most forecast."""
    has_no_truth = bool(np.isnan(asked.rounds.y).all())
    rank_of_type = asked.question.rules.place
    n_forecasts = int((~np.isnan(asked.rounds.forecasts)).sum()) // len(asked.ids)
    return has_no_truth, rank_of_type, -n_forecasts, asked.question.target


def _rounds_to_write(hub: Hub, questions: list[Asked], request: Request) -> list[Round]:
    answered = {name for asked in questions for name in asked.tasks[ROUND].unique()}
    rounds = [round for round in hub.rounds.values() if round.id in answered]
    if request.round not in {None, "all", rounds[-1].id}:
        text = f"no expert forecast the round {request.round!r}; the last before is {rounds[-1].id}"
        raise InputError(text, advice="see {round}")
    return rounds if request.round == "all" else rounds[-1:]


def _describe_output(written: list[Round], questions: list[Asked]) -> list[Note]:
    if len(written) > 1:
        text = f"The forecasts are for all {len(written):,} rounds; a submission holds only one."
        return [Note(text)]
    name = written[0].id
    formats = written[0].file_formats
    ending = "csv" if "csv" in formats or not formats else formats[0]
    text = f"The forecasts are for the round {name}, to be submitted as {name}-TEAM-MODEL.{ending}."
    notes = [Note(text, advice="For another round pass {round}, and for every one {round:all}.")]
    lacks = find_lacks(written[0], questions)
    if lacks:
        notes.append(Note(f"The hub also requires {'; '.join(lacks)}, which are not among them."))
    return notes


def _panel(asked: Asked, request: Request) -> Panel:
    """An option of the metric applies to the targets that it suits."""
    question = asked.question
    rounds = asked.rounds
    is_chosen = request.kinds is not None and request.suits(rounds.target)
    usual = Request(metric=question.rules.metric)
    metric = (request if is_chosen else usual).metric_for(rounds.target)
    metric.check_truth(rounds.y)

    task_columns = {"round": ROUND} | {name: name for name in rounds.key_names}
    index = []
    for name, task_column in task_columns.items():
        cells = pa.array(asked.tasks[task_column].to_numpy(object))
        index.append(Column(name, cells, cells))
    source = f"{question.target}, {question.output_type}"
    notes = [Note(remark, source) for remark in asked.remarks]
    return Panel(
        rounds,
        metric,
        index,
        request,
        notes,
        timing=asked.timing,
        already_out=asked.already_out,
        nearest=question.output.values.nearest,
    )
