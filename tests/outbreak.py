"""A made-up hub of weekly admissions in named places, for the tests of the public pages.

Each model is good or bad at something known, and each week's count is later revised.
"""

import json
from functools import cache
from itertools import product
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd
from hubs import later, write

NAMES = ["Upland", "Fenwick", "Lakeside", "Marsh End", "Oakham", "Port Ellen", "Redcliff"]
NAMES += ["St Anne's", "Thornby", "Éastmere", "Westvale", "Yarrow"]
NATION = "The Nation"
PLACES = {f"{number:02}": name for number, name in enumerate(NAMES, 1)} | {"US": NATION}
CODES = {name: code for code, name in PLACES.items()}
LEVELS = [0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975]
HORIZONS = [-1, 0, 1, 2]
WEEKS = list(pd.date_range("2023-12-09", periods=12, freq="7D").strftime("%Y-%m-%d"))
ROUNDS = WEEKS[5:10]
BENCHMARK = "hub-baseline"
# The usual size of each model's errors, as a share of the truth.
ERRORS = {"all-round": 0.05, "local-hero": 0.2, "high-flyer": 0.1, "part-timer": 0.1}
ERRORS[BENCHMARK] = 0.3
# What local-hero alone knows: a place, and a horizon.
SPECIALITY = "Lakeside", 2
# Where high-flyer is far out: a place, a round and a horizon.
BLUNDER = "Port Ellen", ROUNDS[1], 1
FIRST_REPORT = 0.8  # The share of a week's count that is known three days after it.


@cache
def truth():
    """As it is in the end."""
    rows = pd.DataFrame(list(product(WEEKS, PLACES)), columns=["target_end_date", "location"])
    sizes = {code: 40 + 15 * number for number, code in enumerate(PLACES)} | {"US": 3000}
    season = 1 + np.sin(rows.target_end_date.map(WEEKS.index) / 4)
    noise = np.random.default_rng(0).uniform(0.9, 1.1, len(rows))
    return rows.assign(observation=(rows.location.map(sizes) * season * noise).round())


def time_series():
    """A week's first report comes after three days, and its whole count after seventeen."""
    final = truth().assign(target="admissions")
    first = final.assign(observation=(FIRST_REPORT * final.observation).round())
    versions = [(first, 3), (final, 17)]
    return pd.concat(rows.assign(as_of=later(rows.target_end_date, n)) for rows, n in versions)


@cache
def submission(model, round):
    random = np.random.default_rng([list(ERRORS).index(model), WEEKS.index(round)])
    observed = truth().set_index(["location", "target_end_date"]).observation
    deviates = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
    rows = []
    for (code, name), horizon in product(PLACES.items(), HORIZONS):
        if model == "part-timer" and (horizon == 2 or name not in NAMES[:4]):
            continue
        if model == "local-hero" and name == NATION:
            continue
        date = WEEKS[WEEKS.index(round) + horizon]
        is_speciality = model == "local-hero" and (name, horizon) == SPECIALITY
        error = 0.002 if is_speciality else ERRORS[model]
        middle = observed[code, date] * np.exp(error * random.normal())
        if model == "high-flyer":
            middle *= 12 if (name, round, horizon) == BLUNDER else 1.1
        values = (middle * np.exp(error * deviates)).round(2)
        task = round, "admissions", horizon, code, date, "quantile"
        rows += [(*task, level, value) for level, value in zip(LEVELS, values, strict=True)]
    names = "reference_date target horizon location target_end_date output_type output_type_id"
    return pd.DataFrame(rows, columns=[*names.split(), "value"])


def write_outbreak(folder):
    """Its rounds are all past. Returns the folder."""
    ids = {"reference_date": ROUNDS, "target": ["admissions"], "horizon": HORIZONS}
    ids |= {"location": list(PLACES), "target_end_date": WEEKS}
    quantiles = {"output_type_id": {"required": LEVELS}, "is_required": True}
    about = {"target_id": "admissions", "target_keys": {"target": "admissions"}}
    about |= {"target_name": "Weekly hospital admissions", "target_units": "count"}
    about |= {"target_type": "continuous", "is_step_ahead": True, "time_unit": "week"}
    task = {
        "task_ids": {name: {"required": None, "optional": cells} for name, cells in ids.items()},
        "output_type": {"quantile": quantiles | {"value": {"type": "double", "minimum": 0}}},
        "target_metadata": [about],
    }
    entry = {"round_id_from_variable": True, "round_id": "reference_date", "model_tasks": [task]}
    entry["submissions_due"] = {"relative_to": "reference_date", "start": -6, "end": -3}
    folder = Path(folder)
    write(folder / "hub-config/tasks.json", json.dumps({"rounds": [entry]}).encode())
    names = pd.DataFrame(PLACES.items(), columns=["location", "location_name"])
    write(folder / "auxiliary-data/locations.csv", names)
    write(folder / "target-data/time-series.csv", time_series())
    for model, round in product(ERRORS, ROUNDS):
        write(folder / f"model-output/{model}/{round}-{model}.csv", submission(model, round))
    return folder
