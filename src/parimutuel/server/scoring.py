"""The standings, worked out whole from the closed rounds and their latest truth."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from django.db import transaction
from django.db.models import Max

from parimutuel.core.arrays import Floats, answered
from parimutuel.evaluation.copies import near_copies
from parimutuel.evaluation.credit import credit
from parimutuel.evaluation.entries import sample_rows
from parimutuel.evaluation.skill import skill
from parimutuel.report.summary import plain
from parimutuel.server.entries import MOST_NUMBERS, Entries
from parimutuel.server.models import (
    Contest,
    Entrant,
    Round,
    Standings,
    Submission,
    Truth,
    read_arrays,
)
from parimutuel.server.public_scores import score_public_rows
from parimutuel.server.truths import read_known

BASELINES = ("market", "mean", "median")
_MOST_POINTS, _MOST_PAIRS, _LEAST_TO_CALIBRATE = 12, 50, 10


class _Scored(NamedTuple):
    """One round. Its columns are the entrants and then the baselines."""

    name: str
    truth: int  # The key of the version used.
    n_questions: int
    counts: Floats
    totals: Floats
    market_totals: Floats  # The market's loss on each column's questions.
    losses: Floats  # For skill: all the rows, unless the contest is very large.
    predictions: Floats  # For credit and calibration: likewise.
    y: Floats


@dataclass
class _Snapshot:
    """All that the standings depend on, as of one revision. What it points to never changes."""

    revision: int
    rounds: list[tuple[Round, Truth]]
    entrants: list[int]  # In the order that breaks ties.
    uploads: list[Submission]  # To a fixed test set that is still open.


def score(contest: Contest) -> None:
    """Safe to repeat, and never replaces newer standings."""
    snapshot = _take_snapshot(contest)
    if snapshot.uploads:
        round, truth = snapshot.rounds[0]
        data, records = score_public_rows(round, truth, snapshot.uploads)
    else:
        data, records = _score_closed_rounds(contest, snapshot)
    with transaction.atomic():
        older = Contest.objects.filter(pk=contest.pk, scored_revision__lt=snapshot.revision)
        if older.update(scored_revision=snapshot.revision):
            Standings(contest=contest, data=plain(data)).save()
            contest.entrants.exclude(pk__in=records).update(record={})
            changed = [Entrant(pk=key, record=plain(it)) for key, it in records.items()]
            Entrant.objects.bulk_update(changed, ["record"], batch_size=200)


@transaction.atomic
def _take_snapshot(contest: Contest) -> _Snapshot:
    contest.lock()
    contest.refresh_from_db(fields=["revision"])
    latest = (
        contest.rounds.annotate(truth=Max("truths")).exclude(truth=None).order_by("closes", "pk")
    )
    truths = Truth.objects.in_bulk([round.truth for round in latest])
    rounds = [
        (round, truths[round.truth]) for round in latest if round.published or contest.is_fixed
    ]
    uploads = Submission.objects.filter(
        round__in=[it for it, _ in rounds], entrant__is_disqualified=False
    )
    if rounds and not rounds[0][0].published:
        return _Snapshot(contest.revision, rounds if uploads else [], [], list(uploads))
    last = uploads.filter(is_counted=True).values_list("entrant").annotate(at=Max("arrived"))
    return _Snapshot(contest.revision, rounds, [it for it, _ in last.order_by("at", "entrant")], [])


def _score_closed_rounds(contest: Contest, snapshot: _Snapshot) -> tuple[Any, dict[int, Any]]:
    keys, kind = sorted(snapshot.entrants), contest.kind
    n_rows = sum(it.counts["provisional"] + it.counts["final"] for _, it in snapshot.rounds)
    room = MOST_NUMBERS / max(1, n_rows * (len(keys) + len(BASELINES)))
    rounds = [it for pair in snapshot.rounds if (it := _score_round(*pair, keys, room))]
    if not rounds or not keys:
        return {}, {}
    n_questions, n = sum(it.n_questions for it in rounds), len(keys)
    counts, totals, market_totals = (
        np.array([getattr(it, name) for it in rounds])
        for name in ("counts", "totals", "market_totals")
    )
    predictions, y = (np.concatenate(it) for it in zip(*(it[-2:] for it in rounds), strict=True))
    scores = _mean(totals.sum(axis=0), counts.sum(axis=0))
    market_scores = _mean(market_totals.sum(axis=0), counts.sum(axis=0))
    running = _mean(totals.cumsum(axis=0), counts.cumsum(axis=0))
    skills = skill(np.concatenate([it.losses[:, :n] for it in rounds]))
    wealth = _wealth_over_time(contest, rounds, keys, predictions[:, :n], y)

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
            "credit": wealth[-1]["shares"][i],
        }
        for rank, i in enumerate([i for i in ranked if counts[:, i].any()], 1)
    ]
    pairs = near_copies(kind.for_methods(predictions[:, :n]))[:_MOST_PAIRS]
    data = {
        "n_questions": n_questions,
        "n_provisional": sum(truth.counts["provisional"] for _, truth in snapshot.rounds),
        "rounds": [it.name for it in rounds],
        "entrants": entrants,
        "house": wealth[-1]["house"],
        "wealth": {"entrants": keys, "points": wealth},
        "copies": [[keys[pair[0]], keys[pair[1]]] for pair in pairs],
    } | {name: curves(n + k) | {"score": scores[n + k]} for k, name in enumerate(BASELINES)}
    by_round = np.stack([counts, _mean(totals, counts), _mean(market_totals, counts)], axis=2)
    return data, {key: curves(i) | {"by_round": by_round[:, i]} for i, key in enumerate(keys)}


def _score_round(round: Round, truth: Truth, keys: list[int], room: float) -> _Scored | None:
    """There is `room` to keep that many numbers a cell. Public rows are never scored here."""
    contest, known, entries = round.contest, read_known(truth), Entries(round, keys)
    rows = np.flatnonzero(known.is_scored & ~known.is_public)
    if not rows.size:
        return None
    kind = contest.kind
    combined = read_arrays(round.combined_id)
    baselines = np.stack([combined[name] for name in BASELINES], axis=1)
    for_skill, for_credit = (
        sample_rows(rows, int(np.ceil(len(rows) * room / width)))
        for width in (kind.cases_a_question, baselines.shape[2])
    )
    sums, losses, kept, truths = np.zeros((3, len(keys) + len(BASELINES))), [], [], []
    for part in entries.in_parts(rows):
        predictions = np.concatenate([entries.at(part), baselines[part]], axis=1)
        predictions, y = kind.as_cases(predictions, known.y[part])
        each, question = (
            kind.losses(predictions, y, contest.score),
            part.repeat(kind.cases_a_question),
        )
        here = ~np.isnan(each)
        # The market has no loss where only an entrant who has since been reinstated answered.
        market = np.where(here[:, len(keys), None], each[:, len(keys), None], each)
        sums += [here.sum(axis=0), np.nansum(each, axis=0), np.nansum(market * here, axis=0)]
        losses.append(each[np.isin(question, for_skill)])
        kept.append(predictions[is_kept := np.isin(question, for_credit)])
        truths.append(y[is_kept])
    sample = np.concatenate(losses), np.concatenate(kept), np.concatenate(truths)
    counts, totals, market_totals = sums
    return _Scored(round.name, truth.pk, len(rows), counts, totals, market_totals, *sample)


def _wealth_over_time(
    contest: Contest, rounds: list[_Scored], keys: list[int], predictions: Floats, y: Floats
) -> list[dict[str, Any]]:
    """Credit as it stands after some of the rounds, the last among them.

    A point whose inputs have not changed is taken from the previous standings.
    """
    before = Standings.objects.filter(pk=contest.pk).values_list("data", flat=True).first() or {}
    earlier = {it["inputs"]: it for it in before.get("wealth", {}).get("points", [])}
    step = 2 ** int(np.ceil(np.log2(max(1, len(rounds) / _MOST_POINTS))))
    points = []
    for n in [*range(step, len(rounds), step), len(rounds)]:
        used = [(it.truth, len(it.y)) for it in rounds[:n]]
        inputs, end = (
            hashlib.sha256(repr((keys, used)).encode()).hexdigest(),
            sum(it for _, it in used),
        )
        if inputs not in earlier:
            shares, house = np.zeros(len(keys)), 1.0
            if not np.isnan(predictions[:end]).all():
                given = contest.kind.for_methods(predictions[:end])
                shares, house = credit(given, y[:end], levels=contest.kind.levels)
            earlier[inputs] = {"inputs": inputs, "n_rounds": n, "shares": shares, "house": house}
        points.append(earlier[inputs])
    return points


def _mean(totals: Floats, counts: Floats) -> Floats:
    return totals / np.where(counts, counts, np.nan)
