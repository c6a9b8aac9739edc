"""From a table to a cross-validated blend of regression models, and its predictions."""

from itertools import compress

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from parimutuel.blending.aim import LEAST_SQUARES
from parimutuel.combining.undated import Combination
from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.ensemble.defaults import default_regressors
from parimutuel.ensemble.forking import forking
from parimutuel.ensemble.members import Sample, ask_all, fit_members, hold_out
from parimutuel.targets.screen.truths import are_foreseen, find_wild_rows
from parimutuel.workflows.result import Result
from parimutuel.workflows.table_job import TableJob, count_processes


@forking()
def regress(job: TableJob, max_agents: int | None) -> Result:
    members = _Members(job)
    rows, held_out = members.hold_out()
    # The grossest go first, since what the members learn from them hides any others.
    for find_wild in (_find_unforeseen, _find_far_from_members):
        is_wild = find_wild(job, rows, held_out)
        if is_wild.any():
            job.set_aside(is_wild)
            members = _Members(job)
            rows, held_out = members.hold_out()
    history = job.history(rows, held_out)
    combination = Combination.fit(history, members.names, job.metric, max_agents)
    summary = job.assess(combination, history, rows, held_out)
    new = members.predict(job.new.X, combination) if job.new else None
    return job.result(summary, combination, new)


def _find_unforeseen(job: TableJob, rows: Integers, held_out: Floats) -> Mask:
    """The truths that stand apart from the rest, and that no member came near."""
    y = job.truth.y
    is_wild = job.find_far_truths()
    is_wild[rows] &= ~are_foreseen(job.truth.target, held_out, y[rows], y)
    return is_wild


def _find_far_from_members(job: TableJob, rows: Integers, held_out: Floats) -> Mask:
    is_wild = np.zeros(len(job.truth.y), bool)
    if not job.keep_wild:
        is_wild[rows], _ = find_wild_rows(job.truth.target, held_out, job.truth.y[rows])
    return is_wild


class _Members:
    """The default regressors, set to learn what the metric rewards."""

    def __init__(self, job: TableJob) -> None:
        y = job.truth.y
        aim = job.metric.fitted_aim if job.metric else LEAST_SQUARES
        self._in_logs = aim.in_logs or (aim.is_relative and y.min() > 0)
        self._sample = Sample(job.X, np.log1p(y) if self._in_logs else y)
        self._splits = job.truth.folds.split(y)
        self._members = default_regressors(job.X, aim.level, 0)
        self._n_jobs = count_processes(job.X)
        self._ask = _Ask(self._sample.y, self._in_logs)
        self.names = list(dict(self._members))

    def hold_out(self) -> tuple[Integers, Floats]:
        return hold_out(self._members, self._ask, self._sample, self._splits, self._n_jobs)

    def predict(self, X: pd.DataFrame, combination: Combination) -> Floats:
        """Only the members that the blend uses are fitted on all the rows."""
        is_used = combination.blender.members
        fitted = fit_members(list(compress(self._members, is_used)), self._sample, self._n_jobs)
        predictions = np.full((len(X), len(self.names)), np.nan)
        predictions[:, is_used] = ask_all(fitted, self._ask, X)
        return predictions


class _Ask:
    """A member's predictions. One wild feature must not carry a linear model off without limit."""

    def __init__(self, y: Floats, in_logs: bool) -> None:
        self._low = y.min() - np.ptp(y)
        self._high = y.max() + np.ptp(y)
        self._in_logs = in_logs

    def __call__(self, model: RegressorMixin, X: pd.DataFrame) -> Floats:
        found = np.clip(model.predict(X), self._low, self._high)[:, None]
        return np.expm1(found) if self._in_logs else found
