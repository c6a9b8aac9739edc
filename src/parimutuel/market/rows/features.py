"""Users' features, as an array whose columns are in the order of the fit."""

from collections import Counter

from parimutuel.core.checks import as_floats, listed
from parimutuel.market.rows.array_types import LazyArray, Table
from parimutuel.market.rows.beliefs import as_array, as_table, column_names

MAX_FEATURES = 2000


def feature_names(features: Table) -> list[str] | None:
    """A data frame's column names as text, unless some repeat and so cannot tell columns apart."""
    names = [str(column) for column in column_names(features) or ()]
    are_distinct = len(set(names)) == len(names)
    return names if names and are_distinct else None


def as_features(features: Table, n_rows: int, names: list[str] | None = None) -> LazyArray:
    """Given the fit's `names`, a frame's columns are picked by name, and its others left out."""
    columns = column_names(features)
    if names is not None and columns is not None:
        features = _pick(features, [str(column) for column in columns], names)
    features = as_array(features, "features")
    if len(features.shape) != 2 or features.shape[0] != n_rows:
        raise ValueError(f"features must have shape ({n_rows}, features), not {features.shape}")
    if features.shape[1] > MAX_FEATURES:
        raise ValueError(f"there are {features.shape[1]:,} features; the limit is {MAX_FEATURES:,}")
    return features


def one_rows_features(features: Table) -> Table:
    """As a table of one row, with their names if they have any."""
    table = as_table(features, "features")
    return table if column_names(table) else as_floats(table, "features").reshape(1, -1)


def _pick(frame: Table, given: list[str], wanted: list[str]) -> Table:
    if given == wanted:
        return frame
    counts = Counter(given)
    absent = [name for name in wanted if not counts[name]]
    if absent:
        raise ValueError(
            f"features has no column {listed(absent)}, which the market was fitted with; "
            f"it has {listed(given)}"
        )
    repeated = [name for name in wanted if counts[name] > 1]
    if repeated:
        raise ValueError(f"features has more than one column named {listed(repeated)}")
    places = [given.index(name) for name in wanted]
    if hasattr(frame, "iloc"):  # pandas
        return frame.iloc[:, places]
    if hasattr(frame, "column_names"):  # Arrow
        return frame.select(places)
    return frame[:, places]
