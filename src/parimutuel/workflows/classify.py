"""From a table to a cross-validated market, and its predictions."""

from typing import Any

import numpy as np

from parimutuel.blending.classes import ClassBlender
from parimutuel.core.arrays import Integers
from parimutuel.core.checks import plural
from parimutuel.core.errors import Note
from parimutuel.ensemble.classifier import MarketClassifier
from parimutuel.evaluation.comparison import compare
from parimutuel.evaluation.folds import Folds
from parimutuel.inputs.features import choose_features, read_features
from parimutuel.inputs.truth import Roles, read_truth, require_two_classes
from parimutuel.report.comparison import summarise_comparison
from parimutuel.report.summary import Summary
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import as_source
from parimutuel.tables.write import Column
from parimutuel.workflows.result import Result


def classify(
    train: Any,
    test: Any,
    roles: Roles,
    as_text: list[str],
    max_agents: int | None,
    reading: ReadOptions,
) -> Result:
    table = read_table(as_source(train, "train"), roles.named, reading)
    y, classes, rows, folds = read_truth(table, roles, has_classes=True)
    classes, target = classes or [], table.find(roles.target)
    require_two_classes(table.source.name, target, classes)
    kinds = choose_features(table, [*roles.named, *roles.ignore], as_text)
    X = read_features(table, kinds).iloc[rows]

    # The test table is read first, so that a fault in it costs no fitting.
    new = None if test is None else read_table(as_source(test, "test"), kinds, reading, [target])
    X_new = read_features(new, kinds, X) if new else None
    ids = [Column(new.find(roles.id, "id"), new.cells(roles.id))] if new and roles.id else []

    model = MarketClassifier(max_agents=max_agents, random_state=0)
    summary = _assess(f"{table.source.title}: {target}", model, X, y, classes, folds)
    summary.data["features"] = list(kinds)
    summary.notes += table.notes + ([] if roles.group else _note_copies(X))
    if new is None:
        return Result(summary, None, [table.source])
    probabilities = model._fit_members(X, y).predict_proba(X_new)
    summary.notes += new.notes
    columns = [*ids, *map(Column, classes, probabilities.T)]
    return Result(summary, columns, [table.source, new.source])


def classify_digits() -> Result:
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    title = "Handwritten digits (Alpaydin and Kaynak; a copy ships with scikit-learn)"
    classes = [str(digit) for digit in range(10)]
    return Result(
        _assess(title, MarketClassifier(random_state=0), X, y, classes, Folds()), None, []
    )


def _note_copies(X: Any) -> list[Note]:
    """Where no feature has many values, rows may well be alike by chance."""
    n_copies = X.duplicated().sum()
    if n_copies < len(X) / 50 or X.nunique().max() < len(X) / 10:
        return []
    text = (
        f"Other rows' features are repeated on {plural(n_copies, 'row')}. If those are copies, "
        "these scores are too good"
    )
    return [Note(text, advice="remove them, or keep them together with {group}.")]


def _assess(
    title: str, model: MarketClassifier, X: Any, y: Integers, classes: list[str], folds: Folds
) -> Summary:
    """Fit the model's market, and cross-validate it on the members' held-out predictions."""
    rows, beliefs, features = model.set_params(cv=folds.split(y))._fit_market(X, y)
    blender = ClassBlender(model.market_)
    comparison = compare(blender, beliefs, y[rows], folds.take(rows), features)
    about = f"{plural(np.shape(X)[1], 'feature')}, {len(classes):,} classes"
    summary = summarise_comparison(title, len(y), about, comparison, blender)
    summary.data["classes"] = classes
    return summary
