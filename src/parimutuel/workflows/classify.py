"""From a table to a cross-validated market, and its predictions."""

import numpy as np

from parimutuel.blending.classes import ClassBlender
from parimutuel.combining.undated import Combination, History
from parimutuel.core.checks import plural
from parimutuel.core.errors import InputError
from parimutuel.ensemble.classifier import MarketClassifier
from parimutuel.ensemble.forking import forking
from parimutuel.ensemble.joint_classifier import JointEnsemble
from parimutuel.ensemble.members import Sample
from parimutuel.evaluation.comparison import compare
from parimutuel.evaluation.folds import Folds
from parimutuel.report.comparison import summarise_comparison
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.kinds.labels import Labels
from parimutuel.targets.metric import Metric
from parimutuel.workflows.result import Result
from parimutuel.workflows.table_job import TableJob, count_processes


@forking()
def classify(job: TableJob, max_agents: int | None) -> Result:
    target = job.truth.target
    y = job.truth.y
    model = MarketClassifier(max_agents=max_agents, random_state=0, n_jobs=count_processes(job.X))
    if isinstance(target, Labels):
        return _classify_labels(job, model, target)
    rows, beliefs, features = model.set_params(cv=job.truth.folds.split(y))._fit_market(job.X, y)
    history = job.history(rows, beliefs, features)
    combination = _combination_of(model, history, job.metric)
    summary = job.assess(combination, history, rows, beliefs)
    summary.data["classes"] = target.columns
    if job.new is None:
        return job.result(summary, combination, None)
    model._fit_members(job.X, y)
    return job.result(summary, combination, model._beliefs(job.new.X), model._features(job.new.X))


def _combination_of(
    model: MarketClassifier, history: History, metric: Metric | None
) -> Combination:
    """Around the model's own market, whose agents may be specialists in some features."""
    given = history.predictions, history.y, history.features, history.worth()
    blender = ClassBlender.of(model.market_)
    if history.wild.predictions.any() or history.groups is not None:
        blender = blender.refit(*given)
        model.market_ = blender.market
    if metric:
        blender = ClassBlender.pooled(blender.market, *given)
    return Combination.around(blender, history, metric)


def _classify_labels(job: TableJob, model: MarketClassifier, target: Labels) -> Result:
    if model.max_agents:
        raise InputError(advice="{max_agents} is not for several targets")
    variables = target.variables
    y = job.truth.y
    sample = Sample(job.X, variables.positions(y))
    classes = list(map(np.arange, variables.sizes))
    ensemble = JointEnsemble(model._members(sample), sample.y, None, classes)
    rows, beliefs = ensemble.hold_out(sample, job.truth.folds.split(y), None, model.n_jobs)
    held_out = variables.flat(beliefs)
    history = job.history(rows, held_out)
    combination = Combination.fit(history, list(dict(ensemble.members)), job.metric)
    summary = job.assess(combination, history, rows, held_out)
    if job.new is None:
        return job.result(summary, combination, None)
    ensemble.fit_members(sample, model.n_jobs)
    return job.result(summary, combination, variables.flat(ensemble.beliefs(job.new.X)))


@forking()
def classify_digits() -> Result:
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    target = Classes([str(digit) for digit in range(10)])
    folds = Folds()
    model = MarketClassifier(random_state=0, n_jobs=count_processes(X), cv=folds.split(y))
    rows, beliefs, features = model._fit_market(X, y)
    history = History.of(target, beliefs, y[rows], features=features)
    blender = _combination_of(model, history, None).blender
    title = "Handwritten digits (Alpaydin and Kaynak; a copy ships with scikit-learn)"
    sizes = [plural(X.shape[1], "feature"), target.describe()]
    summary = summarise_comparison(title, len(y), sizes, compare(blender, history, folds), blender)
    summary.data["classes"] = target.classes
    return Result(summary, None, [])
