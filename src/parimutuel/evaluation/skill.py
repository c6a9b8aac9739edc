"""Ranking entrants who answered different questions, and scores that do not leak a test set."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.averages import quantile_of_given
from parimutuel.core.checks import as_floats, refuse_first

# An entrant with this many times the median entrant's loss is no guide to a question's difficulty.
_OUTSIDE_THE_FIELD = 5.0
_LARGEST_LOSS = 1e100
_MOST_SWEEPS = 200


class Skill(NamedTuple):
    """For each entrant; NaN for one that shares no question with the others.

    Attributes:
        skill: What ranks: the share of the median entrant's loss that it saves, over all the
            questions. At most 1, and below 0 for one that is worse.
        standard_error: That of `skill`, taking the questions as independent.
        relative_loss: Its loss over the median entrant's, on the questions that it answered.
    """

    skill: Floats
    standard_error: Floats
    relative_loss: Floats


def skill(losses: ArrayLike) -> Skill:
    """From losses of shape (questions, entrants), which are NaN where there was no answer.

    A loss is modelled as the question's difficulty times the entrant's relative loss. A skipped
    question is charged at the entrant's own rate or the median entrant's, whichever is worse.
    Entrants who answer everything are thus ranked by their mean loss.

    Examples:
        >>> skill([[1, 2, 3], [100, 200, np.nan]]).skill.round(2).tolist()
        [0.5, 0.0, -0.5]
    """
    values = _as_losses(losses, "(questions, entrants)")
    field = _field(values)
    values = values[(~np.isnan(values[:, field])).sum(axis=1) >= np.clip(field.sum(), 1, 2)]
    here = ~np.isnan(values)
    values = np.nan_to_num(values)
    difficulty = _difficulty(values[:, field], 1.0 * here[:, field])
    if not difficulty.any():  # The field is perfect, so others are measured by their own loss.
        difficulty = np.full(len(values), values.sum() / max(here.sum(), 1) or 1.0)
    faced = difficulty @ here
    faced[faced == 0] = np.nan
    relative = values.sum(axis=0) / faced
    counted = np.where(relative < 1, faced / (difficulty.sum() or 1), 1)

    # A difficulty leans toward each loss that it was made from; this undoes that.
    own = here * np.where(field, np.nan_to_num(relative), 0)
    everyone = own.sum(axis=1, keepdims=True)
    stretch = np.divide(everyone, everyone - own, out=np.ones(own.shape), where=everyone > own)
    residuals = here * (values - np.outer(difficulty, relative)) * stretch
    n_answered = here.sum(axis=0)
    variance = (
        (residuals**2).sum(axis=0) * n_answered / np.where(n_answered > 1, n_answered - 1, np.nan)
    )
    return Skill((1 - relative) * counted, np.sqrt(variance) / faced * counted, relative)


def ladder(losses: ArrayLike, *, blank: ArrayLike | None = None) -> Floats:
    """The score to show after each of an entrant's uploads (Blum & Hardt 2015).

    It has three significant digits, and moves only when an upload beats the one that set it by
    two standard errors of their difference. With the paper's one, a change in a single row would
    always be enough, and so would show that row's truth.

    Args:
        losses: Shape (uploads, public rows), in order of arrival; NaN where a row was left out.
        blank: The loss charged for a row left out: one number, or one for each row. Without it
            such an upload moves nothing, since a mean over chosen rows would give them away.

    Examples:
        >>> ladder([[1, 0, 1, 1], [0, 0, 1, 1], [0, 0, 0, 0]]).tolist()
        [0.75, 0.75, 0.0]
    """
    uploads = _as_losses(losses, "(uploads, rows)")
    if blank is not None:
        uploads = np.where(np.isnan(uploads), as_floats(blank, "blank"), uploads)
    return climb_ladder(uploads, float)


def climb_ladder(uploads: Floats, from_loss: Callable[[float], float]) -> Floats:
    """As `ladder`, showing the score that `from_loss` gives for each mean loss."""
    shown = np.empty(len(uploads))
    score = np.nan
    best = None
    for n, upload in enumerate(uploads):
        mean = upload.mean() if upload.size else np.nan
        margin = 0 if best is None else 2 * (upload - best).std() / np.sqrt(len(upload))
        if mean < (np.inf if best is None else best.mean() - margin):
            score = float(f"{from_loss(mean):.3g}")
            best = upload
        shown[n] = score
    return shown


def _as_losses(losses: ArrayLike, shape: str) -> Floats:
    values = as_floats(losses, "losses")
    if values.ndim != 2:
        raise ValueError(f"losses must have shape {shape}, not {values.shape}")
    refuse_first(values < 0, lambda t, i: f"losses[{t}, {i}] is {values[t, i]}, which is negative")
    return np.minimum(values, _LARGEST_LOSS)


def _field(losses: Floats) -> Mask:
    """The entrants whose losses say how hard each question was."""
    losses = losses[(~np.isnan(losses)).sum(axis=1) > 1]
    here = ~np.isnan(losses)
    if not losses.size:
        return np.zeros(losses.shape[1], bool)
    usual = quantile_of_given(losses, 0.5, axis=1) @ here
    rough = np.nansum(losses, axis=0) / np.where(here.any(axis=0), usual + 1e-100, np.nan)
    return rough <= _OUTSIDE_THE_FIELD * quantile_of_given(rough, 0.5, axis=0)


def _difficulty(losses: Floats, here: Floats) -> Floats:
    """The median entrant's loss on each question, by iterative proportional fitting."""
    by_question = losses.sum(axis=1)
    by_entrant = losses.sum(axis=0)
    if not by_question.any():
        return by_question
    relative = np.ones(len(by_entrant))
    for _ in range(_MOST_SWEEPS):
        difficulty = by_question / np.maximum(here @ relative, 1e-150)
        before = relative
        relative = by_entrant / np.maximum(difficulty @ here, 1e-150)
        if np.allclose(relative, before, rtol=1e-10, atol=0):
            break
    return difficulty * (np.median(relative[here.any(axis=0)]) or relative.mean())
