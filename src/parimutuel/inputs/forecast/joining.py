"""Several tables' rounds as one set, matched by their times, keys and dates."""

from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from parimutuel.combining.rounds import Observed, Rounds
from parimutuel.core.arrays import Floats, Integers, Mask, Moments, answering
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.forecast.joined_columns import common_column
from parimutuel.inputs.forecast.keys import first_rows, ranks
from parimutuel.inputs.forecast.long import check_size
from parimutuel.inputs.forecast.sheet import Cite, Sheet
from parimutuel.tables.names import in_order
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.targets.target import Target

_SINGLE_PRECISION = 1e-6  # Some libraries round what they are given so.


class _Placed(NamedTuple):
    """Where a sheet's numbers go among those of all."""

    sheet: Sheet
    rows: Integers  # For each of its rounds.
    parts: list[int]  # For each of its levels or classes.
    experts: list[str]  # Their names among all.


def join(sheets: list[Sheet]) -> Sheet:
    """Each round's time, truth and other cells come from the first sheet that has them."""
    first = sheets[0]
    if len(sheets) == 1:
        return first
    _check_alike(sheets)
    target, parts = _common_target(sheets)
    keys, series = _common_series(sheets)
    each = [sheet.rounds for sheet in sheets]
    time = np.concatenate([own.time for own in each])
    is_future = np.concatenate([_future_of(own) for own in each])
    dates = np.concatenate([own.date for own in each])
    round_of = _match(sheets, time, is_future, series, dates)
    source = first_rows(round_of)
    rows = np.split(round_of, np.cumsum([len(own.y) for own in each])[:-1])
    placed = [_Placed(*own, own[0].rounds.experts) for own in zip(sheets, rows, parts, strict=True)]
    if len({own.is_future is None for own in each}) == 1:
        _refuse_strangers(placed, round_of)
    placed = _with_distinct_names(placed)

    experts = list(dict.fromkeys(name for own in placed for name in own.experts))
    shape = len(source), len(experts), len(target.columns)
    check_size(first.table, shape, len(keys), sum(own.forecasts.size for own in each))
    y, truth_from = _common_truth(placed, len(source))
    rounds = replace(
        first.rounds,
        target=target,
        forecasts=_common_forecasts(placed, experts, shape),
        y=y,
        time=time[source],
        series=series[source],
        known_at=_common_known_at(placed, len(source), time),
        experts=experts,
        keys=keys,
        dates=None if all(own.dates is None for own in each) else dates[source],
        is_future=is_future[source] if is_future.any() else None,
        history=_renumbered_history(first.rounds, keys),
    )
    offsets = np.cumsum([0, *(own.first_lines.max() + len(own.table) for own in sheets)])
    lines = np.concatenate([own.first_lines + n for own, n in zip(sheets, offsets, strict=False)])
    for sheet in sheets[1:]:
        first.table.notes += sheet.table.notes
    names = {column.name: column for sheet in sheets for column in sheet.carried}
    carried = [name for name in names if name not in {column.name for column in first.index}]
    mixes_kinds = any(type(own.target) is not type(target) for own in each)
    return replace(
        first,
        rounds=rounds,
        first_lines=lines[source],
        index=[common_column(sheets, column.name, source) for column in first.index],
        carried=[common_column(sheets, name, source) for name in carried],
        has_points=mixes_kinds or any(sheet.has_points for sheet in sheets),
        unnamed=frozenset(
            new
            for own in placed
            for old, new in zip(own.sheet.rounds.experts, own.experts, strict=True)
            if old in own.sheet.unnamed
        ),
        cite=partial(_cite, [_Origin.of(own) for own in placed], truth_from),
    )


def are_alike(first: Floats, second: Floats) -> Mask:
    return np.isclose(first, second, rtol=_SINGLE_PRECISION, atol=0, equal_nan=True)


def _future_of(rounds: Rounds) -> Mask:
    return np.zeros(len(rounds.y), bool) if rounds.is_future is None else rounds.is_future


def _check_alike(sheets: list[Sheet]) -> None:
    first = sheets[0]
    for sheet in sheets[1:]:
        own, other = sheet.rounds, first.rounds
        if len(own.key_names) != len(other.key_names):
            keys = [listed(rounds.key_names) or "nothing" for rounds in (own, other)]
            text = f"its series are told apart by {keys[0]}, and {_of(first)} by {keys[1]}"
            raise sheet.table.fault(text, advice="see {key}")
        if (own.time.dtype.kind == "M") != (other.time.dtype.kind == "M"):
            raise sheet.table.fault(f"its times and {_of(first)} must all be dates, or all numbers")
        if sheet.has_zone != first.has_zone:
            raise sheet.table.fault(f"its times and {_of(first)} must all have a zone, or all none")
        is_same_period = (own.is_future is None) == (other.is_future is None)
        is_paired_by_order = first.request.in_order and is_same_period
        if is_paired_by_order and len(np.unique(own.time)) != len(np.unique(other.time)):
            raise sheet.table.fault(
                f"its rows are not as many as {_of(first)}, so order cannot pair them"
            )


def _of(sheet: Sheet) -> str:
    return f"those of {sheet.table.source.title}"


def _common_target(sheets: list[Sheet]) -> tuple[Target, list[list[int]]]:
    """And where each sheet's parts go in it. Beside quantiles, a point forecast is a median."""
    targets = [sheet.rounds.target for sheet in sheets]
    if any(isinstance(target, Quantiles) for target in targets):
        each = [[0.5] if isinstance(own, Number) else own.levels or [] for own in targets]
        spellings = {0.5: "q0.5"} if [0.5] in each else {}
        for target in reversed(targets):
            spellings |= dict(zip(target.levels or [], target.columns, strict=False))
        levels = sorted(spellings)
        common = Quantiles(levels, [spellings[level] for level in levels])
        return common, [[levels.index(level) for level in own] for own in each]

    first = targets[0]
    parts = []
    for sheet, target in zip(sheets, targets, strict=True):
        if target.columns != first.columns and (
            set(target.columns) != set(first.columns) or not np.isnan(sheet.rounds.y).all()
        ):
            text = f"its columns are for {listed(target.columns)}, and {_of(sheets[0])}"
            raise sheet.table.fault(f"{text} for {listed(first.columns)}")
        parts.append([first.columns.index(column) for column in target.columns])
    return first, parts


def _common_series(sheets: list[Sheet]) -> tuple[list[tuple[str, ...]], Integers]:
    """The different keys, and the position among them of each round of each sheet in turn."""
    found = {key for sheet in sheets for key in sheet.rounds.keys}
    orders = [
        {name: n for n, name in enumerate(in_order(set(own)))} for own in zip(*found, strict=True)
    ]
    keys = sorted(
        found, key=lambda key: [order[name] for order, name in zip(orders, key, strict=True)]
    )
    place = {key: n for n, key in enumerate(keys)}
    series = [
        np.array([place[key] for key in sheet.rounds.keys])[sheet.rounds.series] for sheet in sheets
    ]
    return keys, np.concatenate(series)


def _match(
    sheets: list[Sheet], time: Moments, is_future: Mask, series: Integers, dates: Moments
) -> Integers:
    """The joint round of each round of each sheet in turn. Future ones come last."""
    time_rank = ranks(time)
    time_rank[is_future] = time_rank.max() + 1
    places = ranks(time_rank * (series.max() + 1) + series)
    ends = np.cumsum([len(sheet.rounds.y) for sheet in sheets])[:-1]
    is_by_date = is_future.any() or any(sheet.request.date for sheet in sheets)
    if is_by_date or any(map(_has_repeats, np.split(places, ends))):
        date_rank = ranks(dates)
        places = ranks(places * (date_rank.max() + 1) + date_rank)
    for sheet, own in zip(sheets, np.split(places, ends), strict=True):
        if _has_repeats(own):
            text = "its times repeat within a series, so its rows cannot be matched with others"
            advice = "tell them apart with {key} or {known_at}"
            if sheet.rounds.is_future is not None:
                advice = "a future has one forecast for each date; else name more columns as {key}"
            raise sheet.table.fault(text, advice=advice)
    return places


def _has_repeats(places: Integers) -> bool:
    return bool(np.bincount(places).max() > 1)


def _with_distinct_names(placed: list[_Placed]) -> list[_Placed]:
    """Experts of one name are one, unless they differ on a round. Then each gets its file's too."""
    clashing = set()
    for one, other in combinations(placed, 2):
        _, own_rows, other_rows = np.intersect1d(one.rows, other.rows, True, return_indices=True)
        for name in set(one.experts) & set(other.experts):
            own = one.sheet.rounds.forecasts[own_rows, one.experts.index(name)]
            theirs = other.sheet.rounds.forecasts[other_rows, other.experts.index(name)]
            both = ~np.isnan(own).all(axis=1) & ~np.isnan(theirs).all(axis=1)
            is_same = one.parts == other.parts and are_alike(own[both], theirs[both]).all()
            if both.any() and not is_same:
                clashing.add(name)
    files = file_names([own.sheet for own in placed])
    return [
        own._replace(
            experts=[f"{file}/{name}" if name in clashing else name for name in own.experts]
        )
        for own, file in zip(placed, files, strict=True)
    ]


def _refuse_strangers(placed: list[_Placed], round_of: Integers) -> None:
    """A sheet that would be combined with no other most likely spells its keys differently."""
    is_shared = np.bincount(round_of) > 1
    n_sheets = Counter(name for own in placed for name in own.experts)
    for k, (sheet, rows, _, experts) in reversed(list(enumerate(placed))):
        if is_shared[rows].any() or any(n_sheets[name] > 1 for name in experts):
            continue
        other = placed[0 if k else 1].sheet
        title = other.table.source.title
        text = f"it shares no round and no expert with {title}: it begins at {sheet.first_place()}"
        raise sheet.table.fault(f"{text}, and {title} at {other.first_place()}")


def file_names(sheets: list[Sheet]) -> list[str]:
    """The shortest that differ."""
    names = [sheet.table.source.name for sheet in sheets]
    stems = [sheet.table.source.stem for sheet in sheets]
    return stems if len(set(stems)) == len(stems) else names


def _common_forecasts(placed: list[_Placed], experts: list[str], shape: tuple[int, ...]) -> Floats:
    forecasts = np.full(shape, np.nan)
    for sheet, rows, parts, names in placed:
        for name, own in zip(names, sheet.rounds.forecasts.swapaxes(0, 1), strict=True):
            is_given = ~np.isnan(own).all(axis=1)
            forecasts[rows[is_given, None], experts.index(name), parts] = own[is_given]
    return forecasts


def _common_truth(placed: list[_Placed], n_rounds: int) -> tuple[Floats, Integers]:
    """And the sheet that each is from."""
    y = np.full(n_rounds, np.nan)
    truth_from = np.zeros(n_rounds, np.intp)
    for k, (sheet, rows, _, _) in enumerate(placed):
        own = sheet.rounds.y
        has_both = ~np.isnan(own + y[rows])
        differs = has_both & ~are_alike(own, y[rows])
        for row in np.flatnonzero(differs)[:1]:
            cell = sheet.cite(row, None)
            other = placed[truth_from[rows[row]]].sheet.table.source.title
            text = f"{cell.text} differs from the same round's truth in {other}, {y[rows[row]]:g}"
            advice = "if the tables are in different units, bring them to one; else correct it"
            raise InputError(**vars(replace(cell, text=text, advice=advice)))
        is_new = ~np.isnan(own) & ~has_both
        y[rows[is_new]] = own[is_new]
        truth_from[rows[is_new]] = k
    return y, truth_from


def _common_known_at(placed: list[_Placed], n_rounds: int, time: Moments) -> Moments | None:
    """The latest that any sheet gives."""
    if placed[0].sheet.rounds.known_at is None:
        return None
    known_at = np.full(n_rounds, "NaT" if time.dtype.kind == "M" else np.nan, time.dtype)
    for sheet, rows, _, _ in placed:
        if sheet.rounds.known_at is not None:
            known_at[rows] = np.fmax(known_at[rows], sheet.rounds.known_at)
    return known_at


def _renumbered_history(rounds: Rounds, keys: list[tuple[str, ...]]) -> Observed | None:
    if rounds.history is None:
        return None
    place = {key: n for n, key in enumerate(keys)}
    numbers = np.array([place[key] for key in rounds.keys])
    return rounds.history._replace(series=numbers[rounds.history.series])


class _Origin(NamedTuple):
    """As much of a placed sheet as is needed to quote its cells."""

    cite: Cite
    rows: Integers
    names: dict[str, str]  # From the experts' names among all, to those in the sheet.
    answers: dict[str, Mask]

    @classmethod
    def of(cls, placed: _Placed) -> "_Origin":
        rounds = placed.sheet.rounds
        names = dict(zip(placed.experts, rounds.experts, strict=True))
        answers = dict(zip(placed.experts, answering(rounds.forecasts).T, strict=True))
        return cls(placed.sheet.cite, placed.rows, names, answers)


def _cite(origins: list[_Origin], truth_from: Integers, row: int, expert: str | None) -> Note:
    if expert is None:
        origin = origins[truth_from[row]]
        return origin.cite(int(np.argmax(origin.rows == row)), None)
    return next(
        origin.cite(own_row, origin.names[expert])
        for origin in origins
        for own_row in np.flatnonzero(origin.rows == row).tolist()
        if expert in origin.names and origin.answers[expert][own_row]
    )
