"""A contest, with its standings, attachments and log."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from zoneinfo import ZoneInfo

from django.apps import apps
from django.db import models
from django.db.models import PROTECT, F
from django.urls import reverse
from django.utils import timezone
from django.utils.text import capfirst

from parimutuel.inputs.hub.terms import HubTerms, describe_units
from parimutuel.server.models.fields import FloatDecoder, blob_field
from parimutuel.server.models.hubs import Hub
from parimutuel.server.models.people import Person
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import KINDS, Target

if TYPE_CHECKING:
    from parimutuel.server.models.rounds import Round, Submission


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
    terms_in_hub = models.JSONField(null=True, decoder=FloatDecoder)  # The fields of a `HubTerms`.
    ceilings = blob_field(null=True)  # The most that may be predicted for each series.
    # As the hub gave them, apart from organisers' changes.
    imported_ceilings = blob_field(null=True)
    id_names = blob_field(null=True)  # As JSON; see `contests/id_names.py`.
    imported_id_names = blob_field(null=True)  # As the hub gave them.
    totals = blob_field(null=True)  # As JSON; see `contests/totals.py`.
    imported_totals = blob_field(null=True)  # As an archive gave them.
    given_units = models.CharField(max_length=64, blank=True, default="")  # By an organiser.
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
            return self.imported_terms
        output = self.target.hub_output(self.metric)
        return output and HubTerms.of(output)

    @property
    def time_columns(self) -> TimeColumns:
        """A hub's come from its config. A column that is called the horizon needs no saying."""
        date = self.terms_in_hub["date_column"] if self.terms_in_hub else self.date_column
        of_hub = self.terms_in_hub.get("horizon_column") if self.terms_in_hub else None
        called_so = (name for name in self.id_columns if name.lower() == "horizon" and name != date)
        horizon = self.horizon_column or of_hub or next(called_so, None)
        return TimeColumns(date if date in self.id_columns else None, horizon)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.zone_name)

    @property
    def score_title(self) -> str:
        return self.metric.title

    @property
    def subject(self) -> str:
        """What is forecast, in words."""
        return capfirst(str(self._about.get("target_name") or self.title_in_hub))

    @property
    def units(self) -> str:
        """An organiser's stay as they were typed, since the case matters in the likes of kWh."""
        return self.given_units or self.units_in_hub

    @property
    def units_in_hub(self) -> str:
        return describe_units(self._about)

    @property
    def _about(self) -> dict[str, object]:
        """What a hub's config says of its target."""
        return self.terms_in_hub["about"] if self.terms_in_hub else {}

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
        submissions = apps.get_model("server.Submission").objects  # Its module imports this one.
        damaged = submissions.filter(round__contest=self, is_damaged=True)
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


class Standings(models.Model):
    """Made whole by the worker and replaced at once, so that readers see the old or the new."""

    contest = models.OneToOneField(Contest, PROTECT, primary_key=True)
    data = models.JSONField(decoder=FloatDecoder)


class Attachment(models.Model):
    contest = models.ForeignKey(Contest, PROTECT, related_name="attachments")
    name = models.CharField(max_length=200)
    size = models.PositiveBigIntegerField()
    file = blob_field()
    is_withdrawn = models.BooleanField(default=False)

    class Meta:
        ordering = ("name", "pk")


class LogEntry(models.Model):
    contest = models.ForeignKey(Contest, PROTECT, related_name="entries")
    round = models.ForeignKey("Round", PROTECT, null=True, related_name="entries")
    actor = models.ForeignKey(Person, PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    text = models.TextField()

    class Meta:
        ordering = ("-pk",)
