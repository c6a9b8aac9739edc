"""What is proposed from the example files that organisers really have."""

import pytest
from hosted import Hosted, as_file, browser, content, in_hours, person

from parimutuel.server.contests.proposal import propose
from parimutuel.server.contests.uploads import Upload, read_upload
from parimutuel.server.refusal import Refusal

HUB_HEADER = "reference_date,target,horizon,location,age,output_type,output_type_id,value\n"
HUB_IDS = ["reference_date", "target", "horizon", "location"]


def proposed(text):
    return read_upload(Upload("t.csv", text.encode()), [], propose)


def hub_rows(output_type, ids, value=0.5):
    return "".join(
        f"2027-01-09,cases,1,{place},NA,{output_type},{id},{value}\n"
        for place in ("01", "US")
        for id in ids
    )


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("place,date,truth\na,2027-01-09,1.5\nb,2027-01-09,2.5\n", ["place", "date"]),
        ("place,woche,wert\na,09.01.2027,1.5\nb,09.01.2027,2.5\n", ["place", "woche"]),
        ("day,h,q0.1,q0.9\n2027-01-09,1,3,4\n2027-01-16,2,3,5\n", ["day", "h"]),
        ("day,site,load\n2027-01-09,north,1.5\n2027-01-10,north,2.5\n", ["day", "site"]),
        ("place,load,TargetDate\na,1.5,2027-01-09\nb,2.5,2027-01-09\n", ["place", "TargetDate"]),
        ("place,horizon,up,down\na,0,0.3,0.7\nb,0,0.4,0.6\n", ["place", "horizon"]),
        ("match,h,d,a\nx,0.5,0.3,0.2\ny,0.2,0.3,0.5\n", ["match"]),
    ],
)
def test_a_date_or_a_horizon_is_an_id_though_the_example_does_not_need_it(text, ids):
    assert proposed(text)[0]["id"] == ids


def test_a_column_that_is_left_out_is_named_on_the_page():
    example = as_file("id,weight,truth\na,4.5,1.5\nb,3.5,2.5\n")
    page = browser(person("host", can_organise=True)).post(
        "/new/", {"do": "example", "file": example}
    )
    assert "Left out &#x27;weight&#x27;" in content(page)


@pytest.mark.parametrize("name", ["Usage", "split"])
def test_public_and_private_mark_a_fixed_test_set(name):
    found, _ = proposed(f"Id,Expected,{name}\n1,1.5,Public\n2,2.5,Private\n3,9.5,Ignored\n")
    assert found == {"kind": "number", "id": ["Id"], "style": "fixed"}


def test_public_and_private_are_classes_where_nothing_else_can_be():
    assert proposed("school,sector\na,Public\nb,Private\n")[0]["classes"] == ["Private", "Public"]


def test_a_column_named_value_is_the_target_though_it_is_not_last():
    found, _ = proposed("place,value,source\na,1.5,WHO\nb,2.5,ECDC\n")
    assert found == {"kind": "number", "id": ["place"]}


def test_a_status_is_no_class():
    found, _ = proposed("id,load,status\na,1.5,final\nb,2.5,provisional\n")
    assert found == {"kind": "number", "id": ["id"]}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            hub_rows("sample", "12") + hub_rows("quantile", ["0.9", "0.10"]),
            {"kind": "quantiles", "levels": [0.1, 0.9]},
        ),
        (hub_rows("pmf", ["up", "down"]), {"kind": "classes", "classes": ["up", "down"]}),
        (hub_rows("median", ["NA"]), {"kind": "number"}),
        (hub_rows("cdf", ["10", "5"]), {"kind": "cdf", "thresholds": ["5", "10"]}),
    ],
)
def test_a_hubverse_file_makes_a_contest_that_takes_it(rows, expected):
    file = HUB_HEADER + rows
    found, _ = proposed(file)
    assert found == expected | {"id": HUB_IDS}

    kind = found.pop("kind")
    hosted = Hosted(kind, **found)
    made = hosted.must("post", "rounds", name="r1", closes=in_hours(1), file=as_file(file))
    assert made["questions"] == 2
    assert hosted.submit("a", "r1", file).json()["answered"] == 2


def test_a_hubverse_file_of_an_unknown_output_type_is_refused():
    with pytest.raises(Refusal, match="and not 'mode'"):
        proposed(HUB_HEADER + hub_rows("mode", "12"))
