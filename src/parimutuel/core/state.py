"""Saved state: versioned JSON with a checksum, which is never executed."""

import datetime
import hashlib
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.files import PathLike, replacing

Restored = TypeVar("Restored")
State = dict[str, Any]  # What is saved: numbers, text, arrays, and lists and dicts of them.

FORMAT_VERSION = 1
# For each earlier version, a function from a file's kind and state to the next version's state.
MIGRATIONS: dict[int, Callable[[str, dict[str, Any]], dict[str, Any]]] = {}

# By NumPy's letter for their kind: arrays of dates are saved as text, and of durations as counts.
_TIMES_SAVED_AS = {"M": "str", "m": "int64"}


def save_state(path: PathLike, kind: str, state: dict[str, Any]) -> None:
    encoded = _encode(state)
    document = {
        "format": f"parimutuel.{kind}",
        "version": FORMAT_VERSION,
        "sha256": _checksum(encoded),
        "state": encoded,
    }
    with replacing(path) as draft:
        draft.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="utf-8")


def load_state(
    path: PathLike, kind: str, restore: Callable[[dict[str, Any]], Restored]
) -> Restored:
    """Check the file, and build the object from its state with `restore`."""
    return load_either(path, {kind: restore})


def load_either(
    path: PathLike, restorers: dict[str, Callable[[dict[str, Any]], Restored]]
) -> Restored:
    """As `load_state`, for a file that may be of several kinds."""
    kind = " or ".join(restorers)
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not a saved {kind}: {error}") from None
    found = document.get("format") if isinstance(document, dict) else None
    name = next((name for name in restorers if found == f"parimutuel.{name}"), None)
    if name is None:
        instead = f" but a {found}" if found else ""
        raise ValueError(f"{path} is not a saved {kind}{instead}")
    version = document.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"{path} was saved by a newer parimutuel (format version {version}; "
            f"this one reads up to {FORMAT_VERSION}): upgrade to open it"
        )
    if type(version) is not int or version < 1:
        raise ValueError(f"{path} is damaged: its format version is {version!r}")
    if document.get("sha256") != _checksum(document.get("state")):
        raise ValueError(f"{path} is damaged: its contents do not match their checksum")
    try:
        state = _decode(document["state"])
        for older in range(version, FORMAT_VERSION):
            state = MIGRATIONS[older](name, state)
        return restorers[name](state)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None


def _checksum(encoded: object) -> str:
    return hashlib.sha256(json.dumps(encoded, sort_keys=True).encode()).hexdigest()


def _encode(value: object) -> object:  # noqa: PLR0911, PLR0912
    """JSON's own types stay as they are; any other becomes an object with one `$tag`."""
    match value:
        case np.ndarray():
            cells = value.astype(_TIMES_SAVED_AS.get(value.dtype.kind, value.dtype))
            return {"$array": [value.dtype.str, list(value.shape), _encode(cells.ravel().tolist())]}
        case np.datetime64():
            return {"$datetime64": str(value)}
        case np.timedelta64():
            return {"$timedelta64": _encode(np.asarray(value))}
        case np.generic():
            return _encode(value.item())
        case float() if not math.isfinite(value):
            return {"$float": repr(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_encode(item) for item in value]
        case tuple():
            return {"$tuple": _encode(list(value))}
        case dict() if all(isinstance(key, str) and key[:1] != "$" for key in value):
            return {key: _encode(item) for key, item in value.items()}
        case dict():
            return {"$dict": [_encode(list(pair)) for pair in value.items()]}
        case bytes():
            return {"$bytes": value.hex()}
        case datetime.datetime():
            return {"$datetime": value.isoformat()}
        case datetime.date():
            return {"$date": value.isoformat()}
        case datetime.timedelta():
            return {"$timedelta": [value.days, value.seconds, value.microseconds]}
    raise TypeError(
        f"cannot save {value!r}: labels, names and keys must be text, numbers, "
        "truth values, dates, durations or tuples of those"
    )


def _decode_array(fields: list[Any]) -> NDArray[Any]:
    dtype, shape, cells = fields
    return np.fromiter(cells, np.dtype(dtype), len(cells)).reshape(shape)


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "$array": _decode_array,
    "$datetime64": np.datetime64,
    "$timedelta64": lambda array: array[()],
    "$float": float,
    "$tuple": tuple,
    "$dict": dict,
    "$bytes": bytes.fromhex,
    "$datetime": datetime.datetime.fromisoformat,
    "$date": datetime.date.fromisoformat,
    "$timedelta": lambda parts: datetime.timedelta(*parts),
}


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    decoded = {key: _decode(item) for key, item in value.items()}
    tag = next(iter(decoded), None)
    return _DECODERS[tag](decoded[tag]) if tag in _DECODERS else decoded
