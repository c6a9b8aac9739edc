"""A hub's `pmf`, whose categories are classes or ordered classes."""

from typing import ClassVar

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import SUM_TOLERANCE
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.kinds.ordered import Ordered
from parimutuel.targets.output_type import Ids, OutputType, in_rising_order, output_type


@output_type
class PmfOutput(OutputType):
    name: ClassVar = "pmf"
    place: ClassVar = 1
    is_marked: ClassVar = True

    def order_of(self, ids: Ids, target_type: str | None) -> list[str] | None:
        if target_type in {"date", "discrete"}:
            return in_rising_order(list(ids))
        return list(ids) if target_type == "ordinal" else None

    def target(self, ids: Ids, *, is_ordered: bool = False) -> Classes:
        return Ordered(list(ids), grades=list(ids)) if is_ordered else Classes(list(ids))

    def is_about_number(self, ids: Ids) -> bool:
        return False

    def find_faults(self, forecasts: Floats) -> dict[str, Mask]:
        is_off = np.abs(np.nansum(forecasts, axis=1, keepdims=True) - 1) > SUM_TOLERANCE
        return {"its values are not probabilities that sum to 1": is_off | (forecasts < 0)}

    def filled(self, forecasts: Floats) -> Floats:
        return np.nan_to_num(forecasts)

    def tidied(self, forecasts: Floats, ids: Ids) -> Floats:
        return self.filled(forecasts) / np.nansum(forecasts, axis=1, keepdims=True)
