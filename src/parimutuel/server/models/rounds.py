"""A round, and the predictions that are sent to it."""

import uuid
from datetime import datetime
from typing import ClassVar

import pyarrow as pa
import pyarrow.parquet
from django.db import models
from django.db.models import PROTECT, UniqueConstraint
from django.urls import reverse
from django.utils import timezone

from parimutuel.server.models.blobs import read_ids
from parimutuel.server.models.contests import Contest
from parimutuel.server.models.entrants import Entrant
from parimutuel.server.models.fields import blob_field


class Round(models.Model):
    contest = models.ForeignKey(Contest, PROTECT, related_name="rounds")
    name = models.CharField(max_length=64)
    opens = models.DateTimeField(default=timezone.now)
    closes = models.DateTimeField()
    questions = blob_field()
    n_questions = models.PositiveIntegerField()
    # Rounds that were scheduled together share a season. The dates in a round's ids are
    # `season_day` days after the first round's, wherever its deadline has been moved since.
    season = models.UUIDField(null=True)
    season_day = models.PositiveIntegerField(default=0)
    # The worker sets these. Once a round is frozen, it takes no upload and its deadline is fixed.
    is_frozen = models.BooleanField(default=False, db_index=True)
    attempts = models.PositiveIntegerField(default=0)
    published = models.DateTimeField(null=True)
    market_file = blob_field(null=True)
    combined = blob_field(null=True)  # The market's prediction, the mean and the median.
    # Whose predictions, and which earlier rounds, they were made from; see `closing.py`.
    made_from = blob_field(null=True)
    totals = blob_field(null=True)  # Those that the market was made to add up to, if it was.
    imported_truth = blob_field(
        null=True
    )  # As the hub gave it, apart from organisers' corrections.
    # The hash of the last version of its truth in which nothing was found to hold.
    sound_truth = models.CharField(max_length=64, blank=True)
    already_out = models.JSONField(default=dict)  # Kept for `scoring/already_out.py`.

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
        return [self, *others.exclude(pk=self.pk).order_by("contest")]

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
    file = blob_field()
    answers = blob_field()  # The questions' positions, and their predictions.
    n_answered = models.PositiveIntegerField()  # 0 if a hub's file leaves this contest out.
    is_chosen = models.BooleanField(default=False)  # By its entrant, to count in place of its last.
    is_counted = models.BooleanField(default=False)  # Set at the close.
    is_imported = models.BooleanField(default=False)  # From a hub's folder.
    is_damaged = models.BooleanField(default=False)  # Its answers were found to be unreadable.

    class Meta:
        ordering = ("arrived", "pk")
        constraints: ClassVar = [UniqueConstraint(fields=["receipt", "round"], name="one_receipt")]
