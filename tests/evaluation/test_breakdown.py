"""Losses question by question and their sums, against scoringrules and plain loops."""

from itertools import product

import numpy as np
import pytest
import scoringrules

from parimutuel.evaluation.breakdown import QuestionScores, score_questions, sum_by_group
from parimutuel.targets.kinds.quantiles import Quantiles

LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])


@pytest.mark.parametrize("in_logs", [False, True])
def test_wis_and_its_parts(in_logs):
    """Whole numbers make truths fall on quantiles, and some quantiles are negative."""
    random = np.random.default_rng(0)
    predictions = np.sort(random.integers(-2, 12, (60, 2, 7)), axis=2).astype(float)
    y = random.integers(0, 14, 60).astype(float)
    given = predictions.copy()
    target = Quantiles(LEVELS.tolist(), list(map(str, LEVELS)))
    metric = target.find_metric("wis")
    scores = score_questions(target, metric, given, y, in_logs=in_logs)
    sums = sum_by_group(scores, np.arange(60), 60, rivals=[0])
    as_score = np.vectorize(metric.from_loss)
    assert np.array_equal(given, predictions)

    if in_logs:
        predictions = np.log1p(predictions.clip(0))
        y = np.log1p(y)
    for method in range(2):
        own = predictions[:, method]
        wis = scoringrules.crps_quantile(y, own, LEVELS, backend="numpy")
        assert as_score(sums.loss[:, method]) == pytest.approx(wis)
        lows, median, highs = own[:, :3], own[:, 3], own[:, :3:-1]
        spread = (highs - lows) @ LEVELS[:3]
        too_high = (lows - y[:, None]).clip(0).sum(axis=1) + (median - y).clip(0) / 2
        too_low = (y[:, None] - highs).clip(0).sum(axis=1) + (y - median).clip(0) / 2
        parts = np.column_stack([spread, too_high, too_low]) / 3.5
        assert as_score(sums.parts[:, method]) == pytest.approx(parts)
        is_inside = (lows <= y[:, None]) & (y[:, None] <= highs)
        assert np.array_equal(sums.n_covered[:, method], is_inside[:, ::-1])
        assert np.array_equal(sums.n_leaning[:, method].T, [median > y, median < y])


def test_a_loss_counts_only_where_every_rival_has_one_too():
    """Each question has three labels. The last group has no question."""
    random = np.random.default_rng(0)
    loss = np.where(random.random((40, 4, 3)) < 0.4, np.nan, random.random((40, 4, 3)))
    groups = random.integers(0, 3, 40)
    nothing = np.empty((40, 4, 0))
    scores = QuestionScores(loss, nothing, nothing.astype(np.int8), nothing.astype(bool))
    sums = sum_by_group(scores, groups, 4, rivals=[3, 1])
    for group, method in product(range(4), range(4)):
        shared = [
            (question, label)
            for question, label in product(np.flatnonzero(groups == group), range(3))
            if not np.isnan(loss[question, [method, 3, 1], label]).any()
        ]
        totals = [sum(loss[row, own, label] for row, label in shared) for own in (method, 3, 1)]
        found = sums.at((group, method))
        assert [found.loss, *found.rivals_loss] == pytest.approx(totals)
        assert found.n_losses == len(shared)
        assert found.n_questions == len({question for question, _ in shared})
