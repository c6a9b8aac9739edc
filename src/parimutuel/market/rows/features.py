"""Users' features, as an array whose columns are in the order of the fit."""

from collections import Counter
from typing import Any

from parimutuel.core.checks import as_floats, listed
from parimutuel.market.rows.beliefs import as_array, as_table, column_names

MAX_FEATURES = 2000


def feature_names(features: Any) -> list[str] | None:
    """A data frame's column names as text, unless some repeat and so cannot tell columns apart."""
    names = [str(column) for column in column_names(features) or ()]
    return names if names and len(set(names)) == len(names) else None


def as_features(features: Any, n_rows: int, names: list[str] | None = None) -> Any:
    """Given the fit's `names`, a frame's columns are picked by name, and its others left out."""
    if names is not None and (columns := column_names(features)) is not None:
        features = _pick(features, [str(column) for column in columns], names)
    features = as_array(features, "features")
    if len(features.shape) != 2 or features.shape[0] != n_rows:
        raise ValueError(f"features must have shape ({n_rows}, features), not {features.shape}")
    if features.shape[1] > MAX_FEATURES:
        raise ValueError(f"there are {features.shape[1]:,} features; the limit is {MAX_FEATURES:,}")
    return features


def one_rows_features(features: Any) -> Any:
    """As a table of one row, with their names if they have any."""
    table = as_table(features, "features")
    return table if column_names(table) else as_floats(table, "features").reshape(1, -1)


def _pick(frame: Any, given: list[str], wanted: list[str]) -> Any:
    if given == wanted:
        return frame
    counts = Counter(given)
    if absent := [name for name in wanted if not counts[name]]:
        raise ValueError(
            f"features has no column {listed(absent)}, which the market was fitted with; "
            f"it has {listed(given)}"
        )
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise ValueError(f"features has more than one column named {listed(repeated)}")
    places = [given.index(name) for name in wanted]
    if hasattr(frame, "iloc"):
        return frame.iloc[:, places]
    return frame.select(places) if hasattr(frame, "column_names") else frame[:, places]
