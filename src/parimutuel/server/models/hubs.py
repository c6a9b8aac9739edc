"""A hub, and the files of its folder."""

from pathlib import Path
from typing import ClassVar

from django.db import models
from django.db.models import PROTECT, UniqueConstraint
from django.urls import reverse
from django.utils import timezone

from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.config.reading import describe_hub
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.server.models.blobs import read_bytes
from parimutuel.server.models.fields import blob_field


class Hub(models.Model):
    """Several contests under one roof, which share their people, models and deadlines."""

    name = models.CharField(max_length=64, unique=True)
    title = models.CharField(max_length=120)
    settled = models.JSONField(default=dict)  # What the last import read; see `settled_rounds.py`.
    description = models.TextField(blank=True)
    created = models.DateTimeField(default=timezone.now)

    noun = "hub"

    def get_absolute_url(self) -> str:
        return reverse("hub_overview", args=[self.name])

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
    file = blob_field()
    is_uploaded = models.BooleanField(default=False)  # By a team, so no import replaces it.

    class Meta:
        ordering = ("path",)
        constraints: ClassVar = [UniqueConstraint(fields=["hub", "path"], name="one_hub_file")]
