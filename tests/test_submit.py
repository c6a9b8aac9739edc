"""Which round `submit` sends a file to, and what it says of a proxy. No request leaves the test."""

import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
from commands import refusal, run

from parimutuel import Client, InputError, ServerError

CONTEST = "http://127.0.0.1/contests/flu"
WEEK = timedelta(days=7)


class Season:
    """A server with two rounds, of which the second opens as the first closes."""

    def __init__(self):
        self.uploads = []
        self.deadline_in(timedelta(hours=1))

    def deadline_in(self, wait, step=WEEK, pause=timedelta()):
        closes = datetime.now(UTC) + wait
        self.times = {"week 1": (closes - step, closes), "week 2": (closes + pause, closes + step)}

    def state(self, name):
        opens, closes = self.times[name]
        if datetime.now(UTC) < opens:
            return "scheduled"
        return "open" if datetime.now(UTC) < closes else "closed"

    def answer(self, request):
        match request.url.path.split("/")[4:]:
            case []:
                return httpx.Response(200, json={"id": ["id"], "columns": ["prediction"]})
            case ["rounds"]:
                rounds = [
                    {
                        "name": name,
                        "state": self.state(name),
                        "opens": str(opens),
                        "closes": str(closes),
                    }
                    for name, (opens, closes) in self.times.items()
                ]
                return httpx.Response(200, json=rounds)
            case ["rounds", name, "template.csv" | "market.csv"]:
                return httpx.Response(200, text=f"id,prediction\n{name},1\n")
            case ["rounds", name, "submissions"] if self.state(name) == "open":
                self.uploads.append(name)
                receipt = {"entrant": "a", "receipt": "1", "sha256": "2", "answered": 1}
                return httpx.Response(201, json=receipt | {"notes": []})
            case ["rounds", name, "submissions"]:
                return httpx.Response(409, json={"errors": [{"message": f"{name} has closed."}]})


@pytest.fixture(autouse=True)
def season(folder, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    Path("mine.csv").write_text("id,x\na,1\n")
    server = Season()
    monkeypatch.setattr(
        httpx.HTTPTransport, "handle_request", lambda _, request: server.answer(request)
    )
    return server


@pytest.mark.parametrize(
    "address",
    [
        f"{CONTEST}/rounds/week%201/",
        f"{CONTEST}/rounds/week%201/template.csv",
        f"{CONTEST}/entrants/3/submit/?round=week+1",
        "http://127.0.0.1/api/contests/flu/rounds/week%201",
    ],
)
def test_a_rounds_address_names_that_round(season, address):
    command = f"submit mine.csv --to {address}"
    assert "1 question of week 1" in run(command)
    season.deadline_in(-timedelta(days=2))
    assert "week 1 has closed" in refusal(command)
    assert "the address is that of the round 'week 1'" in refusal(f"{command} --round 'week 2'")
    assert Client(address).template().id.tolist() == ["week 1"]
    assert season.uploads == ["week 1"]


def test_just_after_a_deadline_the_next_round_must_be_named(season):
    season.deadline_in(-timedelta(minutes=5))
    command = f"submit mine.csv --to {CONTEST}/rounds/"
    message = refusal(command)
    assert "'week 1' has just closed" in message
    assert "name it with --round" in message
    assert not season.uploads
    run(f"{command} --round 'week 2'")
    assert season.uploads == ["week 2"]


@pytest.mark.parametrize(
    "timing",
    [
        {"wait": -timedelta(hours=2)},
        {"wait": -timedelta(minutes=10), "step": timedelta(hours=1)},
        {"wait": -timedelta(minutes=5), "pause": timedelta(minutes=1)},
    ],
)
def test_otherwise_the_open_round_takes_it_and_is_pointed_out(season, timing):
    season.deadline_in(**timing)
    assert "for 'week 2', since 'week 1' closed at" in run(f"submit mine.csv --to {CONTEST}")
    assert season.uploads == ["week 2"]


def test_a_template_goes_back_to_its_own_round(season):
    client = Client(CONTEST)
    table = client.template()
    season.deadline_in(-timedelta(days=2))
    with pytest.raises(ServerError, match="week 1 has closed"):
        client.submit(table)
    season.deadline_in(-timedelta(minutes=5))
    assert client.submit(client.template())["round"] == "week 2"
    with pytest.raises(InputError, match="has just closed"):
        client.submit(table)


@pytest.mark.parametrize(
    ("variable", "proxy", "advice"),
    [
        ("ALL_PROXY", "socks5://me:secret@127.0.0.1:1", "pip install 'httpx[socks]'"),
        ("https_proxy", "ftp://me:secret@127.0.0.1:1", "http://HOST:PORT"),
        ("HTTP_PROXY", "http://me:secret@127.0.0.1:port", "http://HOST:PORT"),
    ],
)
def test_a_proxy_that_cannot_be_used(monkeypatch, variable, proxy, advice):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv(variable, proxy)
    message = refusal(f"submit mine.csv --to {CONTEST}")
    assert f"the proxy in {variable} cannot be used" in message
    assert advice in message
    assert "secret" not in message


def test_a_proxy_that_does_not_answer_is_named(season, monkeypatch):
    def refuse(request):
        raise httpx.ConnectError("Connection refused")

    season.answer = refuse
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    assert "check the proxy in HTTP_PROXY" in refusal(f"submit mine.csv --to {CONTEST}")
