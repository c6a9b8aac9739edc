"""`blend` with and without `--group`, on panels in which a person or a place has many rows."""

from itertools import product

import numpy as np
import pandas as pd
from cache import kept_arrays
from data import r_table
from harness import arguments, print_table
from many_models import our_predictions, usual_task
from model_pools import TRAINING_ROWS, encode, random_model

# The table, its groups, the target, whether it has classes, and the columns that are left out.
CHOSEN_ON = {
    "union members": ("plm/Males", "nr", "union", True, "residence"),
    "occupations": ("AER/PSID7682", "id", "occupation", True),
    "young men's wages": ("plm/Males", "nr", "wage", False, "residence"),
    "maths in schools": ("nlme/MathAchieve", "School", "MathAch", False),
}
CONFIRMED_ON = {
    "contraception": ("mlmRev/Contraception", "district", "use", True),
    "out of work": ("COUNT/rwm5yr", "id", "outwork", True),
    "hours of work": ("plm/LaborSupply", "id", "lnhr", False),
    "crime": ("plm/Crime", "county", "lcrmrte", False, "crmrte"),
}
N_MODELS = 30
N_GROUPS = {"5": 5, "20": 20, "half": None}  # That are held out.


def predict(source, group, target, has_classes, *left_out):
    """Predictions, truths and groups, of the groups on which the models were not trained."""
    table = r_table(source, *left_out)
    table = table.dropna(subset=[target, *table.select_dtypes("number")])
    random = np.random.default_rng(0)
    codes, labels = pd.factorize(table.pop(group))
    groups = random.permutation(len(labels))[codes]
    X, y = encode(table, target, has_classes)
    is_seen = groups < len(labels) * min(1 / 3, TRAINING_ROWS / len(y))
    found = []
    for _ in range(N_MODELS):
        model = random_model(random, has_classes).fit(X[is_seen], y[is_seen])
        found.append((model.predict_proba if has_classes else model.predict)(X[~is_seen]))
    return np.stack(found, axis=1), y[~is_seen], groups[~is_seen]


def losses(x, y, groups, n_groups, seed):
    """On the other groups: of the blend with groups and without, and of the mean."""
    order = np.random.default_rng(seed).permutation(np.unique(groups))
    is_held_out = np.isin(groups, order[: n_groups or len(order) // 2])
    task = usual_task(x)
    test = x[~is_held_out]
    blends = [
        our_predictions(x[is_held_out], y[is_held_out], test, task, given)
        for given in (groups[is_held_out], None)
    ]
    return [-task.gain(y[~is_held_out], own) for own in [*blends, test.mean(axis=1)]]


def report(title, sets, seeds):
    leads = {size: [] for size in N_GROUPS}
    for name, (size, n_groups) in product(sets, N_GROUPS.items()):
        data = kept_arrays(f"grouped-{name}", lambda name=name: predict(*sets[name]))
        ours, *others = np.mean([losses(*data, n_groups, seed) for seed in seeds], axis=0)
        leads[size].append(100 * (1 - ours / np.array(others)))
    rows = [
        [size, *(f"{own.mean():+.1f} ({own.min():+.1f})" for own in np.transpose(found))]
        for size, found in leads.items()
    ]
    header = ["Groups held out", "Lead over the blend with no groups", "over the mean"]
    print_table(f"{title}: % of the loss, and the worst set's", header, rows)


if __name__ == "__main__":
    options = arguments(__doc__, n_splits=8)
    report("Sets that chose the method", CHOSEN_ON, options.seeds)
    report("Sets that shaped no choice", CONFIRMED_ON, options.seeds)
