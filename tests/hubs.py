"""A small hubverse folder, to be varied and spoiled by tests."""

import json
from contextlib import contextmanager
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

LEVELS, PLACES, TRENDS = [0.1, 0.5, 0.9], ["06", "NA", "US"], ["down", "flat", "up"]
MODELS = {"a-good": 2, "b-fair": 6, "c-poor": 15}
WEEKS = list(pd.date_range("2024-01-06", periods=8, freq="7D").strftime("%Y-%m-%d"))
ROUNDS = WEEKS[:5]
TRUTH = pd.DataFrame(list(product(WEEKS, PLACES)), columns=["target_end_date", "location"])
TRUTH["observation"] = np.random.default_rng(0).integers(80, 120, len(TRUTH)).astype(float)
TOTALS = "total,part\nUS,06\nUS,NA\n"
OUTPUTS = {"quantile": LEVELS, "pmf": TRENDS, "mean": [None], "median": [None]}


def later(dates, days):
    return (pd.to_datetime(dates) + pd.Timedelta(days=days)).dt.strftime("%Y-%m-%d")


def truth_that_adds_up():
    """By `TOTALS`."""
    states = TRUTH[TRUTH.location != "US"]
    sums = TRUTH.target_end_date.map(states.groupby("target_end_date").observation.sum())
    return TRUTH.assign(observation=TRUTH.observation.mask(TRUTH.location == "US", sums))


def write(path, table):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(table, bytes):
        Path(path).write_bytes(table)
    elif str(path).endswith(".parquet"):
        table.to_parquet(path)
    else:
        table.to_csv(path, index=False, na_rep="NA")


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False).astype({"value": float})


@cache
def submission(model, week, kinds):
    random, rows = np.random.default_rng([MODELS[model], week]), []
    for place, horizon in product(PLACES, (0, 1)):
        date = WEEKS[week + horizon]
        y = TRUTH.observation[len(PLACES) * (week + horizon) + PLACES.index(place)]
        x = y + MODELS[model] * random.normal()
        values = {"quantile": x + np.array([-9, 0, 9]), "pmf": random.dirichlet([3, 3, 3])}
        for kind in kinds:
            task = WEEKS[week], "trend" if kind == "pmf" else "cases", horizon, place, date, kind
            pairs = zip(OUTPUTS[kind], values.get(kind, [x]), strict=True)
            rows += [(*task, name and str(name), value) for name, value in pairs]
    names = "reference_date target horizon location target_end_date output_type output_type_id"
    return pd.DataFrame(rows, columns=[*names.split(), "value"])


def model_task(target, kinds, value):
    ids = {"reference_date": ROUNDS, "target": [target], "horizon": [0, 1]}
    ids |= {"location": PLACES, "target_end_date": WEEKS}
    return {
        "task_ids": {name: {"required": None, "optional": it} for name, it in ids.items()},
        "output_type": {
            kind: {
                "output_type_id": {"required": OUTPUTS[kind] if OUTPUTS[kind][0] else None},
                "is_required": False,
                "value": value,
            }
            for kind in kinds
        },
        "target_metadata": [{"target_keys": {"target": target}, "time_unit": "week"}],
    }


def write_hub(kinds=("quantile",), *, renamed=None, value=None):
    """Into `hub`, with no truth. A column that is renamed to None is left out."""
    renamed = renamed or {}
    tasks = [model_task("cases", set(kinds) - {"pmf"}, value or {"type": "double", "minimum": 0})]
    tasks += [model_task("trend", ["pmf"], {"type": "double"})] * ("pmf" in kinds)
    for task in tasks:
        ids = {renamed.get(name, name): it for name, it in task["task_ids"].items()}
        task["task_ids"] = {name: it for name, it in ids.items() if name}
    origin = renamed.get("reference_date", "reference_date")
    entry = {"round_id_from_variable": True, "round_id": origin, "model_tasks": tasks}
    entry["submissions_due"] = {"relative_to": origin, "start": -6, "end": -3}
    Path("hub/hub-config").mkdir(parents=True, exist_ok=True)
    Path("hub/hub-config/tasks.json").write_text(json.dumps({"rounds": [entry]}))
    for model, week in product(MODELS, range(len(ROUNDS))):
        table = submission(model, week, tuple(kinds)).drop(
            columns=[k for k in renamed if not renamed[k]]
        )
        write(path_of(model, week), table.rename(columns=renamed))


@contextmanager
def changed_tasks():
    """Gives the `rounds` of `tasks.json`, and then saves what was done to them."""
    path = Path("hub/hub-config/tasks.json")
    config = json.loads(path.read_text())
    yield config["rounds"]
    path.write_text(json.dumps(config))


def path_of(model, week):
    ending = "parquet" if model == "c-poor" else "csv"
    return Path(f"hub/model-output/{model}/{WEEKS[week]}-{model}.{ending}")


def write_hub_that_adds_up(kinds=("quantile",), **options):
    """With its truth, and `totals.csv` beside it. The models' own forecasts do not add up."""
    write_hub(kinds, **options)
    truth = truth_that_adds_up()
    write("hub/target-data/time-series.csv", truth.assign(target="cases"))
    write("totals.csv", TOTALS.encode())
    rises = TRUTH.assign(observation=truth.observation - TRUTH.observation)
    for model, week in product(MODELS, range(len(ROUNDS))):
        table = submission(model, week, tuple(kinds)).merge(rises, how="left")
        table["value"] += table.pop("observation") * (table.target == "cases")
        if options.get("value", {}).get("type") == "integer":
            table["value"] = table.value.round()
        write(path_of(model, week), table)


def median_gaps(table, column="value"):
    """Between the nation and the sum of its states, in a table with a row for each median."""
    others = [name for name in ("reference_date", "horizon") if name in table]
    wide = table.pivot(index=others, columns="location", values=column)
    return (wide["US"] - wide["06"] - wide["NA"]).to_numpy()


def add_past_week(model):
    """From the second round on, this model alone repeats last week's truth, at horizon -1."""
    with changed_tasks() as rounds:
        rounds[0]["model_tasks"][0]["task_ids"]["horizon"]["optional"].append(-1)
    for week in range(1, len(ROUNDS)):
        table = submission(model, week, ("quantile",))
        past = table[table.horizon == 0].assign(horizon=-1, target_end_date=WEEKS[week - 1])
        past = past.drop(columns="value").merge(TRUTH.rename(columns={"observation": "value"}))
        write(path_of(model, week), pd.concat([table, past]))
