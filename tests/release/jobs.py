"""The commands whose outputs are pinned, and the tables that they read.

What the saved blends wrote depends on every line of the tables, so add tables and change none.
"""

import re
from pathlib import Path

import hubs
import numpy as np
import pandas as pd
from commands import CLASSES, read, summary, wide_table
from release.interface import keys_of

FORECAST = "forecast --target y --time date"
BLEND = "--truth truth.csv --id id"
CLASSIFY = "classify features.csv --target label --test features.csv"
ON_MEASURES = "measures.csv --id id --test measures.csv"
TAGS = ["furry", "tame", "small"]
EACH_TAG = " ".join(f"--target {tag}" for tag in TAGS)

# A blend's name, its folder under `held-out` and `new`, and its options.
_SAVED_BLENDS = [
    ("brier", "classes", "--target label --metric brier"),
    ("macro-f1", "classes", "--target label --metric macro_f1"),
    ("balanced", "classes", "--target label --metric balanced_accuracy"),
    ("qwk", "classes", "--target label --metric qwk --grades 'cat,dog,wild fox'"),
    ("top-two", "classes", "--target label --metric map@2"),
    ("one-agent", "classes", "--target label --max-agents 1"),
    ("logits", "logits", "--target label"),
    ("auc", "event", "--target is_cat --metric auc"),
    ("f1", "event", "--target is_cat --metric f1"),
    ("scorer", "event", "--target is_cat --metric jaccard"),
    ("labels", "labels", EACH_TAG),
    ("labels-micro-f1", "labels", f"{EACH_TAG} --metric micro_f1"),
    ("labels-macro-f1", "labels", f"{EACH_TAG} --metric macro_f1"),
    ("labels-row-f1", "labels", f"{EACH_TAG} --metric row_f1"),
    ("labels-in-lists", "labels", "--target tags --metric exact_match"),
    ("variables", "variables", "--target label --target furry"),
    ("rmse", "number", "--target price --metric rmse"),
    ("rmsle", "number", "--target price --metric rmsle"),
    ("pinball", "number", "--target price --metric pinball@0.9"),
    ("several-numbers", "numbers", "--target price --target weight --metric mae"),
]

JOBS = {
    "demo": "demo",
    "classify": f"{CLASSIFY} --id id",
    "classify-no-id": f"{CLASSIFY} --ignore id",
    "classify-metric": f"{CLASSIFY} --id id --metric macro_f1",
    "classify-labels": f"classify {ON_MEASURES} --target furry --target tame",
    "regress": f"regress {ON_MEASURES} --target price",
    "blend": f"blend classes {BLEND} --target label --test classes --save market.json",
    "blend-event": f"blend event {BLEND} --target is_cat --test event --save event.json",
    "blend-numbers": f"blend numbers {BLEND} --target amount --loss square --test numbers "
    "--save blend.json",
    "blend-like": f"blend classes {BLEND} --target label --test classes --like sample.csv",
    **{
        f"blend-{name}": f"blend held-out/{folder} --truth pets.csv --id id {options} "
        f"--test new/{folder} --save {name}.json"
        for name, folder, options in _SAVED_BLENDS
    },
    "forecast": f"{FORECAST} wide.csv",
    "forecast-long": f"{FORECAST} long.csv --expert model --key place --delay 1",
    "forecast-quantiles": f"{FORECAST} quantiles.csv --expert model --quantile level",
    "forecast-classes": f"{FORECAST} classes.csv --expert model --loss log",
    "forecast-event": f"{FORECAST} event.csv --loss brier",
    "forecast-intervals": f"{FORECAST} wide.csv --interval 90 --benchmark poor",
    "forecast-recalibrated": f"{FORECAST} quantiles.csv --expert model --quantile level "
    "--recalibrate",
    "forecast-nixtla": "forecast nixtla.csv",
    "forecast-hub": "forecast hub",
}
# Each file that a job saves, and the folder of predictions that it applies to.
BLENDS = {
    "market.json": "classes",
    "event.json": "event",
    "blend.json": "numbers",
    **{f"{name}.json": f"new/{folder}" for name, folder, _ in _SAVED_BLENDS},
}


def outputs(command):
    """The JSON keys that a command prints, and the columns that it writes to `out.csv`."""
    if command == "demo":
        return {"keys": for_any_model(keys_of(summary(command))), "columns": []}
    keys = keys_of(summary(f"{command} --out out.csv"))
    return {"keys": for_any_model(keys), "columns": list(read("out.csv"))}


def assert_same_outputs(command, released):
    now = outputs(command)
    lost = sorted(set(for_any_model(released["keys"])) - set(now["keys"]))
    assert not lost, f"--json lacks {lost}"
    assert now["columns"] == released["columns"], f"the columns are {now['columns']}"


def for_any_model(keys):
    """With `*` for a model's name, since a later release may fit other models by default."""
    starred = (re.sub(r"^\.(models|credit\.shares)\.[^.]+", r".\1.*", key) for key in keys)
    return sorted(set(starred))


def written_values():
    return read("out.csv").drop(columns="id").to_numpy(object).tolist()


def write_tables():
    """What `JOBS` read, in the working directory. Blends' inputs are the same in every NumPy."""
    for name, table in (_small_tables() | _tables_of_pets()).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(f"{name}.csv", index=False)
    write_hub()


def write_hub():
    """With every output type. Each truth comes out too high, and is put right a month later."""
    hubs.write_hub(hubs.OUTPUTS)
    cases = hubs.TRUTH.assign(target="cases")
    first = cases.assign(as_of=hubs.later(cases.target_end_date, 3))
    first["observation"] += 9
    revised = cases.assign(as_of=hubs.later(cases.target_end_date, 33))
    hubs.write("hub/target-data/time-series.csv", pd.concat([first, revised]))
    trends = hubs.TRUTH.drop(columns="observation").assign(
        target="trend",
        output_type="pmf",
        output_type_id=np.resize(["up", "flat", "down", "up"], len(cases)),
        oracle_value=1,
    )
    hubs.write("hub/target-data/oracle-output.csv", trends)


def _ids(n_rows):
    return pd.DataFrame({"id": [f"{row:03}" for row in range(n_rows)]})


def _small_tables():
    random = np.random.RandomState(0)
    y = np.arange(40) % 3
    ids = _ids(40)
    labels = np.take(CLASSES, y)
    amounts = random.normal(size=40)
    tables = {
        "truth": ids.assign(label=labels, is_cat=1 * (y == 0), amount=amounts),
        "features": ids.assign(size=random.normal(y), weight=random.normal(y), label=labels),
        "sample": ids.assign(answer="cat")[::-1],
    }
    for skill, model in enumerate("ab", 1):
        scores = np.exp(random.normal(skill * np.eye(3)[y]))
        beliefs = ids.join(pd.DataFrame(scores / scores.sum(axis=1)[:, None], columns=CLASSES))
        tables[f"classes/{model}"] = beliefs
        tables[f"event/{model}"] = ids.assign(p=beliefs.cat)
        tables[f"numbers/{model}"] = ids.assign(amount=random.normal(amounts, 1 / skill))

    wide = wide_table()
    wide.loc[39, "y"] = np.nan
    long = wide.melt(["date", "y"], var_name="model")
    dates = wide[["date"]]
    by_level = [long.assign(level=level, value=long.value + 100 * level) for level in hubs.LEVELS]
    by_model = [
        dates.assign(y=labels, model=model).join(tables[f"classes/{model}"][CLASSES])
        for model in "ab"
    ]
    nixtla = wide.rename(columns={"date": "ds"})
    return tables | {
        "wide": wide,
        "long": pd.concat([long.assign(place=place) for place in ("east", "west")]),
        "quantiles": pd.concat(by_level),
        "classes": pd.concat(by_model),
        "event": dates.assign(y=1 * (y == 0), a=tables["event/a"].p, b=tables["event/b"].p),
        "nixtla": nixtla.assign(unique_id="east", cutoff=hubs.later(nixtla.ds, -1)),
    }


def _tables_of_pets():
    """Classes and labels are uneven, so that a decision rule differs from taking the likeliest."""
    random = np.random.RandomState(1)
    n_held_out = 100
    n_rows = n_held_out + 24
    ids = _ids(n_rows)
    y = random.choice(3, n_rows, p=[0.2, 0.55, 0.25])
    has_tag = random.uniform(size=(n_rows, 3)) < [0.6, 0.3, 0.2]
    has_tag[:, 1] |= has_tag[:, 2]
    price = random.lognormal(3, 0.5, n_rows)
    weight = random.normal(10, 3, n_rows)
    pets = ids.assign(label=np.take(CLASSES, y), is_cat=1 * (y == 0), price=price, weight=weight)
    pets[TAGS] = has_tag.astype(int)
    pets["tags"] = ["|".join(np.compress(row, TAGS)) for row in has_tag]
    measures = pets[["id", "furry", "tame", "price"]].assign(length=random.normal(price, 5))
    tables = {"pets": pets[:n_held_out], "measures": measures[:60]}

    for model, skill in {"a": 1.1, "b": 0.8, "c": 0.6}.items():
        logits = pd.DataFrame(random.normal(skill * np.eye(3)[y]), columns=CLASSES)
        beliefs = np.exp(logits).div(np.exp(logits).sum(axis=1), axis=0)
        odds = pd.DataFrame(np.exp(random.normal(skill * has_tag - 1)), columns=TAGS)
        chances = odds / (1 + odds)
        numbers = pd.DataFrame({"price": price * random.lognormal(0.1, 0.2 / skill, n_rows)})
        numbers["weight"] = random.normal(weight, 1 / skill)
        by_folder = {
            "classes": beliefs,
            "logits": 3 * logits,
            "event": beliefs.cat.to_frame("p"),
            "labels": chances.drop(columns="small") if model == "c" else chances,
            "variables": beliefs.add_prefix("label=").assign(furry=chances.furry),
            "number": numbers[["price"]],
            "numbers": numbers,
        }
        for folder, columns in by_folder.items():
            table = ids.join(columns.round(6))
            new = table[n_held_out:]
            tables[f"held-out/{folder}/{model}"] = table[:n_held_out]
            tables[f"new/{folder}/{model}"] = new[:-3] if model == "b" else new  # It abstains.
    return tables
