"""A hub that is imported inside the test's process."""

from pathlib import Path

import pandas as pd
from hosted import Hosted
from hubs import TRUTH, later

from parimutuel.server.contests.truth import observations
from parimutuel.server.models import Token
from parimutuel.server.people import credentials
from parimutuel.server.transfer import commands

SERIES = "hub/target-data/time-series.csv"


def versions(error=0.0, n_weeks=8):
    """Each week's truth comes out three days later, this far off, and is put right in 30 more."""
    truth = TRUTH.assign(target="cases")[: 3 * n_weeks]
    first = truth.assign(
        as_of=later(truth.target_end_date, 3), observation=truth.observation + error
    )
    return pd.concat([first, truth.assign(as_of=later(truth.target_end_date, 33))])


def bring_in(name="flu", folder="hub", **options):
    usual = {"target": None, "benchmark": [], "ignore": [], "public": True, "schedule": False}
    return commands.bring_in(Path(folder), name=name, **usual | options).as_data(lambda *it: "")


def known_at(contest, date):
    """Each observation, as the stored versions say that it was known at the start of that day."""
    rows = observations.read_history(contest)
    rows = rows[rows[observations.KNOWN_AT] <= pd.Timestamp(date, tz="UTC")]
    return observations.latest_of(contest, rows)


class Imported(Hosted):
    def __init__(self, name):
        self.name, self.page = name, f"/contests/{name}/"
        self.organiser = self.contest.organisers.get()
        self.tokens = {"organiser": credentials.issue(Token, person=self.organiser)}

    def markets(self):
        closed = [it["name"] for it in self.must("get", "rounds") if it["state"] == "closed"]
        return pd.concat({it: self.market(it) for it in closed})
