"""The simulated epidemic and its forecasts, as a hub's folder whose last round is open."""

import json
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

import pandas as pd

from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.config.writing import Json
from parimutuel.inputs.hub.terms import LONG_COLUMNS
from parimutuel.server.runtime.demo import forecasters
from parimutuel.server.runtime.demo.epidemic import N_PROVISIONAL, PLACES, Epidemic

HUB_TITLE = "A simulated epidemic"
VISITORS_MODEL = "trend-simple"  # It leaves the open round to the demo's entrant.

_TARGET = "admissions"
_HORIZONS = [1, 2, 3, 4]
_OPEN_WEEK = 80  # Of the simulation. The rounds before it have a year's history to learn from.
_N_ROUNDS = 16
# In days after the end of a round's week.
_OPENS = -4
_REPORTED = 1
_CLOSES = 2


class SeasonFolder:
    """The open round's first day is `today`."""

    def __init__(self, today: date) -> None:
        self._open_date = today - timedelta(days=_OPENS)
        self._round_weeks = range(_OPEN_WEEK - _N_ROUNDS + 1, _OPEN_WEEK + 1)
        epidemic = Epidemic(_OPEN_WEEK)
        self._reports = [epidemic.as_reported(week) for week in range(_OPEN_WEEK)]

    def write(self, folder: Path) -> None:
        places = pd.DataFrame({"location": list(PLACES), "location_name": list(PLACES.values())})
        admin = {"name": HUB_TITLE, "timezone": "UTC", "file_format": ["csv"]}
        texts = {
            config.ADMIN: json.dumps(admin),
            config.TASKS: json.dumps({"rounds": [self._rounds()]}),
            "auxiliary-data/locations.csv": places.to_csv(index=False),
            "target-data/time-series.csv": self.time_series().to_csv(index=False),
        }
        for model in forecasters.MODELS:
            for week in self._round_weeks:
                if week < _OPEN_WEEK or model != VISITORS_MODEL:
                    path = f"model-output/{model}/{self._date(week)}-{model}.csv"
                    texts[path] = self.forecast(model, week).to_csv(index=False)
        for path, text in texts.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)

    def time_series(self) -> pd.DataFrame:
        """Each week's report has its own counts, and those that it revises."""
        rows = [
            (self._date(latest, _REPORTED), _TARGET, place, self._date(week), int(count))
            for latest, counts in enumerate(self._reports)
            for week in range(max(latest - N_PROVISIONAL, 0), latest + 1)
            for place, count in zip(PLACES, counts[week], strict=True)
        ]
        columns = ["as_of", "target", "location", "target_end_date", "observation"]
        return pd.DataFrame(rows, columns=columns)

    def provisional(self) -> pd.DataFrame:
        """The rows of the last report that have yet to be revised."""
        series = self.time_series()
        is_recent = series.target_end_date >= self._date(_OPEN_WEEK - N_PROVISIONAL)
        return series[is_recent & (series.as_of == series.as_of.max())]

    def forecast(self, model: str, week: int = _OPEN_WEEK) -> pd.DataFrame:
        """In the open round, it is made before that week's report."""
        reports = self._reports[: week + 1]
        rows = []
        for horizon in _HORIZONS:
            ahead = week + horizon - (len(reports) - 1)
            found = forecasters.quantiles(forecasters.MODELS[model], reports, ahead)
            task = self._date(week), _TARGET, horizon, self._date(week + horizon)
            for place, values in zip(PLACES, found, strict=True):
                pairs = zip(forecasters.LEVELS, values, strict=True)
                rows += [(*task, place, "quantile", level, value) for level, value in pairs]
        return pd.DataFrame(rows, columns=[*self._task_ids(), *LONG_COLUMNS])

    def _date(self, week: int, days_later: int = 0) -> str:
        """Of a week's end."""
        return str(self._open_date + timedelta(weeks=week - _OPEN_WEEK, days=days_later))

    def _task_ids(self) -> dict[str, Sequence[object]]:
        first = self._round_weeks[0] + _HORIZONS[0]
        last = _OPEN_WEEK + _HORIZONS[-1]
        return {
            "reference_date": [self._date(week) for week in self._round_weeks],
            "target": [_TARGET],
            "horizon": _HORIZONS,
            "target_end_date": [self._date(week) for week in range(first, last + 1)],
            "location": list(PLACES),
        }

    def _rounds(self) -> Json:
        """The entry of `tasks.json` that describes them all."""
        ids = self._task_ids().items()
        quantile = {
            "output_type_id": {"required": forecasters.LEVELS},
            "is_required": True,
            "value": {"type": "double", "minimum": 0},
        }
        about = {
            "target_id": _TARGET,
            "target_name": "simulated admissions to hospital",
            "target_units": "patients",
            "target_keys": {"target": _TARGET},
            "target_type": "continuous",
            "is_step_ahead": True,
            "time_unit": "week",
        }
        task = {
            "task_ids": {name: {"required": None, "optional": cells} for name, cells in ids},
            "output_type": {"quantile": quantile},
            "target_metadata": [about],
        }
        return {
            "round_id_from_variable": True,
            "round_id": "reference_date",
            "model_tasks": [task],
            "submissions_due": {"relative_to": "reference_date", "start": _OPENS, "end": _CLOSES},
        }
