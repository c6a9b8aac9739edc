"""Each model's credit, for the summaries of `blend` and `forecast`."""

import numpy as np

from parimutuel.blending.weights import Weights, weights_at
from parimutuel.core.arrays import Floats, Truths, any_answered
from parimutuel.core.parallel import at_most_rows
from parimutuel.evaluation.credit import Credit, credit_of
from parimutuel.report.summary import Listing, Summary
from parimutuel.targets.target import Target

# A summary has other things to do, so it takes a smaller sample than `credit` would.
_MOST_CELLS = 500_000
_LEAST_ROWS = 500
_MOST_QUANTILE_ROWS = 1000  # Each costs several times what a number does.
_MOST_SHOWN = 15
_LEAST_SHOWN_SHARE = 5e-4  # Anything less would be shown as 0.000.


def add_hindsight_credit(
    summary: Summary,
    target: Target,
    names: list[str],
    predictions: Floats,
    y: Truths,
    weight: Weights = None,
    most_shown: int = _MOST_SHOWN,
) -> None:
    """The wild values have been set aside already."""
    scored = np.flatnonzero(~np.isnan(y) & any_answered(predictions))
    most = max(_LEAST_ROWS, _MOST_CELLS // predictions[0].size)
    if target.levels:
        most = min(most, _MOST_QUANTILE_ROWS)
    rows = scored[at_most_rows(len(scored), most)]
    credit = credit_of(
        target, predictions[rows], y[rows].astype(float), weight=weights_at(weight, rows)
    )
    title = "Credit for knowing what the others do not, in hindsight"
    add_credit(summary, names, credit, title, most_shown)


def add_credit(
    summary: Summary, names: list[str], credit: Credit, title: str, most_shown: int = _MOST_SHOWN
) -> None:
    shares, house = credit
    summary.data["credit"] = {"shares": dict(zip(names, shares, strict=True)), "house": house}
    largest = np.argsort(-shares, kind="stable")[:most_shown]
    order = [i for i in largest if shares[i] >= _LEAST_SHOWN_SHARE]
    if order and len(names) > 1:
        table = [[names[i], f"{shares[i]:.3f}"] for i in order]
        n_others = len(names) - len(order)
        if n_others:
            (first_other, *_) = np.delete(names, order)
            others = str(first_other) if n_others == 1 else f"the other {n_others:,}"
            table.append([others, f"{np.delete(shares, order).sum():.3f}"])
        table.append(["the house (base rates)", f"{house:.3f}"])
        summary.listings.append(Listing(title, ["", "Credit"], table))
