"""How `forecast` is to combine, from its options. Those that clash are refused before any work."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.errors import InputError
from parimutuel.evaluation.finishing import Finish
from parimutuel.experts.aggregator import Aggregator
from parimutuel.experts.losses import LOSSES
from parimutuel.experts.options import bounds_for
from parimutuel.experts.rules import RULES
from parimutuel.inputs.forecast.request import Request
from parimutuel.tables.header import fold
from parimutuel.targets.rule_terms import RuleTerms
from parimutuel.targets.target import kinds_for
from parimutuel.workflows.options import as_name, check_option


class Method(NamedTuple):
    rule: str = "auto"
    share: bool = False
    pool: bool = False
    finish: Finish = Finish()

    def aggregator(self, terms: RuleTerms, bounds: tuple[float, float] | None) -> Aggregator:
        try:
            return Aggregator(
                rule=self.rule,
                loss=terms.loss,
                quantiles=terms.quantiles,
                bounds=bounds,
                shared=self.share,
                pool=self.pool,
            )
        except ValueError as error:
            raise InputError(str(error)) from None


def read_coverages(interval: ArrayLike | None) -> tuple[float, ...]:
    try:
        given = np.array([] if interval is None else interval, float, ndmin=1)
    except (TypeError, ValueError):
        given = np.array([np.nan])
    shares = np.where(given < 1, given, given / 100).round(6)
    if given.ndim > 1 or not ((shares > 0.01) & (shares < 1)).all():
        raise InputError(advice="give {interval} as a coverage between 1 and 100, such as 90")
    return tuple(shares.tolist())


def level_or_column(quantile: float | str | None) -> tuple[float | None, str | None]:
    try:
        level = float("" if quantile is None else quantile)
    except ValueError:
        return None, as_name(quantile)
    if not 0 < level < 1:
        raise InputError(f"{level:g} is not a level between 0 and 1", advice="see {quantile}")
    return level, None


def checked(request: Request, rule: str) -> Request:
    """Refuse options that clash before any reading, and add the bounds that a rule assumes."""
    check_option(rule, RULES, "rule")
    check_option(request.loss, LOSSES, "loss")
    _check_kinds(request)
    if request.in_order and (request.time or request.known_at):
        raise InputError(advice="{in_order} is for a table with no {time} or {known_at}")
    named = [fold(name) for name in request.named if name != request.known_at]
    for name in request.named:
        if named.count(fold(name)) > 1:
            raise InputError(f"the column {name!r} is given two roles", column=name)
    levels = [0.5] if request.rule_loss == "pinball" else None  # The table will give the true ones.
    trial = Method(rule).aggregator(RuleTerms(request.rule_loss, levels), request.bounds)
    return replace(request, bounds=bounds_for(trial))


def _check_kinds(request: Request) -> None:
    """Whether the options agree on a kind of target."""
    if request.metric and request.loss:
        raise InputError(advice="give {metric} or {loss}, not both")
    if request.metric and not any(kind.is_dated for kind in kinds_for(request.metric)):
        text = f"{request.metric} is for a kind of target that cannot be followed over time"
        raise InputError(text, advice="see {metric}")
    if request.kinds == []:
        raise InputError(advice="{quantile} is for {loss:pinball}")
    if request.level_column and not request.expert:
        advice = "{quantile} must be a level, such as 0.9; or with {expert}, a column"
        raise InputError(advice=advice)
    if request.positive is not None and not (request.kinds and request.kinds[0].is_bounded):
        raise InputError(advice="{positive} is for {loss:log} or {loss:brier}")
