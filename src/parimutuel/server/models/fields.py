"""What the fields of several models have in common."""

import json

from django.db import models
from django.db.models import PROTECT

from parimutuel.server.models.blobs import Blob

# A longer whole number in stored JSON began as a float: no count or key is so large.
_LONGEST_INTEGER = 16  # characters


def blob_field(*, null: bool = False) -> models.ForeignKey:
    return models.ForeignKey(Blob, PROTECT, related_name="+", db_index=False, null=null)


def _parse_whole_number(text: str) -> int | float:
    return int(text) if len(text) <= _LONGEST_INTEGER else float(text)


class FloatDecoder(json.JSONDecoder):
    """PostgreSQL writes 1e+20 out in full, which would come back as an integer."""

    def __init__(self) -> None:
        super().__init__(parse_int=_parse_whole_number)
