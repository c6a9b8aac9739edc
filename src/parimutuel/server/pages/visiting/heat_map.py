"""Scores relative to a reference's, with a row for each method and a column for each group."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from django.core.paginator import Page, Paginator
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import capfirst

from parimutuel.core.arrays import Floats
from parimutuel.server.dashboard.breakdown import Breakdown, Groups
from parimutuel.server.pages.addresses import in_words
from parimutuel.server.pages.comparison import Comparison

_COLUMNS_A_PAGE = 100
_MOST_UPRIGHT = 8  # With more columns, their names are turned on their side.
_SHADES = np.log([1.03, 1.1, 1.25, 1.6])  # The ratios at which a cell's colour deepens.
_LARGEST_SHOWN = 100


class Best(NamedTuple):
    group: str
    entrant: str
    key: int
    comparison: Comparison


class HeatMap(NamedTuple):
    columns: Page  # Of the groups' positions.
    names: list[str]
    rows: list[tuple[str, SafeString]]  # A method's name, and its cells.
    bests: list[Best]  # For each group that an entrant answered enough of.

    @property
    def is_crowded(self) -> bool:
        return len(self.names) > _MOST_UPRIGHT


def heat_map(
    breakdown: Breakdown, by: str, groups: Groups, methods: Mapping[int, str], page: str | None
) -> HeatMap:
    names = breakdown.group_names([by], groups)
    order = list(range(len(names)))
    if names != groups.cells[0].tolist():
        order.sort(key=lambda group: names[group].casefold())
    columns = Paginator(order, _COLUMNS_A_PAGE).get_page(page)
    sums = groups.sums.at(columns.object_list)
    names = [names[group] for group in columns]

    scores = breakdown.score_of(sums.loss, sums.n_losses)
    references = breakdown.score_of(sums.rivals_loss[..., 1], sums.n_losses)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(scores == references, 1, scores / references)
    merits = ratios if breakdown.metric.higher_is_better else -ratios
    least = breakdown.contest.least_coverage * sums.n_questions[:, [breakdown.reference]]
    has_few = (sums.n_questions < least) | np.isnan(ratios)

    bests = []
    is_best = np.zeros(ratios.shape, bool)
    for group, name in enumerate(names):
        candidates = np.flatnonzero(~has_few[group, : len(breakdown.entrants)])
        if candidates.size:
            best = candidates[merits[group, candidates].argmax()]
            is_best[group, best] = True
            compared = Comparison(scores[group, best], references[group, best], breakdown.metric)
            # A number alone would not say what it is.
            title = f"{capfirst(in_words(by))} {name}" if name.lstrip("-").isdecimal() else name
            bests.append(Best(title, breakdown.names[best], breakdown.entrants[best], compared))

    styles = _styles(ratios, higher_is_better=breakdown.metric.higher_is_better)
    styles[has_few] = "few"
    styles[is_best] += " best"
    rows = [(name, _cells(ratios[:, own], styles[:, own])) for own, name in methods.items()]
    return HeatMap(columns, names, rows, bests)


def _styles(ratios: Floats, *, higher_is_better: bool) -> np.ndarray:
    """From b4, which is far better, to w4, which is far worse."""
    with np.errstate(divide="ignore", invalid="ignore"):
        depths = np.digitize(np.abs(np.log(ratios)), _SHADES)
    letters = np.where((ratios > 1) == higher_is_better, "b", "w")
    return letters.astype(object) + depths.astype(str).astype(object)


def _cells(ratios: Floats, styles: np.ndarray) -> SafeString:
    """A template would take too long over thousands of them. They hold no user's text."""
    cells = []
    for ratio, style in zip(ratios.tolist(), styles, strict=True):
        if np.isnan(ratio):
            cells.append("<td></td>")
        else:
            text = f"{ratio:.2f}" if ratio < _LARGEST_SHOWN else f"&gt;{_LARGEST_SHOWN - 1}"
            cells.append(f'<td class="{style}">{text}</td>')
    return mark_safe("".join(cells))
