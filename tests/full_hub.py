"""The small hub of `hubs.py`, with samples, a CDF and ordered categories too."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from hubs import MODELS, PLACES, ROUNDS, TRENDS, TRUTH, model_task, path_of, submission, write
from scipy.special import ndtr

THRESHOLDS = [85, 92.5, 100, 107.5, 115]
BY_PLACE = ("reference_date", "target", "location")
OBSERVED = TRUTH.assign(target="cases")
TREND = TRUTH.assign(trend=np.digitize(TRUTH.observation, [93, 107]))


def samples(model, week, count=20, *, joins_places=False):
    """Whole numbers about the model's median."""
    tasks = submission(model, week, ("median",))
    random = np.random.default_rng([MODELS[model], week])
    rows = tasks.loc[tasks.index.repeat(count)].reset_index(drop=True)
    numbers = np.tile(np.arange(count), len(tasks))
    place = 0 if joins_places else rows.location.map(PLACES.index)
    noise = MODELS[model] * (random.normal(size=count)[numbers] + random.normal(size=len(rows)))
    return rows.assign(
        output_type="sample",
        output_type_id=pd.Series(1000 * place + numbers + 1).astype(str),
        value=(rows.value + noise).round().clip(lower=0),
    )


def cdf(model, week):
    tasks = submission(model, week, ("median",))
    rows = tasks.loc[tasks.index.repeat(len(THRESHOLDS))].reset_index(drop=True)
    thresholds = np.tile(THRESHOLDS, len(tasks))
    return rows.assign(
        output_type="cdf",
        output_type_id=[f"{threshold:g}" for threshold in thresholds],
        value=ndtr((thresholds - rows.value) / MODELS[model]),
    )


def marks(kind):
    """An oracle's rows of 0 and 1."""
    if kind == "cdf":
        rows = OBSERVED.merge(pd.Series(THRESHOLDS, name="threshold"), how="cross")
        rows["output_type_id"] = rows.threshold.map("{:g}".format)
        rows["oracle_value"] = rows.observation <= rows.threshold
    else:
        rows = TREND.assign(target="trend").merge(
            pd.Series(TRENDS, name="output_type_id"), how="cross"
        )
        rows["oracle_value"] = rows.trend == rows.output_type_id.map(TRENDS.index)
    rows = rows[["target", "location", "target_end_date", "output_type_id", "oracle_value"]]
    return rows.assign(output_type=kind).astype({"oracle_value": int})


def file_of(model, week, kinds, **sampling):
    made = {"sample": lambda: samples(model, week, **sampling), "cdf": lambda: cdf(model, week)}
    parts = [made[kind]() if kind in made else submission(model, week, (kind,)) for kind in kinds]
    return pd.concat(parts, ignore_index=True)


def write_full_hub(kinds, *, params=None, target_type="ordinal", **sampling):
    """Into `hub`, with its truth. `params` changes the samples' `output_type_id_params`."""
    usual = {"type": "integer", "min_samples_per_task": 10, "max_samples_per_task": 40}
    usual["compound_taskid_set"] = BY_PLACE
    cases = model_task("cases", {"quantile"} & set(kinds), {"type": "double", "minimum": 0})
    outputs = {
        "sample": {
            "output_type_id_params": usual | (params or {}),
            "value": {"type": "integer", "minimum": 0},
        },
        "cdf": {
            "output_type_id": {"required": THRESHOLDS},
            "value": {"type": "double", "minimum": 0, "maximum": 1},
        },
    }
    for kind in outputs.keys() & set(kinds):
        cases["output_type"][kind] = outputs[kind] | {"is_required": False}
    trend = model_task("trend", ["pmf"], {"type": "double"})
    trend["target_metadata"][0]["target_type"] = target_type
    entry = {
        "round_id_from_variable": True,
        "round_id": "reference_date",
        "model_tasks": [cases, trend] if "pmf" in kinds else [cases],
        "submissions_due": {"relative_to": "reference_date", "start": -6, "end": -3},
    }
    write("hub/hub-config/tasks.json", json.dumps({"rounds": [entry]}).encode())
    for model, week in product(MODELS, range(len(ROUNDS))):
        write(path_of(model, week), file_of(model, week, kinds, **sampling))
    write("hub/target-data/time-series.csv", OBSERVED)
    if "pmf" in kinds:
        write("hub/target-data/oracle-output.csv", marks("pmf"))


def replace_in_tasks(old, new):
    path = Path("hub/hub-config/tasks.json")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def trajectories(rows):
    """Each sample id's tasks and values."""
    rows = rows[rows.output_type == "sample"].astype({"horizon": int})
    return [
        frozenset(zip(own.target, own.location, own.horizon, own.value, strict=True))
        for _, own in rows.groupby("output_type_id")
    ]


def add_joined_target():
    """Deaths are a tenth of the cases, and each sample runs over both."""
    write_full_hub(["sample"], params={"compound_taskid_set": ["reference_date", "location"]})
    replace_in_tasks('["cases"]', '["cases", "deaths"]')
    for model, week in product(MODELS, range(len(ROUNDS))):
        write(path_of(model, week), with_deaths(samples(model, week), "value"))
    write("hub/target-data/time-series.csv", with_deaths(OBSERVED, "observation"))


def with_deaths(rows, column):
    return pd.concat([rows, rows.assign(target="deaths", **{column: rows[column] // 10})])
