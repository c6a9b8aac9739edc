"""A contest played through the API inside the test's process, with the worker run by hand."""

import html
import io
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from parimutuel.server.models import Contest, Person, Token
from parimutuel.server.people import credentials
from parimutuel.server.worker import loop

CLASSES = ["cat", "dog", "fox"]
LEVELS = [0.1, 0.5, 0.9]
TARGETS = {
    "classes": {"classes": CLASSES},
    "labels": {"labels": CLASSES},
    "number": {},
    "quantiles": {"levels": LEVELS},
    "ordered": {"classes": CLASSES},
    "cdf": {"thresholds": [40, 50, 60]},
    "samples": {"samples": 20},
}
PASSWORD = "a long enough password"


def as_file(table, name="table.csv"):
    text = table.to_csv(index=False) if hasattr(table, "to_csv") else table
    return SimpleUploadedFile(name, text.encode() if isinstance(text, str) else text)


def content(response):
    return response.getvalue().decode()


def frame(response):
    assert response.status_code == 200, content(response)
    return pd.read_csv(io.StringIO(content(response)), dtype={"id": str})


def hidden_fields(response):
    found = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', content(response))
    return {name: html.unescape(value) for name, value in found if name != "csrfmiddlewaretoken"}


def in_hours(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).isoformat()


def browser(person=None):
    client = Client()
    if person:
        client.force_login(person)
    return client


def person(name, **fields):
    return Person.objects.create_user(name, password=PASSWORD, **fields)


def truth_of(kind, n_rows, seed=0):
    random = np.random.default_rng(seed)
    y = random.choice(CLASSES, n_rows) if kind == "classes" else random.normal(50, 10, n_rows)
    return pd.DataFrame({"id": [f"{seed:02}-{n}" for n in range(n_rows)], "truth": y})


def answers_to(truth, kind, error, seed):
    """An entrant whose errors have about this size."""
    random = np.random.default_rng([seed, int(truth.id.iloc[0][:2])])
    if kind == "classes":
        is_true = truth.truth.to_numpy(str)[:, None] == CLASSES
        odds = np.exp((is_true + error * random.normal(size=is_true.shape)) / error**2)
        columns = dict(zip(CLASSES, (odds / odds.sum(axis=1, keepdims=True)).T, strict=True))
    else:
        guess = truth.truth + 3 * error * random.normal(size=len(truth))
        quantiles = {str(it): guess + 9.6 * error * (it - 0.5) for it in LEVELS}
        columns = {"guess": guess} if kind == "number" else quantiles
    return truth[["id"]].assign(**columns)


class Hosted:
    def __init__(self, kind="classes", name="pets", entrants="abc", organiser=None, **options):
        self.kind, self.name, self.page = kind, name, f"/contests/{name}/"
        self.organiser = organiser or person(f"{name}-organiser", can_organise=True)
        self.tokens = {"organiser": credentials.issue(Token, person=self.organiser), None: None}
        made = {"name": name, "kind": kind, "id": ["id"]} | TARGETS[kind] | options
        response = self.ask("post", "/api/contests", json=made)
        assert response.status_code == 201, content(response)
        for entrant in entrants:
            self.enrol(entrant)

    @property
    def contest(self):
        return Contest.objects.get(name=self.name)

    def ask(self, method, path, who="organiser", json=None, **fields):
        path = path if path.startswith("/") else f"/api/contests/{self.name}/{path}"
        token = self.tokens[who]
        body = {"data": json, "content_type": "application/json"} if json else {"data": fields}
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return getattr(Client(), method)(path, headers=headers, **body)

    def must(self, *arguments, **options):
        response = self.ask(*arguments, **options)
        assert response.status_code in {200, 201}, content(response)
        return response.json()

    def enrol(self, name):
        self.tokens[name] = self.must("post", "entrants", json={"name": name})["token"]

    def open(self, name, questions, hours=1):
        return self.must(
            "post", "rounds", name=name, closes=in_hours(hours), file=as_file(questions)
        )

    def try_to_submit(self, who, round, table, name="table.csv"):
        """For an upload that may be refused. The test must look at the response."""
        return self.ask("post", f"rounds/{round}/submissions", who, file=as_file(table, name))

    def submit(self, who, round, table, name="table.csv"):
        """Fails unless the upload is taken."""
        response = self.try_to_submit(who, round, table, name)
        assert response.status_code == 201, content(response)
        return response

    def close(self, round):
        self.must("post", f"rounds/{round}/close")
        self.work()

    def truth(self, round, table, **fields):
        return self.must("post", f"rounds/{round}/truth", file=as_file(table), **fields)

    def play(self, round, truth, answers):
        self.open(round, truth[["id"]])
        for who, table in answers.items():
            self.submit(who, round, table)
        self.close(round)
        self.truth(round, truth)
        self.work()

    def market(self, round):
        return frame(self.ask("get", f"rounds/{round}/market.csv"))

    def standings(self, who="organiser"):
        told = self.must("get", "standings", who)
        return told | {"entrants": {row["name"]: row for row in told["entrants"]}}

    def work(self):
        loop.work()
        assert not self.contest.failure

    def manage(self, path, expecting=302, **fields):
        """Send an organiser's form. One that is taken redirects, unless it shows a new secret."""
        response = browser(self.organiser).post(self.page + path, fields)
        assert response.status_code == expecting, content(response)
        return response

    def confirm(self, path, **fields):
        """Send a form that shows a preview, and then agree to that, with no file."""
        preview = self.manage(path, expecting=200, **fields)
        del fields["file"]
        return self.manage(path, **hidden_fields(preview) | fields)

    def entrant(self, name):
        return self.contest.entrants.get(name=name)
