"""What is slow to make is made once, and kept on disk."""

import json
import warnings
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / ".cache"


def kept_arrays(name, make):
    path = _path(f"{name}.npz")
    if not path.exists():
        with warnings.catch_warnings(action="ignore"):
            np.savez(path, *make())
    with np.load(path) as saved:
        return list(saved.values())


def kept_figures(name, make):
    path = _path(f"{name}.json")
    if not path.exists():
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def _path(name):
    FOLDER.mkdir(exist_ok=True)
    return FOLDER / name.replace("/", "-")
