"""A hosted market's prediction when each question has several labels."""

from collections.abc import Sequence

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.evaluation.entries import sample_rows
from parimutuel.evaluation.screening import Timeline, no_surer_than
from parimutuel.market.joint.model import JointMarket
from parimutuel.workflows.publish import MOST_CELLS, Past, publish_timeline

_LEAST_ROWS = 200


def as_events(predictions: Floats) -> Floats:
    """From shape (rows, entrants, labels) to a row of two classes for each label of each row."""
    events = predictions.swapaxes(1, 2).reshape(-1, predictions.shape[1])
    return np.stack([1 - events, events], axis=2)


def publish_labels(history: Sequence[Past], closing: Floats) -> Floats:
    """As `publish`, for probabilities of shape (rows, entrants, labels) and truths of 0 and 1.

    Each label is screened as an event of its own. A `JointMarket` then combines the entrants.
    """
    n_labels, parts = closing.shape[2], [(closing, np.full(closing.shape[::2], np.nan))]
    room = max(_LEAST_ROWS, MOST_CELLS // (2 * closing[0].size))
    for n in reversed(range(len(history))):
        predictions, truth = (np.asarray(it, float) for it in history[n][:2])
        if len(truth):
            rows = sample_rows(np.flatnonzero(~np.isnan(truth[:, 0])), room)
            parts.insert(0, (predictions[rows], truth[rows]))
            if (room := room - len(rows)) <= 0:
                break
    entries, y = (np.concatenate(it) for it in zip(*parts, strict=True))
    rounds = np.repeat(np.arange(len(parts)), [truth.size for _, truth in parts])

    def combine(timeline: Timeline, events: Integers) -> Floats:
        is_past = ~timeline.closing
        past, new = timeline.entries[is_past], timeline.entries[~is_past]
        past, new = (
            it[:, :, 1].reshape(-1, n_labels, it.shape[1]).swapaxes(1, 2)
            for it in (past, no_surer_than(new, past))
        )
        marginals = JointMarket().fit(past, y[: len(past)]).predict_proba(new)
        return as_events(marginals[:, None])[events - is_past.sum(), 0]

    timeline = Timeline(as_events(entries), y.ravel(), rounds, np.zeros(y.size, np.intp))
    return publish_timeline(timeline, "classes", combine)[:, 1].reshape(-1, n_labels)
