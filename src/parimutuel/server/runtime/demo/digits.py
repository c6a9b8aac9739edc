"""The demo's contest on handwritten digits, which real models play through the API."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import httpx
import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from parimutuel.server.contests import contest_setup
from parimutuel.server.models import Contest, Token
from parimutuel.server.people import credentials
from parimutuel.server.runtime.demo.people import People
from parimutuel.server.runtime.settings import Site

NAME = "digits"
_N_TRAINING = 197  # Of 1,797 images, which leaves 200 for each round.
_N_ROUNDS = 8
_VISITORS_MODEL = "naive-bayes"  # Owned by the demo's entrant, who can submit to the open round.
_BRIGHTEST_PIXEL = 16
_DESCRIPTION = """\
Each question is a handwritten digit, as 8 × 8 pixels. Give each digit's probability.

- `training.csv` has 197 labelled images, and `images.csv` has the pixels of every question.
- `example.csv` is a submission for the open round, to try uploading.

The entrants are scikit-learn models. The images are E. Alpaydin and C. Kaynak's, from the UCI
repository, as bundled with scikit-learn.
"""


class _Model(NamedTuple):
    classifier: ClassifierMixin
    pixels: slice = slice(None)  # Those that it sees.


def _models() -> dict[str, _Model]:
    return {
        "logistic": _Model(LogisticRegression(max_iter=1000)),
        "neighbours": _Model(KNeighborsClassifier()),
        "forest": _Model(RandomForestClassifier(random_state=0)),
        _VISITORS_MODEL: _Model(GaussianNB(var_smoothing=0.1)),
        "tree": _Model(DecisionTreeClassifier(min_samples_leaf=3, random_state=0)),
        "top-half": _Model(LinearDiscriminantAnalysis(), pixels=slice(32)),
        "bottom-half": _Model(LogisticRegression(max_iter=1000), pixels=slice(32, None)),
    }


def create(people: People) -> None:
    settings = contest_setup.Settings(
        title="Handwritten digits", description=_DESCRIPTION, public=True, open_sign_up=True
    )
    contest_setup.create(
        people.organiser,
        name=NAME,
        kind="classes",
        id=["image"],
        parts={"classes": range(10)},
        settings=settings,
    )


def play(site: Site, people: People) -> None:
    """Returns once it is scored."""
    digits = load_digits(as_frame=True)
    images = (digits.data / _BRIGHTEST_PIXEL).sample(frac=1, random_state=0).rename_axis("image")
    truth = digits.target.reindex(images.index).rename("truth")
    training = images[:_N_TRAINING]
    questions = images[_N_TRAINING:]
    answers = {}
    for name, (classifier, pixels) in _models().items():
        classifier.fit(training.iloc[:, pixels], truth[:_N_TRAINING])
        probabilities = classifier.predict_proba(questions.iloc[:, pixels])
        answers[name] = pd.DataFrame(probabilities, questions.index)

    token = credentials.issue(Token, person=people.organiser, label="Demo")
    with httpx.Client(base_url=site.local_address, trust_env=False, timeout=60) as http:
        _play_rounds(http, token, answers, truth[_N_TRAINING:])

    files = {
        "training.csv": training.join(truth),
        "images.csv": questions,
        "example.csv": answers[_VISITORS_MODEL].tail(len(questions) // _N_ROUNDS),
    }
    with_ids = {name: frame.reset_index() for name, frame in files.items()}
    people.join(Contest.objects.get(name=NAME), _VISITORS_MODEL, with_ids)


def _play_rounds(
    http: httpx.Client, organiser_token: str, answers: dict[str, pd.DataFrame], truth: pd.Series
) -> None:
    """The last round stays open, and the one before it awaits its truth."""

    def post(
        path: str, token: str = organiser_token, frame: pd.DataFrame | None = None, **body: Any
    ) -> httpx.Response:
        files = None if frame is None else {"file": ("table.csv", frame.to_csv())}
        headers = {"Authorization": f"Bearer {token}"}
        return http.post(path, headers=headers, files=files, **body).raise_for_status()

    contest = f"/api/contests/{NAME}"
    tokens = {}
    for name in answers:
        tokens[name] = post(f"{contest}/entrants", json={"name": name}).json()["token"]

    closes = (datetime.now(UTC) + timedelta(days=7)).replace(minute=0, second=0, microsecond=0)
    batches = np.array_split(np.arange(len(truth)), _N_ROUNDS)
    for number, rows in enumerate(batches, 1):
        stays_open = number == _N_ROUNDS
        gets_truth = number < _N_ROUNDS - 1
        round_truth = truth.iloc[rows].to_frame()
        fields = {"name": f"batch-{number}", "closes": closes.isoformat()}
        post(f"{contest}/rounds", frame=round_truth.drop(columns="truth"), data=fields)
        round = f"{contest}/rounds/batch-{number}"
        for name, token in tokens.items():
            is_left_to_visitor = stays_open and name == _VISITORS_MODEL
            if not is_left_to_visitor:
                post(f"{round}/submissions", token, answers[name].iloc[rows])
        if not stays_open:
            post(f"{round}/close")
        if gets_truth:
            post(f"{round}/truth", frame=round_truth)
    while not http.get(f"{contest}/standings").json()["current"]:
        time.sleep(0.5)
