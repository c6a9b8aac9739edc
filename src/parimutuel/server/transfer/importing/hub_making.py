"""A hub from its `tasks.json` alone: an import with no history, which schedules the rounds."""

from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import NamedTuple

from django.db import transaction

from parimutuel.core.errors import InputError, note_of
from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.config.reading import describe_hub
from parimutuel.inputs.hub.folder import Contents
from parimutuel.inputs.hub.forms import Form
from parimutuel.inputs.hub.truth import Truth
from parimutuel.server import limits
from parimutuel.server.hubs import hub_files, shared_rounds
from parimutuel.server.hubs.shared_rounds import SharedRound
from parimutuel.server.models import Hub, Person
from parimutuel.server.naming import check_address_name, require_new
from parimutuel.server.refusal import Refusal
from parimutuel.server.transfer.importing.hub_import import (
    coming_rounds,
    find_forms,
    import_hub,
    open_hub,
)
from parimutuel.server.transfer.importing.hub_rounds import HOW_TO_DATE, Imported


@dataclass(frozen=True)
class Wanted:
    """What an organiser has asked for. A hub that exists keeps its zone, and who may see it."""

    name: str
    files: dict[str, bytes]  # By their paths in a hub's folder.
    zone: str = ""  # In place of the one in `admin.json`.
    public: bool = False


class Made(NamedTuple):
    hub: Hub
    results: list[Imported]
    new_rounds: list[SharedRound]


def make(person: Person, wanted: Wanted, existing: Hub | None, *, is_preview: bool) -> Made:
    """Make a hub, or add to the existing one the contests and the rounds that it lacks.

    A preview is made and then undone, so that it cannot differ from the result.
    """
    wanted = replace(wanted, name=check_address_name(wanted.name))
    try:
        described = _describe(wanted, existing)
        contents = Contents(described, [], [], Truth(None, None), [], [])
        forms = find_forms(contents, schedule=True)
        _require_a_schedule(described, forms)
        with transaction.atomic():
            hub = existing or _new_hub(wanted.name, described)
            made = _fill(hub, person, wanted, contents, forms)
            transaction.set_rollback(is_preview)
    except InputError as error:
        raise _refusal(error) from None
    return made


def _new_hub(name: str, described: config.Hub) -> Hub:
    hub = open_hub(name, described)
    hub.lock()  # So that of two who ask for one name, the second finds it taken.
    require_new(name, Hub.objects.exclude(contests=None).values_list("name", flat=True), "a hub")
    hub.files.all().delete()  # An import that failed may have left these, and no contest.
    return hub


def _fill(hub: Hub, person: Person, wanted: Wanted, contents: Contents, forms: list[Form]) -> Made:
    hub.lock()
    for path, data in wanted.files.items():
        hub_files.keep(hub, path, data)
    before = {round.name for round in shared_rounds.of_hub(hub)}
    results = import_hub(contents, forms, hub, person, public=wanted.public, schedule=True)
    results[0].contest.log_in_group(person, "Uploaded the hub's tasks.json.")
    after = {round.name: round for round in shared_rounds.of_hub(hub)}
    if not any(round.id in after for round in coming_rounds(contents.hub)):
        text = (
            "No coming round has a question, since no target date in the file is a whole horizon "
            f"after a round's date. {HOW_TO_DATE} Or run `parimutuel import --schedule` on the "
            "hub's folder, if it has forecasts."
        )
        raise Refusal(422, text, "tasks")
    return Made(hub, results, [round for name, round in after.items() if name not in before])


def _describe(wanted: Wanted, existing: Hub | None) -> config.Hub:
    def read_file(path: str) -> bytes | None:
        kept = existing.read_file(path) if existing else None
        return wanted.files.get(path, kept)

    described = describe_hub(read_file, Path(wanted.name))
    zone = existing.contests.earliest("pk").zone_name if existing else wanted.zone
    return replace(described, timezone=zone or described.timezone)


def _require_a_schedule(described: config.Hub, forms: list[Form]) -> None:
    coming = coming_rounds(described)
    if not coming:
        last_day = max(round.last_day for round in described.rounds.values())
        text = (
            f"Every deadline in the file has passed, the last on {last_day}. Add the coming rounds "
            "to it. To bring in past rounds, run `parimutuel import` on the hub's folder."
        )
        raise Refusal(422, text, "tasks")
    if not forms:
        raise Refusal(422, "No coming round asks for an output type that can be hosted.", "tasks")
    n_questions = sum(
        _count_tasks(described, task)
        for form in forms
        for round in coming
        for task in form.tasks.get(round, [])
    )
    if len(coming) > limits.REPEATS or n_questions > limits.ROWS:
        text = (
            f"The file has {len(coming):,} coming rounds, with about {n_questions:,} questions. "
            f"Schedule at most {limits.REPEATS} rounds and {limits.ROWS:,} questions at once."
        )
        raise Refusal(413, text, "tasks")


def _count_tasks(described: config.Hub, task: config.Task) -> int:
    """For one target in one round, without listing them. A horizon gives the target's date."""
    fixed = {*described.origin_columns, *described.target_columns}
    if task.allowed.get(described.horizon):
        fixed.update(described.date_columns)
    return prod(len(values) or 1 for name, values in task.allowed.items() if name not in fixed)


def _refusal(error: InputError) -> Refusal:
    """For someone who has no options to give, and who knows each file by its field."""
    note = note_of(error)
    is_about_admin = str(note.source).endswith(Path(config.ADMIN).name)
    worded = replace(note, source=None, advice="" if note.option else note.advice).word()
    return Refusal(422, worded, "admin" if is_about_admin else "tasks")
