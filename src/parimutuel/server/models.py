"""What the server stores. Files, truths and the log are only ever added to."""

import hashlib
import io
import json
import logging
import uuid
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple, Self
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from django.contrib.auth.models import AbstractUser
from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.models import PROTECT, F, UniqueConstraint
from django.urls import reverse
from django.utils import timezone
from numpy.typing import ArrayLike

from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.config.reading import describe_hub
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.server.refusal import Refusal
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import KINDS, Target

_COMPRESSION = "zstd"
# A message to PostgreSQL holds under 1 GB, in which bytes take twice their room.
_PART_BYTES = 16 * 10**6
_PARTS_A_MESSAGE = 10
# A longer whole number in stored JSON began as a float: no count or key is so large.
_LONGEST_INTEGER = 16  # characters

logger = logging.getLogger(__name__)


class DamagedError(Refusal):
    """The database answered, but not with the bytes that it was given."""

    def __init__(self, what: str) -> None:
        super().__init__(410, f"{what} is damaged in the server's database, and cannot be read.")


class Blob(models.Model):
    """Bytes, kept in the database so that they are committed with the row that points to them."""

    sha256 = models.CharField(max_length=64, primary_key=True)
    packed = models.BinaryField()

    @classmethod
    def of(cls, data: bytes) -> "Blob":
        """Not yet stored, so that it can be compressed before a lock is taken."""
        sha256 = hashlib.sha256(data).hexdigest()
        packed = pa.compress(data, _COMPRESSION, asbytes=True)
        return cls(sha256=sha256, packed=packed)

    @classmethod
    def of_arrays(cls, **arrays: ArrayLike) -> "Blob":
        file = io.BytesIO()
        np.savez(file, **arrays)  # type: ignore[arg-type]
        return cls.of(file.getvalue())

    @classmethod
    def store_all(cls, blobs: Iterable["Blob"]) -> None:
        """As `store`, in fewer queries."""
        by_hash = {blob.pk: blob for blob in blobs}
        stored = set(cls.objects.filter(pk__in=by_hash).values_list("pk", flat=True))
        new = []
        for sha256, blob in by_hash.items():
            if sha256 in stored or len(blob.packed) > _PART_BYTES:
                blob.store()
            else:
                new.append(blob)
        cls.objects.bulk_create(new, _PARTS_A_MESSAGE, ignore_conflicts=True)

    def store(self, database: str = DEFAULT_DB_ALIAS) -> "Blob":
        """If it is there already but damaged, this mends it, so that a new receipt holds."""
        packed = memoryview(self.packed)
        first_part = packed[:_PART_BYTES]
        blobs = Blob.objects.using(database).only("pk")
        later_parts = BlobPart.objects.using(database)
        with transaction.atomic(database):
            _, is_new = blobs.get_or_create(pk=self.pk, defaults={"packed": first_part})
            if not is_new:
                if _read_if_whole(self.pk, database) is not None:
                    return self
                blobs.filter(pk=self.pk).update(packed=first_part)
                later_parts.filter(blob=self.pk).delete()
            for number, start in enumerate(range(_PART_BYTES, len(packed), _PART_BYTES), 1):
                part = packed[start : start + _PART_BYTES]
                later_parts.create(blob_id=self.pk, number=number, packed=part)
        return self


class BlobPart(models.Model):
    """More of a blob's packed bytes, where one message to the database could not hold them all."""

    blob = models.ForeignKey(Blob, PROTECT, related_name="later_parts")
    number = models.PositiveIntegerField()
    packed = models.BinaryField()

    class Meta:
        constraints: ClassVar = [UniqueConstraint(fields=["blob", "number"], name="one_part")]


def read_packed(sha256: str, database: str = DEFAULT_DB_ALIAS) -> bytes:
    """A blob's parts, joined, and neither unpacked nor checked."""
    connection = connections[database]
    # SQLite lets a damaged value be of any type.
    as_bytes = f"CAST(packed AS {models.BinaryField().db_type(connection)})"
    # A season has thousands of blobs, and building each query would take longer than running it.
    query = (
        f"SELECT 0, {as_bytes} FROM {Blob._meta.db_table} WHERE sha256 = %s UNION ALL "
        f"SELECT number, {as_bytes} FROM {BlobPart._meta.db_table} WHERE blob_id = %s"
    )
    with connection.cursor() as cursor:
        cursor.execute(query, [sha256, sha256])
        parts = dict(cursor.fetchall())
    return b"".join(parts[number] or b"" for number in sorted(parts))


def _read_if_whole(sha256: str, database: str = DEFAULT_DB_ALIAS) -> bytes | None:
    """A fault of the database or its disk is raised, since it says nothing of the blob."""
    packed = pa.py_buffer(read_packed(sha256, database))
    try:
        data: bytes = pa.input_stream(packed, compression=_COMPRESSION).read()
    except OSError:  # Arrow's word for bytes that do not unpack. No disk has a part in this.
        return None
    return data if hashlib.sha256(data).hexdigest() == sha256 else None


def read_bytes(sha256: str) -> bytes:
    data = _read_if_whole(sha256)
    if data is None:  # They may have been spoilt only on their way here.
        data = _read_if_whole(sha256)
    if data is None:
        logger.error("The stored file %s does not match its hash", sha256)
        raise DamagedError(f"The file {sha256}")
    return data


def read_arrays(sha256: str) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(read_bytes(sha256)), allow_pickle=False))


def read_ids(sha256: str) -> pa.Table:
    return pyarrow.parquet.ParquetFile(pa.BufferReader(read_bytes(sha256))).read()


def _blob(*, null: bool = False) -> models.ForeignKey:
    return models.ForeignKey(Blob, PROTECT, related_name="+", db_index=False, null=null)


def _parse_whole_number(text: str) -> int | float:
    return int(text) if len(text) <= _LONGEST_INTEGER else float(text)


class _Floats(json.JSONDecoder):
    """PostgreSQL writes 1e+20 out in full, which would come back as an integer."""

    def __init__(self) -> None:
        super().__init__(parse_int=_parse_whole_number)


class Person(AbstractUser):
    """An account. The first to be made belongs to whoever runs the server."""

    can_organise = models.BooleanField(default=False)


class Hub(models.Model):
    """Several contests under one roof, which share their people, models and deadlines."""

    name = models.CharField(max_length=64, unique=True)
    title = models.CharField(max_length=120)
    settled = models.JSONField(default=dict)  # What the last import read; see `settled_rounds.py`.
    description = models.TextField(blank=True)
    created = models.DateTimeField(default=timezone.now)

    noun = "hub"

    def get_absolute_url(self) -> str:
        return reverse("hub", args=[self.name])

    def lock(self) -> None:
        """All its contests, always in one order, so that two requests cannot block each other."""
        Hub.objects.select_for_update(no_key=True).filter(pk=self.pk).values_list("pk").first()
        for contest in self.contests.order_by("pk"):
            contest.lock()

    def read_file(self, path: str) -> bytes | None:
        sha256 = self.files.filter(path=path).values_list("file", flat=True).first()
        return read_bytes(sha256) if sha256 else None

    def read_config(self) -> config.Hub | None:
        """None for a hub that release 0.1.0 imported, until it is imported again."""
        if not self.files.filter(path=config.TASKS).exists():
            return None
        return describe_hub(self.read_file, Path(self.name))

    def file_formats(self, round_name: str | None = None) -> list[str]:
        """Those that a team's file may have. There are none if any will do."""
        if described := self.read_config():
            return described.file_formats(round_name)
        return list(self.contest_terms()[0].admin.get("file_format", []))

    def contest_terms(self) -> list[HubTerms]:
        return [contest.hub_terms for contest in self.contests.order_by("pk")]


class HubFile(models.Model):
    """A file of a hub's folder that is kept as it came: any but the teams' forecasts."""

    hub = models.ForeignKey(Hub, PROTECT, related_name="files")
    path = models.CharField(max_length=500)  # Within the folder, such as hub-config/tasks.json.
    file = _blob()
    is_uploaded = models.BooleanField(default=False)  # By a team, so no import replaces it.

    class Meta:
        ordering = ("path",)
        constraints: ClassVar = [UniqueConstraint(fields=["hub", "path"], name="one_hub_file")]


class TimeColumns(NamedTuple):
    """Of a contest's id columns; None where it has none, or nobody has said."""

    date: str | None
    horizon: str | None


class Contest(models.Model):
    name = models.CharField(max_length=64, unique=True)
    title = models.CharField(max_length=120)
    description = models.TextField(blank=True)
    kind_name = models.CharField(max_length=20)
    id_columns = models.JSONField()
    parts = models.JSONField()  # The classes, the labels or the quantile levels.
    score = models.CharField(max_length=20)
    zone_name = models.CharField(max_length=64)
    is_fixed = models.BooleanField()  # One test set, in place of rolling rounds.
    is_public = models.BooleanField()
    has_open_sign_up = models.BooleanField()
    daily_quota = models.PositiveIntegerField()
    models_each = models.PositiveIntegerField()  # The most that one person may enter.
    least_coverage = models.FloatField(default=0.5)  # The share to answer, to be ranked.
    # In a contest about time, those of the id columns, if its organiser has said which they are.
    date_column = models.CharField(max_length=64, blank=True, default="")
    horizon_column = models.CharField(max_length=64, blank=True, default="")
    hub = models.ForeignKey(Hub, PROTECT, null=True, related_name="contests")
    terms_in_hub = models.JSONField(null=True, decoder=_Floats)  # The fields of a `HubTerms`.
    ceilings = _blob(null=True)  # The most that may be predicted for each series.
    imported_ceilings = _blob(null=True)  # As the hub gave them, apart from organisers' changes.
    created = models.DateTimeField(default=timezone.now)
    organisers = models.ManyToManyField(Person, related_name="organised")
    members = models.ManyToManyField(Person, related_name="joined")
    # The standings are out of date while these two differ.
    revision = models.PositiveBigIntegerField(default=0)
    scored_revision = models.PositiveBigIntegerField(default=0)
    # The worker's failed attempts at this contest, and when it will try again.
    attempts = models.PositiveIntegerField(default=0)
    retry_at = models.DateTimeField(default=timezone.now)
    failure = models.TextField(blank=True)
    worker = models.CharField(max_length=300, blank=True)  # The one working on it now, if any.

    noun = "contest"

    @cached_property
    def target(self) -> Target:
        return KINDS[self.kind_name].of_parts(self.parts)

    @cached_property
    def metric(self) -> Metric:
        return self.target.find_metric(self.score)

    @property
    def imported_terms(self) -> HubTerms | None:
        """None unless it came from a hub's config."""
        return HubTerms(**self.terms_in_hub) if self.terms_in_hub else None

    @property
    def hub_terms(self) -> HubTerms | None:
        """None if a hub has no output type for its kind."""
        if self.terms_in_hub:
            return HubTerms(**self.terms_in_hub)
        output = self.target.hub_output(self.metric)
        return output and HubTerms.of(output)

    @property
    def time_columns(self) -> TimeColumns:
        """A hub's come from its config. A column that is called the horizon needs no saying."""
        date = self.terms_in_hub["date_column"] if self.terms_in_hub else self.date_column
        called_so = (name for name in self.id_columns if name.lower() == "horizon" and name != date)
        horizon = self.horizon_column or next(called_so, None)
        return TimeColumns(date if date in self.id_columns else None, horizon)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.zone_name)

    @property
    def score_title(self) -> str:
        return self.metric.title

    @property
    def whole(self) -> "Hub | Contest":
        """What its people join."""
        return self.hub or self

    @property
    def title_in_hub(self) -> str:
        """Without the hub's own name, with which an import begins it."""
        terms = self.terms_in_hub or {}
        hub_name = terms.get("admin", {}).get("name") or self.whole.title
        return self.title.removeprefix(f"{hub_name}: ")

    @property
    def group(self) -> "models.QuerySet[Contest]":
        """Those that share its people, models and deadlines: its hub's, or else itself alone."""
        if self.hub_id:
            return Contest.objects.filter(hub=self.hub_id).order_by("pk")
        return Contest.objects.filter(pk=self.pk)

    @property
    def damaged_uploads(self) -> "models.QuerySet[Submission]":
        damaged = Submission.objects.filter(round__contest=self, is_damaged=True)
        return damaged.select_related("entrant", "round")

    def get_absolute_url(self) -> str:
        return reverse("contest", args=[self.name])

    def lock(self) -> None:
        """Until the transaction ends, nothing else changes this contest."""
        Contest.objects.select_for_update(no_key=True).filter(pk=self.pk).values_list("pk").first()

    def lock_group(self) -> None:
        """Take this before any one contest's lock."""
        self.whole.lock()

    def outdate_standings(self) -> None:
        Contest.objects.filter(pk=self.pk).update(revision=F("revision") + 1)

    def log(self, actor: Person | None, text: str, round: "Round | None" = None) -> None:
        """An entry about a round's deadline names the round, and is shown on its page."""
        self.entries.create(actor=actor, text=text, round=round)

    def log_in_group(self, actor: Person | None, text: str) -> None:
        for contest in self.group:
            contest.log(actor, text)


class Entrant(models.Model):
    """A model. One that an organiser made has no owner until it is handed to someone."""

    contest = models.ForeignKey(Contest, PROTECT, related_name="entrants")
    owner = models.ForeignKey(Person, PROTECT, null=True, related_name="entrants")
    name = models.CharField(max_length=64)
    # In a hub, a model is an entrant of each contest. Those entrants share this.
    identity = models.UUIDField(default=uuid.uuid4, db_index=True)
    is_disqualified = models.BooleanField(default=False)
    is_benchmark = models.BooleanField(default=False)  # Scored, but no part of the market.
    # A hub's model that is not designated is ranked, but is no part of the market either. Its
    # metadata decides that, until an organiser does.
    is_designated = models.BooleanField(default=True)
    is_designation_fixed = models.BooleanField(default=False)
    access_reset = models.DateTimeField(null=True)
    # The scores and curves on its page, replaced along with the standings.
    record = models.JSONField(default=dict, decoder=_Floats)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("pk",)
        constraints: ClassVar = [UniqueConstraint(fields=["contest", "name"], name="one_entrant")]

    @property
    def in_group(self) -> "models.QuerySet[Entrant]":
        """This model's entrant in each contest of its group."""
        return Entrant.objects.filter(identity=self.identity)

    @property
    def group_tokens(self) -> "models.QuerySet[Token]":
        """All that act for this model, through whichever contest they were made."""
        return Token.objects.filter(entrant__identity=self.identity)

    def get_absolute_url(self) -> str:
        return reverse("entrant", args=[self.contest.name, self.pk])


class _Rounds(models.QuerySet):
    def brief(self) -> Self:
        """Without the rows that a round's own page shows."""
        return self.defer("first_ids", "first_predictions")


class Round(models.Model):
    contest = models.ForeignKey(Contest, PROTECT, related_name="rounds")
    name = models.CharField(max_length=64)
    opens = models.DateTimeField(default=timezone.now)
    closes = models.DateTimeField()
    questions = _blob()
    n_questions = models.PositiveIntegerField()
    first_ids = models.JSONField()  # For pages, which read no blob.
    # Rounds that were scheduled together share a season. The dates in a round's ids are
    # `season_day` days after the first round's, wherever its deadline has been moved since.
    season = models.UUIDField(null=True)
    season_day = models.PositiveIntegerField(default=0)
    # The worker sets these. Once a round is frozen, it takes no upload and its deadline is fixed.
    is_frozen = models.BooleanField(default=False, db_index=True)
    attempts = models.PositiveIntegerField(default=0)
    published = models.DateTimeField(null=True)
    market_file = _blob(null=True)
    combined = _blob(null=True)  # The market's prediction, the mean and the median.
    # Whose predictions, and which earlier rounds, they were made from; see `closing.py`.
    made_from = _blob(null=True)
    imported_truth = _blob(null=True)  # As the hub gave it, apart from organisers' corrections.
    # The hash of the last version of its truth in which nothing was found to hold.
    sound_truth = models.CharField(max_length=64, blank=True)
    already_out = models.JSONField(default=dict)  # Kept for `scoring/already_out.py`.
    first_predictions = models.JSONField(default=list, decoder=_Floats)

    objects = _Rounds.as_manager()

    class Meta:
        ordering = ("closes", "pk")
        constraints: ClassVar = [UniqueConstraint(fields=["contest", "name"], name="one_round")]

    @property
    def state(self) -> str:
        if self.published:
            return "closed"
        now = timezone.now()
        if now < self.opens:
            return "scheduled"
        return "open" if self.is_open_at(now) else "closing"

    @property
    def in_group(self) -> "list[Round]":
        """This round, and then those of its name in the other contests of its hub."""
        others = Round.objects.filter(contest__in=self.contest.group, name=self.name)
        return [self, *others.exclude(pk=self.pk).brief().order_by("contest")]

    def is_open_at(self, moment: datetime) -> bool:
        return not self.is_frozen and self.opens <= moment < self.closes

    def read_questions(self) -> pa.Table:
        return read_ids(self.questions_id)

    def get_absolute_url(self) -> str:
        return reverse("round", args=[self.contest.name, self.name])


class Submission(models.Model):
    receipt = models.UUIDField(default=uuid.uuid4)  # A hub's file has the same in each contest.
    round = models.ForeignKey(Round, PROTECT, related_name="submissions")
    entrant = models.ForeignKey(Entrant, PROTECT, related_name="submissions")
    arrived = models.DateTimeField()
    file_name = models.CharField(max_length=200)
    file = _blob()
    answers = _blob()  # The questions' positions, and their predictions.
    n_answered = models.PositiveIntegerField()  # 0 if a hub's file leaves this contest out.
    is_chosen = models.BooleanField(default=False)  # By its entrant, to count in place of its last.
    is_counted = models.BooleanField(default=False)  # Set at the close.
    is_imported = models.BooleanField(default=False)  # From a hub's folder.
    is_damaged = models.BooleanField(default=False)  # Its answers were found to be unreadable.

    class Meta:
        ordering = ("arrived", "pk")
        constraints: ClassVar = [UniqueConstraint(fields=["receipt", "round"], name="one_receipt")]


class Truth(models.Model):
    """A round's whole truth, as it stood after one change."""

    round = models.ForeignKey(Round, PROTECT, related_name="truths")
    recorded = models.DateTimeField(default=timezone.now)
    file = _blob(null=True)
    arrays = _blob()  # The fields of `truths.Known`.
    counts = models.JSONField()  # Of the questions, by status.
    first_values = models.JSONField()  # As text, for the round's page.

    class Meta:
        ordering = ("pk",)


class Observations(models.Model):
    """What one upload or import added to a contest's observed series."""

    contest = models.ForeignKey(Contest, PROTECT, related_name="observations")
    recorded = models.DateTimeField(default=timezone.now)
    file = _blob(null=True)  # None for an import.
    rows = _blob()  # As Parquet; see `contests/observations.py`.

    class Meta:
        ordering = ("pk",)


class Standings(models.Model):
    """Made whole by the worker and replaced at once, so that readers see the old or the new."""

    contest = models.OneToOneField(Contest, PROTECT, primary_key=True)
    data = models.JSONField(decoder=_Floats)


class Attachment(models.Model):
    contest = models.ForeignKey(Contest, PROTECT, related_name="attachments")
    name = models.CharField(max_length=200)
    size = models.PositiveBigIntegerField()
    file = _blob()
    is_withdrawn = models.BooleanField(default=False)

    class Meta:
        ordering = ("name", "pk")


class LogEntry(models.Model):
    contest = models.ForeignKey(Contest, PROTECT, related_name="entries")
    round = models.ForeignKey(Round, PROTECT, null=True, related_name="entries")
    actor = models.ForeignKey(Person, PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    text = models.TextField()

    class Meta:
        ordering = ("-pk",)


class Secret(models.Model):
    """A random text, of which only the hash is kept."""

    digest = models.CharField(max_length=64, unique=True)
    label = models.CharField(max_length=64, blank=True)
    created = models.DateTimeField(default=timezone.now)
    revoked = models.DateTimeField(null=True)

    class Meta:
        abstract = True
        ordering = ("pk",)


class Token(Secret):
    """For one entrant, or else for an organiser."""

    entrant = models.ForeignKey(Entrant, PROTECT, null=True, related_name="tokens")
    person = models.ForeignKey(Person, PROTECT, null=True, related_name="tokens")


class Invitation(Secret):
    """To enter, for any number of people; or, once, to organise or to take over an entrant."""

    contest = models.ForeignKey(Contest, PROTECT, related_name="invitations")
    to_organise = models.BooleanField(default=False)
    entrant = models.ForeignKey(Entrant, PROTECT, null=True, related_name="invitations")

    @property
    def is_for_one(self) -> bool:
        return bool(self.to_organise or self.entrant_id)


class SentForm(models.Model):
    """A form that has been acted on, so that sending it again only repeats the answer."""

    digest = models.CharField(max_length=64, primary_key=True)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    answer = models.BinaryField(null=True)  # None while it is being acted on.


class SigningKey(models.Model):
    """For sessions and links. There is one, which all the servers of a database share."""

    text = models.CharField(max_length=100)


class Heartbeat(models.Model):
    """A process's sign of life. A web process has stored every upload from before `settled`."""

    name = models.CharField(max_length=300, primary_key=True)
    at = models.DateTimeField()
    settled = models.DateTimeField(null=True)
