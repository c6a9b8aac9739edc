"""What happened: each version of a round's truth, and of a contest's observed series."""

from django.db import models
from django.db.models import PROTECT
from django.utils import timezone

from parimutuel.server.models.contests import Contest
from parimutuel.server.models.fields import blob_field
from parimutuel.server.models.rounds import Round


class Truth(models.Model):
    """A round's whole truth, as it stood after one change."""

    round = models.ForeignKey(Round, PROTECT, related_name="truths")
    recorded = models.DateTimeField(default=timezone.now)
    file = blob_field(null=True)
    arrays = blob_field()  # The fields of `truths.Known`.
    counts = models.JSONField()  # Of the questions, by status.

    class Meta:
        ordering = ("pk",)


class Observations(models.Model):
    """What one upload or import added to a contest's observed series."""

    contest = models.ForeignKey(Contest, PROTECT, related_name="observations")
    recorded = models.DateTimeField(default=timezone.now)
    file = blob_field(null=True)  # None for an import.
    rows = blob_field()  # As Parquet; see `contests/observations.py`.

    class Meta:
        ordering = ("pk",)
