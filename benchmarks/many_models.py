"""`blend` on 30, 100 and 300 real models' predictions, with few rows and with many."""

from functools import partial
from itertools import product

import model_pools
import numpy as np
from blend_rivals import STEPS, hill_climbing, stacking
from blend_scores import tasks
from cache import kept_figures
from harness import arguments, print_table
from joblib import Parallel, delayed

SIZES = (30, 100, 300)
ROWS = {"few": 200, "many": 5000}  # Or half of the set, if that is less.
RIVALS = {
    "hill climbing": hill_climbing,
    "with no negative step": partial(hill_climbing, steps=STEPS[STEPS > 0]),
    "stacking": stacking,
    "mean": lambda *_: lambda new: new.mean(axis=1),
}


def deal(predictions, name, n_models, rows_are, seed):
    """A draw of the models. Held-out predictions and truths, then the test's, and the task."""
    x, y = predictions(name)
    random = np.random.default_rng(seed)
    held_out, test = np.split(random.permutation(len(y)), [min(ROWS[rows_are], len(y) // 2)])
    x = x[:, random.permutation(x.shape[1])[:n_models]]
    return x[held_out], y[held_out], x[test], y[test], usual_task(x)


def usual_task(x):
    return next(task for task in tasks(x) if task.name in {"rmse", "log"})


def rivals_losses(predictions, *draw):
    def measure():
        x, y, test, y_test, task = deal(predictions, *draw)
        return [-task.gain(y_test, rival(x, y, task)(test)) for rival in RIVALS.values()]

    return kept_figures("-".join(map(str, ["rivals", *draw])), measure)


def our_predictions(x, y, test, task, groups=None):
    """The steps of `parimutuel.blend` that make a submission, without its cross-validation."""
    from parimutuel.combining.undated import Combination, History
    from parimutuel.targets.kinds.classes import Classes
    from parimutuel.targets.kinds.number import Number

    target = Classes(list(map(str, range(x.shape[2])))) if x.ndim == 3 else Number()
    names = list(map(str, range(x.shape[1])))
    history = History.of(target, x, y, groups=groups)
    return Combination.fit(history, names, target.find_metric(task.name)).predict(test).values


def all_losses(*draw):
    x, y, test, y_test, task = deal(*draw)
    return [-task.gain(y_test, our_predictions(x, y, test, task)), *rivals_losses(*draw)]


def measure_leads(predictions, names, sizes, seeds):
    """In per cent of each rival's loss, of shape (sets, sizes, numbers of rows, rivals)."""
    for name in names:
        predictions(name)
    draws = product([predictions], names, sizes, ROWS, seeds)
    losses = np.array(Parallel(-1)(delayed(all_losses)(*draw) for draw in draws))
    losses = losses.reshape(len(names), len(sizes), len(ROWS), len(seeds), -1).mean(axis=3)
    return 100 * (1 - losses[..., :1] / losses[..., 1:])


def table_rows(leads, names, sizes):
    for (j, rows_are), (i, n_models) in product(enumerate(ROWS), enumerate(sizes)):
        own = leads[:, i, j]
        means = [f"{lead:+.2f}" for lead in own.mean(axis=0)]
        worst = names[own.min(axis=1).argmin()]
        yield [rows_are, n_models, *means, f"{own.min():+.2f} ({worst})"]


def report(title, sets, seeds):
    names = list(sets)
    leads = measure_leads(model_pools.predictions, names, SIZES, seeds)
    has_classes = np.array([sets[name][1] for name in names])
    rows = []
    for metric, is_its in {"RMSE": ~has_classes, "log loss": has_classes}.items():
        own_names = [name.rpartition("/")[2] for name in np.array(names)[is_its]]
        rows += [[metric, *row] for row in table_rows(leads[is_its], own_names, SIZES)]
    means = [f"{lead:+.2f}" for lead in leads.mean(axis=(0, 1, 2))]
    rows.append(["*all*", "", "", *means, f"{leads.min():+.2f}"])
    header = ["Lead over", "rows", "models", *RIVALS, "the best of them, worst set"]
    print_table(f"{title}: % of the rival's loss", header, rows)


if __name__ == "__main__":
    options = arguments(__doc__, n_splits=3)
    report("Sets that chose the method", model_pools.CHOSEN_ON, options.seeds)
    report("Sets that shaped no choice", model_pools.CONFIRMED_ON, options.seeds)
