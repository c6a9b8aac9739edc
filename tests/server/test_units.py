"""A chart says in words what is forecast, and in what units."""

from pathlib import Path

import hubs
import pytest
from hosted import Hosted, browser, content
from hosted_hub import HostedHub, import_hub, write_hub_under_way
from imported import bring_in

from parimutuel.inputs.hub.terms import describe_units
from parimutuel.server.models import Contest
from parimutuel.server.transfer import commands

SETTINGS = {"do": "settings", "access": "private", "zone": "UTC", "models_each": 3}


@pytest.mark.parametrize(
    ("units", "time_unit", "described"),
    [
        ("count", "week", "Count, by week"),
        ("count", None, "Count"),
        ("weekly cases", "week", "Weekly cases"),
        ("kWh", "day", "kWh, by day"),
        ("unknown", "week", "By week"),
        (None, None, ""),
    ],
)
def test_a_hubs_units_say_its_time_unit(units, time_unit, described):
    assert describe_units({"target_units": units, "time_unit": time_unit}) == described


@pytest.mark.usefixtures("importing")
def test_a_hubs_chart_takes_its_words_from_the_config():
    write_hub_under_way()
    with hubs.changed_tasks() as rounds:
        (about,) = rounds[0]["model_tasks"][0]["target_metadata"]
        about |= {"target_name": "new cases of flu", "target_units": "count"}
    import_hub(public=True)
    page = content(browser().get("/contests/flu-cases/"))
    assert "<h2>New cases of flu" in page
    assert "Count, by week" in page


def test_an_organiser_gives_one_target_other_units_which_the_hubs_settings_leave_alone(folder):
    hub = HostedHub(public=True)
    settings = SETTINGS | {"access": "public"}
    hub.press(hub.organiser, "/contests/flu-cases/manage/settings/", units="Beds", **settings)
    hub.manage("manage/settings/", title="Flu", **settings)
    assert [contest.units for contest in hub.contests] == ["Beds", "By week"]
    assert "Beds" in content(browser().get("/contests/flu-cases/"))


def test_they_are_given_by_script_and_changed_on_the_page():
    hosted = Hosted("number", units=" kWh ")
    assert hosted.must("get", "/api/contests/pets")["units"] == "kWh"
    page = content(browser(hosted.organiser).get(hosted.page + "manage/settings/"))
    assert 'value="kWh"' in page
    assert "gives the front page a chart" in page
    hosted.manage("manage/settings/", units="", **SETTINGS)
    assert hosted.contest.units == ""

    made = {"name": "other", "kind": "number", "id": ["id"], "units": "x" * 65}
    (error,) = hosted.ask("post", "/api/contests", json=made).json()["errors"]
    assert error["field"] == "units"


@pytest.mark.usefixtures("importing")
def test_a_contest_that_is_exported_as_a_hub_keeps_them():
    hosted = Hosted("number", entrants="a", id=["day"], units="kWh a day")
    hosted.open("r1", "day\n2030-01-01\n2030-01-02\n")
    hosted.submit("a", "r1", "day,guess\n2030-01-01,5\n2030-01-02,6\n")
    hosted.close("r1")
    commands.take_out("pets", Path("moved"), as_hub=True)
    bring_in("moved", "moved", schedule=True)
    assert Contest.objects.get(name="moved").units == "kWh a day"
