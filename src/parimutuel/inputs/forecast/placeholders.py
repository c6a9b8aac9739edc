"""Zeros that stand for truths which are not known yet, as spreadsheets' formulas leave them."""

from dataclasses import replace

import numpy as np

from parimutuel.core.averages import median_of_given
from parimutuel.inputs.forecast.experts import central_forecasts
from parimutuel.inputs.forecast.sheet import Sheet

_FEWEST = 4
_MOST_EARLIER_ZEROS = 0.2  # As a share of the truths.


def without_placeholders(sheet: Sheet) -> Sheet:
    """Every truth is 0 from some date on, though zeros were rare and the experts expect none."""
    rounds = sheet.rounds
    y = rounds.y
    is_other = np.abs(y) > 0
    if rounds.target.is_bounded or not is_other.any():
        return sheet
    is_late = rounds.date > rounds.date[is_other].max()
    rows = np.flatnonzero(is_late & (y == 0))
    if len(rows) < _FEWEST:
        return sheet
    earlier = y[~is_late & ~np.isnan(y)]
    central = central_forecasts(rounds.take(rows))
    assert central is not None
    is_unforeseen = np.abs(median_of_given(central)) > np.quantile(np.abs(earlier), 0.25) / 2
    if np.mean(earlier == 0) > _MOST_EARLIER_ZEROS or is_unforeseen.mean() <= 0.5:
        return sheet
    cell = sheet.cite(int(rows[0]), None)
    text = (
        f"{cell.text} and all {len(rows) - 1:,} other truths from its date on are 0, which no "
        "expert foresaw. They were taken to be not known yet."
    )
    sheet.table.notes.append(replace(cell, text=text))
    return replace(sheet, rounds=replace(rounds, y=np.where(is_late, np.nan, y)))
