"""A public contest of any kind on what three shops sell, played through the API."""

from itertools import product

import numpy as np
import pandas as pd
from hosted import CLASSES, LEVELS, Hosted
from scipy.special import expit, ndtr, softmax

SHOPS = ["north", "south", "west"]
DAYS = list(pd.date_range("2024-03-01", periods=20).strftime("%Y-%m-%d"))
ERRORS = {"ann": 2, "bob": 4, "cy": 6}  # The last answers only for two shops.
DAYS_A_ROUND = 4
SCORES = {"quantiles": "wis", "number": "rmse"}  # The other kinds have their default.


def questions(number, *, is_dated=True, shops=SHOPS):
    days = range(DAYS_A_ROUND * number, DAYS_A_ROUND * (number + 1))
    cells = [DAYS[day] if is_dated else f"sale-{day}" for day in days]
    return pd.DataFrame(product(shops, cells), columns=["shop", "day" if is_dated else "id"])


def made_up(kind, ids, seed):
    """The truth of these questions, and each entrant's answers."""
    random = np.random.default_rng(seed)
    signal = random.normal(50, 8, (len(ids), 3 if kind in {"classes", "ordered", "labels"} else 1))
    if kind == "labels":
        truth = ids.join(pd.DataFrame(1 * (signal > 50), columns=CLASSES))
    elif kind in {"classes", "ordered"}:
        truth = ids.assign(truth=np.array(CLASSES)[signal.argmax(axis=1)])
    else:
        truth = ids.assign(truth=signal[:, 0].round())
    answers = {
        name: ids.join(_answers(kind, signal + random.normal(0, error, signal.shape), random))
        for name, error in ERRORS.items()
    }
    answers["cy"] = answers["cy"][ids.shop != ids.shop.iloc[-1]]
    if kind == "labels":
        answers["cy"] = answers["cy"].drop(columns="cat")
    return truth, answers


def _answers(kind, seen, random):
    if kind == "labels":
        return pd.DataFrame(expit((seen - 50) / 8), columns=CLASSES)
    if kind in {"classes", "ordered"}:
        return pd.DataFrame(softmax(seen / 8, axis=1), columns=CLASSES)
    if kind == "cdf":
        return pd.DataFrame(ndtr(([40, 50, 60] - seen) / 5), columns=[40, 50, 60])
    if kind == "samples":
        samples = seen + random.normal(0, 4, (len(seen), 20))
        return pd.DataFrame(samples, columns=[f"sample_{number}" for number in range(1, 21)])
    if kind == "quantiles":
        return pd.DataFrame(seen + np.array([-4, 0, 4]), columns=LEVELS)
    return pd.DataFrame(seen, columns=["guess"])


class Shops(Hosted):
    def __init__(self, kind="quantiles", n_rounds=2, *, is_dated=True, **options):
        self.is_dated = is_dated
        ids = list(questions(0, is_dated=is_dated))
        options["score"] = SCORES.get(kind)
        super().__init__(kind, "shops", ERRORS, id=ids, public=True, **options)
        for number in range(n_rounds):
            self.play_round(number)

    def start_round(self, number):
        """Opens it, and sends the answers. Returns its truth."""
        ids = questions(number, is_dated=self.is_dated)
        truth, answers = made_up(self.kind, ids, number)
        self.open(f"r{number}", ids)
        for name, table in answers.items():
            self.submit(name, f"r{number}", table)
        return truth

    def play_round(self, number):
        truth = self.start_round(number)
        self.close(f"r{number}")
        self.truth(f"r{number}", truth)
        self.work()
        return truth
