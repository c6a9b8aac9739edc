"""Online mistakes of the multitask Perceptrons, beside independent and pooled ones."""

from functools import partial

import numpy as np
from harness import arguments, print_table
from online_data import (
    load_digit_pairs,
    load_letter_pairs,
    load_spam,
    load_tasks,
    load_weekdays,
    make_tasks,
    need_folder,
)

from parimutuel import MultiTaskPerceptron

LEARNERS = {
    "Default": MultiTaskPerceptron(),
    "Independent": MultiTaskPerceptron(p=2),
    "p = 4": MultiTaskPerceptron(p=4),
    "p = 8": MultiTaskPerceptron(p=8),
    "Complete graph": MultiTaskPerceptron(graph="complete"),
}


def mistakes(X, y, tasks):
    rates = [model.fit(X, y, tasks).mean_loss_ for model in LEARNERS.values()]
    pooled = MultiTaskPerceptron(p=2).fit(X, y).mean_loss_
    commonest = 1 - np.unique(y, return_counts=True)[1].max() / len(y)
    return [*rates, pooled, commonest]


if __name__ == "__main__":
    options = arguments(__doc__, n_splits=5)
    folder, table = need_folder(options), []
    for name, load in {
        "spam, word presence (15 tasks)": partial(load_spam, folder),
        "spam, word counts": partial(load_spam, folder, counts=True),
        "school (139)": partial(load_tasks, folder, "school"),
        "landmine (29)": partial(load_tasks, folder, "landmine"),
        "pairs of digits (25)": load_digit_pairs,
        "synthetic, identical (12)": partial(make_tasks, [1] * 12, 0),
        "synthetic, alike": partial(make_tasks, [1] * 12, 0.5),
        "synthetic, unrelated": partial(make_tasks, [0] * 12, 1),
        "synthetic, half opposed": partial(make_tasks, [1, -1] * 6, 0.3),
        "pairs of letters (13)": partial(load_letter_pairs, folder),
        "electricity by weekday (7)": partial(load_weekdays, folder),
    }.items():
        rates = 100 * np.array([mistakes(*load(seed)) for seed in options.seeds])
        table.append([name, *(f"{it.mean():.1f} ± {it.std():.1f}" for it in rates.T)])
    print_table(
        "Online mistakes, %", ["Data", *LEARNERS, "One pooled model", "Commonest class"], table
    )
