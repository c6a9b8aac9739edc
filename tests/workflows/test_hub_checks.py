"""What a hub's `tasks.json` refuses in a team's file, and what it lets through."""

import json
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from parimutuel import InputError
from parimutuel.core.errors import faults_of
from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.checks import strict
from parimutuel.inputs.hub.config.reading import describe_hub
from parimutuel.inputs.hub.submissions import read_hub_table
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source

ROUND = "2024-01-06"
DATES = {1: "2024-01-13", 2: "2024-01-20", 3: "2024-01-27"}
PLACES = ["01", "US"]
NUMBERS = {
    "quantile": {0.1: 1, 0.5: 2, 0.9: 3},
    "cdf": {5: 0.2, 10: 0.6, 100: 1},
    "pmf": {"down": 0.25, "up": 0.75},
    "mean": {"NA": 2.5},
    "sample": {"a": 4, "b": 5},
}
COLUMNS = ["reference_date", "target", "location", "horizon", "target_end_date"]


def task(target="cases", required=None, needs=(), **sampling):
    """`required` has the values that each column requires, and `needs` the output types."""
    required = required or {}
    cells = [[ROUND], [target], PLACES, list(DATES), list(DATES.values())]
    task_ids = {}
    for name, values in zip(COLUMNS, cells, strict=True):
        optional = [value for value in values if value not in required.get(name, [])]
        task_ids[name] = {"required": required.get(name), "optional": optional or None}
    outputs = {
        kind: {
            "output_type_id": {"required": None if kind == "mean" else list(numbers)},
            "is_required": kind in needs,
            "value": {"type": "integer" if kind == "sample" else "double", "minimum": 0},
        }
        for kind, numbers in NUMBERS.items()
    }
    del outputs["sample"]["output_type_id"]
    outputs["sample"]["output_type_id_params"] = {
        "type": "character",
        "max_length": 5,
        "min_samples_per_task": 2,
        "max_samples_per_task": 3,
        "compound_taskid_set": ["reference_date", "target", "location"],
    } | sampling
    metadata = [{"target_keys": {"target": target}}]
    return {"task_ids": task_ids, "output_type": outputs, "target_metadata": metadata}


def rows(kind, target="cases", places=PLACES, horizons=(1, 2)):
    """Its samples have the same ids in every place."""
    lines = [
        (ROUND, target, place, horizon, DATES[horizon], kind, str(name), float(value))
        for place, horizon, (name, value) in product(places, horizons, NUMBERS[kind].items())
    ]
    return pd.DataFrame(lines, columns=[*COLUMNS, "output_type", "output_type_id", "value"])


def changed(table, row, **cells):
    table = table.astype(object)
    table.loc[row, list(cells)] = list(cells.values())
    return table


def faults(table, *tasks):
    entry = {"round_id_from_variable": True, "round_id": "reference_date"}
    rounds = [entry | {"model_tasks": tasks or [task()]}]
    files = {config.TASKS: json.dumps({"rounds": rounds}).encode()}
    hub = describe_hub(files.get, Path("hub"))
    source = Source("mine.csv", table.to_csv(index=False).encode())
    try:
        strict.check_file(hub, ROUND, read_hub_table(source, [], ReadOptions()))
    except InputError as error:
        return [(fault.line, fault.column, fault.text) for fault in faults_of(error)]
    return []


def assert_refused(found, line, column, says):
    assert found, "it was taken"
    assert found[0][:2] == (line, column)
    assert says in found[0][2]


def test_a_sound_file_of_every_type_is_taken_in_any_order():
    table = pd.concat(map(rows, NUMBERS))
    assert faults(table) == []
    assert faults(table.sample(frac=1, random_state=0).iloc[:, ::-1]) == []


@pytest.mark.parametrize(
    ("kind", "cells", "column", "says"),
    [
        ("quantile", {"target": "cazes"}, "target", "does not ask for target 'cazes'"),
        ("quantile", {"location": "1"}, "location", "does not ask for location '1'"),
        ("quantile", {"horizon": 4}, "horizon", "does not ask for horizon '4'"),
        ("quantile", {"output_type": "median"}, "output_type", "does not ask"),
        ("quantile", {"output_type_id": "0.4"}, "output_type_id", "does not ask"),
        ("mean", {"output_type_id": "0.5"}, "output_type_id", "does not ask"),
        ("quantile", {"value": 0.5}, "value", "quantiles fall"),
        ("quantile", {"value": None}, "value", "missing"),
        ("quantile", {"value": "many"}, "value", "not a number"),
        ("cdf", {"value": 0.1}, "value", "fall"),
        ("mean", {"value": -1}, "value", "below 0, the least allowed"),
        ("sample", {"value": -1}, "value", "below 0, the least allowed"),
        ("sample", {"value": 1.5}, "value", "not an integer"),
    ],
)
def test_a_faulty_row_is_refused_with_its_line_and_column(kind, cells, column, says):
    assert_refused(faults(changed(rows(kind), 1, **cells)), 3, column, says)


@pytest.mark.parametrize("kind", NUMBERS)
def test_a_repeated_row_is_refused(kind):
    table = rows(kind)
    assert "repeated" in faults(pd.concat([table, table[:1]]))[0][2]


def test_a_value_is_told_only_the_bound_that_it_passes():
    asked = task()
    asked["output_type"]["mean"]["value"] = {"type": "double", "maximum": 1234567}
    found = faults(changed(rows("mean"), 1, value=2e6), asked)
    assert found == [
        (3, "value", "in this forecast a value is above 1,234,567, the greatest allowed")
    ]


def test_faults_of_several_kinds_are_listed_together():
    table = changed(changed(rows("quantile"), 7, location="XX"), 0, value=-1)
    assert [fault[:2] for fault in faults(table)] == [(2, "value"), (9, "location")]


def test_probabilities_must_sum_to_one_but_for_rounding():
    assert faults(changed(rows("pmf"), 1, value=0.750001)) == []
    assert_refused(faults(changed(rows("pmf"), 1, value=0.74)), 2, "value", "sum to 0.99")


def test_the_columns_must_be_the_hubs():
    found = faults(rows("mean").rename(columns={"horizon": "ahead"}))
    assert [fault[1] for fault in found] == ["horizon", "ahead"]


def test_every_required_id_must_be_given():
    assert_refused(faults(rows("quantile").drop(index=4)), 5, "output_type_id", "'0.5'")
    assert_refused(faults(rows("cdf").drop(index=4)), 6, "value", "lacks")


def test_a_required_category_must_be_given_even_with_no_probability():
    table = rows("pmf").query("output_type_id == 'up'").assign(value=1)
    assert_refused(faults(table), 2, "output_type_id", "'down'")


def test_required_values_go_with_whatever_else_is_given():
    asked = task(required={"horizon": [1, 2]})
    assert faults(rows("mean", places=["01"]), asked) == []
    found = faults(rows("mean").drop(index=3), asked)
    assert_refused(found, 4, "horizon", "horizon '2' too, for target 'cases', location 'US'")

    asked = task(required={"location": ["US"]})
    assert faults(rows("mean", places=["US"], horizons=[3]), asked) == []
    assert_refused(faults(rows("mean", places=["01"]), asked), 2, "location", "'US'")


def test_a_required_output_type_goes_with_every_task_that_is_answered():
    tasks = task(needs=["quantile"]), task("deaths")
    assert faults(rows("mean", "deaths"), *tasks) == []
    assert faults(pd.concat([rows("quantile"), rows("mean", places=["US"])]), *tasks) == []
    table = pd.concat([rows("mean"), rows("quantile", places=["01"])])
    assert_refused(faults(table, *tasks), 4, "output_type", "'quantile'")


def test_a_required_target_must_be_answered():
    optional = task("deaths", {"location": ["US"]}, ["mean"])
    required = task("cases", {"target": ["cases"]}, ["mean"])
    assert faults(rows("mean"), required, optional) == []
    assert_refused(faults(rows("mean", "deaths"), required, optional), None, "target", "'cases'")


def with_ids_by(table, *columns):
    ids = table.output_type_id
    for name in columns:
        ids = ids + table[name].astype(str)
    return table.assign(output_type_id=ids)


def test_samples_may_span_more_than_the_hub_asks_but_not_less():
    table = rows("sample")
    assert faults(table) == []
    assert faults(with_ids_by(table, "location")) == []
    found = faults(with_ids_by(table, "location", "horizon"))
    assert_refused(found, 2, "output_type_id", "only one horizon")
    assert faults(with_ids_by(rows("sample", horizons=[1]), "location", "horizon")) == []

    any_grouping = task(compound_taskid_set=None)
    assert faults(with_ids_by(table, "location", "horizon"), any_grouping) == []


def test_every_sample_runs_through_the_same_tasks():
    parts = [rows("sample", places=["01"]), rows("sample", places=["US"], horizons=[1, 2, 3])]
    found = faults(with_ids_by(pd.concat(parts), "location"))
    assert_refused(found, 6, "output_type_id", "differ in their 'horizon'")


def test_the_number_of_samples_is_within_the_hubs_and_the_same_throughout():
    table = rows("sample")
    assert "sample" in faults(table.query("output_type_id == 'a'"))[0][2]
    third = table.query("output_type_id == 'a'").assign(output_type_id="c")
    assert faults(pd.concat([table, third])) == []
    assert "sample" in faults(pd.concat([table, third, third.assign(output_type_id="d")]))[0][2]
    uneven = with_ids_by(pd.concat([table, third[:2]]), "location")
    assert_refused(faults(uneven), 2, "output_type_id", "3 samples, but others have 2")


def test_the_ids_of_samples_have_the_hubs_type_and_length():
    table = rows("sample").replace({"output_type_id": {"b": "longer"}})
    assert_refused(faults(table), 3, "output_type_id", "longer than 5 characters")
    asked = task(type="integer")
    assert faults(rows("sample").replace({"output_type_id": {"a": "1", "b": "2"}}), asked) == []
    assert_refused(faults(rows("sample"), asked), 2, "output_type_id", "integer")
