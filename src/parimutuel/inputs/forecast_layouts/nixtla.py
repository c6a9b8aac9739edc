"""The frames of Nixtla's libraries: `unique_id`, `ds`, `y`, and from cross-validation `cutoff`."""

from dataclasses import replace

from parimutuel.core.errors import Note
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.rounds import Panel, read_rounds
from parimutuel.inputs.forecast.timing import is_stated
from parimutuel.inputs.forecast_layouts import Given
from parimutuel.tables.table import Table


def read(given: Given) -> Panel | None:
    """Options that the user gives stand; the frame's own names supply the rest."""
    table = given.table
    is_nixtla = "ds" in table.names and ("unique_id" in table.names or "cutoff" in table.names)
    if not is_nixtla:
        return None
    taken = {table.match(name) for name in [*given.request.named, *given.request.ignored]}
    free = {name for name in table.names if name not in taken}
    request = _with_usual_roles(table, given.request, free)
    if table.match(request.time) == "cutoff":
        return _read_by_cutoff(table, request, free)

    panel = read_rounds(table, request)
    is_timing_settled = given.request.time or is_stated(request) or panel.timing
    if is_timing_settled:
        return panel
    text = "With no 'cutoff', each row is taken to be forecast one step ahead."
    note = Note(text, advice="If it looks further, pass {delay}, or the scores are too good.")
    return replace(panel, notes=[*panel.notes, note])


def _with_usual_roles(table: Table, asked: Request, free: set[str]) -> Request:
    """`free` holds the columns that the user has given no role."""
    request = asked
    if not asked.target and "y" in free:
        request = replace(request, target="y")
    if not asked.time and "cutoff" in free:
        request = replace(request, time="cutoff")
    elif not asked.time and "ds" in free:
        request = replace(request, time="ds")
    if "unique_id" not in free:
        return request
    has_one_series = len(table.cells("unique_id").unique()) == 1
    if asked.time and has_one_series:
        return replace(request, ignored=["unique_id", *asked.ignored])
    return replace(request, keys=["unique_id", *asked.keys])


def _read_by_cutoff(table: Table, request: Request, free: set[str]) -> Panel:
    """A cutoff is the last `ds` that the models were trained on."""
    waits_past_ds = (
        table.match(request.known_at or "") == "ds" and request.known_option == "known_at"
    )
    if "ds" in free and not is_stated(request):
        request = replace(request, known_at="ds", known_option="known_by")
    elif waits_past_ds:
        table.note(
            "a model has seen the truth of its own cutoff.",
            advice="To learn as early, pass {known_by:ds} in place of {known_at}.",
        )
    is_ds_a_key = "ds" in map(table.match, request.keys)
    return read_rounds(table, request, carried=[] if is_ds_a_key else ["ds"])
