"""A series' forecast as a file, and all that its chart shows as another."""

import numpy as np
import pandas as pd
import pyarrow as pa

from parimutuel.core.arrays import Floats
from parimutuel.inputs.rewritten_ids import in_iso
from parimutuel.report.charts.axes import as_moments
from parimutuel.server.contests.answer_files import id_columns
from parimutuel.server.dashboard.forecasts import RoundForecasts
from parimutuel.server.scoring.stored_rounds import StoredRound
from parimutuel.tables.write import Column, csv_bytes
from parimutuel.targets.fan import Fan


def forecast_csv(forecasts: RoundForecasts, series: int) -> bytes:
    """Its rows of the market's file, with its name and the number of entrants behind each."""
    round = forecasts.round
    questions = forecasts.asked.questions_of(round.name, series)
    target = forecasts.contest.target
    values = forecasts.market.predictions[questions].reshape(len(questions), len(target.columns))
    columns = id_columns(StoredRound(round).read_questions().take(questions))
    columns += map(Column, target.columns, values.T)
    added = {
        "series": pa.repeat(forecasts.series_names[series], len(questions)),
        "entrants": forecasts.market.n_entrants[questions],
    }
    taken = {column.name for column in columns}
    columns += [Column(name, cells) for name, cells in added.items() if name not in taken]
    return csv_bytes(columns)


def chart_csv(forecasts: RoundForecasts, series: int, wanted: list[str]) -> bytes:
    """A row for each point: the market's, each entrant's, and each observation."""
    forecast = forecasts.of(series)
    parts = [_of_fan("market", "", forecast.days, forecast.market)]
    for name, fan in forecasts.fans_of(forecasts.offered(wanted), forecast.questions).items():
        parts.append(_of_fan("entrant", name, forecast.days, fan))
    for what, points in {"observed then": forecast.then, "observed now": forecast.now}.items():
        parts.append(_of_fan(what, "", points.days, Fan("", points.values, [])))
    names = list(parts[0])
    rows = pd.DataFrame({name: _stacked(parts, name) for name in names})
    rows = rows.dropna(subset=names[3:], how="all")
    rows["date"] = in_iso(as_moments(rows.date.to_numpy()))
    return csv_bytes([Column(name, rows[name].to_numpy()) for name in names])


def _of_fan(what: str, entrant: str, days: Floats, fan: Fan) -> dict[str, np.ndarray]:
    columns = {
        "what": np.full(len(days), what, object),
        "entrant": np.full(len(days), entrant, object),
        "date": days,
        "value": np.full(len(days), np.nan) if fan.middle is None else fan.middle,
    }
    for band in fan.bands:
        columns[f"lower_{100 * band.chance:g}"] = band.low
        columns[f"upper_{100 * band.chance:g}"] = band.high
    return columns


def _stacked(parts: list[dict[str, np.ndarray]], name: str) -> np.ndarray:
    return np.concatenate([part.get(name, np.full(len(part["date"]), np.nan)) for part in parts])
