"""Accounts."""

from django.contrib.auth.models import AbstractUser
from django.db import models


class Person(AbstractUser):
    """An account. The first to be made belongs to whoever runs the server."""

    can_organise = models.BooleanField(default=False)
