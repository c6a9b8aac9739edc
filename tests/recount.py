"""A contest's scores, worked out again from what a visitor can download.

This uses pandas and scoringrules, and none of the product's arithmetic.
"""

import io
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import scoringrules
from hosted import browser, content
from parsed import links_of, parse

BASELINES = {"market": "The market", "mean": "The mean", "median": "The median"}
KEY = ["round", "question", "label"]  # Of a loss.


class Visitor:
    """Relative paths are the contest's."""

    def __init__(self, hosted, person=None):
        self._client = browser(person)
        self._front_page = hosted.page

    def get(self, path="", **query):
        path = path if path.startswith("/") else self._front_page + path
        return self._client.get(path, query or None)

    def read(self, path="", **query):
        response = self.get(path, **query)
        assert response.status_code == 200, (path, query, content(response))
        return content(response)

    def page(self, path="", **query):
        return parse(self.read(path, **query))

    def file(self, path, ids=(), **query):
        text = io.StringIO(self.read(path, **query))
        as_text = dict.fromkeys(ids, str)
        return pd.read_csv(text, dtype=as_text, keep_default_na=False, na_values=[""])


def squared_error(given, truth):
    return (given.iloc[:, 0] - truth.truth) ** 2


def weighted_interval_score(given, truth):
    levels = given.columns.astype(float).to_numpy()
    return scoringrules.crps_quantile(*_arrays(truth.truth, given), levels, backend="numpy")


def crps(given, truth):
    samples = given.filter(regex=r"sample_\d")
    return scoringrules.crps_ensemble(
        *_arrays(truth.truth, samples), estimator="nrg", backend="numpy"
    )


def log_loss(given, truth):
    return -np.log(given.to_numpy()[truth[["truth"]].to_numpy() == given.columns.to_numpy()])


def log_loss_of_labels(given, truth):
    return -np.log(given.where(truth[given.columns] == 1, 1 - given))


def rps_of_classes(given, truth):
    happened = truth[["truth"]].to_numpy() == given.columns.to_numpy()
    return ((given - happened).cumsum(axis=1) ** 2).sum(axis=1)


def rps_of_cdf(given, truth):
    is_below = truth[["truth"]].to_numpy() <= given.columns.astype(float).to_numpy()
    return ((given - is_below) ** 2).sum(axis=1)


def _arrays(*tables):
    return [own.to_numpy(float) for own in tables]


LOSSES = {
    "number": squared_error,
    "quantiles": weighted_interval_score,
    "samples": crps,
    "classes": log_loss,
    "labels": log_loss_of_labels,
    "ordered": rps_of_classes,
    "cdf": rps_of_cdf,
}


def _about_quantiles(given, y):
    """The parts of WIS as Bracher and others define them, and the intervals' hits."""
    levels = list(given.columns)
    median = given["0.5"]
    about = pd.DataFrame({"above": median > y, "below": median < y, "spread": 0.0})
    about["too_high"] = (median - y).clip(0) / 2
    about["too_low"] = (y - median).clip(0) / 2
    for low, high in zip(levels[: len(levels) // 2], levels[::-1], strict=False):
        about["spread"] += float(low) * (given[high] - given[low])
        about["too_high"] += (given[low] - y).clip(0)
        about["too_low"] += (y - given[high]).clip(0)
        about[f"covered_{100 - 200 * float(low):g}"] = y.between(given[low], given[high])
    about[["spread", "too_high", "too_low"]] /= len(levels) / 2
    return about


class Pair(NamedTuple):
    """One model's losses, beside a rival's on the same questions."""

    rows: pd.DataFrame
    has_root: bool

    def mean(self, column="loss"):
        mean = self.rows[column].mean()
        return np.sqrt(mean) if self.has_root and column.endswith("loss") else mean

    @property
    def scores(self):
        return self.mean(), self.mean("rivals_loss")

    @property
    def ratio(self):
        return self.mean() / self.mean("rivals_loss")

    @property
    def n(self):
        return len(self.rows.drop_duplicates(["round", "question"]))

    def only(self, is_kept):
        return self._replace(rows=self.rows[is_kept])

    def by(self, column):
        return {cell: self._replace(rows=rows) for cell, rows in self.rows.groupby(column)}


class Recount:
    def __init__(self, hosted, *, in_logs=False):
        self.visitor = Visitor(hosted)
        self.kind = hosted.contest.kind_name
        self.ids = hosted.contest.id_columns
        self.in_logs = in_logs
        self.standings = self.visitor.file("standings.csv", ["name"]).set_index("name")
        rounds = hosted.must("get", f"/api/contests/{hosted.contest.name}/rounds")
        self.rounds = [round["name"] for round in rounds if round["state"] == "closed"]
        self.truths = {round: self._file(round, "truth.csv") for round in self.rounds}
        self.predictions = {round: self._predictions(round) for round in self.rounds}

    def _file(self, round, path):
        path = path if path.startswith("/") else f"rounds/{round}/{path}"
        return self.visitor.file(path, self.ids).set_index(self.ids)

    def _predictions(self, round):
        links = links_of(self.visitor.page(f"rounds/{round}/"))
        paths = {name: path for name, path in links.items() if "/submissions/" in path}
        paths |= {name: f"{file}.csv" for file, name in BASELINES.items()}
        return {name: self._file(round, path).dropna(how="all") for name, path in paths.items()}

    def scored(self, round):
        """Its truths that count."""
        truth = self.truths[round]
        is_scored = truth.status.isin(["final", "provisional"])
        if "usage" in truth:
            is_scored &= truth.usage == "private"
        if "horizon" in self.ids:
            is_scored &= truth.index.get_level_values("horizon").astype(int) >= 0
        return truth[is_scored]

    @cached_property
    def losses(self):
        """A row for each model, question and label."""
        parts = [
            self._losses(round, name) for round in self.rounds for name in self.predictions[round]
        ]
        return pd.concat(parts, ignore_index=True).dropna(subset="loss")

    def _losses(self, round, name):
        given, truth = self.predictions[round][name].align(self.scored(round), "inner", axis=0)
        if self.in_logs:
            given = np.log1p(given.clip(0))
            truth = truth.assign(truth=np.log1p(truth.truth))
        rows = pd.DataFrame({"model": name, "round": round, "status": truth.status})
        rows["question"] = self.truths[round].index.get_indexer(truth.index)
        if self.kind == "quantiles":
            rows = rows.join(_about_quantiles(given, truth.truth))
        losses = pd.DataFrame(np.asarray(LOSSES[self.kind](given, truth)), truth.index)
        return pd.concat(rows.assign(label=own, loss=losses[own]) for own in losses).reset_index()

    @property
    def entrants(self):
        names = [name for name in self.losses.model.unique() if name not in BASELINES.values()]
        return [name for name in names if not self.standings.disqualified[name]]

    def of(self, model):
        return Pair(self.losses[self.losses.model == model], self.kind == "number")

    def pair(self, model, rival="The market"):
        own = self.of(model)
        rivals = self.of(rival).rows[[*KEY, "loss"]].rename(columns={"loss": "rivals_loss"})
        return own._replace(rows=own.rows.merge(rivals))

    def with_median(self, model):
        """On the questions that it and another entrant answered, even one since disqualified."""
        pair = self.pair(model, "The median")
        others = self.losses[~self.losses.model.isin([model, *BASELINES.values()])]
        return pair._replace(rows=pair.rows.merge(others[KEY].drop_duplicates()))

    def keep(self, is_kept):
        """Only the losses that this function picks."""
        self.losses = self.losses[is_kept(self.losses)]
        return self
