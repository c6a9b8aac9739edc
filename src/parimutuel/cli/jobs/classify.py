"""From a table to a cross-validated market, and its predictions."""

from pathlib import Path
from typing import Any

import numpy as np

from parimutuel.cli.jobs.common import Roles, check_classes, describe, read_folds, rows_with_truth
from parimutuel.core.arrays import Integers
from parimutuel.core.checks import plural
from parimutuel.ensemble.classifier import MarketClassifier
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.markets import compare_market
from parimutuel.report.comparison import summarise_market
from parimutuel.report.summary import Summary
from parimutuel.tables.features import choose_features, read_features
from parimutuel.tables.labels import read_labels
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.table import Table
from parimutuel.tables.write import write_table


def run(
    train: Path,
    test: Path | None,
    out: Path | None,
    roles: Roles,
    as_text: list[str],
    max_agents: int | None,
    reading: ReadOptions,
) -> Summary:
    table = Table(train, roles.named, reading)
    classes, y = read_labels(table, roles.target)
    rows = rows_with_truth(table, roles.target, y >= 0)
    check_classes(table, roles.target, classes, y)
    kinds = choose_features(table, [*roles.named, *roles.ignored], as_text)
    X, folds = read_features(table, kinds).iloc[rows], read_folds(table, roles, rows)

    # The test file is read first, so that a fault in it costs no fitting.
    new = Table(test, list(kinds), reading) if test else None
    X_new = read_features(new, kinds, X) if new else None
    ids = {new.find(roles.id): new.cells(roles.id)} if new and roles.id else {}

    model = MarketClassifier(max_agents=max_agents, random_state=0)
    summary = assess(f"{train.name}: {table.find(roles.target)}", model, X, y[rows], classes, folds)
    summary.data["features"] = list(kinds)
    summary.notes += table.notes + ([] if roles.group else _note_copies(X))
    if new and out:
        probabilities = model._fit_members(X, y[rows]).predict_proba(X_new)
        summary.notes += new.notes
        summary.notes += write_table(out, [*ids, *classes], [*ids.values(), *probabilities.T])
        summary.notes.append(f"Wrote {len(new):,} rows of probabilities to {out}.")
    return summary


def _note_copies(X: Any) -> list[str]:
    """Where no feature has many values, rows may well be alike by chance."""
    n_copies = X.duplicated().sum()
    if n_copies < len(X) / 50 or X.nunique().max() < len(X) / 10:
        return []
    return [
        f"Other rows' features are repeated on {plural(n_copies, 'row')}. If those are copies, "
        "these scores are too good: remove them, or keep them together with --group."
    ]


def assess(
    title: str, model: MarketClassifier, X: Any, y: Integers, classes: list[str], folds: Folds
) -> Summary:
    """Fit the model's market, and cross-validate it on the members' held-out predictions."""
    rows, beliefs, features = model.set_params(cv=folds.split(y))._fit_market(X, y)
    comparison = compare_market(model.market_, beliefs, y[rows], folds.take(rows), features)
    about = f"{plural(np.shape(X)[1], 'feature')}, {len(classes):,} classes"
    summary = summarise_market(
        title, describe(len(y), about, comparison, folds), comparison, model.market_
    )
    summary.data |= {"rows": len(y), "classes": classes}
    return summary
