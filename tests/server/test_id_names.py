"""Pages show a place by its name, which comes from a hub's tables or from an organiser."""

from pathlib import Path

import hubs
import pytest
from hosted import Hosted, as_file, browser, content
from hosted_hub import HostedHub, import_hub
from imported import bring_in

from parimutuel.server.contests.id_names import read_names
from parimutuel.server.models import Contest
from parimutuel.server.transfer import commands

LOCATIONS = "code,location,location_name\nCA,06,California\nNA,NA,Namibia\nUS,US,United States\n"
NAMES = {"06": "California", "NA": "Namibia", "US": "United States"}


def give_table(text, path="auxiliary-data/locations.csv"):
    hubs.write(f"hub/{path}", text.encode())
    return import_hub()


def places(hub):
    """Every contest must have the same."""
    first, *others = [read_names(contest).get("location") for contest in hub.contests]
    assert all(names == first for names in others)
    return first


def test_an_import_takes_the_names_in_the_hubs_table(hub):
    assert places(hub) is None
    give_table(LOCATIONS.replace("California", "Old name"), "auxiliary-data/locations_2023.csv")
    give_table(LOCATIONS)
    assert places(hub) == NAMES
    page = browser(hub.organiser).get(f"/contests/flu-cases/rounds/{hubs.ROUNDS[0]}/")
    assert "California" in content(page)

    give_table(LOCATIONS.replace("United States", "All"))
    assert places(hub)["US"] == "All"


def test_they_may_be_a_column_of_the_target_data(hub):
    truth = hubs.TRUTH.assign(target="cases", location_name=hubs.TRUTH.location.map(NAMES))
    hubs.write("hub/target-data/time-series.csv", truth[:9])
    import_hub()
    assert places(hub) == NAMES


def test_a_faulty_table_does_not_stop_an_import(hub):
    notes = give_table(LOCATIONS + "CA,06,Canada\n").as_data(lambda *_: "")["notes"]
    assert "'06' is already called 'California', on line 2" in " ".join(notes)
    assert places(hub) is None


def test_two_places_with_one_name_are_told_apart(hub):
    give_table(LOCATIONS.replace("Namibia", "California"))
    assert places(hub) == NAMES | {"06": "California (06)", "NA": "California (NA)"}
    give_table(LOCATIONS.replace("Namibia", "United  States"))  # A page shows one space.
    assert places(hub)["US"] == "United States (US)"


def test_an_upload_of_truth_names_the_places_that_have_no_name(hub):
    give_table("location,location_name\nUS,All\n")
    truth = hubs.TRUTH.assign(target="cases", location_name=hubs.TRUTH.location.map(NAMES))
    hub.must("post", "truth", file=as_file(truth[:9]))
    assert places(hub) == NAMES | {"US": "All"}


def test_faulty_names_do_not_hold_up_the_truth(hub):
    truth = hubs.TRUTH.assign(target="cases", location_name=range(len(hubs.TRUTH)))
    answer = hub.must("post", "truth", file=as_file(truth[:12]))
    assert "Took no names from the file" in " ".join(answer["notes"])
    assert answer["contests"][0]["observations"]
    assert places(hub) is None


def test_an_import_leaves_what_an_organiser_has_set_or_removed(hub):
    give_table(LOCATIONS)
    answer = hub.must("post", "names", file=as_file("location,name\n06,West\nUS,All\n"))
    assert answer["contests"] == [contest.name for contest in hub.contests]
    give_table(LOCATIONS.replace("California", "Calif."))
    assert places(hub) == {"06": "West", "US": "All"}

    hub.must("delete", "names")
    give_table(LOCATIONS)
    assert places(hub) is None


def test_a_contest_that_joins_the_hub_has_its_names(folder):
    hub = HostedHub(target="cases")
    hub.must("post", "names", file=as_file(LOCATIONS))
    import_hub()
    assert len(hub.contests) == 2
    assert places(hub) == NAMES


@pytest.mark.usefixtures("importing")
def test_an_archive_brings_the_names_that_it_was_made_with(hub):
    def after_moving(name, place="hubs/flu"):
        commands.take_out(place, Path(name), as_hub=True)
        bring_in(name, name)
        moved = Contest.objects.filter(hub__name=name).order_by("pk")
        return [read_names(contest).get("location") for contest in moved]

    give_table(LOCATIONS)
    table = as_file("location,name\n06,=West\nNA,NA\n")
    hub.must("post", "/api/contests/flu-cases/names", file=table)
    assert after_moving("changed") == [{"06": "=West", "NA": "NA"}, NAMES]
    assert after_moving("alone", "flu-cases")[0]["06"] == "=West"
    hub.must("delete", "names")
    assert after_moving("removed") == [None, None]


@pytest.fixture
def alone():
    hosted = Hosted("quantiles", entrants="a", id=["site", "age"], public=True)
    hosted.open("r1", "site,age\n01,0\n01,65\n02,0\n")
    return hosted


def test_a_table_is_matched_to_the_ids_though_a_spreadsheet_dropped_their_zeros(alone):
    (note,) = alone.must("post", "names", file=as_file("site,town\n1,Leeds\n"))["notes"]
    assert note == "The table has no name for 1 id: '02'."
    assert read_names(alone.contest) == {"site": {"01": "Leeds"}}


def test_each_column_has_its_own_names_and_the_download_reads_back(alone):
    alone.must("post", "names", file=as_file("site,name\n01,Leeds\n02,York\n"))
    alone.must("post", "names", file=as_file("age,name\n0,Children\n65,Retired\n"))
    names = read_names(alone.contest)
    assert list(names) == ["site", "age"]

    downloaded = content(alone.ask("get", "names.csv", None))
    assert alone.must("delete", "names")["contests"] == ["pets"]
    assert alone.ask("get", "names.csv").status_code == 404
    alone.must("post", "names", file=as_file(downloaded))
    assert read_names(alone.contest) == names


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ("place,name\n01,Leeds\n", "needs an id column, one of 'site', 'age'"),
        ("site,town,county\n01,Leeds,Yorks\n", "say which of 'town', 'county' holds the names"),
        ("site,age,name\n01,0,Leeds\n", "call their column the likes of 'site_name'"),
        ("site,name\n01,Leeds\n01,York\n", "already called 'Leeds', on line 2"),
        ("site,name\n01,\n", "holds no name"),
        ("site,name\n01,Leeds\n,York\n", "is empty"),
        ('site,name\n01,"Le\neds"\n', "line break"),
        ("site,name\nLeeds,01\n", "No round asks for any site of the table, such as 'Leeds'"),
    ],
)
def test_a_faulty_table_sets_nothing(alone, table, says):
    response = alone.ask("post", "names", file=as_file(table))
    assert response.status_code == 422
    assert says in response.json()["errors"][0]["message"]
    assert alone.contest.id_names is None


def test_names_wait_for_a_round_to_match_them_to():
    response = Hosted().ask("post", "names", file=as_file("id,name\n1,One\n"))
    assert response.status_code == 409
    assert "add a round first" in content(response)


def test_the_page_sets_and_removes_them(alone):
    table = as_file("site,town,county\n01,<b>Leeds,Yorks\n")
    alone.manage("manage/names/", do="set", file=table, column="town")
    assert "&lt;b&gt;Leeds" in content(browser().get(alone.page + "rounds/r1/"))
    page = content(browser(alone.organiser).get(alone.page + "manage/names/"))
    assert f'href="{alone.page}names.csv">1 name for &#x27;site&#x27;' in page
    alone.manage("manage/names/", do="remove")
    assert "Leeds" not in content(browser().get(alone.page + "rounds/r1/"))


def test_they_follow_an_id_column_that_is_renamed(alone):
    alone.must("post", "names", file=as_file("site,name\n01,Leeds\n"))
    terms = {"name": "pets", "kind": "quantiles", "id": "age\r\ntown", "levels": "0.1, 0.5, 0.9"}
    alone.manage("manage/terms/", do="terms", style="rolling", score="pinball", **terms)
    assert alone.contest.id_columns == ["age", "town"]
    assert read_names(alone.contest) == {"town": {"01": "Leeds"}}
