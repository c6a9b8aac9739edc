"""Credit as it stands, and as it stood after some of the earlier rounds."""

import hashlib

import numpy as np

from parimutuel.core.arrays import Floats, Mask, answering
from parimutuel.core.state import State
from parimutuel.evaluation.credit import screened_credit
from parimutuel.server.contests.market_terms import terms_of
from parimutuel.server.models import Contest
from parimutuel.server.scoring.stored_rounds import StoredRound
from parimutuel.server.scoring.tallies import Tally
from parimutuel.targets.target import Target
from parimutuel.workflows.contest.earnings import earned_by_round

_MOST_POINTS = 12
# Earlier points are only for a chart, so new standings wait for no more work on them than this.
_MOST_NUMBERS = 10_000_000
_MOST_FITS = 500


def earned_wealth(
    contest: Contest, left_out: dict[str, Mask], tallies: list[Tally], keys: list[int]
) -> list[State] | None:
    """The points, as below, if the contest's questions are series."""
    numbers = {tally.name: number for number, tally in enumerate(tallies, 1)}
    last = contest.rounds.get(name=tallies[-1].name)
    closed = contest.rounds.filter(published__isnull=False, closes__lte=last.closes)
    earlier = [StoredRound(round) for round in closed if round.pk != last.pk]
    by_round = earned_by_round(StoredRound(last), earlier, keys, terms_of(contest), left_out)
    if by_round is None:
        return None
    points = []
    totals = np.zeros(len(keys))
    n_rows = 0
    step = _step(len(tallies))
    for name, shares in by_round.items():
        scored = shares[~np.isnan(shares).any(axis=1)]
        totals += scored.sum(axis=0)
        n_rows += len(scored)
        is_on_a_step = name in numbers and numbers[name] % step == 0
        if is_on_a_step or name == last.name:
            point = _point(keys, totals / max(n_rows, 1))
            points.append(point | {"round": name, "n_rounds": numbers[name], "inputs": ""})
    return points


def wealth_in_hindsight(
    target: Target,
    tallies: list[Tally],
    keys: list[int],
    predictions: Floats,
    y: Floats,
    before: list[State],
) -> list[State]:
    """The last point is the present credit. Those who have no share are left out of a point.

    `before` holds the points of the previous standings. In a large contest, an earlier point is
    kept as it was, in place of following a later change of its truths.
    """
    step = _step(len(tallies))
    ends = np.cumsum([len(tally.predictions.y) for tally in tallies])
    old_points = {point["round"]: point for point in before}
    points: list[State] = []
    n_numbers = 0
    n_fits = 0
    for n_rounds in [len(tallies), *reversed(range(step, len(tallies), step))]:
        given = predictions[: ends[n_rounds - 1]]
        truths = y[: ends[n_rounds - 1]]
        name = tallies[n_rounds - 1].name
        active = np.flatnonzero(answering(given).any(axis=0))
        active_keys = [keys[i] for i in active]
        inputs = _fingerprint(active_keys, tallies[:n_rounds], truths)
        point = old_points.get(name)
        if not point or point["inputs"] != inputs:
            n_numbers += given.size
            n_fits += len(active)
            is_affordable = n_numbers <= _MOST_NUMBERS and n_fits <= _MOST_FITS
            if is_affordable or not points:
                point = {"inputs": inputs} | _credit(target, active_keys, given[:, active], truths)
        if point:
            points.append(point | {"round": name, "n_rounds": n_rounds})
    return points[::-1]


def _step(n_rounds: int) -> int:
    """The rounds between points. It doubles, so that most points stay as a contest grows."""
    return int(2 ** np.ceil(np.log2(max(1, n_rounds / _MOST_POINTS))))


def _fingerprint(keys: list[int], tallies: list[Tally], y: Floats) -> str:
    rounds = [(tally.name, len(tally.predictions.y)) for tally in tallies]
    return hashlib.sha256(repr((keys, rounds, y.tobytes())).encode()).hexdigest()


def _credit(target: Target, keys: list[int], predictions: Floats, y: Floats) -> State:
    if not keys:
        return {"shares": {}, "house": 1.0}
    return _point(keys, screened_credit(*target.as_cases(predictions, y)).shares)


def _point(keys: list[int], shares: Floats) -> State:
    pairs = zip(keys, shares.tolist(), strict=True)
    house = float(max(1 - shares.sum(), 0))
    return {"shares": {str(key): share for key, share in pairs if share}, "house": house}
