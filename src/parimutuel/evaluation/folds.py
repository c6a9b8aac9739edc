"""Folds that do not leak: a group stays together, and the past alone predicts the future."""

from dataclasses import dataclass

import numpy as np

from parimutuel.core.arrays import Integers, Moments, Truths
from parimutuel.core.errors import InputError
from parimutuel.ensemble.splits import Split, forward_in_time, k_fold

Splits = list[Split]


@dataclass(frozen=True)
class Folds:
    """How to split rows, given each row's group or its time, or neither."""

    n_folds: int = 5
    groups: Integers | None = None
    times: Moments | None = None

    def split(self, y: Truths) -> Splits:
        """Stratified by `y` where it holds whole numbers."""
        if self.times is not None:
            self._require(len(np.unique(self.times)), self.n_folds + 1, "different times")
            return forward_in_time(self.n_folds, self.times)
        if self.groups is not None:
            self._require(len(np.unique(self.groups)), 2, "groups")
            return k_fold(self.n_folds, y, self.groups, stratify=False)
        self._require(len(y), self.n_folds, "rows")
        stratify = y.dtype.kind == "i" and np.bincount(y).max() >= self.n_folds
        return k_fold(self.n_folds, y, None, stratify=stratify, shuffle=True)

    def take(self, rows: Integers) -> "Folds":
        if self.times is not None:
            times = self.times[rows]
            n_folds = min(self.n_folds, len(np.unique(times)) - 1)
            return Folds(max(2, n_folds), times=times)
        if self.groups is not None:
            return Folds(self.n_folds, self.groups[rows])
        return Folds(self.n_folds)

    @property
    def clusters(self) -> Integers | None:
        """A number shared by rows that may be alike: their group, or their period."""
        return self.groups if self.times is None else _periods(self.times)

    def describe(self) -> str:
        if self.times is not None:
            return "forward cross-validation in time"
        if self.groups is not None:
            return "cross-validation with groups kept together"
        return "cross-validation"

    @staticmethod
    def _require(count: int, least: int, what: str) -> None:
        if count < least:
            raise InputError(f"cross-validation needs at least {least} {what}, not {count}")


def _periods(times: Moments) -> Integers:
    """Runs of times. They are few, since a model's luck can last long."""
    moments, position = np.unique(times, return_inverse=True)
    n_periods = max(2, round(np.cbrt(len(moments))))
    return np.asarray(position * n_periods // len(moments))
