"""A template that was opened, filled in and saved gives what the clean file gives."""

import codecs
import io

import pandas as pd
import pytest
from hosted import Hosted, as_file, browser, content, frame

DATES = "date,location\n2027-01-09,06\n2027-01-16,06\n"
LONG = "reference_date;date;location;output_type;output_type_id;value\n"


def asking(questions, kind="number", round="r1", **options):
    ids = questions.partition("\n")[0].split(",")
    hosted = Hosted(kind, entrants="a", id=ids, **options)
    hosted.open(round, questions)
    return hosted


def stored(hosted, file, name="table.csv", round="r1"):
    """The lines of the upload, as the server has understood it."""
    receipt = hosted.submit("a", round, file, name).json()["receipt"]
    download = hosted.ask("get", f"rounds/{round}/submissions/{receipt}.csv", "a")
    return content(download).splitlines()[1:]


def faults(response):
    assert response.status_code == 422, content(response)
    return response.json()["errors"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_encodings_and_decimal_commas(encoding):
    hosted = asking("city\nMünchen\nKöln\n")
    file = "city;prediction;;\r\nMünchen;12,345;;\r\nKöln;7,118;;\r\n;;;\r\n".encode(encoding)
    assert stored(hosted, file) == ["München,12.345", "Köln,7.118"]


@pytest.mark.parametrize(
    "spelling",
    ["%d.%m.%y", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%Y/%m/%d", "%d-%b-%y", "%d.%m.%Y 00:00"],
)
def test_dates_and_levels_as_a_spreadsheet_writes_them(spelling):
    hosted = asking(DATES, "quantiles")
    first, second = pd.to_datetime(["2027-01-09", "2027-01-16"]).strftime(spelling)
    file = f"date;location;0,1;0,5;0,9\n{second};6;4;5;6\n{first};6;1,5;2,5;3,5\n"
    assert sorted(stored(hosted, file)) == ["2027-01-09,06,1.5,2.5,3.5", "2027-01-16,06,4,5,6"]


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        ("007", "7"),
        ("0.50", "0,5"),
        ("1.0", "1"),
        ("-1", "-1.0"),
        ("+49", "49"),
        ("True", "TRUE"),
        ("09:00", "9:00"),
        ("13:30", "01:30:00 PM"),
        ("00:00", "12:00:00 AM"),
        ("Köln", "Ko\u0308ln"),
        ("2027-01", "Jan-27"),
        ("2027-01", "01.01.2027"),
        ("09/01/2027", "9/1/2027"),
        ("1965-03-04", "04.03.65"),
        ("2027-01-09T13:00:00", "1/9/2027 1:00 PM"),
    ],
)
def test_a_rewritten_id_is_put_back_with_a_note(asked, given):
    hosted = asking(f"id\n{asked}\n")
    file = f"id;x\n{given};5\n"
    assert stored(hosted, file) == [f"{asked},5"]
    (note,) = hosted.submit("a", "r1", file).json()["notes"]
    assert f"{given!r} is {asked!r}" in note


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        (["07", "007"], ["7"]),
        (["06", "07"], ["06", "7"]),
        (["100000000000", "100000000001"], ["1E+11"]),
        (["2027-01-09"], ["01.09.27"]),
        (["2027-01-09"], ["2027-09-01"]),
        (["2027-01-01"], ["2027-01"]),
        (["2027-01-09T12:00Z"], ["09.01.2027 12:00"]),
        (["2027-01-09", "2027-01-16"], ["16/01/2027", "01/09/2027"]),
    ],
)
def test_an_id_that_may_mean_something_else_is_a_fault(asked, given):
    hosted = asking("\n".join(["id", *asked]))
    file = "id;x\n" + "".join(f"{cell};5\n" for cell in given)
    (fault,) = faults(hosted.try_to_submit("a", "r1", file))
    assert (fault["line"], fault["column"]) == (len(given) + 1, "id")
    assert "not one of the round's questions" in fault["message"]


def test_dates_that_fit_in_two_orders_are_refused_unless_something_settles_them():
    hosted = asking("date,place\n2027-01-02,a\n2027-02-01,a\n2027-02-01,b\n")
    file = "date,place,truth\n01/02/2027,a,1\n02/01/2027,a,2\n"
    for response in (
        hosted.try_to_submit("a", "r1", file),
        hosted.ask("post", "rounds/r1/truth", file=as_file(file)),
    ):
        first, _ = faults(response)
        assert (first["line"], first["column"]) == (2, "date")
        assert "could be '2027-02-01' or '2027-01-02'" in first["message"]
    assert "2027-01-02,a,1" in stored(hosted, file + "02/01/2027,b,3\n")
    assert "2027-01-02,a,2" in stored(hosted, file.replace("/", "."))


def test_a_fault_is_placed_in_the_column_that_cannot_be_put_back():
    (fault,) = faults(asking(DATES).try_to_submit("a", "r1", "date,location,x\n1/16/27,8,1\n"))
    assert fault["column"] == "location"


def test_a_trailing_separator_does_not_turn_counted_ids_into_row_names():
    assert stored(asking("id\n1\n2\n"), "id;x\n1;2;\n2;1;\n") == ["1,2", "2,1"]


def test_a_truth_from_a_spreadsheet():
    hosted = asking(DATES)
    hosted.close("r1")
    hosted.truth("r1", "date;location;truth\n09.01.27;6;12,345\n16.01.27;6;7,118\n")
    assert frame(hosted.ask("get", "rounds/r1/truth.csv")).truth.tolist() == [12.345, 7.118]


def test_a_hubverse_file_from_a_spreadsheet():
    hosted = asking(DATES, "quantiles", round="2027-01-02")
    rows = "".join(f"02.01.27;16.01.27;6;quantile;0,{n};{n},25\n" for n in (1, 5, 9))
    assert stored(hosted, LONG + rows, round="2027-01-02") == ["2027-01-16,06,1.25,5.25,9.25"]
    stale = LONG + rows.replace("02.01.27", "26.12.26")
    (fault,) = faults(hosted.try_to_submit("a", "2027-01-02", stale))
    assert "is not 2027-01-02, the round" in fault["message"]


def test_a_workbook_with_real_dates_and_numbers():
    table = pd.DataFrame({"date": pd.to_datetime(["2027-01-09"]), "location": 6, "x": 1.5})
    table.to_excel(book := io.BytesIO(), index=False)
    assert stored(asking(DATES), book.getvalue(), "t.xlsx") == ["2027-01-09,06,1.5"]


@pytest.mark.parametrize("score", ["log", "accuracy"])
@pytest.mark.parametrize("classes", [["0", "1"], ["cat", "dog"], ["-a", "=b"]])
def test_one_of_two_columns_is_enough(classes, score):
    hosted = asking("id\n=a\nb\nc\n", "classes", classes=classes, score=score)
    header = content(hosted.ask("get", "rounds/r1/template.csv")).splitlines()[0]
    assert stored(hosted, f"{header}\n'=a,0.25,\nb,1,\nc,,\n") == ["'=a,0.25,0.75", "b,1,0"]
    assert stored(hosted, f"{header}\n=a,,0.25\nb,,1\nc,,\n") == ["'=a,0.75,0.25", "b,0,1"]
    assert stored(hosted, f"{header}\nb,1,\nc,0,\n") == ["b,1,0", "c,0,1"]


def test_a_browsers_template_tells_a_spreadsheet_its_encoding():
    hosted = asking("city\nKöln\n")
    plain = "city,prediction\nKöln,\n".encode()
    download = browser(hosted.organiser).get(f"{hosted.page}rounds/r1/template.csv")
    assert download.getvalue() == codecs.BOM_UTF8 + plain
    assert hosted.ask("get", "rounds/r1/template.csv").getvalue() == plain
