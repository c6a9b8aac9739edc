"""From a blend's tables to the truth, and the held-out predictions lined up with it."""

from functools import cache, partial
from typing import NamedTuple

from parimutuel.core.checks import listed
from parimutuel.inputs.blend.held_out import Choice, read_held_out
from parimutuel.inputs.blend.lineup import Lineup
from parimutuel.inputs.blend.strays import find_unvouched
from parimutuel.inputs.blend.truth import Roles, Truth
from parimutuel.inputs.blend.truth_table import open_truth, sort_out_truth
from parimutuel.tables.arrays import has_named_columns
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.targets.reading.schema import Schema
from parimutuel.workflows.blends.files import Files
from parimutuel.workflows.judging import Judging

_IF_NUMBERS = (
    "to blend predictions of a number, pass {loss:square} or a {metric} such as rmse; "
    "for quantiles, {loss:pinball}"
)


class Options(NamedTuple):
    roles: Roles
    judging: Judging
    reading: ReadOptions
    log_scale: list[str]
    max_agents: int | None
    keep_wild: bool


class HeldOut(NamedTuple):
    table: Table  # The truth's.
    truth: Truth
    lineup: Lineup


def read(files: Files, options: Options) -> HeldOut:
    """The truth gives the schema, against which each model's table is then read."""
    roles = options.roles
    reading = options.reading
    models = files.models
    is_model = True
    if files.own_truth:
        tests = list(files.tests)
        models, is_model = sort_out_truth(models, files.own_truth, roles, tests, reading)
    unvouched = find_unvouched(models, files.tests) if files.may_hold_strays else []
    first = models[min(models, key=lambda name: name in unvouched)]
    sample_id = files.sample.id if files.sample else None
    first_columns = cache(partial(_columns_of, first, roles, reading))

    def is_id_of_tests_alone(name: str) -> bool:
        first_test = next(iter(files.tests.values()), None)
        has_it = partial(_has_column, name=name, reading=reading)
        return first_test is not None and has_it(first_test) and not has_it(first)

    table, found = open_truth(
        files.own_truth or first,
        roles,
        sample_id,
        first_columns,
        reading,
        is_model=is_model,
        is_id_of_tests_alone=is_id_of_tests_alone,
    )
    if not files.own_truth and not table.match(roles.target):
        text = f"the table has no column {roles.target!r}, only {listed(table.names)}"
        raise table.fault(text, advice="name the table that has it with {truth}")

    truth = options.judging.read_truth(table, found, _IF_NUMBERS, first_columns)
    # Rows may be weighted by their truth, whose name the predictions may have too.
    weight = None if roles.weight in roles.targets else roles.weight
    schema = Schema(
        truth.target,
        id=table.find(found.id) if found.id else roles.id or "",
        truth=table.find(roles.target),
        ignored=[name for name in (roles.group, roles.time, weight, *roles.ignore) if name],
        is_held_out=True,
    )
    choice = Choice(
        files.only_within, roles.ignore, unvouched, list(files.tests), options.log_scale
    )
    lineup = read_held_out(models, table, truth, schema, reading, choice)
    lineup.left_out += files.passed_over
    lineup.headers.update(files.passed_over)
    return HeldOut(table, truth, lineup)


def _has_column(source: Source, name: str, reading: ReadOptions) -> bool:
    return has_named_columns(source) and read_table(source, [name], reading).match(name) is not None


def _columns_of(model: Source, roles: Roles, reading: ReadOptions) -> list[str]:
    """Those that have no other role."""
    if not has_named_columns(model):
        return []
    table = read_table(model, [roles.id] if roles.id else [], reading)
    return [name for name in table.names if name not in {*roles.named, *roles.ignore}]
