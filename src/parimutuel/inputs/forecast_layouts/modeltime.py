"""What R's modeltime forecasts: a line for each model and date, and `ACTUAL` lines of truths."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.inputs.forecast.frames import free_columns
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.sheet import Sheet, read_sheet
from parimutuel.inputs.forecast.timing import as_holdout, is_stated
from parimutuel.inputs.forecast.truths import add_truths
from parimutuel.inputs.forecast_layouts import Given
from parimutuel.tables.table import Table

_ID, _MODEL, _DATE, _VALUE = ".model_id", ".model_desc", ".index", ".value"
_ACTUAL = "ACTUAL"


def read(given: Given) -> Sheet | None:
    table = given.table
    if not {_MODEL, _DATE, _VALUE} <= set(table.names):
        return None
    is_actual = np.asarray(pc.equal(table.cells(_MODEL), _ACTUAL))
    if is_actual.all():
        raise table.fault(f"the table holds no forecasts, only {_ACTUAL} lines")
    forecasts = table.part(~is_actual)
    request = _with_roles(forecasts, given.request)
    kept = [name for name in (_DATE, *request.keys, _VALUE) if table.match(name)]
    lines = forecasts.select({name: table.find(name) for name in kept})
    names = _model_names(forecasts)
    sheet = read_sheet(lines.with_column(_MODEL, names), request)
    if _ID in table.names:  # A refit may describe a model anew, as "UPDATE: ...".
        numbers = zip(names.to_pylist(), forecasts.cells(_ID).to_pylist(), strict=True)
        sheet = replace(sheet, model_numbers=dict(numbers))
    if ".conf_lo" in table.names:
        text = "left out '.conf_lo' and '.conf_hi', whose level the table does not give."
        sheet.table.note(text, advice="For an interval, pass {interval}.")
    if is_actual.any() and not request.is_future:
        truths = table.part(is_actual).select({name: table.find(name) for name in kept})
        sheet = add_truths(sheet, truths)
    return sheet if is_stated(request) or request.is_future else _as_holdout(sheet)


def _with_roles(table: Table, asked: Request) -> Request:
    """If dates repeat for a model, a lone column that is not modeltime's own tells them apart."""
    keys = asked.keys
    others = [name for name in free_columns(table, asked) if not name.startswith(".")]
    if not keys and len(others) == 1 and table.is_mostly_words(others[0]):
        keys = others
    ignored = [name for name in asked.ignored if not table.match(name)]
    return replace(
        asked,
        target=_ACTUAL,
        time=_DATE,
        in_order=False,
        expert=_MODEL,
        keys=keys,
        ignored=ignored,
        truth_is_apart=True,
    )


def _model_names(table: Table) -> pa.ChunkedArray:
    """With their numbers, if two models have the same description."""
    names = table.cells(_MODEL)
    if _ID not in table.names:
        return names
    numbered = pc.binary_join_element_wise(table.cells(_ID), names, "_")
    n_models = len(table.cells(_ID).unique())
    return numbered if len(names.unique()) < n_models else names


def _as_holdout(sheet: Sheet) -> Sheet:
    """modeltime forecasts its whole test set from one fit."""
    if np.isnan(sheet.rounds.y).all():
        return sheet
    sheet.table.note(
        "modeltime's test set is a hold-out, so its truths are used only by later rounds, such as "
        "those of the future.",
        advice="If each row was forecast one step ahead, pass {delay:0}.",
    )
    rounds, timing = as_holdout(sheet.rounds)
    return replace(sheet, rounds=rounds, timing=timing)
