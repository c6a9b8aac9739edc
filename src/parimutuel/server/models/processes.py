"""What the server's processes keep for one another. None of it is in a backup."""

from django.db import models
from django.utils import timezone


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


class Prepared(models.Model):
    """Arrays that the worker has made for a contest's pages; see `dashboard/prepared.py`."""

    contest = models.ForeignKey("Contest", models.CASCADE, related_name="prepared")
    name = models.CharField(max_length=20)
    key = models.CharField(max_length=64)
    packed = models.BinaryField()
