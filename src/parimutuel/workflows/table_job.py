"""What `classify` and `regress` share: a table to learn from, and perhaps one to predict."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from parimutuel.blending.decisions import Decision
from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import plural, refuse_first
from parimutuel.core.errors import InputError, Note
from parimutuel.core.parallel import count_threads
from parimutuel.evaluation.metric import Metric
from parimutuel.inputs.blend.lineup import follow
from parimutuel.inputs.blend.row_labels import naming_index
from parimutuel.inputs.blend.sample import Sample, read_sample
from parimutuel.inputs.blend.truth import Roles, Truth, read_truth, require_two_classes
from parimutuel.inputs.features import choose_features, is_id_name, read_features
from parimutuel.report.summary import Summary
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import as_source
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column
from parimutuel.workflows.judging import Judging
from parimutuel.workflows.result import Result
from parimutuel.workflows.submission import Submission, add_decision

_LEAST_ROWS, _MOST_CELLS, _MOST_PROCESSES = 1000, 2_000_000, 4


@dataclass
class TableJob:
    """Everything is read first, so that a fault in the test table costs no fitting."""

    table: Table
    roles: Roles
    truth: Truth
    X: Any
    metric: Metric | None
    submission: Submission
    new: Table | None = None
    X_new: Any = None
    ids: Column | None = None
    sample: Sample | None = None

    @classmethod
    def read(
        cls,
        train: Any,
        test: Any,
        like: Any,
        roles: Roles,
        as_text: list[str],
        judging: Judging,
        reading: ReadOptions,
    ) -> "TableJob":
        if like is not None and test is None:
            raise InputError(advice="{like} needs {test}")
        table = read_table(as_source(train, "train"), roles.named, reading)
        advice = "to predict a number, use the command regress"
        truth = read_truth(table, roles, kind=judging.kind or "number", if_numbers=advice)
        target = table.find(roles.target)
        if truth.classes is not None:
            require_two_classes(table.source.name, target, truth.classes)
        kinds = choose_features(table, [*roles.named, *roles.ignore], as_text)
        X, event = read_features(table, kinds).iloc[truth.rows], judging.event(truth.classes)
        metric = judging.metric_for(truth.y, truth.classes, event)
        job = cls(
            table, roles, truth, X, metric, Submission.under(metric, [target], truth.classes, event)
        )
        if truth.sets:
            job.submission = Submission.of_labels(metric, truth.sets, target)
        if test is None:
            return job
        job.new = new = read_table(as_source(test, "test"), kinds, reading, [target])
        job.X_new = read_features(new, kinds, X)
        may_match_by_index = like is not None and naming_index(new) is not None
        if roles.id and (new.match(roles.id) or not may_match_by_index):
            job.ids = Column(new.find(roles.id, "id"), new.cells(roles.id))
        if like is not None:
            job.sample = sample = read_sample(like, roles.id, reading)
            job.X_new = job.X_new.iloc[_rows_like(sample, new, roles.id)]
        new.notes += job.submission.check(job.sample)
        return job

    @property
    def title(self) -> str:
        return (
            f"{self.table.source.title}: {', '.join(map(self.table.find, self.roles.targets[:5]))}"
        )

    def result(
        self, summary: Summary, predictions: Floats | None, decision: Decision | None = None
    ) -> Result:
        submission = replace(self.submission, decision=decision)
        add_decision(summary, submission)
        summary.data["features"] = list(self.X)
        summary.notes += self.table.notes + ([] if self.roles.group else _note_copies(self.X))
        if self.new is None or predictions is None:
            return Result(summary, None, [self.table.source])
        summary.notes += self.new.notes
        columns = submission.columns(predictions, self.ids, self.sample)
        return Result(summary, columns, [self.table.source, self.new.source])


def count_processes(X: Any) -> int:
    """To fit the members in: one where more would save little, or hold large models."""
    is_worthwhile = len(X) >= _LEAST_ROWS and X.size <= _MOST_CELLS
    return min(_MOST_PROCESSES, count_threads(None)) if is_worthwhile else 1


def _rows_like(sample: Sample, new: Table, id_name: str | None) -> Integers:
    name = new.match(sample.id or "") or new.match(id_name or "")
    if name is None and sample.id is None and naming_index(sample.table) is not None:
        name = next(filter(is_id_name, new.names), None)  # The sample has no name for its ids.
    rows, is_by_position = follow(sample.order, new, name, f"not in {sample.order.source}")
    refuse_first(rows < 0, lambda row: sample.table.fault(f"{new.source.name} lacks this row", row))
    if is_by_position:
        new.note(f"its rows were matched to {sample.order.source} by position.")
    return np.asarray(rows)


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
