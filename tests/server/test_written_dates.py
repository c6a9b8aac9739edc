"""Dates in a season's names and ids move on, in whatever way they are spelled."""

from datetime import date, timedelta

import pytest
from hosted import Hosted, as_file, content, in_hours

from parimutuel.server.contests.written_dates import WrittenDates, settle_order
from parimutuel.server.refusal import Refusal


def moved(texts, n_days, order=None):
    dates = WrittenDates(texts)
    return dates.moved(n_days, settle_order([dates], order))


@pytest.mark.parametrize(
    ("spelling", "order"),
    [
        ("%Y-%m-%d", None),
        ("%Y/%m/%d 17:00", None),
        ("%Y%m%d", None),
        ("%Y%m%d23", None),
        ("leeds_%Y%m%d_h1", None),
        ("%Y_%m_%d", None),
        ("%d/%m/%Y", "dmy"),
        ("%d.%m.%Y", "dmy"),
        ("%d%m%Y", "dmy"),
        ("%d.%m.%y", "dmy"),
        ("%m/%d/%Y", "mdy"),
        ("%-m/%-d/%y", "mdy"),
        ("%-d.%m.%Y", "dmy"),
        ("%d-%b-%y", None),
        ("%d%^b%Y", None),
        ("%a %-d %B %Y", None),
        ("%A, %b %-d, %Y", None),
    ],
)
def test_each_spelling_moves_as_the_calendar_does(spelling, order):
    first = date(2027, 1, 9)
    for n_days in range(0, 800, 11):
        later = first + timedelta(days=n_days)
        assert moved([first.strftime(spelling)], n_days, order) == [later.strftime(spelling)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["09/01/2027", "16/01/2027"], ["06/02/2027", "13/02/2027"]),
        (["12/13/2026", "1/3/2027"], ["1/10/2027", "1/31/2027"]),
        (["4th Jan 2027"], ["1st Feb 2027"]),
        (["2026-12-26/2027-01-01"], ["2027-01-23/2027-01-29"]),
        (["2026-W52", "2026W53"], ["2027-W03", "2027W04"]),
    ],
)
def test_the_other_dates_show_the_order_and_the_padding(before, after):
    assert moved(before, 28) == after


@pytest.mark.parametrize(
    "codes",
    [
        ["20270109", "20279999"],
        ["10.1.12.5", "1.2.27"],
        ["1234-56-78", "9999-12-31"],
        ["market 3 2027", "06037", "1-2-3"],
    ],
)
def test_codes_that_only_look_like_dates_stay(codes):
    assert moved(codes, 7) == codes


@pytest.mark.parametrize(
    ("texts", "order", "field", "says"),
    [
        (["09/01/2027"], None, "date_order", "could have the day first"),
        (["01/01/2027"], None, "date_order", "could have the day first"),
        (["13/01/2027"], "mdy", "date_order", "not a date with the month first"),
        (["13/01/2027", "01/13/2027"], None, "file", "Write them all alike"),
        (["2027-01-09"], "ydm", "date_order", "Give dmy"),
    ],
)
def test_an_order_is_never_guessed(texts, order, field, says):
    with pytest.raises(Refusal, match=says) as refusal:
        moved(texts, 7, order)
    assert refusal.value.field == field


def schedule(hosted, name, questions, **fields):
    file = as_file(questions)
    return hosted.ask("post", "rounds", name=name, closes=in_hours(1), file=file, **fields)


def test_a_season_asks_for_the_order_and_then_moves_its_name_and_ids():
    hosted = Hosted("number", id=["day", "key"])
    questions = "day,key\n09/01/2027,20270109\n"
    asked = schedule(hosted, "09.01.2027", questions, repeat=10)
    assert (asked.status_code, asked.json()["errors"][0]["field"]) == (422, "date_order")
    assert not hosted.must("get", "rounds")

    assert schedule(hosted, "09.01.2027", questions, repeat=10, date_order="dmy").status_code == 201
    assert hosted.must("get", "rounds")[-1]["name"] == "13.03.2027"
    last = content(hosted.ask("get", "rounds/13.03.2027/questions.csv"))
    assert last == "day,key\n13/03/2027,20270313\n"


@pytest.mark.parametrize(
    ("first", "days", "second"),
    [("KW02-2027", 7, "KW03-2027"), ("flu 2027", 7, "flu 2027-2"), ("flu 2027", 365, "flu 2028")],
)
def test_a_year_in_the_name_counts_up_only_yearly(first, days, second):
    hosted = Hosted("number")
    schedule(hosted, first, "id\np\n", repeat=2, every_days=days)
    assert hosted.must("get", "rounds")[1]["name"] == second


def test_one_round_needs_no_order():
    assert schedule(Hosted("number"), "09.01.2027", "id\n09/01/2027\n").status_code == 201


def test_two_questions_never_become_one():
    questions = "id\n2027-01-09\n2027-1-9\n"
    assert "two spellings" in content(schedule(Hosted("number"), "r1", questions, repeat=2))
