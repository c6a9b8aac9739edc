"""`blend` on real models' predictions of 7 to 15 classes, with few rows and with many."""

from functools import partial

import pandas as pd
from cache import kept_arrays
from data import load_uci, r_table
from harness import arguments, print_table
from many_models import RIVALS, measure_leads, table_rows
from model_pools import predict, prepare
from sklearn.datasets import load_digits

SIZES = (7, 30)
N_MODELS = 60
LEAST_SHARE = 0.03  # Stacking fails on a class that one of its folds lacks.
CHOSEN_ON = ["letters A to J", "diamonds' colour"]
CONFIRMED_ON = ["letters K to Y", "digits", "diamonds' clarity", "occupations"]


def letters(folder, first, last):
    X, y = load_uci("letter", folder)
    table = pd.DataFrame(X).assign(target=y)
    return table[table["target"].between(ord(first) - ord("A"), ord(last) - ord("A"))]


def predictions(folder, name):
    read, target = {
        "letters A to J": (partial(letters, folder, "A", "J"), "target"),
        "letters K to Y": (partial(letters, folder, "K", "Y"), "target"),
        "digits": (lambda: load_digits(as_frame=True).frame, "target"),
        "diamonds' colour": (partial(r_table, "ggplot2/diamonds"), "color"),
        "diamonds' clarity": (partial(r_table, "ggplot2/diamonds"), "clarity"),
        "occupations": (partial(r_table, "stevedata/gss_wages", "occ10"), "occrecode"),
    }[name]

    def make():
        table = read()
        shares = table[target].map(table[target].value_counts(normalize=True)).astype(float)
        return predict(*prepare(table[shares > LEAST_SHARE], target, has_classes=True), N_MODELS)

    return kept_arrays(f"pool-{name}", make)


def report(title, names, options):
    leads = measure_leads(partial(predictions, options.uci), names, SIZES, options.seeds)
    rows = list(table_rows(leads, names, SIZES))
    header = ["Rows", "models", *RIVALS, "the best of them, worst set"]
    print_table(f"{title}: % of the rival's log loss", header, rows)


if __name__ == "__main__":
    options = arguments(__doc__, n_splits=3)
    report("Sets that chose the method", CHOSEN_ON, options)
    report("Sets that shaped no choice", CONFIRMED_ON, options)
