"""In every job and for every kind, one wild cell costs no more than an empty one, and is named."""

import numpy as np
import pandas as pd
import pytest
from commands import read, run
from hosted import Hosted, as_file
from kinds import CLASSES, COLUMNS, METRICS, MODELS, make_rows

import parimutuel
from parimutuel.server import limits
from parimutuel.server.models import Contest

N_ROWS = 150
ROW = 97  # The one that is spoiled.
LINE = ROW + 2
HELD_OUT, NEW, TRUTH = PLACES = ("held-out prediction", "new prediction", "truth")


def blend(past, new):
    past.truth.to_csv("truth.csv", index=False)
    for role, rows in {"oof": past, "test": new}.items():
        for name, table in rows.models.items():
            table.to_csv(f"{role}_{name}.csv", index=False)
    result = parimutuel.blend(
        [f"oof_{name}.csv" for name in MODELS],
        "truth.csv",
        target=past.targets,
        metric=METRICS[past.kind],
        test=[f"test_{name}.csv" for name in MODELS],
    )
    return result.predictions, " ".join(result.summary["notes"])


def forecast(past, new):
    """The new rows come last, and await their truth."""
    parts = {
        name if past.kind == "number" else f"{name}_{column}": np.append(
            past.models[name][column], new.models[name][column]
        )
        for name in MODELS
        for column in COLUMNS[past.kind]
    }
    table = pd.DataFrame(parts).assign(day=range(2 * N_ROWS), truth=past.truth.truth)
    table.to_csv("table.csv", index=False)
    result = parimutuel.forecast("table.csv", target="truth", time="day", metric=METRICS[past.kind])
    return result.predictions[N_ROWS:], " ".join(result.summary["notes"])


def contest(past, new):
    limits.counts.reset()
    name = f"contest-{Contest.objects.count()}"
    hosted = Hosted(past.kind, name, entrants=MODELS, score=METRICS[past.kind])
    hosted.open("r1", past.truth[["id"]])
    for entrant, table in past.models.items():
        hosted.submit(entrant, "r1", table)
    hosted.close("r1")
    response = hosted.ask("post", "rounds/r1/truth", file=as_file(past.truth))
    refused = ""
    if response.status_code != 200:  # It is no class at all, and the organiser empties the cell.
        (error,) = response.json()["errors"]
        refused = f"line {error['line']}"
        hosted.truth("r1", past.truth.drop(index=error["line"] - 2))
    hosted.play("r2", new.truth, new.models)
    log = hosted.contest.entries.values_list("text", flat=True)
    return hosted.market("r2"), " ".join([refused, *log])


def from_features(command):
    """Here the models' numbers are features, from which the command's own members predict."""

    def job(past, new):
        for name, rows in {"train": past, "new": new}.items():
            features = {
                f"{model}_{column}": rows.models[model][column]
                for model in "ac"
                for column in COLUMNS[rows.kind]
            }
            truth = rows.truth if rows is past else rows.truth[["id"]]
            truth.assign(**features).to_csv(f"{name}.csv", index=False)
        targets = " ".join(f"--target {target}" for target in past.targets)
        told = run(f"{command} train.csv --id id {targets} --test new.csv --out out.csv")
        return read("out.csv"), told

    return job


JOBS = {
    "blend": (blend, list(COLUMNS), PLACES),
    "forecast": (forecast, ["classes", "number", "quantiles"], PLACES),
    "contest": (contest, ["classes", "labels", "number", "quantiles"], PLACES),
    "regress": (from_features("regress"), ["number"], PLACES),
    "classify": (from_features("classify"), ["classes", "labels"], PLACES),
}
TABLE = [
    pytest.param(job, kind, place, marks=[pytest.mark.django_db] if job == "contest" else [])
    for job, (_, kinds, places) in JOBS.items()
    for kind in kinds
    for place in places
]


def spoiled(job, kind, place, *, is_wild):
    """The rows with one cell of the best model or of the truth made wild, or else emptied."""
    past = make_rows(kind, N_ROWS, seed=0)
    new = make_rows(kind, N_ROWS, seed=1)
    if place == TRUTH:
        past.truth = past.truth.astype(object)
        past.truth.loc[ROW, past.targets] = past.truth.loc[ROW, past.targets] if is_wild else None
        past.truth.loc[ROW, past.targets[-1]] = 99999 if is_wild else None
        return past, new
    rows = past if place == HELD_OUT else new
    table = rows.models["a"]
    columns = COLUMNS[kind]
    if job in {"regress", "classify"}:
        table.loc[ROW, columns[0]] = -999 if is_wild else np.nan
    elif not is_wild:
        table.loc[ROW, columns] = np.nan
    elif kind == "classes":  # Sure of the class that it thought least likely.
        table.loc[ROW, columns] = np.eye(len(CLASSES))[table.loc[ROW, columns].argmin()]
    elif kind == "labels":
        table.loc[ROW, columns[0]] = float(table.loc[ROW, columns[0]] < 0.5)
    else:
        table.loc[ROW, columns[0]] = -999
    return past, new


def its_name(job, kind, place):
    if job == "contest":
        if place == TRUTH and kind in {"classes", "labels"}:
            return f"line {LINE}"
        if place == TRUTH:
            return f"of 'r1', as far from every entrant. The first is 99,999 for '0-{ROW}'"
        number = int(place == NEW)
        return f"1 answer by 'a' in 'r{number + 1}', first for '{number}-{ROW}'"
    if job == "forecast":
        return f"table.csv, line {LINE + N_ROWS * (place == NEW)}, column"
    files = {
        "blend": {HELD_OUT: "oof_a.csv", NEW: "test_a.csv", TRUTH: "truth.csv"},
        "other": {HELD_OUT: "train.csv", NEW: "new.csv", TRUTH: "train.csv"},
    }
    return f"{files.get(job, files['other'])[place]}, line {LINE}"


@pytest.mark.parametrize(("job", "kind", "place"), TABLE)
def test_one_wild_cell(job, kind, place, folder):
    do, _, _ = JOBS[job]
    past, new = spoiled(job, kind, place, is_wild=False)
    with_empty, _ = do(past, new)
    with_wild, told = do(*spoiled(job, kind, place, is_wild=True))
    assert new.loss(with_wild) < 1.03 * new.loss(with_empty)
    assert its_name(job, kind, place) in told
    assert "set aside" in told or "Held 1 truth" in told or told.startswith(f"line {LINE}")
