"""A team's ways to send its file to a hub: the page, the command and `Client`."""

import os
from pathlib import Path

import httpx
import hubs
import pytest
from commands import run
from hosted import as_file, browser, content, person
from hosted_hub import KINDS, OPEN, import_hub

from parimutuel import Client, InputError
from parimutuel.server.models import Submission

FILE = hubs.submission("a-good", 3, KINDS)
ADDRESS = "http://testserver/hubs/flu"


@pytest.fixture
def hub(hub, monkeypatch):
    """No request leaves the test."""

    def answer(_, request):
        response = browser().generic(
            request.method,
            request.url.path,
            request.read(),
            request.headers.get("content-type", ""),
            headers={"Authorization": request.headers["authorization"]},
        )
        return httpx.Response(response.status_code, json=response.json())

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
    monkeypatch.setenv("PARIMUTUEL_TOKEN", hub.tokens["team"])
    return hub


def test_a_member_enters_checks_and_submits_on_the_hubs_page(hub):
    member = person("member")
    member.joined.add(*hub.contests)
    page = hub.press(member, "/hubs/flu/enter/", do="enter", name="mine").url
    assert page == f"/hubs/flu/entrants/{hub.entrant('mine').pk}/submit/"
    client = browser(member)

    def send(table, **fields):
        fields |= {"do": "submit", "file": as_file(table, "mine.csv")}
        return content(client.post(page, fields, follow=True))

    assert f"answers 12 questions of {OPEN}. It has not" in send(FILE, only_check="1")
    assert "Line 2, column &#x27;target&#x27;" in send(FILE.replace("cases", "cazes"))
    assert not Submission.objects.filter(entrant__name="mine").exists()

    send(FILE)
    shown = send(FILE.query("target == 'cases'"))
    receipt = Submission.objects.filter(entrant__name="mine").last().receipt
    assert f"Your receipt is {receipt}" in shown
    assert (shown.count(">counts<"), shown.count(">replaced<")) == (1, 1)
    assert "98 uploads left today" in shown
    trend = hub.contests[1].entrants.get(name="mine")
    assert "not in the file" in content(client.get(trend.get_absolute_url() + "submit/"))


def test_the_command_sends_a_file_to_a_hub(hub):
    hubs.write("mine.csv", FILE)
    assert f"answers 12 questions of {OPEN}" in run(f"submit mine.csv --to {ADDRESS} --check")
    printed = run(f"submit mine.csv --to {ADDRESS}/")
    assert str(Submission.objects.last().receipt) in printed
    assert "flu-trend: 6" in printed
    hubs.write("mine.csv", FILE.replace("trend", "trends"))
    with pytest.raises(SystemExit, match="csv, line 5, column 'target'"):
        run(f"submit mine.csv --to {ADDRESS}")


def test_a_client_sends_a_frame_in_a_format_that_the_hub_takes(hub):
    Path("hub/hub-config/admin.json").write_text('{"file_format": ["csv"]}')
    import_hub()
    client = Client(ADDRESS)
    receipt = client.submit(FILE)
    assert Submission.objects.last().file_name == "predictions.csv"
    assert list(client.receipts(OPEN).receipt) == [receipt["receipt"]]
    assert list(client.rounds().query("state == 'open'").name) == [OPEN]
    with pytest.raises(InputError, match="'flu-cases', 'flu-trend'"):
        client.standings()
