"""Who counts as an expert: not those who are ignored, idle or only benchmarks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.evaluation.backtest import Rounds
from parimutuel.inputs.forecast.cells import Request
from parimutuel.inputs.forecast.columns import Columns, owner_of
from parimutuel.inputs.forecast.levels import (
    complete_levels,
    describe_completion,
    find_usual_levels,
)
from parimutuel.inputs.names import find_name, read_names
from parimutuel.tables.table import Table


def leave_out(table: Table, request: Request) -> set[str]:
    """Drop the lines of the experts to be ignored, and return the columns to be."""
    columns = {name: table.match(name) for name in request.ignored}
    if request.expert is None:  # An expert's quantiles go with its name.
        owned = [it for it in table.names if owner_of(it) in request.ignored]
        owners = set(map(owner_of, owned))
        columns = {name: it for name, it in columns.items() if it or name not in owners}
        columns |= {it: it for it in owned if it not in request.named}
    if others := [name for name, column in columns.items() if column is None]:
        if request.expert is None:
            table.find(others[0], "ignore")
        experts, whose = read_names(table, request.expert or "")
        found = [find_name(name, experts) for name in others]
        if None in found:
            raise table.fault(
                f"there is no such column or expert as {others[found.index(None)]!r}, "
                f"only the experts {listed(experts)}",
                advice="see {ignore}",
            )
        if len(set(found)) == len(experts):
            raise table.fault("", advice="{ignore} leaves no expert")
        table.keep(np.flatnonzero(~np.isin(whose, np.array(found))))
    return {column for column in columns.values() if column}


def find_benchmarks(table: Table, columns: Columns, values: Floats, request: Request) -> list[str]:
    experts = columns.experts
    active = np.array(experts, object)[~np.isnan(values).all(axis=(0, 2))]
    if not active.size:
        raise table.fault(f"the table holds no forecasts: {listed(experts)} are empty")
    found = []
    for name in request.benchmarks:
        if (i := find_name(name, experts)) is None:
            text = f"there is no expert {name!r}, only {listed(experts)}"
            raise table.fault(text, advice="see {benchmark}")
        found.append(experts[i])
    if set(active) <= set(found):
        raise table.fault("", advice="{benchmark} leaves no expert")
    return found


def settle_experts(
    rounds: Rounds, benchmarks: list[str], wanted: Sequence[bool] = (False,)
) -> tuple[Rounds, list[str]]:
    """Set the benchmarks apart, drop idle experts and complete the levels; and say what was done.

    The forecasts come with an axis of parts even if there is only one. `wanted` marks the levels
    to keep however seldom they are given.
    """
    values, names, texts = rounds.forecasts, np.array(rounds.experts, object), []
    active = ~np.isnan(values).all(axis=(0, 2))
    if not active.all():
        texts.append(f"left out {listed(names[~active])}, with no forecast at all.")
    is_used = active & ~np.isin(names, benchmarks)
    order, n_used = np.append(*map(np.flatnonzero, (is_used, active & ~is_used))), is_used.sum()
    if not is_used.all():
        values, names = values[:, order], names[order]
    if rounds.quantiles:
        usual = find_usual_levels(values[:, :n_used]) | np.array(wanted)
        texts += describe_completion(values[:, :, usual], list(names))
        values = complete_levels(values, rounds.quantiles, n_used)
        if not usual.all():
            parts, levels = np.array(rounds.columns), np.array(rounds.quantiles)
            texts.append(f"left out the levels {listed(parts[~usual])}, which experts seldom give.")
            values = values[:, :, usual]
            rounds = replace(
                rounds, columns=parts[usual].tolist(), quantiles=levels[usual].tolist()
            )
    values = values if len(rounds.columns) > 1 else values[:, :, 0]
    apart = {names[i]: values[:, i] for i in range(n_used, len(names))}
    experts = list(names[:n_used])
    return replace(rounds, forecasts=values[:, :n_used], experts=experts, benchmarks=apart), texts
