"""Rows to learn from and rows to hold out, for fitting ensembles and for judging them."""

import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit, check_cv

from parimutuel.core.arrays import Integers, Moments
from parimutuel.core.checks import check_count

Split = tuple[Integers, Integers]


def k_fold(
    n_folds: int, y: Any, groups: Any, *, stratify: bool, shuffle: bool = False
) -> list[Split]:
    """Each row is held out once, along with its group. There are fewer folds if need be."""
    order = {"shuffle": True, "random_state": 0} if shuffle else {}
    if groups is not None:
        n_groups = len(np.unique(groups))
        return _split(GroupKFold(min(n_folds, max(2, n_groups))), y, y, groups)
    if stratify:
        largest_class = np.unique(y, return_counts=True)[1].max()
        if largest_class > 1:
            return _split(StratifiedKFold(min(n_folds, largest_class), **order), y, y, None)
    return _split(KFold(min(n_folds, max(2, len(y))), **order), y, y, None)


def forward_in_time(n_folds: int, times: Moments) -> list[Split]:
    """Each fold learns from all earlier times. Rows of one time stay together."""
    moments, position = np.unique(times, return_inverse=True)
    return [
        (np.flatnonzero(position <= past[-1]), np.flatnonzero(np.isin(position, future)))
        for past, future in TimeSeriesSplit(n_folds).split(moments)
    ]


def splits_of(cv: Any, X: Any, y: Any, groups: Any, *, classifier: bool) -> Iterator[Split]:
    """What an estimator's `cv` stands for. Lazy, since members that are all fitted need none."""
    if isinstance(cv, Integral):
        check_count(cv, "cv", least=2)
        yield from k_fold(int(cv), y, groups, stratify=classifier)
    else:
        yield from _split(check_cv(cv, y, classifier=classifier), X, y, groups)


def _split(splitter: Any, X: Any, y: Any, groups: Any) -> list[Split]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # Members cope with that.
        return list(splitter.split(X, y, groups))
