"""From a contest's observed series to the truths of the rounds that ask for them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from parimutuel.core.arrays import Floats, Mask, answered
from parimutuel.core.checks import plural
from parimutuel.server.contests.truth import observations
from parimutuel.server.contests.truth.dated_questions import DatedQuestions
from parimutuel.server.contests.truth.truth_changes import apply_change
from parimutuel.server.contests.truth.truths import (
    FINAL,
    PROVISIONAL,
    UNKNOWN,
    VOID,
    Known,
    are_same,
)
from parimutuel.server.models import Blob, Contest, Round
from parimutuel.server.people.access import Caller, Scope


class Observed(NamedTuple):
    """For each question: its observation, which is NaN if there is none."""

    y: Floats
    is_provisional: Mask

    @classmethod
    def of(cls, asked: DatedQuestions, rows: pd.DataFrame) -> "Observed":
        positions = asked.locate(rows)
        is_provisional = np.append(rows[observations.IS_PROVISIONAL].to_numpy(bool), False)
        return cls(asked.truths_in(rows, positions), is_provisional[positions])

    def at(self, part: slice) -> "Observed":
        return Observed(self.y[part], self.is_provisional[part])

    def set_in(self, known: Known, is_set: Mask) -> None:
        status = np.where(self.is_provisional[is_set], PROVISIONAL, FINAL)
        known.set(np.flatnonzero(is_set), self.y[is_set], status)


@dataclass
class Reached:
    """What some observations did to one contest's rounds."""

    rounds: list[str] = field(default_factory=list)  # Those whose truth changed.
    changes: Counter[str] = field(default_factory=Counter)  # Of questions, by what happened.
    n_void: int = 0  # Questions that stay void.
    n_corrected: int = 0  # Those that keep an organiser's correction.


def update(
    caller: Caller,
    asked: DatedQuestions,
    before: Observed,
    after: Observed,
    file: Blob,
    *,
    confirm: bool,
) -> Reached:
    """Set the truths that are in `after`. A correction stays until its observation is revised."""
    reached = Reached()

    def edit(part: slice, known: Known) -> None:
        new = after.at(part)
        is_listed = answered(new.y)
        is_void = is_listed & (known.status == VOID)
        was_corrected = answered(known.given) & ~are_same(known.given, new.y)
        stays_corrected = is_listed & was_corrected & are_same(before.y[part], new.y)
        is_set = is_listed & ~is_void & ~stays_corrected
        new.set_in(known, is_set)
        if confirm:
            known.confirm(np.flatnonzero(is_set))
        reached.n_void += int(is_void.sum())
        reached.n_corrected += int(stays_corrected.sum())

    for round, part in asked.by_round():
        if answered(after.y[part]).any():
            scope = Scope(caller, asked.contest, round)
            changed = apply_change(scope, partial(edit, part), file, how=" from observations")
            reached.changes.update(changed.counts)
            if changed.counts:
                reached.rounds.append(round.name)
    return reached


def give_known_truths(caller: Caller, contest: Contest, rounds: Sequence[Round]) -> list[str]:
    """To these rounds' questions that have none. Returns notes. The contest must be locked."""
    if not rounds or not contest.observations.exists():
        return []
    asked = DatedQuestions.of_all_rounds(contest)  # All, since they show how dates are written.
    observed = Observed.of(asked, observations.read_series(contest))
    if undefined := contest.metric.undefined:
        observed.y[undefined.find(observed.y)] = np.nan

    def edit(part: slice, known: Known) -> None:
        own = observed.at(part)
        own.set_in(known, answered(own.y) & (known.status == UNKNOWN))

    n_given = 0
    for round, part in asked.by_round():
        if round in rounds and answered(observed.y[part]).any():
            scope = Scope(caller, contest, round)
            changed = apply_change(scope, partial(edit, part), how=" from observations")
            n_given += changed.counts.total()
    if not n_given:
        return []
    return [f"Gave {plural(n_given, 'question')} the truth that has already been observed."]
