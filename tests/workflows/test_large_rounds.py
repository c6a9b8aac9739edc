"""A round that is too large to hold is taken in parts, which repeat no reading and no fit."""

import math
from collections import Counter
from datetime import UTC, datetime
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from entrants import LEVELS, contest
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel.combining.undated import Combination
from parimutuel.inputs.export import KnownTruth
from parimutuel.inputs.hub.terms import Values
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.workflows.contest import closed_rounds, outcome, spool
from parimutuel.workflows.contest.closed_rounds import Entries, Terms
from parimutuel.workflows.contest.publish import publish

TARGET = Quantiles.of_parts(LEVELS["quantiles"])
ROWS_A_PART = 40


class Round:
    def __init__(self, day, x, y):
        self.name = f"day {day}"
        self.closes = datetime(2030, 1, day, tzinfo=UTC)
        self.n_questions = len(y)
        self.x = x
        self.y = y
        self.readings = Counter()

    def read_questions(self):
        return pa.table({"id": [f"{self.name}, {row}" for row in range(self.n_questions)]})

    def read_answers(self, entrant):
        self.readings[entrant] += 1
        rows = np.flatnonzero(~np.isnan(self.x[:, entrant, 0]))[::-1]
        return (rows, self.x[rows, entrant]) if rows.size else None

    def read_truth(self, deadline):
        return KnownTruth(self.y, np.full(self.n_questions, np.datetime64("2030-01-01T12", "us")))


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(closed_rounds, "MOST_NUMBERS", ROWS_A_PART * 5 * 3)


def read_in_parts(n_rows):
    """How often each entrant was read."""
    x, y = contest("quantiles", n_rows + 1)
    x[::7, 1] = np.nan
    x[:, 3] = np.nan
    round = Round(1, x, y)
    rows = np.arange(1, n_rows + 1)
    parts, predictions = zip(*Entries(round, range(5), TARGET).in_parts(rows), strict=True)
    sizes = list(map(len, parts))
    assert len(parts) == math.ceil(n_rows / ROWS_A_PART)
    assert max(sizes) - min(sizes) <= 1
    assert_array_equal(np.concatenate(parts), rows)
    assert_array_equal(np.concatenate(predictions), x[rows])
    return set(round.readings.values())


@pytest.mark.parametrize(("n_rows", "n_readings"), [(40, 1), (41, 1), (240, 1), (300, 2)])
def test_several_parts_share_one_reading(n_rows, n_readings):
    assert read_in_parts(n_rows) == {n_readings}


@pytest.mark.parametrize("failing", ["TemporaryFile", "Spool"])
def test_without_room_on_the_disk_each_part_is_read_anew(failing):
    with mock.patch.object(spool, failing, side_effect=OSError("No space left on device")):
        assert read_in_parts(100) == {3}


def test_parts_with_the_same_entrants_share_a_fit_and_the_market_is_the_same():
    x, y = contest("quantiles", 200)
    x[-ROWS_A_PART:, 0] = np.nan
    x[50, 2] = 1e12
    earlier = Round(1, x[:40], y[:40])
    closing = Round(2, x[40:], y[40:])
    terms = Terms(TARGET, TARGET.usual_metrics[0], Values(), is_fixed=False, is_from_hub=False)

    def publish_alone(*arguments, fits, **options):
        return publish(*arguments, **options)

    with mock.patch.object(Combination, "fit", wraps=Combination.fit) as fit:
        shared = outcome.combine(closing, [earlier], range(5), terms)
        assert fit.call_count == 2
        with mock.patch.object(outcome, "publish", publish_alone):
            plain = outcome.combine(closing, [earlier], range(5), terms)
        assert fit.call_count == 2 + 4
    assert_allclose(shared.combined["market"], plain.combined["market"], rtol=1e-12)
    assert shared.set_aside == plain.set_aside != []
