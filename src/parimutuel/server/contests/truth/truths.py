"""A round's truth, which changes a row at a time and keeps every version."""

from datetime import datetime
from typing import NamedTuple, Self

import numpy as np
from django.utils import timezone
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Integers, Mask, answered
from parimutuel.server.models import Blob, Round, Truth, read_arrays
from parimutuel.targets.target import Target

# A question's status is stored as its position here. One that is held keeps its own underneath.
STATUSES = ("unknown", "provisional", "final", "void", "held")
UNKNOWN, PROVISIONAL, FINAL, VOID, HELD = range(len(STATUSES))
Statuses = NDArray[np.uint8 | np.intp]


class Known(NamedTuple):
    """For each question. `y` is NaN unless it is to be scored."""

    y: Floats
    status: Statuses
    is_public: Mask  # On a fixed test set.
    held: Floats  # A truth that waits for an organiser's word; else NaN.
    is_confirmed: Mask  # By an organiser, so it is not held again.

    @classmethod
    def stored_in(cls, sha256: str) -> Self:
        arrays = read_arrays(sha256)
        # Release 0.1.0 held nothing.
        arrays.setdefault("held", np.full(arrays["y"].shape, np.nan))
        arrays.setdefault("is_confirmed", np.zeros(len(arrays["y"]), bool))
        return cls(**arrays)

    @property
    def is_held(self) -> Mask:
        return answered(self.held)

    @property
    def is_scored(self) -> Mask:
        return np.isin(self.shown_status, [PROVISIONAL, FINAL])

    @property
    def shown_status(self) -> Statuses:
        return np.where(self.is_held, HELD, self.status)

    @property
    def given(self) -> Floats:
        """Each truth as it was given, whether or not it is held."""
        return np.where(np.isnan(self.held), self.y, self.held)

    def as_text(self, target: Target, question: int) -> str:
        status = self.status[question]
        if not np.isnan(self.held[question]).all():
            return "waiting for the organisers"
        if status == UNKNOWN:
            return ""
        if status == VOID:
            return "void"
        text = target.show_truth(self.y[question])
        return f"{text} (provisional)" if status == PROVISIONAL else text

    def set(self, rows: Integers, y: Floats, status: Statuses | int) -> None:
        """A truth that is only repeated stays held, or confirmed."""
        is_new = ~are_same(self.given[rows], y)
        self.y[rows[is_new]] = y[is_new]
        self.held[rows[is_new]] = np.nan
        self.is_confirmed[rows[is_new]] = False
        self.status[rows] = status

    def hold(self, rows: Integers) -> None:
        self.held[rows] = self.y[rows]
        self.y[rows] = np.nan

    def confirm(self, rows: Integers) -> None:
        self.y[rows] = self.given[rows]
        self.held[rows] = np.nan
        self.is_confirmed[rows] = True


def read_known(truth: Truth) -> Known:
    return Known.stored_in(truth.arrays_id)


def unknown(round: Round) -> Known:
    """The truth before any is given. No row is public."""
    n_questions = round.n_questions
    shape = (n_questions, *round.contest.target.truth_shape)
    return Known(
        y=np.full(shape, np.nan),
        status=np.full(n_questions, UNKNOWN, np.uint8),
        is_public=np.zeros(n_questions, bool),
        held=np.full(shape, np.nan),
        is_confirmed=np.zeros(n_questions, bool),
    )


def changed_rows(before: Known | None, after: Known) -> Integers:
    if before is None:
        return np.flatnonzero((after.status != UNKNOWN) | after.is_public)
    has_new_status = before.shown_status != after.shown_status
    has_new_usage = before.is_public != after.is_public
    return np.flatnonzero(has_new_status | has_new_usage | has_new_value(before, after))


def has_new_value(before: Known, after: Known) -> Mask:
    return ~are_same(before.given, after.given)


def add_version(
    round: Round, known: Known, *, file: Blob | None = None, recorded: datetime | None = None
) -> Truth:
    """The caller must hold the contest's lock. By default the version is recorded as of now."""
    contest = round.contest
    contest.outdate_standings()
    status = known.shown_status
    sizes = np.bincount(status, minlength=len(STATUSES))
    counts = dict(zip(STATUSES, sizes.tolist(), strict=True))
    if contest.is_fixed:
        counts["public"] = int(known.is_public.sum())
    return round.truths.create(
        arrays=Blob.of_arrays(**known._asdict()).store(),
        counts=counts,
        file=file,
        recorded=recorded or timezone.now(),
    )


def are_same(one: Floats, other: Floats) -> Mask:
    """By row. To have no truth is the same too."""
    is_same = (one == other) | (np.isnan(one) & np.isnan(other))
    return np.asarray(is_same.all(axis=tuple(range(1, one.ndim))))
