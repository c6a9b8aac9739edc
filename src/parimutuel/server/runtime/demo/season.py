"""The demo's contest about time. It comes in as a hub, so that its rounds closed in the past."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from django.utils import timezone

from parimutuel.server.contests import contest_setup
from parimutuel.server.contests.truth import observation_uploads
from parimutuel.server.hubs import hub_setup
from parimutuel.server.models import Contest
from parimutuel.server.runtime.demo.forecasters import BENCHMARK
from parimutuel.server.runtime.demo.people import People, as_upload
from parimutuel.server.runtime.demo.season_folder import HUB_TITLE, VISITORS_MODEL, SeasonFolder
from parimutuel.server.transfer import commands

NAME = "admissions"
_TITLE = "Simulated admissions"
_NOTICE = "**These data are simulated.** The disease, the regions and the patients are invented."
_DESCRIPTION = f"""\
{_NOTICE}

Each week, forecast the admissions to hospital in each region, from one to four weeks ahead. Some
are reported late, so the last two weeks' counts are provisional, and will rise.

The entrants are small models, which see only what had been reported by each deadline.

- `trend-simple` carries each region's growth forward.
- `trend-revised` first allows for the late reports.
- `trend-shared` does too, and gives every region the same growth.
- `last-year` expects the turns that the counts took a year ago.
- `flat-baseline` expects no change. It is a benchmark, so the market leaves it out.

`admissions.csv` has every report so far. `example.csv` is a submission for the open round, to try
uploading.
"""


def play(people: People) -> None:
    """Returns once it is scored."""
    season = SeasonFolder(timezone.now().date())
    with TemporaryDirectory() as folder:
        season.write(Path(folder))
        commands.bring_in(
            Path(folder),
            name=NAME,
            target=None,
            benchmark=[BENCHMARK],
            ignore=[],
            public=True,
            schedule=True,
        )
    contest = Contest.objects.get(name=NAME)
    files = {"admissions.csv": season.time_series(), "example.csv": season.forecast(VISITORS_MODEL)}
    people.join(contest, VISITORS_MODEL, files)

    scope = people.organising(contest)
    settings = contest_setup.Settings(_TITLE, _DESCRIPTION, public=True, open_sign_up=True)
    contest_setup.change(scope, settings)
    hub_setup.change(scope, replace(settings, title=HUB_TITLE, description=_NOTICE))
    # A hub's folder cannot say that a truth is provisional.
    latest = as_upload("admissions.csv", season.provisional())
    observation_uploads.record_for_contest(scope, latest, "provisional")
    commands.work_until_current([contest])
