"""The `tasks.json` of a whole hub's archive: its own, with whatever has been changed here."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.config import as_text, listed_values, writing
from parimutuel.inputs.hub.config.upgrade import upgraded_tasks
from parimutuel.inputs.hub.config.writing import Json
from parimutuel.inputs.hub.season import BLANK
from parimutuel.server.hubs.shared_rounds import listed_deadline
from parimutuel.server.models import Round
from parimutuel.server.transfer.exporting.contest_in_hub import ContestInHub

_Shared = list[tuple[ContestInHub, Round]]  # The rounds of one name.


def tasks_config(described: config.Hub | None, parts: Sequence[ContestInHub]) -> Json:
    """`described` is None for a hub that release 0.1.0 imported."""
    by_id: defaultdict[str, _Shared] = defaultdict(list)
    for part in parts:
        for round in part.tables.rounds:
            by_id[part.round_ids[round.name]].append((part, round))

    # Text holds the ids of any output type, also of those that no contest took.
    tasks: Json = {"rounds": [], "output_type_id_datatype": "character"}
    if described:
        tasks = upgraded_tasks(described.config)
    added = []
    for round_id, shared in by_id.items():
        if described and round_id in described.rounds:
            own = described.rounds[round_id]
            _bring_up_to_date(_entry_of(tasks, own), own, shared, described)
        else:
            added.append(_new_entry(round_id, shared))
    return upgraded_tasks(tasks | {"rounds": tasks["rounds"] + added})


def _entry_of(tasks: Json, round: config.Round) -> Json:
    def has_round(entry: Json) -> bool:
        if not entry["round_id_from_variable"]:
            return as_text(entry["round_id"]) == round.id
        listings = [task["task_ids"].get(entry["round_id"], {}) for task in entry["model_tasks"]]
        return any(round.id in map(as_text, listed_values(listing)) for listing in listings)

    return next(filter(has_round, reversed(tasks["rounds"])))


def _bring_up_to_date(
    entry: Json, own: config.Round, shared: _Shared, described: config.Hub
) -> None:
    """With a deadline that was moved, and questions that were added."""
    first, _ = shared[0]
    closes = _last_deadline(shared)
    if closes != listed_deadline(own, first.contest.zone):
        writing.add_deadline(entry, own.id, closes)
    for part, round in shared:
        tasks = [task for task in entry["model_tasks"] if _asks_for(task, part)]
        if not tasks:
            entry["model_tasks"].append(part.model_task(round))
            continue
        for name, listing in part.model_task(round)["task_ids"].items():
            known = {BLANK, *(as_text(value) for task in tasks for value in _listed(task, name))}
            new = [value for value in listed_values(listing) if as_text(value) not in known]
            is_free = not described.values.get(name)
            if new and not is_free and name in tasks[0]["task_ids"]:
                extended = tasks[0]["task_ids"][name]
                extended["optional"] = (extended["optional"] or []) + new


def _listed(task: Json, column: str) -> list[object]:
    return listed_values(task["task_ids"].get(column, {}))


def _asks_for(task: Json, part: ContestInHub) -> bool:
    keys = part.terms.target_keys.items()
    has_target = all(cell in map(as_text, _listed(task, name)) for name, cell in keys)
    return has_target and part.terms.output_type in task["output_type"]


def _new_entry(round_id: str, shared: _Shared) -> Json:
    first, _ = shared[0]
    tasks = [part.model_task(round) for part, round in shared]
    opens = first.in_zone(min(round.opens for _, round in shared))
    closes = _last_deadline(shared)
    return writing.round_entry(round_id, first.terms.round_column, tasks, opens, closes)


def _last_deadline(shared: _Shared) -> datetime:
    return max(part.in_zone(round.closes) for part, round in shared)
