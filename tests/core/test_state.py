"""Saved state."""

import datetime
import json

import numpy as np
import pytest

from parimutuel.core import state as saving
from parimutuel.core.state import FORMAT_VERSION, MIGRATIONS, load_either, load_state, save_state

VALUES = [
    [None, True, 2**70, 0.1 + 0.2, -0.0, "é"],
    [np.inf, -np.inf, np.nan],
    {"$array": 1, (1, "a"): b"\x00", 2: ()},
    [datetime.date(2020, 2, 29), datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)],
    [np.datetime64("2020-01-01T00:00:00.000000001"), np.timedelta64(3, "h")],
    datetime.timedelta(days=400, microseconds=1),
    np.array([[0.5, np.nan], [-np.inf, 5e-324]]),
    np.empty((0, 3)),
    np.array(["a", "bc"]),
    np.array([1, "a", None], dtype=object),
    np.array(["2020-01-01", "NaT"], "datetime64[ns]"),
    np.array([90, "NaT"], "timedelta64[m]"),
]


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_round_trip(value, tmp_path):
    save_state(tmp_path / "state.json", "Thing", {"value": value})
    assert repr(load_state(tmp_path / "state.json", "Thing", dict)["value"]) == repr(value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "parimutuel.Other"}, "not a saved Thing but a parimutuel.Other"),
        ({"version": FORMAT_VERSION + 1}, "newer parimutuel"),
        ({"version": 0}, "damaged"),
        ({"version": "1"}, "damaged"),
        ({"state": {"a": 2}}, "checksum"),
        ({}, "damaged: KeyError"),
    ],
)
def test_files_that_cannot_be_trusted(change, message, tmp_path):
    path = tmp_path / "state.json"
    save_state(path, "Thing", {"a": 1})
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        load_state(path, "Thing", lambda state: state["b"])


def test_every_earlier_format_has_a_migration():
    assert sorted(MIGRATIONS) == list(range(1, FORMAT_VERSION))


def test_an_older_file_goes_through_each_later_migration(tmp_path, monkeypatch):
    for age in (2, 1, 0):
        save_state(tmp_path / f"{age}.json", "Thing", {"steps": (), "values": np.arange(2)})
        if age:

            def migrate(kind, state, age=age):
                return state | {"steps": (*state["steps"], (kind, age, state["values"].sum()))}

            monkeypatch.setitem(MIGRATIONS, saving.FORMAT_VERSION, migrate)
            monkeypatch.setattr(saving, "FORMAT_VERSION", saving.FORMAT_VERSION + 1)
    restorers = {"Other": dict, "Thing": lambda state: state["steps"]}
    assert load_either(tmp_path / "2.json", restorers) == (("Thing", 2, 1), ("Thing", 1, 1))
    assert load_either(tmp_path / "1.json", restorers) == (("Thing", 1, 1),)
    assert load_either(tmp_path / "0.json", restorers) == ()


@pytest.mark.parametrize("contents", [b"", b"\x80\x04\xff", b"[1]"])
def test_other_files(contents, tmp_path):
    (tmp_path / "other").write_bytes(contents)
    with pytest.raises(ValueError, match="not a saved Thing"):
        load_state(tmp_path / "other", "Thing", dict)


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path):
    save_state(tmp_path / "state.json", "Thing", {"a": 1})
    with pytest.raises(TypeError, match="cannot save"):
        save_state(tmp_path / "state.json", "Thing", {"a": object()})
    assert load_state(tmp_path / "state.json", "Thing", dict) == {"a": 1}
