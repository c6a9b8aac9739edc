"""`serve --demo`: a contest on handwritten digits, which real models play through the API."""

import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from parimutuel.server.api import health
from parimutuel.server.contests import attachments
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.models import Contest, Entrant, Person, Token
from parimutuel.server.people import credentials
from parimutuel.server.people.access import Caller, Scope
from parimutuel.server.runtime.private_files import write_private
from parimutuel.server.runtime.settings import Site

_NAME, _N_TRAINING, _N_ROUNDS, _OWN = "digits", 197, 8, "naive-bayes"
_DESCRIPTION = """\
Each question is a handwritten digit, as 8 × 8 pixels. Give each digit's probability.

- `training.csv` has 197 labelled images, and `images.csv` has the pixels of every question.
- `example.csv` is a submission for the open round, to try uploading.

The entrants are scikit-learn models. The images are E. Alpaydin and C. Kaynak's, from the UCI
repository, as bundled with scikit-learn.
"""


def fill(site: Site, tell: Callable[[str], None]) -> None:
    """Only an empty server is filled."""
    ways_in = site.data / "demo.txt"
    try:
        if not Contest.objects.exists() and Person.objects.count() == 1:
            tell("\nSeven models are playing the demo's rounds. A first run also compiles.")
            write_private(ways_in, _play(site))
        if ways_in.exists():
            tell(f"\nThe demo is ready at {site.address}/contests/{_NAME}/\n{ways_in.read_text()}")
        else:
            tell("\nThis server is already in use, so no demo was added.")
    finally:
        health.filling_demo.clear()


def _models() -> dict[str, tuple[Any, slice]]:
    """Each with the pixels that it sees."""
    whole = slice(None)
    return {
        "logistic": (LogisticRegression(max_iter=1000), whole),
        "neighbours": (KNeighborsClassifier(), whole),
        "forest": (RandomForestClassifier(random_state=0), whole),
        _OWN: (GaussianNB(var_smoothing=0.1), whole),
        "tree": (DecisionTreeClassifier(min_samples_leaf=3, random_state=0), whole),
        "top-half": (LinearDiscriminantAnalysis(), slice(32)),
        "bottom-half": (LogisticRegression(max_iter=1000), slice(32, None)),
    }


def _play(site: Site) -> str:
    """Returns how to sign in."""
    digits = load_digits(as_frame=True)
    images = (digits.data / 16).sample(frac=1, random_state=0).rename_axis("image")
    truth = digits.target.reindex(images.index).rename("truth")
    training, questions = images[:_N_TRAINING], images[_N_TRAINING:]
    answers = {
        name: pd.DataFrame(
            model.fit(training.iloc[:, seen], truth[:_N_TRAINING]).predict_proba(
                questions.iloc[:, seen]
            ),
            questions.index,
        )
        for name, (model, seen) in _models().items()
    }
    passwords = {role: secrets.token_urlsafe(9) for role in ("organiser", "entrant")}
    organiser, entrant = (
        Person.objects.create_user(f"demo-{role}", password=it, can_organise=role == "organiser")
        for role, it in passwords.items()
    )
    token = credentials.issue(Token, person=organiser, label="Demo")
    with httpx.Client(base_url=site.local_address, trust_env=False, timeout=60) as http:
        _play_rounds(http, token, answers, truth[_N_TRAINING:])

    contest = Contest.objects.get(name=_NAME)
    contest.members.add(entrant)
    contest.organisers.add(Person.objects.order_by("pk").first())
    Entrant.objects.filter(name=_OWN).update(owner=entrant)
    example = answers[_OWN][-len(questions) // _N_ROUNDS :]
    files = {"training": training.join(truth), "images": questions, "example": example}
    for name, frame in files.items():
        upload = Upload(f"{name}.csv", frame.to_csv().encode())
        attachments.attach(Scope(Caller(organiser), contest), upload)
    return "\n".join(f"  Sign in as demo-{role}, password {it}" for role, it in passwords.items())


def _play_rounds(http: httpx.Client, organiser: str, answers: dict[str, Any], truth: Any) -> None:
    """The last round stays open, and the one before it awaits its truth."""

    def post(path: str, token: str = organiser, frame: Any = None, **body: Any) -> Any:
        files = None if frame is None else {"file": ("table.csv", frame.to_csv())}
        headers = {"Authorization": f"Bearer {token}"}
        sent = http.post(f"/api/contests{path}", headers=headers, files=files, **body)
        return sent.raise_for_status().json()

    about = {"name": _NAME, "title": "Handwritten digits", "description": _DESCRIPTION}
    target = {"kind": "classes", "id": ["image"], "classes": list(range(10))}
    post("", json=about | target | {"public": True, "open_sign_up": True})
    tokens = {name: post(f"/{_NAME}/entrants", json={"name": name})["token"] for name in answers}
    closes = (datetime.now(UTC) + timedelta(days=7)).replace(minute=0, second=0, microsecond=0)
    for n, rows in enumerate(np.array_split(np.arange(len(truth)), _N_ROUNDS), 1):
        fields = {"name": f"batch-{n}", "closes": closes.isoformat()}
        post(f"/{_NAME}/rounds", frame=truth.iloc[rows].to_frame()[[]], data=fields)
        round = f"/{_NAME}/rounds/batch-{n}"
        for name, token in tokens.items():
            if n < _N_ROUNDS or name != _OWN:
                post(f"{round}/submissions", token, answers[name].iloc[rows])
        if n < _N_ROUNDS:
            post(f"{round}/close")
        if n < _N_ROUNDS - 1:
            post(f"{round}/truth", frame=truth.iloc[rows])
    while not http.get(f"/api/contests/{_NAME}/standings").json()["current"]:
        time.sleep(0.5)
