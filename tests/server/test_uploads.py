"""Wrong files get their faults by line and column, and large or frequent ones a quick refusal."""

import gzip
import io

import pandas as pd
import pytest
from hosted import Hosted, answers_to, as_file, browser, content, frame, in_hours, truth_of

from parimutuel.server import limits
from parimutuel.server.contests.proposal import propose
from parimutuel.server.contests.uploads import Upload, read_upload


def with_round(kind="classes", **options):
    hosted = Hosted(kind, **options)
    hosted.open("r1", "id\n" + "\n".join("abcdef") + "\n007\n")
    return hosted


def places(response):
    assert response.status_code == 422, content(response)
    return [(it["line"], it["column"]) for it in response.json()["errors"]]


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        (
            "classes",
            "id,cat,dog,fox\na,1,0,0\nb,x,0,1\nzz,1,0,0\nc,.5,.1,.1\na,0,1,0\n"
            "d,1,,0\ne,2,-1,0\nf,y,0,1\n",
            [(3, "cat"), (4, "id"), (5, None), (6, "id"), (7, "dog"), (8, "cat"), (9, "cat")],
        ),
        ("classes", "id,cat,dog,wolf\na,1,0,0\n", [(None, "wolf")]),
        ("classes", "key,cat,dog,fox\na,1,0,0\n", [(None, "id")]),
        ("classes", "id,cat,dog,fox\na,1,0,0\nb,1,0\nc,1,0,0\nd,1,0,0,0\n", [(3, None), (5, None)]),
        (
            "number",
            "id,x\n8,1\nb,inf\nc,1e300\n,4\nd,4\n",
            [(2, "id"), (3, "x"), (4, "x"), (5, "id")],
        ),
        ("number", "id,x,y\na,1,2\n", [(None, None)]),
        ("number", "id,x\na,high\n", [(None, None)] * 2),
        ("number", "id,x\na,\n", [(None, None)]),
        ("quantiles", "id,0.1,0.5,0.9\na,1,3,2\nb,1,,3\nc,1,2,3\n", [(2, "0.9"), (3, "0.5")]),
        ("quantiles", "id,0.1,0.5\na,1,2\n", [(None, "0.9")]),
        ("quantiles", "id,0.1,0.5,0.95\na,1,2,3\n", [(None, "0.95")]),
        ("number", b"\x00\x01\x02\xff", [(None, None)]),
    ],
)
def test_each_fault_is_placed(kind, text, expected):
    response = with_round(kind).try_to_submit("a", "r1", text)
    assert places(response) == expected
    assert not any(word in content(response) for word in ("{ignore", "ignore=", "--"))


def test_a_file_as_a_spreadsheet_saves_it():
    hosted = with_round("quantiles")
    text = "\ufeffMy forecasts\r\n\r\nID;90%;10%;50%;remark\r\n"
    text += "007;1.234,5;1,5;2;sure\r\nb;;;;no idea\r\n"
    receipt = hosted.submit("a", "r1", text).json()["receipt"]
    read = frame(hosted.ask("get", f"rounds/r1/submissions/{receipt}.csv", "a"))
    assert read.to_numpy().tolist() == [["007", 1.5, 2, 1234.5]]
    read.to_excel(book := io.BytesIO(), index=False)
    assert hosted.submit("a", "r1", book.getvalue(), "mine.xlsx").status_code == 201


def test_questions_with_several_ids():
    hosted = Hosted("number", id=["place", "week"])
    assert hosted.open("r1", "week,place,y\n1,06,5\n2,06,6\n1,NA,7\n")["questions"] == 3
    assert content(hosted.ask("get", "rounds/r1/questions.csv")) == "place,week\n06,1\n06,2\nNA,1\n"
    assert places(hosted.try_to_submit("a", "r1", "place,week,x\n06,3,1\n6,1,1\nNA,1,1\n")) == [
        (2, "week"),
        (3, "place"),
    ]
    repeated = {"name": "r2", "closes": in_hours(1), "file": as_file("place,week\n06,1\n06,1\n")}
    assert places(hosted.ask("post", "rounds", **repeated)) == [(3, "place")]


def test_each_error_names_its_own_field():
    told = Hosted().ask("post", "/api/contests", json={"id": [None]}).json()
    assert [it["field"] for it in told["errors"]] == ["name", "kind", "id"]


def test_a_description_may_hold_joiners():
    description = "\U0001f469\u200d\U0001f52c می\u200cشود"
    assert Hosted(description=description).contest.description == description


def test_a_wrong_truth_changes_nothing():
    hosted = with_round()
    wrong = as_file("id,truth,status\na,cat,final\nb,cow,final\nzz,cat,\nc,dog,soon\n")
    assert places(hosted.ask("post", "rounds/r1/truth", file=wrong)) == [
        (3, "truth"),
        (4, "id"),
        (5, "status"),
    ]
    told = hosted.truth("r1", "id,label\na,CAT\nb,\n")
    assert (told["final"], told["unknown"], len(told["notes"])) == (1, 6, 2)


def test_limits_on_size_and_rows(monkeypatch):
    hosted = with_round("number")
    assert hosted.try_to_submit("a", "r1", "id,x\n" + "a,1\n" * 3_000_000).status_code == 413
    bomb = gzip.compress(b"a,1\n" * 2**20) * 200
    assert "unpacks to more than 10 MB" in content(
        hosted.try_to_submit("a", "r1", bomb, "t.csv.gz")
    )
    assert len(places(hosted.try_to_submit("a", "r1", "id,x\n" + "zz,1\n" * 5000))) == 101
    monkeypatch.setattr(limits, "ROWS", 2)
    assert hosted.try_to_submit("a", "r1", "id,x\na,1\nb,1\nc,1\n").status_code == 413


def test_the_rate_of_uploads_is_limited_for_each_entrant():
    hosted = with_round("number")
    codes = [
        hosted.ask("post", "rounds/r1/check", "a", file=as_file("x")).status_code for _ in range(61)
    ]
    assert codes == [422] * 60 + [429]
    assert hosted.submit("b", "r1", "id,x\na,1\n").status_code == 201


@pytest.mark.parametrize(
    "wrong",
    [
        {"name": "../up"},
        {"name": "a\0b"},
        {"name": None},
        {"description": "a\0b"},
        {"kind": "colour"},
        {"id": []},
        {"id": ["cat"]},
        {"classes": ["yes", "Yes"]},
        {"classes": ["a"]},
        {"levels": [0.5]},
        {"kind": "quantiles", "classes": None, "levels": [0.5, 1]},
        {"zone": "../etc/passwd"},
        {"score": "square"},
        {"daily_quota": 10**30},
    ],
)
def test_a_contest_that_makes_no_sense(wrong):
    made = {"name": "new", "kind": "classes", "id": ["id"], "classes": ["cat", "dog"]}
    hosted = Hosted(entrants="")
    assert (
        hosted.ask("post", "/api/contests", json=made | wrong).json()["errors"][0]["field"] in wrong
    )
    assert hosted.ask("post", "/api/contests", json=made | {"name": "PETS"}).status_code == 409


def test_users_text_stays_text_in_pages_headers_and_downloads():
    markup, formula = "<img src=x onerror=alert(1)>", "=cmd|'/C calc'!A0"
    classes, names = [markup, "@SUM(1)"], [markup, formula, '"; x']
    description = f"{markup} [a](javascript:alert(1)) ![b](http://example.org/b.png) **bold**"
    about = {"title": markup, "description": description, "classes": classes, "id": [markup + "id"]}
    hosted = Hosted(entrants=names, public=True, **about)
    truth = pd.DataFrame({markup + "id": [markup, formula, *"abcdefghijk"], "truth": markup})
    hosted.manage("manage/settings/", do="attach", file=as_file(markup, "a é;b.html"))
    for round in ("r1", "r2"):
        hosted.open(round, truth)
        template = frame(hosted.ask("get", f"rounds/{round}/template.csv"))
        for n, name in enumerate(names):
            template.iloc[:, 1:] = [0.5 + n / 10, 0.5 - n / 10]
            assert hosted.submit(name, round, template, f"{markup}.csv").json()["answered"] == 13
        hosted.close(round)
        hosted.truth(round, truth)
    hosted.work()
    client, entrant = browser(hosted.organiser), hosted.entrant(markup)
    hosted.contest.entrants.update(owner=hosted.organiser)
    paths = [
        "",
        "standings/",
        "about/",
        "rounds/r1/",
        "rounds/r1/manage/",
        "enter/",
        "../../",
        "../../account/",
    ]
    paths += [f"manage/{it}" for it in ("", "people/", "settings/", "log/")]
    paths += [f"entrants/{entrant.pk}/{it}" for it in ("", "submit/", "manage/")]
    for path in paths:
        response = client.get(path[5:] if path.startswith("..") else hosted.page + path)
        assert "&lt;img src=x" in content(response), path
        assert not any(
            it in content(response) for it in ("<img src=x", 'href="javascript', 'src="http')
        )
        assert "default-src 'self'" in response["Content-Security-Policy"]
    assert "<strong>bold</strong>" in content(client.get(hosted.page + "about/"))
    for path in (
        "standings.csv",
        *(f"rounds/r1/{it}.csv" for it in ("market", "truth", "template")),
    ):
        table = frame(client.get(hosted.page + path))
        cells = [*table, *table.to_numpy().ravel()]
        assert f"'{formula}" in cells
        assert not any(str(it).startswith(("=", "@")) for it in cells)
    file = client.get(f"{hosted.page}files/{hosted.contest.attachments.get().pk}")
    assert file["Content-Type"] == "application/octet-stream"
    assert file["Content-Disposition"] == "attachment; filename*=utf-8''a%20%C3%A9%3Bb.html"


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (answers_to(truth_of("classes", 9), "classes", 1, 0), {"classes": ["cat", "dog", "fox"]}),
        (truth_of("classes", 30), {"classes": ["cat", "dog", "fox"]}),
        ("id,0,1\n0,,\n1,,\n", {"classes": ["0", "1"]}),
        (
            "id,age,survived\n" + "".join(f"{n},3.5,{n % 2}\n" for n in range(9)),
            {"classes": ["0", "1"]},
        ),
        (truth_of("number", 30), {"kind": "number"}),
        (
            "place,h,q0.1,q0.9\nUS,1,3,4\nUS,2,3,5\n",
            {"kind": "quantiles", "levels": [0.1, 0.9], "id": ["place", "h"]},
        ),
    ],
)
def test_a_contest_is_proposed_from_an_example(table, expected):
    found, _ = read_upload(Upload("t.csv", as_file(table).read()), [], propose)
    assert found == {"kind": "classes", "id": ["id"]} | expected
