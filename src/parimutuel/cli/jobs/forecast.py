"""From a table of forecasts to their combination, and how it did."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import check_choice, check_range, plural
from parimutuel.evaluation.backtest import Rounds, backtest
from parimutuel.experts.aggregator import Aggregator
from parimutuel.experts.losses import LOSSES
from parimutuel.experts.options import bounds_for
from parimutuel.report.backtest import summarise_backtest
from parimutuel.report.summary import Listing, Summary, figure
from parimutuel.tables.forecast_cells import Request
from parimutuel.tables.forecasts import read_rounds, warn_of_horizons
from parimutuel.tables.header import fold
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.write import write_table

_MOST_SHOWN = 10


class Method(NamedTuple):
    rule: str
    delay: int | None
    share: bool
    pool: bool


def level_or_column(quantile: str | None) -> tuple[float | None, str | None]:
    try:
        level = float(quantile or "")
    except ValueError:
        return None, quantile
    check_range(level, "--quantile", 0, 1, "()")
    return level, None


def run(
    path: Path,
    request: Request,
    method: Method,
    reading: ReadOptions,
    out: Path | None,
    *,
    trace: bool,
) -> Summary:
    rounds, index, notes = read_rounds(path, _checked(request, method.rule), reading)
    aggregator = Aggregator(
        rule=method.rule,
        loss=rounds.loss,
        quantiles=rounds.quantiles,
        bounds=request.bounds,
        shared=method.share,
        pool=method.pool,
    )
    test = backtest(rounds, aggregator, method.delay or 0, trace=trace)
    title, lead = f"{path.name}: {request.target}", _describe(rounds, request, method)
    summary = summarise_backtest(title, lead, rounds, test)
    summary.data = {"rule": method.rule} | summary.data
    forecasts = test.run.forecasts.reshape(len(rounds.y), -1)
    _add_latest(summary, rounds, index, forecasts)
    if test.run.n_missing:
        first = next(iter(index.values()))[int(np.isnan(forecasts[:, 0]).argmax())].as_py()
        notes.append(f"No expert forecast {test.run.n_missing:,} of the rounds, first at {first}.")
    if method.rule == "auto" and not rounds.quantiles:
        notes.append("auto corrects the weighted mean for recent errors, which no weight shows.")
    if method.delay is None and not request.known_at:
        notes += warn_of_horizons(request)
    if out:
        notes += write_table(out, [*index, *rounds.columns], [*index.values(), *forecasts.T])
        notes.append(f"Wrote {len(forecasts):,} forecasts to {out}.")
    summary.notes += notes
    return summary


def _checked(request: Request, rule: str) -> Request:
    """Refuse options that clash before any reading, and add the bounds that a rule assumes."""
    if request.loss is not None:
        check_choice(request.loss, LOSSES, "--loss")
    has_level = request.level is not None or request.level_column is not None
    if has_level and request.loss not in {None, "pinball"}:
        raise ValueError("--quantile is for --loss pinball")
    if request.level_column and not request.expert:
        raise ValueError("--quantile must be a level, such as 0.9; or with --expert, a column")
    if request.positive is not None and request.loss not in {"log", "brier"}:
        raise ValueError("--positive is for --loss log or --loss brier")
    named = [name for name in request.named if name != request.known_at]
    if twice := [name for name in named if list(map(fold, named)).count(fold(name)) > 1]:
        raise ValueError(f"the column {twice[0]!r} is given two roles")
    loss = request.loss or ("pinball" if has_level else "square")
    level = [0.5] if loss == "pinball" else None  # The table will give the true ones.
    return replace(
        request,
        bounds=bounds_for(Aggregator(rule=rule, loss=loss, quantiles=level, bounds=request.bounds)),
    )


def _describe(rounds: Rounds, request: Request, method: Method) -> str:
    sizes = f"{plural(len(rounds.y), 'round')}, {plural(len(rounds.experts), 'expert')}"
    if len(rounds.keys) > 1:
        sizes += (
            f", {len(rounds.keys):,} series with weights {'shared' if method.share else 'apart'}"
        )
    if len(rounds.columns) > 1:
        sizes += f", {len(rounds.columns):,} {'quantiles' if rounds.quantiles else 'classes'}"
    known = "from the next time on"
    if request.known_at:
        known = f"only after its {request.known_at}"
    elif method.delay:
        known = f"only after {method.delay:,} more of its series' rounds"
    return f"{sizes}. Rule {method.rule}, {rounds.loss} loss. Each truth is used {known}."


def _add_latest(summary: Summary, rounds: Rounds, index: dict[str, Any], forecasts: Floats) -> None:
    """The rounds after the last truth of their series: tomorrow's forecasts."""
    last = np.full(len(rounds.keys), -1)
    known = np.flatnonzero(~np.isnan(rounds.y))
    np.maximum.at(last, rounds.series[known], known)
    rows = np.flatnonzero(np.arange(len(rounds.y)) > last[rounds.series])
    places = list(zip(*(column.take(rows).to_pylist() for column in index.values()), strict=True))
    summary.data["awaiting_truth"] = [
        dict(zip([*index, *rounds.columns], [*place, *forecast], strict=True))
        for place, forecast in zip(places, forecasts[rows].tolist(), strict=True)
    ]
    if rows.size:
        shown = np.unique(np.linspace(0, len(rounds.columns) - 1, 7).round().astype(int))
        table = [
            [*place, *map(figure, forecasts[t, shown])]
            for place, t in zip(places[-_MOST_SHOWN:], rows[-_MOST_SHOWN:], strict=True)
        ]
        more = f" (the last {_MOST_SHOWN} of {len(rows):,})" * (len(rows) > _MOST_SHOWN)
        header = [*index, *(rounds.columns[d] for d in shown)]
        summary.listings.append(Listing(f"Forecasts that await their truth{more}", header, table))
