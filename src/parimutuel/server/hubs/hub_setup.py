"""Changing a hub's settings."""

from dataclasses import replace

from django.db import transaction

from parimutuel.server.contests import contest_setup
from parimutuel.server.contests.contest_setup import LONGEST_TITLE, Settings
from parimutuel.server.naming import check_text
from parimutuel.server.people.access import Scope


@transaction.atomic
def change(scope: Scope, settings: Settings) -> None:
    """The title and the description are the hub's own. Each contest keeps its own as well."""
    contest = scope.contest
    hub = contest.hub
    hub.lock()
    contest_setup.check_settings(settings)
    title = check_text(settings.title or hub.name, "title", LONGEST_TITLE)
    if title != hub.title:
        contest.log_in_group(scope.person, f"Changed the hub's title to {title!r}.")
    if settings.description != hub.description:
        contest.log_in_group(scope.person, "Changed the hub's description.")
    hub.title = title
    hub.description = settings.description
    hub.save(update_fields=["title", "description"])
    only_shared = replace(
        settings,
        title=contest.title,
        description=contest.description,
        least_coverage=contest.least_coverage,
        units=contest.given_units,
    )
    contest_setup.change(scope, only_shared)
