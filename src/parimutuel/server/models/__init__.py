"""What the server stores. Files, truths and the log are only ever added to."""

from parimutuel.server.models.blobs import (
    Blob,
    BlobPart,
    DamagedError,
    read_arrays,
    read_bytes,
    read_ids,
    read_packed,
)
from parimutuel.server.models.contests import Attachment, Contest, LogEntry, Standings, TimeColumns
from parimutuel.server.models.entrants import Entrant, Invitation, Secret, Token
from parimutuel.server.models.fields import FloatDecoder
from parimutuel.server.models.hubs import Hub, HubFile
from parimutuel.server.models.people import Person
from parimutuel.server.models.processes import Heartbeat, Prepared, SentForm, SigningKey
from parimutuel.server.models.rounds import Round, Submission
from parimutuel.server.models.truths import Observations, Truth

__all__ = [
    "Attachment",
    "Blob",
    "BlobPart",
    "Contest",
    "DamagedError",
    "Entrant",
    "Heartbeat",
    "Hub",
    "HubFile",
    "Invitation",
    "LogEntry",
    "Observations",
    "Person",
    "Prepared",
    "Round",
    "Secret",
    "SentForm",
    "SigningKey",
    "Standings",
    "Submission",
    "TimeColumns",
    "Token",
    "Truth",
    "read_arrays",
    "read_bytes",
    "read_ids",
    "read_packed",
]

_Floats = FloatDecoder  # The name by which the first migration knows it.
