"""A round's answers as a file in the layout that entrants upload."""

import pyarrow as pa

from parimutuel.core.arrays import Floats
from parimutuel.server.models import Round
from parimutuel.tables.write import Column, csv_bytes


def shaped_as_submission(round: Round, questions: pa.Table, values: Floats) -> bytes:
    answers = map(Column, round.contest.target.columns, values.T)
    return csv_bytes([*id_columns(questions), *answers])


def id_columns(questions: pa.Table) -> list[Column]:
    return list(map(Column, questions.column_names, questions.columns))
