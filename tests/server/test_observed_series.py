"""A contest's observed series, as it was known at each moment."""

import pandas as pd
import pytest
from hubs import TRUTH, WEEKS, later, write, write_hub
from imported import SERIES, bring_in, known_at, versions

from parimutuel.server.contests.truth import observations
from parimutuel.server.models import Contest

pytestmark = pytest.mark.usefixtures("importing")


def series(date=None):
    contest = Contest.objects.get()
    rows = known_at(contest, date) if date else observations.read_series(contest)
    return rows.set_index(["target_end_date", "location"]).truth.to_dict()


def expected(truth, error=0):
    return (truth.set_index(["target_end_date", "location"]).observation + error).to_dict()


def test_an_import_keeps_every_version_and_the_dates_before_the_first_round():
    write_hub()
    early = pd.DataFrame({"target_end_date": ["2023-01-07"], "location": "99", "observation": 5.0})
    write(SERIES, pd.concat([early.assign(target="cases", as_of="2023-01-10"), versions(error=2)]))
    bring_in()
    assert series() == expected(early) | expected(TRUTH)
    assert series(WEEKS[2]) == expected(early) | expected(TRUTH[:6], error=2)
    assert series("2020-01-01") == {}


@pytest.mark.parametrize("has_versions", [True, False])
def test_a_second_import_adds_only_what_is_new(has_versions):
    write_hub()
    truth = TRUTH.assign(as_of=later(TRUTH.target_end_date, 1)) if has_versions else TRUTH
    write(SERIES, truth[:12])
    bring_in()
    bring_in()
    assert Contest.objects.get().observations.count() == 1
    assert series(WEEKS[1]) == expected(TRUTH[:3])
    write(SERIES, truth)
    bring_in()
    assert len(observations.read_history(Contest.objects.get())) == len(TRUTH)
    assert series() == expected(TRUTH)
