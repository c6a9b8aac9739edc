"""Why a request is turned down, in a form that both a page and the API can show."""

from collections.abc import Sequence
from typing import NamedTuple


class Fault(NamedTuple):
    message: str
    line: int | None = None
    column: str | None = None

    def __str__(self) -> str:
        place = []
        if self.line is not None:
            place.append(f"line {self.line}")
        if self.column is not None:
            place.append(f"column {self.column!r}")
        text = ": ".join(part for part in (", ".join(place), self.message) if part)
        return text[0].upper() + text[1:]


class Refusal(Exception):
    """`status` is HTTP's. `field` names the form's field or the API's parameter at fault."""

    def __init__(
        self,
        status: int,
        faults: str | Sequence[Fault],
        field: str | None = None,
        *,
        retry_after: int | None = None,
    ) -> None:
        self.status = status
        self.field = field
        self.retry_after = retry_after  # seconds
        self.faults = [Fault(faults)] if isinstance(faults, str) else list(faults)
        super().__init__(str(self.faults[0]))
