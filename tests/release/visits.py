"""What a server shows over HTTP, less what a better method may change."""

import csv
import io
import re
import zipfile

import httpx

ORGANISER = "olga"
PASSWORD = "a long enough password"

# Not `007`, which can only be an id.
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?")


class Browser:
    """It has its own cookies, and sends forms as a page would."""

    def __init__(self, server):
        self._http = httpx.Client(
            base_url=server.address, trust_env=False, timeout=60, follow_redirects=True
        )

    def get(self, path):
        return self._http.get(path)

    def send(self, path, files=None, **fields):
        page = self.get(path)
        fields["csrfmiddlewaretoken"] = self._http.cookies["csrftoken"]
        return self._http.post(page.url, data=fields, files=files).raise_for_status()

    def sign_in(self, username):
        self.send("/sign-in/", username=username, password=PASSWORD)
        return self


def columns_of(text):
    """A CSV file's cells. Each key has its column's position, so new columns must come last."""
    text = text.removeprefix("\ufeff")  # The mark by which a spreadsheet knows UTF-8.
    header, *rows = list(csv.reader(io.StringIO(text))) or [[]]
    return {
        f"{position} {name}": [_cell(row[position]) for row in rows]
        for position, name in enumerate(header)
    }


def _cell(text):
    return float(text) if _NUMBER.fullmatch(text) else text


def _fetch(server, path, token):
    """The contents, or else the status of the refusal. With no token, a visitor asks."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    answer = server.http.get(f"/api/contests/{path}", headers=headers)
    if answer.status_code != 200:
        return answer.status_code
    return columns_of(answer.text) if path.endswith(".csv") else answer.json()


def names_of_contests(server):
    return [contest["name"] for contest in server.ask("GET", "").json()]


def scores(server, contest):
    """Skill, credit and rank are left out, since their methods may improve."""
    standings = server.standings(contest)
    entrants = {
        row["name"]: {key: row[key] for key in ("score", "coverage", "benchmark")}
        for row in standings["entrants"]
    }
    return {"entrants": entrants, "disqualified": standings["disqualified"]}


def view(server, contest, tokens):
    """All that the API shows of a contest: to its organiser, its entrants and a visitor."""
    standings = server.standings(contest)
    rounds = _fetch(server, f"{contest}/rounds", server.token)
    seen = {
        "about": _fetch(server, contest, server.token),
        "to a visitor": _fetch(server, contest, None),
        "scores": scores(server, contest),
        # These are scores of predictions that were published, and so never change.
        "baselines": {name: standings[name] for name in ("market", "mean", "median")},
        "rounds": rounds,
    }
    for round in rounds:
        path = f"{contest}/rounds/{round['name']}"
        parts = ["market.csv", "truth.csv", "submissions"]
        if round["state"] != "closed":  # A closed round's market shows its questions.
            parts += ["questions.csv", "template.csv"]
        for part in parts:
            seen[f"{round['name']}/{part}"] = _fetch(server, f"{path}/{part}", server.token)
        if round["state"] == "open":
            seen[f"{round['name']} while sealed"] = _sealed(server, path, tokens)
    return seen


def _sealed(server, path, tokens):
    """No export has an open round's uploads, so each entrant fetches its last one."""
    seen = {"to a visitor": _fetch(server, f"{path}/submissions", None)}
    for name, token in tokens.items():
        receipts = _fetch(server, f"{path}/submissions", token)
        seen[name] = {"receipts": receipts}
        if isinstance(receipts, list):
            last = f"{path}/submissions/{receipts[-1]['receipt']}.csv"
            seen[name]["last"] = _fetch(server, last, token)
            seen[name]["last, to the organiser"] = _fetch(server, last, server.token)
    return seen


def download_export(server, name, folder):
    """`name` is a contest's, with `-hub` after it for a hubverse folder."""
    contest = name.removesuffix("-hub")
    archive = "export.zip" if contest == name else "hub.zip"
    answer = server.ask("GET", f"/{contest}/{archive}").raise_for_status()
    zipfile.ZipFile(io.BytesIO(answer.content)).extractall(folder)
    return folder


def pages(server, addresses):
    """For each address, what the organiser gets: the status, the type and a table's columns."""
    browser = Browser(server).sign_in(ORGANISER)
    seen = {}
    for address in addresses:
        page = browser.get(address)
        media_type = page.headers["content-type"].partition(";")[0]
        seen[address] = {
            "status": page.status_code,
            "type": media_type,
            "asks to sign in": page.url.path == "/sign-in/",
        }
        if media_type == "text/csv":
            seen[address]["columns"] = dict.fromkeys(columns_of(page.text))
        elif media_type == "application/octet-stream":
            seen[address]["text"] = page.text
    return seen


def addresses_of_pages(server, invitation):
    """One of each route outside the API: people keep them in bookmarks, mail and scripts."""
    receipt = server.ask("GET", "/heights/rounds/week-1/submissions").json()[-1]["receipt"]
    of_round = ["", "manage/", "questions.csv", "template.csv", "market.csv", "truth.csv"]
    of_round.append(f"submissions/{receipt}.csv")
    of_managing = ["", "people/", "settings/", "log/", "export.zip", "hub.zip"]
    of_contest = ["", "standings/", "standings.csv", "about/", "files/1", "rounds/", "enter/"]
    of_contest += ["entrants/1/", "entrants/1/manage/"]
    of_contest += [f"rounds/week-1/{page}" for page in of_round]
    of_contest += [f"manage/{page}" for page in of_managing]
    addresses = ["/", "/health", "/api/docs", "/account/", "/new/", invitation]
    addresses += [f"/contests/heights/{page}" for page in of_contest]
    # Each kind of target draws its own front page from what the worker stored.
    addresses += [f"/contests/{contest}/" for contest in names_of_contests(server)]
    return addresses
