"""Each model's credit, for the summaries of `blend` and `forecast`."""

from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, any_answered
from parimutuel.evaluation.backtest import Rounds
from parimutuel.evaluation.credit import credit
from parimutuel.evaluation.entries import sample_rows
from parimutuel.report.summary import Listing, Summary

# A summary has other things to do, so it takes a smaller sample than `credit` would.
_MOST_CELLS, _LEAST_ROWS, _MOST_SHOWN = 500_000, 500, 15
_MOST_QUANTILE_ROWS = 1000  # Each costs several times what a number does.


def add_experts_credit(summary: Summary, rounds: Rounds) -> None:
    forecasts = rounds.forecasts
    if forecasts.ndim == 2 and rounds.quantiles:
        forecasts = forecasts[:, :, None]
    elif forecasts.ndim == 2 and rounds.loss in {"log", "brier"}:
        forecasts = np.stack([1 - forecasts, forecasts], axis=2)
    add_credit(summary, rounds.experts, forecasts, rounds.y, rounds.quantiles or None)


def add_credit(
    summary: Summary, names: list[str], predictions: Floats, y: Floats, levels: Any = None
) -> None:
    scored = np.flatnonzero(~np.isnan(y) & any_answered(predictions))
    most = max(_LEAST_ROWS, _MOST_CELLS // predictions[0].size)
    rows = sample_rows(scored, most if levels is None else min(most, _MOST_QUANTILE_ROWS))
    shares, house = credit(predictions[rows], y[rows], levels=levels)
    summary.data["credit"] = {"shares": dict(zip(names, shares, strict=True)), "house": house}
    order = [i for i in np.argsort(-shares, kind="stable")[:_MOST_SHOWN] if shares[i] >= 5e-4]
    if order and len(names) > 1:
        table = [[names[i], f"{shares[i]:.3f}"] for i in order]
        if n_others := len(names) - len(order):
            table.append([f"the other {n_others:,}", f"{np.delete(shares, order).sum():.3f}"])
        table.append(["the house (base rates)", f"{house:.3f}"])
        title = "Credit for knowing what the others do not, in hindsight"
        summary.listings.append(Listing(title, ["", "Credit"], table))
