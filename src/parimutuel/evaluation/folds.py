"""Folds that do not leak: a group stays together, and the past alone predicts the future."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit

from parimutuel.core.arrays import Integers

Splits = list[tuple[Integers, Integers]]


@dataclass(frozen=True)
class Folds:
    """How to split rows, given each row's group or its time, or neither."""

    n_folds: int = 5
    groups: Any = None
    times: Any = None

    def split(self, y: Any) -> Splits:
        """Stratified by `y` where it holds whole numbers."""
        if self.times is not None:
            moments, position = np.unique(self.times, return_inverse=True)
            self._require(len(moments), self.n_folds + 1, "different times")
            return [
                (np.flatnonzero(position <= past[-1]), np.flatnonzero(np.isin(position, future)))
                for past, future in TimeSeriesSplit(self.n_folds).split(moments)
            ]
        if self.groups is not None:
            n_groups = len(np.unique(self.groups))
            self._require(n_groups, 2, "groups")
            return list(GroupKFold(min(self.n_folds, n_groups)).split(y, groups=self.groups))
        self._require(len(y), self.n_folds, "rows")
        stratify = y.dtype.kind == "i" and np.bincount(y).max() >= self.n_folds
        splitter = (StratifiedKFold if stratify else KFold)(
            self.n_folds, shuffle=True, random_state=0
        )
        with warnings.catch_warnings(action="ignore"):  # A class rarer than the folds is fine.
            return list(splitter.split(y, y))

    def take(self, rows: Integers) -> "Folds":
        groups, times = (None if it is None else it[rows] for it in (self.groups, self.times))
        if times is None:
            return Folds(self.n_folds, groups)
        return Folds(max(2, min(self.n_folds, len(np.unique(times)) - 1)), times=times)

    def describe(self) -> str:
        if self.times is not None:
            return "forward cross-validation in time"
        return "cross-validation" + ("" if self.groups is None else " with groups kept together")

    @staticmethod
    def _require(count: int, least: int, what: str) -> None:
        if count < least:
            raise ValueError(f"cross-validation needs at least {least} {what}, not {count}")
