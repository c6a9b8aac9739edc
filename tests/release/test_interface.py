"""A program or a script written for a release still runs: the interface only grows."""

import pytest
from experts.tables import ONE_WORKER
from release import interface, jobs
from release.recorded import assert_holds, entries

import parimutuel

BY_NAME = {"KEYWORD_ONLY", "VAR_KEYWORD"}


@pytest.fixture
def _tables(folder):
    jobs.write_tables()


@entries("signatures")
def test_signatures_gain_only_keyword_options(saved, name, released):
    assert name in parimutuel.__all__
    now = interface.describe(getattr(parimutuel, name))
    assert set(released["attributes"]) <= set(now["attributes"])
    kept_fields = [field for field in now["fields"] if field in released["fields"]]
    assert kept_fields == released["fields"]
    for call, before in released["calls"].items():
        after = now["calls"][call]
        assert {key: after.get(key) for key in before} == before, call
        assert by_position(after) == by_position(before), call
        for key in after.keys() - before.keys():
            assert "default" in after[key] or after[key]["kind"] == "VAR_KEYWORD", call


def by_position(parameters):
    return [name for name, parameter in parameters.items() if parameter["kind"] not in BY_NAME]


@entries("flags")
def test_flags_take_what_they_took(saved, name, released):
    now = interface.flags()[name]
    for flag, before in released.items():
        after = now[flag]
        takes_more = (before["values"], after["values"]) == (1, -1)  # One, or now any number.
        assert after["values"] == before["values"] or takes_more, flag
        assert after["repeatable"] >= before["repeatable"], flag
        if after["choices"]:
            assert before["choices"], flag
            assert set(before["choices"]) <= set(after["choices"]), flag
    assert required(now) <= required(released)


def required(flags):
    return {flag for flag, about in flags.items() if about["required"]}


@pytest.mark.usefixtures("_tables")
@entries("outputs", lambda name: [ONE_WORKER] if name.startswith("forecast") else [])
def test_commands_keep_their_keys_and_columns(saved, name, released):
    jobs.assert_same_outputs(jobs.JOBS[name], released)


@pytest.mark.usefixtures("_tables")
@entries("blends")
def test_a_saved_blend_writes_what_it_wrote(saved, name, released):
    path = saved / f"command-{name}"
    jobs.assert_same_outputs(f"blend --load '{path}' --test {jobs.BLENDS[name]}", released)
    n_recorded = len(released["values"])
    assert_holds(jobs.written_values()[:n_recorded], released["values"])
