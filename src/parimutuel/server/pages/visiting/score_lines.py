"""One method's figures on one group of questions, for a row of a table."""

from typing import NamedTuple

import numpy as np

from parimutuel.evaluation.breakdown import Sums
from parimutuel.server.dashboard.breakdown import Breakdown
from parimutuel.server.pages.comparison import Comparison


class ScoreLine(NamedTuple):
    n_questions: int
    comparison: Comparison  # With the reference.
    parts: list[float]  # Of the score: spread, too high and too low.
    leanings: list[float]  # The shares of questions on which it was too high, and too low.
    coverages: list[float]


def score_line(breakdown: Breakdown, sums: Sums, group: int, method: int) -> ScoreLine:
    """The method must have answered some of the group's questions."""
    own = sums.at((group, method))
    losses = np.array([own.loss, own.rivals_loss[1], *own.parts])
    score, reference, *parts = breakdown.score_of(losses, own.n_losses).tolist()
    return ScoreLine(
        n_questions=int(own.n_questions),
        comparison=Comparison(score, reference, breakdown.metric),
        parts=parts,
        leanings=(own.n_leaning / own.n_questions).tolist(),
        coverages=(own.n_covered / own.n_questions).tolist(),
    )


def method_name(breakdown: Breakdown, method: int, article: str = "the") -> str:
    name = breakdown.names[method]
    return name if method < len(breakdown.entrants) else f"{article} {name}"
