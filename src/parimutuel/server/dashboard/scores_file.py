"""`scores.csv`: a row for each entrant and group of questions."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from parimutuel.server.dashboard.breakdown import Breakdown, Choice
from parimutuel.server.models import Contest
from parimutuel.server.scoring import standings
from parimutuel.tables.write import Column, csv_bytes

_PARTS = ("spread", "too_high", "too_low")


def scores_csv(contest: Contest, by: Sequence[str], choice: Choice) -> bytes:
    by = list(dict.fromkeys(by))
    data = standings.read(contest)
    if "truths" not in data:
        names = ["entrant", *by, "n", "score", "market_score"]
        return csv_bytes([Column(name, []) for name in dict.fromkeys(names)])
    breakdown = Breakdown(contest, data, choice)
    cells, sums = breakdown.by(by)
    entrant, group = np.nonzero(sums.n_losses[:, : len(breakdown.entrants)].T)
    own = sums.at((group, entrant))

    figures: dict[str, object] = {
        "n": own.n_questions.astype(int),
        "score": breakdown.score_of(own.loss, own.n_losses),
        "market_score": breakdown.score_of(own.rivals_loss[:, 0], own.n_losses),
    }
    if breakdown.reference != breakdown.market:
        figures["reference_score"] = breakdown.score_of(own.rivals_loss[:, 1], own.n_losses)
    for name, part in zip(_PARTS, own.parts.T, strict=False):
        figures[name] = breakdown.score_of(part, own.n_losses)
    for band, n_covered in zip(breakdown.bands, own.n_covered.T, strict=True):
        figures[f"covered_{100 * band.chance:g}"] = n_covered / own.n_questions
    if breakdown.metric.name != contest.metric.name:
        figures["metric"] = pa.repeat(breakdown.metric.name, len(group))

    columns = [Column("entrant", pa.array(breakdown.names).take(entrant))]
    for name, own_cells in zip(by, cells, strict=True):
        is_taken = name in {"entrant", *figures}
        texts = pa.array(own_cells, pa.string()).take(group)
        columns.append(Column(f"id_{name}" if is_taken else name, texts))
    return csv_bytes([*columns, *map(Column, figures, figures.values())])
