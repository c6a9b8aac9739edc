"""A contest on quantiles of a number."""

from typing import Any, ClassVar

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.inputs.forecast.columns import find_levels
from parimutuel.inputs.hub.terms import HubTerms
from parimutuel.report.summary import figure
from parimutuel.server.kinds.kind import Calibration, Kind, Shown, read_numbers
from parimutuel.server.refusal import Refusal
from parimutuel.tables.table import Table

_DIGITS = 4  # Of a level.


class Quantiles(Kind):
    name, title, parts_are = "quantiles", "Quantiles of a number", "levels"
    scores: ClassVar = {"pinball": "pinball loss", "wis": "weighted interval score"}
    calibration = Calibration(
        "Quantile level",
        "Truths at or below it",
        "On the diagonal, 90% of truths fall below the 90% quantile.",
    )

    @classmethod
    def check_parts(cls, parts: list[Any]) -> list[Any]:
        try:
            levels = sorted(round(float(it), _DIGITS) for it in parts)
        except ValueError:
            levels = []
        if not levels or not (np.diff([0, *levels, 1]) > 0).all():
            text = "Give different levels between 0 and 1, such as 0.1, 0.5 and 0.9."
            raise Refusal(422, text, "levels")
        return levels

    @property
    def columns(self) -> list[str]:
        return [f"{level:g}" for level in self.parts]

    @property
    def levels(self) -> list[float]:
        return self.parts

    def read_predictions(self, table: Table, ids: list[str]) -> Floats:
        names = self._find_columns(table, [it for it in table.names if it not in ids])
        values = np.column_stack([read_numbers(table, name) for name in names])
        missing = np.isnan(values)
        for name, gaps in zip(
            names, (missing & ~missing.all(axis=1, keepdims=True)).T, strict=True
        ):
            table.refuse(gaps, name, "is missing; to abstain, leave the whole row empty")
        for d in range(1, len(names)):
            reason = f"is below the quantile in {names[d - 1]!r}, but quantiles cannot fall"
            table.refuse(values[:, d] < values[:, d - 1], names[d], reason)
        return values

    def _find_columns(self, table: Table, names: list[str]) -> list[str]:
        """In the order of the levels."""
        remarks = table.remarks([it for it in names if not find_levels([it])])
        names = [it for it in names if it not in remarks]
        together = find_levels(names) if names else None  # Only so is p5 known for 5%.
        levels = together or [(find_levels([name]) or [np.nan])[0] for name in names]
        found: dict[float, str] = {}
        for name, level in zip(names, np.round(levels, _DIGITS).tolist(), strict=True):
            if level not in self.parts or found.setdefault(level, name) != name:
                text = (
                    f"the column {name!r} is for the same level as {found[level]!r}"
                    if level in found
                    else f"the column {name!r} is for none of the levels {listed(self.parts, 30)}"
                )
                raise table.fault(text, column=name, advice="leave it out with {ignore}")
        if absent := [f"{level:g}" for level in self.parts if level not in found]:
            raise table.fault(
                f"there is no column for the level {listed(absent)}", column=absent[0]
            )
        return [found[level] for level in self.parts]

    def hub_terms(self, score: str) -> HubTerms:
        return HubTerms("quantile", self.columns)

    def losses(self, predictions: Floats, y: Floats, score: str) -> Floats:
        # Only the worker scores, so the web process need not load the compiler.
        from parimutuel.experts.losses import losses_of
        from parimutuel.experts.problem import Problem

        problem = Problem("pinball", (len(self.parts),), self.parts, None)
        pinball = losses_of(problem.loss, problem.advice(predictions, None), y)
        return 2 * pinball if score == "wis" else pinball

    def base_rate(self, y: Floats) -> Floats:
        return np.quantile(y, self.parts)

    def calibrate(self, predictions: Floats, y: Floats) -> list[tuple[float, float]]:
        return list(zip(self.parts, (y[:, None] <= predictions).mean(axis=0).tolist(), strict=True))

    def show(self, prediction: Floats) -> Shown:
        low, middle, high = (
            np.argmin(np.abs(np.subtract(self.parts, it))) for it in (0.05, 0.5, 0.95)
        )
        if low == high:
            return Shown(figure(prediction[middle]))
        chance = self.parts[high] - self.parts[low]
        interval = f"{figure(prediction[low])} to {figure(prediction[high])}"
        return Shown(figure(prediction[middle]), f"{chance:.0%} interval: {interval}")
