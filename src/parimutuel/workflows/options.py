"""Options as Python users give them."""

from collections.abc import Collection, Iterable

from parimutuel.core.errors import InputError

Listed = str | Iterable[object] | None  # Several values, or one text with commas between them.


def as_name(value: object) -> str | None:
    """A frame's columns and a truth's classes may be numbers; a table's names are text."""
    return None if value is None else str(value)


def as_names(value: object) -> list[str]:
    """An option that can be repeated takes one name, or several."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [] if value is None else [str(value)]
    return [str(name) for name in value]


def as_list(value: Listed) -> list[str]:
    items = value.split(",") if isinstance(value, str) else as_names(value)
    return [item.strip() for item in items]


def check_option(value: object, choices: Collection[str], option: str) -> None:
    if value is not None and (not isinstance(value, str) or value not in choices):
        text = f"the {option} must be one of {', '.join(choices)}, not {value!r}"
        raise InputError(text, advice=f"see {{{option}}}")
