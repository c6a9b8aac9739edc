"""The models that compete, and the secrets that let people in."""

import uuid
from typing import ClassVar

from django.db import models
from django.db.models import PROTECT, UniqueConstraint
from django.urls import reverse
from django.utils import timezone

from parimutuel.server.models.contests import Contest
from parimutuel.server.models.fields import FloatDecoder
from parimutuel.server.models.people import Person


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
    record = models.JSONField(default=dict, decoder=FloatDecoder)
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
