"""Pages show a place by its name, which comes from a hub's tables or from an organiser."""

import hubs
from hosted import browser, content
from hosted_hub import import_hub

from parimutuel.server.contests.id_names import read_names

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
