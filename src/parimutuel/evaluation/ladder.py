"""Scores that can be shown after each upload without giving a test set away."""

from collections.abc import Callable

import numpy as np

from parimutuel.core.arrays import Floats


def climb_ladder(uploads: Floats, from_loss: Callable[[float], float] = float) -> Floats:
    """The score to show after each of an entrant's uploads (Blum & Hardt 2015).

    `uploads` holds the losses, with shape (uploads, public rows), in order of arrival. The score
    has three significant digits, and moves only when an upload beats the one that set it by two
    standard errors of their difference. With the paper's one, a change in a single row would
    always be enough, and so would show that row's truth.

    Examples:
        >>> climb_ladder(np.array([[1, 0, 1, 1], [0, 0, 1, 1], [0, 0, 0, 0]])).tolist()
        [0.75, 0.75, 0.0]
    """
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
