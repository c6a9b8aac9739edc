"""A closed round's market, with the mean and the median that it is compared with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parimutuel.combining.totals.hierarchy import Hierarchy
from parimutuel.core.arrays import Floats, Integers, Mask, answered, answering, any_answered
from parimutuel.core.averages import mean_of_given
from parimutuel.core.parallel import at_most_rows, one_blas_thread
from parimutuel.targets.screen import Wild
from parimutuel.targets.tasks import Tasks
from parimutuel.workflows.contest.closed_rounds import ClosedRound, Entrant, Entries, Terms
from parimutuel.workflows.contest.fits import Fits
from parimutuel.workflows.contest.history import RoundHistory
from parimutuel.workflows.contest.publish import Published, publish
from parimutuel.workflows.contest.timeline import Timeline
from parimutuel.workflows.contest.totals.adding import Added, Backtest, Closing, add_up_market
from parimutuel.workflows.contest.trust import find_overfitted

_MOST_COMPARED = 20_000  # Of the public rows, and of the private.


class SetAside(NamedTuple):
    """Wild values of one round: an entrant's answers, or with no entrant, truths."""

    round: str
    entrant: int | None  # A position among those that were given.
    n_questions: int
    first_question: list[str]  # Its ids.


class Outcome(NamedTuple):
    # The market's predictions, and the entrants' mean and median, with a row of numbers for each.
    combined: dict[str, Floats]
    n_entrants: Integers  # For each question, those whose answers the market was made from.
    set_aside: list[SetAside]
    overfitted: list[int]  # Positions among the entrants. The market is made without them.
    added: Added


def combine(
    round: ClosedRound[Entrant],
    earlier: Sequence[ClosedRound[Entrant]],
    entrants: Sequence[Entrant],
    terms: Terms,
    *,
    learn: bool = True,
    totals: Hierarchy | None = None,
) -> Outcome:
    """`entrants` are those of this round and of the earlier ones. `totals` move only the market."""
    target = terms.target
    combined = _unanswered(round.n_questions, len(target.columns))
    n_entrants = np.zeros(round.n_questions, np.intp)
    set_aside = []
    questions = round.read_questions()
    entries = Entries(round, entrants, target)
    history = RoundHistory(round, earlier, entrants, terms)
    is_overfitted = np.zeros(len(entrants), bool)
    if terms.is_fixed and learn:
        is_overfitted = _find_overfitted(round, entries, terms)
    alone = terms.marginal()
    fits = Fits(alone.target, alone.metric)
    weights = np.full((round.n_questions, len(entrants) if target.is_joint else 0), np.nan)
    backtest = None
    for part, given in entries.in_parts(np.arange(round.n_questions)):
        is_answered = any_answered(given)
        if not is_answered.any():
            continue
        rows = part[is_answered]
        predictions = given if is_answered.all() else given[is_answered]
        series = history.series_of(questions.take(rows))
        past = history.newest_first() if learn else []
        timeline = Timeline.of(past, target.marginals(predictions), series, target.truth_shape)
        timeline.predictions[:, is_overfitted] = np.nan
        with one_blas_thread():
            are_series = (history.is_about_time and learn) or not target.is_in_tables
            published = publish(
                timeline, alone.target, alone.metric, are_series=are_series, fits=fits
            )
        if totals and backtest is None:  # Each part has the same earlier rows.
            backtest = Backtest.of(history, timeline, published)
        is_wild = published.wild.predictions[timeline.closing]
        predictions[is_wild] = np.nan
        is_heard = answering(predictions) & ~is_overfitted & any_answered(published.market)[:, None]
        n_entrants[rows] = is_heard.sum(axis=1)
        if not target.is_joint:
            combined["market"][rows] = published.market.reshape(len(rows), -1)
            combined["mean"][rows] = mean_of_given(predictions).reshape(len(rows), -1)
        elif published.weights is not None:
            is_used = any_answered(published.market)[:, None] & ~is_wild
            weights[rows] = np.where(is_used, published.weights, np.nan)
        combined["median"][rows] = target.median(predictions).reshape(len(rows), -1)
        set_aside += _newly_set_aside(history, timeline, published)
        set_aside += _set_aside(round, rows, Wild(is_wild, np.zeros(len(rows), bool)))
    if target.is_joint:
        combined |= _draw(round, entrants, terms, weights)
    added = Added()
    if totals:  # Only now, since a total and its parts may be in different parts of the round.
        closing = Closing(questions, combined["market"], n_entrants)
        combined["market"], added = add_up_market(closing, backtest, totals, terms)
    amounts = target.amounts(combined["market"])
    amounts[:] = terms.values.nearest(amounts)
    return Outcome(combined, n_entrants, set_aside, np.flatnonzero(is_overfitted).tolist(), added)


def _unanswered(n_questions: int, n_columns: int) -> dict[str, Floats]:
    shape = n_questions, n_columns
    return {name: np.full(shape, np.nan) for name in ("market", "mean", "median")}


def _draw(
    round: ClosedRound[Entrant], entrants: Sequence[Entrant], terms: Terms, weights: Floats
) -> dict[str, Floats]:
    """The market and the mean of a joint kind, which need the whole round at once."""
    tasks = Tasks.of(round.read_questions().to_pydict(), terms.compound)
    rows = np.arange(round.n_questions)

    def predictions_of(place: int) -> Floats:
        return Entries(round, [entrants[place]], terms.target).at(rows)[:, 0]

    equal = np.where(np.isnan(weights), np.nan, 1.0)
    return {
        "market": terms.target.draw(predictions_of, weights, tasks),
        "mean": terms.target.draw(predictions_of, equal, tasks),
    }


def _find_overfitted(round: ClosedRound[Entrant], entries: Entries[Entrant], terms: Terms) -> Mask:
    known = round.read_truth(round.closes)
    y = known.y if known else np.full(round.n_questions, np.nan)
    most = min(_MOST_COMPARED, entries.most_rows // 2 + 1)
    public, private = (
        rows[at_most_rows(len(rows), most)]
        for rows in map(np.flatnonzero, (answered(y), ~answered(y)))
    )
    alone = terms.marginal()
    at = entries.marginals_at
    return find_overfitted(alone.target, alone.metric, at(public), y[public], at(private))


def _newly_set_aside(
    history: RoundHistory[Entrant], timeline: Timeline, published: Published
) -> list[SetAside]:
    """In the rows whose truths have come since the last round closed."""
    n_past = timeline.round[-1]
    is_new = answered(timeline.y) & (timeline.known_at == n_past - 1)
    found = []
    for own in np.unique(timeline.round[is_new]):
        round = history.rounds[own - n_past]
        rows_read, _ = history.read(round)
        is_own = is_new & (timeline.round == own)
        wild = Wild(published.wild.predictions[is_own], published.wild.truths[is_own])
        found += _set_aside(round, rows_read[timeline.place[is_own]], wild)
    return found


def _set_aside(round: ClosedRound[Entrant], rows: Integers, wild: Wild) -> list[SetAside]:
    """`wild` is of the round's questions at `rows`."""
    by_entrant: dict[int | None, Mask] = {None: wild.truths, **dict(enumerate(wild.predictions.T))}
    found = {entrant: rows[is_wild] for entrant, is_wild in by_entrant.items() if is_wild.any()}
    if not found:
        return []
    first_rows = [own[0] for own in found.values()]
    first_ids = round.read_questions().take(first_rows).to_pylist()
    return [
        SetAside(round.name, entrant, len(own), list(ids.values()))
        for (entrant, own), ids in zip(found.items(), first_ids, strict=True)
    ]
