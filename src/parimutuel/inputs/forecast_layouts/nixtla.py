"""The frames of Nixtla's libraries: `unique_id`, `ds`, `y`, and from cross-validation `cutoff`."""

from dataclasses import replace

from parimutuel.core.errors import Note
from parimutuel.inputs.forecast.rounds import Panel, read_rounds
from parimutuel.inputs.forecast_layouts import Given


def read(given: Given) -> Panel | None:
    """Options that the user gives stand; the frame's own names supply the rest."""
    table, request = given.table, given.request
    if "ds" not in table.names or not {"unique_id", "cutoff"} & set(table.names):
        return None
    taken = {table.match(name) for name in request.named}
    free = set(table.names) - taken - {table.match(name) for name in request.ignored}
    if not request.target and "y" in free:
        request = replace(request, target="y")
    if not request.time and free & {"cutoff", "ds"}:
        request = replace(request, time="cutoff" if "cutoff" in free else "ds")
    if "unique_id" in free and given.request.time and len(table.cells("unique_id").unique()) == 1:
        request = replace(request, ignored=["unique_id", *request.ignored])
    elif "unique_id" in free:
        request = replace(request, keys=["unique_id", *request.keys])
    if table.match(request.time) != "cutoff":
        panel = read_rounds(table, request)
        if given.request.time or request.known_at or request.delay is not None:
            return panel
        text = "With no 'cutoff', each row is taken to be forecast one step ahead."
        note = Note(text, advice="If it looks further, pass {delay}, or the scores are too good.")
        return replace(panel, notes=[*panel.notes, note])

    if "ds" in free and request.known_at is None and request.delay is None:
        # A cutoff is the last `ds` that the models were trained on.
        request = replace(request, known_at="ds", known_option="known_by")
    elif table.match(request.known_at or "") == "ds" and request.known_option == "known_at":
        table.note(
            "a model has seen the truth of its own cutoff.",
            advice="To learn as early, pass {known_by:ds} in place of {known_at}.",
        )
    is_index = "ds" in map(table.match, request.keys)
    return read_rounds(table, request, carried=[] if is_index else ["ds"])
