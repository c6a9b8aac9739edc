"""A program or a script written for a release still runs: the interface only grows."""

import pytest
from commands import read
from experts.tables import ONE_WORKER
from numpy.testing import assert_allclose
from release import interface
from release.recorded import entries

import parimutuel

BY_NAME = {"KEYWORD_ONLY", "VAR_KEYWORD"}


@pytest.fixture
def _tables(folder):
    interface.write_tables()


@entries("signatures")
def test_signatures_gain_only_keyword_options(saved, name, released):
    assert name in parimutuel.__all__
    now = interface.describe(getattr(parimutuel, name))
    assert set(released["attributes"]) <= set(now["attributes"])
    assert [it for it in now["fields"] if it in released["fields"]] == released["fields"]
    for call, before in released["calls"].items():
        after = now["calls"][call]
        assert {key: after.get(key) for key in before} == before, call
        assert by_position(after) == by_position(before), call
        added = [after[key] for key in after.keys() - before.keys()]
        assert all("default" in it or it["kind"] == "VAR_KEYWORD" for it in added), call


def by_position(parameters):
    return [name for name, it in parameters.items() if it["kind"] not in BY_NAME]


@entries("flags")
def test_flags_take_what_they_took(saved, name, released):
    now = interface.flags()[name]
    for flag, before in released.items():
        after = now[flag]
        assert after["values"] == before["values"], flag
        assert after["repeatable"] >= before["repeatable"], flag
        if after["choices"]:
            assert before["choices"], flag
            assert set(before["choices"]) <= set(after["choices"]), flag
    required = {flag for flag, it in now.items() if it["required"]}
    assert required <= {flag for flag, it in released.items() if it["required"]}


@pytest.mark.usefixtures("_tables")
@entries("outputs", lambda name: [ONE_WORKER] if name.startswith("forecast") else [])
def test_commands_keep_their_keys_and_columns(saved, name, released):
    now = interface.outputs(interface.JOBS[name])
    assert not set(released["keys"]) - set(now["keys"])
    assert now["columns"] == released["columns"]


@pytest.mark.usefixtures("_tables")
@entries("blends")
def test_a_saved_blend_writes_what_it_wrote(saved, name, released):
    path = saved / f"command-{name}"
    now = interface.outputs(f"blend --load '{path}' --test {interface.BLENDS[name]}")
    assert not set(released["keys"]) - set(now["keys"])
    assert now["columns"] == released["columns"]
    assert_allclose(read("out.csv").drop(columns="id")[:5], released["values"], atol=1e-7)
