"""Credit as it stands, and as it stood after some of the earlier rounds."""

import hashlib
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.evaluation.credit import credit
from parimutuel.server.models import Contest
from parimutuel.server.scoring.tallies import Tally
from parimutuel.workflows.closed_rounds import for_methods

_MOST_POINTS = 12
# Earlier points are only for a chart, so new standings wait for no more work on them than this.
_MOST_NUMBERS, _MOST_FITS = 10_000_000, 500

Point = dict[str, Any]


def wealth_over_time(
    contest: Contest,
    tallies: list[Tally],
    keys: list[int],
    predictions: Floats,
    y: Floats,
    before: list[Point],
) -> list[Point]:
    """The last point is the present credit. Those who have no share are left out of a point.

    `before` holds the points of the previous standings. In a large contest, an earlier point is
    kept as it was, in place of following a later change of its truths.
    """
    step = 2 ** int(np.ceil(np.log2(max(1, len(tallies) / _MOST_POINTS))))
    ends = np.cumsum([len(it.predictions.y) for it in tallies])
    old, points, n_numbers, n_fits = {it["round"]: it for it in before}, list[Point](), 0, 0
    for n in [len(tallies), *reversed(range(step, len(tallies), step))]:
        given, truths, name = predictions[: ends[n - 1]], y[: ends[n - 1]], tallies[n - 1].name
        active = np.flatnonzero(~np.isnan(given[:, :, 0]).all(axis=0))
        who = [keys[i] for i in active]
        used = who, [(it.name, len(it.predictions.y)) for it in tallies[:n]], truths.tobytes()
        inputs, point = hashlib.sha256(repr(used).encode()).hexdigest(), old.get(name)
        if not point or point["inputs"] != inputs:
            n_numbers, n_fits = n_numbers + given.size, n_fits + len(who)
            if not points or (n_numbers <= _MOST_NUMBERS and n_fits <= _MOST_FITS):
                point = {"inputs": inputs} | _credit(contest, who, given[:, active], truths)
        if point:
            points.append(point | {"round": name, "n_rounds": n})
    return points[::-1]


def _credit(contest: Contest, keys: list[int], predictions: Floats, y: Floats) -> Point:
    if not keys:
        return {"shares": {}, "house": 1.0}
    given = for_methods(predictions, contest.kind_name)
    shares, house = credit(given, y, levels=contest.kind.levels)
    pairs = zip(keys, shares.tolist(), strict=True)
    return {"shares": {str(key): it for key, it in pairs if it}, "house": house}
