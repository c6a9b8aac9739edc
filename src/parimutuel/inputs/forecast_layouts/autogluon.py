"""AutoGluon's frames: `item_id`, `timestamp`, and one model's `mean` and quantiles on each line."""

from dataclasses import replace

import pyarrow as pa

from parimutuel.inputs.forecast.frames import Names, free_columns, read_frame
from parimutuel.inputs.forecast.sheet import Sheet
from parimutuel.inputs.forecast_layouts import Given
from parimutuel.targets.kinds.quantiles.columns import MEAN

_NAMES = Names(key="item_id", date="timestamp", truth="target")
_MODEL = "model"


def read(given: Given) -> Sheet | None:
    """A frame with no column of models is one model's, and that is named after its file."""
    table = given.table
    request = given.request
    if not {_NAMES.key, _NAMES.date, MEAN} <= set(table.names) or "0.5" not in table.names:
        return None
    if request.expert is None:
        if _MODEL not in table.names:
            table = table.with_column(_MODEL, pa.repeat(given.source.stem, len(table)))
        if _MODEL in free_columns(table, request):
            request = replace(request, expert=_MODEL)
    return read_frame(table, request, _NAMES)
