"""An organiser sets the most that may be predicted for each series."""

from pathlib import Path

import hubs
import pandas as pd
import pytest
from hosted import Hosted, as_file, browser, content, frame
from hosted_hub import KINDS, import_hub
from imported import bring_in

from parimutuel.server.transfer import commands

PEOPLE = "name,location,population,rate\nCalifornia,06,500,1\nNamibia,NA,600,1\nAll,US,700,1\n"
FILE = hubs.submission("a-good", 3, KINDS)
VALIDATIONS = """default:
    validate_model_data:
      counts_lt_popn:
        fn: "opt_check_tbl_counts_lt_popn"
        pkg: "hubValidations"
        args:
          targets: !expr list(target = '{}')
"""


def logged(contest):
    return [text for text in contest.entries.values_list("text", flat=True) if "ceiling" in text]


@pytest.fixture
def alone():
    hosted = Hosted("quantiles", entrants="a", id=["site", "day"])
    hosted.open("r1", "site,day\n01,mon\n01,tue\n02,mon\n")
    return hosted


def top(hosted, value, site="01"):
    return hosted.try_to_submit("a", "r1", f"site,day,0.1,0.5,0.9\n{site},mon,1,2,{value}\n")


def test_a_contest_on_its_own_has_ceilings_until_they_are_removed(alone):
    assert top(alone, 11).status_code == 201
    # A spreadsheet has dropped the zero.
    (note,) = alone.must("post", "ceilings", file=as_file("site,capacity\n1,10\n"))["notes"]
    assert "no ceiling covers 1 question, such as '02'" in note
    assert content(alone.ask("get", "ceilings.csv", "a")).split() == ["site,ceiling", "01,10"]

    (error,) = top(alone, 11).json()["errors"]
    assert (error["line"], error["column"]) == (2, "0.9")
    assert "above 10, the ceiling" in error["message"]
    assert top(alone, 10).status_code == top(alone, 11, "02").status_code == 201

    assert alone.must("delete", "ceilings")["contests"] == ["pets"]
    assert top(alone, 11).status_code == 201
    assert [text.split()[0] for text in logged(alone.contest)] == ["Removed", "Set"]


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ("place,ceiling\n01,5\n", "names the series"),
        ("site,beds,staff\n01,5,6\n", "say which of 'beds', 'staff'"),
        ("site,ceiling\n01,5\n01,6\n", "same question as line 2"),
        ("site,ceiling\n01,lots\n", "not a number"),
        ("site,ceiling\n01,\n", "holds no ceiling"),
        ("site,ceiling\nLeeds,5\n", "No row of the table is for a series"),
    ],
)
def test_a_faulty_table_sets_nothing(alone, table, says):
    response = alone.ask("post", "ceilings", file=as_file(table))
    assert response.status_code == 422
    assert says in content(response)
    assert alone.contest.ceilings is None


def test_the_page_sets_and_removes_them(alone):
    table = as_file("site,beds,staff\n01,5,6\n")
    alone.manage("manage/ceilings/", do="set", file=table, column="staff")
    assert "above 6" in content(top(alone, 7))
    page = content(browser(alone.organiser).get(alone.page + "manage/ceilings/"))
    assert "1 series, by &#x27;site&#x27;" in page
    alone.manage("manage/ceilings/", do="remove", contest=alone.contest.pk)
    assert top(alone, 7).status_code == 201


def test_they_go_with_the_id_columns_that_they_were_set_for(alone):
    alone.must("post", "ceilings", file=as_file("site,ceiling\n01,5\n"))
    terms = {"name": "pets", "kind": "quantiles", "id": "place\r\nday", "levels": "0.1, 0.5, 0.9"}
    alone.manage("manage/terms/", do="terms", style="rolling", score="pinball", **terms)
    assert alone.contest.id_columns == ["place", "day"]
    assert alone.contest.ceilings is None


def send_top(hub, value, to="check"):
    """As the last level for California."""
    table = FILE.assign(value=FILE.value.mask(FILE.index == 2, value))
    return hub.ask("post", to, "team", file=as_file(table))


def test_a_hub_has_them_for_the_targets_chosen(hub):
    refused = hub.ask("post", "ceilings", file=as_file(PEOPLE), target="trend")
    assert "not a target that can have ceilings" in content(refused)
    answer = hub.must("post", "ceilings", file=as_file(PEOPLE), target="cases")
    assert answer == {"contests": ["flu-cases"], "notes": []}
    for to in ("submissions", f"/api/contests/flu-cases/rounds/{hubs.ROUNDS[3]}/submissions"):
        (error,) = send_top(hub, 501, to).json()["errors"]
        assert (error["line"], error["column"]) == (4, "value")
        assert send_top(hub, 499, to).status_code == 201
    hub.must("delete", "ceilings")
    assert send_top(hub, 501).status_code == 200

    hub.manage("manage/ceilings/", expecting=422, do="set", file=as_file(PEOPLE))
    hub.manage("manage/ceilings/", do="set", file=as_file(PEOPLE), target="cases")
    assert send_top(hub, 501).status_code == 422


def test_an_import_takes_those_of_the_hubs_own_checks_and_keeps_changes_made_here(hub):
    validations = Path("hub/hub-config/validations.yml")
    validations.write_text(VALIDATIONS.format("cases"))
    notes = import_hub().as_data(lambda *_: "")["notes"]
    assert "auxiliary-data/locations.csv: no such file" in " ".join(notes)

    hubs.write("hub/auxiliary-data/locations.csv", PEOPLE.encode())
    validations.write_text(VALIDATIONS.format("deaths"))
    import_hub()
    assert send_top(hub, 501).status_code == 200
    validations.write_text(VALIDATIONS.format("cases"))
    import_hub()
    assert send_top(hub, 501).status_code == 422

    hub.must("delete", "ceilings")
    import_hub()
    assert send_top(hub, 501).status_code == 200
    hubs.write("hub/auxiliary-data/locations.csv", PEOPLE.replace("500", "400").encode())
    import_hub()
    ceilings = frame(hub.ask("get", "/api/contests/flu-cases/ceilings.csv"))
    pd.testing.assert_series_equal(ceilings.ceiling, pd.Series([400, 600, 700], name="ceiling"))


@pytest.mark.usefixtures("importing")
def test_an_archive_brings_the_ceilings_that_it_was_made_with(hub):
    def after_moving(name):
        commands.take_out("hubs/flu", Path(name), as_hub=True)
        bring_in(name, name)
        return hub.ask("get", f"/api/contests/{name}-cases/ceilings.csv")

    Path("hub/hub-config/validations.yml").write_text(VALIDATIONS.format("cases"))
    hubs.write("hub/auxiliary-data/locations.csv", PEOPLE.encode())
    import_hub()
    table = "location,ceiling\n06,50\nNA,60.5\n"
    hub.must("post", "ceilings", file=as_file(table))
    assert content(after_moving("changed")).split() == table.split()
    hub.must("delete", "ceilings")
    assert after_moving("removed").status_code == 404
