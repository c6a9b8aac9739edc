"""A contest's columns and classes, proposed from an example of its predictions or its truth."""

import re
from contextlib import suppress
from typing import TypedDict, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.checks import SUM_TOLERANCE, listed
from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.long_answers import is_long
from parimutuel.inputs.hub.terms import LONG_COLUMNS
from parimutuel.inputs.questions import joined
from parimutuel.server import limits
from parimutuel.server.contests.written_dates import WrittenDates
from parimutuel.tables.header import fold
from parimutuel.tables.labels import read_labels
from parimutuel.tables.numbers import is_missing
from parimutuel.tables.table import Table
from parimutuel.targets.kinds.quantiles.columns import find_levels
from parimutuel.targets.output_type import OUTPUT_TYPES, output_type_names

_SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 100  # Of a column, in which dates are looked for.
_MOST_CLASS_CODES = 20  # A truth with more different whole numbers is taken as a number.
# The words by which a column's name says when. A class could be named by one of the first alone.
_MAY_SAY_WHEN = {"h", "hour", "day", "week", "month", "quarter", "year", "time", "step", "lead"}
_SAYS_WHEN = {"horizon", "date", "datetime", "timestamp", "ahead", "leadtime", "epiweek"}
# The columns that say how a row is used, and what they may hold.
_MARKS = {"usage": {"public", "private", "ignored"}, "status": {"final", "provisional", "void"}}
_NAMES_OF_VALUES = {"value", "observation", "prediction"}
_NAMES_OF_TARGETS = {"truth", "target", "label", "class", *_NAMES_OF_VALUES}
_NOT_TASKS = {*LONG_COLUMNS, "model_id", "team_abbr", "model_abbr"}


class Proposal(TypedDict, total=False):
    """`kind` and `id`, and whichever of the others that kind needs."""

    kind: str
    id: list[str]
    classes: list[str]
    labels: list[str]
    levels: list[float]
    thresholds: list[str]
    samples: list[int]
    style: str


def propose(table: Table) -> Proposal:
    """For the organiser to confirm. The table's notes say what was left out."""
    if is_long(table, []):
        return _from_hub_file(table)
    table.keep(np.arange(min(len(table), _SAMPLE_ROWS)))
    marks = _find_marks(table)
    table = table.select({name: name for name in table.names if name not in marks.values()})
    if len(table.names) < 2:
        raise table.fault("the example needs a column of ids, and predictions or a truth")
    if len(table.names) > limits.PARTS + limits.ID_COLUMNS:
        raise table.fault(f"the example has more than {limits.PARTS:,} columns of predictions")

    # Each search for the target passes over the first column, which is always an id.
    first, *rest = table.names
    rest = [name for name in rest if not _words_of(name) & _SAYS_WHEN] or rest
    proposal, target_columns = _find_target(table.select({name: name for name in [first, *rest]}))
    others = [name for name in table.names if name not in target_columns]
    proposal["id"] = _find_ids(table, others)
    if unused := [name for name in others if name not in proposal["id"]]:
        table.note(f"left out {listed(unused)}. Add any that tells questions apart to the ids.")
    if "usage" in marks:
        table.note(f"proposed a fixed test set, since {marks['usage']!r} marks its public rows.")
        proposal["style"] = "fixed"
    return proposal


def _find_marks(table: Table) -> dict[str, str]:
    """The column of each mark. Under another name it is one only if a target is left without it."""
    marks = {}
    for mark, words in _MARKS.items():
        for name in table.names[1:]:
            may_be_mark = len(table.names) > 2 and fold(name) not in _NAMES_OF_TARGETS
            if may_be_mark or fold(name) == mark:
                cells = set(pc.utf8_lower(table.cells(name).unique()).to_pylist()) - {""}
                if cells and cells <= words:
                    marks[mark] = name
    return marks


def _from_hub_file(table: Table) -> Proposal:
    """It has a row for each level or category, and may mix several types of output."""
    types = table.text("output_type")
    given = list(dict.fromkeys(types))
    known = output_type_names()
    chosen = next((output_type for output_type in known if output_type in given), None)
    if not chosen:
        text = f"a contest takes the output types {', '.join(known)}, and not {listed(given)}"
        raise table.fault(text, column=table.find("output_type"))
    if others := [output_type for output_type in given if output_type != chosen]:
        table.note(f"took the {chosen!r} rows. A contest has one kind, so not {listed(others)}.")
    table.keep(np.flatnonzero(types == chosen))

    tasks = [name for name in table.names if fold(name) not in _NOT_TASKS]
    ids = [name for name in tasks if not is_missing(table.cells(name)).all()]
    target = OUTPUT_TYPES[chosen].target_in(table, ids)
    proposal = {"kind": target.name, "id": ids}
    return cast(Proposal, proposal | ({target.parts_are: target.parts} if target.parts_are else {}))


def _find_target(table: Table) -> tuple[Proposal, list[str]]:
    """What is predicted, and the columns that hold it."""
    if truth := table.match("truth"):
        return _from_truth(table, truth), [truth]

    quantiles = _columns_of_quantiles(table)
    levels = find_levels(quantiles) if quantiles else None
    if levels:
        return {"kind": "quantiles", "levels": levels}, quantiles
    if classes := _columns_of_classes(table):
        return {"kind": "classes", "classes": classes}, classes
    if labels := _columns_of_labels(table):
        return {"kind": "labels", "labels": labels}, labels

    named = [name for name in table.names[1:] if fold(name) in _NAMES_OF_VALUES]
    chosen = (named or table.names)[-1]
    return _from_truth(table, chosen), [chosen]


def _columns_of_quantiles(table: Table) -> list[str]:
    """Those that are named for a level, if there are two or more."""
    found = [name for name in table.names[1:] if not name.isdecimal() and find_levels([name])]
    return found if len(found) > 1 else []


def _columns_of_classes(table: Table) -> list[str]:
    """The longest run of last columns that sum to 1, or that are empty, as in a template."""
    found = []
    total = np.zeros(len(table))
    are_all_empty = True
    with suppress(InputError):  # A column of text ends the run.
        for start in reversed(range(1, len(table.names))):
            values = table.numbers(table.names[start])
            is_empty = np.isnan(values)
            total += np.nan_to_num(values)
            sums_to_one = np.abs(total - 1) < SUM_TOLERANCE
            are_all_empty = are_all_empty and bool(is_empty.all())
            if are_all_empty or (sums_to_one | is_empty).all():
                found = table.names[start:]
    return found if len(found) > 1 else []


def _columns_of_labels(table: Table) -> list[str]:
    """The last columns, if two or more lie between 0 and 1."""
    found: list[str] = []
    with suppress(InputError):  # A column of text ends the run.
        for name in reversed(table.names[1:]):
            is_out_of_range = np.abs(table.numbers(name) - 0.5) > 0.5
            if is_out_of_range.any():
                break
            found.insert(0, name)
    return found if len(found) > 1 else []


def _from_truth(table: Table, name: str) -> Proposal:
    if _holds_class_codes(table, name) or table.is_mostly_words(name):
        return {"kind": "classes", "classes": read_labels(table, name)[0]}
    return {"kind": "number"}


def _holds_class_codes(table: Table, name: str) -> bool:
    """Whether the column has a few whole numbers, which repeat."""
    cells = table.cells(name)
    values = cells.filter(~is_missing(cells)).unique().to_pylist()
    most_codes = min(_MOST_CLASS_CODES, len(table) / 2)
    are_few = 2 <= len(values) <= most_codes
    return are_few and all(value.lstrip("-").isdecimal() for value in values)


def _find_ids(table: Table, candidates: list[str]) -> list[str]:
    """An example is often one round, whose rows differ in fewer columns than a season's do."""
    needed = _enough_to_tell_apart(table, candidates[: limits.ID_COLUMNS])
    ids = [name for name in candidates if name in needed or _may_vary_by_round(table, name)]
    return ids[: limits.ID_COLUMNS]


def _enough_to_tell_apart(table: Table, candidates: list[str]) -> list[str]:
    """As many of the first columns as it takes."""
    for n_columns in range(1, len(candidates) + 1):
        names = candidates[:n_columns]
        keys = joined(pa.table([table.cells(name) for name in names], names=names))
        if pc.count_distinct(keys).as_py() == len(table):
            return names
    return candidates


def _may_vary_by_round(table: Table, name: str) -> bool:
    """A time or a horizon, or a name that is the same throughout, such as the only place."""
    cells = table.cells(name).unique().to_pylist()[:_SAMPLE_CELLS]
    if "" in cells:  # No id is empty.
        return False
    if _words_of(name) & (_SAYS_WHEN | _MAY_SAY_WHEN):
        return True
    if len(cells) == 1 and table.is_mostly_words(name):
        return True
    return WrittenDates(cells).are_in_every_text


def _words_of(name: str) -> set[str]:
    """As in target_end_date, or TargetDate."""
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
