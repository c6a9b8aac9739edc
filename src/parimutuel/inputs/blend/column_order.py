"""A model whose held-out columns have names, and whose test columns have only numbers."""

from parimutuel.core.checks import listed
from parimutuel.tables.table import Table
from parimutuel.targets.reading.schema import ModelTable, Reading
from parimutuel.targets.target import Target


def follow_order(
    found: ModelTable, table: Table, target: Target, usual: Reading, *, is_numbered: bool
) -> ModelTable:
    """Keep whether named columns stand in an array's order. If they did not, refuse an array.

    It might follow either order, and the test has no truth to show which.
    """
    outcomes = target.outcomes
    has_column_for_each = len(found.columns) == len(outcomes) > 1
    if not has_column_for_each or target.levels:  # Quantiles get sorted.
        return found
    if not is_numbered:
        column_of = dict(zip(outcomes, found.columns, strict=True))
        as_they_stand = [name for name in table.names if name in found.columns]
        is_reordered = as_they_stand != [column_of[outcome] for outcome in target.array_order]
        return found._replace(reading=found.reading._replace(is_reordered=is_reordered))
    if usual.is_reordered:
        text = (
            f"its columns have only numbers, and may be for {listed(target.array_order)} or in the "
            "other order of the model's held-out table"
        )
        raise table.fault(text, advice="name these columns, or put both tables in that first order")
    return found
