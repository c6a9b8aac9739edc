"""How much lower a method's score is than a reference's, on the same questions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats

_LARGEST_LOSS = 1e140  # Its square must not overflow.


class Skill(NamedTuple):
    """For each method; NaN for one that shares no question with the reference."""

    skill: Floats  # 1 less the ratio of the two scores.
    standard_error: Floats  # Taking the questions as independent.
    reference_loss: Floats  # Its mean on those questions.


def pair_with(losses: Floats, reference: Floats) -> Floats:
    """All that skill needs of losses of shape (questions, methods), as sums that can be added up.

    NaN is a question that was not answered.
    """
    is_shared = ~np.isnan(losses + reference[:, None])
    own = np.where(is_shared, np.minimum(losses, _LARGEST_LOSS), 0)
    theirs = np.where(is_shared, np.minimum(reference[:, None], _LARGEST_LOSS), 0)
    terms = (is_shared, own, theirs, own**2, own * theirs, theirs**2)
    return np.array([term.sum(axis=0) for term in terms])


def skill(sums: Floats, from_loss: Callable[[float], float] = float) -> Skill:
    """From the sums of `pair_with`. `from_loss` gives the score of a mean loss.

    Examples:
        >>> losses = np.array([[1, 2, 3], [100, 200, np.nan]])
        >>> skill(pair_with(losses, reference=losses[:, 1])).skill.tolist()
        [0.5, 0.0, -0.5]
    """
    count, own, theirs, own_squares, products, their_squares = sums
    score = np.vectorize(from_loss, otypes=[float])
    with np.errstate(all="ignore"):  # The reference may be perfect, or the questions too few.
        ratio = own / theirs
        residuals = own_squares - 2 * ratio * products + ratio**2 * their_squares
        error = np.sqrt(np.maximum(residuals, 0) * count / (count - 1))
        reference = score(theirs / count)
        relative = score(own / count) / reference
        standard_error = score((own + error) / count) / reference - relative
        relative[(count > 0) & (own == theirs)] = 1
        return Skill(1 - relative, standard_error, theirs / count)
