"""The contests that a release's server holds: how they were played, and how they go on.

The recorded scores depend on every line of the tables, so add contests and change none.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import hubs
import numpy as np
import pandas as pd
from commands import summary
from release.interface import keys_of
from release.jobs import write_hub
from release.visits import ORGANISER, PASSWORD, Browser

import parimutuel

ANIMALS = ["cat", "dog", "wild fox"]
CLASSES = {"kind": "classes", "classes": ANIMALS}
LABELS = {"kind": "labels", "labels": ANIMALS}
NUMBER = {"kind": "number"}
QUANTILES = {"kind": "quantiles", "levels": [0.1, 0.5, 0.9]}
CONTESTS = {
    "heights": {
        **NUMBER,
        "score": "square",
        "public": True,
        "title": "Höhen",
        "description": "In *metres*.",
        "zone": "Europe/Berlin",
    },
    "pets": {**CLASSES, "score": "log", "public": True},
    "tags": {**LABELS, "score": "log"},
    "cases": {**QUANTILES, "score": "wis"},
    "pets-fixed": {**CLASSES, "score": "brier", "fixed": True},
    "tags-fixed": {**LABELS, "score": "brier", "fixed": True},
    "heights-fixed": {**NUMBER, "score": "absolute", "fixed": True, "public": True},
    "cases-fixed": {**QUANTILES, "score": "pinball", "fixed": True},
}
FINISHED = ["tags-fixed", "cases-fixed"]  # Every other has a round that is still open.
ERRORS = {"a-good": 0.6, "b-fair": 1.0, "c-poor": 2.0}
PLACES = ["007", "NA", "Zürich", "=1+1", "a,b", "x"]  # Each is easy to spoil in a CSV file.
PAST_ROUNDS = ["week-1", "week-2"]
OPEN_ROUND = "week-3"
NEW_ROUND = "week-4"
DEADLINE = "2200-01-01T00:00:00Z"


def questions():
    return pd.MultiIndex.from_product([PLACES, [1, 2]], names=["place", "horizon"]).to_frame(False)


def _signal(round):
    """What the truth and the answers are both made from."""
    return np.random.RandomState(int(round[-1])).normal(size=(len(questions()), 3))


def truth(contest, round):
    kind = CONTESTS[contest]["kind"]
    signal = _signal(round)
    if kind == "labels":
        return questions().join(pd.DataFrame(1 * (signal > 0), columns=ANIMALS))
    if kind == "classes":
        return questions().assign(truth=np.take(ANIMALS, signal.argmax(axis=1)))
    return questions().assign(truth=(50 + 10 * signal[:, 0]).round(1))


def answers(contest, round, error):
    kind = CONTESTS[contest]["kind"]
    random = np.random.RandomState([int(round[-1]), int(10 * error)])
    seen = random.normal(_signal(round), error)
    odds = np.exp(seen)
    guess = (50 + 10 * seen[:, 0]).round(1)
    if kind == "classes":
        percent = np.floor(97 * odds / odds.sum(axis=1, keepdims=True)) + 1
        percent[:, 0] += 100 - percent.sum(axis=1)
        columns = pd.DataFrame(percent / 100, columns=ANIMALS)
    elif kind == "labels":
        columns = pd.DataFrame(odds / (1 + odds), columns=ANIMALS).clip(0.01, 0.99)
        columns.iloc[0, 0] = np.nan
    elif kind == "quantiles":
        columns = pd.DataFrame({"0.1": guess - 9, "0.5": guess, "0.9": guess + 9})
    else:
        columns = pd.DataFrame({"guess": guess})
    table = questions().join(columns.round(2))
    return table[:-2] if error == ERRORS["c-poor"] else table  # It abstains.


def post(server, path, token=None, table=None, **body):
    file = None if table is None else table.to_csv(index=False)
    answer = server.ask("POST", path, token, file, **body)
    assert answer.is_success, f"{path}: {answer.text}"
    return answer


def command(server, *arguments):
    """What a command on the server's database prints. Django's settings need a new process."""
    line = [sys.executable, "-m", "parimutuel", *arguments, *server.where]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def play(server):
    """Fill a new server, and write `hub` in the working directory. Gives the secrets made."""
    tokens = {contest: _enrol(server, contest) for contest in CONTESTS}
    organiser = Browser(server)
    welcome = server.printed(r"/welcome/\S+")[0]
    organiser.send(welcome, username=ORGANISER, new_password1=PASSWORD, new_password2=PASSWORD)
    invitation = _invite(server, organiser)
    attachment = {"file": ("rules.txt", "Measure twice.")}
    organiser.send("/contests/heights/manage/settings/", do="attach", files=attachment)
    cheat = post(server, "/heights/entrants", json={"name": "d-cheat"}).json()["token"]

    for contest, settings in CONTESTS.items():
        if settings.get("fixed"):
            _play_fixed(server, contest, tokens[contest])
        else:
            extra = {"d-cheat": cheat} if contest == "heights" else {}
            _play_rolling(server, contest, tokens[contest] | extra)
    _throw_out(organiser, "heights", "d-cheat")
    tokens["heights"]["d-cheat"] = cheat
    later = {"name": "later-1", "opens": "2300-01-01T00:00:00Z", "closes": "2300-01-08T00:00:00Z"}
    post(server, "/heights/rounds", table=questions(), data=later)

    write_hub()
    shutil.copytree("hub", "earlier-hub", ignore=shutil.ignore_patterns(f"{hubs.ROUNDS[-1]}*"))
    imported = _import(server, "earlier-hub", "flu")
    tokens |= {contest["name"]: {} for contest in imported["contests"]}
    return {"organiser": server.token, "invitation": invitation, "entrants": tokens}


def _enrol(server, contest):
    post(server, "", json={"name": contest, "id": ["place", "horizon"], **CONTESTS[contest]})
    path = f"/{contest}/entrants"
    return {name: post(server, path, json={"name": name}).json()["token"] for name in ERRORS}


def _invite(server, organiser):
    """Gives a link that one person has used, and that others still can."""
    page = organiser.send("/contests/tags/manage/people/", do="invite")
    invitation = re.search(r"/join/[\w-]+/", page.text)[0]
    guest = Browser(server)
    guest.send(invitation, do="account", username="ada", password1=PASSWORD, password2=PASSWORD)
    guest.send("/contests/tags/enter/", do="enter", name="ada-model")
    return invitation


def _throw_out(organiser, contest, entrant):
    people = organiser.get(f"/contests/{contest}/manage/people/").text
    number = re.search(rf"/entrants/(\d+)/[^>]*>{entrant}<", people)[1]
    page = f"/contests/{contest}/entrants/{number}/manage/"
    organiser.send(page, do="ruling", reason="It read the truth.")
    organiser.send(page, do="reset")


def _open(server, contest, round):
    fields = {"name": round, "closes": DEADLINE}
    return post(server, f"/{contest}/rounds", table=questions(), data=fields)


def _submit_all(server, contest, round, tokens):
    path = f"/{contest}/rounds/{round}/submissions"
    post(server, path, tokens["a-good"], answers(contest, round, 3))  # Its next one replaces it.
    for name, token in tokens.items():
        post(server, path, token, answers(contest, round, ERRORS.get(name, 0.1)))


def _play_rolling(server, contest, tokens):
    for round in PAST_ROUNDS:
        path = f"/{contest}/rounds/{round}"
        _open(server, contest, round)
        _submit_all(server, contest, round, tokens)
        post(server, f"{path}/close")
        server.standings(contest)
        wrong = truth(contest, NEW_ROUND)[:-1]  # The last question never gets a truth.
        post(server, f"{path}/truth", table=wrong, data={"status": "provisional"})
        post(server, f"{path}/truth", table=truth(contest, round)[1:-1])
        post(server, f"{path}/truth", table=questions()[1:2], data={"status": "void"})
    _open(server, contest, OPEN_ROUND)
    _submit_all(server, contest, OPEN_ROUND, tokens)


def _play_fixed(server, contest, tokens):
    path = f"/{contest}/rounds/{OPEN_ROUND}"
    _open(server, contest, OPEN_ROUND)
    usage = np.resize(["public", "private"], len(questions()))
    post(server, f"{path}/truth", table=truth(contest, OPEN_ROUND).assign(usage=usage))
    _submit_all(server, contest, OPEN_ROUND, tokens)
    if contest in FINISHED:
        post(server, f"{path}/close")


def _import(server, folder, name):
    options = ["--name", name, "--benchmark", "c-poor", "--json"]
    return json.loads(command(server, "import", folder, *options))


def go_on(server, secrets):
    """Use every route that changes a contest. Gives the status and the keys of each answer.

    The working directory holds `hub` and `exports`.
    """
    told = {}
    for contest in sorted(CONTESTS.keys() & secrets["entrants"].keys()):
        for step, answer in _finish(server, contest, secrets["entrants"][contest]).items():
            told[f"{contest}: {step}"] = _outline(answer)
    told |= {step: _outline(answer) for step, answer in _start_anew(server).items()}
    told |= _enter_by_script(server, secrets["entrants"]["heights"]["a-good"])

    imports = {"flu": "hub", "copy": "exports/flu-cases-quantile-hub"}
    for name, folder in imports.items():
        imported = _import(server, folder, name)
        added = {
            contest["name"]: [contest["new_rounds"], contest["new_files"]]
            for contest in imported["contests"]
        }
        told[f"import {folder}"] = {"keys": keys_of(imported), "added": added}
    return told


def _outline(answer):
    return {"status": answer.status_code, "keys": keys_of(answer.json())}


def _finish(server, contest, tokens):
    """Only one entrant uploads again, so the others are scored on what the release stored."""
    path = f"/{contest}/rounds/{OPEN_ROUND}"
    if contest in FINISHED:
        return {"correct": post(server, f"{path}/truth", table=truth(contest, NEW_ROUND)[:4])}
    better = answers(contest, OPEN_ROUND, 0.3)
    steps = {}
    steps["check"] = post(server, f"{path}/check", tokens["b-fair"], better)
    steps["refuse"] = server.ask("POST", f"{path}/check", tokens["b-fair"], "no,such\n1,2\n")
    steps["submit"] = post(server, f"{path}/submissions", tokens["b-fair"], better)
    steps["extend"] = post(server, f"{path}/extend", json={"closes": "2201-01-01T00:00:00Z"})
    steps["close"] = post(server, f"{path}/close")
    if not CONTESTS[contest].get("fixed"):
        steps["truth"] = post(server, f"{path}/truth", table=truth(contest, OPEN_ROUND))
    server.standings(contest)
    steps["standings"] = server.ask("GET", f"/{contest}/standings")
    return steps


def _start_anew(server):
    steps = {}
    steps["make a contest"] = post(server, "", json={"name": "new", "id": ["id"], **NUMBER})
    steps["enrol"] = post(server, "/heights/entrants", json={"name": "e-new"})
    steps["cancel"] = post(server, "/heights/rounds/later-1/cancel")
    steps["open"] = _open(server, "heights", NEW_ROUND)
    return steps


def _enter_by_script(server, token):
    address = f"{server.address}/contests/heights"
    answers("heights", NEW_ROUND, 1).to_csv("answers.csv", index=False)
    with mock.patch.dict(os.environ, PARIMUTUEL_TOKEN=token):
        checked = summary(f"submit answers.csv --to {address} --check")
        submitted = summary(f"submit answers.csv --to {address}")
    told = {"submit --check": {"keys": keys_of(checked)}, "submit": {"keys": keys_of(submitted)}}
    client = parimutuel.Client(address, token=token)
    told["Client.submit"] = {"keys": keys_of(client.submit(Path("answers.csv")))}
    for method in ("rounds", "template", "receipts", "market", "standings"):
        told[f"Client.{method}"] = {"keys": sorted(getattr(client, method)())}
    return told
