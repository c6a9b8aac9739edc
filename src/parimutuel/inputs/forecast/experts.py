"""Who counts as an expert: not those who are ignored, idle or only benchmarks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import listed
from parimutuel.inputs.forecast.request import Request
from parimutuel.tables.names import find_name, matching, read_names
from parimutuel.tables.table import Table
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.targets.kinds.quantiles.columns import owner_of
from parimutuel.targets.kinds.quantiles.levels import (
    complete_levels,
    describe_completion,
    describe_crossings,
    find_crossings,
    find_usual_levels,
    uncrossed,
)

_COLUMNS_OF_EXPERTS = ("model", ".model_desc")  # In libraries' frames, which need no `expert`.


def leave_out(table: Table, request: Request, taken: set[str]) -> set[str]:
    """Drop the lines of the experts that are not wanted, and return the columns that are not.

    The columns that are `taken` have other roles.
    """
    columns = _ignore(table, request)
    if not request.only:
        return columns
    if request.expert is None:
        free = [name for name in table.names if name not in taken]
        wanted = _named(table, request, [*free, *map(owner_of, free)])
        return columns | {name for name in free if wanted.isdisjoint({name, owner_of(name)})}
    experts, expert_of_line = read_names(table, request.expert)
    is_wanted = np.isin(experts, list(_named(table, request, experts)))
    table.keep(np.flatnonzero(is_wanted[expert_of_line]))
    return columns


def _named(table: Table, request: Request, experts: list[str]) -> set[str]:
    """By `only`, or as benchmarks."""
    experts = list(dict.fromkeys(experts))
    for pattern in request.only:
        if not matching(pattern, experts):
            text = f"there is no expert {pattern!r}, only {listed(experts)}"
            raise table.fault(text, advice="see {only}")
    patterns = [*request.only, *request.benchmarks]
    return {name for pattern in patterns for name in matching(pattern, experts)}


def is_in_table(pattern: str, table: Table, request: Request) -> bool:
    """Whether it names a column, the owner of some, or an expert of a long table."""
    names = [*table.names, *map(owner_of, table.names)]
    for column in (request.expert, *_COLUMNS_OF_EXPERTS):
        if column and table.match(column):
            names += table.encoded(column).dictionary.to_pylist()
    return bool(matching(pattern, list(dict.fromkeys([*names, table.source.stem]))))


def _ignore(table: Table, request: Request) -> set[str]:
    matches = {name: table.match(name) for name in request.ignored}
    columns = {column for column in matches.values() if column}
    unmatched = [name for name, column in matches.items() if column is None]
    if request.expert is not None:
        if unmatched:
            _drop_lines_of(table, request.expert, unmatched)
        return columns

    # In a wide table, an expert's quantiles go with its name.
    owned = [column for column in table.names if owner_of(column) in request.ignored]
    owners = set(map(owner_of, owned))
    for name in unmatched:
        if name not in owners:
            table.find(name, "ignore")  # Raises, and lists the columns.
    return columns | {column for column in owned if column not in request.named}


def _drop_lines_of(table: Table, expert_column: str, names: list[str]) -> None:
    experts, expert_of_line = read_names(table, expert_column)
    ignored = set()
    for name in names:
        position = find_name(name, experts)
        if position is None:
            raise table.fault(
                f"there is no such column or expert as {name!r}, "
                f"only the experts {listed(experts)}",
                advice="see {ignore}",
            )
        ignored.add(position)
    if len(ignored) == len(experts):
        raise table.fault("", advice="{ignore} leaves no expert")
    table.keep(np.flatnonzero(~np.isin(expert_of_line, list(ignored))))


def find_benchmarks(table: Table, rounds: Rounds, request: Request) -> list[str]:
    experts = rounds.experts
    active = np.array(experts, object)[_are_active(rounds.forecasts)]
    if not active.size:
        raise table.fault(f"the table holds no forecasts: {listed(experts)} are empty")
    benchmarks = []
    for name in request.benchmarks:
        position = find_name(name, experts)
        if position is None and request.is_partition:
            continue
        if position is None:
            text = f"there is no expert {name!r}, only {listed(experts)}"
            raise table.fault(text, advice="see {benchmark}")
        benchmarks.append(experts[position])
    if set(active) <= set(benchmarks):
        raise table.fault("", advice="{benchmark} leaves no expert")
    return benchmarks


def are_benchmarks(rounds: Rounds, request: Request) -> Mask:
    positions = {find_name(name, rounds.experts) for name in request.benchmarks}
    return np.array([i in positions for i in range(len(rounds.experts))])


def _are_active(values: Floats) -> Mask:
    """The experts that give any forecast, of an array of shape (rounds, experts, parts)."""
    is_active = np.asarray(~np.isnan(values[:1]).all(axis=(0, 2)))  # The first round settles most.
    is_active[~is_active] = ~np.isnan(values[:, ~is_active]).all(axis=(0, 2))
    return is_active


def central_forecasts(rounds: Rounds) -> Floats | None:
    """(rounds, experts): the points, or the quantiles nearest the median. Not for probabilities."""
    forecasts = rounds.forecasts
    if rounds.target.is_bounded:
        return None
    if forecasts.ndim == 2 or forecasts.shape[2] == 1:
        return forecasts.reshape(forecasts.shape[:2])
    levels = rounds.target.levels or [0.5] * len(rounds.target.columns)
    distances = np.abs(np.array(levels) - 0.5)
    is_nearest = np.isclose(distances, distances.min())
    return np.asarray((forecasts[:, :, is_nearest] / is_nearest.sum()).sum(axis=2))


def settle_experts(
    rounds: Rounds, benchmarks: list[str], wanted: Sequence[bool] = (False,)
) -> tuple[Rounds, list[str]]:
    """Set the benchmarks apart, drop idle experts and complete the levels; and say what was done.

    The forecasts come with an axis of parts even if there is only one. `wanted` marks the levels
    to keep however seldom they are given.
    """
    values = rounds.forecasts
    names = np.array(rounds.experts, object)
    remarks = []
    is_active = _are_active(values)
    if not is_active.all():
        remarks.append(f"left out {listed(names[~is_active])}, with no forecast at all.")

    is_used = is_active & ~np.isin(names, benchmarks)
    n_used = int(is_used.sum())
    if not is_used.all():  # The experts go first, and then the benchmarks.
        order = np.append(np.flatnonzero(is_used), np.flatnonzero(is_active & ~is_used))
        values = values[:, order]
        names = names[order]

    target = rounds.target
    if isinstance(target, Quantiles):
        is_kept = find_usual_levels(values[:, :n_used]) | np.array(wanted)
        remarks += describe_completion(values[:, :, is_kept], list(names), rounds.noun)
        crosses = find_crossings(values)
        remarks += describe_crossings(crosses, list(names))
        values = complete_levels(uncrossed(values, crosses), target.levels, n_used)
        if not is_kept.all():
            parts = np.array(target.columns)
            levels = np.array(target.levels)
            rare = listed(parts[~is_kept])
            remarks.append(f"left out the levels {rare}, which experts seldom give.")
            values = values[:, :, is_kept]
            target = Quantiles(levels[is_kept].tolist(), parts[is_kept].tolist())

    values = values.reshape(*values.shape[:2], *target.shape)
    rounds = replace(
        rounds,
        target=target,
        forecasts=values[:, :n_used],
        experts=list(names[:n_used]),
        benchmarks={names[i]: values[:, i] for i in range(n_used, len(names))},
    )
    return rounds, remarks
