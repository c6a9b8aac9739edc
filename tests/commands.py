"""Running the command line inside a test, and small tables to run it on."""

import io
import json
import shlex
import signal
import sys
import warnings
from contextlib import redirect_stdout
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest

from parimutuel.cli.main import main

CLASSES = ["cat", "dog", "wild fox"]


def run(command):
    """What the command prints."""
    printed, handler = io.StringIO(), signal.getsignal(signal.SIGTERM)
    with (
        mock.patch.object(sys, "argv", ["parimutuel", *shlex.split(command)]),
        mock.patch.object(warnings, "formatwarning"),
        redirect_stdout(printed),
    ):
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise
        finally:
            signal.signal(signal.SIGTERM, handler)
    return printed.getvalue()


def summary(command):
    return json.loads(run(f"{command} --json"))


def refusal(command):
    """The one line that the command ends with."""
    with pytest.raises(SystemExit) as stop:
        run(command)
    message = stop.value.code
    assert message.startswith("Error: ")
    assert "\n" not in message
    return message


def read(path):
    options = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(["id", "place", "date"], "string")
    )
    return pyarrow.csv.read_csv(path, convert_options=options).to_pandas()


def wide_table(n_rounds=40, seed=0):
    random = np.random.default_rng(seed)
    y = 1500 + random.normal(0, 100, n_rounds).cumsum()
    errors = {"good": 20, "fair": 50, "poor": 90}
    table = pd.DataFrame({name: y + random.normal(0, it, n_rounds) for name, it in errors.items()})
    table.insert(0, "date", pd.date_range("2024-01-01", periods=n_rounds).strftime("%Y-%m-%d"))
    return table.assign(y=y).round(2)


def predictions(y, skill, seed):
    """A model's file, for rows whose classes have the positions `y`."""
    scores = np.exp(skill * np.eye(3)[y] + np.random.default_rng(seed).normal(size=(len(y), 3)))
    table = pd.DataFrame(scores / scores.sum(axis=1, keepdims=True), columns=CLASSES)
    table.insert(0, "id", [f"{row:03}" for row in range(len(y))])
    return table
