"""The standings, worked out whole from the closed rounds and their latest truth."""

import hashlib
from dataclasses import dataclass, field

import numpy as np
from django.db import transaction
from django.db.models import Max

from parimutuel.core.arrays import Mask, answered
from parimutuel.core.parallel import one_blas_thread
from parimutuel.core.state import State
from parimutuel.evaluation.copies import near_copies
from parimutuel.report.summary import plain
from parimutuel.server.models import Contest, Entrant, Round, Standings, Submission, Truth
from parimutuel.server.scoring.already_out import already_out
from parimutuel.server.scoring.holding import count_waiting, hold_doubtful_truths
from parimutuel.server.scoring.public_scores import score_public_rows
from parimutuel.server.scoring.scores import Scores, score_by_losses, score_whole_set
from parimutuel.server.scoring.stored_rounds import used_by_market, with_latest_truths
from parimutuel.server.scoring.tallies import BASELINES, tally_rounds
from parimutuel.server.scoring.wealth import earned_wealth, wealth_in_hindsight

_MOST_PAIRS = 50  # Of near-copies.
_LEAST_TO_CALIBRATE = 10


@dataclass
class _Snapshot:
    """All that the standings depend on, as of one revision. What it points to never changes."""

    revision: int
    rounds: list[tuple[Round, Truth]]
    entrants: list[int] = field(default_factory=list)  # In the order that breaks ties.
    benchmarks: list[int] = field(default_factory=list)  # With those that are not designated.
    uploads: list[Submission] = field(default_factory=list)  # To a fixed test set that is open.
    n_damaged: int = 0  # Uploads.

    def fingerprint(self, contest: Contest) -> str:
        keys = [truth.pk for _, truth in self.rounds], [upload.pk for upload in self.uploads]
        settings = contest.least_coverage, contest.time_columns, contest.zone_name
        inputs = keys, self.entrants, self.benchmarks, self.n_damaged, settings
        return hashlib.sha256(repr(inputs).encode()).hexdigest()


def score(contest: Contest) -> None:
    """Safe to repeat, and never replaces newer standings."""
    snapshot = _take_snapshot(contest)
    while hold_doubtful_truths(contest):  # After the snapshot, so that no truth slips in between.
        snapshot = _take_snapshot(contest)
    inputs = snapshot.fingerprint(contest)
    older = Contest.objects.filter(pk=contest.pk, scored_revision__lt=snapshot.revision)
    before = Standings.objects.filter(pk=contest.pk).values_list("data", flat=True).first() or {}
    # As after a close whose truth is yet to come.
    unchanged = older.filter(standings__data__inputs=inputs)
    with transaction.atomic():
        contest.lock()
        if unchanged.update(scored_revision=snapshot.revision):
            return
    left_out = already_out(contest, [round for round, _ in snapshot.rounds])
    if snapshot.uploads:
        round, truth = snapshot.rounds[0]
        data, records = score_public_rows(round, truth, snapshot.uploads)
    else:
        wealth_before = before.get("wealth", [])
        with one_blas_thread():
            data, records = _score_closed_rounds(contest, snapshot, left_out, wealth_before)
    held = {
        round.name: count_waiting(truth, left_out[round.name]) for round, truth in snapshot.rounds
    }
    data |= {"held": sum(held.values()), "held_in": [name for name in held if held[name]]}
    data["already_out"] = sum(int(is_out.sum()) for is_out in left_out.values())
    standings = Standings(contest=contest, data=plain(data) | {"inputs": inputs})
    changed = [Entrant(pk=key, record=plain(record)) for key, record in records.items()]
    with transaction.atomic():
        if older.update(scored_revision=snapshot.revision):
            standings.save()
            contest.entrants.exclude(pk__in=records).update(record={})
            Entrant.objects.bulk_update(changed, ["record"], batch_size=200)


@transaction.atomic
def _take_snapshot(contest: Contest) -> _Snapshot:
    contest.lock()
    contest.refresh_from_db(
        fields=["revision", "least_coverage", "date_column", "horizon_column", "zone_name"]
    )
    scored = contest.rounds.all() if contest.is_fixed else contest.rounds.exclude(published=None)
    rounds = with_latest_truths(scored)
    uploads = Submission.objects.filter(
        round__in=[round for round, _ in rounds], entrant__is_disqualified=False, is_damaged=False
    )
    if rounds and not rounds[0][0].published:
        return _Snapshot(contest.revision, rounds if uploads else [], uploads=list(uploads))
    last = uploads.filter(is_counted=True).values_list("entrant").annotate(at=Max("arrived"))
    entrants = [key for key, _ in last.order_by("at", "entrant")]
    used = used_by_market(uploads.filter(is_counted=True)).values_list("entrant", flat=True)
    benchmarks = sorted(set(entrants) - set(used))
    n_damaged = contest.damaged_uploads.count()
    return _Snapshot(contest.revision, rounds, entrants, benchmarks, n_damaged=n_damaged)


def _score_closed_rounds(
    contest: Contest, snapshot: _Snapshot, left_out: dict[str, Mask], wealth_before: list[State]
) -> tuple[State, dict[int, State]]:
    """The standings, and each entrant's record."""
    # The benchmarks come last, so that the entrants that the market uses are a slice.
    keys = sorted(snapshot.entrants, key=lambda key: (key in snapshot.benchmarks, key))
    n_used = len(set(keys) - set(snapshot.benchmarks))
    tallies = tally_rounds(contest, snapshot.rounds, left_out, len(keys)) if keys else []
    if not tallies:
        return {}, {}
    if contest.metric.row_loss:
        scores = score_by_losses(contest, tallies, keys)
    else:
        scores = score_whole_set(contest, *snapshot.rounds[0], tallies[0], keys)

    parts = [tally.for_entrants(keys, tally.predictions.values) for tally in tallies]
    predictions = np.concatenate(parts)
    y = np.concatenate([tally.predictions.y for tally in tallies])
    used = predictions[:, :n_used]
    wealth = earned_wealth(contest, left_out, tallies, keys[:n_used])
    is_earned = wealth is not None
    if wealth is None:
        wealth = wealth_in_hindsight(contest.target, tallies, keys, used, y, wealth_before)
    case, predictions, y = contest.target.as_cases(predictions, y)
    pairs = near_copies(predictions[:, :n_used])[:_MOST_PAIRS] if n_used else []

    def curves(column: int) -> State:
        pair = predictions[:, column], predictions[:, len(keys) + BASELINES.index("market")]
        is_shared = answered(pair[0]) & answered(pair[1])
        found = {
            "beside_market": np.column_stack([scores.shared[:, column], scores.market[:, column]])
        }
        # Chosen classes are no probabilities, so they have no calibration.
        if is_shared.sum() < _LEAST_TO_CALIBRATE or contest.metric.decider:
            return found
        own, of_market = (case.calibrate(given[is_shared], y[is_shared]) for given in pair)
        return found | {"calibration": own, "market_calibration": of_market}

    truth_of = {round.name: truth.pk for round, truth in snapshot.rounds}
    n_losses = sum(tally.n_losses for tally in tallies)
    n_questions = sum(tally.n_questions for tally in tallies)
    n_of_market = n_questions
    if contest.metric.row_loss:  # Otherwise a row that is left out counts as the base rate.
        n_of_market -= sum(tally.n_without_market for tally in tallies)
    data = {
        "n_questions": n_questions,
        "n_of_market": n_of_market,
        "n_provisional": sum(tally.n_provisional for tally in tallies),
        "rounds": [tally.name for tally in tallies],
        "truths": [truth_of[tally.name] for tally in tallies],
        "is_sampled": any(len(tally.predictions.y) < tally.n_questions for tally in tallies),
        "entrants": _ranked(contest, snapshot, keys, scores, n_losses, wealth[-1]["shares"]),
        "house": wealth[-1]["house"],
        "wealth": wealth,
        "is_credit_earned": is_earned,
        "copies": [[keys[first], keys[second]] for first, second in pairs],
    }
    for column, name in enumerate(BASELINES, len(keys)):
        data[name] = curves(column) | _overall(scores, column)
    return data, {key: curves(column) for column, key in enumerate(keys)}


def _overall(scores: Scores, column: int) -> State:
    return {
        "score": scores.overall[column],
        "shared_score": scores.shared[-1, column],
        "market_score": scores.market[-1, column],
    }


def _ranked(
    contest: Contest,
    snapshot: _Snapshot,
    keys: list[int],
    scores: Scores,
    n_losses: int,
    credit: dict[str, float],
) -> list[State]:
    """By their skill: first those who answered enough to be ranked, and then the rest."""
    place = {key: i for i, key in enumerate(keys)}
    coverage = scores.counts.sum(axis=0) / n_losses
    # Skill must rest on as large a share of the questions that it can be taken from.
    is_ranked = np.minimum(coverage, scores.share_compared) >= contest.least_coverage
    # Rounded, so that equal predictions tie; the sort keeps the earlier upload first.
    merit = np.nan_to_num(scores.skill.skill, nan=-np.inf, neginf=-np.inf).round(9)
    # Against a median that is perfect, only the scores tell the others apart.
    sign = -1 if contest.metric.higher_is_better else 1
    costs = np.where(np.isinf(merit), sign * scores.overall, 0)
    scored = [place[key] for key in snapshot.entrants if coverage[place[key]]]
    order = sorted(scored, key=lambda i: (not is_ranked[i], -merit[i], costs[i]))
    return [
        {
            "id": keys[i],
            "rank": rank if is_ranked[i] else None,
            "skill": scores.skill.skill[i],
            "skill_error": scores.skill.standard_error[i],
            **_overall(scores, i),
            "share_shared": scores.share_shared[i],
            "compared_score": scores.compared[i],
            "median_score": scores.median_overall[i],
            "coverage": coverage[i],
            "credit": credit.get(str(keys[i]), 0.0),
        }
        for rank, i in enumerate(order, 1)
    ]
