"""What `classify` and `regress` share: a table to learn from, and perhaps one to predict."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from parimutuel.combining.undated import Combination, Combined, History
from parimutuel.core.arrays import Floats, Integers, Mask, any_answered
from parimutuel.core.checks import plural, refuse_first
from parimutuel.core.errors import InputError, Note
from parimutuel.core.parallel import count_threads
from parimutuel.evaluation.comparison import compare
from parimutuel.inputs.blend.lineup import follow
from parimutuel.inputs.blend.row_labels import naming_index
from parimutuel.inputs.blend.sample import Sample, read_sample, with_ids
from parimutuel.inputs.blend.truth import Roles, Truth
from parimutuel.inputs.features import choose_features, is_id_name, read_features
from parimutuel.inputs.wild_features import without_wild_features, without_wild_new_features
from parimutuel.report.comparison import summarise_comparison
from parimutuel.report.summary import Summary
from parimutuel.report.wild_cells import Cite, add_wild_cells, find_oddest
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import as_source
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column
from parimutuel.targets.metric import Metric
from parimutuel.targets.reading.schema import Schema
from parimutuel.targets.screen import Wild
from parimutuel.targets.screen.truths import are_codes, find_far_values
from parimutuel.targets.submission import Submission
from parimutuel.workflows.blends.fitted import KEEP_WILD, add_decision, note_limited
from parimutuel.workflows.judging import Judging
from parimutuel.workflows.result import Result

# Members are fitted in several processes only between these sizes.
_LEAST_ROWS = 1000
_MOST_CELLS = 2_000_000
_MOST_PROCESSES = 4


@dataclass
class NewRows:
    """The table to predict."""

    table: Table
    X: pd.DataFrame
    rows: Integers  # The table's, in the order in which they are written.
    ids: Column | None
    sample: Sample | None


@dataclass
class TableJob:
    """Everything is read first, so that a fault in the test table costs no fitting."""

    table: Table
    roles: Roles
    truth: Truth
    X: pd.DataFrame
    metric: Metric | None
    submission: Submission
    keep_wild: bool
    new: NewRows | None = None
    wild_truths: list[int] = field(default_factory=list)  # Rows of the table.

    @classmethod
    def read(
        cls,
        train: object,
        test: object,
        like: object,
        roles: Roles,
        as_text: list[str],
        judging: Judging,
        reading: ReadOptions,
        *,
        keep_wild: bool = False,
    ) -> "TableJob":
        if like is not None and test is None:
            raise InputError(advice="{like} needs {test}")
        table = read_table(as_source(train, "train"), roles.named, reading)
        truth = judging.read_truth(table, roles, "to predict a number, use the command regress")
        truth_name = table.find(roles.target)
        target = truth.target.settled(Schema(truth.target, "", truth_name), [], table.source.name)
        truth = truth._replace(target=target)
        kinds = choose_features(table, [*roles.named, *roles.ignore], as_text)
        X = read_features(table, kinds).iloc[truth.rows]
        metric = judging.metric_for(target, truth.y)
        submission = target.submission(truth_name, metric)
        job = cls(table, roles, truth, X, metric, submission, keep_wild)
        if not keep_wild:  # Before any member can learn from one.
            job.set_aside(job.find_far_truths() & are_codes(truth.y))
            job.X = without_wild_features(table, job.truth.rows, job.X, job.find_far_truths())
        if metric:
            metric.check_truth(job.truth.y)
        if test is not None:
            new = read_table(as_source(test, "test"), kinds, reading, [truth_name])
            X_new = read_features(new, kinds, job.X)
            if not keep_wild:
                X_new = without_wild_new_features(new, X_new, job.X)
            job.new = _read_new(new, X_new, like, roles, reading)
            new.notes += submission.check(job.new.sample)
        return job

    def find_far_truths(self) -> Mask:
        """Those that stand apart from the rest. The features may yet explain them."""
        if self.keep_wild:
            return np.zeros(len(self.truth.y), bool)
        return find_far_values(self.truth.target, self.truth.y)

    def set_aside(self, is_wild: Mask) -> None:
        """Go on without the rows of these truths."""
        if is_wild.any():
            self.wild_truths += self.truth.rows[is_wild].tolist()
            self.truth = self.truth.take(np.flatnonzero(~is_wild))
            self.X = self.X.iloc[~is_wild]

    def history(self, rows: Integers, held_out: Floats, features: Floats | None = None) -> History:
        """From the members' predictions for these rows."""
        y = self.truth.y[rows]
        groups = self.truth.folds.take(rows).clusters
        return History.of(
            self.truth.target,
            held_out,
            y,
            keep_wild=self.keep_wild,
            features=features,
            groups=groups,
        ).limited()

    def assess(
        self, combination: Combination, history: History, rows: Integers, held_out: Floats
    ) -> Summary:
        """Cross-validate the blend on the members' predictions for these rows."""
        blender = combination.blender
        comparison = compare(blender, history, self.truth.folds.take(rows), self.metric)
        names = ", ".join(map(self.table.find, self.roles.targets[:5]))
        sizes = [plural(self.X.shape[1], "feature"), history.target.describe()]
        if len(self.roles.targets) > 1:
            sizes.append(plural(len(self.roles.targets), "target"))
        title = f"{self.table.source.title}: {names}"
        n_rows = len(self.truth.y)
        summary = summarise_comparison(title, n_rows, sizes, comparison, blender, self.metric)
        summary.data["features"] = list(self.X)
        summary.notes += self.table.notes
        if not self.roles.group:
            summary.notes += _note_copies(self.X)
        self._add_wild_held_out(summary, history, self.truth.rows[rows], held_out, blender.names)
        return summary

    def result(
        self,
        summary: Summary,
        combination: Combination,
        new: Floats | None,
        features: Floats | None = None,
    ) -> Result:
        """`new` holds the members' predictions for the new rows."""
        submission = self.submission.deciding(combination.decision)
        add_decision(summary, submission)
        if self.new is None or new is None:
            return Result(summary, None, [self.table.source])
        summary.notes += self.new.table.notes
        summary.warnings += self.new.sample.warnings if self.new.sample else ()
        combined = combination.predict(new, features)
        names = combination.blender.names
        cite = _cite(self.new.table, self.new.rows, new, self.truth, names)
        wild = Wild(combined.wild, np.zeros(len(new), bool))
        add_wild_cells(summary, wild, names, cite, "prediction", KEEP_WILD)
        summary.notes += note_limited(combination, combined.values)
        written = submission.columns(_filled(combined, combination), self.new.sample)
        columns = with_ids(written, self.new.ids, self.new.sample)
        return Result(summary, columns, [self.table.source, self.new.table.source])

    def _add_wild_held_out(
        self, summary: Summary, history: History, rows: Integers, held_out: Floats, names: list[str]
    ) -> None:
        """`rows` are the table's that were held out."""
        n_rows = len(self.table)
        wild = Wild(np.zeros((n_rows, len(names)), bool), np.zeros(n_rows, bool))
        wild.predictions[rows] = history.wild.predictions
        wild.truths[rows] = history.wild.truths
        wild.truths[self.wild_truths] = True
        cite_member = _cite(self.table, rows, held_out, self.truth, names)

        def cite(row: int, member: int | None) -> Note:
            if member is None:
                return self.table.cite(row, self.roles.target)
            return cite_member(int(np.searchsorted(rows, row)), member)

        add_wild_cells(summary, wild, names, cite, "prediction", KEEP_WILD)


def count_processes(X: pd.DataFrame | Floats) -> int:
    """To fit the members in: one where more would save little, or hold large models."""
    is_worthwhile = len(X) >= _LEAST_ROWS and X.size <= _MOST_CELLS
    return min(_MOST_PROCESSES, count_threads(None)) if is_worthwhile else 1


def _read_new(
    table: Table, X: pd.DataFrame, like: object, roles: Roles, reading: ReadOptions
) -> NewRows:
    ids = None
    may_match_by_index = like is not None and naming_index(table) is not None
    if roles.id and (table.match(roles.id) or not may_match_by_index):
        ids = Column(table.find(roles.id, "id"), table.cells(roles.id))
    if like is None:
        return NewRows(table, X, np.arange(len(table)), ids, None)
    sample = read_sample(like, roles.id, reading)
    id_name = table.match(sample.id or "") or table.match(roles.id or "")
    sample = sample.beside(table, id_name)
    table.notes += sample.notes
    rows = _rows_like(sample, table, id_name)
    return NewRows(table, X.iloc[rows], rows, ids, sample)


def _rows_like(sample: Sample, new: Table, name: str | None) -> Integers:
    """`name` is the new table's column of ids, if it has been found."""
    if name is None and sample.id is None and naming_index(sample.table) is not None:
        name = next(filter(is_id_name, new.names), None)  # The sample has no name for its ids.
    rows, is_by_position = follow(sample.order, new, name, f"not in {sample.order.source}")
    refuse_first(rows < 0, lambda row: sample.table.fault(f"{new.source.name} lacks this row", row))
    if is_by_position:
        new.note(f"its rows were matched to {sample.order.source} by position.")
    return np.asarray(rows)


def _filled(combined: Combined, combination: Combination) -> Floats:
    """With the base rate in any row whose every prediction was wild."""
    values = combined.values
    values[~any_answered(values)] = combination.screen.base_rate
    return values


def _cite(
    table: Table, rows: Integers, predictions: Floats, truth: Truth, names: list[str]
) -> Cite:
    """A member's prediction goes by the line of its features, which are what may be wrong."""

    def cite(place: int, member: int | None) -> Note:
        assert member is not None
        _, value = find_oddest(truth.target, predictions[place], member)
        text = f"the prediction {value:.4g} by {names[member]!r}"
        return replace(table.point_at(int(rows[place])), text=text)

    return cite


def _note_copies(X: pd.DataFrame) -> list[Note]:
    """Where no feature has many values, rows may well be alike by chance."""
    n_copies = X.duplicated().sum()
    if n_copies < len(X) / 50 or X.nunique().max() < len(X) / 10:
        return []
    text = (
        f"Other rows' features are repeated on {plural(n_copies, 'row')}. If those are copies, "
        "these scores are too good"
    )
    return [Note(text, advice="remove them, or keep them together with {group}.")]
