"""`blend` against what competitors use, under each metric, on test rows that none has seen."""

import blend_sets
import numpy as np
from blend_rivals import RIVALS
from blend_scores import LOSSES, tasks
from cache import kept_figures
from harness import arguments, print_table

PUBLISHED = ["diamond_cut", "credit", "diamond_price", "concrete", "wages"]
UNORDERED = {"carData/BEPS"}


def deal(name, folder, seed):
    """Held-out predictions and truths, then the test's. Seed 0 keeps a published split."""
    if name in PUBLISHED:
        with np.load(folder / "models" / f"{name}.npz") as saved:
            x = np.concatenate([saved["held_out"], saved["test"]]).astype(float)
            y, n_held_out = np.r_[saved["y_held_out"], saved["y_test"]], len(saved["held_out"])
    else:
        x, y = blend_sets.predictions(name)
        n_held_out = len(y) // 2
    x, y = (
        (x / x.sum(axis=2, keepdims=True), y.astype(int)) if x.ndim == 3 else (x, y.astype(float))
    )
    rows = np.random.default_rng(seed).permutation(len(y)) if seed else np.arange(len(y))
    held_out, test = np.split(rows, [n_held_out])
    return x[held_out], y[held_out], x[test], y[test]


def rivals_gains(name, folder, seed):
    def measure():
        x, y, test, y_test = deal(name, folder, seed)
        return {
            task.name: [task.gain(y_test, rival(x, y, task)(test)) for rival in RIVALS.values()]
            for task in tasks(x, name not in UNORDERED)
        }

    return kept_figures(f"rivals-{name}-{seed}", measure)


def our_gains(name, folder, seed):
    """The steps of `parimutuel.blend` that make a submission, without its cross-validation."""
    from parimutuel.combining.undated import Combination, History
    from parimutuel.targets.kinds.classes import Classes
    from parimutuel.targets.kinds.number import Number

    x, y, test, y_test = deal(name, folder, seed)
    has_classes = x.ndim == 3
    target = Classes(list(map(str, range(x.shape[2]))), event=1) if has_classes else Number()
    history = History.of(target, x, y)
    gains = {}
    fitted = None
    for task in tasks(x, name not in UNORDERED):
        metric = target.find_metric(task.name)
        if fitted and has_classes:  # Only the decision depends on the metric.
            fitted = Combination.around(fitted.blender, history, metric)
        else:
            fitted = Combination.fit(history, list("abcdefg"), metric)
        submitted = fitted.predict(test).values
        if fitted.decision:
            submitted = fitted.decision.choose(submitted)
        gains[task.name] = task.gain(y_test, submitted)
    return gains


def report(title, names, options):
    leads = {}
    for name in names:
        ours = [our_gains(name, options.data, seed) for seed in options.seeds]
        theirs = [rivals_gains(name, options.data, seed) for seed in options.seeds]
        for metric in ours[0]:
            own, rivals = (np.mean([it[metric] for it in side], axis=0) for side in (ours, theirs))
            unit = np.abs(rivals) if metric in LOSSES else 1
            leads.setdefault(metric, {})[name] = 100 * (own - rivals) / unit
    rows = []
    for metric, by_set in leads.items():
        worst = min(by_set, key=lambda it: by_set[it].min())
        means = [f"{it:+.2f}" for it in np.mean(list(by_set.values()), axis=0)]
        least = f"{by_set[worst].min():+.2f} ({worst.rpartition('/')[2]})"
        rows.append([f"`{metric}`", len(by_set), *means, least])
    everything = np.array([lead for by_set in leads.values() for lead in by_set.values()])
    rows.append(
        ["*median*", len(everything), *(f"{it:+.2f}" for it in np.median(everything, 0)), ""]
    )
    header = ["Lead over", "sets", *RIVALS, "the best of them, worst set"]
    print_table(f"{title}: % of a loss, or hundredths of a score", header, rows)


if __name__ == "__main__":
    options = arguments(__doc__, n_splits=5)
    if options.data:
        report("Published predictions", PUBLISHED, options)
    report("Sets that prompted one change", blend_sets.REVISED_ON, options)
    report("Sets that shaped no choice", blend_sets.CONFIRMED_ON, options)
