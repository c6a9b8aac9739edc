"""From a table to a cross-validated market, and its predictions."""

from typing import Any

import numpy as np

from parimutuel.blending.classes import ClassBlender
from parimutuel.blending.decisions import Decision
from parimutuel.blending.labels import LabelsBlender
from parimutuel.blending.variables import Variables
from parimutuel.core.arrays import Integers
from parimutuel.core.checks import plural
from parimutuel.core.errors import InputError
from parimutuel.ensemble.classifier import MarketClassifier
from parimutuel.ensemble.forking import forking
from parimutuel.ensemble.joint_classifier import JointEnsemble
from parimutuel.ensemble.members import Sample
from parimutuel.evaluation.comparison import compare, fit_decision
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.metric import Metric
from parimutuel.report.comparison import summarise_comparison
from parimutuel.report.summary import Summary
from parimutuel.workflows.result import Result
from parimutuel.workflows.table_job import TableJob, count_processes


@forking()
def classify(job: TableJob, max_agents: int | None) -> Result:
    y, classes, _, folds, sets = job.truth
    model = MarketClassifier(max_agents=max_agents, random_state=0, n_jobs=count_processes(job.X))
    if sets:
        return _classify_labels(job, model, sets.variables)
    summary, blender, decision = _assess(
        job.title, model, job.X, y, classes or [], folds, job.metric
    )
    if job.new is None:
        return job.result(summary, None, decision)
    model._fit_members(job.X, y)
    probabilities = blender.predict(model._beliefs(job.X_new), model._features(job.X_new))
    return job.result(summary, probabilities, decision)


def _classify_labels(job: TableJob, model: MarketClassifier, variables: Variables) -> Result:
    y, folds, metric = job.truth.y, job.truth.folds, job.metric
    if model.max_agents:
        raise InputError(advice="{max_agents} is not for several targets")
    sample = Sample(job.X, variables.positions(y))
    ensemble = JointEnsemble(
        model._members(sample), sample.y, None, list(map(np.arange, variables.sizes))
    )
    rows, beliefs = ensemble.hold_out(sample, folds.split(y), None, model.n_jobs)
    names, beliefs = list(dict(ensemble.members)), variables.flat(beliefs)
    blender = LabelsBlender.fit(
        beliefs, y[rows], names, variables.values, None, metric.aim if metric else None
    )
    comparison = compare(blender, beliefs, y[rows], folds.take(rows), metric=metric)
    about = f"{plural(np.shape(job.X)[1], 'feature')}, {plural(len(variables.sizes), 'target')}"
    summary = summarise_comparison(job.title, len(y), about, comparison, blender, metric)
    if job.new is None:
        return job.result(summary, None)
    ensemble.fit_members(sample, model.n_jobs)
    return job.result(summary, blender.decide(variables.flat(ensemble.beliefs(job.X_new))))


@forking()
def classify_digits() -> Result:
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    title = "Handwritten digits (Alpaydin and Kaynak; a copy ships with scikit-learn)"
    classes = [str(digit) for digit in range(10)]
    model = MarketClassifier(random_state=0, n_jobs=count_processes(X))
    summary, *_ = _assess(title, model, X, y, classes, Folds(), None)
    return Result(summary, None, [])


def _assess(
    title: str,
    model: MarketClassifier,
    X: Any,
    y: Integers,
    classes: list[str],
    folds: Folds,
    metric: Metric | None,
) -> tuple[Summary, ClassBlender, Decision | None]:
    """Fit the model's market, and cross-validate it on the members' held-out predictions."""
    rows, beliefs, features = model.set_params(cv=folds.split(y))._fit_market(X, y)
    blender = ClassBlender(model.market_)
    if metric:
        blender = ClassBlender.pooled(model.market_, beliefs, y[rows], features)
    comparison = compare(blender, beliefs, y[rows], folds.take(rows), features, metric)
    about = f"{plural(np.shape(X)[1], 'feature')}, {len(classes):,} classes"
    summary = summarise_comparison(title, len(y), about, comparison, blender, metric)
    summary.data["classes"] = classes
    return summary, blender, fit_decision(blender, beliefs, y[rows], metric, features)
