"""A market's prediction, pooled with a logistic regression and with the plain mean.

The market and the regression err in different ways, so their pool beats both, unless the
regression is far behind. The mean of many models has nothing to learn, and keeps a share until it
is outdone.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr, expit

from parimutuel.blending.blender import MANY_MODELS
from parimutuel.blending.validation import Validated, validate
from parimutuel.core.arrays import Floats, Integers, softmax
from parimutuel.core.averages import mean_of_given
from parimutuel.core.parallel import one_blas_thread
from parimutuel.market.crossing import Crossing, Design, design_regression
from parimutuel.market.regression import Regression, most_probable
from parimutuel.market.rows.batches import Batch, Rows
from parimutuel.market.solvers.clearing import require_prices
from parimutuel.market.terms import Terms

# The regression's usual share falls to 0 as its loss, over the market's, rises through these.
_FULL_SHARE = 0.45
_FULL_SHARE_OF_MANY = 0.55
_LOSS_RATIOS = (1.02, 1.12)
_SHARES = np.arange(0, 0.81, 0.05)  # The others to choose from.
_SPREAD_OF_SHARE = 0.08  # Of a normal prior about the usual share.
# The mean has half where both the others are expected to lose at least this much more than it.
_EVEN = 0.5
_SOFTNESS = 0.6
_LEAST_SHARE = 0.005
_MOST_RISE = 2.0  # Of the market's loss, from its own rows to new ones.


class Pool(NamedTuple):
    regression: Crossing | None = None  # Its terms, scaled by its share of a geometric mean.
    share_of_mean: float = 0.0

    @classmethod
    def learn(cls, rows: Rows, terms: Terms, groups: Integers | None) -> Self:
        with one_blas_thread():
            design = design_regression(rows, terms.members, terms.log_prediction, afresh=True)
            return cls() if design is None else cls._from_design(design, terms, groups)

    @classmethod
    def _from_design(cls, design: Design, terms: Terms, groups: Integers | None) -> Self:
        model = design.regression
        market = _Market.of(design, terms)
        fit = most_probable(design.of_main_components())
        if fit is None:
            return cls(None, _share_of_mean(design, terms, market, model.loss(model.base)))

        groups_of_sample = None if groups is None else groups[design.numbers]
        validated = validate(model, fit.spread, groups_of_sample)
        share = _share_of_regression(model, validated, market, _are_many(terms))
        whole = design.crossing(validated.theta)
        scaled = Crossing(share * whole.weights, share * whole.offsets, 1 - share)
        return cls(scaled if share else None, _share_of_mean(design, terms, market, validated.loss))

    def predict(self, terms: Terms, batch: Batch) -> Floats:
        log_prices = require_prices(batch, terms.log_prices(batch))
        log_prediction = terms.log_prediction(batch, log_prices)
        if self.regression:
            log_prediction = self.regression.adjust(batch.beliefs, terms.members, log_prediction)
        prediction = np.exp(log_prediction)
        if not self.share_of_mean:
            return prediction
        mean = mean_of_given(batch.beliefs[:, terms.members])
        mean /= mean.sum(axis=1, keepdims=True)
        return prediction + self.share_of_mean * (mean - prediction)

    @property
    def remarks(self) -> list[str]:
        found = []
        if self.regression:
            share = 1 - self.regression.kept
            pooled = "The market is pooled with a logistic regression"
            found.append(f"{pooled}, which has {share:.0%} of the pool.")
        if self.share_of_mean:
            found.append(f"The plain mean keeps {self.share_of_mean:.0%} of the blend.")
        return found


class _Market(NamedTuple):
    """On the regression's rows, from which it learned too."""

    log_prediction: Floats
    loss: float
    n_parameters: float  # The classes, and the effective number of agents by wealth.
    crossing_freedom: float

    @classmethod
    def of(cls, design: Design, terms: Terms) -> Self:
        n_agents = float(np.exp(entr(softmax(terms.log_wealth)).sum()))
        return cls(
            design.log_prediction,
            design.regression.loss(design.log_prediction),
            len(terms.offsets) + n_agents,
            terms.crossing.freedom if terms.crossing else 0.0,
        )

    @property
    def expected_loss(self) -> float:
        """On new rows, by Akaike's correction."""
        return self.loss + self.n_parameters + self.crossing_freedom


def _share_of_regression(
    model: Regression, validated: Validated, market: _Market, are_many: bool
) -> float:
    """The usual share, or another if the rows plainly show that the pool is better so."""
    most = _FULL_SHARE_OF_MANY if are_many else _FULL_SHARE
    usual = float(np.interp(validated.loss / market.expected_loss, _LOSS_RATIOS, [most, 0]))
    scores = model.scores(validated.theta)

    def cost(share: float) -> float:
        loss = model.loss((1 - share) * market.log_prediction + share * scores)
        optimism = (1 - share) * market.crossing_freedom + share * validated.optimism
        # Many agents are less free than their number, so that is no ground for a larger share.
        optimism += (1 - min(share, usual)) * market.n_parameters
        return loss + optimism + ((share - usual) / _SPREAD_OF_SHARE) ** 2 / 2

    return float(min([usual, *_SHARES], key=cost))


def _share_of_mean(
    design: Design, terms: Terms, market: _Market, loss_of_regression: float
) -> float:
    # Where few rows are misjudged, Akaike's correction is far too high.
    loss_of_market = min(market.expected_loss, _MOST_RISE * market.loss)
    least_loss = min(loss_of_market, loss_of_regression)
    share = float(expit((least_loss - design.loss_of_mean - _EVEN) / _SOFTNESS))
    if share < _LEAST_SHARE or not _are_many(terms):  # A few leave little to overfit.
        return 0.0
    return min(share, 1 - _LEAST_SHARE)  # The mean may give a class 0.


def _are_many(terms: Terms) -> bool:
    return bool(terms.members.sum() > MANY_MODELS)
