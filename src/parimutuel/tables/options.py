"""What a user can say about a file that is ambiguous, and how much of it may be read."""

from dataclasses import dataclass
from numbers import Integral

from parimutuel.core.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """The first five are the options of the same names; None means not given."""

    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    skip_footer: int | None = None
    max_bytes: int | None = None  # Of a file, both as it is and unpacked.
    is_upload: bool = False  # Whether nobody will see how it was read before it counts.

    def __post_init__(self) -> None:
        if self.decimal not in {None, ".", ","}:
            raise InputError(advice="give {decimal:.} or {decimal:,}")
        if self.date_order not in {None, "dmy", "mdy", "ymd"}:
            raise InputError(advice="give {date_order} as dmy, mdy or ymd")
        check_whole(self.skip_footer, "skip_footer", 0)


def check_whole(value: object, option: str, least: int) -> None:
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(advice=f"give {{{option}}} as a whole number of at least {least}")
