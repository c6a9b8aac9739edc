"""From a table to a cross-validated blend of regression models, and its predictions."""

from itertools import compress
from typing import Any

import numpy as np

from parimutuel.blending.aim import Aim
from parimutuel.blending.number import NumberBlender
from parimutuel.core.arrays import Floats
from parimutuel.core.checks import plural
from parimutuel.ensemble.defaults import default_regressors
from parimutuel.ensemble.forking import forking
from parimutuel.ensemble.members import Sample, ask_all, fit_members, hold_out
from parimutuel.evaluation.comparison import compare
from parimutuel.report.comparison import summarise_comparison
from parimutuel.workflows.result import Result
from parimutuel.workflows.table_job import TableJob, count_processes


@forking()
def regress(job: TableJob, max_agents: int | None) -> Result:
    y, folds = job.truth.y, job.truth.folds
    aim = job.metric.aim if job.metric else Aim()
    in_logs = aim.in_logs or (aim.is_relative and y.min() > 0)
    members, n_jobs = default_regressors(job.X, aim.level, 0), count_processes(job.X)
    sample = Sample(job.X, np.log1p(y) if in_logs else y)
    low, high = sample.y.min(), sample.y.max()

    def ask(model: Any, X: Any) -> Floats:
        # One wild feature must not carry a linear model off without limit.
        found = np.clip(model.predict(X), 2 * low - high, 2 * high - low)[:, None]
        return np.expm1(found) if in_logs else found

    rows, held_out = hold_out(members, ask, sample, folds.split(y), n_jobs)
    blender = NumberBlender.fit(held_out, y[rows], list(dict(members)), None, max_agents, aim)
    comparison = compare(blender, held_out, y[rows], folds.take(rows), metric=job.metric)
    about = plural(job.X.shape[1], "feature")
    summary = summarise_comparison(job.title, len(y), about, comparison, blender, job.metric)
    if job.new is None:
        return job.result(summary, None)
    fitted = fit_members(list(compress(members, blender.members)), sample, n_jobs)
    predictions = np.full((len(job.X_new), len(members)), np.nan)
    predictions[:, blender.members] = ask_all(fitted, ask, job.X_new)
    return job.result(summary, blender.predict(predictions))
