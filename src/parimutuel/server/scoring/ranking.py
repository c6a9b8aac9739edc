"""The standings, worked out whole from the closed rounds and their latest truth."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Max

from parimutuel.core.arrays import Floats, answered
from parimutuel.core.parallel import one_blas_thread
from parimutuel.evaluation.copies import near_copies
from parimutuel.evaluation.skill import skill
from parimutuel.report.summary import plain
from parimutuel.server.models import Contest, Entrant, Round, Standings, Submission, Truth
from parimutuel.server.scoring.public_scores import score_public_rows
from parimutuel.server.scoring.tallies import BASELINES, tally_rounds
from parimutuel.server.scoring.wealth import wealth_over_time
from parimutuel.workflows.closed_rounds import for_methods

_MOST_PAIRS, _LEAST_TO_CALIBRATE = 50, 10


@dataclass
class _Snapshot:
    """All that the standings depend on, as of one revision. What it points to never changes."""

    revision: int
    rounds: list[tuple[Round, Truth]]
    entrants: list[int] = field(default_factory=list)  # In the order that breaks ties.
    benchmarks: list[int] = field(default_factory=list)
    uploads: list[Submission] = field(default_factory=list)  # To a fixed test set that is open.

    @property
    def fingerprint(self) -> str:
        keys = [it.pk for _, it in self.rounds], [it.pk for it in self.uploads]
        return hashlib.sha256(repr((keys, self.entrants, self.benchmarks)).encode()).hexdigest()


def score(contest: Contest) -> None:
    """Safe to repeat, and never replaces newer standings."""
    snapshot = _take_snapshot(contest)
    older = Contest.objects.filter(pk=contest.pk, scored_revision__lt=snapshot.revision)
    before = Standings.objects.filter(pk=contest.pk).values_list("data", flat=True).first() or {}
    # As after a close whose truth is yet to come.
    unchanged = older.filter(standings__data__inputs=snapshot.fingerprint)
    with transaction.atomic():
        contest.lock()
        if unchanged.update(scored_revision=snapshot.revision):
            return
    if snapshot.uploads:
        round, truth = snapshot.rounds[0]
        data, records = score_public_rows(round, truth, snapshot.uploads)
    else:
        with one_blas_thread():
            data, records = _score_closed_rounds(contest, snapshot, before.get("wealth", []))
    standings = Standings(contest=contest, data=plain(data) | {"inputs": snapshot.fingerprint})
    changed = [Entrant(pk=key, record=plain(it)) for key, it in records.items()]
    with transaction.atomic():
        if older.update(scored_revision=snapshot.revision):
            standings.save()
            contest.entrants.exclude(pk__in=records).update(record={})
            Entrant.objects.bulk_update(changed, ["record"], batch_size=200)


@transaction.atomic
def _take_snapshot(contest: Contest) -> _Snapshot:
    contest.lock()
    contest.refresh_from_db(fields=["revision"])
    latest = contest.rounds.brief().annotate(truth=Max("truths")).exclude(truth=None)
    latest = latest.order_by("closes", "pk")
    truths = Truth.objects.defer("first_values").in_bulk([round.truth for round in latest])
    rounds = [
        (round, truths[round.truth]) for round in latest if round.published or contest.is_fixed
    ]
    uploads = Submission.objects.filter(
        round__in=[it for it, _ in rounds], entrant__is_disqualified=False
    )
    if rounds and not rounds[0][0].published:
        return _Snapshot(contest.revision, rounds if uploads else [], uploads=list(uploads))
    last = uploads.filter(is_counted=True).values_list("entrant").annotate(at=Max("arrived"))
    benchmarks = list(contest.entrants.filter(is_benchmark=True).values_list("pk", flat=True))
    entrants = [it for it, _ in last.order_by("at", "entrant")]
    return _Snapshot(contest.revision, rounds, entrants, benchmarks)


def _score_closed_rounds(
    contest: Contest, snapshot: _Snapshot, wealth_before: list[Any]
) -> tuple[dict[str, Any], dict[int, Any]]:
    # The benchmarks come last, so that the entrants that the market uses are a slice.
    keys = sorted(snapshot.entrants, key=lambda key: (key in snapshot.benchmarks, key))
    kind, n, n_used = contest.kind, len(keys), len(set(keys) - set(snapshot.benchmarks))
    if not keys or not (tallies := tally_rounds(contest, snapshot.rounds, n)):
        return {}, {}
    n_questions = sum(it.n_questions for it in tallies)
    sums = np.stack([it.for_entrants(keys, it.sums, 0) for it in tallies], axis=1)
    counts, totals, market_totals = sums
    scores, market_scores = _mean(sums[1:].sum(axis=1), counts.sum(axis=0))
    running = _mean(totals.cumsum(axis=0), counts.cumsum(axis=0))
    skills = skill(
        np.concatenate([it.for_entrants(keys, it.losses.values)[:, :n] for it in tallies])
    )
    predictions = np.concatenate([it.for_entrants(keys, it.predictions.values) for it in tallies])
    y, used = np.concatenate([it.predictions.y for it in tallies]), predictions[:, :n_used]
    wealth = wealth_over_time(contest, tallies, keys, used, y, wealth_before)

    def curves(i: int) -> dict[str, Any]:
        own = answered(predictions[:, i])
        points = (
            kind.calibrate(predictions[own, i], y[own]) if own.sum() >= _LEAST_TO_CALIBRATE else []
        )
        return {"running": running[:, i], "calibration": points}

    # Rounded, so that equal predictions tie; the sort keeps the earlier upload first.
    merit = dict(zip(keys, np.nan_to_num(skills.skill, nan=-np.inf).round(9), strict=True))
    place = {key: i for i, key in enumerate(keys)}
    ranked = [place[it] for it in sorted(snapshot.entrants, key=lambda key: -merit[key])]
    entrants = [
        {
            "id": keys[i],
            "rank": rank,
            "skill": skills.skill[i],
            "skill_error": skills.standard_error[i],
            "score": scores[i],
            "market_score": market_scores[i],
            "coverage": counts[:, i].sum() / n_questions / kind.cases_a_question,
            "credit": wealth[-1]["shares"].get(str(keys[i]), 0.0),
        }
        for rank, i in enumerate([i for i in ranked if counts[:, i].any()], 1)
    ]
    pairs = near_copies(for_methods(used, kind.name))[:_MOST_PAIRS] if n_used else []
    data = {
        "n_questions": n_questions,
        "n_provisional": sum(truth.counts["provisional"] for _, truth in snapshot.rounds),
        "rounds": [it.name for it in tallies],
        "entrants": entrants,
        "house": wealth[-1]["house"],
        "wealth": wealth,
        "copies": [[keys[pair[0]], keys[pair[1]]] for pair in pairs],
    } | {name: curves(n + k) | {"score": scores[n + k]} for k, name in enumerate(BASELINES)}
    by_round = np.stack([counts, _mean(totals, counts), _mean(market_totals, counts)], axis=2)
    return data, {key: curves(i) | {"by_round": by_round[:, i]} for i, key in enumerate(keys)}


def _mean(totals: Floats, counts: Floats) -> Floats:
    return totals / np.where(counts, counts, np.nan)
