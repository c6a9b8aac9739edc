"""From a market's options and rows to its terms, by whichever way it learns."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats, Integers, log, log_softmax
from parimutuel.core.checks import check_choice, check_count, check_range
from parimutuel.core.parallel import one_blas_thread
from parimutuel.market.agents import Names, PerAgent, log_shares, make_agents, per_agent, require
from parimutuel.market.crossing import learn_crossing
from parimutuel.market.learning.influence import keep_few
from parimutuel.market.learning.wealth import batch_epoch, online_pass
from parimutuel.market.rows.batches import Batch, Rows
from parimutuel.market.terms import Terms

_LEARN = ("auto", "batch", "online", "none")
# Enough to give every class a price, too little to move one that had a price.
_TOKEN_SMOOTHING = 1e-12
# How `auto` follows a stream.
_STREAM_STAKE = 0.2
_STREAM_TAX = 1e-3
_STREAM_SMOOTHING = 1e-2
# The likelihood's derivatives need every belief to be above 0.
_LEAST_AUTO_SMOOTHING = 1e-30

Seed = int | np.random.Generator | np.random.RandomState | None


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    """The options of `Market`, which documents them."""

    learn: str = "auto"
    eta: PerAgent | None = None
    wealth: PerAgent | None = None
    classes: ArrayLike | None = None
    n_epochs: int = 1
    random_state: Seed = None
    risk_tolerance: PerAgent = 1.0
    smoothing: PerAgent | None = None
    stake: float | None = None
    tax: float | None = None
    specialists: bool = True
    max_agents: int | None = None
    across_classes: bool = True
    n_jobs: int | None = None

    _alike = False  # Set where the agents are the members of one forest.


class _Counts(NamedTuple):
    n_traded: int  # Rows of positive weight that have prices.
    attendance: Integers  # How many of those each agent takes part in.
    n_skipped: int  # Rows that have no prices.


def opening_terms(options: Options, n_agents: int, n_classes: int, names: Names) -> Terms:
    """Check the options, and give the terms before any learning."""
    check_count(options.n_epochs, "n_epochs")
    if options.max_agents is not None:
        check_count(options.max_agents, "max_agents")
    _stake_and_tax(options)
    is_auto = options.learn == "auto"

    eta = options.eta
    if eta is None:
        eta = 1.0 if is_auto else _draw_eta(options.random_state, n_agents)
    make_agents(eta, options.risk_tolerance, n_agents, names)  # Only to check them.
    eta = per_agent(eta, "eta", n_agents, names)
    _check_learn(options.learn, eta, names)

    usual = _STREAM_SMOOTHING if is_auto else _TOKEN_SMOOTHING
    given = usual if options.smoothing is None else options.smoothing
    smoothing = per_agent(given, "smoothing", n_agents, names)
    require((smoothing >= 0) & (smoothing < 1), smoothing, "smoothing", "in [0, 1)", names)
    return Terms(
        log_wealth=log_shares(options.wealth, n_agents, names),
        eta=eta,
        risk_tolerance=per_agent(options.risk_tolerance, "risk_tolerance", n_agents, names),
        smoothing=np.maximum(smoothing, _LEAST_AUTO_SMOOTHING) if is_auto else smoothing,
        temperature=np.ones(n_agents),
        sharpness=1.0,
        offsets=np.zeros(n_classes),
    )


def train(options: Options, rows: Rows, start: Terms) -> tuple[Terms, int]:
    """The fitted terms, and the number of rows on which no agent with wealth took part."""
    counts = _count(rows, start)
    if not counts.n_traded:
        raise ValueError("no agent with wealth takes part in any row of positive weight")
    if options.learn == "auto" and options.wealth is None and not options._alike:
        start = start.without(counts.attendance == 0)  # Nothing is known of them.
    if options.max_agents is None:
        return _fit(options, rows, start), counts.n_skipped
    terms = keep_few(rows, start, partial(_fit, options, rows), options.max_agents)
    return terms, _count(rows, terms).n_skipped


def _fit(options: Options, rows: Rows, start: Terms) -> Terms:
    log_wealth = start.log_wealth
    if log_wealth.max() == -np.inf:  # Only exponential agents are left, and they had none.
        log_wealth = log(start.members.astype(float))
    terms = replace(start, log_wealth=log_softmax(log_wealth))
    if options.learn == "auto":
        return _fit_to_log_loss(options, rows, terms)
    for _ in range(options.n_epochs):
        terms, _ = advance(options, rows, terms)
    return terms


def _fit_to_log_loss(options: Options, rows: Rows, start: Terms) -> Terms:
    from parimutuel.market.learning.fitting import learn_terms

    terms = learn_terms(rows, start, _fixed(options), alike=options._alike)
    may_cross = options.across_classes and not options._alike and options.wealth is None
    if not may_cross:
        return terms
    with one_blas_thread():
        crossing = learn_crossing(rows, terms.members, terms.log_prediction)
    return replace(terms, crossing=crossing)


def advance(options: Options, rows: Rows, terms: Terms) -> tuple[Terms, int]:
    """One pass of wealth updates over the rows, and the number skipped."""
    _check_learn(options.learn, terms.eta, rows.names)  # It may have been set since the fit.
    wealth_is_fixed = options.learn == "auto" and options.wealth is not None
    if options.learn == "none" or wealth_is_fixed:
        return terms, _count(rows, terms).n_skipped
    if options.learn == "batch":
        return batch_epoch(rows, terms)
    return online_pass(rows, terms, *_stake_and_tax(options))


def _check_learn(learn: str, eta: Floats, names: Names) -> None:
    check_choice(learn, _LEARN, "learn")
    if learn != "none":
        rule = 'finite, unless learn="none": an exponential agent\'s bets do not depend on wealth'
        require(np.isfinite(eta), eta, "eta", rule, names)


def _stake_and_tax(options: Options) -> tuple[float, float]:
    is_auto = options.learn == "auto"
    stake = options.stake
    if stake is None:
        stake = _STREAM_STAKE if is_auto else 1.0
    tax = options.tax
    if tax is None:
        tax = _STREAM_TAX if is_auto else 0.0
    check_range(stake, "stake", 0, 1, "(]")
    check_range(tax, "tax", 0, 1, "[)")
    return stake, tax


def _count(rows: Rows, terms: Terms) -> _Counts:
    """This prices every row, and so also checks them."""
    return _Counts(*rows.sum(partial(_count_batch, terms)))


def _count_batch(terms: Terms, batch: Batch) -> _Counts:
    skipped = np.isnan(terms.log_prices(batch)[:, 0])
    traded = ~skipped & (batch.weight > 0)
    attends = ~np.isnan(batch.beliefs[traded, :, 0])
    return _Counts(int(traded.sum()), attends.sum(axis=0), int(skipped.sum()))


def _fixed(options: Options) -> set[str]:
    """The terms that the user has set, by their names in the likelihood."""
    given = {"wealth": options.wealth, "b": options.eta, "floor": options.smoothing}
    fixed = {name for name, value in given.items() if value is not None}
    if "wealth" in fixed or not options.specialists:
        fixed.add("boldness")
    return fixed


def _draw_eta(random_state: Seed, n_agents: int) -> Floats:
    """As the paper does: 1 + Gamma(3, 1)."""
    if not isinstance(random_state, np.random.RandomState):
        random_state = np.random.default_rng(random_state)
    return 1 + random_state.gamma(3, 1, n_agents)
