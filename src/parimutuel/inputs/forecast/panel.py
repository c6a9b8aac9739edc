"""The rounds that are to be combined, once their experts and their timing are settled."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import Note
from parimutuel.inputs.forecast import future
from parimutuel.inputs.forecast.experts import (
    are_benchmarks,
    central_forecasts,
    find_benchmarks,
    settle_experts,
)
from parimutuel.inputs.forecast.features import find_features
from parimutuel.inputs.forecast.placeholders import without_placeholders
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.sheet import Cite, Sheet
from parimutuel.inputs.forecast.timing import is_stated, settle_timing
from parimutuel.tables.write import Column
from parimutuel.targets.metric import Metric


@dataclass(frozen=True)
class Panel:
    """The rounds, the columns that tell them apart, and the request as the layout completed it."""

    rounds: Rounds
    metric: Metric
    index: list[Column]
    request: Request
    notes: list[Note]
    carried: list[Column] = field(default_factory=list)  # These follow the forecasts.
    has_points: bool = False  # Whether to write the median as `forecast`, beside the quantiles.
    timing: str = ""  # When a truth is used, if the request does not say.
    already_out: Mask | None = None  # Rounds that are learned from, and not scored.
    cite: Cite | None = None
    nearest: Callable[[Floats], Floats] | None = None  # To the values that a hub allows.
    written: Integers | None = None  # The rounds to write, if not all.
    future_has_times: bool = True
    features: list[str] = field(default_factory=list)  # Columns that were found to be no experts.


def settle(sheet: Sheet) -> Panel:
    sheet = future.with_future_last(future.settle_dates(sheet))
    sheet, features = _without_features(without_placeholders(sheet))
    if not sheet.request.is_partition:
        sheet = future.without_untried_experts(sheet)
    table, request = sheet.table, sheet.request
    rounds, texts = settle_experts(sheet.rounds, find_benchmarks(table, sheet.rounds, request))
    for text in texts:
        table.note(text)

    timing = sheet.timing
    if not timing:
        rounds, timing = settle_timing(table, request, rounds, sheet.first_lines)
    if sheet.caveat and not timing and not is_stated(request):
        table.notes.append(sheet.caveat)
    future.note_awaited(table, rounds)
    table.forget([column.name for column in (*sheet.index, *sheet.carried)])
    written = None
    if request.writes_future:
        written = np.flatnonzero(False if rounds.is_future is None else rounds.is_future)
        written = written[np.argsort(sheet.first_lines[written], kind="stable")]
    if rounds.is_future is not None:
        rounds = future.with_future_at(rounds, future.just_after_all(rounds))
    return Panel(
        rounds=rounds,
        metric=request.metric_for(rounds.target),
        index=sheet.index,
        request=request,
        notes=table.notes,
        carried=sheet.carried,
        has_points=sheet.has_points,
        timing=timing,
        cite=sheet.cite,
        written=written,
        future_has_times=sheet.future_has_times,
        features=features,
    )


def _without_features(sheet: Sheet) -> tuple[Sheet, list[str]]:
    rounds = sheet.rounds
    names = np.array(rounds.experts, object)
    may_be_feature = np.isin(names, list(sheet.unnamed)) & ~are_benchmarks(rounds, sheet.request)
    central = central_forecasts(rounds) if may_be_feature.any() else None
    if central is None:
        return sheet, []
    is_feature = find_features(central, rounds) & may_be_feature
    if not is_feature.any():
        return sheet, []
    features = list(names[is_feature])
    sheet.table.note(
        f"left out {plural(len(features), 'column')} on another scale than the truth, as no "
        f"forecast is: {listed(features)}.",
        advice="To say which columns are the experts, pass {only}.",
    )
    kept = replace(
        rounds, forecasts=rounds.forecasts[:, ~is_feature], experts=list(names[~is_feature])
    )
    return replace(sheet, rounds=kept), features
