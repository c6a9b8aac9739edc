"""A time series or a hub's oracle output, as its agency publishes it, read for one contest."""

import numpy as np
import pandas as pd

from parimutuel.core.arrays import answered
from parimutuel.core.checks import plural
from parimutuel.core.errors import raise_together
from parimutuel.inputs.hub.season import BLANK
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.inputs.hub.truth import (
    AS_OF,
    DATE,
    ROW,
    VALUE,
    question_in,
    rows_about,
)
from parimutuel.inputs.hub.truth.oracle_marks import are_marks, as_observed
from parimutuel.inputs.hub.truth.tables import (
    OUTPUT_COLUMNS,
    find_date_column,
    find_value_column,
    read_days,
)
from parimutuel.inputs.rewritten_ids import dates_in_iso, in_iso
from parimutuel.server import limits
from parimutuel.server.contests.truth import observations
from parimutuel.server.contests.truth.dated_questions import DatedQuestions
from parimutuel.server.contests.truth.observation_ids import completed_ids
from parimutuel.tables.table import Table


class ObservationReader:
    def __init__(self, asked: DatedQuestions, table: Table) -> None:
        self._asked = asked
        self._contest = asked.contest
        self._terms = self._contest.imported_terms
        self._table = table
        self._columns = self._find_id_columns()
        self._has_marks = False  # Of 0 and 1, which say only between which thresholds a number is.

    def read(self) -> pd.DataFrame | None:
        """Observations, as `observations.add` takes them; None if no row is about the contest."""
        table = self._table
        value_columns = self._find_value_columns()
        if self._terms:
            rows = self._read_hub_values(self._terms, value_columns[0])
        else:
            rows = self._read_values(value_columns)
        if rows is None or rows.empty:
            return None

        ids = self._read_ids(rows.index)
        has_no_dates = self._terms and not self._asked.date_column
        if has_no_dates and DATE in ids:  # A series says nothing of a season's peak.
            return None
        rows = pd.concat([completed_ids(self._asked, ids, table), rows], axis=1)
        if self._has_marks:
            rows = self._as_observed(rows)
        rows[AS_OF] = np.datetime64("NaT", "us")
        if version := table.match("as_of"):
            days = np.resize(read_days(table, version), len(table))
            rows[AS_OF] = days[rows.index].astype("M8[us]")
        rows = self._without_contradictions(rows.drop_duplicates())
        self._refuse_undefined(rows, value_columns[0])
        return rows.sort_values(AS_OF, kind="stable", na_position="last")

    def _find_id_columns(self) -> dict[str, str]:
        """From each of the questions' columns that the table has, to its name there."""
        table = self._table
        asked = self._asked
        date = asked.date_column or DATE
        found = {name: table.match(name) for name in asked.columns if name != date}
        columns = {name: column for name, column in found.items() if column}
        taken = set(columns.values())
        # With no horizon beside it, a hub's column for the round may hold the date observed.
        if date == DATE and self._terms and self._contest.time_columns.horizon not in columns:
            taken -= {columns.get(self._terms.round_column or "")}
        looks_for_date = asked.date_column or self._terms
        if looks_for_date and (column := find_date_column(table, [date], taken)):
            columns = {name: own for name, own in columns.items() if own != column}
            columns[date] = column
        return columns

    def _find_value_columns(self) -> list[str]:
        names = self._contest.target.truth_columns
        if len(names) > 1 or self._table.match(names[0]):
            return [self._table.find(name) for name in names]
        target_keys = self._terms.target_keys if self._terms else ()
        others = {*self._columns.values(), *target_keys, *OUTPUT_COLUMNS}
        return [find_value_column(self._table, others)]

    def _read_values(self, columns: list[str]) -> pd.DataFrame:
        """Here and below, a row is known by its position in the table."""
        target = self._contest.target
        y = target.read_truth(self._table, columns).reshape(len(self._table), -1)
        limits.refuse_large_numbers(self._table, columns, y)
        return pd.DataFrame(y, columns=target.truth_columns)[answered(y)]

    def _read_hub_values(self, terms: HubTerms, column: str) -> pd.DataFrame | None:
        """Only those of the contest's target and output type."""
        table = self._table
        frame = pd.DataFrame({VALUE: table.numbers(column)})
        limits.refuse_large_numbers(table, [column], frame.to_numpy())
        for name in filter(table.match, [*terms.target_keys, *OUTPUT_COLUMNS]):
            frame[name] = table.text(name)
        # These tell one task's marks of 0 and 1 from another's.
        for name in filter(table.match, [*self._columns.values(), "as_of"]):
            frame[name] = table.text(name)
        question = question_in(terms)
        rows = rows_about(frame.dropna(subset=VALUE), question, is_sole_target=True, remarks=[])
        if rows is None:
            return None
        self._has_marks = question.is_about_number and bool(are_marks(rows, question).any())
        return rows[[VALUE]].set_axis(self._contest.target.truth_columns, axis=1)

    def _as_observed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A number that has been observed stays, if it is between the same thresholds."""
        contest = self._contest
        series = observations.read_series(contest)
        ids = [name for name in observations.ids_of(contest, series) if name in rows]
        ids = [name for name in ids if name != contest.time_columns.horizon]
        if not ids:
            return rows
        (truth,) = contest.target.truth_columns
        numbers = rows[ids].merge(series.drop_duplicates(ids, keep="last"), "left")[truth]
        marked = rows[truth].to_numpy()
        return rows.assign(**{truth: as_observed(contest.target, marked, numbers.to_numpy())})

    def _read_ids(self, rows: pd.Index) -> pd.DataFrame:
        """A column that is blank in all these rows is left out, as the table might have."""
        ids = pd.DataFrame(index=rows)
        for name, column in self._columns.items():
            cells = pd.Series(self._table.text(column)[rows], rows, str).replace("", BLANK)
            is_asked = name in self._asked.columns
            takes_blanks = is_asked and (self._asked.frame[name] == BLANK).any()
            if (cells == BLANK).all() and not takes_blanks:
                continue
            if name in self._asked.dated_columns:
                cells = self._readable_dates(name, column, cells)
            ids[name] = self._asked.spelled_alike(name, cells)[0] if is_asked else cells
        return ids

    def _readable_dates(self, name: str, column: str, cells: pd.Series) -> pd.Series:
        """Where the questions' dates can be read, so must the table's, or it is refused."""
        asked = sorted(set(self._asked.frame[name]) - {BLANK})
        given = sorted(set(cells) - {BLANK})
        if not dates_in_iso(asked) or dates_in_iso([*given, *asked]):
            return cells
        moments = self._table.times(column).values
        if moments.dtype.kind != "M":
            raise self._table.fault(f"{column!r} must hold dates such as 2024-01-31", column=column)
        return pd.Series(in_iso(moments[cells.index]), cells.index, str).replace("NaT", BLANK)

    def _without_contradictions(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows that give one observation two values are refused, if a round asks for it."""
        keys = [*observations.ids_of(self._contest, rows), AS_OF]
        is_contradicted = rows.duplicated(keys, keep=False)
        if not is_contradicted.any():
            return rows
        numbered = rows.assign(**{ROW: rows.index})
        first_rows = numbered.groupby(keys, dropna=False)[ROW].transform("first")
        seconds = rows[rows.duplicated(keys)].drop_duplicates(keys[:-1])
        positions = self._asked.locate(seconds)
        text = "gives another truth than line {} does for the same observation"
        advice = "keep one row for each series and date, or tell versions apart by as_of"
        raise_together(
            self._table.fault(text.format(self._table.lines[first_rows[row]]), row, advice=advice)
            for row in seconds.index[np.unique(positions[positions >= 0])]
        )
        count = plural(is_contradicted.sum(), "row")
        self._table.note(
            f"left out {count} that contradict each other, and that no round asks for."
        )
        return rows[~is_contradicted]

    def _refuse_undefined(self, rows: pd.DataFrame, column: str) -> None:
        """Only a truth that will be scored must suit the score."""
        undefined = self._contest.metric.undefined
        if not undefined:
            return
        latest = observations.latest_of(self._contest, rows.sort_values(AS_OF, kind="stable"))
        positions = self._asked.locate(latest)
        positions = positions[positions >= 0]
        is_faulty = np.zeros(len(self._table), bool)
        y = self._asked.truths_in(latest, positions)
        is_faulty[latest.index[positions]] = undefined.find(y)
        self._table.refuse(is_faulty, column, undefined.reason)
