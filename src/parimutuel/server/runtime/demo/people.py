"""The demo's organiser and entrant."""

import secrets
from collections.abc import Mapping

import pandas as pd

from parimutuel.server.contests import attachments
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.models import Contest, Person
from parimutuel.server.people.access import Caller, Scope


class People:
    """Makes their accounts."""

    def __init__(self) -> None:
        self._passwords: dict[str, str] = {}
        self._host = Person.objects.earliest("pk")
        self.organiser = self._add("demo-organiser", can_organise=True)
        self.entrant = self._add("demo-entrant", can_organise=False)

    def _add(self, name: str, *, can_organise: bool) -> Person:
        password = self._passwords[name] = secrets.token_urlsafe(9)
        return Person.objects.create_user(name, password=password, can_organise=can_organise)

    @property
    def how_to_sign_in(self) -> str:
        passwords = self._passwords.items()
        return "\n".join(f"  Sign in as {name}, password {secret}" for name, secret in passwords)

    def organising(self, contest: Contest) -> Scope:
        return Scope(Caller(self.organiser), contest)

    def join(self, contest: Contest, model: str, files: Mapping[str, pd.DataFrame]) -> None:
        """The entrant gets this model, and the organiser attaches these files."""
        contest.organisers.add(self._host, self.organiser)
        contest.members.add(self.entrant)
        contest.entrants.filter(name=model).update(owner=self.entrant)
        for name, frame in files.items():
            attachments.attach(self.organising(contest), as_upload(name, frame))


def as_upload(name: str, frame: pd.DataFrame) -> Upload:
    return Upload(name, frame.to_csv(index=False).encode())
