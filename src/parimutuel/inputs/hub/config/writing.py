"""The entries of `tasks.json` for a contest's rounds. `upgrade.py` completes them."""

import re
from collections.abc import Iterable
from datetime import datetime, time
from typing import Any

import pyarrow as pa

from parimutuel.inputs.hub.config import ADDITIONAL, DEADLINES, last_day_before
from parimutuel.inputs.hub.terms import HubTerms

Json = dict[str, Any]
Cells = dict[str, list[str]]  # The different cells of each of a round's task columns.

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,8}")  # Short enough for 32 bits.


def has_whole_horizons(rounds: Iterable[Cells]) -> bool:
    """A hub's tools expect those as numbers. Any other id stays text."""
    cells = {cell for round in rounds for cell in round.get("horizon", [])}
    return all(map(_WHOLE_NUMBER.fullmatch, cells - {"NA"}))


def model_task(terms: HubTerms, cells: Cells, *, whole_horizons: bool) -> Json:
    task_ids = {}
    for name, own in cells.items():
        values: list[Any] = own
        if name == "horizon" and whole_horizons:
            values = [cell if cell == "NA" else int(cell) for cell in own]
        task_ids[name] = {"required": None, "optional": values or None}
    target = {"target_type": terms.target_type, "target_keys": terms.target_keys or None}
    return {
        "task_ids": task_ids,
        "output_type": {terms.output_type: _output(terms)},
        "target_metadata": [target | terms.about],
    }


def _output(terms: HubTerms) -> Json:
    """The values may have fractions even if the hub's had none, since levels were filled in."""

    def typed(ids: list[str]) -> list[Any]:
        cells = pa.array([text for text in ids if text], pa.string())
        return cells.cast(terms.id_type).to_pylist()

    ids: Json = {"output_type_id_params": terms.sampling}
    if not terms.sampling:
        ids = {"output_type_id": {"required": typed(terms.ids), "optional": typed(terms.spare_ids)}}
    return ids | {"is_required": True, "value": terms.value | {"type": "double"}}


def round_entry(
    round_id: str, column: str | None, tasks: list[Json], opens: datetime, closes: datetime
) -> Json:
    """The times are in the hub's zone."""
    last_day = last_day_before(closes)
    first_day = min(opens.date(), last_day)
    entry = {
        "round_id_from_variable": bool(column),
        "round_id": column or round_id,
        "model_tasks": tasks,
        "submissions_due": {"start": first_day.isoformat(), "end": last_day.isoformat()},
    }
    if closes.time() != time.min:
        add_deadline(entry, round_id, closes)
    return entry


def add_deadline(entry: Json, round_id: str, closes: datetime) -> None:
    """A hub's own deadlines are the ends of days, and count from the rounds' dates."""
    entry.setdefault(ADDITIONAL, {}).setdefault(DEADLINES, {})[round_id] = closes.isoformat()
