"""The public interface as data: signatures, flags, JSON keys and output columns."""

import dataclasses
import inspect
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from commands import CLASSES, predictions, read, run, summary, wide_table
from sklearn.naive_bayes import GaussianNB
from typer.main import get_command

from parimutuel.cli.main import app

FORECAST = "forecast --target y --time date"
BLEND = "--truth truth.csv --id id"
CLASSIFY = "classify features.csv --target label --test features.csv"
JOBS = {
    "classify": f"{CLASSIFY} --id id",
    "classify-no-id": f"{CLASSIFY} --ignore id",
    "blend": f"blend classes {BLEND} --target label --test classes --save market.json",
    "blend-event": f"blend event {BLEND} --target is_cat --test event --save event.json",
    "blend-numbers": f"blend numbers {BLEND} --target amount --loss square --test numbers "
    "--save blend.json",
    "forecast": f"{FORECAST} wide.csv",
    "forecast-long": f"{FORECAST} long.csv --expert model --key place --delay 1",
    "forecast-quantiles": f"{FORECAST} quantiles.csv --expert model --quantile level",
    "forecast-classes": f"{FORECAST} classes.csv --expert model --loss log",
    "forecast-event": f"{FORECAST} event.csv --loss brier",
}
# Each file that a job saves, and the folder of predictions that it applies to.
BLENDS = {"market.json": "classes", "event.json": "event", "blend.json": "numbers"}


def parameters(function):
    found = {}
    for name, it in inspect.signature(function).parameters.items():
        default = {} if it.default is it.empty else {"default": repr(it.default)}
        found[name] = {"kind": it.kind.name, **default}
    return found


def describe(public):
    """The parameters of a function; or those of a class and its methods, and its attributes."""
    if not inspect.isclass(public):
        return {"calls": {"": parameters(public)}, "attributes": [], "fields": []}
    own = {
        name
        for base in public.__mro__
        if base.__module__.startswith("parimutuel.")
        for name in vars(base)
        if not name.startswith("_") and not name.endswith("_request")  # scikit-learn adds those.
    }
    calls = {name: parameters(it) for name in sorted(own) if callable(it := getattr(public, name))}
    fields = getattr(public, "_fields", [])
    if dataclasses.is_dataclass(public):
        fields = [field.name for field in dataclasses.fields(public)]
    return {
        "calls": calls | ({} if issubclass(public, Exception) else {"": parameters(public)}),
        "attributes": sorted(own | {"score", "get_params", "set_params"} & set(dir(public))),
        "fields": list(fields),
    }


def flags():
    """For each command, its options by flag, and its arguments by position."""
    program = get_command(app)
    return {name: _flags(name, it) for name, it in {"": program, **program.commands}.items()}


def _flags(name, command):
    # Where Typer keeps an option's choices differs between its versions, but all print them.
    choices = dict(re.findall(r"(--[\w-]+) [<\[](\S+\|\S+)[>\]]", run(f"{name} --help")))
    arguments = [it for it in command.params if it.param_type_name == "argument"]
    named = {flag: it for it in command.params if it not in arguments for flag in it.opts}
    return {
        str(key): {
            "required": it.required,
            "values": 0 if getattr(it, "is_flag", False) else it.nargs,
            "repeatable": it.multiple,
            "choices": choices[key].split("|") if key in choices else [],
        }
        for key, it in [*enumerate(arguments), *named.items()]
    }


def outputs(command):
    """The JSON keys that a command prints, and the columns that it writes."""
    quick = [("bayes", GaussianNB()), ("smooth", GaussianNB(var_smoothing=1))]
    with mock.patch("parimutuel.ensemble.classifier.default_members", return_value=quick):
        told = summary(f"{command} --out out.csv")
    return {"keys": sorted(set(_keys(told))), "columns": list(read("out.csv"))}


def _keys(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys(item, f"{path}.{key}")


def write_tables():
    """What `JOBS` read, in the working directory. Blends' inputs are the same in every NumPy."""
    random, y = np.random.RandomState(0), np.arange(40) % 3
    ids, labels, amounts = predictions(y, 0, 0)[["id"]], np.take(CLASSES, y), random.normal(size=40)
    tables = {
        "truth": ids.assign(label=labels, is_cat=1 * (y == 0), amount=amounts),
        "features": ids.assign(size=random.normal(y), weight=random.normal(y), label=labels),
    }
    for skill, model in enumerate("ab", 1):
        scores = np.exp(random.normal(skill * np.eye(3)[y]))
        beliefs = ids.join(pd.DataFrame(scores / scores.sum(axis=1)[:, None], columns=CLASSES))
        tables[f"classes/{model}"] = beliefs
        tables[f"event/{model}"] = ids.assign(p=beliefs.cat)
        tables[f"numbers/{model}"] = ids.assign(amount=random.normal(amounts, 1 / skill))

    wide = wide_table()
    wide.loc[39, "y"] = np.nan
    long, dates = wide.melt(["date", "y"], var_name="model"), wide[["date"]]
    tables |= {
        "wide": wide,
        "long": pd.concat([long.assign(place=place) for place in ("east", "west")]),
        "quantiles": pd.concat(
            [long.assign(level=it, value=long.value + 100 * it) for it in (0.1, 0.5, 0.9)]
        ),
        "classes": pd.concat(
            [dates.assign(y=labels, model=it).join(tables[f"classes/{it}"][CLASSES]) for it in "ab"]
        ),
        "event": dates.assign(y=1 * (y == 0), a=tables["event/a"].p, b=tables["event/b"].p),
    }
    for name, table in tables.items():
        Path(name).parent.mkdir(exist_ok=True)
        table.to_csv(f"{name}.csv", index=False)
